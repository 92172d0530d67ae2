"""The table of test scores: a row for each method, and the difference under each GFS row."""

import math
from collections import defaultdict

from gfsbench.config.metrics import get_stored_metric
from gfsbench.config.settings import GFS_ONLY_KEYS
from gfsbench.reports.conditions import Conditions
from gfsbench.reports.layout import RowKey, find_differing_keys
from gfsbench.reports.numbers import format_difference, format_mean_and_std
from gfsbench.reports.published import PublishedScore, find_published_score, has_published_settings
from gfsbench.reports.ranks import are_comparable, to_printed_signed_score
from gfsbench.reports.report import Report
from gfsbench.reports.tables.table import LINE_BREAK, MISSING, Best, Bold, SecondBest, Table
from gfsbench.reports.tables.verdicts import format_summary
from gfsbench.results.cell_result import CellResult
from gfsbench.utils.console import format_count


def build_score_table(report: Report) -> Table:
    """Return the table over the suite's whole grid, with a dash for each unmeasured cell."""
    layout = report.layout
    title, heading, rows = report.name, "Model", layout.grid_rows
    if report.compares_selectors:
        title = f"{report.name}: {layout.get_row_name(rows[0].baseline)} by selector"
        heading, rows = "Selector", sorted(rows, key=lambda row: row.is_plain)
    header = [heading, *map(layout.get_column_title, layout.grid_columns)]
    if report.is_ranked:
        header.append("Avg. rank")

    columns = [_format_column(report, column) for column in layout.grid_columns]
    body = []
    for row in rows:
        entries = [report.get_short_name(row), *(column[row] for column in columns)]
        if report.is_ranked:
            rank = report.average_ranks.get(row)
            entries.append(MISSING if rank is None else f"{rank:.2f}")
        body.append(entries)
        if _has_difference_row(report, row):
            differences = [
                _format_difference(report, row, column) for column in layout.grid_columns
            ]
            body.append(["Δ", *differences, ""] if report.is_ranked else ["Δ", *differences])
    notes = [_describe_scores(report), *_describe_marks(report), *_describe_runs(report)]
    metrics = {cell.metric for cell in report.results.cells} - {""}
    scores = get_stored_metric(*metrics).label if len(metrics) == 1 else "scores"
    caption = f"Test {scores} ({title})"
    return Table(title, header, body, notes, format_summary(report), caption)


def _format_column(report: Report, column: str) -> dict[RowKey, str]:
    """Return the entry of each row, with the best and second-best of equal conditions styled."""
    entries = {row: _format_entry(report, row, column) for row in report.layout.grid_rows}
    groups: dict[Conditions, dict[RowKey, CellResult]] = defaultdict(dict)
    for row, cell in report.layout.get_column_cells(column).items():
        if cell.scores and not report.is_other_version(cell):
            groups[report.layout.get_conditions(row)][row] = cell
    for cells in groups.values():
        if len(cells) < 2 or not are_comparable(cells.values()):
            continue
        scores = {
            row: to_printed_signed_score(cell.mean, cell.metric) for row, cell in cells.items()
        }
        descending = sorted(set(scores.values()), reverse=True)
        styles = dict(zip(descending, (Best, SecondBest), strict=False))
        for row, score in scores.items():
            entries[row] = styles.get(score, str)(entries[row])
    return entries


def _format_entry(report: Report, row: RowKey, column: str) -> str:
    cell = report.layout.get_cell(row, column)
    tokens = [MISSING]
    if cell and cell.scores:
        tokens = [format_mean_and_std(cell.mean, cell.std, cell.metric)]
    if cell and _is_partial(report, cell):
        tokens.append(f"({len(cell.scores)}/{_count_expected_runs(report, cell)})")
    if cell and cell.scores and cell.is_searching:
        tokens.append("†")
    if cell and report.is_other_version(cell):
        tokens.append("§")
    if published := _find_published(report, row, column):
        if cell and cell.scores and not has_published_settings(cell):
            tokens.append("‡")
        std = "" if math.isnan(published.std) else f" ± {published.std:.2f}"
        tokens.append(f"{LINE_BREAK}(paper {published.mean:.2f}{std})")
    return " ".join(tokens)


def _has_difference_row(report: Report, row: RowKey) -> bool:
    if row.is_plain or report.compares_selectors:
        return False
    return row in report.gfs_comparisons.pairs or row.baseline in report.layout.grid_rows


def _format_difference(report: Report, row: RowKey, column: str) -> str:
    text, is_positive = MISSING, False
    if verdict := report.gfs_comparisons.get_verdict(row, column):
        cell = report.layout.cells[row][column]
        text = format_difference(verdict.difference, cell.metric, scale=cell.mean)
        is_positive = float(text) > 0
    published = _find_published(report, row, column)
    if published and (backbone := _find_published(report, row.baseline, column)):
        text += f" {LINE_BREAK}(paper {published.mean - backbone.mean:+.2f})"
    return Bold(text) if is_positive else text


def _find_published(report: Report, row: RowKey, column: str) -> PublishedScore | None:
    if not report.options.vs_paper:
        return None
    cell = report.layout.get_cell(row, column)
    if cell is None and report.options.metric:  # the published score may be in another metric
        return None
    return find_published_score(cell.key if cell else (column, row.model, row.selector), cell)


