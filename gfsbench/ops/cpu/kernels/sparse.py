"""Kernels over a `CsrIndex`, which documents their equations and shapes.

Multiplying a vector of `head_count` values by a row of `width` values scales each head's slice.
One thread sums a whole row, in a fixed order. The unit of parallel work is a chunk: a range of
rows, chosen so that all chunks have about the same edge count.
"""

from collections.abc import Callable

import numpy as np
from numba import prange
from numpy.typing import NDArray as Array

from gfsbench.ops.cpu.kernels.compile import Kernel, jit_inline, jit_kernel, specialize_kernel
from gfsbench.ops.cpu.kernels.vector import exp, load, prefetch, store, sum_slices, zeros
from gfsbench.ops.cpu.processor import LANE_COUNT, REGISTER_COUNT

CsrArrays = tuple[Array, Array, Array, Array]  # indptr, indices, edge_ids, chunk_offsets
TILE_WIDTH = 32
_PREFETCH_DISTANCE = 8  # edges; about the latency of a cache miss


@jit_inline
def _peek_ahead(values: Array, p: int) -> int:
    return values[min(np.uint64(p + _PREFETCH_DISTANCE), np.uint64(len(values) - 1))]


def _make_strip_spmm(strip_width: int) -> Callable[..., None]:
    """Return an SpMM of the columns from `column` on, by strips of `strip_width`, then narrower."""
    sum_narrower_strips = _make_strip_spmm(strip_width // 2) if strip_width > 1 else None

    @jit_inline
    def sum_strips(
        csr: CsrArrays, weights: Array, x: Array, out: Array, chunk: int, column: int
    ) -> None:
        indptr, indices, edge_ids, chunk_offsets = csr
        width = x.shape[1]
        while strip_width <= width and width - column > strip_width // 2:
            column = min(column, width - strip_width)  # the last strip may overlap the one before
            for i in range(chunk_offsets[chunk], chunk_offsets[chunk + 1]):
                total = zeros(strip_width)
                for p in range(indptr[i], indptr[i + 1]):
                    prefetch(x, (_peek_ahead(indices, p), column), strip_width)
                    weight = load(weights, edge_ids[p], 1)
                    total = total + weight * load(x, (indices[p], column), strip_width)
                store(out, (i, column), total)
            column += strip_width
        if strip_width > 1:
            sum_narrower_strips(csr, weights, x, out, chunk, column)  # type: ignore[misc]

    return sum_strips


# A strip's sums stay in registers.
_sum_all_strips = _make_strip_spmm(LANE_COUNT * REGISTER_COUNT // 2)


@jit_kernel
def spmm(csr: CsrArrays, weights: Array, x: Array, out: Array) -> None:
    """Compute out_i = Σ_j w_ij·x_j, for one head and any width."""
    indptr, indices, edge_ids, chunk_offsets = csr
    for chunk in prange(len(chunk_offsets) - 1):
        arrays = indptr, indices, edge_ids, chunk_offsets
        _sum_all_strips(arrays, weights, x, out, np.int64(chunk), np.int64(0))


@jit_kernel
def gather_weights(csr: CsrArrays, weights: Array, out: Array) -> None:
    edge_ids = csr[2]
    for p in prange(len(edge_ids)):
        out[p, 0] = weights[edge_ids[p], 0]


@jit_kernel
def spmm_tiled(csr: CsrArrays, weights: Array, x: Array, packed: Array, out: Array) -> None:
    """Compute `spmm` on `TILE_WIDTH` columns at a time, with `weights` from `gather_weights`.

    A job is one chunk of one tile, and each thread takes an equal range of jobs. It copies the
    current tile to its slice of `packed` [thread_count, len(x), TILE_WIDTH], which stays in cache.
    """
    indptr, indices, _, chunk_offsets = csr
    thread_count, chunk_count = len(packed), len(chunk_offsets) - 1
    job_count = x.shape[1] // TILE_WIDTH * chunk_count
    for thread in prange(thread_count):
        tile = packed[thread]
        first_job = np.int64(thread) * job_count // thread_count
        for job in range(first_job, np.int64(thread + 1) * job_count // thread_count):
            column, chunk = job // chunk_count * TILE_WIDTH, job % chunk_count
            if job == first_job or chunk == 0:
                for j in range(len(x)):
                    store(tile, j, load(x, (j, column), TILE_WIDTH))
            for i in range(chunk_offsets[chunk], chunk_offsets[chunk + 1]):
                total = zeros(TILE_WIDTH)
                for p in range(indptr[i], indptr[i + 1]):
                    total = total + load(weights, p, 1) * load(tile, indices[p], TILE_WIDTH)
                store(out, (i, column), total)


@specialize_kernel
def compile_spmm_sddmm(width: int, head_count: int) -> Kernel:
    """Return a kernel for sums_i = Σ_j w_ij·x_j and dots_ij = row_values_i·x_j, for each head.

    It reads each x_j once, and skips an output that has no rows. The three loops share a kernel
    because each width is compiled separately, and a compilation has a large fixed cost.
    """

    def kernel(
        csr: CsrArrays, weights: Array, x: Array, row_values: Array, sums: Array, dots: Array
    ) -> None:
        indptr, indices, edge_ids, chunk_offsets = csr
        for chunk in prange(len(chunk_offsets) - 1):
            for i in range(chunk_offsets[chunk], chunk_offsets[chunk + 1]):
                total = zeros(width)
                if len(row_values) == 0:
                    for p in range(indptr[i], indptr[i + 1]):
                        prefetch(x, _peek_ahead(indices, p), width)
                        weight = load(weights, edge_ids[p], head_count)
                        total = total + weight * load(x, indices[p], width)
                    store(sums, i, total)
                elif len(sums) == 0:
                    row_vector = load(row_values, i, width)
                    for p in range(indptr[i], indptr[i + 1]):
                        prefetch(x, _peek_ahead(indices, p), width)
                        products = row_vector * load(x, indices[p], width)
                        store(dots, edge_ids[p], sum_slices(products, head_count))
                else:
                    for p in range(indptr[i], indptr[i + 1]):
                        prefetch(x, _peek_ahead(indices, p), width)
                        prefetch(weights, _peek_ahead(edge_ids, p), head_count)
                        prefetch(dots, _peek_ahead(edge_ids, p), head_count)
                        column_vector = load(x, indices[p], width)
                        total = total + load(weights, edge_ids[p], head_count) * column_vector
                        store(
                            dots,
                            edge_ids[p],
                            sum_slices(load(row_values, i, width) * column_vector, head_count),
                        )
                    store(sums, i, total)

    return kernel


@specialize_kernel
def compile_add_pairs(head_count: int) -> Kernel:
    def kernel(csr: CsrArrays, row_values: Array, x: Array, out: Array) -> None:
        indptr, indices, edge_ids, chunk_offsets = csr
        for chunk in prange(len(chunk_offsets) - 1):
            for i in range(chunk_offsets[chunk], chunk_offsets[chunk + 1]):
                for p in range(indptr[i], indptr[i + 1]):
                    store(
                        out,
                        edge_ids[p],
                        load(row_values, i, head_count) + load(x, indices[p], head_count),
                    )

    return kernel


@specialize_kernel
def compile_segment_sum(head_count: int) -> Kernel:
    def kernel(csr: CsrArrays, values: Array, out: Array) -> None:
        indptr, _, edge_ids, chunk_offsets = csr
        for chunk in prange(len(chunk_offsets) - 1):
            for i in range(chunk_offsets[chunk], chunk_offsets[chunk + 1]):
                total = zeros(head_count)
                for p in range(indptr[i], indptr[i + 1]):
                    total = total + load(values, edge_ids[p], head_count)
                store(out, i, total)

    return kernel


@specialize_kernel
def compile_softmax(head_count: int) -> Kernel:
    def kernel(csr: CsrArrays, scores: Array, out: Array) -> None:
        indptr, _, edge_ids, chunk_offsets = csr
        for chunk in prange(len(chunk_offsets) - 1):
            for i in range(chunk_offsets[chunk], chunk_offsets[chunk + 1]):
                max_score = zeros(head_count) - 3e38
                for p in range(indptr[i], indptr[i + 1]):
                    max_score = max(max_score, load(scores, edge_ids[p], head_count))
                total = zeros(head_count)
                for p in range(indptr[i], indptr[i + 1]):
                    weight = exp(load(scores, edge_ids[p], head_count) - max_score)
                    store(out, edge_ids[p], weight)
                    total = total + weight
                scale = 1 / total
                for p in range(indptr[i], indptr[i + 1]):
                    store(out, edge_ids[p], load(out, edge_ids[p], head_count) * scale)

    return kernel


@specialize_kernel
def compile_softmax_backward(head_count: int) -> Kernel:
    def kernel(csr: CsrArrays, weights: Array, grad: Array, out: Array) -> None:
        indptr, _, edge_ids, chunk_offsets = csr
        for chunk in prange(len(chunk_offsets) - 1):
            for i in range(chunk_offsets[chunk], chunk_offsets[chunk + 1]):
                mean = zeros(head_count)
                for p in range(indptr[i], indptr[i + 1]):
                    mean = mean + load(weights, edge_ids[p], head_count) * load(
                        grad, edge_ids[p], head_count
                    )
                for p in range(indptr[i], indptr[i + 1]):
                    centered_grad = load(grad, edge_ids[p], head_count) - mean
                    store(out, edge_ids[p], load(weights, edge_ids[p], head_count) * centered_grad)

    return kernel
