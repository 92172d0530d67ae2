"""Numba kernels over CSR arrays, for the neighbourhood columns."""

import numpy as np
from numpy.typing import NDArray as Array
from scipy import sparse

from gfsbench.utils.jit import compile_cached

CsrPattern = tuple[Array, Array]  # indptr, indices


def get_csr_pattern(matrix: sparse.csr_array) -> CsrPattern:
    """Return the index arrays of `matrix` with fixed dtypes, so that a kernel compiles once."""
    return matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int32, copy=False)


@compile_cached()
def aggregate_features(edges: CsrPattern, weights: Array, x: Array, out: Array) -> None:
    """Write each row's mean, maximum, minimum and, if S is 4, weighted sum of `x` to `out`.

    The sums are in float64. In float32 their rounding depends on the node order, and trees split
    between values that differ only by it.

    Shapes: `edges` [n, N], `weights` [E], `x` [N, W], `out` [n, S, W], which must be zero.
    """
    indptr, indices = edges
    sums, weighted_sums = np.empty(x.shape[1]), np.empty(x.shape[1])
    for row in range(len(out)):
        start, stop = indptr[row], indptr[row + 1]
        if start == stop:
            continue
        maximum, minimum = out[row, 1], out[row, 2]
        maximum[:], minimum[:], sums[:], weighted_sums[:] = -np.inf, np.inf, 0, 0
        for edge in range(start, stop):
            values = x[indices[edge]]
            for column in range(len(values)):
                sums[column] += values[column]
                maximum[column] = max(maximum[column], values[column])
                minimum[column] = min(minimum[column], values[column])
            if out.shape[1] == 4:
                weight = np.float64(weights[edge])
                for column in range(len(values)):
                    weighted_sums[column] += weight * values[column]
        for column in range(len(sums)):
            out[row, 0, column] = sums[column] / (stop - start)
            if out.shape[1] == 4:
                out[row, 3, column] = weighted_sums[column]


@compile_cached()
def sum_two_hop_labels(
    first_hop: CsrPattern,
    second_hop: CsrPattern,
    labels: tuple[Array, Array, Array],
    queries: tuple[Array, Array, Array],
    width: int,
) -> Array:
    """Return [n, width + 1]: the label sums and the count of each node's paths from visible labels.

    `sums[m]` holds the visible labels that are one hop from node m. The hidden range only moves
    forward, so each label is added twice and subtracted once at most: the cost is O(E · width).
    The arithmetic is in integers, so a subtracted label leaves no rounding error.

    Args:
        first_hop: [N, N], from a labelled node to the middle nodes.
        second_hop: [N, N], from a queried node to the middle nodes.
        labels: The nodes, columns and values [K] of the labels. A column of -1 is only counted.
        queries: The nodes [n], and the start and the stop [n] of the range of labels that each
            must not see. Both are non-decreasing.
    """
    label_nodes, columns, values = labels
    nodes, hidden_starts, hidden_stops = queries
    sums = np.zeros((len(first_hop[0]) - 1, width + 1), dtype=np.int64)

    def add_labels(start: int, stop: int, sign: int) -> None:
        indptr, indices = first_hop
        for label in range(start, stop):
            node, column = label_nodes[label], columns[label]
            for edge in range(indptr[node], indptr[node + 1]):
                sums[indices[edge], width] += sign
                if column >= 0:
                    sums[indices[edge], column] += sign * values[label]

    add_labels(0, len(label_nodes), 1)
    out = np.zeros((len(nodes), width + 1), dtype=np.int64)
    indptr, indices = second_hop
    start = stop = 0
    for row, node in enumerate(nodes):
        add_labels(stop, hidden_stops[row], -1)
        add_labels(start, hidden_starts[row], 1)
        start, stop = hidden_starts[row], hidden_stops[row]
        for edge in range(indptr[node], indptr[node + 1]):
            middle = indices[edge]
            for column in range(width + 1):
                out[row, column] += sums[middle, column]
    return out
