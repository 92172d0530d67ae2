"""The input of a selector, which excludes the validation and test labels."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.data.dataset import Dataset
from gfsbench.data.matrix import FeatureMatrix, get_dense_columns, to_dense

_BLOCK_WIDTH = 16  # features per thread job: one cache line of each row


@dataclass(frozen=True, eq=False)
class Evidence:
    """The graph, the features and the training labels, from which a selector scores the features.

    Attributes:
        adjacency: [N, N], symmetric, binary, without self-loops.
        matrix: [N, M], the features, which may be sparse.
        train: [T], the indices of the training nodes.
        labels: [T], their integer classes, or float targets in regression.
        hops: The number of aggregation steps.
        seed: The seed for random number generators.
        links: [targets, sources], the edge weights of a weighted or directed graph, else None.

    Example:
        def score_by_variance(evidence):
            return (evidence.adjacency @ evidence.features).var(axis=0)
    """

    adjacency: sparse.csr_array
    matrix: FeatureMatrix
    train: NDArray[np.int64]
    labels: NDArray
    hops: int = 1
    seed: int = 0
    links: sparse.csr_array | None = None

    @classmethod
    def from_dataset(
        cls, dataset: Dataset, nodes: NDArray[np.int64], hops: int = 1, seed: int = 0
    ) -> Self:
        """Return the graph and raw features of `dataset`, with the labels of `nodes` only."""
        labels = dataset.labels[nodes]
        return cls(dataset.adjacency, dataset.matrix, nodes, labels, hops, seed, dataset.links)

    @property
    def is_regression(self) -> bool:
        return self.labels.dtype.kind == "f"

    @cached_property
    def features(self) -> NDArray[np.float32]:
        """`matrix` as a dense read-only array [N, M]. `map_feature_blocks` needs less memory."""
        features = to_dense(self.matrix).view()
        features.flags.writeable = False  # later runs in this worker read the same array
        return features

    def map_feature_blocks(
        self, function: Callable[[NDArray[np.float64]], NDArray], thread_count: int
    ) -> NDArray:
        """Apply `function` to dense blocks of features in parallel, and concatenate the results.

        Args:
            function: Maps a float64 copy of B features [N, B] to [..., B].

        Returns:
            [..., M].
        """

        def apply_to_block(start: int) -> NDArray:
            block = get_dense_columns(self.matrix, slice(start, start + _BLOCK_WIDTH))
            # In float64, the rounding error of a sum is far below any real difference in scores.
            return function(block.astype(np.float64))

        starts = range(0, self.matrix.shape[1], _BLOCK_WIDTH)
        with ThreadPoolExecutor(thread_count) as pool:
            return np.concatenate(list(pool.map(apply_to_block, starts)), axis=-1)
