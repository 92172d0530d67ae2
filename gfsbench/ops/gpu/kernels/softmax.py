"""The softmax over each CSR row's edges, and its gradient, for float32 values [E, HEAD_COUNT].

The grid is (chunks, blocks of heads), and a tile is [edges, heads]. Each kernel needs a sum over
a whole row. For the hubs, a launch before it leaves one row for each chunk, and the kernel sums
those rows in place of the edges.
"""

import triton
import triton.language as tl

from gfsbench.ops.gpu.kernels.sparse import load_chunk

_FLOAT32_MIN = tl.constexpr(-3.4028234663852886e38)  # with −∞, exp(maximum − maximum) would be NaN


@triton.jit
def _get_head_indices(HEAD_BLOCK: tl.constexpr) -> tl.tensor:
    return tl.program_id(1) * HEAD_BLOCK + tl.arange(0, HEAD_BLOCK)[None, :]


@triton.jit
def _get_tile_offsets(
    start: tl.tensor,
    end: tl.tensor,
    head: tl.tensor,
    HEAD_COUNT: tl.constexpr,
    ROW_BLOCK: tl.constexpr,
) -> tuple:
    """Return the offsets of ROW_BLOCK rows from `start`, and their bounds mask."""
    row = start + tl.arange(0, ROW_BLOCK)[:, None]
    return row.to(tl.int64) * HEAD_COUNT + head, (row < end) & (head < HEAD_COUNT)


@triton.jit
def _sum_exps(
    scores: tl.tensor,
    factors: tl.tensor,
    start: tl.tensor,
    end: tl.tensor,
    head: tl.tensor,
    HEAD_COUNT: tl.constexpr,
    ROW_BLOCK: tl.constexpr,
) -> tuple:
    """Return maximum = max score and Σ factor·exp(score − maximum). `factors` may be None."""
    maximum = tl.full(head.shape, _FLOAT32_MIN, tl.float32)
    total = tl.zeros(head.shape, tl.float32)
    while start < end:
        offset, in_bounds = _get_tile_offsets(start, end, head, HEAD_COUNT, ROW_BLOCK)
        values = tl.load(scores + offset, in_bounds, -float("inf"))
        new_maximum = tl.maximum(maximum, tl.max(values, 0, keep_dims=True))
        terms = tl.exp(values - new_maximum)
        if factors is not None:
            terms *= tl.load(factors + offset, in_bounds, 0.0)
        total = total * tl.exp(maximum - new_maximum) + tl.sum(terms, 0, keep_dims=True)
        maximum = new_maximum
        start += ROW_BLOCK
    return maximum, total


@triton.jit
def _sum_products(
    values: tl.tensor,
    factors: tl.tensor,
    start: tl.tensor,
    end: tl.tensor,
    head: tl.tensor,
    HEAD_COUNT: tl.constexpr,
    ROW_BLOCK: tl.constexpr,
) -> tl.tensor:
    """Return Σ factor·value. `factors` may be None."""
    total = tl.zeros(head.shape, tl.float32)
    while start < end:
        offset, in_bounds = _get_tile_offsets(start, end, head, HEAD_COUNT, ROW_BLOCK)
        terms = tl.load(values + offset, in_bounds, 0.0)
        if factors is not None:
            terms *= tl.load(factors + offset, in_bounds, 0.0)
        total += tl.sum(terms, 0, keep_dims=True)
        start += ROW_BLOCK
    return total


@triton.jit
def sum_chunk_exps(
    table: tl.tensor,
    scores: tl.tensor,
    maxima: tl.tensor,
    totals: tl.tensor,
    HEAD_COUNT: tl.constexpr,
    EDGE_BLOCK: tl.constexpr,
    HEAD_BLOCK: tl.constexpr,
) -> None:
    """Store each chunk's maximum score, and its Σ exp(score − maximum)."""
    start, end, _ = load_chunk(table)
    head = _get_head_indices(HEAD_BLOCK)
    maximum, total = _sum_exps(scores, None, start, end, head, HEAD_COUNT, EDGE_BLOCK)
    offset = tl.program_id(0).to(tl.int64) * HEAD_COUNT + head
    tl.store(maxima + offset, maximum, head < HEAD_COUNT)
    tl.store(totals + offset, total, head < HEAD_COUNT)


