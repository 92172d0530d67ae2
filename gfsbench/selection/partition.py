"""The assignment of features to the GNN and MLP branches, from their scores."""

import math
from fractions import Fraction
from functools import cache

import numpy as np
from numpy.typing import NDArray

from gfsbench import registry
from gfsbench.config.settings import Settings
from gfsbench.config.usage import has_ratio
from gfsbench.data.dataset import Dataset
from gfsbench.errors import InputError
from gfsbench.selection.selectors import compute_run_scores


def assign_branch_features(
    settings: Settings, dataset: Dataset, split: int, thread_count: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the feature indices of the GNN branch and of the MLP branch. Either may be empty.

    A ranking selector in `settings` scores the features on the training labels of `split`.
    """
    all_features = np.arange(dataset.matrix.shape[1])
    if settings.selector == "none":
        return all_features, all_features[:0]
    if not has_ratio(settings.selector):
        return all_features, all_features
    scores = compute_run_scores(settings, dataset, split, thread_count)
    top, bottom = partition_features(scores, settings.ratio)
    if registry.get_selector_spec(settings.selector).is_reversed:
        return bottom, top
    return top, bottom


def argsort_scores(scores: NDArray) -> NDArray[np.int64]:
    """Return the feature indices [M] by descending `scores` [M]. Ties keep the index order."""
    return np.argsort(-scores, kind="stable")


def compute_rank_intervals(scores: NDArray, standard_errors: NDArray) -> tuple[NDArray, NDArray]:
    """Return the best and the worst rank [M] of each feature that `standard_errors` [M] permit.

    Two `scores` with similar standard errors differ at about the 5% significance level if their
    intervals of ±1.4 standard errors are disjoint.
    """
    low, high = scores - 1.4 * standard_errors, scores + 1.4 * standard_errors
    higher_counts = len(scores) - np.searchsorted(np.sort(low), high, side="right")
    lower_counts = np.searchsorted(np.sort(high), low)
    return 1 + higher_counts, len(scores) - lower_counts


@cache
def count_gnn_features(ratio: float, feature_count: int) -> int:
    """Return the size of the GNN branch, ⌊`ratio` · `feature_count`⌋, computed exactly.

    For 0 < `ratio` < 1, each branch gets at least one feature.
    """
    count = math.floor(Fraction(str(ratio)) * feature_count)
    if ratio in {0, 1}:
        return count
    if feature_count < 2:
        raise InputError(
            f"ratio={ratio} requires at least 2 features, one per branch, got {feature_count}",
            code="too_few_features",
            details={"ratio": ratio, "feature_count": feature_count},
        )
    return min(max(count, 1), feature_count - 1)


def partition_features(
    scores: NDArray, ratio: float
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the sorted indices of the top `ratio` of features by `scores` [M], and of the rest."""
    top, bottom = np.split(argsort_scores(scores), [count_gnn_features(ratio, len(scores))])
    return np.sort(top), np.sort(bottom)


def bin_features(scores: NDArray, bin_count: int) -> list[NDArray[np.int64]]:
    """Return the sorted feature indices of `bin_count` equal-sized bins, by ascending `scores`."""
    return [np.sort(columns) for columns in np.array_split(argsort_scores(scores)[::-1], bin_count)]
