"""Number format inference (unit and decimal separator) and number parsing."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gfsbench.data.diagnostics import COLUMN_TYPE_HINT
from gfsbench.data.readers.tabular.table import NUMBER_PATTERN, Cells, Table, find_first_true
from gfsbench.data.schema import ColumnFormat, create_unit_error
from gfsbench.errors import InputError, SuggestedFix

THOUSANDS_PATTERN = r"^[-+]?[1-9]\d{0,2}([, ]\d{3})+([.,]\d+)?$"
_NUMBER_LIKE = r"^[-+−(]?[$€£]? ?[-+]?[.,]?\d[\d.,' \x{a0}]*([eE][-+]?\d+)? ?[%$€£)]?$"
_AMBIGUOUS_SEPARATOR = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # a decimal or a thousands separator
_AMBIGUOUS_POINT = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"
_BOOLEAN = "(?i)^(true|false)$"
_MIN_NUMERIC_FRACTION = 0.1  # below it, numeric cells are categories such as `1984`
_UNITS = "$€£%"


def is_every_cell_matching(text: Cells, pattern: str) -> bool:
    """Return whether every non-null cell matches `pattern`. False if there is none."""
    return bool(pc.all(pc.match_substring_regex(text, pattern)).as_py())


def cast_to_floats(cells: Cells) -> NDArray[np.float64]:
    """Return `cells` as float64 [N], with NaN for a null."""
    return cells.cast(pa.float64(), safe=False).to_numpy()


def infer_number_format(text: Cells, table: Table, decimal: str) -> ColumnFormat | None:
    """Return the format of `text`, in which empty cells are null. None if it is not numeric.

    `decimal` is the read option: `auto`, `point` or `comma`.
    """
    if not _is_numeric(text):
        return None
    unit = _find_unit(text)
    column_format = ColumnFormat(kind="number", unit=unit, is_binary=_is_boolean(text))
    if decimal != "auto":
        return override_decimal(column_format, decimal)
    separator = _infer_decimal(_remove_unit(text, unit), table)
    return column_format.model_copy(update={"decimal": separator})


def override_decimal(column_format: ColumnFormat, decimal: str) -> ColumnFormat:
    """Return `column_format` with the read option `decimal`, unless that is `auto`."""
    if decimal == "auto":
        return column_format
    return column_format.model_copy(update={"decimal": decimal, "has_thousands": True})


def parse_numbers(
    name: str, text: Cells, column_format: ColumnFormat, table: Table
) -> NDArray[np.float64]:
    """Return the values [N] of the column `name` by `column_format`, with NaN for a null."""
    if column_format.is_binary and _is_boolean(text):
        return cast_to_floats(pc.equal(pc.utf8_lower(text), "true"))
    unit = column_format.unit
    if (actual_unit := _find_unit(text)) != unit and text.null_count < len(text):
        raise create_unit_error(name, actual_unit, unit)
    normalized_text = _normalize_separators(name, _remove_unit(text, unit), column_format, table)
    try:
        values = normalized_text.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid as error:
        row = find_first_true(
            pc.invert(pc.match_substring_regex(normalized_text, f"{NUMBER_PATTERN}|(?i)^nan$"))
        )
        raise _create_number_error(name, text, row, table) from error
    return values / 100 if unit == "%" else values


def _is_boolean(text: Cells) -> bool:
    return is_every_cell_matching(
        text[:100].fill_null("true"), _BOOLEAN
    ) and is_every_cell_matching(text, _BOOLEAN)


def _is_numeric(text: Cells) -> bool:
    """Return whether `text` is a numeric column, although some cells may be invalid."""
    try:
        text.cast(pa.float64())
    except pa.ArrowInvalid:
        distinct = text.drop_null().unique()
        numeric_fraction = pc.mean(pc.match_substring_regex(distinct, _NUMBER_LIKE)).as_py()
        if numeric_fraction < 0.5:  # among few categories, a rare numeric one is a large fraction
            row_fraction = pc.mean(pc.match_substring_regex(text, _NUMBER_LIKE)).as_py()
            numeric_fraction = min(numeric_fraction, row_fraction)
        return numeric_fraction >= _MIN_NUMERIC_FRACTION or _is_boolean(text)
    return True


def _find_unit(text: Cells) -> str:
    """Return the currency sign or `%` if every cell is a number with that sign, else ""."""
    first = text.drop_null()[:1]
    for unit in _UNITS:
        if unit in "".join(first.to_pylist()) and is_every_cell_matching(text, f"[{unit}]"):
            return unit if is_every_cell_matching(text, _NUMBER_LIKE) else ""
    return ""


def _remove_unit(text: Cells, unit: str) -> Cells:
    return pc.replace_substring_regex(text, rf"[ \x{{a0}}]*[{unit}] ?", "") if unit else text


def _infer_decimal(text: Cells, table: Table) -> Literal["point", "comma"] | None:
    """Return the decimal separator of `text`. Semicolon-delimited files may use a comma."""
    pattern = r"^[-+]?\d*[.,]\d" if table.separator == ";" else r"^[-+]?\d*\.\d"
    prefix = text[:1000].filter(pc.match_substring_regex(text[:1000], pattern))
    if (
        table.separator != ";"
        and len(prefix)
        and not is_every_cell_matching(prefix, _AMBIGUOUS_SEPARATOR)
    ):
        return "point"  # the first rows decide most decimal columns
    separated = text.filter(pc.match_substring_regex(text, pattern))
    if not len(separated):
        return None
    has_integers = len(separated) < len(text) - text.null_count
    if is_every_cell_matching(separated, _AMBIGUOUS_SEPARATOR) and (
        table.separator == ";" or has_integers
    ):
        raise _create_separator_error(separated[0].as_py())
    return "comma" if pc.any(pc.match_substring(separated, ",")).as_py() else "point"


def _normalize_separators(
    name: str, text: Cells, column_format: ColumnFormat, table: Table
) -> Cells:
    """Return `text` with decimal points and without thousands separators."""
    if column_format.decimal is None:
        if (row := find_first_true(pc.match_substring_regex(text, _AMBIGUOUS_POINT))) >= 0:
            raise _create_separator_error(text[row].as_py())
        return text
    has_commas = column_format.decimal == "comma"
    if column_format.has_thousands:
        separator = r"\." if has_commas else ","
        grouped = rf"^[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+([^\d{separator}]\d*)?$"
        is_grouped = pc.match_substring_regex(text, grouped)
        text = pc.if_else(is_grouped, pc.replace_substring_regex(text, separator, ""), text)
    if not has_commas:
        return text
    if (row := find_first_true(pc.match_substring_regex(text, r"^[-+]?\d*\.\d+$"))) >= 0:
        raise InputError(
            f"{table.format_location(row)}: expected a decimal comma, got {text[row].as_py()!r}",
            code="decimal_mismatch",
            details={"column": name, "value": text[row].as_py()},
        )
    return pc.replace_substring(text, ",", ".")


def _create_separator_error(value: str) -> InputError:
    return InputError(
        f"the separator in {value!r} may be a decimal or a thousands separator",
        fixes=[{"decimal": "point"}, {"decimal": "comma"}],
        code="ambiguous_decimal",
        details={"value": value},
    )


def _create_number_error(name: str, text: Cells, row: int, table: Table) -> InputError:
    cell = text[row : row + 1]
    fixes: list[SuggestedFix] = [{"ignore": [name]}, {"categorical": [name]}]
    if is_every_cell_matching(cell, rf"^[-+]?[{_UNITS}]?[\d.]+(,[-+]?[\d.]+)+ ?[{_UNITS}]?$"):
        is_grouped = is_every_cell_matching(_remove_unit(cell, _UNITS), THOUSANDS_PATTERN)
        fixes = [{"decimal": "point" if is_grouped else "comma"}, {"packed": [name]}, *fixes]
    return InputError(
        f"{table.format_location(row)}: expected a number, got {cell[0].as_py()!r}. "
        f"Correct the value{COLUMN_TYPE_HINT}",
        fixes=fixes,
        code="invalid_number",
        details={"column": name, "value": cell[0].as_py(), "line": int(table.line_numbers[row])},
    )
