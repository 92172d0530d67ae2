"""Date format inference and date parsing. An ambiguous format is an error."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gfsbench.data.read_options import ReadOptions
from gfsbench.data.schema import DateFormat
from gfsbench.errors import InputError, SuggestedFix

Seconds = NDArray[np.float64]  # since 1970 in UTC; NaN where the text is not a date

_ISO, _MIXED = "ISO8601", "mixed"  # pandas' names for these families of patterns
SAMPLE_SIZE = 100
_MONTH = "(?:0?[1-9]|1[0-2])"
_MONTH_NAME = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR = r"(?:19|20|99)\d\d"
_TIME_OF_DAY = r"(?P<time_of_day>(?:,? |T)\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME_OF_DAY}"
_DATE_WITH_MONTH_NAME = (
    rf"(?:(?:\d\d?[-. ]+)?{_MONTH_NAME}|{_MONTH_NAME}[. ]+\d\d?)[-., ]+\d{{4}}(?:,? .*)?"
)
# A regular expression for a whole cell, and the field orders that such a cell may have.
_LAYOUTS = {
    _YEAR_FIRST: ["Ymd"],
    rf"\d\d?[-/.]\d\d?[-/.]\d{{4}}{_TIME_OF_DAY}": ["dmY", "mdY"],
    rf"\d\d?[-/.]\d\d?[-/.]\d\d{_TIME_OF_DAY}": ["dmy", "mdy", "ymd"],
    rf"\d\d?[-/. ]{_MONTH_NAME}[-/. ]\d\d{_TIME_OF_DAY}": ["dby", "ybd"],
    rf"{_MONTH}[-/.]{_YEAR}": ["mY"],
    rf"{_YEAR}[-/]{_MONTH}": ["Ym"],
}
# Layouts that also match numbers or codes. Only a `time` column is tested against these.
_TIME_LAYOUTS = {
    rf"{_YEAR}\.{_MONTH}": ["Ym"],
    rf"{_MONTH}\.(?:19|20)\d\d?": ["mY"],
    r"(?:0[1-9]|1[0-2])[-/.]\d\d": ["my"],
    rf"{_MONTH_NAME}[-/. ]\d\d": ["by"],
    rf"{_MONTH}{_YEAR}": ["mY"],
    rf"\d{{3,4}}{_YEAR}": ["dmY", "mdY"],
}
# Layouts whose cells are also plain numbers or months, and their patterns. The first match applies.
_NUMERIC_TIME_LAYOUTS = {
    r"(?:19|20)\d{4}": [],  # the year is first, so the numeric order is chronological
    r"\d{5}": [],  # a serial day number, as in a spreadsheet
    r"\d{5,6}": ["%d%m%y", "%m%d%y", "%y%m%d", "%W%Y"],
    r"\d\d?\.(?:19|20)\d{0,2}": ["%W.%Y"],
    rf"\d\d?/{_YEAR}": ["%W/%Y"],
    rf"\d\d?-{_YEAR}": ["%W-%Y"],
}
# The digit count by pattern, to restore the leading zeros of a date that was stored as a number.
_DIGIT_COUNTS = {"%d%m%Y": 8, "%m%d%Y": 8}
_DIGIT_COUNTS |= dict.fromkeys(["%d%m%y", "%m%d%y", "%y%m%d", "%W%Y", "%U%Y"], 6)
_TIME_DIRECTIVES = [
    (r"(?<=:\d\d)( ?)(?:Z|[+-]\d\d:?\d\d)$", r"\1%z"),
    (r"(?i)[ap]m", "%p"),
    (r"\d\d?:\d\d:\d\d([.,])\d+", r"%H:%M:%S\1%f"),
    (r"\d\d?:\d\d:\d\d", "%H:%M:%S"),
    (r"\d\d?:\d\d", "%H:%M"),
]
# The two-digit years among which the century may change. Lower ones are 20xx, higher ones 19xx.
_PIVOT_RANGE = range(26, 69)


class DateCandidates(NamedTuple):
    """The patterns that a column may have, and whether the user must choose among them."""

    patterns: list[str]
    needs_confirmation: bool = False
    is_explicit: bool = False


def find_date_candidates(
    sample: Sequence[str], options: ReadOptions, *, is_time: bool
) -> DateCandidates | None:
    """Return the patterns that a column may have, or None if it does not hold dates.

    Args:
        sample: The column's first `SAMPLE_SIZE` non-empty cells.
        options: Their `date_format` applies to each column in which it parses most values.
        is_time: Whether the column is known to order the nodes in time.
    """
    if not sample:
        return None
    if options.date_format and _is_pattern_applicable(sample, options.date_format, is_time):
        return DateCandidates([options.date_format], is_explicit=True)
    if options.decimal == "point" and not is_time and _are_decimals(sample):
        return None
    if patterns := _guess_patterns(sample, _LAYOUTS):
        return DateCandidates(patterns, needs_confirmation="%y" in patterns[0])
    if is_time and (patterns := _guess_patterns(sample, _TIME_LAYOUTS)):
        return DateCandidates(patterns, needs_confirmation=True)
    return None


def infer_date_format(
    values: Sequence[str],
    candidates: DateCandidates,
    get_location: Callable[[int], str],
    other_fixes: Sequence[SuggestedFix] = (),
) -> DateFormat:
    """Return the format among `candidates` that parses all of `values`.

    Args:
        values: The distinct non-empty cells of a column.
        get_location: Returns the location of the value at an index, for errors.
        other_fixes: The fixes that apply if the column is not meant as dates.
    """
    is_decimal_like = not candidates.is_explicit and _are_decimals(values)
    if is_decimal_like and other_fixes:
        other_fixes = [{"decimal": "point"}, *other_fixes]
    parses = _parse_patterns(values, candidates.patterns, get_location, other_fixes)
    if candidates.needs_confirmation or is_decimal_like:
        raise _create_ambiguity_error(values[0], list(parses), other_fixes)
    _check_agreement(values, parses)
    pattern, seconds = next(iter(parses.items()))
    if "%y" in pattern:
        return DateFormat(patterns=tuple(parses), first_year=_find_first_year(seconds))
    return DateFormat(patterns=tuple(parses))


def check_time_order(values: Sequence[str]) -> None:
    """Raise if the distinct cells `values` of a `time` column may be dates in non-numeric order.

    Examples are `310119` (DDMMYY) and `52.2019` (WW.YYYY).
    """
    parses = _parse_numeric_times(values)
    if not parses:
        return
    if _match_all(r"[\d.]+", values):
        order = np.argsort(np.array(values, dtype=np.float64))
        if all((np.diff(seconds[order]) >= 0).all() for seconds in parses.values()):
            return
    raise _create_ambiguity_error(values[0], list(parses), ())


def _parse_numeric_times(values: Sequence[str]) -> dict[str, Seconds]:
    """Return the seconds by each pattern of `_NUMERIC_TIME_LAYOUTS` that parses all `values`."""
    for layout, patterns in _NUMERIC_TIME_LAYOUTS.items():
        if values and _match_all(layout, values):
            parses = {pattern: _parse_pattern(values, pattern) for pattern in patterns}
            return {key: seconds for key, seconds in parses.items() if _has_valid_years(seconds)}
    return {}


def _has_valid_years(seconds: Seconds) -> bool:
    """Return whether all `seconds` are dates from 1900 to 2099. NaN is not."""
    years = 1970 + seconds / (365.25 * 86_400)
    return bool((np.abs(years - 2000) < 100).all())


def parse_dates(
    values: Sequence[str], date_format: DateFormat, get_location: Callable[[int], str]
) -> Seconds:
    """Return the seconds [len(values)] by `date_format`. ISO 8601 is valid under any format."""
    if not values:
        return np.zeros(0)
    patterns = list(date_format.patterns)
    is_day_before_month = any(re.match(r"%Y.?%d", pattern) for pattern in patterns)
    if not is_day_before_month and re.fullmatch(_YEAR_FIRST, values[0]):
        patterns = list(dict.fromkeys([*patterns, _ISO]))
    if patterns == [_MIXED] and not _match_all(_DATE_WITH_MONTH_NAME, values):
        patterns = []  # pandas would guess the order of each numeric date
    parses = _parse_patterns(values, patterns, get_location, ())
    _check_agreement(values, parses)
    pattern, seconds = next(iter(parses.items()))
    return _set_century(seconds, date_format.first_year) if "%y" in pattern else seconds


def _match_all(expression: str, values: Sequence[str]) -> bool:
    return all(re.fullmatch(expression, value, re.IGNORECASE) for value in values)


def _is_pattern_applicable(sample: Sequence[str], pattern: str, is_time: bool) -> bool:
    """Return whether `pattern` parses most of `sample`.

    `%m.%Y` also parses a measurement such as 4.2857, so numbers must all be plausible dates.
    """
    seconds = _parse_pattern(sample, pattern)
    if is_time or not _match_all(r"-?\d*\.?\d+", sample):
        return bool(np.isfinite(seconds).mean() > 0.5)
    years = 1970 + seconds / (365.25 * 86_400)
    return bool(((np.abs(years - 2000) < 200) | (years > 9998)).all())


def _are_decimals(values: Sequence[str]) -> bool:
    """Return whether all `values` are valid decimals, as `3.2023` is and `03.2023` is not."""
    return _match_all(r"[1-9]\d*\.\d+", values)


def _guess_patterns(values: Sequence[str], layouts: dict[str, list[str]]) -> list[str]:
    """Return the candidate patterns, if all of `values` have one of `layouts`."""
    if _match_all(_DATE_WITH_MONTH_NAME, values):
        return [_MIXED]
    if not _match_all("|".join(layouts).replace("?P<time_of_day>", "?:"), values):
        return []
    matches = (re.fullmatch(layout, values[0], re.IGNORECASE) for layout in layouts)
    match = next(filter(None, matches))
    time_of_day = match.groupdict().get("time_of_day") or ""
    separators = re.findall(r"[-/. ]", values[0].removesuffix(time_of_day))
    for expression, directive in _TIME_DIRECTIVES:
        time_of_day = re.sub(expression, directive, time_of_day)
    if "%p" in time_of_day:
        time_of_day = time_of_day.replace("%H", "%I")
    elif match.re.pattern == _YEAR_FIRST:
        return [_ISO]
    separator = separators[0] if separators else ""
    orders = layouts[match.re.pattern]
    return [separator.join(f"%{field}" for field in order) + time_of_day for order in orders]


def _parse_pattern(values: Sequence[str], pattern: str) -> Seconds:
    import pandas as pd

    if pattern == _ISO:
        values = [value.removesuffix(" UTC").removesuffix(" GMT") for value in values]
    elif re.fullmatch(r"%[mUWV]\.%[YG]", pattern):  # a number has lost its trailing zeros
        values = [re.sub(r"\.\d{3}$", r"\g<0>0", value) for value in values]
    elif digit_count := _DIGIT_COUNTS.get(pattern):
        values = [re.sub(rf"^\d{{{digit_count - 1}}}$", r"0\g<0>", value) for value in values]
    full_pattern = pattern
    if re.search("%[UWV]", pattern) and not re.search("%[aAuw]", pattern):
        # strptime applies a week number only together with a weekday.
        values, full_pattern = [f"{value} 1" for value in values], f"{pattern} %w"
    try:
        dates = pd.to_datetime(list(values), format=full_pattern, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(
            f"date_format {pattern!r} is invalid: {error}",
            code="invalid_date_format",
            details={"date_format": pattern},
        ) from error
    return (dates.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _parse_patterns(
    values: Sequence[str],
    patterns: Sequence[str],
    get_location: Callable[[int], str],
    other_fixes: Sequence[SuggestedFix],
) -> dict[str, Seconds]:
    """Return the seconds by each of `patterns` that parses all `values`. Raise if none does."""
    parses = {pattern: _parse_pattern(values, pattern) for pattern in patterns}
    complete = {key: seconds for key, seconds in parses.items() if np.isfinite(seconds).all()}
    if complete:
        return complete
    failures = [np.isnan(seconds) for seconds in parses.values()]
    index = int(min(failures, key=np.sum).argmax()) if failures else 0
    guesses = _guess_patterns(values[:SAMPLE_SIZE], _LAYOUTS)
    valid_patterns = [
        guess for guess in guesses if np.isfinite(_parse_pattern(values, guess)).all()
    ]
    valid_patterns += _parse_numeric_times(values)
    raise InputError(
        f"{get_location(index)}: expected a date in the format {' or '.join(patterns) or _ISO}, "
        f"got {values[index]!r}. Correct the value, or set date_format to its strftime pattern",
        fixes=[*({"date_format": pattern} for pattern in valid_patterns), *other_fixes],
        code="invalid_date",
        details={"value": values[index]},
    )


def _check_agreement(values: Sequence[str], parses: dict[str, Seconds]) -> None:
    first, *others = parses.values()
    for other in others:
        if len(indices := np.flatnonzero(first != other)):
            raise _create_ambiguity_error(values[indices[0]], list(parses), ())


def _create_ambiguity_error(
    value: str, patterns: Sequence[str], other_fixes: Sequence[SuggestedFix]
) -> InputError:
    return InputError(
        f"the date {value!r} is ambiguous: the day, month and year cannot be inferred",
        fixes=[*({"date_format": pattern} for pattern in patterns), *other_fixes],
        code="ambiguous_date",
        details={"value": value},
    )


def _find_first_year(seconds: Seconds) -> int:
    """Return the start of the century window, in the longest run of unused two-digit years."""
    years = seconds.astype("datetime64[s]").astype("datetime64[Y]").astype(np.int64) + 1970
    used_years = [year for year in np.unique(years % 100).tolist() if year in _PIVOT_RANGE]
    bounds = np.array([_PIVOT_RANGE.start - 1, *used_years, _PIVOT_RANGE.stop])
    intervals = np.diff(bounds)
    if intervals.max() == 1:
        raise InputError(
            "the century of the two-digit years is ambiguous. Use four-digit years",
            code="ambiguous_century",
        )
    index = int(intervals.argmax())
    if index == len(used_years):
        return DateFormat().first_year
    return 1900 + int(bounds[index] + bounds[index + 1] + 1) // 2


def _set_century(seconds: Seconds, first_year: int) -> Seconds:
    """Move the dates from `first_year` + 100 on back by a century, which has 36,525 days here."""
    window_end = np.datetime64(str(first_year + 100), "s").astype(np.int64)
    return np.where(seconds >= window_end, seconds - 36_525 * 86_400, seconds)
