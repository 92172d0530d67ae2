"""Reuse of stored rows, which depends on their matmul precision."""

from pathlib import Path

import pytest

from gfsbench.execution.outcomes import RunResult
from gfsbench.results.cells import read_results
from tests.sweeps import plan_sweep, read_runs, write_suite

GCN = {"model": "gcn"}
SAME_FIT = {"model": "gcn", "selector": "tfi", "ratio": 1}


def finish_run(queue, sweep, run, device):
    """Record `run` as trained on `device`. The test score encodes the precision."""
    precision = run.precision or {"cpu": "float32", "H100": "tf32"}[device]
    outcome = RunResult(50, 19 if precision == "tf32" else 32, 1, precision, {"device": device})
    is_trained = not queue.has_outcome(run)
    outcome = outcome if is_trained else queue.get_outcome(run)
    for shared_run in queue.record_outcome(run, outcome):
        sweep.store.add_row(shared_run.to_row(outcome.to_columns(), sweep.store.directory))
    return is_trained


def finish_sweep(sweep, device):
    """Finish all runs of `sweep`, and return the number of fits that were trained."""
    queue, fit_count = sweep.build_queue(), 0
    while queue.peek():
        fit_count += finish_run(queue, sweep, queue.pop(), device)
    sweep.store.consolidate(dict(search.build_record() for search in sweep.searches))
    return fit_count


def test_queue_reuses_results_across_devices(tmp_path):
    assert finish_sweep(plan_sweep(tmp_path, {"precision": "float32"}, grid=GCN), "cpu") == 2
    assert finish_sweep(plan_sweep(tmp_path, grid=[GCN, SAME_FIT]), "H100") == 0
    assert (
        finish_sweep(plan_sweep(tmp_path, {"precision": "float32"}, grid=[GCN, SAME_FIT]), "H100")
        == 0
    )


@pytest.mark.parametrize("grid", [GCN, SAME_FIT])
def test_float32_run_does_not_reuse_tf32_result(tmp_path, grid):
    finish_sweep(plan_sweep(tmp_path, grid=GCN), "H100")
    explicit = plan_sweep(tmp_path, {"precision": "float32"}, grid=grid)
    explicit.store.consolidate(dict(search.build_record() for search in explicit.searches))
    assert explicit.read_results().cells[0].test == {}
    assert read_results([tmp_path])[0].cells[-1].test == {}
    assert finish_sweep(explicit, "H100") == 2
    assert explicit.read_results().cells[0].test == {0: 32, 1: 32}
    assert (
        finish_sweep(explicit, "H100") == finish_sweep(plan_sweep(tmp_path, grid=GCN), "H100") == 0
    )


def test_shared_fit_trains_once_in_float32(tmp_path):
    sweep = plan_sweep(tmp_path, grid=GCN | {"precision": ["none", "float32"]})
    assert finish_sweep(sweep, "H100") == 2
    assert set(sweep.store.read_rows().precision) == {"float32"}


def test_float32_run_requeues_after_started_tf32_fit(tmp_path):
    default, explicit = (
        plan_sweep(tmp_path, {"precision": p}, grid=GCN, splits=1) for p in (None, "float32")
    )
    queue = default.build_queue()
    started = queue.pop()
    queue.add_searches(explicit.searches, {})
    finish_run(queue, default, started, "H100")
    assert (queue.pending_count, queue.peek().precision) == (1, "float32")
    finish_run(queue, default, queue.pop(), "H100")
    assert (queue.pending_count, default.store.read_rows().precision.tolist()) == (0, ["float32"])


def test_stored_tf32_row_on_cpu_counts_as_float32(tmp_path):
    sweep = plan_sweep(tmp_path, {"precision": "tf32"}, grid=GCN)
    finish_sweep(sweep, "cpu")
    assert sweep.read_results().cells[0].test == {}
    assert finish_sweep(sweep, "H100") == 2
    assert finish_sweep(sweep, "H100") == 0


def test_sweep_rejects_tf32_on_cpu_but_replay_accepts_it(cli, cli_error):
    write_suite({"precision": "tf32"}, grid=GCN)
    for flags in ("", "--dry-run"):
        assert cli_error(f"sweep s.yaml --device cpu {flags}").code == "tf32_unsupported"
    assert not Path("results").exists()

    finish_sweep(plan_sweep(Path("results"), {"precision": "tf32"}, grid=GCN), "H100")
    lines = cli(f"replay {read_runs().index[0]} --device cpu").out.splitlines()
    assert ["precision", "tf32", "float32"] in map(str.split, lines)
