"""The parsing decisions inferred from the training files. A saved model stores and applies them."""

from typing import Literal

from pydantic import BaseModel

from gfsbench.errors import InputError

_MIN_TRAINING_RATE = 0.005  # assumed for what training never showed, so 2 of 2 is not significant
_DRIFT_P_VALUE = 1e-6


class DateFormat(BaseModel, frozen=True):
    """How text is parsed as dates.

    Attributes:
        patterns: Every `strftime` pattern that parsed the column. They all gave the same dates.
        first_year: The start of the 100-year window for two-digit years.
    """

    patterns: tuple[str, ...] = ()
    first_year: int = 1969


class ColumnFormat(BaseModel, frozen=True):
    """How one column's cells are parsed.

    Attributes:
        kind: `packed` is a list of `width` numbers, and `multi_hot` a list of feature indices.
        unit: The currency sign or `%` that every cell has.
        decimal: The decimal separator, or None if no cell had one.
        has_thousands: Whether the other separator is accepted as a thousands separator.
        is_binary: Whether every number was 0 or 1, so that `true` and `false` are valid too.
        is_boolean: Whether the cells were booleans, so that only 0 and 1 are valid as numbers.
    """

    kind: Literal["number", "date", "duration", "time_of_day", "text", "packed", "multi_hot"]
    unit: str = ""
    decimal: Literal["point", "comma"] | None = None
    has_thousands: bool = False
    is_binary: bool = False
    is_boolean: bool = False
    date: DateFormat = DateFormat()
    width: int = 0


PLAIN_NUMBER = ColumnFormat(kind="number", decimal="point", is_binary=True)


class SourceSchema(BaseModel):
    """The parsing decisions for all files of a graph.

    Attributes:
        columns: The format of each column, by `get_key` of its name.
        symmetric_fraction: The fraction of weighted undirected edges that are listed in both
            directions with equal weights. If it is 1, each weight counts once; otherwise the two
            directions are summed.
    """

    columns: dict[str, ColumnFormat] = {}
    symmetric_fraction: float | None = None

    def get_key(self, name: str) -> str:
        """Return the key for the next column called `name`. Several files may use one name."""
        key = name.casefold()
        while key in self.columns:
            key += "'"
        return key

    def add_column(self, name: str, column_format: ColumnFormat) -> None:
        """Record the format of the next column called `name`."""
        self.columns[self.get_key(name)] = column_format

    def get_names(self, kind: str) -> list[str]:
        """Return the keys of the columns of `kind`."""
        return [name for name, column in self.columns.items() if column.kind == kind]


def check_column_kind(name: str, actual: ColumnFormat, expected: ColumnFormat) -> None:
    """Raise if the format `actual` of the scalar column `name` contradicts its training format."""
    actual_kind = "boolean" if actual.is_boolean else actual.kind
    expected_kind = "boolean" if expected.is_boolean else expected.kind
    is_both_binary = actual.is_binary and expected.is_binary and actual.kind == expected.kind
    if actual_kind != expected_kind and not is_both_binary:
        raise create_kind_error(name, actual_kind, expected_kind)


def create_kind_error(name: str, actual: str, expected: str) -> InputError:
    """Return the error for a column whose kind differs from its kind in training."""
    return InputError(
        f"expected values of kind {expected!r}, as in training, got {actual!r}. "
        "Use the column type of the training data",
        code="column_kind_mismatch",
        details={"column": name, "actual": actual, "expected": expected},
    )


def create_unit_error(name: str, actual: str, expected: str) -> InputError:
    """Return the error for a column whose currency sign or `%` differs from that in training."""
    actual_text = f"the unit {actual!r}" if actual else "no unit"
    expected_text = f"the unit {expected!r}" if expected else "no unit"
    return InputError(
        f"expected values with {expected_text}, as in training, got values with {actual_text}. "
        "Use the format of the training data",
        code="unit_mismatch",
        details={"column": name, "actual": actual, "expected": expected},
    )


def is_significant_excess(count: int, row_count: int, training_rate: float) -> bool:
    """Return whether `count` of `row_count` is significantly above `training_rate`."""
    from scipy.special import bdtrc  # the binomial survival function

    rate = max(training_rate, _MIN_TRAINING_RATE)
    return count > 0 and bool(bdtrc(count - 1, row_count, rate) < _DRIFT_P_VALUE)
