"""The encoding of a numeric or date column: imputation, and an offset for float32 precision."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.data.diagnostics import LoadDiagnostics
from gfsbench.data.matrix import compute_column_range
from gfsbench.data.raw import Categorical, Column
from gfsbench.data.schema import create_kind_error
from gfsbench.errors import InputError
from gfsbench.utils.console import format_count

_MAX_EXACT_INTEGER = 2**24  # of float32


class NumericEncoding(NamedTuple):
    """feature = (value, or `fill_value` where it is missing) − `offset`.

    Attributes:
        fill_value: None if no value was missing in `fit`.
        has_indicator: Whether an additional 0/1 feature indicates the missing values.
    """

    fill_value: float | None = None
    has_indicator: bool = False
    offset: float = 0.0
    is_date: bool = False

    @classmethod
    def fit(cls, column: Column, diagnostics: LoadDiagnostics) -> Self | None:
        """Return the encoding of `column`, or None if all of its values are missing."""
        values = np.asarray(column.values, dtype=np.float64)
        is_missing = np.isnan(values)
        if is_missing.all():
            diagnostics.add_warning(
                f"{column.name}: dropped the column, because all values are missing"
            )
            return None
        fill_value, strategy = None, diagnostics.options.impute
        with np.errstate(over="ignore", invalid="ignore"):  # `validate` rejects non-finite values
            if is_missing.any():
                fill_value = _compute_fill_value(values, strategy)
                values = np.where(is_missing, fill_value, values)
            offset = _compute_offset(column.name, values, diagnostics)
        has_indicator = fill_value is not None and strategy == "auto"
        return cls(fill_value, has_indicator, offset, column.is_date)

    def validate(self, column: Column, node_ids: NDArray) -> NDArray[np.float64]:
        """Return the values [N] of `column`. Raise if their kind differs or float32 overflows."""
        expected_kind = "date" if self.is_date else "number"
        if isinstance(column.values, Categorical):
            raise create_kind_error(column.name, "text", expected_kind)
        values = np.asarray(column.values, dtype=np.float64)
        if len(overflow_rows := np.flatnonzero(np.abs(values) > np.finfo(np.float32).max)):
            row = int(overflow_rows[0])
            node_id = str(node_ids[row])
            raise InputError(
                f"{column.format_row(row)}: expected a finite float32 value, got {values[row]} "
                f"(node ID {node_id!r})",
                code="non_finite_value",
                details={"column": column.name, "node": node_id},
            )
        if column.is_date != self.is_date and not np.isnan(values).all():
            actual_kind = "date" if column.is_date else "number"
            raise create_kind_error(column.name, actual_kind, expected_kind)
        return values

    def transform(
        self, column: Column, median: float | None, diagnostics: LoadDiagnostics
    ) -> NDArray[np.float32]:
        """Return the feature [N] of a validated `column`.

        Args:
            median: The feature's training median, for imputation if `fill_value` is None.
        """
        values = np.asarray(column.values, dtype=np.float64)
        is_missing = np.isnan(values)
        if is_missing.any():
            check_missing_allowed(column, is_missing, diagnostics)
            strategy, fill_value = self._select_imputation(diagnostics.options.impute, median)
            values = np.where(is_missing, fill_value, values)
            statistic = {"auto": "the median, ", "mean": "the mean, "}.get(strategy, "")
            indicator = f", and added the indicator '{column.name} is empty'"
            diagnostics.add_warning(
                f"{column.name}: imputed {format_count(is_missing.sum(), 'missing value')} with "
                f"{statistic}{fill_value:.10g}{indicator if self.has_indicator else ''}"
            )
        return (values - self.offset).astype(np.float32)

    def _select_imputation(self, strategy: str, median: float | None) -> tuple[str, float]:
        """Return the effective `impute` strategy and its fill value."""
        if self.fill_value is not None:
            return strategy, self.fill_value
        if strategy == "zero":
            return strategy, 0.0
        assert median is not None  # the encoding was fitted on other nodes
        return "auto", median + self.offset


def check_missing_allowed(
    column: Column, is_missing: NDArray[np.bool_], diagnostics: LoadDiagnostics
) -> None:
    """Raise for the missing values `is_missing` [N] of `column` if `impute` is `none`."""
    if diagnostics.options.impute != "none":
        return
    row = int(is_missing.argmax())
    raise InputError(
        f"{column.format_row(row)}: the value is empty or NaN, which impute=none rejects "
        f"({format_count(is_missing.sum(), 'missing value')} in total)",
        fixes=[{"impute": "auto"}, {"ignore": [column.name]}],
        code="null_value",
        details={"column": column.name, "row": row},
    )


def find_identity_columns(values: NDArray | sparse.csr_array) -> NDArray[np.bool_]:
    """Return [K]: whether each column of `values` [N, K] needs no imputation and no offset."""
    with np.errstate(over="ignore", invalid="ignore"):
        minima, maxima = compute_column_range(values)
        minima, maxima = minima.astype(np.float64), maxima.astype(np.float64)
        magnitudes = np.maximum(np.abs(minima), np.abs(maxima))  # NaN if a value is missing
        return (magnitudes <= _MAX_EXACT_INTEGER) & ~_has_narrow_range(magnitudes, maxima - minima)


def _has_narrow_range(magnitude: NDArray, value_range: NDArray | float) -> NDArray[np.bool_]:
    return (value_range > 0) & (value_range < 1e-3 * magnitude)


def _compute_fill_value(values: NDArray[np.float64], strategy: str) -> float:
    if strategy == "zero":
        return 0.0
    return float(np.nanmean(values) if strategy == "mean" else np.nanmedian(values))


def _compute_offset(name: str, values: NDArray[np.float64], diagnostics: LoadDiagnostics) -> float:
    """Return the median if float32 would merge distinct `values`, such as timestamps, else 0."""
    magnitude = np.abs(values).max()
    is_large = magnitude > _MAX_EXACT_INTEGER
    if is_large and np.ptp(values) == 0:  # without an offset, it would dominate global scaling
        return float(values[0])
    has_large_integers = is_large and (values == np.round(values)).all()
    if not (has_large_integers or _has_narrow_range(magnitude, np.ptp(values))):
        return 0.0
    distinct = np.unique(values)

    def count_collisions(offset: float) -> int:
        return len(distinct) - len(np.unique((distinct - offset).astype(np.float32)))

    median = float(distinct[len(distinct) // 2])
    offset = 0.0
    if count_collisions(0) > 4 * count_collisions(median):
        diagnostics.add_info(f"{name}: subtracted {median:.15g} to preserve precision in float32")
        offset = median
    if collision_count := count_collisions(offset):
        diagnostics.add_warning(
            f"{name}: float32 rounding merges {collision_count:,} of {len(distinct):,} distinct "
            "values with others"
        )
    return offset
