"""Only cells of one version are compared. Scores are fake."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gfsbench.execution.sweep import Sweep
from gfsbench.experiments.cells import parse_filters
from gfsbench.experiments.suite import make_suite
from gfsbench.reports.figures.build import build_figures
from gfsbench.reports.layout import find_differing_keys
from tests.graphs import make_hub_arrays
from tests.reports.helpers import (
    load_reports,
    read_csv_report,
)
from tests.sweeps import TINY, make_suite_content, record_fake_runs

PAIR = {"model": "gcn", "selector": ["none", "tfi"], "ratio": 0.5}
SEARCH = {"search": {"dropout": [0.1, 0.2, 0.3]}, "strategy": {"method": "random", "trials": 2}}


def store_fake_sweep(
    defaults=None, *, changes=None, only=None, out="results", grid=PAIR, **sections
):
    """GFS scores 20 and 22 points higher on the two splits."""

    def get_scores(settings, split):
        return 50, 50 + (20 + 2 * split if settings.selector == "tfi" else 0)

    suite = make_suite(make_suite_content(defaults, grid=grid, **sections), changes)
    record_fake_runs(Sweep.plan(suite, Path(out), parse_filters(only or {}, suite)), get_scores)


def assert_not_compared(cli, marked, directories="results"):
    table = read_csv_report(cli, directories)
    assert table.other_version.tolist() == marked
    assert table.filter(regex="^(delta|lead)").isna().all(axis=None)
    assert table.method_verdict.isna().all()
    for output_format, mark in (("md", "§"), ("latex", r"\S{}")):
        text = cli(f"report {directories} --format {output_format}").out
        assert text.count(mark) == sum(marked) + 1  # and the note
        assert "+21.00" not in text


@pytest.mark.parametrize(
    ("first", "second", "marked"),
    [
        ({}, {"defaults": {"epochs": 50}}, [True, False]),
        ({}, {"overrides": [{"where": {"model": "gcn"}, "set": {"lr": 0.1}}]}, [True, False]),
        ({}, SEARCH, [True, False]),
        (SEARCH, SEARCH | {"changes": {"strategy.trials": 3}}, [True, False]),
        (SEARCH, SEARCH | {"changes": {"dropout": "0.4,0.5"}}, [True, False]),
        ({}, {"changes": {"epochs": 50}}, [True, True]),
        ({"changes": {"epochs": 50}}, {}, [True, True]),
        ({"grid": PAIR | {"layers": 1}}, {"grid": PAIR | {"layers": 3}}, [True, True]),
        ({"out": "results/a"}, {"out": "results/b", "defaults": {"epochs": 50}}, [True, True]),
    ],
)
def test_cells_of_different_versions_have_no_difference(cli, first, second, marked):
    store_fake_sweep(only={"selector": "none"}, **first)
    store_fake_sweep(only={"selector": "tfi"}, **second)
    assert_not_compared(cli, marked)
    store_fake_sweep(**second)
    assert read_csv_report(cli).delta.dropna().tolist() == [21]


def test_stale_cell_is_marked_in_html_and_excluded_from_figure(cli):
    store_fake_sweep()
    store_fake_sweep({"epochs": 50}, only={"selector": "tfi"})
    page = cli("report results --format html").out.partition("<img")[0]
    assert "50.00 ± 0.00 §" in page
    assert "+21.00" not in page
    figure = build_figures(*load_reports())["scores"]
    assert [text.get_text() for text in figure.legends[0].texts] == ["GCN+GFS"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"grid": PAIR | {"model": ["gcn", "sage"]}}),
        ({}, {"changes": {"hops": 2, "splits": 2, "slurm.cpus": 4}}),
        ({"changes": {"epochs": "9"}}, {"changes": {"epochs": "9", "model": "gcn"}}),
        ({"out": "results/a"}, {"out": "results/b"}),
        [{"grid": [PAIR | {"selector": "none", "lr": 0.1}, PAIR | {"selector": "tfi"}]}] * 2,
    ],
)
def test_report_compares_partial_sweeps_of_one_version(cli, first, second):
    store_fake_sweep(only={"selector": "none"}, **first)
    store_fake_sweep(only={"selector": "tfi"}, **second)
    table = read_csv_report(cli)
    assert table.delta.dropna().tolist() == [21]
    assert not table.other_version.any()


def test_reference_and_ranks_require_one_version(cli):
    grid = {"model": ["gcn", "sage", "lg-gnn"]}
    store_fake_sweep(grid=grid, reference="lg-gnn")
    assert read_csv_report(cli).lead.count() == 2
    store_fake_sweep({"epochs": 50}, grid=grid, only={"model": "lg-gnn"}, reference="lg-gnn")
    assert_not_compared(cli, [True, True, False])
    assert read_csv_report(cli).average_rank.isna().all()


def test_plugin_edit_prevents_comparison(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    source = Path("edited_block.py")
    source.write_text("import gfsbench\nclass Mine(gfsbench.Block): pass\n")
    grid = PAIR | {"model": "edited_block:Mine"}
    store_fake_sweep(grid=grid)
    source.write_text(source.read_text() + "EDITED = True\n")
    store_fake_sweep(grid=grid, only={"selector": "tfi"})
    assert_not_compared(cli, [True, False])


def save_graph(path, seed):
    Path(path).parent.mkdir(exist_ok=True)
    np.savez(path, **make_hub_arrays(seed=seed))


def test_dataset_edit_prevents_comparison(cli):
    save_graph("shop.npz", seed=0)
    store_fake_sweep({"dataset": "shop.npz"})
    save_graph("shop.npz", seed=1)
    store_fake_sweep({"dataset": "shop.npz"}, only={"selector": "tfi"})
    assert_not_compared(cli, [True, False])
    store_fake_sweep({"dataset": "shop.npz"})
    assert read_csv_report(cli).dataset.tolist() == ["shop"] * 2


@pytest.mark.parametrize("batches", [[["a", "b"]], [["a"], ["b"]]])
def test_datasets_with_same_name_get_distinct_titles(cli, batches):
    for seed, directory in enumerate("ab"):
        save_graph(f"{directory}/shop.npz", seed)
    for batch in batches:
        store_fake_sweep(changes={"dataset": [f"{directory}/shop.npz" for directory in batch]})
    table = read_csv_report(cli).dropna(subset="delta")
    assert table.dataset.tolist() == ["a/shop.npz", "b/shop.npz"]
    assert not table.other_version.any()


def test_split_names_of_one_file_are_separate_columns(cli):
    subsets = np.array(["train", "val", "test"]).repeat(20)
    np.savez("shop.npz", **make_hub_arrays(), early=subsets, late=subsets[::-1])
    store_fake_sweep(changes={"dataset": "shop.npz", "split_name": ["early", "late"], "splits": 1})
    table = read_csv_report(cli).dropna(subset="delta")
    assert table.dataset.tolist() == ["shop (split_name=early)", "shop (split_name=late)"]
    assert not table.other_version.any()


def test_moved_dataset_remains_one_column(cli):
    save_graph("a/shop.npz", seed=0)
    store_fake_sweep(changes={"dataset": "a/shop.npz"})
    Path("a").rename("b")
    store_fake_sweep({"epochs": TINY["epochs"] + 1}, changes={"dataset": "b/shop.npz"})
    assert read_csv_report(cli).dataset.tolist() == ["shop"] * 2


def test_statistics_distinguish_datasets_with_same_name(cli):
    for seed, directory in enumerate("ab"):
        save_graph(f"{directory}/shop.npz", seed)
    Path("s.yaml").write_text("statistics: true\ngrid: {dataset: [a/shop.npz, b/shop.npz]}")
    cli("sweep s.yaml")
    cli("sweep s.yaml")
    assert len(pd.read_csv("results/s/statistics.csv")) == 2
    assert read_csv_report(cli).dataset.tolist() == ["a/shop.npz", "b/shop.npz"]


def test_selector_setting_does_not_affect_pairing(cli):
    Path("own_rank.py").write_text("def get_scores(evidence, power=2): ...")
    store_fake_sweep(grid=PAIR | {"selector": ["none", "own_rank:get_scores"], "power": [1, 2]})
    assert read_csv_report(cli).delta.notna().tolist() == [False, True, True]
    pairs = [pair for _, _, pair in load_reports()[0].gfs_comparisons]
    assert [find_differing_keys(pair) for pair in pairs] == [{"ratio"}, {"ratio"}]
