import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import gfsbench
from gfsbench.execution.sweep import Sweep
from gfsbench.experiments.suite import make_suite
from gfsbench.reports.formats import format_html, format_latex, format_markdown
from gfsbench.reports.tables.table import Bold, Table
from tests.reports.helpers import (
    load_reports,
    parse_first_table,
    read_csv_report,
    write_minimal_runs,
)
from tests.sweeps import make_suite_content, plan_sweep, record_fake_runs

SECTIONS = {
    "grid": {"model": "gcn", "selector": ["none", "tfi"]},
    "search": {"ratio": [0.6, 0.3, 0.9]},
    "splits": 3,
}


def get_scores(settings, split):
    """0.6 and 0.3 tie on validation; 0.9 has the best test score."""
    val, test = {1: (1, 70), 0.6: (5, 72), 0.3: (5, 60), 0.9: (4, 99)}[settings.ratio]
    return val, test + split


def test_score_table_shows_first_best_validation_candidate(cli):
    record_fake_runs(plan_sweep(Path("results"), **SECTIONS), get_scores)
    out = cli("report results").out
    assert parse_first_table(out) == [
        ["GCN", "71.00 ± 1.00"],
        ["GCN+GFS", "73.00 ± 1.00"],
        ["Δ", "**+2.00**"],
    ]
    assert parse_first_table(cli("report results --table settings").out) == [
        ["GCN+GFS", "ratio=0.6"]
    ]
    cells = read_csv_report(cli, "results/s")
    assert cells[["test_mean", "test_std", "delta"]].values.tolist()[1] == [73, 1, 2]


def test_score_table_marks_and_pairs_partial_cells(cli):
    def get_scores_with_failure(settings, split):
        return None if settings.selector == "none" and split == 0 else get_scores(settings, split)

    record_fake_runs(plan_sweep(Path("results"), **SECTIONS), get_scores_with_failure, max_count=2)
    assert "†" in cli("report results").out
    assert read_csv_report(cli, "results").search_unfinished.tolist() == [False, True]
    record_fake_runs(plan_sweep(Path("results"), **SECTIONS), get_scores_with_failure)
    assert not read_csv_report(cli, "results").search_unfinished.any()
    assert [row[1] for row in parse_first_table(cli("report results").out)] == [
        "71.50 ± 0.71 (2/3)",
        "73.00 ± 1.00",
        "**+2.00**",
    ]


def test_report_excludes_runs_of_edited_suite(cli):
    record_fake_runs(plan_sweep(Path("results"), **SECTIONS), lambda settings, split: (100, 100))
    record_fake_runs(plan_sweep(Path("results"), {"epochs": 6}, **SECTIONS), get_scores)
    out = cli("report results").out
    assert parse_first_table(out)[0] == ["GCN", "71.00 ± 1.00"]
    assert load_reports()[0].results.unused_run_count == 12


def test_score_table_pairs_each_variant_with_its_baseline(cli):
    grid = SECTIONS["grid"] | {"hidden": [8, 16], "ratio": [0.3, 0.6]}
    record_fake_runs(plan_sweep(Path("results"), grid=grid), lambda s, _: (1, s.hidden * s.ratio))
    assert parse_first_table(cli("report results").out)[5:] == [
        ["GCN (hidden=16)", "16.00 ± 0.00"],
        ["GCN+GFS (ratio=0.3, hidden=16)", "4.80 ± 0.00"],
        ["Δ", "-11.20"],
        ["GCN+GFS (ratio=0.6, hidden=16)", "9.60 ± 0.00"],
        ["Δ", "-6.40"],
    ]


def test_report_merges_directories_and_reads_bare_csv(cli):
    record_fake_runs(plan_sweep(Path("whole"), **SECTIONS), get_scores)
    record_fake_runs(
        plan_sweep(Path("all/a"), **SECTIONS), lambda s, i: get_scores(s, i) if i else None
    )
    record_fake_runs(
        plan_sweep(Path("all/b"), **SECTIONS), lambda s, i: get_scores(s, i) if i < 2 else None
    )
    assert cli("report all").out == cli("report all/a all/b").out == cli("report whole").out
    Path("whole/s/suite.json").unlink()
    assert parse_first_table(cli("report whole").out)[0] == ["GCN", "71.00 ± 1.00"]


def test_published_table1_has_67_positive_differences(cli, shared):
    published = pd.read_csv(shared / "published/gfs-table1.csv")
    write_minimal_runs(published.assign(test=published["mean"]), "paper")
    deltas = read_csv_report(cli, "paper").delta.dropna()
    assert (len(deltas), round(deltas.mean(), 2)) == (80, 2.44)
    assert cli("report paper").out.count("**+") == 67


def test_formats_escape_markup_in_names():
    tables = [Table("<b>_t_", ["a|b", "x_1 & 5%"], [["[m]", Bold("<i>")]], ["*n*"])]
    assert all(
        s in format_markdown(tables) for s in (r"\<b\>\_t\_", r"a\|b", r"**\<i\>**", r"\*n\*")
    )
    assert all(s in format_latex(tables) for s in (r"a\textbar{}b", r"x\_1 \& 5\%", "{[}m]"))
    assert "<i>" not in format_html(tables)
    assert "<h2>&lt;b&gt;_t_</h2>" in format_html(tables)


@pytest.mark.parametrize(("command", "heavy"), [("report results", "torch"), ("--help", "numpy")])
def test_command_avoids_heavy_imports(cli, command, heavy):
    record_fake_runs(plan_sweep(Path("results"), **SECTIONS), get_scores)
    arguments = [sys.executable, "-X", "importtime", "-m", "gfsbench", *command.split()]
    log = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    imported = {line.split()[-1] for line in log.splitlines()}
    assert "typer" in imported
    assert heavy not in imported


def test_set_option_adds_cells_with_own_baselines(cli):
    tuned = [{"where": {"selector": "tfi"}, "set": {"lr": 0.003, "ratio": 0.6}}]
    suite = make_suite_content(grid=SECTIONS["grid"], overrides=tuned)
    for changes in ({}, {"lr": "3e-5"}):  # the second is the built-in default
        record_fake_runs(Sweep.plan(make_suite(suite, changes), Path("results")), get_scores)
    names = [row[0] for row in parse_first_table(cli("report results").out)]
    assert names == ["GCN", "GCN+GFS", "Δ", "GCN (lr=3e-05)", "GCN+GFS (lr=3e-05)", "Δ"]


def test_score_table_marks_stale_cell(cli):
    record_fake_runs(plan_sweep(Path("results"), grid={"model": ["gcn", "sage"]}), get_scores)
    record_fake_runs(plan_sweep(Path("results"), {"epochs": 50}, grid={"model": "gcn"}), get_scores)
    assert ["§" in row[1] for row in parse_first_table(cli("report results").out)] == [False, True]


def test_matched_model_is_baseline_of_same_mlp_shape(tmp_path):
    grid = {"model": "gcn", "selector": ["none", "tfi"], "mlp_layers": [1, 4]}
    sweep = plan_sweep(tmp_path, {"match": "gfs", "ratio": 0.5}, grid=grid)
    record_fake_runs(sweep, lambda s, split: (50, 50 + s.mlp_layers * (1 + (s.selector == "tfi"))))
    gains = gfsbench.report(tmp_path).dropna(subset="delta")
    assert dict(zip(gains.variant, gains.delta, strict=True)) == {
        "mlp_layers=1": 1,
        "mlp_layers=4": 4,
    }
