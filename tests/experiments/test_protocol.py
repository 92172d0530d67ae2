"""Pooling of seeds in a cell, and hyperparameter selection per split or by the mean."""

from pathlib import Path

import numpy as np
import pytest
import torch

import gfsbench
from gfsbench.data.load import load_dataset
from gfsbench.estimators.fit import fit
from gfsbench.execution.run_queue import SweepSummary
from gfsbench.execution.sweep import Sweep
from gfsbench.experiments.cells import parse_filters
from gfsbench.experiments.suite import load_suite, make_suite
from gfsbench.loaders.graph_data import GraphData
from gfsbench.results.cells import read_results
from tests.sweeps import make_suite_content, plan_sweep, read_runs, record_fake_runs, run_sweep

GFS = {"model": "gcn", "selector": "tfi"}
TENTHS = {"features": 10}  # so that no two ratios are one fit
RATIOS = {"ratio": [0.2, 0.5, 0.8]}


def score_by_split(settings, split):
    """Split 0 is best at the ratio 0.2, split 1 at 0.8, and their mean at 0.5."""
    val = 90 - 100 * (settings.ratio - (0.2, 0.8)[split]) ** 2
    return val, 100 * settings.ratio


@pytest.mark.parametrize(
    ("defaults", "search"), [({}, RATIOS), ({"ratio": "all"}, {}), ({"ratio": "auto"}, {})]
)
@pytest.mark.parametrize(
    ("strategy", "tests"), [({}, [20, 80]), ({"choose": "mean"}, [50, 50])], ids=["split", "mean"]
)
def test_choose_selects_per_split_or_by_mean(tmp_path, defaults, search, strategy, tests):
    sweep = plan_sweep(tmp_path, TENTHS | defaults, grid=GFS, search=search, strategy=strategy)
    record_fake_runs(sweep, score_by_split)
    (cell,) = sweep.read_results().cells
    assert (list(cell.test.values()), cell.remaining_run_count) == (tests, 0)
    stored = gfsbench.report(tmp_path).iloc[0]
    assert (stored.test_std, stored.shared_choice) == (np.std(tests, ddof=1), bool(strategy))


def test_proxy_search_trains_finalists_per_split(tmp_path):
    runs = record_fake_runs(plan_sweep(tmp_path, TENTHS, grid=GFS), score_by_split)
    full = {(run.split, run.config.settings.ratio) for run in runs if not run.config.is_proxy}
    assert full == {(0, 1), (0, 0.2), (1, 1), (1, 0.8)}


@pytest.mark.parametrize(
    ("strategy", "is_shared"),
    [({}, False), ({"splits": 1}, True), ({"method": "tpe", "trials": 2}, True)],
)
def test_report_marks_selection_shared_across_splits(strategy, is_shared):
    record_fake_runs(
        plan_sweep(Path("results"), grid=GFS, search=RATIOS, strategy=strategy), score_by_split
    )
    assert gfsbench.report().shared_choice.tolist() == [is_shared]


def test_stored_choice_changes_only_with_a_new_sweep():
    record_fake_runs(
        plan_sweep(Path("results"), grid=GFS, search=RATIOS, strategy={"choose": "mean"}),
        score_by_split,
    )
    Path("s.yaml").write_text(Path("results/s/resolved-suite.yaml").read_text())
    assert run_sweep() == SweepSummary(reused_count=6)
    assert gfsbench.report().test_std.tolist() == [0]
    Path("s.yaml").write_text(Path("s.yaml").read_text().replace("choose: mean", ""))
    assert run_sweep() == SweepSummary(reused_count=6)
    assert gfsbench.report().test_std.tolist() == [np.std([20, 80], ddof=1)]


@pytest.mark.parametrize("name", ["table1", "table2", "search", "sensitivity", "further", "hops"])
def test_paper_suites_select_by_mean(name):
    assert load_suite(name).strategy.choose == "mean"


