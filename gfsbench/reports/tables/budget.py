"""The tables of selected hyperparameters and of budgets, and the marks of unfair comparisons."""

import math
from collections import Counter
from collections.abc import Collection, Iterable

from gfsbench.reports.budget import (
    MAX_PARAMETER_RATIO,
    are_budgets_unequal,
    find_boundary_hyperparameters,
    is_best_at_last_epoch,
)
from gfsbench.reports.pairs import Pair
from gfsbench.reports.report import Report
from gfsbench.reports.tables.table import MISSING, Table
from gfsbench.results.cell_result import CellResult

UNEQUAL_BUDGETS, AT_BOUNDARY, AT_LAST_EPOCH, SHARED_SELECTION = "≠", "◇", "↗", "¶"
_MARK_DESCRIPTIONS = {
    UNEQUAL_BUDGETS: "the two models tried different numbers of configurations, or one has over "
    f"{MAX_PARAMETER_RATIO} times the parameters of the other.",
    AT_BOUNDARY: "a selected hyperparameter is the lowest or highest value tried, so a wider "
    "search may score higher.",
    AT_LAST_EPOCH: "the validation score peaked in the last epochs, so more epochs may help.",
    SHARED_SELECTION: "all splits share one selection, although one split's validation nodes are "
    "another's test nodes.",
}
_BUDGET_HEADER = (
    *("Model", "Configurations", "Parameters"),
    *("Training time (s)", "Search time (s)", "Peak memory (MB)"),
)
_MAX_TIED_VALUES = 3  # listed in one entry


def get_pair_marks(report: Report, pairs: Iterable[Pair]) -> list[str]:
    """Return the marks that apply to at least one of `pairs`."""
    marks = set()
    for pair in pairs:
        if are_budgets_unequal(report.budgets[pair.method], report.budgets[pair.baseline]):
            marks.add(UNEQUAL_BUDGETS)
        if any(map(find_boundary_hyperparameters, pair)):
            marks.add(AT_BOUNDARY)
        if any(map(is_best_at_last_epoch, pair)):
            marks.add(AT_LAST_EPOCH)
    return [mark for mark in _MARK_DESCRIPTIONS if mark in marks]


def describe_marks(marks: Collection[str]) -> list[str]:
    """Return a footnote for each of `marks`."""
    return [f"{mark}: {text}" for mark, text in _MARK_DESCRIPTIONS.items() if mark in marks]


def build_settings_table(report: Report) -> Table:
    """Return the selected values, with a row for each method and searched hyperparameter."""
    layout = report.layout
    body = []
    for row in layout.rows:
        cells = [layout.get_cell(row, column) for column in layout.columns]
        for key in dict.fromkeys(key for cell in cells if cell for key in cell.chosen):
            body.append(
                [layout.get_row_name(row), *(_format_selection(cell, key) for cell in cells)]
            )
    notes = describe_marks({token for row in body for entry in row[1:] for token in entry.split()})
    if any(cell.record.choose == "split" and cell.chosen for cell in report.results.cells):
        notes.insert(
            0,
            "Each split selects its own hyperparameters. "
            "(n of m): the most frequent value was selected on n of m splits.",
        )
    header = ["Model", *map(layout.get_column_title, layout.columns)]
    return Table(f"{report.name}: hyperparameters selected on validation", header, body, notes)


def build_budget_table(report: Report) -> Table:
    """Return each row's budget, as a range over its datasets."""
    body, marks = [], set()
    for row in report.layout.rows:
        cells = [cell for cell in report.layout.cells[row].values() if cell.scores]
        if not cells:
            continue
        name = report.layout.get_row_name(row)
        if any(map(is_best_at_last_epoch, cells)):
            name += f" {AT_LAST_EPOCH}"
            marks.add(AT_LAST_EPOCH)
        budgets = [report.budgets[cell] for cell in cells]
        body.append([name, *map(_format_range, zip(*budgets, strict=True))])
    note = (
        "Ranges are over datasets. Parameters, training time and peak memory are those of one run "
        "of the selected configuration; search time is the sum over all runs. On a CPU, peak "
        "memory includes the libraries."
    )
    return Table(f"{report.name}: budget", [*_BUDGET_HEADER], body, [note, *describe_marks(marks)])


def _format_selection(cell: CellResult | None, key: str) -> str:
    """Format the most frequently selected value of `key`, or all values that tie for that."""
    if cell is None or key not in cell.chosen:
        return MISSING
    counts = Counter(values[key] or "none" for values in cell.chosen_by_split.values())
    max_count = max(counts.values())
    modes = [value for value, count in counts.items() if count == max_count]
    frequency = f"{max_count} of {counts.total()}"
    if len(counts) == 1:
        tokens = [f"{key}={modes[0]}"]
    elif len(modes) == 1:
        tokens = [f"{key}={modes[0]} ({frequency})"]
    elif len(modes) <= _MAX_TIED_VALUES:
        tokens = [f"{key}={' or '.join(modes)} ({frequency} each)"]
    else:
        tokens = [f"{key}: {len(counts)} different values"]
    if key in find_boundary_hyperparameters(cell):
        tokens.append(AT_BOUNDARY)
    if cell.record.shares_selection:
        tokens.append(SHARED_SELECTION)
    return " ".join(tokens)


def _format_range(values: Iterable[float]) -> str:
    ascending = sorted(value for value in values if not math.isnan(value))
    if not ascending:
        return MISSING
    low, high = _format_number(ascending[0]), _format_number(ascending[-1])
    return low if low == high else f"{low}–{high}"


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
