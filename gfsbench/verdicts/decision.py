"""Verdicts from estimates: one over all datasets, and one for each dataset."""

import bisect
import math
import statistics
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from gfsbench.errors import InputError
from gfsbench.verdicts.estimate import Comparison, Estimate, estimate_difference

ALPHA = 0.05
POWER = 0.8
DEFAULT_MARGIN = 0.5
MAX_EXTRA_REPEATS = 1000  # the limit of the search for `Verdict.extra_repeat_count`

Outcome = Literal["gain", "loss", "equal", "undecided"]
Row = TypeVar("Row")


@dataclass(frozen=True)
class Verdict:
    """The result of a test. A positive difference favours the method, for every metric.

    Values are in the metric's unit for one dataset, and in points for an overall verdict. If no
    test applies, `outcome` is `undecided` and the interval is NaN.

    Attributes:
        test: An `Estimate.test`, or "mean of datasets".
        repeat_unit: What `extra_repeat_count` counts: "splits", "seeds" or "splits or seeds".
        low, high: The confidence interval of `difference`, within the metric's range.
        confidence: The interval's level: 0.95, or higher in a family of verdicts.
        p: The adjusted p-value, which is below 0.05 exactly when the interval excludes 0.
        detectable: The true difference that is detected with 80% power. It is infinite if that
            exceeds the metric's range.
        extra_repeat_count: If undecided, how many more repeats would decide. None if more than
            `MAX_EXTRA_REPEATS` are needed.
    """

    outcome: Outcome
    difference: float
    dataset_count: int
    test: str
    repeat_unit: str
    low: float = math.nan
    high: float = math.nan
    confidence: float = math.nan
    p: float = math.nan
    detectable: float = math.nan
    extra_repeat_count: int | None = None


class Verdicts(NamedTuple):
    overall: Verdict  # excludes the datasets to which no test applies
    by_dataset: dict[str, Verdict]


class TTest(NamedTuple):
    """Student's t-test of a mean difference."""

    difference: float
    standard_error: float
    degrees_of_freedom: float

    @property
    def p(self) -> float:
        return float(
            2 * stdtr(self.degrees_of_freedom, -abs(self.difference) / self.standard_error)
        )

    def compute_quantile(self, probability: float) -> float:
        """Return the `probability` quantile of the mean's sampling error."""
        return float(stdtrit(self.degrees_of_freedom, probability)) * self.standard_error

    def compute_interval(self, alpha: float) -> tuple[float, float]:
        """Return the two-sided confidence interval with coverage 1 - `alpha`."""
        half_width = self.compute_quantile(1 - alpha / 2)
        return self.difference - half_width, self.difference + half_width


def compute_t_test(estimates: Sequence[Estimate], extra_repeat_count: int = 0) -> TTest:
    """Test the unweighted mean of `estimates`, with Satterthwaite's degrees of freedom."""
    components = [
        component
        for estimate in estimates
        for component in estimate.compute_variances(extra_repeat_count)
    ]
    variance = sum(component.value for component in components)
    degrees_of_freedom = variance**2 / sum(
        component.value**2 / component.degrees_of_freedom for component in components
    )
    mean = statistics.fmean(estimate.difference for estimate in estimates)
    return TTest(mean, math.sqrt(variance) / len(estimates), degrees_of_freedom)


def compute_verdicts(
    table: Mapping[Row, Mapping[str, Comparison]], margin: float = DEFAULT_MARGIN
) -> dict[Row, Verdicts]:
    """Test a method against each of its baselines, over all datasets and on each dataset.

    The rows' overall verdicts are one family, and all their verdicts on single datasets another.
    Each family has a false discovery rate of 5% (Benjamini and Hochberg, 1995), and its intervals
    are widened to match (Benjamini and Yekutieli, 2005).

    Args:
        table: For each row, at least one comparison, by dataset.
        margin: An interval within ± this many points is `equal`. For a score in a target's own
            units, a point is 1% of the two methods' mean score.

    Returns:
        The verdicts of each row of `table`.

    Example:
        method = {(0, 0): Score(84.1), (1, 0): Score(85.0), (2, 0): Score(84.6)}
        gcn = {(0, 0): Score(81.2), (1, 0): Score(81.9), (2, 0): Score(81.8)}
        verdicts = compute_verdicts({"gcn": {"cora": Comparison(method, gcn)}})
        verdicts["gcn"].overall.outcome  # "gain"
    """
    if not 0 <= margin < math.inf:
        raise InputError(
            f"margin must be finite and >= 0, got {margin}",
            code="invalid_margin",
            details={"margin": margin},
        )
    estimates = {
        row: {
            dataset: estimate_difference(comparison) for dataset, comparison in comparisons.items()
        }
        for row, comparisons in table.items()
    }
    cells = {(row, dataset): [estimates[row][dataset]] for row in table for dataset in table[row]}
    cell_verdicts = _compute_family_verdicts(cells, margin)
    row_verdicts = _compute_family_verdicts(
        {row: _filter_testable(estimates[row].values()) for row in table}, margin
    )
    verdicts = {}
    for row in table:
        by_dataset = {
            dataset: _scale_verdict(cell_verdicts[row, dataset], estimate.point_size)
            for dataset, estimate in estimates[row].items()
        }
        verdicts[row] = Verdicts(row_verdicts[row], by_dataset)
    return verdicts


