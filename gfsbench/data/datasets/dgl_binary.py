"""A reader for files of DGL's `save_graphs` that needs no DGL.

The format is little-endian and unaligned. After a header and some lists of arrays comes the
first graph's structure: a magic number, the layout, a sparse matrix of the node types, and the
sparse matrix of the edges.
"""

import io
import re
import struct
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gfsbench.data.limits import check_size
from gfsbench.errors import InputError

_FILE_MAGIC = struct.pack("<Q", 0xDD2E4FF046B4A13F)
_GRAPH_MAGIC = struct.pack("<Q", 0xDD2E60F0F6B4A127)
_ARRAY_MAGIC = struct.pack("<Q", 0xDD5E40F096B4A13F)
_COO_MAGIC = struct.pack("<Q", 0xDD61FFD305DFF127)
_COMPRESSED_MAGIC = struct.pack("<Q", 0xDD6CD31205DFF127)
_MATRIX_MAGIC_PATTERN = re.compile(re.escape(_COO_MAGIC) + b"|" + re.escape(_COMPRESSED_MAGIC))
_CSC_LAYOUTS = {3, 4}  # layouts in which a compressed matrix is CSC: older releases wrote 3


def read_dgl_graph(path: Path) -> tuple[int, NDArray[np.int64]]:
    """Return the node count and the (source, target) pairs [E, 2] of the first graph in `path`."""
    content = path.read_bytes()
    if not content.startswith(_FILE_MAGIC) or _GRAPH_MAGIC not in content:
        raise create_file_error("expected a file written by dgl.save_graphs", path)
    stream = io.BytesIO(content)
    stream.seek(content.index(_GRAPH_MAGIC) + len(_GRAPH_MAGIC))
    try:
        (layout,) = _unpack(stream, "<I")
        _, matrix_match = islice(_MATRIX_MAGIC_PATTERN.finditer(content, stream.tell()), 2)
        stream.seek(matrix_match.end())
        node_count, _ = _unpack(stream, "<qq")
        check_size(node_count)
        rows, columns = _read_vector(stream), _read_vector(stream)
        if matrix_match[0] == _COMPRESSED_MAGIC:
            rows = np.repeat(np.arange(node_count), np.diff(rows))
            rows, columns = (columns, rows) if layout in _CSC_LAYOUTS else (rows, columns)
        return node_count, np.column_stack([rows, columns])
    except InputError:
        raise
    except (struct.error, ValueError) as error:
        raise create_file_error(f"the file is truncated or corrupt: {error}", path) from error


def create_file_error(message: str, path: Path) -> InputError:
    """Return the error for the unreadable file `path`."""
    details = {"file": path.name}
    return InputError(message, code="unreadable_file", location=path.name, details=details)


def _unpack(stream: io.BytesIO, struct_format: str) -> tuple[Any, ...]:
    return struct.unpack(struct_format, stream.read(struct.calcsize(struct_format)))


def _read_vector(stream: io.BytesIO) -> NDArray[np.int64]:
    # Skipped: reserved bytes, the device, and the type's code and lanes.
    magic, dimension_count, bit_count, length, byte_count = _unpack(stream, "<8s16xixB2xqq")
    if magic != _ARRAY_MAGIC or dimension_count != 1 or bit_count not in {32, 64}:
        raise ValueError("expected a vector of node ids")
    vector = np.frombuffer(stream.read(byte_count), f"<i{bit_count // 8}", count=length)
    return vector.astype(np.int64)
