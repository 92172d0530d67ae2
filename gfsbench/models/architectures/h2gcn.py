"""H2GCN: separate aggregation of the one-hop and two-hop neighbours."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from gfsbench.config.settings import Settings
from gfsbench.data.preprocessing.adjacency import normalize_symmetrically
from gfsbench.loaders.batch import Batch
from gfsbench.models.architectures.base import Architecture
from gfsbench.models.layers import GraphLinear, dropout
from gfsbench.ops.graph import Graph
from gfsbench.ops.pairs import build_two_hop_matrix, estimate_two_hop_pair_count


class H2GCN(Architecture):
    """Zhu et al., 2020: r₀ = ReLU(x·W), r_k = [Ā₁·r_k−1 ‖ Ā₂·r_k−1], then Dropout([r₀ ‖ r₁ ‖ …]).

    Ā_n joins the nodes exactly n hops apart, and is normalised symmetrically.
    Shapes: x [N, M] → [T, (2^(layers + 1) − 1)·hidden], since r_k has the width 2^k·hidden.
    """

    caches_matrices = True

    def __init__(self, settings: Settings, columns: NDArray[np.int64], output_count: int) -> None:
        super().__init__(settings, columns, output_count)
        self.embed = GraphLinear(len(columns), settings.hidden, bias=False)
        self.width = _get_output_width(settings)

    @classmethod
    def estimate_memory(cls, settings: Settings, graph: Graph, values_per_node: int) -> float:
        node_bytes = 4 * graph.node_count * (3 * _get_output_width(settings) + 3 * values_per_node)
        pair_bytes = 64 * estimate_two_hop_pair_count(graph.adjacency)
        return node_bytes + pair_bytes

    def build_propagation_matrices(self, graph: Graph) -> list[sparse.csr_array]:
        one_hop = graph.adjacency
        two_hops = build_two_hop_matrix(one_hop) - one_hop
        return [normalize_symmetrically(one_hop), normalize_symmetrically(two_hops)]

    def forward(self, batch: Batch, losses: list[Tensor]) -> Tensor:
        r = self.embed(batch.x).relu()
        representations = []
        for one_hop, two_hops in zip(batch.hops[::2], batch.hops[1::2], strict=True):
            representations.append(batch.select_targets(r))
            r = torch.cat([one_hop.sum(r), two_hops.sum(r)], dim=1)
        representations.append(r)
        return dropout(torch.cat(representations, dim=1), self.effective_dropout)


def _get_output_width(settings: Settings) -> int:
    return (2 ** (settings.layers + 1) - 1) * settings.hidden
