"""SimRank (Jeh and Widom, 2002): two nodes are similar if their neighbours are similar.

From S = I, repeat S ← c·W S Wᵀ with W = D⁻¹A, and set the diagonal to 1. The scores converge from
below at rate c. The exact and the pruned method both return each row's largest entries.
"""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.data.preprocessing.adjacency import normalize_rows
from gfsbench.utils.jit import compile_cached
from gfsbench.utils.storage import get_cached_array

DECAY = 0.6  # c
TOP_K = 32  # scores per row of the result
TOLERANCE = 1e-4  # of the exact method
ITERATION_COUNT, ROW_CAPACITY, MIN_SCORE = 10, 128, 5e-4  # of the pruned method
_MAX_EXACT_NODE_COUNT = 8192
_MAX_EXACT_COST = 10**9  # nodes × stored edges
_BLOCK_HEIGHT = 64  # rows per thread job
_REVISION = 1  # increment when the scores change, to invalidate the cache
_ENTRY = np.dtype([("node", np.int32), ("score", np.float32)])


def compute_simrank(adjacency: sparse.csr_array, thread_count: int = 1) -> sparse.csr_array:
    """Return [N, N]: the `TOP_K` largest SimRank scores of each node, including the diagonal 1.

    The scores are exact for a small `adjacency` [N, N], else pruned. They are cached by content.
    """
    node_count = adjacency.shape[0]
    content_hash = hashlib.sha256(adjacency.indptr.astype("<i8").data)
    content_hash.update(adjacency.indices.astype("<i8").data)
    is_small = node_count <= _MAX_EXACT_NODE_COUNT and node_count * adjacency.nnz <= _MAX_EXACT_COST
    method = compute_exact_simrank if is_small else compute_pruned_simrank
    key = _REVISION, content_hash.hexdigest()
    return to_sparse_matrix(
        get_cached_array("simrank", key, lambda: method(adjacency, TOP_K, thread_count))
    )


def to_sparse_matrix(entries: NDArray) -> sparse.csr_array:
    """Return (node, score) `entries` [N, top_k] as a sparse matrix [N, N]."""
    rows, slots = np.nonzero(entries["score"])
    nonzero = entries[rows, slots]
    return sparse.csr_array((nonzero["score"], (rows, nonzero["node"])), shape=(len(entries),) * 2)


def compute_exact_simrank(adjacency: sparse.csr_array, top_k: int, thread_count: int) -> NDArray:
    """Return entries [N, top_k] within `TOLERANCE` of the limit, using two dense N × N matrices."""
    node_count = adjacency.shape[0]
    transition = normalize_rows(adjacency).astype(np.float32)
    blocks = {
        start: DECAY * transition[start : start + _BLOCK_HEIGHT]
        for start in range(0, node_count, _BLOCK_HEIGHT)
    }
    scores = np.eye(node_count, dtype=np.float32)
    updated = np.empty_like(scores)

    def update_block(start: int) -> float:
        rows = updated[start : start + _BLOCK_HEIGHT]
        rows[:] = (transition @ (blocks[start] @ scores).T).T
        np.fill_diagonal(rows[:, start:], 1)
        return (rows - scores[start : start + _BLOCK_HEIGHT]).max()

    change = 1.0
    with ThreadPoolExecutor(thread_count) as pool:
        while change * DECAY / (1 - DECAY) > TOLERANCE:  # bounds the remaining error
            change = max(pool.map(update_block, blocks))
            scores, updated = updated, scores
    entries = np.zeros((node_count, top_k), _ENTRY)
    all_nodes = np.arange(node_count, dtype=np.int32)
    for row, top_entries in zip(scores, entries, strict=True):
        _select_largest(all_nodes, row, top_entries)
    return entries


def compute_pruned_simrank(adjacency: sparse.csr_array, top_k: int, thread_count: int) -> NDArray:
    """Return entries [N, top_k], keeping `ROW_CAPACITY` entries per row between iterations.

    Entries of W·S below ε = `MIN_SCORE` are skipped, so each score is a lower bound. If δ is the
    largest pruned entry, the error is at most c·(δ + ε) / (1 − c) + c^(`ITERATION_COUNT` + 1).
    """
    node_count = adjacency.shape[0]
    entries = np.zeros((node_count, ROW_CAPACITY), _ENTRY)
    entries["node"][:, 0] = np.arange(node_count)  # S = I
    entries["score"][:, 0] = 1
    graph = adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int32)
    shards = [np.arange(start, node_count, thread_count) for start in range(thread_count)]
    with ThreadPoolExecutor(thread_count) as pool:
        for width in [ROW_CAPACITY] * (ITERATION_COUNT - 1) + [top_k]:
            previous, entries = entries, np.zeros((node_count, width), _ENTRY)
            jobs = [pool.submit(_update_rows, *graph, previous, rows, entries) for rows in shards]
            for job in jobs:
                job.result()
    return entries


@compile_cached(nogil=True)
def _update_rows(
    indptr: NDArray, indices: NDArray, previous: NDArray, rows: NDArray, out: NDArray
) -> None:
    """Write one iteration's entries for `rows` to `out`, by two sparse products per row.

    The dense accumulators `ws` and `wsw` hold a row of W·S and of W·S·Wᵀ. Each has a list of its
    nonzero indices, which is appended to without a branch, to avoid branch mispredictions.
    """
    node_count = len(indptr) - 1
    ws, wsw = np.zeros(node_count, np.float32), np.zeros(node_count, np.float32)
    ws_indices, wsw_indices = np.empty(node_count + 1, np.int32), np.empty(node_count + 1, np.int32)
    scores = np.empty(node_count, np.float32)
    inverse_degrees = (1 / np.maximum(np.diff(indptr), 1)).astype(np.float32)
    for u in rows:
        ws_count = 0
        for a in indices[indptr[u] : indptr[u + 1]]:
            for entry in previous[a]:
                if entry.score > 0:
                    ws_indices[ws_count] = entry.node
                    ws_count += ws[entry.node] == 0
                    ws[entry.node] += entry.score
        wsw_indices[0] = u  # the diagonal comes first
        wsw[u] = 1
        wsw_count = 1
        for b in ws_indices[:ws_count]:
            value = ws[b] * inverse_degrees[u]
            ws[b] = 0
            if value >= MIN_SCORE:
                for v in indices[indptr[b] : indptr[b + 1]]:
                    wsw_indices[wsw_count] = v
                    wsw_count += wsw[v] == 0
                    wsw[v] += value
        for index, v in enumerate(wsw_indices[:wsw_count]):
            scores[index] = DECAY * wsw[v] * inverse_degrees[v]
            wsw[v] = 0
        scores[0] = 1
        _select_largest(wsw_indices[:wsw_count], scores[:wsw_count], out[u])


@compile_cached(nogil=True)
def _select_largest(candidates: NDArray, scores: NDArray, top_entries: NDArray) -> None:
    """Insertion-sort the largest `scores` into the zeroed `top_entries`. Ties keep the first."""
    for index, score in enumerate(scores):
        if score > top_entries[-1].score:
            slot = len(top_entries) - 1
            while slot and top_entries[slot - 1].score < score:
                top_entries[slot].node = top_entries[slot - 1].node
                top_entries[slot].score = top_entries[slot - 1].score
                slot -= 1
            top_entries[slot].node, top_entries[slot].score = candidates[index], score
