"""Fit time on idle cores and beside a busy process, and of a single small fit by thread count."""

import os
import statistics
import subprocess
import sys
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import typer

import gfsbench
from benchmarks.cases import print_table
from gfsbench.execution.workers.pool_cache import shutdown_idle_pool
from gfsbench.utils.machine import get_core_count

LIBGOMP_SPIN_COUNT = "300000"  # libgomp's default
SETTINGS = {"model": "sage", "ratio": 0.5, "hidden": 128, "splits": 1, "patience": None}
SMALL_GRAPHS = ("squirrel-filtered", "cora")
_IDLE_ROUND_COUNT = 3


def time_fit(dataset: str, epochs: int, **options: Any) -> float:
    """Return the seconds of one fit. Consecutive calls with equal options share a worker."""
    with TemporaryDirectory() as output_directory:
        settings: dict[str, Any] = SETTINGS | options | {"epochs": epochs}
        runs = gfsbench.train(dataset, out=output_directory, device="cpu", **settings)
    return float(runs["seconds"].item())


def time_warm_fit(dataset: str, epochs: int, **options: Any) -> float:
    """Return the lowest seconds of three fits, after a warm-up."""
    time_fit(dataset, 2, **options)
    return min(time_fit(dataset, epochs, **options) for _ in range(3))


def time_new_worker(dataset: str, epochs: int, spin_count: str) -> float:
    """Return the seconds of a warm fit. An empty `spin_count` is gfsbench's default."""
    with mock.patch.dict(os.environ, {"GOMP_SPINCOUNT": spin_count} if spin_count else {}):
        try:
            time_fit(dataset, 2)
            return time_fit(dataset, epochs)
        finally:
            shutdown_idle_pool()  # a worker samples the load when it starts


def measure_contention(dataset: str, epochs: int, spin_counts: list[str]) -> list[dict[str, Any]]:
    """Time fits on idle cores, in alternating rounds, and then once beside a busy process."""
    idle_rounds = [
        {count: time_new_worker(dataset, epochs, count) for count in spin_counts}
        for _ in range(_IDLE_ROUND_COUNT)
    ]
    with subprocess.Popen([sys.executable, "-S", "-c", "while True: pass"]) as busy_process:
        try:
            busy_times = {count: time_new_worker(dataset, epochs, count) for count in spin_counts}
        finally:
            busy_process.kill()
    rows = []
    for count, busy_seconds in busy_times.items():
        idle_seconds = statistics.median(times[count] for times in idle_rounds)
        row = {"spin count": count or "default", "idle, s": idle_seconds}
        rows.append(row | {"busy, s": busy_seconds, "ratio": busy_seconds / idle_seconds})
    return rows


def measure_single_fit(dataset: str, epochs: int) -> dict[str, Any]:
    """Time a sweep's only fit with the default thread count, and on one thread."""
    default_seconds = time_warm_fit(dataset, epochs)
    one_thread_seconds = time_warm_fit(dataset, epochs, jobs=get_core_count())
    return {
        "graph": dataset,
        "default, s": default_seconds,
        "one thread, s": one_thread_seconds,
        "speed-up": one_thread_seconds / default_seconds,
    }


def main(
    dataset: str = "minesweeper",
    epochs: int = 30,
    spin_count: list[str] = ["", LIBGOMP_SPIN_COUNT],  # noqa: B006
) -> None:
    """Print the slowdown under contention, and the speed-up of a single fit from more threads."""
    print_table(measure_contention(dataset, epochs, spin_count))
    print_table([measure_single_fit(graph, epochs) for graph in SMALL_GRAPHS])


if __name__ == "__main__":
    typer.run(main)
