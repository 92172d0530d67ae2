"""Time and peak memory on sparse features: `tfi`, `train`, and an epoch of GCN with GFS."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import typer
from scipy import sparse

from benchmarks.cases import (
    GFSBENCH,
    Case,
    build_trainer,
    create_process_pool,
    load_graph,
    log_row,
    measure_peak_memory,
    print_table,
    time_function,
)
from gfsbench.data.build import build_dataset
from gfsbench.data.cache import to_arrays
from gfsbench.data.dataset import Dataset
from gfsbench.data.load import read_dataset
from gfsbench.data.matrix import SparseMatrix
from gfsbench.ops.device import configure_runtime, get_reserved_memory
from gfsbench.utils.machine import get_core_count

CPU = torch.device("cpu")


def generate_dataset() -> Dataset:
    """Return 30,000 nodes of mean degree 10, with 600,000 stored values in 25,000 features."""
    rng = np.random.default_rng(0)
    node_count, feature_count, value_count = 30_000, 25_000, 600_000
    coordinates = np.divmod(
        rng.choice(node_count * feature_count, value_count, replace=False), feature_count
    )
    x = sparse.csr_array(
        (np.ones(value_count, np.float32), coordinates), shape=(node_count, feature_count)
    )
    edges = rng.integers(node_count, size=(5 * node_count, 2))
    return build_dataset("generated", x, rng.integers(5, size=node_count), edges)


def replicate_dataset(dataset: Dataset, copy_count: int) -> Dataset:
    """Return `copy_count` disjoint copies of the graph, with the same feature columns."""
    if not isinstance(dataset.matrix, SparseMatrix):
        raise typer.BadParameter(f"expected sparse features, but {dataset.name} has dense ones")
    x = sparse.vstack([dataset.matrix.stored] * copy_count)
    adjacency = sparse.block_diag([dataset.adjacency] * copy_count)
    edges = np.column_stack(adjacency.nonzero())
    return build_dataset(dataset.name, x, np.tile(dataset.labels, copy_count), edges)


def measure_command(command: str, directory: str) -> dict[str, float]:
    """Return the seconds, and the peak resident memory of `command` and its workers."""
    start = time.perf_counter()
    peak = measure_peak_memory(
        command.split(), cwd=directory, env=os.environ | {"GFSBENCH_DATA": directory}
    )
    return {"s": time.perf_counter() - start, "GB": peak / 1e9}


def measure_epoch(path: str, hidden: int) -> dict[str, float]:
    """Return the seconds of an epoch with validation, and the process's resident memory."""
    case = Case(path, "gcn", gfs=True, width=hidden)
    trainer = build_trainer(GFSBENCH, case)
    with configure_runtime(get_core_count(), "float32", len(load_graph(path).labels) * hidden):
        for _ in range(3):  # the kernels load, and the heap grows to its size
            trainer.run_epoch()
        return {
            "s": time_function(trainer.run_epoch, min_seconds=5),
            "GB": get_reserved_memory(CPU) / 1e9,
        }


def measure_step(step: str, directory: str, hidden: int) -> dict[str, float]:
    if step == "epoch":
        with create_process_pool() as pool:
            return pool.submit(measure_epoch, str(Path(directory, "g.npz")), hidden).result()
    commands = {
        "tfi": "tfi g.npz",
        "train": f"train g.npz --model gcn --ratio 0.5 --hidden {hidden} --epochs 3 --splits 1",
    }
    return measure_command(commands[step], directory)


def main(
    graph: str = typer.Argument("generated", help="Or the path of a graph with sparse features."),
    copies: list[int] = [1, 10],  # noqa: B006
    step: list[str] = ["tfi", "train", "epoch"],  # noqa: B006
    hidden: int = 64,
) -> None:
    """Benchmark sparse features. Ten copies have ten times the nodes, edges and stored values.

    Each size starts with an empty cache, and `train` after `tfi` finds its scores there.
    """
    dataset = generate_dataset() if graph == "generated" else read_dataset(graph)
    rows = []
    for copy_count in copies:
        arrays = to_arrays(replicate_dataset(dataset, copy_count))
        size = {"stored values": f"{len(arrays['node_features_data']):,}"}
        with tempfile.TemporaryDirectory() as directory:
            np.savez(Path(directory, "g.npz"), **arrays)
            for name in step:
                rows.append(size | {"step": name} | measure_step(name, directory, hidden))
                log_row(rows[-1])
    print_table(rows)


if __name__ == "__main__":
    typer.run(main)
