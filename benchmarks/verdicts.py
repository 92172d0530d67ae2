"""Type I error, coverage and power of the candidate tests, on fits with a known true order.

    for name in tiny steady noisy few-labels; do python -m benchmarks.verdicts fit $name DIR; done
    python -m benchmarks.verdicts table DIR   # writes benchmarks/verdicts.csv

The variance corrections of gfsbench's test were chosen on other graphs (--seed 0).
Rates are in percent and two-sided at 5%. Power counts only a difference of the right sign.
"""

import csv
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer
from numpy.typing import NDArray

from benchmarks.verdict_simulation import METHODS, METRICS, SCENARIOS, run_experiment
from gfsbench.verdicts import Comparison, Score, SubsetSizes
from gfsbench.verdicts.decision import ALPHA, TTest, adjust_p_values, compute_t_test
from gfsbench.verdicts.estimate import NEIGHBOUR_CORRELATION_FACTOR, Estimate, estimate_difference
from gfsbench.verdicts.jackknife import GROUP_COUNT

app = typer.Typer(help=__doc__)
CSV_PATH = Path(__file__).with_suffix(".csv")


class Design(NamedTuple):
    protocol: str
    split_count: int
    seed_count: int


DESIGNS = {
    "3 splits": Design("random", 3, 1),
    "10 splits": Design("random", 10, 1),
    "10 splits, 3 seeds": Design("random", 10, 3),
    "1 split, 3 seeds": Design("fixed", 1, 3),
    "1 split, 5 seeds": Design("fixed", 1, 5),
    "1 split, 5 seeds, new training nodes": Design("fixed, separate views", 1, 5),
}
# The datasets of a pooled test: each scenario's design. Their metric is accuracy.
POOLED_DESIGNS = {
    "tiny": "10 splits",
    "steady": "10 splits",
    "noisy": "3 splits",
    "few-labels": "1 split, 5 seeds",
}


@app.command("fit")
def fit_scenario(scenario: str, directory: Path, graphs: int = 1000, seed: int = 1) -> None:
    """Fit all methods on new graphs of `scenario`, and save their scores in `directory`."""
    rng = np.random.default_rng([list(SCENARIOS).index(scenario), seed])
    experiments = [run_experiment(SCENARIOS[scenario], rng) for _ in range(graphs)]
    scores: dict[str, Any] = {key: [item[key] for item in experiments] for key in experiments[0]}
    directory.mkdir(parents=True, exist_ok=True)
    np.savez(directory / scenario, **scores)


@app.command("table")
def write_table(directory: Path, out: Path = CSV_PATH) -> None:
    """Run every candidate test on the scores in `directory`."""
    rows, pooled_estimates = [], []
    for scenario in SCENARIOS:
        scores = dict(np.load(directory / f"{scenario}.npz"))
        for name, design in DESIGNS.items():
            runs = scores[design.protocol][..., : design.split_count, : design.seed_count, :]
            for index, metric in enumerate(METRICS):
                pairs = {
                    method: [
                        compare_with_base(graph, method, scenario, metric)
                        for graph in runs[:, index]
                    ]
                    for method in METHODS[1:]
                }
                estimates = {
                    method: list(map(estimate_difference, pairs[method])) for method in pairs
                }
                tests = {
                    method: list(map(run_candidate_tests, pairs[method], estimates[method]))
                    for method in pairs
                }
                rows += compute_rates(
                    {"design": name, "scenario": scenario, "metric": metric}, tests
                )
                if metric == "accuracy" and name == POOLED_DESIGNS[scenario]:
                    pooled_estimates.append(estimates)
    for dataset_count in (4, 12):
        rows += compute_pooled_rates(pooled_estimates, dataset_count)
    with out.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[-1]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def compare_with_base(runs: NDArray, method: str, scenario: str, metric: str) -> Comparison:
    """Compare `method` with base, on one graph's `runs` [methods, splits, seeds, 21]."""
    sides = [
        {run: Score(side[run][0], side[run][1:]) for run in np.ndindex(side.shape[:2])}
        for side in (runs[METHODS.index(method)], runs[0])
    ]
    sizes, is_percent = SCENARIOS[scenario], metric != "rmse"
    return Comparison(
        sides[0],
        sides[1],
        SubsetSizes(sizes.train_count, sizes.test_count),
        higher_is_better=is_percent,
        is_percent=is_percent,
        is_accuracy=metric == "accuracy",
    )


