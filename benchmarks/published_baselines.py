"""Epoch time (training and validation) of the published baselines, beside PyG's layers.

Both use each model's default hyperparameters. PyG's time is the lower of its `edge_index` and CSR
variants. The floor is gfsbench's dense FLOPs at the best rate of a large matrix product.
"""

from collections.abc import Callable
from unittest import mock

import numpy as np
import torch
import typer
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode
from torch_geometric.utils import to_torch_csr_tensor

from benchmarks.cases import load_graph, log_row, measure_matmul_seconds, print_table, time_function
from benchmarks.pyg_models import PYG_MODELS, Edges
from gfsbench.config.defaults import fill_defaults
from gfsbench.config.settings import Settings, make_settings
from gfsbench.data.matrix import to_dense
from gfsbench.loaders.graph_data import GraphData
from gfsbench.ops.cpu import processor
from gfsbench.ops.cpu.dense import onednn_linear
from gfsbench.ops.device import configure_runtime
from gfsbench.tasks.catalog import make_task
from gfsbench.training.trainer import Trainer

Epoch = Callable[[], object]


def build_pyg_epoch(data: GraphData, settings: Settings, is_csr: bool) -> Epoch:
    """Return a function that runs one training step and one validation pass with PyG."""
    matrix = data.graph.normalized_adjacency.tocoo()
    edge_index = torch.from_numpy(np.stack([matrix.col, matrix.row])).long()
    edge_weight = torch.from_numpy(matrix.data)
    csr = to_torch_csr_tensor(edge_index.flip(0), edge_weight, matrix.shape)
    edges: Edges = (csr,) if is_csr else (edge_index, edge_weight)

    x, y = torch.tensor(to_dense(data.features)), torch.tensor(data.dataset.labels).long()
    split = data.dataset.get_split(0)
    train, val = torch.tensor(split.train), torch.tensor(split.val)
    train_x = val_x = x
    train_rows: torch.Tensor | slice = train
    val_rows: torch.Tensor | slice = val
    if settings.model == "sign":
        powers = [x]
        for _ in range(settings.method_params["powers"]):
            powers.append(csr @ powers[-1])
        x = torch.cat(powers, dim=1)
        train_x, val_x, train_rows, val_rows = x[train], x[val], slice(None), slice(None)
    model = PYG_MODELS[settings.model](settings, x, int(y.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), settings.lr, fused=True)

    def run_epoch() -> torch.Tensor:
        optimizer.zero_grad()
        functional.cross_entropy(model.train()(train_x, edges)[train_rows], y[train]).backward()
        optimizer.step()
        with torch.no_grad():
            return (model.eval()(val_x, edges)[val_rows].argmax(dim=1) == y[val]).sum()

    return run_epoch


def measure_flop_rate() -> float:
    """Return the FLOPs per second of the faster of torch's and oneDNN's matrix product."""
    x, weight = torch.randn(4096, 512), torch.randn(512, 512)
    products = lambda: x @ weight, lambda: onednn_linear(x, weight)
    return 2 * x.numel() * 512 / min(time_function(product, 0.05) for product in products * 2)


def measure_model(graph: str, model: str, round_count: int) -> dict:
    """Return the milliseconds of an epoch: the minimum over `round_count` alternating rounds."""
    dataset = load_graph(graph)
    settings = make_settings(fill_defaults({"dataset": graph, "model": model}))
    data = GraphData(dataset, torch.device("cpu"), settings.normalize)
    columns = np.arange(dataset.matrix.shape[1])
    run_epoch = Trainer(data, make_task(dataset, 0), settings, (columns, columns[:0])).run_epoch
    with (
        mock.patch.object(processor, "USES_ONEDNN", False),
        FlopCounterMode(display=False) as flop_counter,
    ):
        run_epoch()
    run_epoch()

    # `GATConv` converts a CSR matrix to `edge_index` in each call, and SIGN's epoch reads neither.
    formats = [False] if model in {"polynormer", "sign"} else [False, True]
    pyg_epochs = [build_pyg_epoch(data, settings, is_csr) for is_csr in formats]
    run_pyg_epoch = min(pyg_epochs, key=time_function)
    rounds = [(time_function(run_epoch), time_function(run_pyg_epoch)) for _ in range(round_count)]
    seconds, pyg_seconds = map(min, zip(*rounds, strict=True))
    return {
        "graph": graph,
        "model": model,
        "gfsbench_ms": 1000 * seconds,
        "pyg_ms": 1000 * pyg_seconds,
        "speedup": pyg_seconds / seconds,
        "floor_ms": 1000 * flop_counter.get_total_flops() / measure_flop_rate(),
        "matmul_ms": 1000 * measure_matmul_seconds(run_epoch),
    }


def main(
    graph: list[str] = ["cora", "roman-empire"],  # noqa: B006
    model: list[str] = list(PYG_MODELS),  # noqa: B006
    rounds: int = 2,
) -> None:
    """Print each model's epoch time on a CPU, with gfsbench and with PyG."""
    rows = []
    with configure_runtime(torch.get_num_threads(), "float32", layer_size=0):
        for graph_name in graph:
            for model_name in model:
                rows.append(measure_model(graph_name, model_name, rounds))
                log_row(rows[-1])
    print_table(rows)


if __name__ == "__main__":
    typer.run(main)
