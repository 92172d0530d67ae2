"""Time and peak memory of each step from a user's tables to predictions, by the CLI and by Python.

    python -m benchmarks.table_workflow [--nodes N] [--only REGEX] [--interface cli]
        [--directory DIR]

The graph is generated: CSV files with 50 columns and ten edges per node. Each measurement has a
separate process and cache. The CLI's time includes starting Python; Python's covers only the call.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pyarrow as pa
import typer
import yaml
from pyarrow import csv

from benchmarks.cases import log_row, measure_peak_memory, print_table

NUMERIC_COLUMN_COUNT, EDGES_PER_NODE = 48, 10
# The keys of graph.yaml for each way to read the same two tables.
READ_OPTIONS: dict[str, dict[str, Any]] = {
    "plain": {"ignore": ["value", "day"]},
    "regression": {"label": "value", "ignore": ["label", "day"]},
    "links": {"weight": "amount", "directed": True, "ignore": ["value", "day"]},
    "time": {"time": "day", "ignore": ["value"]},
}
_TIMED_CALL = """
import time, gfsbench
gfsbench.train, gfsbench.load_model  # imports the interface
start = time.perf_counter()
gfsbench.{call}
print(time.perf_counter() - start)
"""


class Job(NamedTuple):
    name: str
    command: str
    call: str


def write_graph(directory: Path, node_count: int) -> None:
    """Write tables whose target depends on a node's first column and its sources' second."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(NUMERIC_COLUMN_COUNT, node_count)).round(4)
    source, target = rng.integers(node_count, size=(2, EDGES_PER_NODE * node_count))
    neighbour_signal = np.bincount(target, x[1, source], node_count) / np.sqrt(EDGES_PER_NODE)
    value = x[0] + neighbour_signal + rng.normal(size=node_count)
    columns = {
        "id": np.arange(node_count),
        "label": (value > 0).astype(int),
        "value": value.round(4),
        "day": np.datetime64("2024-01-01") + rng.integers(700, size=node_count),
        "region": rng.choice([*"abcdef"], size=node_count),
        "income": pa.array(
            rng.lognormal(9, 2, node_count).round(2), mask=rng.random(node_count) < 0.1
        ),
        **{f"x{index}": column for index, column in enumerate(x)},
    }
    amounts = rng.lognormal(3, 1, len(source)).round(2) + 1
    edges = {"source": source, "target": target, "amount": amounts}
    csv.write_csv(pa.table(columns), directory / "nodes.csv")
    csv.write_csv(pa.table(edges), directory / "edges.csv")
    for name, keys in READ_OPTIONS.items():
        (directory / name).mkdir()
        (directory / name / "graph.yaml").write_text(yaml.safe_dump(keys))
        for table in ("nodes.csv", "edges.csv"):
            (directory / name / table).symlink_to(directory / table)


def list_jobs(directory: Path) -> list[Job]:
    """Return the jobs. `predict` needs the preceding job's saved model."""
    plain, model = str(directory / "plain"), str(directory / "model")

    def make_train_job(name: str, variant: str, model: str, **settings: Any) -> Job:
        graph, settings = str(directory / variant), settings | {"splits": 1}
        options = " ".join(f"--set {key}={value}" for key, value in settings.items())
        command = f"train {graph} --model {model} {options}"
        return Job(name, command, f"train({graph!r}, {model!r}, **{settings})")

    return [
        Job("info", f"info {plain}", f"load_dataset({plain!r})"),
        Job("tfi", f"tfi {plain}", f"score_features({plain!r})"),
        make_train_job("gbdt", "plain", "gbdt"),
        make_train_job("gbdt-nfa", "plain", "gbdt-nfa"),
        make_train_job("label-prop", "plain", "label-prop"),
        make_train_job("correct-smooth", "plain", "correct-smooth", epochs=20),
        make_train_job("regression", "regression", "gbdt-nfa"),
        make_train_job("weights and direction", "links", "gbdt-nfa"),
        make_train_job("time and inductive", "time", "gbdt-nfa", inductive=True),
        Job(
            "train --save",
            f"train {plain} --model gbdt-nfa --splits 1 --save {model}",
            f"predict({plain!r}, 'gbdt-nfa', splits=1, save={model!r})",
        ),
        Job(
            "predict",
            f"predict {model} {plain} --csv predictions.csv",
            f"load_model({model!r}).predict({plain!r})",
        ),
        Job("compare", f"compare {plain} --minutes 0.5", f"compare({plain!r}, minutes=0.5)"),
    ]


def measure_cli(job: Job) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as directory:
        start = time.perf_counter()
        peak = measure_peak_memory(job.command.split(), **_get_isolation_options(directory))
        return {"CLI s": time.perf_counter() - start, "peak GB": peak / 1e9}


def measure_python(job: Job) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as directory:
        program = [sys.executable, "-c", _TIMED_CALL.format(call=job.call)]
        return {
            "Python s": float(subprocess.check_output(program, **_get_isolation_options(directory)))
        }


def _get_isolation_options(directory: str) -> dict[str, Any]:
    """Return `Popen` options for a process with no earlier results or cached scores."""
    return {"cwd": directory, "env": os.environ | {"GFSBENCH_DATA": directory}}


def main(
    nodes: int = 10**6,
    only: Annotated[str, typer.Option(help="A regular expression for the jobs' names.")] = "",
    interface: list[str] = ["cli", "python"],  # noqa: B006
    directory: Annotated[Path | None, typer.Option(help="Store the graph here for reuse.")] = None,
) -> None:
    """Time the workflow. Run it twice: kernels compile on first use."""
    rows = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        graph = (directory or Path(temporary_directory)).absolute() / str(nodes)
        if not graph.exists():
            graph.mkdir(parents=True)
            write_graph(graph, nodes)
        for job in list_jobs(graph):
            if re.search(only, job.name):
                row: dict[str, Any] = {"job": job.name}
                for name in interface:
                    row |= {"cli": measure_cli, "python": measure_python}[name](job)
                log_row(row)
                rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    typer.run(main)
