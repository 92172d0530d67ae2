"""The MLP, GCN and GAT of the original papers: without skip connections or normalization.

Shapes: x [N, M] → logits [T, output_count].
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor, nn

from gfsbench.config.settings import Settings
from gfsbench.loaders.batch import Batch
from gfsbench.models.architectures.base import Architecture
from gfsbench.models.layers import GraphAttention, LayerInput, build_linear_layers, dropout
from gfsbench.ops.graph import Graph


class ClassicMLP(Architecture):
    """h ← Dropout(h)·W + b, with ReLU between the layers."""

    returns_logits = True
    activations_per_layer = 2.0

    def __init__(self, settings: Settings, columns: NDArray[np.int64], output_count: int) -> None:
        super().__init__(settings, columns, output_count)
        self.layers = build_linear_layers(self.widths)

    def forward(self, batch: Batch, losses: list[Tensor]) -> Tensor:
        x: LayerInput = batch.x
        propagators = [hop.sum for hop in batch.hops] or batch.get_row_selectors(len(self.layers))
        for layer, propagate in zip(self.layers, propagators, strict=True):
            h = layer(dropout(x, self.effective_dropout), propagate)
            x = h.relu()
        return h


class ClassicGCN(ClassicMLP):
    """Kipf and Welling, 2017: h ← Â·Dropout(h)·W + b, with ReLU between the layers."""

    def build_propagation_matrices(self, graph: Graph) -> list[sparse.csr_array]:
        return [graph.normalized_adjacency]


class ClassicGAT(Architecture):
    """h ← GraphAttention(Dropout(h)), with ELU between the layers. The last layer has one head."""

    returns_logits = True

    def __init__(self, settings: Settings, columns: NDArray[np.int64], output_count: int) -> None:
        super().__init__(settings, columns, output_count)
        *hidden_shapes, last_shape = pairwise(self.widths)
        self.layers = nn.ModuleList()
        for shape in hidden_shapes:
            self.layers.append(GraphAttention(*shape, head_count=settings.method_params["heads"]))
        self.layers.append(GraphAttention(*last_shape, head_count=1))

    @classmethod
    def estimate_memory(cls, settings: Settings, graph: Graph, values_per_node: int) -> float:
        attention_bytes = GraphAttention.estimate_memory(settings, graph)
        return super().estimate_memory(settings, graph, values_per_node) + attention_bytes

    def build_propagation_matrices(self, graph: Graph) -> list[sparse.csr_array]:
        return [graph.normalized_adjacency]

    def forward(self, batch: Batch, losses: list[Tensor]) -> Tensor:
        x: LayerInput = batch.x
        row_selectors = batch.get_row_selectors(len(self.layers))
        for layer, hop, select_rows in zip(self.layers, batch.hops, row_selectors, strict=True):
            h = layer(dropout(x, self.effective_dropout), hop, select_rows, self.effective_dropout)
            x = nn.functional.elu(h)
        return h
