"""Reports as a DataFrame with one row for each cell. Results over all datasets are columns."""

import math
import statistics
from collections.abc import Iterable
from typing import Any

import pandas as pd

from gfsbench.reports.budget import (
    are_budgets_unequal,
    find_boundary_hyperparameters,
    is_best_at_last_epoch,
)
from gfsbench.reports.layout import RowKey
from gfsbench.reports.pairs import ComparisonSet
from gfsbench.reports.published import find_published_score, has_published_settings
from gfsbench.reports.report import Report
from gfsbench.reports.tables.buckets import iter_bucket_records
from gfsbench.results.cell_result import CellResult
from gfsbench.verdicts import Verdict

TEXT_COLUMNS = (
    *("suite", "dataset", "model", "selector", "variant", "chosen", "metric"),
    *("name", "reference", "chosen_by_split", "at_edge", "bucket"),
)
Fields = dict[str, Any]  # values by column name


def build_cell_frame(reports: list[Report]) -> pd.DataFrame:
    """Return one row for each cell and for each described dataset.

    If `ReportOptions.table` names one table, only its columns and the cell's identity are included.
    With `ReportOptions.by`, there is one row for each cell and bucket instead.
    """
    if any(report.options.by for report in reports):
        return pd.DataFrame([item for report in reports for item in iter_bucket_records(report)])
    records: list[Fields] = []
    for report in reports:
        for row in report.layout.rows:
            records += [_get_fields(report, row, column) for column in report.layout.cells[row]]
        if report.options.table in {None, "all", "scores"}:
            records += [{"suite": report.name, **fields} for fields in report.results.statistics]
    return pd.DataFrame(records)


def _get_fields(report: Report, row: RowKey, column: str) -> Fields:
    cell = report.layout.cells[row][column]
    fields: Fields = {
        "suite": report.name,
        "dataset": column,
        "model": row.model,
        "selector": row.selector,
        "variant": _format_settings(row.variant),
        "name": report.layout.get_row_name(row),
    }
    fields_by_table = {
        "scores": _get_score_fields(report, row, column),
        "verdicts": _get_verdict_fields(report, row, column),
        "settings": _get_selection_fields(cell),
        "budget": {**report.budgets[cell]._asdict(), "at_last_epoch": is_best_at_last_epoch(cell)},
    }
    for table, table_fields in fields_by_table.items():
        if report.options.table in {None, "all", table}:
            fields |= table_fields
    return fields


def _get_score_fields(report: Report, row: RowKey, column: str) -> Fields:
    cell = report.layout.cells[row][column]
    verdict = report.gfs_comparisons.get_verdict(row, column)
    fields = {
        "metric": cell.metric,
        "finished_splits": len(cell.test),
        "splits": cell.record.splits,
        "seeds": cell.record.seeds,
        "val_mean": statistics.fmean(cell.val.values()) if cell.val else math.nan,
        "test_mean": cell.mean,
        "test_std": cell.std,
        "search_unfinished": cell.is_searching,
        "other_version": report.is_other_version(cell),
        "delta": verdict.difference if verdict else math.nan,
    }
    if report.is_ranked:
        fields["rank"] = report.ranks.get(column, {}).get(row, math.nan)
        fields["average_rank"] = report.average_ranks.get(row, math.nan)
    if report.options.vs_paper and (published := find_published_score(cell.key, cell)):
        fields["paper_mean"], fields["paper_std"] = published.mean, published.std
        fields["paper_settings"] = has_published_settings(cell)
    return fields


def _get_verdict_fields(report: Report, row: RowKey, column: str) -> Fields:
    def get_comparison_fields(comparisons: ComparisonSet, name: str, prefix: str) -> Fields:
        overall = comparisons.verdicts[row].overall if row in comparisons.verdicts else None
        pair = comparisons.pairs.get(row, {}).get(column)
        budgets = [report.budgets[cell] for cell in pair or ()]
        return {
            **_flatten_verdict(comparisons.get_verdict(row, column), name, f"{prefix}verdict"),
            f"{prefix}budgets_differ": are_budgets_unequal(*budgets) if pair else None,
            **_flatten_verdict(overall, f"overall_{name}", f"overall_{prefix}verdict"),
        }

    fields = get_comparison_fields(report.gfs_comparisons, "delta", "")
    if report.reference:
        fields["reference"] = report.layout.get_row_name(report.reference)
        fields |= get_comparison_fields(report.reference_comparisons, "lead", "lead_")
    return fields | {"method_verdict": _get_method_outcome(report, row)}


def _flatten_verdict(verdict: Verdict | None, name: str, outcome_column: str) -> Fields:
    """Return the columns `name` (the difference), `outcome_column` and `name_*`."""
    extra_repeats = math.nan
    if verdict and verdict.outcome == "undecided" and verdict.test != "none":
        extra_repeats = (
            math.inf if verdict.extra_repeat_count is None else verdict.extra_repeat_count
        )
    return {
        name: verdict.difference if verdict else math.nan,
        outcome_column: verdict.outcome if verdict else None,
        **{
            f"{name}_{field}": getattr(verdict, field) if verdict else math.nan
            for field in ("low", "high", "p", "detectable")
        },
        f"{name}_more": extra_repeats,
    }


def _get_method_outcome(report: Report, row: RowKey) -> str | None:
    """Return the outcome in the report's summary, if `row` belongs to the summarized method."""
    comparisons = report.reference_comparisons
    if row == report.reference and comparisons.pairs:
        return comparisons.verdicts[comparisons.strongest_baseline].overall.outcome
    verdict = report.gfs_comparisons.selector_verdicts.get(row.selector)
    return verdict.outcome if verdict else None


def _get_selection_fields(cell: CellResult) -> Fields:
    by_split = [_format_settings(values.items()) for values in cell.chosen_by_split.values()]
    return {
        "chosen": _format_settings(cell.chosen.items()),
        "chosen_by_split": "; ".join(by_split) if cell.chosen else "",
        "shared_choice": cell.record.shares_selection,
        "at_edge": " ".join(find_boundary_hyperparameters(cell)),
    }


def _format_settings(settings: Iterable[tuple[str, str]]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings)
