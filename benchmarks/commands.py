"""Time of every command, selector, model and report format, from the CLI and from Python.

The graphs are CSV directories with hubs and mixed column types, unlike those that the kernels
were tuned on. The CLI starts a process for each measurement; Python makes all calls in one. Each
interface has a separate directory, so neither reuses the other's results or cached scores.
"""

import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import typer

import gfsbench
from benchmarks.cases import log_row, print_table
from gfsbench.registry import ESTIMATORS, NETWORKS, RANKING_SELECTORS, SELECTORS

NODE_COUNTS = {"small": 700, "large": 40_000}
RESULTS_DIRECTORIES = {"small": "results/ud-settings", "large": "results"}
SHORT_RUN_SETTINGS: dict[str, Any] = {"hidden": 48, "epochs": 10, "splits": 1}


class Job(NamedTuple):
    name: str
    command: str
    call: Callable[[], object] | None = None


def write_graph(directory: Path, node_count: int, seed: int, class_count: int = 7) -> None:
    """Write a graph with power-law degrees of mean 12, and numeric, binary and string columns."""
    rng = np.random.default_rng(seed)
    labels, weights = (
        rng.integers(class_count, size=node_count),
        np.arange(1, node_count + 1) ** -0.55,
    )
    endpoints = rng.choice(node_count, size=(6 * node_count, 2), p=weights / weights.sum())
    x = rng.normal(size=(node_count, 90)) + 0.3 * rng.normal(size=(class_count, 90))[labels]
    table = pd.DataFrame(np.where(np.arange(90) % 2, x.round(3), x > 1.5)).add_prefix("x")
    other_columns = {
        "id": range(node_count),
        "label": labels,
        "region": rng.choice([*"abcdef"], size=node_count),
    }
    directory.mkdir()
    table.assign(**other_columns).to_csv(directory / "nodes.csv", index=False)
    pd.DataFrame(endpoints, columns=["source", "target"]).to_csv(
        directory / "edges.csv", index=False
    )


def iter_jobs(results: Path) -> Iterator[Job]:
    short_run_options = " ".join(
        f"--set {key}={value}" for key, value in SHORT_RUN_SETTINGS.items()
    )

    def make_train_job(name: str, model: str, **settings: Any) -> Job:
        options = " ".join(f"--{key} {value}" for key, value in settings.items())
        command = f"train ./g --model {model} {options} {short_run_options}"
        return Job(
            name, command, lambda: gfsbench.train("./g", model, **SHORT_RUN_SETTINGS | settings)
        )

    def make_score_job(name: str) -> Job:
        command = f"tfi ./g --selector {name}"
        return Job(f"score {name}", command, lambda: gfsbench.score_features("./g", name))

    yield Job("download --list", "download --list")
    yield Job("models", "models")
    yield Job("doctor", "doctor")
    yield Job("info", "info ./g", lambda: gfsbench.load_dataset("./g"))
    yield from map(make_score_job, RANKING_SELECTORS)
    yield Job("tfi --bins 3", "tfi ./g --bins 3 --set epochs=10")
    yield from (make_train_job(f"model {model}", model) for model in NETWORKS)
    for model in ESTIMATORS:
        from_python = partial(gfsbench.train, "./g", model, epochs=10, splits=1)
        yield Job(
            f"model {model}", f"train ./g --model {model} --epochs 10 --splits 1", from_python
        )
    other_selectors = (name for name in SELECTORS if name not in {*RANKING_SELECTORS, "none"})
    yield from (
        make_train_job(f"selector {name}", "gcn", selector=name)
        for name in ("tfi", *other_selectors)
    )
    save_command = f"train ./g --model sage {short_run_options} --seed 1 --save best"
    save = partial(gfsbench.predict, "./g", "sage", seed=1, save="best", **SHORT_RUN_SETTINGS)
    yield Job("train --save", save_command, save)
    yield Job(
        "predict",
        "predict best ./g --csv p.csv",
        lambda: gfsbench.load_model("best").predict("./g"),
    )
    overrides: dict[str, Any] = {"dataset": "./g", "splits": 2, "epochs": 10}
    sweep = "sweep demo " + " ".join(f"--set {key}={value}" for key, value in overrides.items())
    run_demo = partial(gfsbench.sweep, "demo", **overrides)
    yield Job("sweep --dry-run", f"{sweep} --dry-run", partial(run_demo, dry_run=True))
    for name in ("sweep", "sweep, all done"):
        yield Job(name, sweep, run_demo)
    if (runs := Path("results/demo/runs.csv")).exists():
        yield Job("replay", f"replay {pd.read_csv(runs).run_id[0]}")
    yield Job("status", f"status {results}")
    yield Job("report csv", f"report {results} --format csv", lambda: gfsbench.report(results))
    for report_format in ("md", "latex", "html"):
        yield Job(f"report {report_format}", f"report {results} --format {report_format}")
    yield Job("report --figures", f"report {results} --figures figures")


def time_job(job: Job, interface: str) -> float:
    start = time.perf_counter()
    if interface == "CLI":
        command = [sys.executable, "-m", "gfsbench", *job.command.split()]
        subprocess.run(command, check=True, capture_output=True)
    elif job.call:
        job.call()
    return time.perf_counter() - start


def main(
    size: list[str] = list(NODE_COUNTS),  # noqa: B006
    only: Annotated[str, typer.Option(help="A regular expression for the jobs' names.")] = "",
    csv: Annotated[Path | None, typer.Option(help="Also write the timings to this file.")] = None,
    seed: Annotated[int, typer.Option(help="The seed of the generated graphs.")] = 0,
) -> None:
    """Time the commands. Run it twice: kernels compile on first use."""
    rows = []
    for name, interface in itertools.product(size, ("CLI", "Python")):
        results = Path(RESULTS_DIRECTORIES[name]).absolute()
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            os.environ["GFSBENCH_DATA"] = directory
            write_graph(Path("g"), NODE_COUNTS[name], seed)
            for job in iter_jobs(results):
                if re.search(only, job.name) and (interface == "CLI" or job.call):
                    case = f"{name}, {interface}"
                    rows.append({"job": job.name, "case": case, "s": time_job(job, interface)})
                    log_row(rows[-1])
    table = pd.DataFrame(rows).pivot_table("s", "job", "case", sort=False).reset_index()
    if csv:
        table.to_csv(csv, index=False, float_format="%.3g")
    print_table(table.to_dict("records"))


if __name__ == "__main__":
    typer.run(main)
