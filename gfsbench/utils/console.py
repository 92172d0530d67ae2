"""Logging to standard error, and number formatting. Markup is off, so user text prints verbatim."""

from typing import SupportsInt

from rich.console import Console

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False)
_SINGULAR_VERBS = {"": "", "have": "has", "are": "is", "were": "was"}


def log_info(message: str) -> None:
    """Print `message` to standard error, without wrapping it."""
    stderr.print(message, soft_wrap=True)


def format_count(count: SupportsInt, noun: str, verb: str = "") -> str:
    """Format `count` as "1 node has" or "1,200 nodes have". `noun` is singular, `verb` plural."""
    count = int(count)
    if count == 1:
        return f"1 {noun} {_SINGULAR_VERBS[verb]}".strip()
    return f"{count:,} {noun}s {verb}".strip()


def format_duration(seconds: float) -> str:
    """Format `seconds` in the largest unit that gives a value of at least 2, such as "3.5 h"."""
    for unit, unit_seconds in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:.1f} {unit}"
    return f"{seconds:.0f} s"
