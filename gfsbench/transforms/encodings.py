"""Structural and positional encodings of the undirected, unweighted graph A, with degrees D."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh

from gfsbench.data.checksum import compute_checksum
from gfsbench.data.dataset import Dataset
from gfsbench.data.encoding.structural import compute_degree_profile
from gfsbench.data.preprocessing.adjacency import normalize_symmetrically
from gfsbench.errors import InputError
from gfsbench.transforms.columns import append_encoding
from gfsbench.transforms.context import TransformContext
from gfsbench.transforms.random_walks import compute_return_probabilities
from gfsbench.utils.storage import get_cached_array

_EIGENVECTOR_TOLERANCE = 1e-5  # of the residual, relative to the eigenvalue of 2I − L
_MIN_LANCZOS_VECTOR_COUNT = 48


def add_degree_features(dataset: Dataset, context: TransformContext) -> Dataset:
    """Append d = log(1 + degree), and the minimum, maximum and mean of d over the neighbours."""
    degree, minimum, maximum, mean, _ = compute_degree_profile(dataset.adjacency).values()
    values = np.column_stack([degree, minimum, maximum, mean])
    return append_encoding(dataset, "degree", values)


def add_random_walk_encoding(dataset: Dataset, context: TransformContext, steps: int) -> Dataset:
    """Append diag((D⁻¹A)^k) for k = 1, …, `steps` (Dwivedi et al., 2022)."""
    compute = partial(compute_return_probabilities, thread_count=context.thread_count)
    return _append_cached_encoding(dataset, "random_walk", steps, compute)


def add_laplacian_encoding(dataset: Dataset, context: TransformContext, dimensions: int) -> Dataset:
    """Append `compute_laplacian_eigenvectors` (Dwivedi and Bresson, 2021)."""
    return _append_cached_encoding(dataset, "laplacian", dimensions, compute_laplacian_eigenvectors)


def compute_laplacian_eigenvectors(adjacency: sparse.csr_array, count: int) -> NDArray[np.float32]:
    """Return [N, count]: the eigenvectors of L = I − D^-½ A D^-½ of the lowest nonzero eigenvalues.

    Each has the norm √N, and its entry of the largest magnitude is positive. The null space, one
    vector for each connected component, is projected out, so small components cannot fill `count`.
    """
    node_count = adjacency.shape[0]
    component_count, components = connected_components(adjacency, directed=False)
    if count >= node_count - component_count:
        raise InputError(
            "laplacian_encoding requires dimensions < nodes - connected components = "
            f"{node_count - component_count}, got {count}",
            code="too_many_dimensions",
        )
    normalized = normalize_symmetrically(adjacency.astype(np.float64))
    degrees = np.diff(adjacency.indptr).clip(min=1)
    null_vectors = np.sqrt(degrees / np.bincount(components, degrees)[components])

    def multiply(x: NDArray) -> NDArray:
        """Return (2I − L)x without its part in the null space of L, whose eigenvalue becomes 0."""
        product = x + normalized @ x
        return product - null_vectors * np.bincount(components, null_vectors * product)[components]

    _, vectors = eigsh(
        LinearOperator(adjacency.shape, multiply, dtype=np.float64),
        count,
        which="LA",
        v0=np.random.RandomState(0).standard_normal(node_count),
        ncv=min(node_count, max(_MIN_LANCZOS_VECTOR_COUNT, 3 * count)),
        tol=_EIGENVECTOR_TOLERANCE,
    )
    vectors = vectors[:, ::-1]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
    return (np.sqrt(node_count) * signs * vectors).astype(np.float32)


def _append_cached_encoding(
    dataset: Dataset, name: str, width: int, compute: Callable[[sparse.csr_array, int], NDArray]
) -> Dataset:
    """Append `compute(adjacency, width)`, which all runs on the same edges share on disk."""
    edges_hash = compute_checksum(np.zeros((0, 0), np.float32), np.arange(0), dataset.adjacency, ())
    key = name, width, edges_hash
    values = get_cached_array("transforms", key, lambda: compute(dataset.adjacency, width))
    return append_encoding(dataset, name, values)
