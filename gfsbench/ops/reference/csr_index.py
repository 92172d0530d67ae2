"""A graph's CSR index, and the sparse primitives of the graph operations and their gradients.

These use standard torch operations on any device, with no atomic add, host synchronization or
E × width intermediate. The CPU's and the GPU's kernels must agree with them.
"""

from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding_bag


class CsrIndex:
    """The sparsity pattern of a matrix [R, C] with E edges, in CSR format.

    In the methods, `row_values` is [R, W], `x` is [C, W] and edge values are [E, H], for H heads.
    `sddmm`, `add_pairs` and the softmax require edge_ids[p] = p.

    Args:
        indptr: [R + 1]. Row i has the entries p from indptr[i] to indptr[i + 1].
        indices: [E], the column j of each entry.
        edge_ids: [E], each entry's index into the arrays of edge values.
        device: The device of the index tensors.
    """

    def __init__(
        self, indptr: NDArray, indices: NDArray, edge_ids: NDArray, device: torch.device
    ) -> None:
        self.row_count = len(indptr) - 1
        self.edge_count = len(edge_ids)
        self._device = device
        self._indptr = np.asarray(indptr, dtype=np.int32)
        self._indices = np.asarray(indices, dtype=np.int32)
        self._edge_ids = np.asarray(edge_ids, dtype=np.int32)
        self.indptr = torch.from_numpy(self._indptr).to(device)
        self.indices = torch.from_numpy(self._indices).to(device)
        self.edge_ids = torch.from_numpy(self._edge_ids).to(device)

    @cached_property
    def row_indices(self) -> Tensor:
        """[E], the row i of each entry."""
        rows = np.repeat(np.arange(self.row_count, dtype=np.int32), np.diff(self._indptr))
        return torch.from_numpy(rows).to(self._device)

    def spmm(self, weights: Tensor, x: Tensor) -> Tensor:
        """Return Σ_j w_ij·x_j for each head (sparse-dense matmul): [R, W]."""
        weights_by_head = weights.index_select(0, self.edge_ids).T.contiguous()
        sums = []
        for head_weights, head_x in zip(
            weights_by_head, x.chunk(len(weights_by_head), dim=1), strict=True
        ):
            sums.append(self._reduce_rows(head_x, self.indices, "sum", head_weights))
        return torch.cat(sums, dim=1) if len(sums) > 1 else sums[0]

    def spmm_and_sddmm(
        self, weights: Tensor, x: Tensor, row_values: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return `spmm` and `sddmm`, for `edge_ids` in any order."""
        products = torch.empty_like(weights)
        products[self.edge_ids] = self.sddmm(row_values, x, weights.shape[1])
        return self.spmm(weights, x), products

    def sddmm(self, row_values: Tensor, x: Tensor, head_count: int) -> Tensor:
        """Return row_values_i · x_j for each edge and head (sampled dense-dense matmul): [E, H]."""
        # The gradient of `embedding_bag` for its weights is exactly this sampled product.
        sampled_matmul = torch.ops.aten._embedding_bag_per_sample_weights_backward
        products = []
        for head_rows, head_x in zip(
            row_values.chunk(head_count, dim=1), x.chunk(head_count, dim=1), strict=True
        ):
            products.append(
                sampled_matmul(
                    head_rows, head_x, self.indices, self.indptr[:-1], self.row_indices, 0
                )
            )
        return torch.stack(products, dim=1)

    def gather_max(self, x: Tensor) -> Tensor:
        """Return max_j x_j, or 0 for an empty row: [R, W]."""
        return self._reduce_rows(x, self.indices, "max")

    def add_pairs(self, row_values: Tensor, x: Tensor) -> Tensor:
        """Return row_values_i + x_j for each edge: [E, W]."""
        return self._expand_to_edges(row_values) + x.index_select(0, self.indices)

    def segment_sum(self, values: Tensor) -> Tensor:
        """Return Σ_j values_ij: [R, H]."""
        return self._reduce_rows(values, self.edge_ids, "sum")

    def softmax(self, scores: Tensor) -> Tensor:
        """Return exp(s_ij) / Σ_k exp(s_ik): [E, H]."""
        max_scores = self._reduce_rows(scores, self.edge_ids, "max")
        exps = (scores - self._expand_to_edges(max_scores)).exp()
        return exps / self._expand_to_edges(self.segment_sum(exps))

    def softmax_backward(self, weights: Tensor, grad: Tensor) -> Tensor:
        """Return w_ij·(g_ij − Σ_k w_ik·g_ik), where `weights` is the softmax's output: [E, H]."""
        return weights * (grad - self._expand_to_edges(self.segment_sum(weights * grad)))

    def _expand_to_edges(self, row_values: Tensor) -> Tensor:
        """Repeat each row's value for each of its edges: [R, W] → [E, W]."""
        return row_values.index_select(0, self.row_indices)

    def _reduce_rows(
        self, x: Tensor, index: Tensor, mode: str, weights: Tensor | None = None
    ) -> Tensor:
        """Reduce x[index[p]] over each row's entries p. `mode` is "sum" or "max"."""
        return embedding_bag(
            index, x, self.indptr, mode=mode, per_sample_weights=weights, include_last_offset=True
        )