def select_ratio_on_first_split(directory, shuffle, ratio, choose):
    """The fits are real. Each split's validation nodes are the other's test nodes."""
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 3
    features = rng.normal(size=(90, 5))  # no ratio is truly better, so any leak shows
    edges = rng.integers(90, size=(200, 2))
    train, first, second = np.eye(3, dtype=bool).repeat([30, 48, 12], axis=1)
    labels[second] = np.random.default_rng(shuffle).permutation(labels[second])
    path = directory / f"{choose}-{shuffle}.npz"
    masks = {
        "train_masks": [train] * 2,
        "val_masks": [first, second],
        "test_masks": [second, first],
    }
    np.savez(path, node_features=features, node_labels=labels, edges=edges, **masks)
    suite = {
        "defaults": {"dataset": str(path), "hidden": 8, "epochs": 8, "lr": 0.03, **GFS},
        "search": {"ratio": ratio},
        "strategy": {"choose": choose} if choose else {},
    }
    sweep = Sweep.plan(make_suite(suite, name=path.stem), directory)
    data = GraphData(load_dataset(str(path)), torch.device("cpu"), "global")

    def get_scores(settings, split):
        result = fit(data, settings, split)
        return result.val, result.test

    record_fake_runs(sweep, get_scores)
    return sweep.read_results().cells[0].chosen_by_split[0]["ratio"]


@pytest.mark.parametrize("ratio", ["auto", "all"])
def test_per_split_selection_ignores_test_labels(tmp_path, ratio):
    assert len({select_ratio_on_first_split(tmp_path, seed, ratio, None) for seed in range(4)}) == 1


def test_mean_selection_depends_on_other_splits_labels(tmp_path):
    assert (
        len({select_ratio_on_first_split(tmp_path, seed, "all", "mean") for seed in range(4)}) > 1
    )


def test_selection_pools_seeds():
    def get_scores(settings, split):  # 0.2 is best under seed 0 alone, and 0.5 over all three
        val = {0.2: (90, 10, 10), 0.5: (50, 50, 50), 0.8: (0, 0, 0)}[settings.ratio][settings.seed]
        return val, 100 * settings.ratio + settings.seed

    record_fake_runs(
        plan_sweep(Path("results"), grid=GFS, search=RATIOS, seeds=3, splits=1), get_scores
    )
    assert sorted(read_runs().seed) == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    (cell,) = gfsbench.report().itertuples()
    assert (cell.test_mean, cell.test_std, cell.seeds) == (51, 1, 3)
    assert read_results([Path("results")])[0].unused_run_count == 0


@pytest.mark.parametrize("strategy", [{}, {"splits": 1}, {"method": "tpe", "trials": 2}])
@pytest.mark.parametrize("search", [RATIOS, {}])
def test_search_trains_selected_config_under_every_seed(tmp_path, strategy, search):
    sweep = plan_sweep(tmp_path, grid=GFS, search=search, strategy=strategy, seeds=2)
    expected_count = sweep.build_queue().pending_count
    record_fake_runs(sweep, score_by_split)
    (cell,) = sweep.read_results().cells
    assert (list(cell.scores), cell.remaining_run_count) == ([(0, 0), (0, 1), (1, 0), (1, 1)], 0)
    assert len(sweep.store.read_rows()) == expected_count


def test_sweep_trains_only_added_seeds(tmp_path):
    record_fake_runs(plan_sweep(tmp_path, grid={"model": "gcn"}), score_by_split)
    suite = make_suite(make_suite_content(grid={"model": "gcn"}), {"seeds": "3"})
    for only, seeds in (({"seed": "2"}, [2, 2]), ({}, [1, 1])):
        runs = record_fake_runs(
            Sweep.plan(suite, tmp_path, parse_filters(only, suite)), score_by_split
        )
        assert [run.config.settings.seed for run in runs] == seeds
    assert gfsbench.report(tmp_path).seeds.tolist() == [3]
