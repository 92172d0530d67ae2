"""Topological feature informativeness (TFI): Equation 5 and Theorem 1 of the GFS paper."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.data.preprocessing.adjacency import normalize_symmetrically
from gfsbench.selection.evidence import Evidence
from gfsbench.selection.mutual_information import estimate_mutual_information

PERMUTATION_COUNT = 19  # an uninformative feature exceeds all of them with probability 1/20
_STAGES = slice(0, 4), slice(4, 9), slice(9, 1 + PERMUTATION_COUNT)  # rows of the sequential test
_SAMPLE_PAIR_COUNT = 5  # for a standard error
_MAX_SAMPLE_SIZE = 2000
_MIN_SAMPLE_SIZE = 10  # smaller samples often all score 0, which understates the variance


@dataclass(frozen=True)
class InformationSelector:
    """A selector that scores each feature x by I(Y; Pᵏx) over the training nodes, in nats.

    Attributes:
        preprocess: Transforms a block of features [N, M] before aggregation. May work in place.
        normalize_adjacency: Returns the propagation matrix P of an adjacency matrix.
        estimate_information: Returns I [M], from features [T, M], labels [T] and a seed.

    Example:
        scores = tfi(evidence, thread_count=2)  # [M]
        standard_errors = tfi.estimate_standard_errors(evidence, thread_count=2)
    """

    preprocess: Callable[[NDArray], NDArray]
    normalize_adjacency: Callable[[sparse.csr_array], sparse.csr_array]
    estimate_information: Callable[[NDArray, NDArray, int], NDArray]

    def __call__(self, evidence: Evidence, thread_count: int) -> NDArray[np.float64]:
        matrices = self._build_propagation_matrices(evidence)

        def score_block(x: NDArray) -> NDArray:
            aggregated = _aggregate_features(matrices, self.preprocess(x))
            return self.estimate_information(aggregated, evidence.labels, evidence.seed)

        return evidence.map_feature_blocks(score_block, thread_count)

    def estimate_standard_errors(
        self, evidence: Evidence, thread_count: int
    ) -> NDArray[np.float64]:
        """Return [M]: each score's standard error, from pairs of disjoint node samples.

        The result is infinite if there are too few training nodes.
        """
        labels = evidence.labels
        sample_size = min(len(labels) // 2, _MAX_SAMPLE_SIZE)
        if sample_size < _MIN_SAMPLE_SIZE:
            return np.full(evidence.matrix.shape[1], np.inf)
        matrices = self._build_propagation_matrices(evidence)
        rng = np.random.RandomState(evidence.seed)
        pairs = [rng.permutation(len(labels))[: 2 * sample_size] for _ in range(_SAMPLE_PAIR_COUNT)]
        samples = np.reshape(pairs, (2 * _SAMPLE_PAIR_COUNT, sample_size))

        def estimate_block_errors(x: NDArray) -> NDArray:
            aggregated = _aggregate_features(matrices, self.preprocess(x))
            scores = []
            for seed, sample in enumerate(samples):
                scores.append(self.estimate_information(aggregated[sample], labels[sample], seed))
            differences = np.subtract(scores[::2], scores[1::2])
            sample_variance = np.square(differences).mean(axis=0) / 2
            return np.sqrt(sample_variance * sample_size / len(labels))

        return evidence.map_feature_blocks(estimate_block_errors, thread_count)

    def score_permutations(
        self, evidence: Evidence, thread_count: int, is_undecided: Callable[[NDArray], NDArray]
    ) -> NDArray[np.float64]:
        """Score the features, and random permutations of their rows.

        The graph and the labels are not permuted, so the null distribution includes the information
        in the node degrees.

        Args:
            is_undecided: Maps the rows computed so far to a mask [M] of the features that need more
                permutations. The remaining rows of the other features are NaN.

        Returns:
            [1 + PERMUTATION_COUNT, M]: the observed scores, then one row per permutation.
        """
        first_matrix, *other_matrices = self._build_propagation_matrices(evidence)
        node_count, feature_count = evidence.matrix.shape
        rng = np.random.RandomState(evidence.seed)
        identity = np.arange(node_count, dtype=np.int32)
        permutations = [identity, *(rng.permutation(identity) for _ in range(PERMUTATION_COUNT))]

        def score_block(stage: slice, x: NDArray) -> NDArray:
            x = np.ascontiguousarray(self.preprocess(x))
            rows = []
            for permutation in permutations[stage]:
                # Permuting the column indices reads x[permutation] without copying x.
                arrays = first_matrix.data, permutation[first_matrix.indices], first_matrix.indptr
                permuted_matrix = sparse.csr_array(arrays, first_matrix.shape)
                aggregated = _aggregate_features([permuted_matrix, *other_matrices], x)
                rows.append(self.estimate_information(aggregated, evidence.labels, evidence.seed))
            return np.array(rows)

        scores = np.full((len(permutations), feature_count), np.nan)
        features, undecided = np.arange(feature_count), evidence
        for stage in _STAGES:
            score_stage = partial(score_block, stage)
            scores[stage, features] = undecided.map_feature_blocks(score_stage, thread_count)
            features = np.flatnonzero(is_undecided(scores[: stage.stop]))
            if not len(features):
                break
            undecided = replace(evidence, matrix=evidence.matrix.take(features, axis=1))
        return scores

    def _build_propagation_matrices(self, evidence: Evidence) -> list[sparse.csr_array]:
        """Return the matrices that, applied in order, map x [N] to Pᵏx at the training nodes."""
        if evidence.hops == 0:
            return [sparse.eye_array(evidence.matrix.shape[0], format="csr")[evidence.train]]
        if evidence.links is None:
            propagation = self.normalize_adjacency(evidence.adjacency)
        else:
            propagation = self.normalize_adjacency(evidence.links.astype(np.float64))
        return [propagation] * (evidence.hops - 1) + [propagation[evidence.train]]


def _aggregate_features(matrices: list[sparse.csr_array], x: NDArray) -> NDArray:
    for matrix in matrices:
        x = matrix @ x
    return x


def zero_constant_features(x: NDArray) -> NDArray:
    """Set the constant columns of `x` to 0 in place: D^-½ A D^-½ of a constant measures degree."""
    x[:, (x == x[0]).all(axis=0)] = 0
    return x


tfi = InformationSelector(
    zero_constant_features, normalize_symmetrically, estimate_mutual_information
)


def compute_accuracy_bound(scores: NDArray, labels: NDArray[np.int64], class_count: int) -> NDArray:
    """Return [M]: Fano's upper bound on the accuracy of any classifier of one aggregated feature.

    The bound is 1 − (H(Y) − TFI − ln 2) / ln C. Theorem 1 is its special case for uniform labels.

    Args:
        scores: [M], the TFI of each feature.
        labels: [T], the training labels, which give H(Y).
        class_count: C.
    """
    class_priors = np.unique(labels, return_counts=True)[1] / len(labels)
    entropy = -(class_priors * np.log(class_priors)).sum()
    return np.minimum(1 - (entropy - scores - np.log(2)) / np.log(class_count), 1)
