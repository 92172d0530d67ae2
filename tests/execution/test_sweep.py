"""Real sweeps, with real workers, under interruptions and failures."""

import errno
import random
import re
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import torch

import gfsbench
from gfsbench.config.dataset_spec import DatasetSpec
from gfsbench.data.load import load_dataset
from gfsbench.execution.outcomes import RunFailure, RunResult
from gfsbench.execution.run_queue import SweepSummary
from gfsbench.execution.workers import devices
from gfsbench.execution.workers.pool import Pool
from gfsbench.results.store import Store
from tests.errors import raises_input_error
from tests.graphs import needs_gpu
from tests.sweeps import (
    SCORES,
    count_stored_runs,
    plan_sweep,
    read_runs,
    run_sweep,
    start_sweep_process,
    wait_until,
    write_suite,
)

PAIR = {"model": "gcn", "selector": ["none", "tfi"]}
LONG = {"grid": {"model": "gcn", "seed": list(range(8))}}


def test_sweep_resumes_and_replays_identically(cli):
    write_suite(grid=PAIR, search={"ratio": [0.3, 0.6]})
    assert gfsbench.sweep("s.yaml", dry_run=True)["runs to do"].tolist() == ["6"]
    assert not Path("results").exists()
    assert run_sweep(jobs=2) == SweepSummary(trained_count=6)
    first, table = read_runs(), Path("results/s/runs.csv").read_bytes()
    assert first.status.tolist() == ["ok"] * 6
    assert run_sweep(jobs=1) == SweepSummary(reused_count=6)
    assert Path("results/s/runs.csv").read_bytes() == table
    assert re.findall(r"\d+", cli("status").out) == ["6", "0", "0"]  # done, failed, pending

    run_id, row = next(first.query("ratio == 0.6 and split == 1").iterrows())
    replayed = cli(f"replay {run_id[:8]} --device cpu").out.splitlines()
    _, *both = next(line.split() for line in replayed if line.split()[0] == "test")
    assert list(map(float, both)) == pytest.approx([row.test] * 2)

    cli("sweep s.yaml --force --only selector=tfi --only split=0 --device cpu")
    pd.testing.assert_frame_equal(read_runs()[SCORES], first[SCORES])
    assert (read_runs().finished != first.finished).sum() == 2


def test_changed_test_labels_retrain_without_changing_selection(cli):
    dataset = load_dataset(DatasetSpec("synthetic", 200, 6, 9, 3))
    subsets = zip(("train", "val", "test"), dataset.get_split(0), strict=True)
    arrays = {f"{name}_masks": np.isin(np.arange(200), ids) for name, ids in subsets}
    arrays |= {"node_features": dataset.features, "edges": np.array(dataset.adjacency.nonzero()).T}
    choices = []
    for shift in (0, 1):
        labels = (dataset.labels + shift * arrays["test_masks"]) % 3
        np.savez("=g|<b>.npz", node_labels=labels, **arrays)
        cli("train '=g|<b>.npz' --model gcn --selector tfi --hidden 16 --epochs 9 --lr .01")
        choices += gfsbench.report().chosen.tolist()
    assert choices[0] == choices[1]
    assert "ratio=" in choices[0]
    assert r"=g\|\<b\>" in cli("report results").out
    old, new = (
        group.sort_values(["hidden", "ratio"])
        for _, group in read_runs("results/train").groupby("dataset_checksum")
    )
    assert len(old) == 10 + 2  # proxy runs and finalists
    assert old.val.tolist() == new.val.tolist()
    assert old.test.tolist() != new.test.tolist()
    assert set(old.dataset) == {"'=g|<b>"}


def test_sweep_records_failure_and_continues(cli):
    write_suite(grid={"model": "gcn", "lr": [0.01, 1e30]})
    cli("sweep s.yaml", status=1)
    assert read_runs().groupby("lr").status.agg(set).tolist() == [{"ok"}, {"failed"}]
    assert "(0/2)" in cli("report results").out
    failed = read_runs().query("status == 'failed'")
    assert set(failed.error_code) == {"non_finite"}
    assert failed.reason.iloc[0] in cli("status").out
    assert run_sweep() == SweepSummary(reused_count=2, failed_count=2)