def _count_expected_splits(report: Report, cell: CellResult) -> int:
    return max(cell.record.splits, report.results.presentation.splits or 0)


def _count_expected_runs(report: Report, cell: CellResult) -> int:
    return _count_expected_splits(report, cell) * cell.record.seeds


def _is_partial(report: Report, cell: CellResult) -> bool:
    """Return whether `cell` has stored runs, but fewer scores than the suite specifies."""
    return bool(cell.selected_runs) and len(cell.scores) < _count_expected_runs(report, cell)


def _describe_scores(report: Report) -> str:
    """Return the note that names the metrics, the repeats and the meaning of Δ."""
    layout = report.layout
    titles_by_metric = defaultdict(list)
    for column in layout.columns:
        for name in {cell.metric for cell in layout.get_column_cells(column).values()} - {""}:
            titles_by_metric[name].append(layout.get_column_title(column))
    labels = []
    for name, titles in sorted(titles_by_metric.items()):
        metric = get_stored_metric(name)
        remarks = list(titles) if len(titles_by_metric) > 1 else []
        if not metric.higher_is_better:
            remarks.append("lower is better")
        labels.append(f"{metric.label} ({', '.join(remarks)})" if remarks else metric.label)
    designs = {
        (_count_expected_splits(report, cell), cell.record.seeds) for cell in report.results.cells
    }
    repeats = " or ".join(format_repeats(*design) for design in sorted(designs))
    text = f"Test {' and '.join(labels) or 'score'}, mean ± standard deviation over {repeats}."
    if any(_has_difference_row(report, row) for row in layout.grid_rows):
        text += " Δ: the difference from the plain backbone; positive values favour GFS."
    cells = [layout.get_cell(row, col) for row in layout.grid_rows for col in layout.grid_columns]
    if not all(cell and cell.scores for cell in cells):
        text += " A dash: not measured."
    return text


def format_repeats(split_count: int, seed_count: int) -> str:
    """Format an evaluation design, such as `10 splits` or `3 seeds on one split`."""
    if seed_count == 1:
        return format_count(split_count, "split")
    if split_count == 1:
        return f"{seed_count} seeds on one split"
    return f"{split_count} splits with {seed_count} seeds"


def _describe_marks(report: Report) -> list[str]:
    cells = report.results.cells
    notes = []
    if report.options.metric:
        notes.append("The best epoch and the hyperparameters were selected by each run's metric.")
    if any(_is_partial(report, cell) for cell in cells):
        unit = "splits" if all(cell.record.seeds == 1 for cell in cells) else "runs"
        notes.append(
            f"(n/m): measured on n of the suite's m {unit}. "
            f"Differences and ranks use only the {unit} that the compared cells share."
        )
    if any(cell.is_searching and cell.scores for cell in cells):
        notes.append("†: the hyperparameter search is unfinished, so the score may change.")
    if any(map(report.is_other_version, cells)):
        notes.append(
            "§: not compared with another cell in its column, which has other settings or another "
            "version of the suite, a plug-in or the data. To compare them, sweep them together."
        )
    if any(map(report.layout.get_conditions, report.layout.rows)):
        notes.append("Rows are compared with those that have the same perturbations and labels.")
    notes += _describe_published_scores(report)
    if report.ranks:
        titles = ", ".join(map(report.layout.get_column_title, report.ranks))
        notes.append(
            f"Avg. rank (1 is best): over the datasets that all ranked rows have: {titles}."
        )
    elif report.is_ranked:
        notes.append("No ranks: no dataset has comparable scores for all measured rows.")
    return notes


def _describe_published_scores(report: Report) -> list[str]:
    layout = report.layout
    scores = [
        score
        for row in layout.grid_rows
        for column in layout.grid_columns
        if (score := _find_published(report, row, column))
    ]
    if not scores:
        return ["No score in this table has a published value."] if report.options.vs_paper else []
    text = (
        "(paper ...): the published value; all others are measured. "
        "‡: measured with other hyperparameters or splits than the paper's."
    )
    if any(score.is_third_party for score in scores):
        text += " The baselines' values are from Wang et al., 2022, whose Cornell graph differs."
    return [text]


def _describe_runs(report: Report) -> list[str]:
    results = report.results
    notes = []
    if report.reference_note:
        notes.append(report.reference_note)
    keys = {key for _, _, pair in report.gfs_comparisons for key in find_differing_keys(pair)}
    if confounding_keys := sorted(keys - set(GFS_ONLY_KEYS)):
        notes.append(
            f"The models with and without GFS also differ in {', '.join(confounding_keys)}."
        )
    if failed_count := results.rows["status"].tolist().count("failed"):
        notes.append(
            f"{format_count(failed_count, 'run')} failed; see the column reason of runs.csv. "
            f"The most common reason: {results.most_common_failure}"
        )
    if unused_count := results.unused_run_count:
        runs = format_count(unused_count, "run")
        notes.append(f"Not shown: {runs} with settings or data that the suite no longer has.")
    return notes
