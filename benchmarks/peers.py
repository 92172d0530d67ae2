"""The same models in idiomatic DGL and PyG: the peers that gfsbench is timed against.

They cache the normalization and sparse layouts between epochs, and use the fused optimizer.
They read the weights of a gfsbench `Network`, so that a test can check that they compute the same
function.
"""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as nnf

from gfsbench.config.settings import Settings
from gfsbench.data.dataset import Dataset
from gfsbench.data.preprocessing.scaling import scale_features
from gfsbench.models.network import build_network
from gfsbench.tasks.catalog import make_task

PEERS = ("dgl", "dgl+compile", "pyg", "pyg+compile")
Wrap = Callable[[Callable[..., Any]], Callable[..., Any]]


@cache
def compile_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function`, a region between sparse products, which cannot be traced."""
    torch._dynamo.config.recompile_limit = 256
    return torch.compile(function)


def is_unsupported(name: str, dataset: Dataset, settings: Settings, device: str) -> bool:
    """Return whether the peer `name` cannot run the case.

    DGL's wheels are CPU-only. PyG's attention stores several E × width arrays per layer, which
    above 2 GB in total do not fit in memory alongside gfsbench's process.
    """
    if name.startswith("dgl"):
        return device != "cpu"
    message_bytes = 4 * (dataset.adjacency.nnz + len(dataset.labels)) * settings.hidden
    has_messages = settings.model in {"gat", "gt", "fagcn", "strong-gat"}
    return device == "cpu" and has_messages and message_bytes * settings.layers > 2e9


class DglGraph:
    def __init__(self, sources: Tensor, targets: Tensor, weights: Tensor, wrap: Wrap) -> None:
        import dgl

        self.ops, self.graph, self.weights = dgl.ops, dgl.graph((sources, targets)).int(), weights
        self.graph.create_formats_()
        self.scale = self.graph.in_degrees().float().rsqrt()[:, None]

    def propagate(self, x: Tensor) -> Tensor:
        return self.ops.copy_u_sum(self.graph, x * self.scale) * self.scale  # as GraphConv does

    def mean(self, x: Tensor) -> Tensor:
        return self.ops.copy_u_mean(self.graph, x)

    def weighted_sum(self, x: Tensor, weights: Tensor) -> Tensor:
        return self.ops.u_mul_e_sum(self.graph, x, weights[:, None])

    def gated_sum(self, x: Tensor, source: Tensor, target: Tensor, weights: Tensor) -> Tensor:
        return self.weighted_sum(x, self.ops.u_add_v(self.graph, source, target).tanh() * weights)

    def attend_additive(self, z: Tensor, source: Tensor, target: Tensor) -> Tensor:
        scores = nnf.leaky_relu(self.ops.u_add_v(self.graph, source, target), 0.2)[..., None]
        return self.ops.u_mul_e_sum(self.graph, z, self.ops.edge_softmax(self.graph, scores))

    def attend_dot_product(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        scores = self.ops.u_dot_v(self.graph, query, key) / query.shape[2] ** 0.5
        return self.ops.u_mul_e_sum(self.graph, value, self.ops.edge_softmax(self.graph, scores))


class PygGraph:
    """Uses sparse products where PyG has them, and per-edge messages for attention, as PyG does."""

    def __init__(self, sources: Tensor, targets: Tensor, weights: Tensor, wrap: Wrap) -> None:
        from torch_geometric import EdgeIndex

        warnings.filterwarnings("ignore", "Sparse")
        self.edges, self.weights, self.wrap = (sources, targets), weights, wrap
        pairs = torch.stack([targets, sources])
        self.matrix = EdgeIndex(pairs, sort_order="row", is_undirected=True).fill_cache_()
        self.mean_weights = 1 / targets.bincount()[targets]

    def propagate(self, x: Tensor) -> Tensor:
        return self.weighted_sum(x, self.weights)

    def mean(self, x: Tensor) -> Tensor:
        return self.weighted_sum(x, self.mean_weights)

    def weighted_sum(self, x: Tensor, weights: Tensor) -> Tensor:
        return self.matrix.matmul(x, weights)

    def gated_sum(self, x: Tensor, source: Tensor, target: Tensor, weights: Tensor) -> Tensor:
        j, i = self.edges
        return self.weighted_sum(x, (source[j] + target[i]).tanh() * weights)

    def attend_additive(self, z: Tensor, source: Tensor, target: Tensor) -> Tensor:
        return self.wrap(_attend_additive)(*self.edges, z, source, target)

    def attend_dot_product(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return self.wrap(_attend_dot_product)(*self.edges, query, key, value)


def _attend(j: Tensor, i: Tensor, scores: Tensor, values: Tensor) -> Tensor:
    from torch_geometric.utils import scatter, softmax

    messages = softmax(scores, i, num_nodes=len(values))[..., None] * values.index_select(0, j)
    return scatter(messages, i, dim_size=len(values))


def _attend_additive(j: Tensor, i: Tensor, z: Tensor, source: Tensor, target: Tensor) -> Tensor:
    scores = source.index_select(0, j) + target.index_select(0, i)
    return _attend(j, i, nnf.leaky_relu(scores, 0.2), z)


def _attend_dot_product(j: Tensor, i: Tensor, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    scores = (query.index_select(0, j) * key.index_select(0, i)).sum(dim=2)
    return _attend(j, i, scores / query.shape[2] ** 0.5, value)


def _linear(layer: Any, x: Tensor) -> Tensor:
    return nnf.linear(x, layer.weight, layer.bias)


def _dropout_gelu(x: Tensor, rate: float) -> Tensor:
    return nnf.gelu(nnf.dropout(x, rate))


def _add_norm(h: Tensor, update: Tensor, rate: float, norm: Any) -> tuple[Tensor, Tensor]:
    h = h + nnf.dropout(update, rate)
    return h, norm(h)


def _norm_relu_dropout(a: Tensor, b: Tensor, rate: float, norm: Any) -> Tensor:
    return nnf.dropout(norm(a + b).relu(), rate)


def _mix_channels(block: Any, low: Tensor, high: Tensor, identity: Tensor) -> Tensor:
    low, high, identity = low.relu(), high.relu(), identity.relu()
    scores = torch.cat([low @ block.a_low, high @ block.a_high, identity @ block.a_self], dim=1)
    alpha = (scores.sigmoid() @ block.a_mix / 3).softmax(dim=1) * 3
    return alpha[:, :1] * low + alpha[:, 1:2] * high + alpha[:, 2:] * identity


class Peer:
    """A DGL or PyG trainer. It runs on the full graph, and masks the loss."""

    def __init__(
        self,
        name: str,
        dataset: Dataset,
        settings: Settings,
        split: int,
        columns: tuple[Any, Any],
        device: torch.device,
    ) -> None:
        from gfsbench.ops.graph import Graph

        self.wrap: Wrap = (
            compile_function if name.endswith("+compile") else lambda function: function
        )
        matrix = Graph(dataset.adjacency, device).normalized_adjacency.tocoo()
        edges = (matrix.col.astype(np.int64), matrix.row.astype(np.int64), matrix.data)
        sources, targets, weights = (torch.from_numpy(array).to(device) for array in edges)
        library = DglGraph if name.startswith("dgl") else PygGraph
        self.graph = library(sources, targets, weights, self.wrap)

        x = scale_features(dataset.features, settings.normalize)
        self.inputs = [torch.from_numpy(x.take(c, 1)).to(device) for c in columns if len(c)]
        self.split_nodes = [
            torch.from_numpy(nodes).to(device) for nodes in dataset.get_split(split)
        ]
        task = make_task(dataset, split)
        self.task = task
        self.val_score = task.make_scorer(task.metric, task.subsets.val, device)
        self.test_score = task.make_scorer(task.metric, task.subsets.test, device)
        self.network: Any = build_network(settings, *columns, task.output_count).to(device)
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True
        )
        self.rate, self.val, self.test = settings.dropout, -1.0, -1.0

    def run_epoch(self) -> None:
        train, val, test = self.split_nodes
        self.optimizer.zero_grad()
        self.network.train()
        self.task.compute_loss(self.compute_logits(self.rate)[train], train).backward()
        self.optimizer.step()
        with torch.no_grad():
            self.network.eval()
            logits = self.compute_logits(0.0)
            if (score := float(self.val_score(logits[val]))) > self.val:
                self.val, self.test = score, float(self.test_score(logits[test]))

    def compute_logits(self, rate: float) -> Tensor:
        outputs = [
            (self.run_residual_stack if hasattr(branch, "blocks") else self.run_strong_gnn)(
                branch, x, rate
            )
            for branch, x in zip(self.network.branches, self.inputs, strict=True)
        ]
        return self.network.head(torch.cat(outputs, dim=1) if len(outputs) > 1 else outputs[0])

    def run_strong_gnn(self, branch: Any, x: Tensor, rate: float) -> Tensor:
        graph, model = self.graph, branch.settings.model
        aggregate = graph.mean if model == "strong-sage" else graph.propagate
        for layer, skip, norm in zip(branch.layers, branch.skips, branch.norms, strict=True):
            if model == "strong-gat":
                z = (x @ layer.project.weight.T).unflatten(
                    1, (branch.settings.method_params["heads"], -1)
                )
                target, source = ((z * side).sum(dim=2) for side in layer.a)
                mixed = graph.attend_additive(z, source, target).flatten(1)
            elif x.shape[1] > layer.out_features:  # the narrower side, as DGL's layers choose
                mixed = aggregate(x @ layer.weight.T)
            else:
                mixed = aggregate(x) @ layer.weight.T
            x = self.wrap(_norm_relu_dropout)(
                mixed, torch.addmm(skip.bias, x, skip.weight.T), rate, norm
            )
        return x

    def run_residual_stack(self, branch: Any, x: Tensor, rate: float) -> Tensor:
        h = self.wrap(_dropout_gelu)(torch.addmm(branch.input_bias, x, branch.input_weight), rate)
        first_norm, *later_norms = [*list(branch.norms), branch.last_norm]
        x = first_norm(h)
        for block, norm in zip(branch.blocks, later_norms, strict=True):
            update = self.compute_update(block, x, rate)
            h, x = self.wrap(_add_norm)(h, update, rate * block.drops_output, norm)
        return x

    def compute_update(self, block: Any, x: Tensor, rate: float) -> Tensor:
        graph, heads = self.graph, (block.heads, -1)
        match type(block).__name__:
            case "GCN":
                x = graph.propagate(x)
            case "SAGE":
                x = torch.cat([x, graph.mean(x)], dim=1)
            case "GAT":
                z = _linear(block.project, x)
                scores = _linear(block.score_source, z), _linear(block.score_target, z)
                x = graph.attend_additive(z.unflatten(1, heads), *scores).flatten(1)
            case "GT":
                projections = (_linear(layer, x) for layer in (block.query, block.key, block.value))
                x = graph.attend_dot_product(*(z.unflatten(1, heads) for z in projections)).flatten(
                    1
                )
                return _linear(block.mix, x)
            case "SGC":
                return graph.propagate(x)
            case "APPNP":
                z = start = _linear(block.project, x)
                for _ in range(2):
                    z = (
                        graph.weighted_sum(z, nnf.dropout(graph.weights))
                        if rate
                        else graph.propagate(z)
                    )
                    z = z.lerp(start, 0.1)
                return z
            case "ACMGCN":
                smooth = graph.propagate(x)
                channels = smooth @ block.w_low, (x - smooth) @ block.w_high, x @ block.w_self
                return self.wrap(_mix_channels)(block, *channels)
            case "FAGCN":
                target, source = block.gate.weight.view(2, -1)
                weights = nnf.dropout(graph.weights, rate)
                return graph.gated_sum(x, x @ source + block.gate.bias, x @ target, weights)
        return _linear(block.ffn2, self.wrap(_dropout_gelu)(_linear(block.ffn1, x), rate))
