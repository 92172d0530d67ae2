"""Ridge regression with the Laplace kernel, and the relevance of its input columns."""

from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

Matrix: TypeAlias = NDArray[np.float32]

_BANDWIDTH = 2.0  # in units of the root mean square distance between two rows
_MIN_DISTANCE = 1e-3  # a smaller one is within the rounding error, and has no direction
_DROPPED_RELEVANCE = 1e-4  # the least relevant columns that sum to this fraction are dropped
_MAX_GRADIENT_COUNT = 8  # more outputs are mixed into this many
_CHUNK_VALUE_COUNT = 2**22  # kernel values that a prediction holds at once


class KernelRidge(NamedTuple):
    """f(x) = intercept + Σᵢ coefficientsᵢ · exp(−‖x[columns] · scales − supportᵢ‖).

    Shapes: x [W], columns and scales [D], support [S, D], coefficients [S, C], intercept [C].
    """

    columns: NDArray[np.int64]
    scales: Matrix
    support: Matrix
    coefficients: Matrix
    intercept: Matrix

    @classmethod
    def fit(cls, x: Matrix, y: Matrix, relevance: NDArray, penalty: float) -> Self:
        """Solve (K + penalty · I) · coefficients = y − mean(y).

        Args:
            x, y: [S, W] and [S, C], the training rows.
            relevance: [W], the weight of each column's squared difference in the distance.
        """
        ascending = np.argsort(relevance, kind="stable")
        is_kept = relevance[ascending].cumsum() >= _DROPPED_RELEVANCE * relevance.sum()
        columns = np.sort(ascending[is_kept])
        mean_squared_distance = 2 * relevance[columns] @ x[:, columns].var(axis=0)
        scales = np.sqrt(relevance[columns] / (mean_squared_distance or 1)) / _BANDWIDTH
        scales = scales.astype(np.float32)
        support = x[:, columns] * scales

        kernel = _convert_to_kernel(_compute_distances(support, support))
        np.fill_diagonal(kernel, 1 + penalty)
        intercept = y.mean(axis=0)
        # The kernel is symmetric, and LAPACK overwrites its transpose without a copy.
        factor = linalg.cho_factor(kernel.T, lower=True, overwrite_a=True, check_finite=False)
        coefficients = linalg.cho_solve(factor, y - intercept, check_finite=False)
        return cls(columns, scales, support, coefficients, intercept)

    def predict(self, x: Matrix) -> Matrix:
        """Return f(x). Shapes: [n, W] → [n, C]."""
        outputs = np.empty((len(x), len(self.intercept)), dtype=np.float32)
        chunk_size = max(1, _CHUNK_VALUE_COUNT // len(self.support))
        for start in range(0, len(x), chunk_size):
            rows = slice(start, start + chunk_size)
            distances = _compute_distances(x[rows, self.columns] * self.scales, self.support)
            outputs[rows] = _convert_to_kernel(distances) @ self.coefficients + self.intercept
        return outputs

    def compute_relevance(self, column_count: int) -> NDArray[np.float64]:
        """Return [column_count]: the sum of (∂f/∂x)² over the support and the outputs.

        With u = x · scales, ∂f/∂u = Σᵢ coefficientsᵢ · exp(−dᵢ) / dᵢ · (supportᵢ − u). This is the
        diagonal of the average gradient outer product (arXiv:2212.13881).
        """
        distances = _compute_distances(self.support, self.support)
        np.fill_diagonal(distances, 0)
        slopes = np.exp(-distances) / np.where(distances < _MIN_DISTANCE, np.inf, distances)
        coefficients = self.coefficients
        if coefficients.shape[1] > _MAX_GRADIENT_COUNT:
            shape = coefficients.shape[1], _MAX_GRADIENT_COUNT
            coefficients = coefficients @ np.random.default_rng(0).standard_normal(shape, "float32")
        relevance = np.zeros(column_count)
        for weights in coefficients.T:
            gradients = slopes @ (weights[:, None] * self.support)
            gradients -= (slopes @ weights)[:, None] * self.support
            relevance[self.columns] += np.square(gradients * self.scales).sum(axis=0)
        return relevance


def _compute_distances(rows: Matrix, support: Matrix) -> Matrix:
    """Return the Euclidean distances. Shapes: [n, D] and [S, D] → [n, S]."""
    squares = (-2 * rows) @ support.T
    squares += np.square(rows).sum(axis=1, keepdims=True)
    squares += np.square(support).sum(axis=1)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _convert_to_kernel(distances: Matrix) -> Matrix:
    """Return exp(−`distances`), computed in place."""
    return np.exp(np.negative(distances, out=distances), out=distances)
