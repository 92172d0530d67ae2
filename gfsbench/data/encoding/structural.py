"""Features that are computed from the edges, for a graph without features of its own.

Each has the same meaning on any graph, so a saved model can compute them on a new one.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.data.raw import ColumnBlock

_DEGREE_NAME = "(log degree)"
_DAMPING_FACTOR, _PAGERANK_ITERATION_COUNT = 0.85, 20


def has_structural_features(feature_names: Sequence[str]) -> bool:
    """Return whether `feature_names` are those of `compute_structural_features`."""
    return len(feature_names) > 0 and feature_names[0] == _DEGREE_NAME


def compute_structural_features(
    adjacency: sparse.csr_array,
    links: sparse.csr_array | None,
    is_weighted: bool,
    is_directed: bool,
) -> ColumnBlock:
    """Return the block [N, 8 to 12] from these fields of a `Dataset`. log is log(1 + x)."""
    from gfsbench.data.encoding.triangles import count_triangles  # importing Numba is slow

    degrees = np.diff(adjacency.indptr).astype(np.float64)
    triangle_counts = count_triangles(adjacency)
    columns = compute_degree_profile(adjacency) | {
        "(log triangles)": np.log1p(triangle_counts),
        "(clustering)": 2 * triangle_counts / (degrees * (degrees - 1)).clip(min=1),
        "(log PageRank)": np.log1p(_compute_pagerank(adjacency)),
    }
    if links is not None and is_directed:
        columns["(log in-degree)"] = np.log1p(np.diff(links.indptr))
        columns["(log out-degree)"] = np.log1p(np.bincount(links.indices, minlength=len(degrees)))
    if links is not None and is_weighted:
        columns["(log incoming weight)"] = np.log1p(links.sum(axis=1))
    if links is not None and is_weighted and is_directed:
        columns["(log outgoing weight)"] = np.log1p(links.sum(axis=0))
    values = np.column_stack(list(columns.values())).astype(np.float32)
    return ColumnBlock("structural features", values, list(columns))


def compute_degree_profile(adjacency: sparse.csr_array) -> dict[str, NDArray[np.float64]]:
    """Return the local degree profile (Cai and Wang, 2018), by name. Each value is [N].

    It is log(1 + degree), and its minimum, maximum, mean and standard deviation over the
    neighbours. All are 0 for an isolated node.
    """
    degrees = np.diff(adjacency.indptr)
    log_degrees = np.log1p(degrees)
    neighbor_values, is_connected = log_degrees[adjacency.indices], degrees > 0

    def reduce_neighbors(operation: np.ufunc, values: NDArray) -> NDArray[np.float64]:
        result = np.zeros(len(degrees))
        result[is_connected] = operation.reduceat(values, adjacency.indptr[:-1][is_connected])
        return result

    minima = reduce_neighbors(np.minimum, neighbor_values)
    excess = neighbor_values - np.repeat(minima, degrees)  # exactly 0 for equal degrees
    mean_excess = reduce_neighbors(np.add, excess) / degrees.clip(min=1)
    variances = reduce_neighbors(np.add, excess**2) / degrees.clip(min=1) - mean_excess**2
    return {
        _DEGREE_NAME: log_degrees,
        "(neighbours' min log degree)": minima,
        "(neighbours' max log degree)": reduce_neighbors(np.maximum, neighbor_values),
        "(neighbours' mean log degree)": minima + mean_excess,
        "(neighbours' std log degree)": np.sqrt(variances.clip(min=0)),
    }


def _compute_pagerank(adjacency: sparse.csr_array) -> NDArray[np.float64]:
    """Return N × PageRank [N]: r ← 0.15 + 0.85 · A D⁻¹ r. An isolated node has 0.15."""
    inverse_degrees = 1 / np.diff(adjacency.indptr).clip(min=1)
    matrix, ranks = adjacency.astype(np.float64), np.ones(adjacency.shape[0])
    for _ in range(_PAGERANK_ITERATION_COUNT):
        ranks = 1 - _DAMPING_FACTOR + _DAMPING_FACTOR * (matrix @ (ranks * inverse_degrees))
    return ranks
