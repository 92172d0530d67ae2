"""Time and test score of `strategy.method: halving`, against random searches in gfsbench and PyG.

Every search tunes a GCN in the space of the `baselines` suite, on the same candidates.
"""

import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer
import yaml

from benchmarks.cases import get_cpu_seconds, load_graph, log_row, print_table
from benchmarks.peers import Peer
from gfsbench.config.settings import Settings
from gfsbench.execution.options import RunOptions
from gfsbench.execution.sweep import Sweep
from gfsbench.experiments.cells import ALL_RATIOS
from gfsbench.experiments.plan import plan_searches
from gfsbench.experiments.suite import make_suite
from gfsbench.results.cell_result import CellResult
from gfsbench.results.cells import read_results
from gfsbench.utils.machine import get_core_count

SPLIT_COUNT = 10
SIX_GRAPHS = ["texas", "wisconsin", "chameleon-filtered", "squirrel-filtered", "cora", "citeseer"]
THREE_GRAPHS = ["wisconsin", "chameleon-filtered", "cora"]
Graphs = Annotated[list[str] | None, typer.Argument()]
CpuTime = Annotated[bool, typer.Option(help="Measure CPU time, on a busy machine.")]
app = typer.Typer()


def build_suite(graph: str, method: str, trial_count: int, split_count: int) -> dict[str, Any]:
    return {
        "name": f"{graph}-{method}",
        "splits": split_count,
        "defaults": {"epochs": 500, "patience": 100},
        "grid": {"dataset": graph, "model": "gcn"},
        "search": "auto",
        "strategy": {"method": method, "trials": trial_count},
    }


def time_sweep(
    content: dict[str, Any], directory: Path, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, CellResult]:
    """Return the time of a one-cell suite on single-thread workers, and its result."""
    start = clock()
    sweep = Sweep.plan(make_suite(content), directory, force=True)
    with RunOptions(jobs=get_core_count(), keep_workers=True).open_pool() as pool:
        sweep.run(pool)
    seconds = clock() - start
    (cell,) = sweep.read_results().cells
    return seconds, cell


def start_workers(graph: str, directory: Path) -> None:
    """Start the workers and load their kernels, so that neither search is charged for that."""
    content = build_suite(graph, "random", 8, 1) | {"name": "warm-up", "defaults": {"epochs": 2}}
    time_sweep(content, directory)


@app.command("random")
def compare_with_random(
    graphs: Graphs = None,
    trials: int = 20,
    splits: int = SPLIT_COUNT,
    out: Path | None = None,
    cpu_time: CpuTime = False,
) -> None:
    """Compare halving with `method: random`. With --out, the results are kept for a replay."""
    clock = get_cpu_seconds if cpu_time else time.perf_counter
    rows: list[dict[str, Any]] = []
    for graph in graphs or SIX_GRAPHS:
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = out or Path(temporary_directory)
            start_workers(graph, Path(temporary_directory))
            (random_seconds, random_cell), (seconds, cell) = (
                time_sweep(build_suite(graph, method, trials, splits), directory, clock)
                for method in ("random", "halving")
            )
        row = {"graph": graph, "splits": splits, "random_s": random_seconds, "halving_s": seconds}
        row |= {"speedup": random_seconds / seconds, "random_test": f"{random_cell.mean:.2f}"}
        rows.append(row | {"test_difference": cell.mean - random_cell.mean})
        log_row(rows[-1])
    print_table(rows)
    speedup = statistics.geometric_mean(row["speedup"] for row in rows)
    difference = statistics.fmean(row["test_difference"] for row in rows)
    print(f"geometric mean speed-up {speedup:.2f}, mean test difference {difference:+.2f}")


def fit_in_pyg(
    settings: Settings, split: int, should_prune: Callable[[int, float], bool]
) -> tuple[float, float]:
    """Return the validation and test scores of a PyG fit with early stopping."""
    dataset = load_graph(settings.dataset)
    columns = np.arange(dataset.matrix.shape[1]), np.arange(0)
    peer = Peer("pyg", dataset, settings, split, columns, torch.device("cpu"))
    best_epoch = 0
    for epoch in range(1, settings.epochs + 1):
        previous_val = peer.val
        peer.run_epoch()
        best_epoch = epoch if peer.val > previous_val else best_epoch
        if epoch - best_epoch >= (settings.patience or math.inf) or should_prune(epoch, peer.val):
            break
    return peer.val, peer.test


def search_in_pyg(candidates: list[Settings], split: int) -> float:
    """Return the test score of the candidate with the best validation score."""
    scores = [fit_in_pyg(settings, split, lambda epoch, val: False) for settings in candidates]
    return max(scores, key=lambda pair: pair[0])[1]


