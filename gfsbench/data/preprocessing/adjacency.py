"""Self-loops and degree normalization of an adjacency matrix [N, N]. Zero rows stay zero."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


def add_self_loops(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Return A + I."""
    return sparse.csr_array(adjacency + sparse.eye_array(adjacency.shape[0]))


def add_weighted_self_loops(weights: sparse.csr_array) -> sparse.csr_array:
    """Return `weights` plus self-loops that have each node's mean incoming weight.

    The normalized result is thus invariant to the unit of `weights`. A node without incoming
    edges uses its mean outgoing weight, and an isolated node uses 1.
    """
    weights = weights.astype(np.float64)
    in_degrees = np.diff(weights.indptr)
    out_degrees = np.bincount(weights.indices, minlength=len(in_degrees))
    incoming = weights.sum(axis=1) / in_degrees.clip(min=1)
    outgoing = weights.sum(axis=0) / out_degrees.clip(min=1)
    loop_weights = np.select([incoming > 0, outgoing > 0], [incoming, outgoing], default=1.0)
    return sparse.csr_array(weights + sparse.diags_array(loop_weights))


def normalize_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return D⁻¹A, where D holds the row sums of A = `matrix`."""
    row_scales = invert_degrees(matrix.sum(axis=1))
    return _scale_entries(matrix, np.repeat(row_scales, np.diff(matrix.indptr)))


def normalize_symmetrically(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return D_in^-½ A D_out^-½, where D_in and D_out hold the row and column sums of `matrix`."""
    row_scales = np.sqrt(invert_degrees(matrix.sum(axis=1)))
    column_scales = np.sqrt(invert_degrees(matrix.sum(axis=0)))
    factors = np.repeat(row_scales, np.diff(matrix.indptr)) * column_scales[matrix.indices]
    return _scale_entries(matrix, factors)


def invert_degrees(degrees: NDArray) -> NDArray[np.float64]:
    """Return 1 / `degrees` [N], with 0 where a degree is not positive."""
    return np.divide(1, degrees, out=np.zeros(len(degrees)), where=degrees > 0, dtype=np.float64)


def _scale_entries(matrix: sparse.csr_array, factors: NDArray) -> sparse.csr_array:
    scaled = matrix.copy()
    scaled.data = matrix.data * factors
    return scaled
