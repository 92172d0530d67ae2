"""List-valued columns: packed feature vectors, or the indices of multi-hot features."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.data.diagnostics import LoadDiagnostics
from gfsbench.data.limits import check_size, check_sparse_size
from gfsbench.data.raw import ColumnBlock
from gfsbench.data.readers.tabular.numbers import (
    THOUSANDS_PATTERN,
    cast_to_floats,
    is_every_cell_matching,
)
from gfsbench.data.readers.tabular.table import Cells
from gfsbench.data.schema import ColumnFormat
from gfsbench.errors import InputError

_ITEM_PATTERN = r"([-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|nan)"
_LIST_PATTERN = rf"^[\[(]?\s*({_ITEM_PATTERN}([,;|\s]+{_ITEM_PATTERN})*)?\s*[\])]?$"


def is_packed(text: Cells) -> bool:
    """Return whether `text` holds lists. Two bare numbers may be one with a decimal comma."""
    sample = text.drop_null()[:100]
    if not is_every_cell_matching(sample, _LIST_PATTERN) or is_every_cell_matching(
        sample, rf"{THOUSANDS_PATTERN}|^[-+]?\d+([.,]\d+)?$"
    ):
        return False
    is_list = pc.match_substring_regex(sample, r"^[\[]|[,;|\s].*[,;|\s]|\..*[,;|\s].*\.|[;|]")
    return 2 * pc.sum(is_list).as_py() > len(sample)


def split_lists(text: Cells) -> Cells:
    """Return each cell of `text` as a list of strings, or null if it has no item."""
    unbracketed = pc.utf8_trim(text, "[]() \t\r\n")
    return pc.split_pattern_regex(
        pc.if_else(pc.equal(unbracketed, ""), None, unbracketed), r"[,;|\s]+"
    )


def build_list_block(
    name: str, lists: Cells, diagnostics: LoadDiagnostics, *, are_sets: bool = False
) -> ColumnBlock:
    """Return the features of the column `name`, and record its format in `diagnostics.schema`.

    Lists of one length give a feature for each position. With `are_sets` or the key `multi_hot`,
    a list holds the indices of the features that are 1.
    """
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    try:
        items = cast_to_floats(pc.list_flatten(lists))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(
            "expected lists of numbers, got " + str(lists.type),
            fixes=[{"ignore": [name]}],
            code="non_numeric_list",
            details={"column": name},
        ) from error
    if stored_format := diagnostics.get_stored_format(name):
        column_format = stored_format
    elif diagnostics.is_listed("multi_hot", name) or are_sets:
        column_format = ColumnFormat(kind="multi_hot")
    else:
        column_format = ColumnFormat(kind="packed", width=_infer_width(name, lengths, items))
    diagnostics.schema.add_column(name, column_format)
    if column_format.kind == "multi_hot":
        return _build_multi_hot(name, lengths, items)
    return _build_packed(name, lengths, items, column_format.width)


def build_sparse_matrix(
    rows: NDArray, indices: NDArray, values: NDArray | None, node_count: int
) -> sparse.csr_array:
    """Return a matrix with `values` at (`rows`, `indices`), or with 1 there if `values` is None."""
    width = int(indices.max(initial=0)) + 1
    check_sparse_size(node_count, width, len(indices))
    data = np.ones(len(rows), dtype=bool) if values is None else values
    return sparse.csr_array((data, (rows, indices.astype(np.int64))), shape=(node_count, width))


def _are_indices(items: NDArray[np.float64]) -> bool:
    return bool((np.isfinite(items) & (items >= 0) & (items == np.round(items))).all())


def _infer_width(name: str, lengths: NDArray, items: NDArray[np.float64]) -> int:
    width = int(lengths.max(initial=0))
    min_length = lengths[lengths > 0].min(initial=width)
    if width and min_length == width:
        return width
    fixes = [{"multi_hot": [name]}] if width and _are_indices(items) else []
    raise InputError(
        f"expected lists of equal length, got lengths from {min_length} to {width}",
        fixes=[*fixes, {"ignore": [name]}],
        code="ragged_lists",
        details={"column": name, "min_length": int(min_length), "max_length": width},
    )


def _build_multi_hot(name: str, lengths: NDArray, items: NDArray[np.float64]) -> ColumnBlock:
    if not _are_indices(items):
        raise InputError(
            "multi-hot lists must contain feature indices, which are integers >= 0",
            code="invalid_feature_index",
            details={"column": name},
        )
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return ColumnBlock.from_matrix(
        name, build_sparse_matrix(rows, items, None, len(lengths)), f"{name}."
    ).mark_implicit_width()


def _build_packed(
    name: str, lengths: NDArray, items: NDArray[np.float64], width: int
) -> ColumnBlock:
    is_nonempty = lengths > 0
    if len(wrong_lengths := lengths[is_nonempty & (lengths != width)]):
        raise InputError(
            f"a list has {wrong_lengths[0]} numbers, but the model was trained on lists of {width}",
            code="list_width_mismatch",
            details={"column": name, "actual": int(wrong_lengths[0]), "expected": width},
        )
    check_size(len(lengths), width)
    values = np.full((len(lengths), width), np.nan)
    values[is_nonempty] = items.reshape(-1, width)
    return ColumnBlock.from_matrix(name, values, f"{name}.")
