"""Verdicts at three levels: the method, each row, and each row on each dataset."""

import math
from collections.abc import Callable, Iterable
from functools import partial

from gfsbench.config.metrics import get_stored_metric
from gfsbench.registry.selectors import DEFAULT_SELECTOR
from gfsbench.reports.numbers import POINTS, format_difference, format_score
from gfsbench.reports.pairs import ComparisonSet, Pair
from gfsbench.reports.report import Report
from gfsbench.reports.tables.budget import UNEQUAL_BUDGETS, describe_marks, get_pair_marks
from gfsbench.reports.tables.table import LINE_BREAK, MISSING, Bold, Table
from gfsbench.utils.console import format_count
from gfsbench.verdicts import Verdict
from gfsbench.verdicts.decision import MAX_EXTRA_REPEATS

_NO_TEST_NOTE = (
    "A significance test needs two splits, or two seeds of runs that were selected by this metric."
)
_UNDECIDED_NOTE = (
    "Detectable difference: the smallest true difference that these runs detect with 80% power. "
    "Needed to decide: further splits or seeds, if the measured difference and variance persist."
)


def format_summary(report: Report) -> list[str]:
    """Return one paragraph with the verdicts on the reference and on GFS, or no paragraph."""
    sentences = []
    comparisons = report.reference_comparisons
    if report.reference and comparisons.pairs:
        strongest = comparisons.strongest_baseline
        baseline = report.layout.get_row_name(strongest)
        if len(comparisons.pairs) > 1:
            baseline += f" (the strongest of {len(comparisons.pairs)} baselines)"
        verdict = comparisons.verdicts[strongest].overall
        sentences.append(
            _format_verdict(report.layout.get_row_name(report.reference), baseline, verdict)
        )
        sentences += _describe_unequal_budgets(report, comparisons.pairs[strongest].values())

    verdicts = report.gfs_comparisons.selector_verdicts
    if report.compares_selectors and verdicts:
        outcomes = ", ".join(f"{name} {verdict.outcome}" for name, verdict in verdicts.items())
        sentences.append(f"Verdicts against the plain backbone: {outcomes}.")
    elif verdicts:
        for selector, verdict in verdicts.items():
            method = "GFS" if selector == DEFAULT_SELECTOR else f"GFS ({selector})"
            sentences.append(_format_verdict(method, "the plain backbones", verdict))
    sentences += _describe_unequal_budgets(report, (pair for _, _, pair in report.gfs_comparisons))
    return [" ".join(dict.fromkeys(sentences))] if sentences else []


def build_verdict_tables(report: Report) -> list[Table]:
    """Return the tables for the reference, then those for GFS."""
    tables = []
    if report.reference:
        subject = f"{report.layout.get_row_name(report.reference)} against each baseline"
        tables += _build_tables(report, report.reference_comparisons, subject, "Baseline")
    subject = "GFS against the plain backbone"
    return tables + _build_tables(report, report.gfs_comparisons, subject, "Model")


def _format_verdict(method: str, baseline: str, verdict: Verdict) -> str:
    difference = format_difference(verdict.difference, POINTS)
    text = (
        f"Verdict on {method}: {verdict.outcome}. Its mean difference from {baseline} on "
        f"{format_count(verdict.dataset_count, 'dataset')} is {difference} points"
    )
    if verdict.test == "none":
        return f"{text}. {_NO_TEST_NOTE}"
    interval = _format_interval(verdict, POINTS)
    return f"{text} ({_format_confidence(verdict)} confidence interval {interval})."


def _describe_unequal_budgets(report: Report, pairs: Iterable[Pair]) -> list[str]:
    is_unequal = UNEQUAL_BUDGETS in get_pair_marks(report, pairs)
    return ["The tuning budgets or model sizes are unequal."] if is_unequal else []


def _build_tables(
    report: Report, comparisons: ComparisonSet, subject: str, heading: str
) -> list[Table]:
    if not comparisons.pairs:
        return []
    pairs = [pair for _, _, pair in comparisons]
    mark_notes = describe_marks(get_pair_marks(report, pairs))
    overall_verdicts = [verdicts.overall for verdicts in comparisons.verdicts.values()]
    overall_note = (
        "Difference: the mean over datasets, in points; positive values favour the method. "
        f"The verdict is equal if the confidence interval lies within ± {report.margin:g}. "
        f"{_describe_intervals(overall_verdicts)}"
    )
    overall_table = Table(
        f"{report.name}: {subject}, over all datasets",
        [
            *(heading, "Verdict", "Difference", "Confidence interval", "Datasets won"),
            *("Detectable difference", "Needed to decide"),
        ],
        _format_overall_rows(report, comparisons),
        [overall_note, _UNDECIDED_NOTE, *mark_notes],
    )
    are_percent = all(get_stored_metric(pair.method.metric).unit == "%" for pair in pairs)
    if len(report.layout.columns) == 1 and are_percent:
        return [overall_table]  # the verdicts on the only dataset are identical

    header = [heading, *map(report.layout.get_column_title, report.layout.columns)]
    verdicts = [
        verdict for row in comparisons.verdicts.values() for verdict in row.by_dataset.values()
    ]
    entry_note = "Each entry: the verdict, the difference and its confidence interval."
    dataset_table = Table(
        f"{report.name}: {subject}, on each dataset",
        header,
        _format_dataset_rows(report, comparisons, partial(_format_verdict_entry, report)),
        [
            f"{entry_note} {_describe_outcomes(verdicts)}",
            _describe_intervals(verdicts),
            *mark_notes,
        ],
    )
    undecided_table = Table(
        f"{report.name}: {subject}, undecided tests",
        header,
        _format_dataset_rows(report, comparisons, _format_undecided_entry),
        [_UNDECIDED_NOTE],
    )
    return [overall_table, dataset_table, undecided_table]


