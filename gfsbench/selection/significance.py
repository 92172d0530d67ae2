"""A permutation test of whether a feature's mutual information is above chance."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gfsbench import registry
from gfsbench.data.dataset import Dataset
from gfsbench.selection.evidence import Evidence
from gfsbench.selection.selectors import build_evidence
from gfsbench.selection.tfi import InformationSelector
from gfsbench.utils.storage import get_cached_array

# The test scores a feature up to twenty times, so it samples nodes to bound nodes × features.
_MAX_VALUES = 2_000_000
_MAX_VALUES_FOR_SLOW_ESTIMATOR = 200_000  # `knn` in regression
_MAX_VALUES_WITHOUT_AGGREGATION = 20_000_000  # `binned` with hops=0
_MIN_SAMPLE_SIZE = 1000
_REVISION = 3  # increment when the scores change, to invalidate the cache


def compute_permutation_scores(
    dataset: Dataset, selector: str, split: int, thread_count: int, **options: Any
) -> NDArray[np.float64]:
    """Run the permutation test on a sample of the training nodes. The result is cached by content.

    The test of a feature stops early once permutations have reached its score, and the maximum and
    the sum of its source column, since none of these can then be above chance.

    Args:
        selector: The name of an `InformationSelector`.
        options: Keyword arguments of `build_evidence`.

    Returns:
        [1 + permutations, M]: the observed scores, then one row per permutation, NaN if skipped.
    """
    columns = dataset.encoding.source_column_indices

    def is_undecided(scores: NDArray) -> NDArray[np.bool_]:
        is_column_undecided = _is_above_permutations(_compute_group_maxima(scores, columns))
        is_column_undecided |= _is_above_permutations(_compute_group_sums(scores, columns))
        return _is_above_permutations(scores) | is_column_undecided[columns]

    def compute_scores() -> NDArray[np.float64]:
        evidence = build_evidence(dataset, split, **options)
        max_sample_size = _get_value_limit(selector, evidence) // dataset.matrix.shape[1]
        sample = _sample_training_nodes(evidence, max(_MIN_SAMPLE_SIZE, max_sample_size))
        information_selector: InformationSelector = registry.load_selector(selector)
        return information_selector.score_permutations(sample, thread_count, is_undecided)

    version = selector, registry.get_selector_version(selector), _REVISION
    key = version, dataset.checksum, columns.tolist(), split, options
    return get_cached_array("shuffles", key, compute_scores)


def find_significant_groups(scores: NDArray, groups: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return [groups]: whether the maximum or the sum of each group's scores is above chance.

    The maximum detects one informative feature among many. The sum detects information that is
    spread over many features, such as a column's categories, as a chi-squared test does.

    Args:
        scores: [1 + permutations, M], from `compute_permutation_scores`.
        groups: [M], the group index of each feature.
    """
    is_maximum_significant = is_above_chance(_compute_group_maxima(scores, groups))
    return is_maximum_significant | is_above_chance(_compute_group_sums(scores, groups))


def is_above_chance(scores: NDArray) -> NDArray[np.bool_]:
    """Return [K]: whether observed − mean > 2 · (max − mean), over the permutation scores.

    The weaker test observed > max would have a false positive rate of 1/20 per column.

    Args:
        scores: [1 + permutations, K]: the observed scores, then one row per permutation.
    """
    observed, permuted = scores[0], scores[1:]
    maximum = permuted.max(axis=0)
    margin = (maximum - permuted).mean(axis=0)
    return observed > maximum + margin


def _is_above_permutations(scores: NDArray) -> NDArray[np.bool_]:
    """Return [K]: whether row 0 of `scores` exceeds all other rows. A NaN gives False."""
    return scores[0] > scores[1:].max(axis=0)


def _compute_group_maxima(scores: NDArray, groups: NDArray[np.int64]) -> NDArray:
    """Reduce `scores` [rows, M] to [rows, groups], by the group indices `groups` [M]."""
    return pd.DataFrame(scores.T).groupby(groups).max().to_numpy().T


def _compute_group_sums(scores: NDArray, groups: NDArray[np.int64]) -> NDArray:
    """Reduce `scores` [rows, M] to [rows, groups], by the group indices `groups` [M]."""
    return pd.DataFrame(scores.T).groupby(groups).sum().to_numpy().T


def _get_value_limit(selector: str, evidence: Evidence) -> int:
    """Return the maximum number of feature values that one permutation scores."""
    if registry.get_selector_spec(selector).information_estimator == "knn":
        return _MAX_VALUES_FOR_SLOW_ESTIMATOR if evidence.is_regression else _MAX_VALUES
    return _MAX_VALUES if evidence.hops else _MAX_VALUES_WITHOUT_AGGREGATION


def _sample_training_nodes(evidence: Evidence, sample_size: int) -> Evidence:
    """Keep at most `sample_size` training nodes, round-robin by class to preserve rare classes."""
    order = np.random.RandomState(evidence.seed).permutation(len(evidence.train))
    if not evidence.is_regression:
        classes = evidence.labels[order]
        indices_in_class = pd.Series(classes).groupby(classes).cumcount()
        order = order[np.lexsort((classes, indices_in_class))]
    sample = np.sort(order[:sample_size])
    return replace(evidence, train=evidence.train[sample], labels=evidence.labels[sample])
