"""CSR rows split into chunks, which balances the work of a kernel's programs."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

CHUNK_LENGTH = 128  # a row with more edges is a hub


class RowChunks(NamedTuple):
    """The chunks of a CSR matrix. A kernel runs one program per chunk; only hubs have several.

    The chunks of hubs come first, and chunk c writes row c of an array of partial results. The
    other rows follow by decreasing length, so that no long row starts last and runs alone.
    """

    table: Tensor  # [chunk_count, 3]: start offset, end offset (exclusive) and row index
    hubs: Tensor  # [hub_count, 3]: first chunk, end chunk (exclusive) and row index
    chunk_hubs: Tensor  # [hub_chunk_count, 3]: the row of `hubs` that each chunk belongs to
    partial_rows: Tensor  # 0, 1, … hub_chunk_count − 1

    @property
    def hub_chunk_count(self) -> int:
        return len(self.chunk_hubs)


def split_rows(indptr: NDArray, device: torch.device) -> RowChunks:
    """Split the rows of the CSR matrix with row offsets `indptr` [row_count + 1].

    A hub of degree d gets chunks of max(CHUNK_LENGTH, √d) edges, so reducing the partial results
    takes no more steps than reducing one chunk.
    """
    indptr = indptr.astype(np.int64)
    rows = np.argsort(-np.diff(indptr), kind="stable")
    degrees = np.diff(indptr)[rows]
    lengths = np.maximum(CHUNK_LENGTH, np.ceil(np.sqrt(degrees))).astype(np.int64)
    counts = np.maximum(1, np.ceil(degrees / lengths)).astype(np.int64)
    first_chunks = np.cumsum(counts) - counts

    chunk_rows, chunk_lengths = np.repeat(rows, counts), np.repeat(lengths, counts)
    index_in_row = np.arange(len(chunk_rows)) - np.repeat(first_chunks, counts)
    chunk_starts = indptr[chunk_rows] + index_in_row * chunk_lengths
    chunk_ends = np.minimum(chunk_starts + chunk_lengths, indptr[chunk_rows + 1])
    table = np.column_stack([chunk_starts, chunk_ends, chunk_rows])

    is_hub = counts > 1
    hubs = np.column_stack([first_chunks, first_chunks + counts, rows])[is_hub]
    chunk_hubs = np.repeat(hubs, counts[is_hub], axis=0)
    arrays = table, hubs, chunk_hubs, np.arange(len(chunk_hubs))
    tensors = (torch.from_numpy(np.ascontiguousarray(array, np.int32)) for array in arrays)
    return RowChunks(*(tensor.to(device) for tensor in tensors))