def _format_overall_rows(report: Report, comparisons: ComparisonSet) -> list[list[str]]:
    body = []
    for row, (overall, by_dataset) in comparisons.verdicts.items():
        win_count = sum(verdict.difference > 1e-9 for verdict in by_dataset.values())
        marks = get_pair_marks(report, comparisons.pairs[row].values())
        is_tested = overall.test != "none"
        is_undecided = is_tested and overall.outcome == "undecided"
        entries = [
            report.layout.get_row_name(row),
            _apply_style(" ".join([overall.outcome, *marks]), overall),
            _format_mean_difference(overall, len(by_dataset)),
            _format_interval(overall, POINTS) if is_tested else MISSING,
            f"{win_count} of {len(by_dataset)}",
            _format_detectable(overall, POINTS) if is_undecided else MISSING,
            _format_extra_repeats(overall) if is_undecided else MISSING,
        ]
        body.append(entries)
    return body


def _format_mean_difference(overall: Verdict, dataset_count: int) -> str:
    """Return the difference, with the number of datasets in its mean if some have no test."""
    text = format_difference(overall.difference, POINTS)
    if overall.dataset_count < dataset_count:
        text += f" (on {overall.dataset_count} of {dataset_count} datasets)"
    return text


def _format_dataset_rows(
    report: Report, comparisons: ComparisonSet, format_entry: Callable[[Verdict, Pair], str]
) -> list[list[str]]:
    """Return the rows for which `format_entry` gives at least one non-empty entry."""
    body = []
    for row, pairs in comparisons.pairs.items():
        verdicts = comparisons.verdicts[row].by_dataset
        entries = {column: format_entry(verdicts[column], pair) for column, pair in pairs.items()}
        if any(entries.values()):
            ordered = (entries.get(column) or MISSING for column in report.layout.columns)
            body.append([report.layout.get_row_name(row), *ordered])
    return body


def _format_verdict_entry(report: Report, verdict: Verdict, pair: Pair) -> str:
    metric, mean = pair.method.metric, pair.method.mean
    difference = format_difference(verdict.difference, metric, scale=mean)
    text = " ".join([verdict.outcome, difference, *get_pair_marks(report, [pair])])
    if verdict.test != "none":
        text += f"{LINE_BREAK}({_format_interval(verdict, metric, mean)})"
    return _apply_style(text, verdict)


def _format_undecided_entry(verdict: Verdict, pair: Pair) -> str:
    if verdict.outcome != "undecided" or verdict.test == "none":
        return ""
    detectable = _format_detectable(verdict, pair.method.metric, pair.method.mean)
    return f"detectable: {detectable};{LINE_BREAK}needed: {_format_extra_repeats(verdict)}"


def _apply_style(text: str, verdict: Verdict) -> str:
    return Bold(text) if verdict.outcome in {"gain", "loss"} else text


def _format_interval(verdict: Verdict, metric: str, scale: float | None = None) -> str:
    low, high = (format_difference(end, metric, scale) for end in (verdict.low, verdict.high))
    return f"{low} to {high}"


def _format_confidence(verdict: Verdict) -> str:
    return f"{100 * verdict.confidence:.4g}%"


def _format_detectable(verdict: Verdict, metric: str, scale: float | None = None) -> str:
    is_detectable = math.isfinite(verdict.detectable)
    return format_score(verdict.detectable, metric, scale) if is_detectable else "none"


def _format_extra_repeats(verdict: Verdict) -> str:
    count, plural = verdict.extra_repeat_count, verdict.repeat_unit
    if count is None:
        return f"over {MAX_EXTRA_REPEATS:,} {plural}"
    singular = " or ".join(unit.removesuffix("s") for unit in plural.split(" or "))
    return f"{count} more {singular if count == 1 else plural}"


def _describe_outcomes(verdicts: list[Verdict]) -> str:
    outcomes = [verdict.outcome for verdict in verdicts]
    counts = (f"{outcomes.count(name)} {name}" for name in ("gain", "loss", "equal", "undecided"))
    return f"In total: {', '.join(counts)}."


def _describe_intervals(verdicts: list[Verdict]) -> str:
    tested = [verdict for verdict in verdicts if verdict.test != "none"]
    if not tested:
        return _NO_TEST_NOTE
    text = (
        f"The confidence level is {_format_confidence(tested[0])}, "
        "for a false discovery rate of 5% in this table (Benjamini-Hochberg)."
    )
    return text if len(tested) == len(verdicts) else f"{text} {_NO_TEST_NOTE}"
