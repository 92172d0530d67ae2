"""`compare`'s saved model against an expert's script and AutoGluon, at equal time on real graphs.

    python -m benchmarks.expert_comparison BITCOIN_DIRECTORY OUTPUT_DIRECTORY
        [--seconds N] [--autogluon PYTHON] [--graphs NAME ...] [--splits N] [--csv FILE]

Each method gets one core, and a graph without the test labels. A graph named `NAME-later` is an
earlier state of a Bitcoin graph, and its test nodes are the users who arrive next. Finished jobs
are reused. The exit status is 1 if `compare` has a `loss`.
"""

import argparse
import itertools
import json
import os
import queue
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks import expert
from benchmarks.real_graphs import (
    PORTFOLIO_GRAPHS,
    UNSEEN_GRAPHS,
    TableGraph,
    build_trust_graph,
    read_graph,
    read_ratings,
)

LATER_GRAPHS = ("bitcoin-otc-later", "bitcoin-alpha-later")
_FIRST_SEED = 2  # the held-out nodes of the seeds 0 and 1 served to choose the portfolio
_ARRIVAL_FRACTIONS = (0.55, 0.7, 0.85, 1.0)  # split i trains up to item i, and tests up to i + 1


class Problem(NamedTuple):
    """The graphs to train and to predict on, which lack the labels of `test_rows`."""

    train_graph: TableGraph
    test_graph: TableGraph
    test_rows: NDArray[np.int64]
    test_labels: NDArray[np.float64]


def build_problem(name: str, split: int, bitcoin_directory: Path) -> Problem:
    if name in LATER_GRAPHS:
        ratings = read_ratings(name.removesuffix("-later"), bitcoin_directory)
        return _build_later_problem(ratings, split)
    graph = read_graph(name, bitcoin_directory)
    labels = graph.nodes["label"].dropna()
    strata = None if graph.is_regression else labels
    seed = _FIRST_SEED + split
    _, test = train_test_split(labels, test_size=0.25, stratify=strata, random_state=seed)
    graph = graph.hide_labels(test.index.to_numpy())
    return Problem(graph, graph, test.index.to_numpy(), test.to_numpy())


def _build_later_problem(ratings: pd.DataFrame, split: int) -> Problem:
    """The later graph has the later ratings as edges, but only the labels known in training."""
    user_counts = ratings[["source", "target"]].max(axis=1).cummax() + 1
    earlier, later = (
        build_trust_graph(ratings[user_counts <= fraction * user_counts.max()])
        for fraction in _ARRIVAL_FRACTIONS[split : split + 2]
    )
    test = later.nodes["label"].iloc[len(earlier.nodes) :].dropna()
    options = earlier.options | {"time": "joined"}
    later = replace(later, nodes=later.nodes.assign(label=earlier.nodes["label"]), options=options)
    return Problem(replace(earlier, options=options), later, test.index.to_numpy(), test.to_numpy())


def run_job(method: str, problem: Problem, seconds: float) -> dict[str, Any]:
    """Return the test predictions of `method`, and its training time without imports."""
    if method == "compare":
        with tempfile.TemporaryDirectory() as directory:
            return _run_compare(problem, seconds, Path(directory))
    if method == "autogluon":
        import autogluon.tabular  # noqa: F401
    fit_model = expert.fit_lightgbm if method == "expert" else expert.fit_autogluon
    read_clock = time.process_time if method == "expert" else time.monotonic
    start = read_clock()
    predict_graph = fit_model(problem.train_graph, seconds)
    elapsed = read_clock() - start
    predictions = predict_graph(problem.test_graph)[problem.test_rows]
    predictions = predictions.argmax(axis=1) if predictions.ndim == 2 else predictions
    return {"predictions": predictions.tolist(), "seconds": elapsed}


def _run_compare(problem: Problem, seconds: float, directory: Path) -> dict[str, Any]:
    import gfsbench.workflows.compare

    dataset, model = problem.train_graph.write(directory / "train"), directory / "model"
    start = time.monotonic()
    result = gfsbench.compare(dataset, minutes=seconds / 60, save=model, out=directory / "results")
    elapsed = time.monotonic() - start
    print(result)
    assert result.refit is not None
    assert result.graph is not None
    table = gfsbench.load_model(model).predict(problem.test_graph.write(directory / "test"))
    predictions = table["p(1)" if result.metric == "roc_auc" else "prediction"].astype(float)
    return {
        "predictions": predictions[problem.test_rows].tolist(),
        "seconds": elapsed,
        "winner": result.winner,
        "estimate": result.refit.estimated_score,
        "graph_verdict": result.graph.outcome,
        "graph_lead": result.graph.difference,
    }


