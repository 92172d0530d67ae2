"""Feature homophily measures (Equations 13 to 16 of the GFS paper), for each feature x.

Each selector returns [M] in at most O((E + N log N)·M) time. Means over nodes exclude isolated
nodes, and 0/0 is 0.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.data.matrix import compute_row_norms
from gfsbench.data.preprocessing.adjacency import normalize_rows
from gfsbench.selection.evidence import Evidence
from gfsbench.utils.jit import compile_cached


def compute_edge_homophily(evidence: Evidence, thread_count: int) -> NDArray:
    """Return the mean over edges of sign(x_u·x_v), the scalar cosine (Jin et al., 2022)."""
    adjacency = evidence.adjacency

    def score_block(x: NDArray) -> NDArray:
        return (np.sign(x) * (adjacency @ np.sign(x))).sum(axis=0) / max(adjacency.nnz, 1)

    return evidence.map_feature_blocks(score_block, thread_count)


def compute_attribute_homophily(evidence: Evidence, thread_count: int) -> NDArray:
    """Return Σ_u x_u·(neighbour mean of x_v) / Σ_u x_u (Yang et al., 2021).

    A feature with negative values is first shifted to a minimum of 0.
    """
    mean_matrix = normalize_rows(evidence.adjacency)

    def score_block(x: NDArray) -> NDArray:
        x = x - x.min(axis=0).clip(max=0)
        total = x.sum(axis=0)
        return (x * (mean_matrix @ x)).sum(axis=0) / np.where(total > 0, total, 1)

    return evidence.map_feature_blocks(score_block, thread_count)


def compute_cosine_similarity(evidence: Evidence, thread_count: int) -> NDArray:
    """Return each feature's term of the mean cosine between neighbours (Chen et al., 2023)."""
    weights = _compute_edge_weights(evidence.adjacency)
    norms = compute_row_norms(evidence.matrix)
    norms = np.where(norms > 0, norms, 1)[:, None]

    def score_block(x: NDArray) -> NDArray:
        normalized = x / norms
        return (normalized * (weights @ normalized)).sum(axis=0)

    return evidence.map_feature_blocks(score_block, thread_count)


def compute_euclidean_similarity(evidence: Evidence, thread_count: int) -> NDArray:
    """Return the mean over u of the neighbour mean of −|x_u − x_v| (Chen et al., 2023)."""
    weights = _compute_edge_weights(evidence.adjacency)

    def score_block(x: NDArray) -> NDArray:
        return -_sum_edge_distances(weights.indptr, weights.indices, weights.data, x)

    return evidence.map_feature_blocks(score_block, thread_count)


def compute_class_controlled_homophily(evidence: Evidence, thread_count: int) -> NDArray:
    """Return class-controlled feature homophily on the T training nodes (Lee et al., 2024).

    Let z = x − its class mean. The score is the mean over u of the neighbour mean of
    d(v, u) − |z_v − z_u|, where d(v, u) = (Σ_w |z_v − z_w| − |z_v − z_u|) / (T − 1).
    """
    train, train_count = evidence.train, len(evidence.train)
    weights = _compute_edge_weights(evidence.adjacency[train][:, train])
    _, classes, class_sizes = np.unique(evidence.labels, return_inverse=True, return_counts=True)
    class_mean = sparse.csr_array((1 / class_sizes[classes], (classes, np.arange(train_count))))
    neighbour_weights = weights.sum(axis=0)
    ranks = np.arange(train_count)  # the number of preceding values in sorted order

    def score_block(x: NDArray) -> NDArray:
        z = x[train] - (class_mean @ x[train])[classes]
        order = np.argsort(z.T, axis=1)
        values = np.take_along_axis(z.T, order, axis=1)
        cumulative = values.cumsum(axis=1)
        # Σ_w |z_v − z_w|, from the sums of the values below z_v and of those above it.
        distance_sums = values * (2 * ranks + 2 - train_count) + cumulative[:, -1:] - 2 * cumulative
        total_distance = (distance_sums * neighbour_weights[order]).sum(axis=1)
        neighbour_distance = _sum_edge_distances(weights.indptr, weights.indices, weights.data, z)
        return (total_distance - neighbour_distance * train_count) / max(train_count - 1, 1)

    return evidence.map_feature_blocks(score_block, thread_count)


def _compute_edge_weights(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Return [N, N]: each edge's weight in a mean over nodes of a mean over neighbours."""
    connected_node_count = np.count_nonzero(np.diff(adjacency.indptr))
    return normalize_rows(adjacency) / max(connected_node_count, 1)


@compile_cached(nogil=True)
def _sum_edge_distances(indptr: NDArray, indices: NDArray, weights: NDArray, x: NDArray) -> NDArray:
    """Return [M]: Σ w_uv·|x_u − x_v| for each column of `x` [N, M], with w in CSR format."""
    totals = np.zeros(x.shape[1])
    for u in range(len(x)):
        for edge in range(indptr[u], indptr[u + 1]):
            for column in range(x.shape[1]):
                totals[column] += weights[edge] * abs(x[u, column] - x[indices[edge], column])
    return totals