def run_candidate_tests(pair: Comparison, estimate: Estimate) -> dict[str, TTest]:
    """Return each applicable test by name. `estimate` is gfsbench's estimate for `pair`."""
    repeat_count, mean = estimate.repeat_count, estimate.difference
    uncorrected = replace(estimate, design="splits", overlap=0.0)
    if estimate.design == "seeds":
        uncorrected = replace(
            uncorrected, node_variance=estimate.node_variance / NEIGHBOUR_CORRELATION_FACTOR
        )
    tests = {
        "plain t": TTest(
            mean, max(math.sqrt(estimate.repeat_variance / repeat_count), 1e-9), repeat_count - 1
        ),
        "nodes only": TTest(
            mean, math.sqrt(uncorrected.node_variance + estimate.resolution), GROUP_COUNT - 1
        ),
        "nodes and runs, uncorrected": compute_t_test([uncorrected]),
        "nodes and runs": compute_t_test([estimate]),
    }
    without_shifts = {run: Score(score.test) for run, score in pair.method.items()}
    fallback = estimate_difference(replace(pair, method=without_shifts))
    if fallback.test != "none":
        tests[fallback.test] = compute_t_test([fallback])
    return tests


def run_pooled_tests(estimates: Sequence[Estimate]) -> dict[str, TTest]:
    differences = np.array([estimate.difference for estimate in estimates])
    dataset_count = len(estimates)
    weights = 1 / np.array([compute_t_test([estimate]).standard_error for estimate in estimates])
    weighted = float(np.average(differences, weights=weights))
    pooled = compute_t_test(estimates)
    return {
        "mean of datasets": pooled,
        "weighted by 1/error": TTest(
            weighted, math.sqrt(dataset_count) / weights.sum(), pooled.degrees_of_freedom
        ),
        "datasets as a sample": TTest(
            pooled.difference, differences.std(ddof=1) / math.sqrt(dataset_count), dataset_count - 1
        ),
    }


def compute_pooled_rates(
    scenarios: list[dict[str, list[Estimate]]], dataset_count: int
) -> list[dict[str, Any]]:
    """Return the rates for suites of `dataset_count` datasets, divided equally among scenarios."""
    suites = {
        method: list(_iter_suites(scenarios, method, dataset_count)) for method in METHODS[1:]
    }
    # 3 points lost on each tiny graph and won on each steady one: the mean is still 0.
    offsets = [-3, 3, 0, 0] * (dataset_count // len(scenarios))
    suites["mixed"] = [
        [
            replace(estimate, difference=estimate.difference + offset)
            for estimate, offset in zip(suite, offsets, strict=True)
        ]
        for suite in suites["equivalent"]
    ]
    row_key = {"design": f"{dataset_count} datasets", "scenario": "all", "metric": "accuracy"}
    any_dataset = {
        method: [
            adjust_p_values([compute_t_test([estimate]).p for estimate in suite]).min() < ALPHA
            for suite in suites[method]
        ]
        for method in METHODS[1:]
    }
    row = row_key | {"test": "any per-dataset verdict"}
    row |= _format_rate("type_1_error", any_dataset["equivalent"])
    row |= _format_rate("type_1_error_reseeded", any_dataset["reseeded"])
    row |= _format_rate("power", any_dataset["better"])
    tests = {method: list(map(run_pooled_tests, suites[method])) for method in suites}
    return [row, *compute_rates(row_key, tests)]


def _iter_suites(
    scenarios: list[dict[str, list[Estimate]]], method: str, dataset_count: int
) -> Iterator[list[Estimate]]:
    graphs = [
        estimate
        for item in zip(*(scenario[method] for scenario in scenarios), strict=True)
        for estimate in item
    ]
    for start in range(0, len(graphs) - dataset_count + 1, dataset_count):
        yield graphs[start : start + dataset_count]


def compute_rates(
    row_key: dict[str, str], tests: dict[str, list[dict[str, TTest]]]
) -> list[dict[str, Any]]:
    """Return a row for each candidate, from `tests[method][graph][candidate]`."""
    intervals: dict[str, dict[str, list[tuple[float, float]]]] = defaultdict(dict)
    for method, graphs in tests.items():
        for name in graphs[0]:
            intervals[name][method] = [graph[name].compute_interval(ALPHA) for graph in graphs]
    # The true difference is the mean over all graphs, which the first candidate estimates.
    true_difference = np.mean([next(iter(graph.values())).difference for graph in tests["better"]])
    rows = []
    for name, by_method in intervals.items():
        row = row_key | {"test": name}
        row |= _format_rate(
            "type_1_error", [not low <= 0 <= high for low, high in by_method["equivalent"]]
        )
        row |= _format_rate(
            "type_1_error_reseeded", [not low <= 0 <= high for low, high in by_method["reseeded"]]
        )
        row |= _format_rate(
            "coverage", [low <= true_difference <= high for low, high in by_method["better"]]
        )
        row |= _format_rate("power", [low > 0 for low, _ in by_method["better"]])
        if "mixed" in by_method:
            row |= _format_rate(
                "type_1_error_mixed", [not low <= 0 <= high for low, high in by_method["mixed"]]
            )
        rows.append(row)
    return rows


def _format_rate(name: str, events: Sequence[Any]) -> dict[str, str]:
    """Return the rate of `events` and its Monte Carlo standard error, in percent."""
    rate = float(np.mean(events))
    error = math.sqrt(rate * (1 - rate) / len(events))
    return {name: f"{100 * rate:.1f}", f"{name}_se": f"{100 * error:.1f}"}


if __name__ == "__main__":
    app()