@pytest.mark.parametrize("kill_count", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_killed_sweep_resumes_to_identical_results(cli, kill_count):
    search = {"lr": [0.001, 0.01, 0.03], "ratio": [0.3, 0.6]}
    grid = PAIR | {"seed": list(range(kill_count))}
    write_suite({"epochs": 40}, grid=grid, search=search, strategy={"splits": 1})
    cli("sweep s.yaml --out baseline --device cpu")
    rng, finish_times = random.Random(0), {}
    for kill in range(kill_count):
        sweep = start_sweep_process("--device", "cpu")
        if kill % 3 != 2:  # otherwise SIGINT may arrive during start-up
            wait_until(lambda before=finish_times: count_stored_runs() > len(before))
        time.sleep(rng.random() * (2 if kill % 3 == 2 else 0.2))
        workers = sweep.children()
        sweep.kill()
        sweep.wait()
        wait_until(lambda workers=workers: not any(map(is_alive, workers)))
        now = Store(Path("results/s")).read_rows()
        before, finish_times = finish_times, dict(zip(now.run_id, now.finished, strict=True))
        assert before.items() <= finish_times.items()
    assert 0 < len(finish_times) < count_stored_runs("baseline/s")
    cli("sweep s.yaml --device cpu")
    pd.testing.assert_frame_equal(read_runs()[SCORES], read_runs("baseline/s")[SCORES])
    assert finish_times.items() <= read_runs().finished.to_dict().items()  # none was trained twice


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_sweep_survives_killed_worker_interrupt_and_concurrency(cli):
    write_suite({"epochs": 150}, **LONG)
    cli("sweep s.yaml --out baseline --device cpu")

    def run_interrupted(out, jobs, interrupt):
        sweep = start_sweep_process("--out", out, "--jobs", jobs, "--device", "cpu")
        wait_until(lambda: count_stored_runs(f"{out}/s"))
        assert str(sweep.pid) in cli(f"status {out}").out
        interrupt(sweep)
        return sweep.wait()

    # With concurrent workers, SIGKILL is treated as out of memory and the run is retried.
    assert run_interrupted("concurrent", "2", lambda sweep: sweep.children()[0].kill()) == 0
    assert run_interrupted("alone", "1", lambda sweep: sweep.children()[0].kill()) == 1
    assert read_runs("alone/s").error_code.dropna().tolist() == ["worker_died"]
    assert run_interrupted("stopped", "1", lambda sweep: sweep.send_signal(signal.SIGINT)) == 130
    assert 0 < len(read_runs("stopped/s")) < 16

    outs = ("alone", "stopped", "stopped")
    for sweep in [
        start_sweep_process("--out", out, "--jobs", "1", "--device", "cpu") for out in outs
    ]:
        assert sweep.wait() == 0
    for out in ("concurrent", "alone", "stopped"):
        pd.testing.assert_frame_equal(
            read_runs(f"{out}/s")[SCORES], read_runs("baseline/s")[SCORES]
        )


def test_sweep_keeps_results_on_full_disk(cli, monkeypatch):
    write_suite(**LONG)

    def fsync_until_full(descriptor):
        if count_stored_runs() >= 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", fsync_until_full)
        assert "No space left" in cli("sweep s.yaml", status=2).err.splitlines()[-1]
    assert run_sweep() == SweepSummary(trained_count=13, reused_count=3)
    assert len(read_runs()) == 16


def test_worker_memory_is_constant_over_many_runs(tmp_path):
    sweep = plan_sweep(tmp_path, {"epochs": 2, "features": 2000}, grid={"model": "gcn"}, splits=1)
    run, sizes = sweep.build_queue().pop(), []
    with Pool(devices.choose_devices("cpu")) as pool:
        for _ in range(150):
            pool.start(run)
            while pool.active_jobs:
                assert all(isinstance(outcome, RunResult) for _, outcome in pool.wait(1))
            (worker,) = pool.workers
            sizes.append(psutil.Process(worker.process.pid).memory_info().rss)
    assert sizes[-1] - sizes[20] < 10e6  # one run's inputs are 1 MB


def test_pool_assigns_one_gpu_per_worker(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "92,93,95")
    monkeypatch.setattr("importlib.metadata.version", lambda name: "2.13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    with raises_input_error("gpu_not_found", index=3):
        devices.choose_devices(gpus="0,3")
    runs = plan_sweep(tmp_path, **LONG).build_queue().list_ready_runs()
    with Pool(devices.choose_devices(gpus="0,2")) as pool:
        # One process per GPU, which receives its next run after the previous run's setup.
        assert [pool.start(run) for run in runs[:3]] == [True, True, False]
        environments = [psutil.Process(worker.process.pid).environ() for worker in pool.workers]
        assert [env["CUDA_VISIBLE_DEVICES"] for env in environments] == ["92", "95"]
        while not (finished := list(pool.wait(1))):
            continue
    assert isinstance(finished[0][1], RunFailure)  # a missing GPU must not fall back to the CPU


def test_thread_count_grows_with_node_count():
    (cpu,) = devices.choose_devices("cpu", core_count=16)
    assert [cpu.count_threads(nodes) for nodes in (183, 2708, 11758, 173055)] == [1, 1, 3, 16]
    (packed,) = devices.choose_devices("cpu", jobs=8, core_count=16)
    assert (packed.count_threads(173055), packed.slot_count, packed.count_slots(173055)) == (
        2,
        8,
        1,
    )


@needs_gpu
def test_gpu_sweep_is_independent_of_jobs_and_cuda_graphs(cli):
    write_suite({"epochs": 120}, **LONG)
    cli("sweep s.yaml")
    for flags in ("--jobs 1 --cuda-graphs", "--no-cuda-graphs"):
        cli(f"sweep s.yaml --force --out other {flags}")
        pd.testing.assert_frame_equal(read_runs("other/s")[SCORES], read_runs()[SCORES])
    has_tf32 = torch.cuda.get_device_capability() >= (8, 0)
    assert set(read_runs().precision) == {"tf32" if has_tf32 else "float32"}
    names = map(torch.cuda.get_device_name, range(torch.cuda.device_count()))
    assert set(read_runs().device) == set(names)
