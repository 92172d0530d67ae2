"""The data directory, content hashes, atomic writes, file locks and the array cache."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import platformdirs
from numpy.typing import NDArray

from gfsbench.errors import InputError


def get_data_directory() -> Path:
    """Return the directory of downloaded datasets and cached scores: `GFSBENCH_DATA` if set."""
    directory = os.environ.get("GFSBENCH_DATA") or platformdirs.user_cache_dir("gfsbench")
    return Path(directory).expanduser()


def compute_hash(*values: object) -> str:
    """Return 16 hex digits of the SHA-256 hash of the JSON-serializable `values`."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` if the block completes.

    The new file is flushed to disk first, and keeps the permissions of the file that it replaces.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with temporary_path.open("w+b") as file:
            with suppress(OSError):  # `path` is new, or the file system has no permissions
                shutil.copymode(path, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write `content` to `path`, atomically."""
    with write_atomically(path) as file:
        file.write(content)


def write_json(path: Path, value: object) -> None:
    """Write `value` to `path` as JSON, atomically."""
    write_bytes(path, json.dumps(value).encode())


@contextmanager
def lock_file(path: Path, timeout: float) -> Iterator[None]:
    """Hold the lock file `path`. Raise `InputError` if it is not acquired within `timeout`."""
    import filelock  # it imports asyncio, which would slow every command's start

    lock = filelock.FileLock(path, timeout=timeout)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout as error:
        raise InputError(
            f"cannot lock the directory {path.parent}: timed out after {timeout:g} s. "
            f"If no other process is using it, delete {path}",
            code="lock_timeout",
            details={"path": str(path)},
        ) from error
    except OSError as error:
        raise InputError(
            f"cannot lock the directory {path.parent}: {error.strerror or error}. "
            "Use a writable directory on a file system that supports locks",
            code="lock_failed",
            details={"path": str(path)},
        ) from error
    try:
        yield
    finally:
        lock.release()


def get_cached_array(kind: str, key: object, compute: Callable[[], NDArray]) -> NDArray:
    """Return `compute()`, cached in the data directory's subdirectory `kind` by a hash of `key`.

    A missing, truncated or invalid cache file is recomputed and rewritten.
    """
    path = get_data_directory() / kind / f"{compute_hash(key)}.npy"
    with suppress(FileNotFoundError, ValueError), path.open("rb") as cache_file:
        return np.lib.format.read_array(cache_file)
    array = compute()
    with write_atomically(path) as file:
        np.save(file, array)
    return array
