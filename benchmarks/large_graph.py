"""Time to load a large CSV directory, and to score features at the size of the Fitness dataset."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.cases import load_graph, print_table, time_function
from gfsbench.data.load import load_dataset
from gfsbench.registry import RANKING_SELECTORS, load_selector
from gfsbench.selection.evidence import Evidence


def time_csv_load(node_count: int) -> float:
    """Return the seconds to load a graph with string ids, 50 columns and ten edges per node."""
    rng = np.random.default_rng(0)
    ids = pa.array([f"user-{node}" for node in rng.permutation(node_count)])
    columns = {f"x{column}": rng.normal(size=node_count).round(5) for column in range(50)}
    endpoints = {
        endpoint: ids.take(rng.integers(node_count, size=10 * node_count))
        for endpoint in ("source", "target")
    }
    with tempfile.TemporaryDirectory() as directory:
        table = pa.table({"id": ids, "label": rng.integers(5, size=node_count), **columns})
        csv.write_csv(table, Path(directory, "nodes.csv"))
        csv.write_csv(pa.table(endpoints), Path(directory, "edges.csv"))
        return time_function(lambda: load_dataset(directory))


def main() -> None:
    print_table(
        [
            {"nodes": f"{node_count:,} nodes", "s": time_csv_load(node_count)}
            for node_count in (100_000, 1_000_000)
        ]
    )
    dataset = load_graph("fitness-size")
    train = dataset.get_split(0).train
    evidence = Evidence(dataset.adjacency, dataset.features, train, dataset.labels[train])
    selectors = {
        name: partial(load_selector(name), evidence, os.cpu_count() or 1)
        for name in RANKING_SELECTORS
    }
    print_table([{name: time_function(score) for name, score in selectors.items()}])


if __name__ == "__main__":
    main()
