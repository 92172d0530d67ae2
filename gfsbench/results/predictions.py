"""Serialization of predictions as CSV."""

from pathlib import Path

import pandas as pd

from gfsbench.results.csv_files import escape_formulas
from gfsbench.utils.storage import write_atomically


def write_predictions(predictions: pd.DataFrame, path: Path) -> None:
    """Write `predictions` to `path` atomically, following symbolic links.

    Probabilities are rounded to six decimals. Regression values keep full precision.
    """
    text = {}
    for key in ("id", "label", "prediction"):
        values = predictions[key]
        if pd.api.types.is_float_dtype(values):
            text[key] = values.map(str, na_action="ignore")
        else:
            text[key] = escape_formulas(values.map(str))
    with write_atomically(path.resolve()) as file:
        predictions.assign(**text).to_csv(file, index=False, float_format="%.6f")
