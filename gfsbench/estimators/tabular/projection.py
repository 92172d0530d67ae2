"""`FeatureProjection`: a narrow, dense summary of a wide feature matrix. It reads no label."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.data.dataset import Dataset
from gfsbench.data.known_labels import NodeIndices
from gfsbench.data.matrix import MAX_SPARSE_DENSITY, FeatureMatrix, SparseMatrix, to_dense
from gfsbench.estimators.tabular.block import FeatureBlock

_MAX_KEPT_COUNT = 128
_MIN_CATEGORY_FREQUENCY = 0.01
_SAMPLE_SIZE = 10_000  # nodes on which the projection is fitted
_CHUNK_ROW_COUNT = 2**16


class FeatureProjection(NamedTuple):
    """x [M] → [x[kept] ‖ normalize((x[projected] − mean) · scale) · basis], with unit L2 norm.

    Table columns and frequent categories are kept, if there are at most 128. Words, rare categories
    and the dimensions of an embedding are projected on their leading singular vectors.

    Attributes:
        kept, projected: Feature indices, [K] and [P].
        mean, scale: [P]. They standardize dense features. Sparse features are not centred, and are
            scaled by their inverse document frequency.
        basis: [P, component count].
    """

    kept: NDArray[np.int64]
    projected: NDArray[np.int64]
    mean: NDArray[np.float32]
    scale: NDArray[np.float32]
    basis: NDArray[np.float32]

    @classmethod
    def fit(cls, dataset: Dataset, component_count: int) -> Self:
        """Return the projection of the features of `dataset` on at most `component_count` axes."""
        nodes = np.random.RandomState(0).permutation(len(dataset.labels))[:_SAMPLE_SIZE]
        sample = dataset.matrix.take(nodes, axis=0)
        is_kept = _select_kept_features(dataset, sample)
        if np.count_nonzero(~is_kept) <= component_count:
            is_kept[:] = True
        kept, projected = np.flatnonzero(is_kept), np.flatnonzero(~is_kept)

        if isinstance(sample, np.ndarray):
            mean = sample[:, projected].mean(axis=0, dtype=np.float64).astype(np.float32)
            std = sample[:, projected].std(axis=0, dtype=np.float64)
            scale = (1 / np.where(std > 0, std, 1)).astype(np.float32)
        else:
            mean = np.zeros(len(projected), np.float32)
            counts = np.bincount(sample.stored.indices, minlength=len(is_kept))[projected]
            is_weighted = np.isin(projected, dataset.encoding.text_features)
            idf = 1 + np.log((1 + len(sample)) / (1 + counts))
            scale = np.where(is_weighted, 1, idf).astype(np.float32)
        projection = cls(kept, projected, mean, scale, np.zeros((0, 0), np.float32))
        if not len(projected):
            return projection
        from sklearn.utils.extmath import randomized_svd  # slow import

        rows = projection._standardize(sample)
        rows = sparse.diags_array(_compute_inverse_norms(rows)) @ rows
        _, _, axes = randomized_svd(rows, component_count, n_iter=4, random_state=0)
        return projection._replace(basis=np.ascontiguousarray(axes.T, dtype=np.float32))

    def transform(self, dataset: Dataset, nodes: NodeIndices) -> FeatureBlock:
        """Return the dense columns [n, K + component count] of `nodes` [n]."""
        names = [dataset.feature_names[index] for index in self.kept]
        names += [f"component({index})" for index in range(self.basis.shape[1])]
        values = np.empty((len(nodes), len(names)), dtype=np.float32)
        for start in range(0, len(nodes), _CHUNK_ROW_COUNT):
            chunk = slice(start, start + _CHUNK_ROW_COUNT)
            features = dataset.matrix.take(nodes[chunk], axis=0)
            values[chunk, : len(self.kept)] = to_dense(features.take(self.kept, axis=1))
            if len(self.projected):
                rows = self._standardize(features)
                components = rows @ self.basis.astype(np.float64)
                components *= _compute_inverse_norms(rows)[:, None]
                values[chunk, len(self.kept) :] = components
        return FeatureBlock(names, values)

    def _standardize(self, features: FeatureMatrix) -> NDArray[np.float32] | sparse.csr_array:
        """Return [n, P]. Another graph's `features` may have the other storage format."""
        projected = features.take(self.projected, axis=1)
        if isinstance(projected, SparseMatrix) and not self.mean.any():
            return projected.stored @ sparse.diags_array(self.scale)
        return (to_dense(projected) - self.mean) * self.scale


def _select_kept_features(dataset: Dataset, sample: FeatureMatrix) -> NDArray[np.bool_]:
    """Return [M]: whether each feature is kept, from the rows `sample` of the matrix."""
    encoding = dataset.encoding
    is_kept = np.ones(sample.shape[1], dtype=bool)
    if isinstance(sample, SparseMatrix):
        frequencies = np.bincount(sample.stored.indices, minlength=len(is_kept)) / len(sample)
        is_category = encoding.is_categorical[encoding.source_column_indices]
        is_kept = frequencies >= np.where(is_category, _MIN_CATEGORY_FREQUENCY, MAX_SPARSE_DENSITY)
    is_kept[encoding.text_features] = False
    return is_kept & (np.count_nonzero(is_kept) <= _MAX_KEPT_COUNT)


def _compute_inverse_norms(rows: NDArray[np.float32] | sparse.csr_array) -> NDArray[np.float32]:
    """Return [n]: the inverse L2 norm of each of `rows` [n, P], or 1 for a row of zeros."""
    norms = np.sqrt((rows * rows).sum(axis=1))
    return np.reciprocal(np.where(norms > 0, norms, 1), dtype=np.float32)
