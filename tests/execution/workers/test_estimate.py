"""The time estimator, with timings that the tests supply, and one real probe."""

from pathlib import Path

import pytest

from gfsbench.execution.outcomes import ProbeTimings, RunFailure
from gfsbench.execution.probe import estimate_seconds
from gfsbench.execution.sweep import Sweep
from gfsbench.execution.workers.devices import Device
from gfsbench.execution.workers.estimate import TimeEstimator
from gfsbench.execution.workers.pool import Pool
from gfsbench.experiments.suite import make_suite

ONE_CORE = [Device(None, 1)]


def plan_runs(**grid):
    """Return ten runs for each cell, on a small dataset that is not downloaded."""
    suite = make_suite({"grid": {"dataset": "texas", "epochs": 100, "patience": None} | grid})
    return Sweep.plan(suite, Path("none"), allow_download=False).build_queue().list_pending_fits()


class FakePool(Pool):
    def __init__(self, outcome):
        super().__init__(ONE_CORE)
        self.outcome, self.probed = outcome, []

    def run_alone(self, run, result_type):
        self.probed.append(run.config)
        return self.outcome


@pytest.mark.parametrize(
    ("devices", "expected"),
    [
        (ONE_CORE, 30),
        ([Device(None, 2)], 15),
        ([Device(None, 64)], 3),  # the longest run
        ([Device("0", 8), Device("1", 8)], 15),  # one worker on each GPU
    ],
)
def test_estimate_seconds_divides_runs_among_workers(devices, expected):
    runs, estimator = plan_runs(model="gcn"), TimeEstimator(devices)
    assert estimator.estimate_seconds(runs) is None
    estimator.record_run(runs[0], 3)
    assert estimator.estimate_seconds(runs) == pytest.approx(expected)


def test_estimate_seconds_uses_each_models_median_and_scales_with_epochs():
    estimator = TimeEstimator(ONE_CORE)
    for run, seconds in zip(plan_runs(model="gcn"), [50, 2, 2], strict=False):
        estimator.record_run(run, seconds)
    estimator.record_run(plan_runs(model="gat")[0], 7)
    runs = plan_runs(model=["gcn", "gat"], epochs=200)
    assert estimator.estimate_seconds(runs) == pytest.approx(10 * 4 + 10 * 14)


def test_record_run_replaces_the_extrapolation_of_an_unfinished_run():
    (first, *pending), estimator = plan_runs(model="gcn"), TimeEstimator(ONE_CORE)
    estimator.record_progress(first, seconds=2, epoch=25)
    assert estimator.estimate_seconds(pending, [(first, 2)]) == pytest.approx(9 * 8 + 6)
    estimator.record_run(first, 5)
    assert estimator.estimate_seconds(pending) == pytest.approx(9 * 5)


def test_estimate_seconds_probes_each_model_once():
    pool = FakePool(ProbeTimings(epoch_seconds=0.5, setup_seconds=4))
    runs = plan_runs(dataset="synthetic", model=["gcn", "gbdt"])
    for _ in range(2):
        assert estimate_seconds(runs, pool) == pytest.approx(20 * (4 + 100 * 0.5))
    assert sorted(config.settings.model for config in pool.probed) == ["gbdt", "gcn"]


def test_estimate_seconds_extrapolates_from_a_smaller_graph():
    pool = FakePool(ProbeTimings(epoch_seconds=1, setup_seconds=0))
    runs = plan_runs(dataset="fitness", model="gcn", hidden=512)
    seconds = estimate_seconds(runs, pool)
    (probed,) = pool.probed
    node_ratio = runs[0].config.info.node_count / probed.info.node_count
    assert (probed.settings.dataset, node_ratio > 10) == ("synthetic", True)
    assert seconds == pytest.approx(10 * 100 * node_ratio, rel=0.05)


def test_estimate_seconds_is_zero_if_every_probe_fails():
    pool = FakePool(RunFailure("out_of_memory", "MemoryError"))
    assert estimate_seconds(plan_runs(model="gcn", lr=[0.1, 0.01]), pool) == 0
    assert len(pool.probed) == 1


def test_estimate_seconds_probes_a_missing_dataset_without_download(data_directory):
    runs = plan_runs(model=["gcn", "label-prop"], selector="tfi", ratio=0.5)
    with Pool(ONE_CORE) as pool:
        assert estimate_seconds(runs, pool) > 0
        assert pool.time_estimator.has_timing("gcn")
        assert pool.time_estimator.has_timing("label-prop")
    assert not list(data_directory.rglob("*texas*"))
