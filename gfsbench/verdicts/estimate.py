"""The mean difference of two methods on one dataset, and its variance.

The *repeats* are the splits, each averaged over its seeds, or else the seeds of the one split.
With n repeats whose differences have the variance s², the mean's variance is

    design      with shifts               with scores only
    splits      V + s²·(1/n + 1/4)        s²·(1/n + test nodes / training nodes)
    one split   1.5·V + s² / (n − 1)      for accuracy, a bound for V + s² / (n − 1); else unknown

V is the jackknife variance over test nodes. The top right is the corrected resampled t-test
(Nadeau and Bengio, 2003). benchmarks/verdicts.py measures each test's type I error and power.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfsbench.errors import InputError
from gfsbench.verdicts.jackknife import GROUP_COUNT

# The splits share training nodes, which adds variance that neither V nor more splits capture. It is
# this fraction of s², chosen by simulation: at 0, the type I error of ten splits triples.
TRAINING_OVERLAP = 0.25
# Neighbours' errors are correlated, so V is an underestimate. With one split, V is scaled by this.
NEIGHBOUR_CORRELATION_FACTOR = 1.5

# Assumed when the numbers of training and test nodes were not stored.
DEFAULT_TEST_TRAIN_RATIO = 0.5
DEFAULT_SCORE_RESOLUTION = 0.01

Design = Literal["splits", "seeds"]


class Score(NamedTuple):
    """One run's test score, and its jackknife shifts [20] in the same metric if stored."""

    test: float
    shifts: NDArray[np.float64] | None = None


class SubsetSizes(NamedTuple):
    """The numbers of training and test nodes."""

    train: float
    test: float


@dataclass(frozen=True)
class Comparison:
    """A method and a baseline on one dataset. Only the runs that both have are used.

    Args:
        method, baseline: The scores by (split, seed).
        sizes: The node counts, averaged over the splits, or None if unknown.
        higher_is_better: False for an error, such as MAE.
        is_percent: False for a score in the target's own units.
        is_accuracy: Whether the score is the percentage of correct test nodes.
        max_difference: The width of the metric's range, which bounds any difference.
    """

    method: Mapping[tuple[int, int], Score]
    baseline: Mapping[tuple[int, int], Score]
    sizes: SubsetSizes | None = None
    higher_is_better: bool = True
    is_percent: bool = True
    is_accuracy: bool = False
    max_difference: float = math.inf


class Variance(NamedTuple):
    value: float
    degrees_of_freedom: float


@dataclass(frozen=True)
class Estimate:
    """A mean difference and its variance components, in points.

    A point is a percentage point, or else 1% of the two methods' mean score.
    """

    difference: float  # positive if the method is better
    point_size: float  # one point, in the metric's unit
    design: Design
    repeat_count: int
    test: Literal["nodes and runs", "corrected t", "unpaired nodes", "none"] = "none"
    repeat_variance: float = 0.0  # s²
    overlap: float = 0.0  # the fraction of s² that more splits do not remove
    node_variance: float = 0.0  # V
    node_repeat_variance: float = 0.0  # V includes this divided by n
    resolution: float = 0.0  # one node's variance, so that ties never give a variance of 0
    max_difference: float = math.inf  # bounds the true difference on both sides

    def compute_variances(self, extra_repeat_count: int = 0) -> list[Variance]:
        """Return the components of the mean's variance, after `extra_repeat_count` more repeats."""
        count = self.repeat_count + extra_repeat_count
        if self.design == "splits":
            run_variance = self.repeat_variance * (1 / count + self.overlap)
        else:
            # With 1/n, the type I error of three seeds is too high.
            run_variance = self.repeat_variance / (count - 1)
        if self.test == "corrected t":
            return [Variance(run_variance + self.resolution, count - 1)]
        removed = self.node_repeat_variance * (1 / self.repeat_count - 1 / count)
        node_variance = max(self.node_variance - removed, 0.0) + self.resolution
        return [Variance(run_variance, count - 1), Variance(node_variance, GROUP_COUNT - 1)]


