"""Ordered GNN: gates that assign each hop its own block of hidden units."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor, nn

from gfsbench.config.settings import Settings
from gfsbench.data.preprocessing.adjacency import normalize_rows
from gfsbench.loaders.batch import Batch
from gfsbench.models.architectures.base import Architecture
from gfsbench.models.layers import GraphLinear, dropout
from gfsbench.ops.dense import blend, layer_norm
from gfsbench.ops.graph import Graph

GATE_WEIGHT_DECAY = 5e-6
MAX_LAYER_DROPOUT = 0.1  # between the layers


class OrderedGNN(Architecture):
    """Song et al., 2023: h ← LayerNorm(g·h + (1 − g)·m), where m is the neighbours' mean.

    From g = 0, each layer sets g ← g + (1 − g)·cumsum(softmax(h·W_self + m·W_mean + b)). Four units
    share a gate. The gates' matrices have a fixed weight decay.

    Shapes: x [N, M] → [T, hidden]. g is [N, hidden / 4].
    """

    activations_per_layer = 7.0
    caches_matrices = True

    def __init__(self, settings: Settings, columns: NDArray[np.int64], output_count: int) -> None:
        super().__init__(settings, columns, output_count)
        width = settings.hidden
        layer_indices = range(settings.layers)
        self.gate_count = width // math.gcd(width, 4)
        self.embed = GraphLinear(len(columns), width)
        self.embed_norm = nn.LayerNorm(width)
        self.self_layers: Any = nn.ModuleList(
            GraphLinear(width, self.gate_count) for _ in layer_indices
        )
        self.neighbor_layers: Any = nn.ModuleList(
            GraphLinear(width, self.gate_count, bias=False) for _ in layer_indices
        )
        self.norms: Any = nn.ModuleList(nn.LayerNorm(width) for _ in layer_indices)

    def get_weight_decays(self) -> dict[Tensor, float]:
        return {
            layer.weight: GATE_WEIGHT_DECAY for layer in (*self.self_layers, *self.neighbor_layers)
        }

    def build_propagation_matrices(self, graph: Graph) -> list[sparse.csr_array]:
        return [normalize_rows(graph.links)]

    def forward(self, batch: Batch, losses: list[Tensor]) -> Tensor:
        h = self.embed(dropout(batch.x, self.effective_dropout)).relu()
        h = layer_norm(h, self.embed_norm)
        gate = h.new_zeros(len(h), self.gate_count)
        row_selectors = batch.get_row_selectors(len(self.norms))
        for index, (hop, select_rows) in enumerate(zip(batch.hops, row_selectors, strict=True)):
            h = dropout(h, min(self.effective_dropout, MAX_LAYER_DROPOUT))
            h_self = select_rows(h)
            mean = hop.sum(h)
            gate = select_rows(gate)
            scores = self.self_layers[index](h_self) + self.neighbor_layers[index](mean)
            gate = gate + (1 - gate) * scores.softmax(dim=1).cumsum(dim=1)
            h = layer_norm(blend(h_self, mean, gate), self.norms[index])
        return dropout(h, self.effective_dropout)
