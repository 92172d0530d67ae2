"""The arrays of .npz and .npy files. Limits are checked on headers, and nothing is unpickled."""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from gfsbench.data.limits import check_byte_count, check_size, check_sparse_size, check_value_count
from gfsbench.data.read_options import ReadOptions
from gfsbench.data.readers.arrays import EDGE_KEYS, FEATURE_KEYS, LABEL_KEYS, NODE_ID_KEYS
from gfsbench.errors import InputError, prefix_errors


def read_npz(path: Path, options: ReadOptions | None = None) -> dict[str, NDArray | None]:
    """Return the arrays in `path` by name, with None for an object array or a non-array member.

    `options` names the feature, label and edge arrays, which selects their size limits.
    """
    check_npz_limits(path, options)
    with _open_archive(path) as archive:
        arrays: dict[str, NDArray | None] = dict.fromkeys(
            member.removesuffix(".npy") for member in archive.namelist()
        )
        for key, file in _iterate_members(archive):
            with prefix_errors(key):
                arrays[key] = _read_array(file)
    return arrays


def read_npy(path: Path, key: str = "") -> NDArray | None:
    """Return the array in `path`, or None for an object array. The name `key` selects limits."""
    with path.open("rb") as file:
        check_byte_count(_check_header(key, file, ReadOptions()))
        return _read_array(file)


def check_npz_limits(path: Path, options: ReadOptions | None = None) -> None:
    """Raise `InputError` if the archive `path` exceeds a limit, without decompressing its data."""
    byte_count = 0
    with _open_archive(path) as archive:
        for key, file in _iterate_members(archive):
            with prefix_errors(key):
                byte_count += _check_header(key, file, options or ReadOptions())
    check_byte_count(byte_count)


@contextmanager
def _open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(
            f"truncated or invalid .npz file: {error}", code="unreadable_file"
        ) from error


def _iterate_members(archive: zipfile.ZipFile) -> Iterator[tuple[str, IO[bytes]]]:
    for member in archive.namelist():
        if member.endswith(".npy"):
            with archive.open(member) as file:
                yield member.removesuffix(".npy"), file


def _check_header(key: str, file: IO[bytes], options: ReadOptions) -> int:
    """Check the limits that apply to the array `key`, and return its size in bytes."""
    shape, dtype = _read_header(file)
    value_count, row_count = math.prod(shape), shape[0] if shape else 0
    check_value_count(value_count)
    if key in {*FEATURE_KEYS, *options.features} and len(shape) == 2:
        check_size(*shape)
    elif key in {*LABEL_KEYS, *NODE_ID_KEYS, options.label}:
        check_size(row_count)
    elif key in {*EDGE_KEYS, options.edges} and not key.startswith("adj"):
        check_size(edge_count=value_count // 2)
    elif re.fullmatch(r"adj.*[._]indices", key):
        check_size(edge_count=value_count)
    elif re.fullmatch(r"(.*[._])?indptr", key):
        check_size(row_count - 1)
    elif re.fullmatch(r"(.*[._])?shape", key) and shape == (2,) and dtype.kind in "iu":
        matrix_row_count, column_count = np.asarray(_read_array(file)).tolist()
        check_sparse_size(matrix_row_count, 0 if key.startswith("adj") else column_count, 0)
    return value_count * dtype.itemsize


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    file.seek(0)
    with _convert_read_errors():
        is_version_1 = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (
            npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        )(file)
    return shape, dtype


def _read_array(file: IO[bytes]) -> NDArray | None:
    _, dtype = _read_header(file)
    if dtype.hasobject:
        return None
    file.seek(0)
    with _convert_read_errors():
        return np.asarray(npy.read_array(file, allow_pickle=False))


@contextmanager
def _convert_read_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"the array is corrupt: {error}", code="unreadable_file") from error
