"""Rate limiting for the periodic tasks of a sweep, whose cost grows with its size."""

import time
from collections.abc import Callable

_MAX_TIME_FRACTION = 0.02


class Throttle:
    """Calls `task` at most every `min_interval_seconds`, and for at most 2% of the wall time."""

    def __init__(self, task: Callable[[], None], min_interval_seconds: float = 0.0) -> None:
        self._task = task
        self._min_interval_seconds = min_interval_seconds
        self._next_time = 0.0

    def __call__(self) -> None:
        start = time.monotonic()
        if start >= self._next_time:
            self._task()
            interval = (time.monotonic() - start) / _MAX_TIME_FRACTION
            self._next_time = start + max(interval, self._min_interval_seconds)