@triton.jit(do_not_specialize=["hub_chunk_count"])
def forward(
    table: tl.tensor,
    chunk_hubs: tl.tensor,
    scores: tl.tensor,
    maxima: tl.tensor,
    totals: tl.tensor,
    out: tl.tensor,
    hub_chunk_count: tl.tensor,
    HEAD_COUNT: tl.constexpr,
    EDGE_BLOCK: tl.constexpr,
    HEAD_BLOCK: tl.constexpr,
) -> None:
    """out_ij = exp(s_ij) / Σ_k exp(s_ik). `maxima` and `totals` come from `sum_chunk_exps`."""
    start, end, _ = load_chunk(table)
    head = _get_head_indices(HEAD_BLOCK)
    if tl.program_id(0) < hub_chunk_count:
        first, last, _ = load_chunk(chunk_hubs)
        maximum, total = _sum_exps(maxima, totals, first, last, head, HEAD_COUNT, EDGE_BLOCK)
    else:
        maximum, total = _sum_exps(scores, None, start, end, head, HEAD_COUNT, EDGE_BLOCK)
    while start < end:
        offset, in_bounds = _get_tile_offsets(start, end, head, HEAD_COUNT, EDGE_BLOCK)
        values = tl.load(scores + offset, in_bounds, -float("inf"))
        tl.store(out + offset, tl.exp(values - maximum) / total, in_bounds)
        start += EDGE_BLOCK


@triton.jit
def sum_chunk_products(
    table: tl.tensor,
    weights: tl.tensor,
    grad: tl.tensor,
    totals: tl.tensor,
    HEAD_COUNT: tl.constexpr,
    EDGE_BLOCK: tl.constexpr,
    HEAD_BLOCK: tl.constexpr,
) -> None:
    """Store each chunk's Σ weight·grad."""
    start, end, _ = load_chunk(table)
    head = _get_head_indices(HEAD_BLOCK)
    total = _sum_products(weights, grad, start, end, head, HEAD_COUNT, EDGE_BLOCK)
    tl.store(totals + tl.program_id(0).to(tl.int64) * HEAD_COUNT + head, total, head < HEAD_COUNT)


@triton.jit(do_not_specialize=["hub_chunk_count"])
def backward(
    table: tl.tensor,
    chunk_hubs: tl.tensor,
    weights: tl.tensor,
    grad: tl.tensor,
    totals: tl.tensor,
    out: tl.tensor,
    hub_chunk_count: tl.tensor,
    HEAD_COUNT: tl.constexpr,
    EDGE_BLOCK: tl.constexpr,
    HEAD_BLOCK: tl.constexpr,
) -> None:
    """out_ij = w_ij·(g_ij − Σ_k w_ik·g_ik). `totals` come from `sum_chunk_products`."""
    start, end, _ = load_chunk(table)
    head = _get_head_indices(HEAD_BLOCK)
    if tl.program_id(0) < hub_chunk_count:
        first, last, _ = load_chunk(chunk_hubs)
        total = _sum_products(totals, None, first, last, head, HEAD_COUNT, EDGE_BLOCK)
    else:
        total = _sum_products(weights, grad, start, end, head, HEAD_COUNT, EDGE_BLOCK)
    while start < end:
        offset, in_bounds = _get_tile_offsets(start, end, head, HEAD_COUNT, EDGE_BLOCK)
        centred = tl.load(grad + offset, in_bounds, 0.0) - total
        tl.store(out + offset, tl.load(weights + offset, in_bounds, 0.0) * centred, in_bounds)
        start += EDGE_BLOCK
