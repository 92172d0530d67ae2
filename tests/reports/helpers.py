"""Parsers of reports, and results directories with fake scores."""

import io
from pathlib import Path

import pandas as pd

from gfsbench.reports.report import ReportOptions, build_reports
from gfsbench.results.cells import read_results
from gfsbench.results.columns import REQUIRED_COLUMNS


def parse_first_table(markdown):
    """Return the body of the first table as lists of entries."""
    lines = (line for line in markdown.split("###")[1].splitlines() if line.startswith("|"))
    return [[entry.strip() for entry in line.split("|")[1:-1]] for line in lines][2:]


def read_csv_report(cli, arguments="results"):
    return pd.read_csv(io.StringIO(cli(f"report {arguments} --format csv").out))


def load_reports(directory="results", **options):
    return build_reports(read_results([Path(directory)]), ReportOptions(**options))


def write_minimal_runs(rows, directory):
    """Write `rows` as a runs.csv with only the required columns, and no suite.json."""
    rows = rows.assign(run_id=rows.index, val=0, split=0, status="ok", ratio=1)
    Path(directory).mkdir(parents=True)
    rows.reindex(columns=REQUIRED_COLUMNS).to_csv(f"{directory}/runs.csv", index=False)
