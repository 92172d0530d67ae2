"""SimRank against NetworkX, LG-GNN against a dense implementation, and architectures at scale."""

import os
import resource
import tempfile
import time
from typing import Any

import networkx as nx
import numpy as np
import torch
import typer
from torch import Tensor
from torch.nn import functional

from benchmarks.cases import create_process_pool, load_graph, print_table, time_function
from gfsbench.config.settings import make_settings
from gfsbench.data.matrix import to_dense
from gfsbench.loaders.graph_data import GraphData
from gfsbench.ops.device import configure_runtime
from gfsbench.ops.simrank import (
    DECAY,
    TOP_K,
    compute_exact_simrank,
    compute_pruned_simrank,
    compute_simrank,
    to_sparse_matrix,
)
from gfsbench.registry import MODELS, load_model
from gfsbench.tasks.catalog import make_task
from gfsbench.training.trainer import Trainer

CORE_COUNT = os.cpu_count() or 1
app = typer.Typer()


def build_architecture_trainer(graph: str, model: str) -> Trainer:
    dataset = load_graph(graph)
    settings = make_settings(MODELS[model].paper_defaults | {"dataset": graph, "model": model})
    data, all_columns = (
        GraphData(dataset, torch.device("cpu"), settings.normalize),
        np.arange(dataset.features.shape[1]),
    )
    return Trainer(data, make_task(dataset, 0), settings, (all_columns, all_columns[:0]))


class DenseEpoch:
    """The same model in plain torch, with X, R, S and A as dense matrices."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer, adjacency, s = trainer, trainer.data.dataset.adjacency, trainer.settings
        self.x = torch.from_numpy(to_dense(trainer.data.features))
        self.static_propagation = torch.tensor(
            (
                s.method_params["beta"] * compute_simrank(adjacency)
                + s.method_params["gamma"] * adjacency
            ).toarray()
        )
        self.optimizer = torch.optim.Adam(trainer.network.parameters(), s.lr, fused=True)

    def compute_logits(self, rate: float) -> tuple[Tensor, Tensor]:
        network: Any = self.trainer.network
        (model,), s, z = network.branches, self.trainer.settings, functional.dropout(self.x, rate)
        first, second = model.local.layers
        hidden = functional.dropout(torch.addmm(first.bias, z, first.weight.T).relu(), rate)
        b = torch.addmm(second.bias, hidden, second.weight.T).softmax(dim=1)
        p = (
            s.method_params["alpha"]
            * s.method_params["local_mass"]
            * functional.normalize(b @ b.T, p=1)
            + self.static_propagation
        )
        p, h = functional.normalize(p, p=1), torch.zeros(())
        for self_layer, neighbor_layer in zip(
            model.self_layers, model.neighbor_layers, strict=True
        ):
            self_term = z @ self_layer.weight.T + self_layer.bias
            neighbor_term = p @ (z @ neighbor_layer.weight.T)
            mixed = s.method_params["mu"] * self_term + (1 - s.method_params["mu"]) * neighbor_term
            z = functional.dropout(h := h + mixed.relu(), rate)
        return network.head(z), self.trainer.train_batches[0].extras.ranking_loss(b, 8)

    def __call__(self) -> None:
        train, val, _ = self.trainer.task.subsets
        logits, ranking_loss = self.compute_logits(self.trainer.settings.dropout)
        (
            self.trainer.task.compute_loss(logits[train], torch.from_numpy(train)) + ranking_loss
        ).backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        with torch.no_grad():
            self.trainer.score_val(self.compute_logits(0)[0][val])


@app.command("speed")
def measure_speed() -> None:
    """Time SimRank against NetworkX, and an LG-GNN epoch against a dense implementation."""
    adjacency = load_graph("cora").adjacency
    compute_exact_simrank(adjacency[:9, :9], TOP_K, 1)  # loads the kernel
    graph = nx.from_scipy_sparse_array(adjacency)
    gfsbench_seconds = time_function(
        lambda: compute_exact_simrank(adjacency, TOP_K, CORE_COUNT), min_seconds=2
    )
    baseline_seconds = time_function(lambda: nx.simrank_similarity(graph, importance_factor=DECAY))
    rows = [
        {
            "case": "SimRank on cora",
            "gfsbench": gfsbench_seconds,
            "baseline": baseline_seconds,
            "speedup": baseline_seconds / gfsbench_seconds,
        }
    ]
    with configure_runtime(CORE_COUNT, "float32", layer_size=0):
        trainer = build_architecture_trainer("actor", "lg-gnn")
        dense_epoch = DenseEpoch(trainer)
        rounds = [
            [time_function(epoch, min_seconds=0.5) for epoch in (trainer.run_epoch, dense_epoch)]
            for _ in range(3)
        ]
    gfsbench_seconds, baseline_seconds = np.min(rounds, axis=0)
    print_table(
        [
            *rows,
            {
                "case": "An epoch on actor",
                "gfsbench": gfsbench_seconds,
                "baseline": baseline_seconds,
                "speedup": baseline_seconds / gfsbench_seconds,
            },
        ]
    )


@app.command("error")
def measure_error(
    graph: list[str] = ["cora", "chameleon-filtered", "squirrel-filtered", "actor"],  # noqa: B006
) -> None:
    """Print the error of the pruned SimRank's sorted top scores, and its recall of the pairs."""
    rows = []
    for name in graph:
        expected, approximation = (
            method(load_graph(name).adjacency, TOP_K, CORE_COUNT)
            for method in (compute_exact_simrank, compute_pruned_simrank)
        )
        errors = expected["score"] - approximation["score"]
        shared_count = (
            to_sparse_matrix(expected).sign().multiply(to_sparse_matrix(approximation).sign()).sum()
        )
        recall = shared_count / np.count_nonzero(expected["score"])
        rows.append(
            {
                "graph": name,
                "mean error": errors.mean(),
                "max error": errors.max(),
                "recall": recall,
            }
        )
    print_table(rows)


def _measure_at_scale(graph: str, model: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as directory:
        os.environ["GFSBENCH_DATA"] = directory  # nothing is cached
        node_count, feature_count = load_graph(graph).features.shape
        with configure_runtime(
            CORE_COUNT, "float32", node_count * MODELS[model].paper_defaults["hidden"]
        ):
            start = time.perf_counter()
            trainer = build_architecture_trainer(graph, model)
            row: dict[str, Any] = {"model": model, "preparation, s": time.perf_counter() - start}
            row["epoch, s"] = min(time_function(trainer.run_epoch) for _ in range(2))
    estimated_bytes = load_model(model).estimate_memory(
        trainer.settings, trainer.data.graph, feature_count
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return row | {"peak, GB": peak / 1e9, "estimated, GB": estimated_bytes / 1e9}


@app.command("scale")
def measure_scale(graph: str = "fitness-size", model: list[str] = ["lg-gnn"]) -> None:  # noqa: B006
    """Print each model's preparation time, epoch time and peak memory on `graph`."""
    rows = []
    for name in model:
        with create_process_pool() as pool:
            rows.append(pool.submit(_measure_at_scale, graph, name).result())
    print_table(rows)


if __name__ == "__main__":
    app()
