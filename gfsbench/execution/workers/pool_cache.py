"""A cache of idle workers between calls of the Python API. A new worker takes seconds to start."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from gfsbench.execution.workers.pool import Pool

IDLE_TIMEOUT_SECONDS = 60.0


class _CacheEntry(NamedTuple):
    pool: Pool
    key: tuple  # the devices, working directory and environment that its workers inherited
    timer: threading.Timer


# Keyed by process id, so that a forked child never uses its parent's workers.
_cache: dict[int, _CacheEntry] = {}


@contextmanager
def open_cached_pool(pool: Pool) -> Iterator[Pool]:
    """Yield `pool`, or a cached pool with the same configuration. Cache it if no error occurs."""
    key = pool.devices, Path.cwd(), dict(os.environ)
    if entry := _pop_entry():
        if entry.key == key:
            entry.pool.cuda_graphs = pool.cuda_graphs
            entry.pool.time_limit = pool.time_limit
            pool = entry.pool
            pool.reset_workers()  # one may have been killed while idle
        else:
            entry.pool.stop_workers()
    try:
        yield pool
    except BaseException:
        pool.stop_workers()
        raise
    pool.reset_workers()
    entry = _CacheEntry(pool, key, threading.Timer(IDLE_TIMEOUT_SECONDS, shutdown_idle_pool))
    entry.timer.daemon = True
    if _cache.setdefault(os.getpid(), entry) is entry:
        entry.timer.start()
    else:  # another thread has cached its pool first
        pool.stop_workers()


@atexit.register
def shutdown_idle_pool() -> None:
    if entry := _pop_entry():
        entry.pool.stop_workers()


def _pop_entry() -> _CacheEntry | None:
    """Remove this process's entry from the cache. The caller owns its pool."""
    if entry := _cache.pop(os.getpid(), None):
        entry.timer.cancel()
    return entry
