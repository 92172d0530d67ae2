"""Formatting of scores and differences."""

import math

from gfsbench.config.metrics import get_stored_metric

POINTS = ""  # the `metric` of a value that is averaged over datasets
_MAX_DECIMALS = 10


def format_score(score: float, metric: str, scale: float | None = None) -> str:
    """Format a percentage with two decimals, or else with those that give `scale` four digits.

    `scale` defaults to `score`.
    """
    magnitude = abs(score if scale is None else scale)
    if get_stored_metric(metric).unit == "%" or magnitude == 0:
        return f"{score:.2f}"
    decimals = 3 - math.floor(math.log10(magnitude))
    return f"{score:.{min(max(decimals, 0), _MAX_DECIMALS)}f}"


def format_mean_and_std(mean: float, std: float, metric: str) -> str:
    """Return text such as `81.20 ± 0.53`. A `std` of NaN, as of a single score, is omitted."""
    text = format_score(mean, metric)
    return text if math.isnan(std) else f"{text} ± {format_score(std, metric, scale=mean)}"


def format_difference(difference: float, metric: str, scale: float | None = None) -> str:
    """Format `difference` as `format_score` does, with a sign."""
    text = format_score(abs(difference), metric, scale)
    return f"-{text}" if difference < 0 and float(text) > 0 else f"+{text}"
