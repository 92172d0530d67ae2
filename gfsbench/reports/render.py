"""Selection of a report's tables, and their conversion to an output format."""

from dataclasses import replace

from gfsbench.config.metrics import get_stored_metric
from gfsbench.errors import resolve_name
from gfsbench.reports.cell_frame import TEXT_COLUMNS, build_cell_frame
from gfsbench.reports.figures.drawing import render_images
from gfsbench.reports.formats import format_html, format_latex, format_markdown
from gfsbench.reports.layout import Layout
from gfsbench.reports.numbers import format_mean_and_std
from gfsbench.reports.report import Report
from gfsbench.reports.tables.buckets import build_bucket_tables
from gfsbench.reports.tables.budget import build_budget_table, build_settings_table
from gfsbench.reports.tables.datasets import build_dataset_table
from gfsbench.reports.tables.scores import build_score_table, format_repeats
from gfsbench.reports.tables.suites import build_suite_table, select_omitted_reports
from gfsbench.reports.tables.table import Image, Table
from gfsbench.reports.tables.verdicts import build_verdict_tables
from gfsbench.results.cells import Results
from gfsbench.results.csv_files import escape_formulas
from gfsbench.utils.console import log_info

FORMATS = ("md", "latex", "html", "csv")


def render_reports(reports: list[Report], output_format: str) -> str:
    """Return `reports` as one document in `output_format`, which is one of `FORMATS`."""
    output_format = resolve_name("format", output_format, FORMATS)
    if output_format == "csv":
        return _format_csv(reports)
    tables_by_report = select_tables(reports)
    tables = [table for tables in tables_by_report.values() for table in tables]
    if not tables:
        log_info(f"the results have no table of {reports[0].options.table or 'scores'}")
    if output_format == "html":
        sections: list[Table | Image] = []
        images_by_report = render_images(list(tables_by_report))
        for report, images in zip(tables_by_report, images_by_report, strict=True):
            sections += [*tables_by_report[report], *images]
        return format_html(sections)
    if output_format == "latex":
        return format_latex(tables)
    if any(report.options.table or report.options.by for report in reports):
        return format_markdown(tables)
    return format_markdown(limit_suite_count(tables_by_report))


def limit_suite_count(tables_by_report: dict[Report, list[Table]]) -> list[Table]:
    """Return the tables, with those of `select_omitted_reports` replaced by a list of suites."""
    reports = [report for report, tables in tables_by_report.items() if tables]
    omitted = select_omitted_reports(reports)
    shown = [report for report in reports if report not in omitted]
    tables = [table for report in shown for table in tables_by_report[report]]
    return [*tables, build_suite_table(omitted)] if omitted else tables


def select_tables(reports: list[Report]) -> dict[Report, list[Table]]:
    """Return the tables of each report.

    If only scores are requested, a suite that only tuned another is replaced by a note on that one.
    """
    tables = {report: build_tables(report) for report in reports}
    for report in reports:
        tunings = [other for other in reports if other.is_tuning_of(report)]
        if tunings and report.options.table in {None, "scores"} and not report.options.by:
            names = ", ".join(tuning.name for tuning in tunings)
            text = f"The hyperparameters were tuned in {names}, which --table all also prints."
            scores = tables[report][0]
            tables[report][0] = replace(scores, notes=[*scores.notes, text])
            tables = {other: tables[other] for other in tables if other not in tunings}
    return tables


def build_tables(report: Report) -> list[Table]:
    """Return the non-empty tables that `report.options.table` selects, by default the scores."""
    selection = "buckets" if report.options.by else report.options.table or "scores"
    tables = build_bucket_tables(report)
    if selection in {"scores", "all"}:
        if report.results.cells:
            tables.append(build_score_table(report))
        if report.results.statistics:
            tables.append(build_dataset_table(report.results, report.options.vs_paper))
    if selection in {"verdicts", "all"}:
        tables += build_verdict_tables(report)
    if selection in {"settings", "all"}:
        tables.append(build_settings_table(report))
    if selection in {"budget", "all"}:
        tables.append(build_budget_table(report))
    math = report.results.presentation.math
    return [replace(table, math=math) for table in tables if table.rows]


def format_score_lines(results: Results) -> list[str]:
    """Return a line of plain text with the test score of each cell that has one."""
    layout = Layout(results)
    lines = []
    for row in layout.rows:
        for column, cell in layout.cells[row].items():
            if cell.scores:
                metric = get_stored_metric(cell.metric)
                repeats = format_repeats(len(cell.test), cell.record.seeds)
                mean_and_std = format_mean_and_std(cell.mean, cell.std, cell.metric)
                score = f"test {metric.label}: {mean_and_std} ({repeats})"
                lines.append(f"{layout.get_row_name(row)} on {column}, {score}")
    return lines


def _format_csv(reports: list[Report]) -> str:
    frame = build_cell_frame(reports)
    for column in frame.columns.intersection(TEXT_COLUMNS):
        frame[column] = escape_formulas(frame[column].fillna("").astype(str))
    return frame.to_csv(index=False, float_format="%.6g")
