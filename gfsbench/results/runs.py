"""The rows of runs.csv as typed values."""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gfsbench.config.metrics import METRICS, get_stored_metric
from gfsbench.config.settings import get_row_precision
from gfsbench.results.columns import IDENTITY_COLUMNS, OUTCOME_COLUMNS, TEXT_COLUMNS
from gfsbench.verdicts.jackknife import decode_shifts

Value = TypeVar("Value")
_BOOLEANS = {"True": True, "False": False}
# These stay strings even if they look numeric, such as the hash 12e345.
_STRING_COLUMNS = {
    *("run_id", "code", *TEXT_COLUMNS, *IDENTITY_COLUMNS),
    *(column for column in OUTCOME_COLUMNS if column.endswith("_version")),
}
_NUMERIC_COLUMNS = (
    *("val", "test", "best_epoch", "epochs", "parameters", "seconds", "peak_memory_mb"),
    *("train_nodes", "test_nodes"),
)


@dataclass(eq=False)
class StoredRun:
    """One row of runs.csv. Fields are named after its columns, and a missing number is NaN.

    Attributes:
        metric: The metric of `val` and `test`, which selected the best epoch.
        test_scores: The test score in each metric that the run stored.
        hyperparameters: The value of each setting that any cell of the suite searches.
    """

    run_id: str
    fit_id: str
    is_ok: bool
    metric: str
    precision: str
    test_scores: dict[str, float]
    hyperparameters: dict[str, float | str]
    test_shifts_json: str
    val: float
    test: float
    best_epoch: float
    epochs: float
    parameters: float
    seconds: float
    peak_memory_mb: float
    train_nodes: float
    test_nodes: float

    @property
    def signed_val_score(self) -> float:
        """The validation score, negated if lower is better."""
        return get_stored_metric(self.metric).to_signed_score(self.val)

    @cached_property
    def test_shifts(self) -> NDArray[np.float64] | None:
        """The jackknife shifts of `test`, shape [20]. Decoded on first use: few runs need them."""
        return decode_shifts(self.test_shifts_json)

    def get_test_score(self, metric: str) -> float:
        """Return the test score in `metric`, or NaN if the run did not store it."""
        return self.test if metric == self.metric else self.test_scores.get(metric, math.nan)


StoredRuns = dict[tuple[str, int], StoredRun]  # by (config id, split)


def parse_runs(rows: pd.DataFrame, searched_keys: Collection[str]) -> StoredRuns:
    """Parse the text `rows` of runs.csv, with `searched_keys` as the hyperparameters."""

    def parse_column(name: str, parse: Callable[[str], Value]) -> list[Value]:
        texts = rows[name].tolist() if name in rows else [""] * len(rows)
        values = {text: parse(text) for text in set(texts)}
        return [values[text] for text in texts]

    numbers = {name: parse_column(name, _parse_float) for name in ("split", *_NUMERIC_COLUMNS)}
    test_scores = {name: parse_column(METRICS[name].column, _parse_float) for name in METRICS}
    hyperparameters = {key: parse_column(key, _parse_setting) for key in searched_keys}
    text_columns = ["config_id", "run_id", "fit_id", "status", "metric", "precision", "device"]
    runs = {}
    for index, row in enumerate(rows[[*text_columns, "test_shifts"]].itertuples(index=False)):
        runs[row.config_id, int(numbers["split"][index])] = StoredRun(
            run_id=row.run_id,
            fit_id=row.fit_id,
            is_ok=row.status == "ok",
            metric=row.metric,
            precision=get_row_precision(row.precision, row.device),
            test_scores={name: scores[index] for name, scores in test_scores.items()},
            hyperparameters={key: values[index] for key, values in hyperparameters.items()},
            test_shifts_json=row.test_shifts,
            **{name: numbers[name][index] for name in _NUMERIC_COLUMNS},
        )
    return runs


def to_typed_frame(rows: pd.DataFrame) -> pd.DataFrame:
    """Convert the text `rows` of runs.csv to numbers and booleans, with NaN for an empty field.

    The result is sorted by config id and split.
    """
    columns = {}
    for name, texts in rows.items():
        values = texts.mask(texts == "")
        columns[name] = values if name in _STRING_COLUMNS else _convert_column(values)
    frame = pd.DataFrame(columns).infer_objects()
    return frame.sort_values(["config_id", "split"], ignore_index=True)


def _convert_column(values: pd.Series) -> pd.Series:
    """Return `values` as numbers or as booleans if all of them convert, and otherwise unchanged."""
    with suppress(ValueError):
        return pd.to_numeric(values)
    is_boolean = values.dropna().isin(_BOOLEANS).all()
    return values.map(_BOOLEANS) if is_boolean else values


def _parse_float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _parse_setting(text: str) -> float | str:
    """Return `text` as a number if that number is written as `text`, and otherwise unchanged."""
    for number_type in (int, float):
        with suppress(ValueError):
            if str(number := number_type(text)) == text:
                return number
    return text
