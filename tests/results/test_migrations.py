"""Results directories that earlier versions wrote. Never regenerate them.

format-1 is from before a suite had versions. released is from the release of 0.1.0, with what that
reported: proxy runs for the ratio, a plug-in with a helper module, and a TPE search.
"""

import io
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.sweeps import run_sweep

FIXTURE_DIRECTORY = Path(__file__).parent
AS_RELEASED = "--set strategy.choose=mean --set dropout=0.2"


@pytest.fixture
def released(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    shutil.copytree(FIXTURE_DIRECTORY / "released", "old")
    yield
    for module in ("released_model", "released_helper"):
        sys.modules.pop(module, None)


def test_directory_without_versions_reports_same_scores(cli):
    shutil.copytree(FIXTURE_DIRECTORY / "format-1", "old")
    report = cli("report old --table all").out
    assert parse_score_tables(report) == parse_score_tables(
        Path("old/report.md").read_text(encoding="utf-8")
    )
    assert "ratio=0.3" in report
    summary = run_sweep("old/suite.yaml", {"layers": 2, "dropout": 0.2}, out="old")
    assert (summary.trained_count, summary.failed_count) == (0, 0)


def test_released_directory_reports_same_values(cli, released):
    assert_report_unchanged(cli)


def parse_score_tables(report):
    """Return the rows of each suite's table of scores."""
    sections = [section.splitlines() for section in report.split("### ")[1:]]
    return [line for lines in sections if ":" not in lines[0] for line in lines if "|" in line]


def assert_report_unchanged(cli):
    before = Path("old/report.md").read_text(encoding="utf-8")
    assert parse_score_tables(cli("report old").out) == parse_score_tables(before)
    expected = pd.read_csv("old/report.csv")
    expected = expected.drop(columns=expected.filter(regex="_margin$|p_holm$").columns)
    actual = pd.read_csv(io.StringIO(cli("report old --format csv").out))
    pd.testing.assert_frame_equal(actual[expected.columns], expected)


def test_sweep_reuses_runs_of_released_directory(cli, released):
    for name in ("auto", "tpe"):
        before = Path(f"old/{name}/runs.csv").read_bytes()
        for only in ("--only selector=tfi", ""):
            command = f"sweep old/{name}.yaml --out old {only} {AS_RELEASED}"
            if name == "auto":  # the other searches it
                command += " --set layers=2"
            cli(command)
        assert Path(f"old/{name}/runs.csv").read_bytes() == before
    assert_report_unchanged(cli)
