"""Which tables a report prints, and their layout when a suite is only partly measured."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gfsbench
from gfsbench.reports.figures.build import build_figures
from gfsbench.reports.render import build_tables, render_reports, select_tables
from tests.errors import raises_input_error
from tests.graphs import make_hub_arrays
from tests.reports.helpers import load_reports, parse_first_table
from tests.sweeps import plan_sweep, record_fake_runs

STORED_RESULTS = Path(__file__).parents[2] / "results"
ROMAN_EMPIRE = {"dataset": ["roman-empire"]}
ROMAN_EMPIRE_COLUMN = 9


def find_measured_entries(rows):
    """Return the (row, column) indices of the entries that are not a dash."""
    return [
        (row_index, column_index)
        for row_index, row in enumerate(rows)
        for column_index, entry in enumerate(row[1:], start=1)
        if entry != "-"
    ]


def remove_stored_grid(manifest_path):
    """Rewrite a suite.json as version 0.4.0 wrote it."""
    manifest = json.loads(manifest_path.read_text())
    del manifest["presentation"]["grid"], manifest["presentation"]["splits"]
    manifest_path.write_text(json.dumps(manifest))


def test_upgraded_grid_matches_dataset_paths_with_their_columns():
    np.savez("shop.npz", **make_hub_arrays())
    sweep = plan_sweep(Path("results"), {"dataset": "shop.npz"}, grid={"model": "gcn"})
    record_fake_runs(sweep, lambda settings, split: (1, 70))
    remove_stored_grid(Path("results/s/suite.json"))
    (report,) = load_reports()
    assert report.results.presentation.datasets == report.layout.grid_columns == ["shop"]


@pytest.mark.parametrize("has_stored_grid", [True, False])
def test_score_table_covers_whole_grid_after_partial_sweep(cli, fill_suite, has_stored_grid):
    fill_suite("table1", only=ROMAN_EMPIRE | {"model": ["gat"]})
    if has_stored_grid:
        Path("results/table1/resolved-suite.yaml").unlink()
    else:
        remove_stored_grid(Path("results/table1/suite.json"))
    rows = parse_first_table(cli("report results").out)
    backbones = ["GCN", "GAT", "SAGE", "GT", "SGC", "APPNP", "ACMGCN", "FAGCN"]
    expected_names = [name for model in backbones for name in (model, f"{model}+GFS", "Δ")]
    assert [row[0] for row in rows] == expected_names
    assert {len(row) for row in rows} == {11}
    assert find_measured_entries(rows) == [(row, ROMAN_EMPIRE_COLUMN) for row in (3, 4, 5)]
    assert len(gfsbench.report()) == 2


def test_score_table_shows_split_count_below_that_of_suite(cli, fill_suite):
    fill_suite("table1", only=ROMAN_EMPIRE | {"model": ["gcn"]})
    fill_suite("table1", {"splits": 3}, ROMAN_EMPIRE | {"model": ["gat"]})
    rows = parse_first_table(cli("report results").out)
    counts = [re.findall(r"\d+/\d+", row[ROMAN_EMPIRE_COLUMN]) for row in rows[:6]]
    assert counts == [[], [], [], ["3/10"], ["3/10"], []]


def test_vs_paper_shows_published_scores_and_differences_in_all_cells(cli, fill_suite):
    fill_suite("table1", only=ROMAN_EMPIRE | {"model": ["gcn"]})
    rows = parse_first_table(cli("report results --vs-paper").out)
    children = [re.findall(r"[\d.]+", row[1]) for row in rows[:3]]
    assert children == [["53.36", "1.08"], ["59.29", "0.31"], ["5.93"]]
    measured, _, *published = re.findall(r"[\d.]+", rows[1][ROMAN_EMPIRE_COLUMN])
    assert float(measured) == pytest.approx(gfsbench.report().test_mean[1], abs=0.005)
    assert published == ["83.30", "0.57"]


def test_selector_table_ranks_only_datasets_that_all_measured_rows_have(cli, fill_suite):
    fill_suite("table2", {"splits": 2}, {"dataset": ["tolokers"], "selector": ["tfi", "none"]})
    fill_suite("table2", {"splits": 2}, ROMAN_EMPIRE | {"selector": ["tfi", "soft", "none"]})
    ranks = {row[0]: row[-1] for row in parse_first_table(cli("report results").out)}
    cells = gfsbench.report().query("dataset == 'roman-empire'").set_index("selector")
    expected = cells.test_mean.round(2).rank(ascending=False).map("{:.2f}".format).to_dict()
    assert len(ranks) == 9
    assert {name: rank for name, rank in ranks.items() if rank != "-"} == expected


def test_ranks_use_only_shared_splits():
    scores = {"gcn": [60, 60, 99], "sage": [70, 70, None]}

    def get_scores(settings, split):
        score = scores[settings.model][split]
        return score and (50, score)

    record_fake_runs(
        plan_sweep(Path("results"), grid={"model": list(scores)}, splits=3), get_scores
    )
    assert gfsbench.report(reference="gcn").average_rank.tolist() == [2, 1]


def test_published_tables_come_first_and_tuning_suites_need_table_all(fill_suite):
    for name in ("lg-ablation", "lg-tuning", "lg-winners"):
        shutil.copytree(STORED_RESULTS / name, f"results/{name}")
    shutil.copytree(STORED_RESULTS / "table3", "results/table3")
    for suite, name in {"table1": "z", "table2": "y"}.items():
        fill_suite(suite, {"name": name, "splits": 1}, ROMAN_EMPIRE | {"selector": ["none"]})
    expected = ["z", "y", "table3", "lg-winners", "lg-ablation"]
    assert [report.name for report in select_tables(load_reports())] == expected
    all_tables = select_tables(load_reports(table="all"))
    assert [report.name for report in all_tables] == [*expected, "lg-tuning"]


def test_default_markdown_lists_the_oldest_suites_beyond_the_limit(monkeypatch):
    monkeypatch.setattr("gfsbench.reports.tables.suites.MAX_SUITE_COUNT", 2)
    shutil.copytree(STORED_RESULTS / "table3", "results/table3")
    for name in ("old", "recent"):
        sweep = plan_sweep(Path("results"), name=name, grid={"model": "gcn"}, splits=1)
        record_fake_runs(sweep, lambda settings, split: (50, 60))

    def list_titles(**options):
        return re.findall("### (.*)", render_reports(load_reports(**options), "md"))

    assert list_titles() == ["table3", "recent", "Other suites"]
    assert list_titles(table="scores") == ["table3", "old", "recent"]


def test_table_option_selects_tables_and_columns(cli):
    grid = {"model": "gcn", "selector": ["none", "tfi"]}
    sweep = plan_sweep(Path("results"), grid=grid, search={"ratio": [0.3, 0.6]})
    record_fake_runs(sweep, lambda settings, split: (1, 70 + split))
    columns = {"scores": "test_mean", "verdicts": "verdict", "settings": "chosen"}
    columns["budget"] = "candidates"
    outputs = [cli(f"report results --table {name}").out for name in columns]
    assert [output.count("###") for output in outputs] == [1, 1, 1, 1]
    assert cli("report results").out == outputs[0]
    assert cli("report results --table all").out == "\n".join(outputs)
    for name, column in columns.items():
        assert {*gfsbench.report(table=name)} & {*columns.values()} == {column}
    assert {*gfsbench.report()} >= {*columns.values()}
    with raises_input_error("unknown_name", kind="table"):
        gfsbench.report(table="ranks")


@pytest.mark.parametrize(
    ("selected", "expected"),
    [
        ([(1, 0.1), (2, 0.2), (2, 0.3)], "layers=2 (2 of 3)"),
        ([(1, 0.1), (2, 0.1)], "layers=1 or 2 (1 of 2 each)"),
        ([(2, 0.1), (2, 0.2)], "layers=2"),
    ],
)
def test_settings_table_shows_most_frequent_value_of_each_hyperparameter(selected, expected):
    search = {"layers": [1, 2], "lr": [0.1, 0.2, 0.3]}
    sweep = plan_sweep(Path("results"), grid={"model": "gcn"}, search=search, splits=len(selected))
    record_fake_runs(
        sweep, lambda settings, split: (int(selected[split] == (settings.layers, settings.lr)), 50)
    )
    (table,) = build_tables(*load_reports(table="settings"))
    assert table.rows[0] == ["GCN", expected]


@pytest.mark.parametrize(("metric", "is_bounded"), [("accuracy", True), ("r2", False)])
def test_confidence_interval_stays_within_range_of_metric(metric, is_bounded):
    sweep = plan_sweep(Path("results"), grid={"model": ["gcn", "sage"]})
    record_fake_runs(
        sweep, lambda settings, split: (1, 50 if settings.model == "gcn" else 30 + 40 * split)
    )
    runs = pd.read_csv("results/s/runs.csv", dtype=str, keep_default_na=False)
    runs.assign(metric=metric).to_csv("results/s/runs.csv", index=False)
    cell = gfsbench.report(reference="gcn").iloc[1]
    half_width = 100 if is_bounded else 12.706 * 800**0.5  # t(1) · s · sqrt(1/2 + 1/2)
    for name in ("lead", "overall_lead"):
        interval = [cell[f"{name}_low"], cell[f"{name}_high"]]
        assert interval == pytest.approx([-half_width, half_width], rel=1e-3)
        assert (cell[f"{name}_detectable"] == float("inf")) == is_bounded


def test_legend_includes_name_with_leading_underscore():
    sweep = plan_sweep(Path("results"), grid={"model": ["gcn", "sage"]}, names={"sage": "_mine"})
    record_fake_runs(sweep, lambda settings, split: (1, 70 + split))
    (legend,) = build_figures(*load_reports())["scores"].legends
    assert [text.get_text() for text in legend.texts] == ["GCN", "_mine"]


def test_merged_report_labels_plugin_versions_by_code(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    expected = {}
    for directory, score in {"a": 60, "b": 70}.items():
        source = f"import gfsbench\nclass Mine(gfsbench.Block): pass\n{directory * score} = 1\n"
        Path("merged_block.py").write_text(source)
        sweep = plan_sweep(Path("results", directory), grid={"model": "merged_block:Mine"})
        record_fake_runs(sweep, lambda settings, split, score=score: (1, score))
        expected[f"code={sweep.store.read_rows().code[0]}"] = score
    assert gfsbench.report().set_index("variant").test_mean.to_dict() == expected
    assert len(expected) == 2


def test_train_prints_score_directory_and_reused_run_count(cli):
    command = "train synthetic --model mlp --epochs 2 --hidden 8 --splits 2 --jobs 1"
    first = cli(command)
    score_line, directory_line = first.out.splitlines()
    cell = gfsbench.report().iloc[0]
    assert f"{cell.test_mean:.2f} ± {cell.test_std:.2f}" in score_line
    assert str(Path("results/train")) in directory_line
    second = cli(command)
    assert second.out == first.out
    assert re.findall(r"\d+", second.err.splitlines()[0]) == ["2"]  # the reused runs


def test_overall_verdict_counts_only_the_datasets_in_its_mean(cli):
    gains = {"synthetic": 2, "synthetic-parity": 10}

    def get_scores(settings, split):
        if settings.dataset == "synthetic-parity" and split > 0:
            return None  # no test applies to one split
        return 1, 70 + split + gains[settings.dataset] * (settings.selector == "tfi")

    grid = {"dataset": list(gains), "model": "gcn", "selector": ["none", "tfi"]}
    sweep = plan_sweep(Path("results"), grid=grid, search={"ratio": [0.5]})
    record_fake_runs(sweep, get_scores)
    (row,) = parse_first_table(cli("report results --table verdicts --format md").out)
    assert re.findall(r"[\d.]+", row[2]) == ["2.00", "1", "2"]
