"""Label input, edge types and `explain`: their time, and their score on nodes that arrive later.

python -m benchmarks.known_labels time --nodes 10000 --nodes 1000000
python -m benchmarks.known_labels later DIRECTORY_OF_THE_BITCOIN_CSV_FILES
python -m benchmarks.known_labels start-up
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from sklearn.metrics import roc_auc_score

import gfsbench
from benchmarks.cases import get_cpu_seconds
from benchmarks.real_graphs import build_trust_graph, read_ratings

app = typer.Typer()
_TIMED_MODELS: dict[str, dict[str, Any]] = {
    "gbdt-nfa": {"model": "gbdt-nfa", "epochs": 20},
    "gbdt-nfa+labels": {"model": "gbdt-nfa", "epochs": 20, "label_input": True},
    "label-prop": {"model": "label-prop", "epochs": 10},
    "rgcn": {"model": "rgcn", "epochs": 2, "layers": 2, "hidden": 16},
}
_LATER_MODELS: dict[str, dict[str, Any]] = {
    "gbdt": {"model": "gbdt"},
    "gbdt-nfa": {"model": "gbdt-nfa"},
    "gbdt-nfa+labels": {"model": "gbdt-nfa", "label_input": True},
    "label-prop": {"model": "label-prop"},
}
_HORIZON_DAYS = 182
_CUTOFF_QUANTILES = (0.5, 0.65, 0.8)  # of the ratings' times


def write_graph(directory: Path, node_count: int, type_count: int = 100) -> None:
    """Write a binary task with 3 features, hubs, 4 edges per node and skewed edge types."""
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame(rng.normal(size=(node_count, 3)).round(3)).add_prefix("x")
    nodes["id"], nodes["label"] = range(node_count), np.arange(node_count) % 2
    nodes["x0"] += nodes["label"]
    nodes["split"] = rng.choice(["train", "train", "val", "test"], size=node_count)
    sources = (node_count * rng.random(4 * node_count) ** 2).astype(int)
    targets = rng.integers(node_count // 2, size=len(sources)) * 2
    targets += (sources + (rng.random(len(sources)) < 0.3)) % 2
    types = rng.zipf(1.5, size=len(sources)) % type_count
    directory.mkdir()
    nodes.to_csv(directory / "nodes.csv", index=False)
    edges = pd.DataFrame({"source": sources, "target": targets, "kind": types})
    edges.to_csv(directory / "edges.csv", index=False)
    (directory / "graph.yaml").write_text("edge_type: kind\n")


def measure_seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return round(time.perf_counter() - start, 2)


def run_python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


run_command = partial(run_python, "-m", "gfsbench")


@app.command("time")
def time_features(
    nodes: Annotated[list[int], typer.Option()],
    models: Annotated[list[str] | None, typer.Option("--model")] = None,
    skip: Annotated[list[str] | None, typer.Option(help="Such as train,python.")] = None,
) -> None:
    """Print the seconds of `train --save`, `predict` and `explain`, by the CLI and in Python."""
    print("nodes,model,step,interface,seconds,cpu_seconds")
    for node_count in nodes:
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            write_graph(Path("graph"), node_count)
            for name in models or _TIMED_MODELS:
                for (step, interface), call in _list_calls(_TIMED_MODELS[name]).items():
                    if f"{step},{interface}" not in (skip or []):
                        cpu_start = get_cpu_seconds()
                        times = measure_seconds(call), round(get_cpu_seconds() - cpu_start, 2)
                        print(node_count, name, step, interface, *times, sep=",", flush=True)


def _list_calls(settings: dict[str, Any]) -> dict[tuple[str, str], Callable[[], object]]:
    options = [f"--set={key}={value}" for key, value in settings.items() if key != "model"]
    train = ["train", "graph", "--model", settings["model"], "--out", "cli", "--save", "m"]
    calls: dict[tuple[str, str], Callable[[], object]] = {
        ("train", "cli"): partial(run_command, *train, *options),
        ("train", "python"): partial(gfsbench.predict, "graph", save="m", out="python", **settings),
        ("predict", "cli"): partial(run_command, "predict", "m", "graph", "--csv", "a.csv"),
        ("predict", "python"): lambda: gfsbench.load_model("m").predict("graph"),
    }
    if settings.get("label_input"):
        calls["explain", "cli"] = partial(run_command, "explain", "m", "graph")
        calls["explain", "python"] = partial(gfsbench.explain, "m", "graph")
    return calls


@app.command("later")
def score_later_nodes(bitcoin_directory: Path, name: str = "bitcoin-otc") -> None:
    """Print the ROC AUC of saved models on the users who join in the six months after training.

    `old_labels` gives a model only the labels that existed in training. `all_labels` gives it the
    later graph's labels, of which it reads all but the predicted node's own.
    """
    ratings = read_ratings(name, bitcoin_directory)
    print("cutoff,new_nodes,model,old_labels,all_labels")
    for quantile in _CUTOFF_QUANTILES:
        cutoff = ratings["day"].quantile(quantile)
        earlier, later = (
            build_trust_graph(ratings[ratings["day"] <= day])
            for day in (cutoff, cutoff + _HORIZON_DAYS)
        )
        truth = later.nodes["label"].iloc[len(earlier.nodes) :].dropna()
        old_labels = replace(later, nodes=later.nodes.assign(label=earlier.nodes["label"]))
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            paths = [old_labels.write(Path("old")), later.write(Path("all"))]
            earlier.write(Path("earlier"))
            for model_name, settings in _LATER_MODELS.items():
                gfsbench.predict("earlier", save="model", splits=1, **settings)
                model = gfsbench.load_model("model")
                scores = [
                    round(100 * roc_auc_score(truth, model.predict(path)["p(1)"][truth.index]), 1)
                    for path in paths
                ]
                print(quantile, len(truth), model_name, *scores, sep=",", flush=True)


@app.command("start-up")
def time_start_up(repeats: int = 3) -> None:
    """Print the best time of `train` and `predict` with gbdt on texas, and of importing torch."""
    train = ["train", "texas", "--model", "gbdt", "--force"]
    calls = {
        "import torch": partial(run_python, "-c", "import torch"),
        "train, 10 splits": partial(run_command, *train),
        "train, 1 split": partial(run_command, *train, "--splits", "1"),
        "predict": partial(run_command, "predict", "model", "texas", "--csv", "a.csv"),
    }
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        run_command(*train, "--splits", "1", "--save", "model")
        for name, call in calls.items():
            print(name, min(measure_seconds(call) for _ in range(repeats)), sep=": ", flush=True)


if __name__ == "__main__":
    app()
