"""Reading and writing the CSV files of a results directory.

Text that a spreadsheet would evaluate is escaped. A file truncated within its last row loses only
that row.
"""

import csv
import io
import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gfsbench.errors import InputError
from gfsbench.results.columns import COLUMNS, REQUIRED_COLUMNS, TEXT_COLUMNS
from gfsbench.utils.storage import write_atomically

_FORMULA_PATTERN = r"'*(?![-+]\d+$)[=+\-@\t\r]"  # a signed integer is not a formula
# The pattern of a complete value, for the columns that can end a row of runs.csv.
_LAST_FIELD_PATTERNS = {"finished": r".+[+-]\d\d:\d\d", "status": "ok|failed"}


class StoredTable(NamedTuple):
    rows: pd.DataFrame  # every value is a string
    is_truncated: bool  # whether an incomplete last row was dropped


def escape_formulas(values: pd.Series) -> pd.Series:
    """Prefix an apostrophe to each of `values` that a spreadsheet would evaluate."""
    return values.astype(object).str.replace(f"^({_FORMULA_PATTERN})", r"'\1", regex=True)


def unescape_formulas(values: pd.Series) -> pd.Series:
    """Remove the apostrophes that were added when `values` were written."""
    return values.astype(object).str.replace(f"^'({_FORMULA_PATTERN})", r"\1", regex=True)


def write_table(path: Path, rows: pd.DataFrame) -> None:
    """Write `rows` to `path` atomically, with the text columns escaped."""
    escaped = {key: escape_formulas(rows[key]) for key in TEXT_COLUMNS if key in rows}
    with write_atomically(path) as file:
        rows.assign(**escaped).to_csv(file, index=False)


def write_runs(path: Path, rows: pd.DataFrame) -> None:
    """Write runs.csv. Non-numeric values of plug-ins' settings are escaped too."""
    escaped = rows.copy(deep=False)
    for key in rows.columns.difference(COLUMNS):
        is_number = pd.to_numeric(rows[key], errors="coerce").notna()
        escaped[key] = rows[key].where(is_number, escape_formulas(rows[key]))
    write_table(path, escaped)


def read_table(path: Path) -> StoredTable:
    """Read a CSV file as text. A missing file or a truncated header gives an empty table."""
    if not path.exists():
        return StoredTable(pd.DataFrame(), is_truncated=False)
    content = path.read_bytes()
    if not re.search(rb"[\r\n]", content):
        return StoredTable(pd.DataFrame(), is_truncated=True)
    complete = _drop_truncated_row(content)
    try:
        rows = pd.read_csv(io.BytesIO(complete), dtype=object, na_filter=False, index_col=False)
    except ValueError as error:
        raise InputError(
            f"expected a UTF-8, comma-separated table ({error})",
            code="corrupt_results_table",
            location=str(path),
        ) from error
    unescaped = {key: unescape_formulas(rows[key]) for key in TEXT_COLUMNS if key in rows}
    return StoredTable(rows.assign(**unescaped), is_truncated=len(complete) < len(content))


def read_runs(path: Path) -> StoredTable:
    """Read runs.csv.

    Raises:
        InputError: A required column is missing, or a complete row is invalid.
    """
    table = read_table(path)
    if table.rows.columns.empty:
        return table
    if missing_columns := [column for column in REQUIRED_COLUMNS if column not in table.rows]:
        raise InputError(
            f"the column {missing_columns[0]!r} is missing. The file must be comma-separated",
            code="missing_columns",
            location=str(path),
            details={"columns": missing_columns},
        )
    if len(invalid_indices := table.rows.index[~get_valid_row_mask(table.rows)]):
        row_number = int(invalid_indices[0]) + 1
        raise InputError(
            "expected a numeric split, and either status=failed or status=ok with numeric val and "
            "test. Correct or delete the row",
            code="invalid_run_row",
            location=f"{path}: row {row_number}",
            details={"row": row_number},
        )
    for key in table.rows.columns.difference(COLUMNS):
        table.rows[key] = unescape_formulas(table.rows[key])
    return table


def get_valid_row_mask(runs: pd.DataFrame) -> pd.Series:
    """Return whether each row of `runs` has a split, and either failed or has both scores."""
    has_split, has_val, has_test = (
        pd.to_numeric(runs[key], errors="coerce").notna() for key in ("split", "val", "test")
    )
    is_scored = (runs["status"] == "ok") & has_val & has_test
    return has_split & (is_scored | (runs["status"] == "failed"))


def _drop_truncated_row(content: bytes) -> bytes:
    stripped = content.rstrip(b"\r\n")
    last_row_offset = max(stripped.rfind(b"\n"), stripped.rfind(b"\r")) + 1
    is_inside_quotes = stripped.count(b'"', 0, last_row_offset) % 2 == 1
    if last_row_offset == 0 or is_inside_quotes:
        return content
    header = _parse_fields(re.split(rb"[\r\n]", stripped, maxsplit=1)[0])
    last_row = _parse_fields(stripped[last_row_offset:])
    if len(last_row) < len(header):
        return content[:last_row_offset]
    has_line_ending = len(stripped) < len(content)
    if has_line_ending or re.fullmatch(_LAST_FIELD_PATTERNS.get(header[-1], ".*"), last_row[-1]):
        return content
    return content[:last_row_offset]


def _parse_fields(line: bytes) -> list[str]:
    """Return the fields of `line`, or an empty list if it ends inside quotes."""
    try:
        return next(csv.reader([line.decode(errors="replace")], strict=True))
    except csv.Error:
        return []
