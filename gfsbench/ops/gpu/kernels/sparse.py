"""Sums over edge lists, and scores on edges. A row of x is HEAD_COUNT slices of DEPTH columns.

The index arrays are those of `CsrIndex`, and the tables those of `RowChunks`.
"""

import triton
import triton.language as tl


@triton.jit
def load_chunk(table: tl.tensor) -> tuple:
    """Return the start, the end and the CSR row index in this program's row of `table`."""
    row = table + 3 * tl.program_id(0).to(tl.int64)
    return tl.load(row), tl.load(row + 1), tl.load(row + 2).to(tl.int64)


@triton.jit(do_not_specialize=["hub_chunk_count"])
def compute_weighted_sum(
    table: tl.tensor,
    indices: tl.tensor,
    edge_ids: tl.tensor,
    weights: tl.tensor,
    x: tl.tensor,
    out: tl.tensor,
    partial: tl.tensor,
    hub_chunk_count: tl.tensor,
    HEAD_COUNT: tl.constexpr,
    DEPTH: tl.constexpr,
    EDGE_BLOCK: tl.constexpr,
    HEAD_BLOCK: tl.constexpr,
    DEPTH_BLOCK: tl.constexpr,
) -> None:
    """out_i = Σ_j w_ij·x_j, or Σ_j x_j without weights. A hub's chunk writes to `partial`.

    The grid is (chunks, blocks of heads, blocks of depth), and a tile is [edges, heads, depth].
    """
    start, end, row_index = load_chunk(table)
    head = tl.program_id(1) * HEAD_BLOCK + tl.arange(0, HEAD_BLOCK)[None, :, None]
    depth = tl.program_id(2) * DEPTH_BLOCK + tl.arange(0, DEPTH_BLOCK)[None, None, :]
    column = head * DEPTH + depth
    is_column = (head < HEAD_COUNT) & (depth < DEPTH)

    sums = tl.zeros((EDGE_BLOCK, HEAD_BLOCK, DEPTH_BLOCK), tl.float32)
    while start < end:
        offset = start + tl.arange(0, EDGE_BLOCK)[:, None, None]
        is_edge = offset < end
        column_index = tl.load(indices + offset, is_edge, 0).to(tl.int64)
        terms = tl.load(x + column_index * (HEAD_COUNT * DEPTH) + column, is_edge & is_column, 0.0)
        terms = terms.to(tl.float32)
        if weights is not None:
            edge = tl.load(edge_ids + offset, is_edge, 0).to(tl.int64)
            terms *= tl.load(weights + edge * HEAD_COUNT + head, is_edge & (head < HEAD_COUNT), 0.0)
        sums += terms
        start += EDGE_BLOCK
    total = tl.sum(sums, 0, keep_dims=True)

    chunk = tl.program_id(0).to(tl.int64)
    if chunk < hub_chunk_count:
        tl.store(partial + chunk * (HEAD_COUNT * DEPTH) + column, total, is_column)
    else:
        tl.store(out + row_index * (HEAD_COUNT * DEPTH) + column, total, is_column)


@triton.jit(do_not_specialize=["edge_count"])
def compute_dots(
    rows: tl.tensor,
    indices: tl.tensor,
    edge_ids: tl.tensor,
    row_values: tl.tensor,
    x: tl.tensor,
    out: tl.tensor,
    edge_count: tl.tensor,
    HEAD_COUNT: tl.constexpr,
    DEPTH: tl.constexpr,
    EDGE_BLOCK: tl.constexpr,
    HEAD_BLOCK: tl.constexpr,
    DEPTH_BLOCK: tl.constexpr,
) -> None:
    """out_ij = r_i · x_j for each head, where r is `row_values`.

    The grid is (blocks of edges, blocks of heads).
    """
    offset = tl.program_id(0) * EDGE_BLOCK + tl.arange(0, EDGE_BLOCK)[:, None, None]
    head = tl.program_id(1) * HEAD_BLOCK + tl.arange(0, HEAD_BLOCK)[None, :, None]
    is_edge = offset < edge_count
    is_score = is_edge & (head < HEAD_COUNT)
    row_pointer = row_values + tl.load(rows + offset, is_edge, 0).to(tl.int64) * (
        HEAD_COUNT * DEPTH
    )
    column_pointer = x + tl.load(indices + offset, is_edge, 0).to(tl.int64) * (HEAD_COUNT * DEPTH)

    products = tl.zeros((EDGE_BLOCK, HEAD_BLOCK, DEPTH_BLOCK), tl.float32)
    for first_depth in range(0, DEPTH, DEPTH_BLOCK):
        depth = first_depth + tl.arange(0, DEPTH_BLOCK)[None, None, :]
        column = head * DEPTH + depth
        in_bounds = is_score & (depth < DEPTH)
        row_terms = tl.load(row_pointer + column, in_bounds, 0.0).to(tl.float32)
        column_terms = tl.load(column_pointer + column, in_bounds, 0.0).to(tl.float32)
        products += row_terms * column_terms

    edge = tl.load(edge_ids + offset, is_edge, 0).to(tl.int64)
    tl.store(out + edge * HEAD_COUNT + head, tl.sum(products, 2, keep_dims=True), is_score)


@triton.jit(do_not_specialize=["edge_count"])
def compute_pair_sums(
    rows: tl.tensor,
    indices: tl.tensor,
    row_values: tl.tensor,
    x: tl.tensor,
    out: tl.tensor,
    edge_count: tl.tensor,
    HEAD_COUNT: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """out_ij = r_i + x_j, where r is `row_values`. `out` is [E, HEAD_COUNT]."""
    element = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    offset, head = element // HEAD_COUNT, element % HEAD_COUNT
    is_edge = offset < edge_count
    row_index = tl.load(rows + offset, is_edge, 0).to(tl.int64)
    column_index = tl.load(indices + offset, is_edge, 0).to(tl.int64)
    row_terms = tl.load(row_values + row_index * HEAD_COUNT + head, is_edge, 0.0)
    column_terms = tl.load(x + column_index * HEAD_COUNT + head, is_edge, 0.0)
    tl.store(out + element, row_terms + column_terms, is_edge)