def adjust_p_values(p_values: Sequence[float]) -> NDArray[np.float64]:
    """Return Benjamini-Hochberg adjusted `p_values`. Avoids the slow import of `scipy.stats`."""
    p = np.array(p_values, dtype=float)
    descending = np.argsort(-p)
    ranks = np.arange(len(p), 0, -1)
    p[descending] = np.minimum.accumulate(p[descending] * len(p) / ranks)
    return p


def _filter_testable(estimates: Collection[Estimate]) -> list[Estimate]:
    """Return the `estimates` to which a test applies, or all of them if there are none."""
    return [estimate for estimate in estimates if estimate.test != "none"] or list(estimates)


def _compute_family_verdicts(
    groups: Mapping[Row, list[Estimate]], margin: float
) -> dict[Row, Verdict]:
    """Return a verdict on each group's mean, in points, corrected for multiple comparisons."""
    tested_keys = [key for key, group in groups.items() if group[0].test != "none"]
    p_values = adjust_p_values([compute_t_test(groups[key]).p for key in tested_keys])
    discovery_count = int(np.count_nonzero(p_values < ALPHA))
    verdicts = {key: _build_untested_verdict(group) for key, group in groups.items()}
    for key, p in zip(tested_keys, p_values.tolist(), strict=True):
        alpha = ALPHA * max(discovery_count, 1) / len(tested_keys)
        verdicts[key] = _compute_verdict(groups[key], margin, alpha, p)
    return verdicts


def _compute_verdict(estimates: list[Estimate], margin: float, alpha: float, p: float) -> Verdict:
    test = compute_t_test(estimates)
    # The true difference lies within the metric's range, so clipping preserves the coverage.
    bound = statistics.fmean(estimate.max_difference for estimate in estimates)
    low, high = np.clip(test.compute_interval(alpha), -bound, bound).tolist()
    detectable = test.compute_quantile(1 - alpha / 2) + test.compute_quantile(POWER)
    outcome = _classify_interval(low, high, margin)
    return Verdict(
        outcome=outcome,
        difference=test.difference,
        dataset_count=len(estimates),
        test=estimates[0].test if len(estimates) == 1 else "mean of datasets",
        repeat_unit=" or ".join(sorted({estimate.design for estimate in estimates}, reverse=True)),
        low=low,
        high=high,
        confidence=1 - alpha,
        p=p,
        detectable=detectable if detectable <= bound else math.inf,
        extra_repeat_count=_count_repeats_to_decide(estimates, margin, alpha)
        if outcome == "undecided"
        else None,
    )


def _build_untested_verdict(estimates: list[Estimate]) -> Verdict:
    mean = statistics.fmean(estimate.difference for estimate in estimates)
    return Verdict("undecided", mean, len(estimates), test="none", repeat_unit="seeds")


def _scale_verdict(verdict: Verdict, point_size: float) -> Verdict:
    """Convert `verdict` from points to the metric's unit."""
    return replace(
        verdict,
        difference=verdict.difference * point_size,
        low=verdict.low * point_size,
        high=verdict.high * point_size,
        detectable=verdict.detectable * point_size,
    )


def _classify_interval(low: float, high: float, margin: float) -> Outcome:
    if -margin <= low and high <= margin:
        return "equal"
    if low > 0:
        return "gain"
    if high < 0:
        return "loss"
    return "undecided"


def _count_repeats_to_decide(estimates: list[Estimate], margin: float, alpha: float) -> int | None:
    """Return how many more repeats would decide, if the differences and variances persist."""

    def is_decided(extra_repeat_count: int) -> bool:
        return (
            _classify_interval(
                *compute_t_test(estimates, extra_repeat_count).compute_interval(alpha), margin
            )
            != "undecided"
        )

    if not is_decided(MAX_EXTRA_REPEATS):
        return None
    return bisect.bisect_left(range(MAX_EXTRA_REPEATS), True, key=is_decided)
