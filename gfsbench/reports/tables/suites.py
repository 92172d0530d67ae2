"""The limit on the suites of a default report, and the table that lists the omitted ones."""

from gfsbench.reports.published import is_published_table
from gfsbench.reports.report import Report
from gfsbench.reports.tables.table import MISSING, Table

MAX_SUITE_COUNT = 8


def select_omitted_reports(reports: list[Report]) -> list[Report]:
    """Return the `reports` beyond `MAX_SUITE_COUNT`, those with the latest runs first.

    A reproduction of a published table is never omitted. Of the others, the oldest are.
    """
    others = [report for report in reports if not is_published_table(report.results)]
    others.sort(key=lambda report: report.results.last_finish_time, reverse=True)
    published_count = len(reports) - len(others)
    return others[max(0, MAX_SUITE_COUNT - published_count) :]


def build_suite_table(reports: list[Report]) -> Table:
    """Return a row with the size and the date of each of `reports`."""
    rows = [
        [
            report.name,
            str(len(report.layout.columns) or len(report.results.statistics)),
            f"{len(report.results.rows):,}",
            report.results.last_finish_time.partition("T")[0] or MISSING,
        ]
        for report in reports
    ]
    note = "To print their scores, pass --table scores, or the directory of one suite."
    return Table("Other suites", ["Suite", "Datasets", "Runs", "Last run"], rows, [note])