def estimate_difference(comparison: Comparison) -> Estimate:
    """Return the estimate for the most powerful test that the runs of `comparison` support."""
    runs = _get_paired_runs(comparison)
    split_count = len({split for split, _ in runs})
    design: Design = "splits" if split_count > 1 else "seeds"
    averaging = _build_averaging_matrix(runs, design)  # [repeats, runs]
    method = averaging @ [comparison.method[run].test for run in runs]
    baseline = averaging @ [comparison.baseline[run].test for run in runs]
    point_size = 1.0 if comparison.is_percent else _compute_point_size([*method, *baseline])
    differences = (
        method - baseline if comparison.higher_is_better else baseline - method
    ) / point_size

    estimate = Estimate(statistics.fmean(differences), point_size, design, len(differences))
    estimate = replace(estimate, max_difference=comparison.max_difference / point_size)
    if estimate.repeat_count < 2:
        return estimate
    sizes = comparison.sizes
    node_step = (
        100 / _estimate_tested_node_count(sizes, split_count) if sizes else DEFAULT_SCORE_RESOLUTION
    )
    estimate = replace(
        estimate, repeat_variance=float(differences.var(ddof=1)), resolution=node_step**2
    )

    shifts = _compute_shift_differences(comparison, runs)
    if shifts is not None:
        shifts = averaging @ shifts / point_size  # [repeats, groups]
        shifts -= shifts.mean(axis=1, keepdims=True)
        scale = (
            GROUP_COUNT - 1
            if design == "splits"
            else (GROUP_COUNT - 1) * NEIGHBOUR_CORRELATION_FACTOR
        )
        return replace(
            estimate,
            test="nodes and runs",
            overlap=TRAINING_OVERLAP,
            node_variance=scale * float(np.mean(shifts.mean(axis=0) ** 2)),
            node_repeat_variance=scale * float(shifts.var(axis=0, ddof=1).mean()),
        )
    if design == "splits":
        overlap = sizes.test / sizes.train if sizes else DEFAULT_TEST_TRAIN_RATIO
        return replace(estimate, test="corrected t", overlap=overlap)
    if comparison.is_accuracy and sizes:
        # An upper bound that assumes independent errors. Positive correlation lowers V.
        binomial = sum(score * (100 - score) for score in (method.mean(), baseline.mean()))
        bound = float(binomial) / sizes.test
        return replace(estimate, test="unpaired nodes", node_variance=bound)
    return estimate


def average_comparisons(comparisons: Sequence[Comparison]) -> Comparison:
    """Average `comparisons` on one dataset into one, over the runs that all of them have.

    They share test nodes, so they are not independent observations.
    """
    sides = [
        side for comparison in comparisons for side in (comparison.method, comparison.baseline)
    ]
    runs = [run for run in sides[0] if all(run in side for side in sides)]
    method = {
        run: _average_scores([comparison.method[run] for comparison in comparisons]) for run in runs
    }
    baseline = {
        run: _average_scores([comparison.baseline[run] for comparison in comparisons])
        for run in runs
    }
    return replace(comparisons[0], method=method, baseline=baseline)


def _average_scores(scores: list[Score]) -> Score:
    test = statistics.fmean(score.test for score in scores)
    shifts = [score.shifts for score in scores if score.shifts is not None]
    return Score(test, np.mean(shifts, axis=0) if len(shifts) == len(scores) else None)


def _get_paired_runs(comparison: Comparison) -> list[tuple[int, int]]:
    runs = sorted(comparison.method.keys() & comparison.baseline.keys())
    if not runs:
        raise InputError(
            "the method and the baseline share no split and seed", code="no_paired_runs"
        )
    for split, seed in runs:
        pair = (comparison.method[split, seed], comparison.baseline[split, seed])
        if not all(math.isfinite(score.test) for score in pair):
            raise InputError(
                f"test scores must be finite, got {pair[0].test} and {pair[1].test}",
                code="non_finite_score",
                location=f"split {split}, seed {seed}",
            )
    return runs


def _build_averaging_matrix(runs: list[tuple[int, int]], design: Design) -> NDArray:
    """Return the matrix [repeats, runs] that averages the runs of each repeat."""
    indices_by_repeat = defaultdict(list)
    for index, (split, seed) in enumerate(runs):
        indices_by_repeat[split if design == "splits" else seed].append(index)
    matrix = np.zeros((len(indices_by_repeat), len(runs)))
    for row, indices in zip(matrix, indices_by_repeat.values(), strict=True):
        row[indices] = 1 / len(indices)
    return matrix


def _compute_point_size(scores: list[float]) -> float:
    mean = statistics.fmean(map(abs, scores))
    return mean / 100 if mean > 0 else 1.0


def _estimate_tested_node_count(sizes: SubsetSizes, split_count: int) -> float:
    """Return the expected number of nodes that are tested in at least one random split."""
    node_count = sizes.train + 2 * sizes.test  # assumes equal validation and test sizes
    return node_count * (1 - (1 - sizes.test / node_count) ** split_count)


def _compute_shift_differences(
    comparison: Comparison, runs: list[tuple[int, int]]
) -> NDArray | None:
    """Return the paired differences of shifts [runs, groups], or None if any are missing."""
    differences = []
    for run in runs:
        method, baseline = comparison.method[run].shifts, comparison.baseline[run].shifts
        if method is None or baseline is None:
            return None
        differences.append(method - baseline)
    return np.array(differences)