def search_with_hyperband(candidates: list[Settings], split: int) -> float:
    """Run `search_in_pyg` under Optuna's pruner, with five brackets as its manual advises."""
    import optuna

    def train_trial(trial: optuna.Trial) -> float:
        def should_prune(epoch: int, val: float) -> bool:
            trial.report(val, epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
            return False

        val, test = fit_in_pyg(candidates[trial.number], split, should_prune)
        trial.set_user_attr("test", test)
        return val

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = optuna.pruners.HyperbandPruner(min_resource=5, max_resource=candidates[0].epochs)
    study = optuna.create_study(study_name=f"split {split}", direction="maximize", pruner=pruner)
    study.optimize(train_trial, n_trials=len(candidates))
    return study.best_trial.user_attrs["test"]


def time_command(
    content: dict[str, Any], directory: Path, clock: Callable[[], float]
) -> tuple[float, CellResult]:
    """Return the time of `gfsbench sweep`, including its start-up, and its result."""
    suite_path = directory / "suite.yaml"
    suite_path.write_text(yaml.safe_dump(content))
    command = [sys.executable, "-m", "gfsbench", "sweep", str(suite_path), "--out", str(directory)]
    start = clock()
    subprocess.run([*command, "--device", "cpu"], check=True, capture_output=True)
    seconds = clock() - start
    (cell,) = read_results([directory])[0].cells
    return seconds, cell


@app.command("pyg")
def compare_with_pyg(
    graphs: Graphs = None,
    trials: int = 20,
    splits: int = SPLIT_COUNT,
    peer_splits: int = 1,
    cpu_time: CpuTime = False,
) -> None:
    """Compare a ten-split cell with PyG. A time on fewer splits is scaled to ten."""
    clock = get_cpu_seconds if cpu_time else time.perf_counter
    rows = []
    for graph in graphs or THREE_GRAPHS:
        content = build_suite(graph, "halving", trials, splits)
        with tempfile.TemporaryDirectory() as directory:
            seconds, cell = time_command(content, Path(directory), clock)
        seconds *= SPLIT_COUNT / splits
        (search,) = plan_searches(make_suite(content), {})
        candidates = [config.settings for config in search.candidates]
        fit_in_pyg(candidates[0].replace(epochs=1), 0, lambda epoch, val: False)  # imports PyG
        test = statistics.fmean(cell.test[split] for split in range(peer_splits))
        row = {"graph": graph, "gfsbench_s": seconds, "gfsbench_test": test}
        log_row(row)
        for name, run_search in {"pyg": search_in_pyg, "hyperband": search_with_hyperband}.items():
            torch.manual_seed(0)
            start = clock()
            scores = [run_search(candidates, split) for split in range(peer_splits)]
            peer_seconds = (clock() - start) * SPLIT_COUNT / peer_splits
            row |= {f"{name}_s": peer_seconds, f"{name}_speedup": peer_seconds / seconds}
            row |= {f"{name}_test": statistics.fmean(scores)}
            log_row(row)
        rows.append(row)
    print_table(rows)


@app.command("ratio")
def compare_ratio_searches(graphs: Graphs = None, splits: int = 2, hidden: int = 64) -> None:
    """Compare the searches for GFS's ratio. A cost is CPU time, in mean fits of `ratio: all`."""
    searches = {"all": ("all", "grid"), "auto": ("auto", "grid"), "halving": ("all", "halving")}
    rows = []
    for graph in graphs or [*THREE_GRAPHS, "minesweeper"]:
        row: dict[str, Any] = {"graph": graph, "splits": splits, "hidden": hidden}
        grid = {"dataset": graph, "model": "gcn", "selector": "tfi", "hidden": hidden}
        content = {"name": "ratio", "splits": splits, "grid": grid}
        with tempfile.TemporaryDirectory() as directory:
            warm_up = content | {"defaults": {"epochs": 2}}  # it also caches the feature scores
            time_sweep(warm_up, Path(directory))
            cpu_seconds: dict[str, float] = {}
            for name, (ratio, method) in searches.items():
                search = {"search": {"ratio": ratio}, "strategy": {"method": method}}
                seconds, cell = time_sweep(content | search, Path(directory), get_cpu_seconds)
                cpu_seconds[name] = seconds
                row[f"{name}_fits"] = len(ALL_RATIOS) * cpu_seconds[name] / cpu_seconds["all"]
                row[f"{name}_val"] = f"{statistics.fmean(cell.val.values()):.2f}"
                row[f"{name}_test"] = f"{cell.mean:.2f}"
            _, cell = time_sweep(content | {"defaults": {"ratio": 1}}, Path(directory))
            row["plain_val"] = f"{statistics.fmean(cell.val.values()):.2f}"
            row["plain_test"] = f"{cell.mean:.2f}"
        rows.append(row)
        log_row(row)
    print_table(rows)


if __name__ == "__main__":
    app()
