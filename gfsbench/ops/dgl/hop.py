"""A `Hop` that calls DGL's sparse operators."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from gfsbench.ops.dgl.library import dgl
from gfsbench.ops.hop import Hop


class DglHop(Hop):
    @cached_property
    def block(self) -> Any:
        edges = (self.incoming.indices, self.incoming.row_indices)
        return dgl.create_block(edges, num_src_nodes=self.sources, num_dst_nodes=self.targets)

    def _sum(self, x: Tensor, weights: Tensor) -> Tensor:
        slices = x.unflatten(1, (weights.shape[1], -1))
        return self._run_operator(dgl.ops.u_mul_e_sum, slices, weights[..., None]).flatten(1)

    def _pair_sums(self, target: Tensor, source: Tensor) -> Tensor:
        return self._run_operator(dgl.ops.u_add_v, source, target)

    def _pair_dots(self, target: Tensor, source: Tensor, head_count: int) -> Tensor:
        source_heads = source.unflatten(1, (head_count, -1))
        target_heads = target.unflatten(1, (head_count, -1))
        return self._run_operator(dgl.ops.u_dot_v, source_heads, target_heads).flatten(1)

    def _softmax(self, scores: Tensor) -> Tensor:
        return self._run_operator(dgl.ops.edge_softmax, scores)

    def _run_operator(self, operator: Callable[..., Tensor], *operands: Tensor) -> Tensor:
        with torch.autocast("cuda", enabled=False):  # else DGL lowers the operands' precision
            return operator(self.block, *(x.contiguous() for x in operands))