def run_missing_jobs(jobs: list[tuple[str, int, str]], arguments: argparse.Namespace) -> None:
    """Run each (graph, split, method) that has no output file, pinned to a core of its own."""
    free_cores: queue.SimpleQueue[int] = queue.SimpleQueue()
    for core in os.sched_getaffinity(0):
        free_cores.put(core)

    def run_process(job: tuple[str, int, str]) -> None:
        if (path := _get_job_path(arguments.output_directory, *job)).exists():
            return
        python = arguments.autogluon if job[2] == "autogluon" else sys.executable
        core = free_cores.get()
        command = ["taskset", "--cpu-list", core, python, "-m", __spec__.name, *sys.argv[1:]]
        with path.with_suffix(".log").open("w") as log:
            command += ["--job", *job]
            status = subprocess.run(list(map(str, command)), stdout=log, stderr=log).returncode
        free_cores.put(core)
        if status:
            print(f"failed: see {log.name}")

    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(free_cores.qsize()) as executor:
        list(executor.map(run_process, jobs))


def report_scores(jobs: list[tuple[str, int, str]], arguments: argparse.Namespace) -> bool:
    """Print the scores and verdicts of the finished `jobs`. Return whether there is a `loss`."""
    from gfsbench import verdicts

    rows, sizes = [], {}
    scores: dict[str, dict[str, dict[tuple[int, int], verdicts.Score]]] = {}
    for graph, split, method in jobs:
        if not (path := _get_job_path(arguments.output_directory, graph, split, method)).exists():
            continue
        outcome = json.loads(path.read_text())
        problem = build_problem(graph, split, arguments.bitcoin_directory)
        score = verdicts.Score(*_score_predictions(problem, np.array(outcome.pop("predictions"))))
        scores.setdefault(method, {}).setdefault(graph, {})[split, 0] = score
        train_count = problem.train_graph.nodes["label"].count()
        sizes[graph] = verdicts.SubsetSizes(train_count, len(problem.test_rows))
        rows.append(
            {"graph": graph, "split": split, "method": method, "test": score.test} | outcome
        )
    table = pd.DataFrame(rows).round(2)
    if arguments.csv:
        table.to_csv(arguments.csv, index=False)
    print(table.pivot_table(["test", "seconds"], "graph", "method", sort=False).round(2))

    ours, outcomes = scores.pop("compare", {}), []
    families = {"random splits": PORTFOLIO_GRAPHS + UNSEEN_GRAPHS, "unseen graphs": UNSEEN_GRAPHS}
    for opponent, (family, graphs) in itertools.product(
        scores, (families | {"later nodes": LATER_GRAPHS}).items()
    ):
        comparisons = {
            graph: verdicts.Comparison(ours[graph], scores[opponent][graph], sizes[graph])
            for graph in graphs
            if graph in ours and graph in scores[opponent]
        }
        if not comparisons:
            continue
        overall, by_graph = verdicts.compute_verdicts({"": comparisons})[""]
        for name, verdict in ({family: overall} | by_graph).items():
            outcomes.append(verdict.outcome)
            print(
                f"{opponent:10} {name:20} {verdict.outcome:10} {verdict.difference:+.2f} "
                f"({verdict.low:+.2f} to {verdict.high:+.2f}), detectable {verdict.detectable:.1f}"
            )
    return "loss" in outcomes


def _score_predictions(problem: Problem, predictions: NDArray) -> tuple[float, NDArray]:
    """Return R², ROC AUC or accuracy in percent, and its jackknife shifts."""
    from gfsbench.verdicts import compute_score_shifts

    labels = problem.test_labels
    metric = roc_auc_score if len(np.unique(labels)) == 2 else accuracy_score
    metric = r2_score if problem.train_graph.is_regression else metric

    def score_subset(mask: NDArray[np.bool_]) -> float:
        return 100 * metric(labels[mask], predictions[mask])

    score = score_subset(np.ones(len(labels), dtype=bool))
    return score, compute_score_shifts(score_subset, problem.test_rows)


def _get_job_path(directory: Path, graph: str, split: int, method: str) -> Path:
    return directory / f"{graph}-{split}-{method}.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bitcoin_directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument(
        "--graphs", nargs="+", default=PORTFOLIO_GRAPHS + UNSEEN_GRAPHS + LATER_GRAPHS
    )
    parser.add_argument("--methods", nargs="+", default=["compare", "expert", "autogluon"])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--autogluon", default=sys.executable, help="A Python with AutoGluon.")
    parser.add_argument("--csv", type=Path)
    parser.add_argument("--report-only", action="store_true")
    parser.add_argument("--job", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.job:
        graph, split, method = arguments.job
        problem = build_problem(graph, int(split), arguments.bitcoin_directory)
        outcome = json.dumps(run_job(method, problem, arguments.seconds))
        _get_job_path(arguments.output_directory, graph, split, method).write_text(outcome)
        return
    product = itertools.product(range(arguments.splits), arguments.graphs, arguments.methods)
    jobs = [(graph, split, method) for split, graph, method in product]
    if not arguments.report_only:
        run_missing_jobs(jobs, arguments)
    sys.exit(report_scores(jobs, arguments))


if __name__ == "__main__":
    main()
