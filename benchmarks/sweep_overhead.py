"""Sweep runner overhead: start-up, two workers against one, per run, and with 100,000 rows."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml

from benchmarks.cases import print_table, time_function
from gfsbench.execution.sweep import Sweep
from gfsbench.experiments.suite import load_suite
from gfsbench.results.columns import COLUMNS

SMALL_SUITE = {
    "defaults": {"hidden": 64, "epochs": 150},
    "grid": {"dataset": ["texas", "wisconsin", "cornell"], "model": ["gcn", "gat", "sage"]},
}
MINIMAL_SETTINGS = {"dataset": "synthetic", "nodes": 40, "model": "mlp", "hidden": 8, "epochs": 1}


def time_command(*arguments: object) -> float:
    command = [sys.executable, "-m", "gfsbench", *map(str, arguments)]
    return time_function(
        lambda: subprocess.run(command, check=True, capture_output=True), min_seconds=1e-9
    )


def write_suite(directory: Path, name: str, content: dict) -> Path:
    (path := directory / f"{name}.yaml").write_text(yaml.safe_dump(content))
    return path


def measure_parallel_speedup(directory: Path) -> float:
    path = write_suite(directory, "workers", SMALL_SUITE)
    sweep = ("sweep", path, "--out", directory, "--force", "--device", "cpu", "--jobs")
    time_command(*sweep, 2, "--set", "epochs=1")  # downloads, and compiles the kernels
    return statistics.median(time_command(*sweep, 1) / time_command(*sweep, 2) for _ in range(3))


def measure_run_overhead(directory: Path) -> float:
    """Return the seconds that a run adds to a sweep, beyond the `seconds` of its row."""
    overheads = []
    for seed_count in (1, 101):
        path = write_suite(
            directory,
            f"n{seed_count}",
            {"defaults": MINIMAL_SETTINGS, "grid": {"seed": [*range(seed_count)]}},
        )
        time_command("sweep", path, "--out", directory, "--jobs", 1, "--only", "seed=0")
        total = time_command("sweep", path, "--out", directory, "--jobs", 1, "--force")
        overheads.append(total - pd.read_csv(directory / path.stem / "runs.csv").seconds.sum())
    return (overheads[1] - overheads[0]) / 1000


def time_large_sweep(directory: Path) -> dict[str, float]:
    """Time a sweep of 1,000 cells × 10 candidates × 10 splits, with placeholder scores."""
    content = {"grid": {"seed": [*range(1000)]}, "search": {"lr": [n / 100 for n in range(1, 11)]}}
    path = write_suite(directory, "many", {"defaults": MINIMAL_SETTINGS, **content})
    planning_seconds = time_function(
        lambda: Sweep.plan(load_suite(str(path)), directory).build_queue()
    )
    sweep, outcome = (
        Sweep.plan(load_suite(str(path)), directory),
        {"status": "ok", "val": 1, "test": 1},
    )
    rows = [run.to_row(outcome, directory) for run in sweep.build_queue().list_ready_runs()]
    sweep.store.directory.mkdir()
    pd.DataFrame(rows, columns=COLUMNS).to_csv(sweep.store.runs_path, index=False)
    return {
        "plan 100,000 runs, s": planning_seconds,
        "resume the completed sweep, s": time_command("sweep", path, "--out", directory),
        "report it, s": time_command("report", sweep.store.directory),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        measurements = {
            "--help, s": statistics.median(time_command("--help") for _ in range(5)),
            "speedup of two workers": measure_parallel_speedup(Path(directory)),
            "overhead per run, ms": 1000 * measure_run_overhead(Path(directory)),
            **time_large_sweep(Path(directory)),
        }
    print_table([{"measure": name, "value": value} for name, value in measurements.items()])


if __name__ == "__main__":
    main()
