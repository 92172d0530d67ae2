"""Numba compilation with a disk cache that all processes share."""

import pickle
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache


def compile_cached(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a `numba.njit(cache=True, **options)` that recompiles if a cache file is truncated."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(cache=True, **options)(function)
        dispatcher._cache = _TruncationTolerantCache(function)
        return dispatcher

    return decorate


class _TruncationTolerantCache(FunctionCache):
    """Treats a truncated file as a cache miss. Numba's cache raises until the file is deleted."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except (EOFError, pickle.UnpicklingError):
            self.flush()
            return None
