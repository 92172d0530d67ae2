"""`tfi-stable` against `tfi`: rank agreement between splits, precision and time."""

from functools import partial

import numpy as np
import typer
from scipy.stats import spearmanr

from benchmarks.cases import print_table, time_function
from gfsbench.config.dataset_spec import DatasetSpec
from gfsbench.data.dataset import Dataset
from gfsbench.data.load import load_dataset
from gfsbench.registry import load_selector
from gfsbench.selection.evidence import Evidence
from gfsbench.selection.partition import argsort_scores

SELECTORS = ("tfi", "tfi-stable")


def compute_scores(dataset: Dataset, name: str, split: int) -> np.ndarray:
    evidence = Evidence.from_dataset(dataset, dataset.get_split(split).train, seed=split)
    return load_selector(name)(evidence, 2)


def compute_agreement(dataset: Dataset, name: str) -> float:
    """Return the mean pairwise Spearman correlation of the first five splits' scores."""
    correlations = spearmanr(
        [compute_scores(dataset, name, split) for split in range(5)], axis=1
    ).statistic
    return correlations[np.triu_indices(5, 1)].mean()


def compute_precision(dataset: Dataset, name: str) -> float:
    """Return the fraction of the top-ranked third of the features that is planted."""
    top = [argsort_scores(compute_scores(dataset, name, split))[:30] for split in range(10)]
    return float(np.mean(np.array(top) % 3 == 0))


def main(datasets: list[str]) -> None:
    rows = []
    for dataset in map(load_dataset, datasets):
        agreements = {name: compute_agreement(dataset, name) for name in SELECTORS}
        times = {
            f"{name}, s": time_function(partial(compute_scores, dataset, name, 0))
            for name in SELECTORS
        }
        rows.append({"dataset": dataset.name} | agreements | times)
    print_table(rows)
    planted = {
        node_count: load_dataset(DatasetSpec("synthetic", node_count, 10, 90, 4))
        for node_count in (200, 600, 2000)
    }
    print_table(
        [
            {"nodes": n} | {name: compute_precision(d, name) for name in SELECTORS}
            for n, d in planted.items()
        ]
    )


if __name__ == "__main__":
    typer.run(main)
