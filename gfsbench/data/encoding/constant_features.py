"""Features that are constant in training. Their effect is never learned, so they are held fixed."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.data.matrix import FeatureMatrix, compute_column_range, to_feature_matrix

ConstantFeatures = dict[int, float]  # the value, by feature index
_SAMPLE_SIZE = 256  # rows; enough to exclude most non-constant dense features


def find_constant_features(
    matrix: FeatureMatrix, nodes: NDArray[np.int64] | None = None
) -> ConstantFeatures:
    """Return the features of `matrix` [N, M] that are constant on `nodes` (default: all)."""
    nodes = np.arange(len(matrix)) if nodes is None else nodes
    if isinstance(matrix, np.ndarray):
        features = np.flatnonzero(np.ptp(matrix[nodes[:_SAMPLE_SIZE]], axis=0) == 0)
        values = matrix[np.ix_(nodes, features)]
    else:
        features, values = np.arange(matrix.shape[1]), matrix.stored[nodes]
    minima, maxima = compute_column_range(values)
    is_constant = minima == maxima
    return dict(zip(features[is_constant].tolist(), minima[is_constant].tolist(), strict=True))


def set_constant_features(matrix: FeatureMatrix, constants: ConstantFeatures) -> FeatureMatrix:
    """Return the unscaled `matrix` [N, M] with `constants` in every row, without modifying it."""
    if not constants:
        return matrix
    features = np.array(list(constants))
    values = np.array(list(constants.values()), dtype=np.float32)
    if isinstance(matrix, np.ndarray):
        if (matrix[:, features] == values).all():
            return matrix
        result = matrix.copy()
        result[:, features] = values
        return to_feature_matrix(result)
    stored = matrix.stored.copy()
    stored.data[np.isin(stored.indices, features)] = 0
    row = sparse.csr_array((values, (np.zeros_like(features), features)), (1, matrix.shape[1]))
    row.eliminate_zeros()
    return to_feature_matrix(stored + row[np.zeros(len(matrix), dtype=np.int64)])
