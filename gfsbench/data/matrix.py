"""The feature matrix [N, M]. Its density, not the source format, makes it dense or sparse."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.data.limits import check_size, check_sparse_size, check_value_count

MAX_SPARSE_DENSITY = 0.15  # below this density, a sparse product is clearly faster
MIN_SPARSE_COLUMN_COUNT = 64  # with fewer, a dense product costs no more than copying its result
MAX_DENSE_COPY_SIZE = 2**26  # entries (270 MB) up to which a sparse matrix may be densified
_SAMPLE_ROW_COUNT = 4096


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """x[n, m] = stored[n, m] for a stored entry, and fill[m] otherwise.

    `fill` is 0 until the matrix is centred, so centring preserves sparsity.
    """

    stored: sparse.csr_array  # [N, M], float32
    fill: NDArray[np.float32]  # [M]

    @property
    def shape(self) -> tuple[int, int]:
        return self.stored.shape

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    def take(self, indices: NDArray[np.int64], axis: int) -> Self:
        """Return the rows or columns at `indices`, like `numpy.take`."""
        if axis == 0:
            return type(self)(self.stored[indices], self.fill)
        return type(self)(self.stored[:, indices], self.fill[indices])

    def subtract_fill(self) -> sparse.csr_array:
        """Return x − `fill` [N, M], which has the sparsity pattern of `stored`."""
        return replace_data(self.stored, self.stored.data - self.fill[self.stored.indices])

    @cached_property
    def stored_csc(self) -> sparse.csc_array:
        """`stored` in CSC format, for column slicing."""
        return self.stored.tocsc()


FeatureMatrix: TypeAlias = NDArray[np.float32] | SparseMatrix
FeatureBlock: TypeAlias = NDArray[np.float32] | sparse.csr_array  # adjacent columns, all N rows


def is_sparse_efficient(entry_count: int, shape: tuple[int, ...]) -> bool:
    """Return whether a matrix of `shape` with `entry_count` nonzeros is stored as sparse."""
    return (
        shape[1] >= MIN_SPARSE_COLUMN_COUNT
        and entry_count < MAX_SPARSE_DENSITY * shape[0] * shape[1]
    )


def to_feature_matrix(x: FeatureBlock) -> FeatureMatrix:
    """Return `x` [N, M] in dense or sparse format, according to its density."""
    if isinstance(x, np.ndarray):
        x = np.ascontiguousarray(x)
        bits = x.view(np.uint32)  # −0.0 is stored, because the checksum distinguishes it from 0.0
        if not is_sparse_efficient(int(np.count_nonzero(bits)), x.shape):
            return x
        indices = np.nonzero(bits)
        stored = sparse.csr_array((x[indices], indices), shape=x.shape)
    else:
        stored = x.copy()
        stored.sum_duplicates()
        stored.eliminate_zeros()
    matrix = SparseMatrix(stored, np.zeros(x.shape[1], dtype=np.float32))
    return matrix if is_sparse_efficient(stored.nnz, x.shape) else to_dense(matrix)


def stack_blocks(blocks: list[FeatureBlock]) -> FeatureMatrix:
    """Concatenate `blocks` horizontally. Raise if the result exceeds the size limits."""
    if len(blocks) == 1:
        return to_feature_matrix(blocks[0])
    node_count, feature_count = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
    entry_count = sum(block.size for block in blocks)  # the size of a sparse array is its nnz
    if is_sparse_efficient(entry_count, (node_count, feature_count)):
        check_sparse_size(node_count, feature_count, entry_count)
        return to_feature_matrix(
            sparse.csr_array(sparse.hstack(list(map(sparse.csr_array, blocks))))
        )
    check_size(node_count, feature_count)
    columns = [(block if isinstance(block, np.ndarray) else block.toarray()).T for block in blocks]
    return to_feature_matrix(np.vstack(columns).T)


def cast_to_float32(values: NDArray | sparse.csr_array) -> FeatureBlock:
    """Cast `values` [N, K], and densify them if they are not sparse enough. Overflow gives inf."""
    with np.errstate(over="ignore"):
        if isinstance(values, np.ndarray):
            return values.astype(np.float32, copy=False)
        result = replace_data(values, values.data.astype(np.float32))
    if is_sparse_efficient(values.nnz, values.shape):
        return result
    check_size(*values.shape)
    return result.toarray()


def find_non_finite_columns(block: FeatureBlock) -> NDArray[np.integer]:
    """Return the indices of the columns of `block` that contain NaN or inf."""
    if isinstance(block, np.ndarray):
        return np.flatnonzero(~np.isfinite(block).all(axis=0))
    return np.unique(block.indices[~np.isfinite(block.data)])


def to_dense(x: FeatureMatrix) -> NDArray[np.float32]:
    """Return `x` [N, M] as an array. Raise if it exceeds the size limit."""
    if isinstance(x, np.ndarray):
        return x
    check_value_count(x.size)
    return _densify(x.stored, x.fill)


def get_dense_columns(x: FeatureMatrix, columns: slice) -> NDArray[np.float32]:
    """Return `x[:, columns]` as an array."""
    if isinstance(x, np.ndarray):
        return x[:, columns]
    return _densify(x.stored_csc[:, columns], x.fill[columns])


def sample_dense_features(x: FeatureMatrix) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Return feature indices [F], and their values [n, F] on a fixed random sample of rows.

    The features of a sparse `x` that are mostly 0 are omitted.
    """
    rows = np.arange(len(x))
    if len(rows) > _SAMPLE_ROW_COUNT:
        rows = np.random.RandomState(0).choice(rows, _SAMPLE_ROW_COUNT, replace=False)
    if isinstance(x, np.ndarray):
        return np.arange(x.shape[1]), x[rows]
    sample = x.take(rows, axis=0)
    indices = np.flatnonzero(np.bincount(sample.stored.indices) >= MAX_SPARSE_DENSITY * len(rows))
    return indices, to_dense(sample.take(indices, axis=1))


def compute_column_range(values: NDArray | sparse.csr_array) -> tuple[NDArray, NDArray]:
    """Return the minimum [K] and the maximum [K] of each column of `values` [N, K]."""
    if isinstance(values, np.ndarray):
        return values.min(axis=0), values.max(axis=0)
    columns = values.tocsc()
    return columns.min(axis=0).toarray().ravel(), columns.max(axis=0).toarray().ravel()


def compute_row_norms(x: FeatureMatrix) -> NDArray[np.float64]:
    """Return the L2 norm [N] of each row of `x`."""
    if isinstance(x, np.ndarray):
        return np.sqrt(np.einsum("nm,nm->n", x, x, dtype=np.float64))
    fill_squares = np.square(x.fill, dtype=np.float64)
    differences = np.square(x.stored.data, dtype=np.float64) - fill_squares[x.stored.indices]
    squared_norms = fill_squares.sum() + replace_data(x.stored, differences).sum(axis=1)
    return np.sqrt(squared_norms.clip(min=0))


def replace_data(matrix: sparse.csr_array, values: NDArray) -> sparse.csr_array:
    """Return a CSR array with the sparsity pattern of `matrix` and `values` as its data."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def _densify(stored: sparse.sparray, fill: NDArray[np.float32]) -> NDArray[np.float32]:
    entries = stored.tocoo()
    result = np.tile(fill, (stored.shape[0], 1))
    result[entries.row, entries.col] = entries.data
    return result
