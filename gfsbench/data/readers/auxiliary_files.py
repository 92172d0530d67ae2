"""Readers of a directory's auxiliary files: additional features, labels and splits."""

import json
import zipfile
from collections import Counter
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.data.diagnostics import LoadDiagnostics
from gfsbench.data.inference.leaks import is_id_name
from gfsbench.data.raw import Categorical, Column, ColumnBlock
from gfsbench.data.readers.arrays import build_feature_block
from gfsbench.data.readers.npz import check_npz_limits, read_npy, read_npz
from gfsbench.data.readers.tabular.column_types import parse_feature_column
from gfsbench.data.readers.tabular.csv_file import iterate_chunks
from gfsbench.data.readers.tabular.lists import build_list_block, build_sparse_matrix
from gfsbench.data.readers.tabular.node_table import is_header_a_data_row, read_node_table
from gfsbench.data.readers.tabular.table import Cells, Table, find_first_true
from gfsbench.data.readers.tabular.table_file import read_table
from gfsbench.errors import InputError
from gfsbench.utils.console import format_count


def get_suffix(path: Path) -> str:
    """Return the lower-case suffix of `path` without `.gz`; for a directory, its part files'."""
    if path.is_dir() and not path.suffix:
        parts = chain(path.glob("part[-._]*"), path.glob("*=*/*.parquet"), path.glob("*.parquet"))
        return next((get_suffix(part) for part in parts if part.is_file()), "")
    return Path(path.name.lower().removesuffix(".gz")).suffix


def get_stem(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).stem


def read_auxiliary_file(
    path: Path, id_name: str, ids: Cells, diagnostics: LoadDiagnostics
) -> Table | ColumnBlock:
    """Read the features or labels in `path`, with rows in the order of the node `ids` [N].

    A table is joined on its column `id_name`, or on another column that contains node ids.
    """
    prefix = "" if get_stem(path) == "features" else f"{get_stem(path)}."
    if get_suffix(path) == ".json":
        return _read_json_features(path, ids, diagnostics)
    if get_suffix(path) == ".npy":
        return build_feature_block(path.name, read_npy(path, "features"), len(ids), prefix)
    if get_suffix(path) == ".npz":
        return build_feature_block(path.name, _read_sparse_matrix(path), len(ids), prefix)

    table = read_node_table(path, diagnostics)
    if is_header_a_data_row(table, [ids], diagnostics):
        table = read_node_table(path, diagnostics, is_headerless=True)
    first_column = next(iter(table.columns))
    id_column = table.find_column(id_name, "id", "node_id", "node")
    if id_column is None:
        referenced_ids = table.get_text(first_column)
        is_unique = len(referenced_ids.unique()) == len(referenced_ids)
        is_long_format = len(table.columns) in {2, 3} and len(referenced_ids) != len(ids)
        if (is_unique or is_long_format) and pc.all(pc.is_in(referenced_ids, ids)).as_py():
            id_column = first_column
        elif len(referenced_ids) != len(ids) or (table.has_header and is_id_name(first_column)):
            raise InputError(
                f"expected an id column or {len(ids):,} rows, got {len(referenced_ids):,} rows",
                code="row_count_mismatch",
                details={"expected": len(ids), "actual": len(referenced_ids)},
            )
        else:
            diagnostics.add_warning(
                f"{path.name} has no id column; rows are matched to nodes by position"
            )
            return table
    referenced_ids = table.get_text(id_column)
    rows = _look_up_node_indices(referenced_ids, ids, table)
    del table.columns[id_column]
    has_duplicates = len(np.unique(rows)) < len(rows)
    value_column = table.find_column("value", "val", "v", "count", "weight", "tfidf")
    feature_column = table.find_column(
        "feature", "feature_id", "feature_index", "feat", "feat_id", "word", "word_id"
    )
    is_entry_table = len(table.columns) == 2 and bool(value_column and feature_column)
    if value_column and (has_duplicates or is_entry_table):
        table.columns[value_column] = table.columns.pop(value_column)  # move it to the end
    if (
        len(table.columns) in {1, 2}
        and (has_duplicates or is_entry_table)
        and "label" not in get_stem(path)
    ):
        return _build_entry_block(table, rows, len(ids), prefix, diagnostics)
    if has_duplicates:
        node_id = ids[np.bincount(rows).argmax()].as_py()
        raise InputError(
            f"expected one row per node, got the duplicate id {node_id!r}",
            location=table.format_location(np.flatnonzero(rows == np.bincount(rows).argmax())[1]),
            code="duplicate_id",
            details={"id": node_id},
        )
    return table.take_rows(pc.index_in(ids, referenced_ids))


def read_split_file(path: Path, ids: Cells) -> dict[str, NDArray | None]:
    """Return split arrays by name. NumPy files contain masks or indices, and other files ids."""
    if get_suffix(path) == ".npz":
        split_suffix = "".join(filter(str.isdigit, get_stem(path)))
        return {f"{key}{split_suffix}": array for key, array in read_npz(path).items()}
    if get_suffix(path) == ".npy":
        return {get_stem(path): read_npy(path)}
    if get_suffix(path) == ".json":
        subsets = _read_json_mapping(path)
        if not all(isinstance(subset_ids, list) for subset_ids in subsets.values()):
            raise InputError(
                'expected lists of ids, as in {"train": […], "val": […], "test": […]}',
                code="invalid_json_structure",
                details={"file": path.name},
            )
        ids_by_subset = {
            key: pa.chunked_array([list(map(str, subset_ids))], pa.string())
            for key, subset_ids in subsets.items()
        }
        return {
            key: _to_mask(_look_up_node_indices(subset_ids, ids), len(ids))
            for key, subset_ids in ids_by_subset.items()
        }
    table = read_table(
        path, [], lambda cells, _: not is_id_name(cells[0]) or cells[0] in ids.to_pylist()
    )
    if len(table.columns) != 1:
        raise InputError(
            "expected a single column with the node ids of this subset",
            code="unreadable_split",
            fixes=[{"ignore": [path.name]}],
            details={"file": path.name},
        )
    return {
        get_stem(path): _to_mask(
            _look_up_node_indices(table.get_text(*table.columns), ids, table), len(ids)
        )
    }


def _to_mask(indices: NDArray, node_count: int) -> NDArray[np.bool_]:
    return np.bincount(indices, minlength=node_count) > 0


def _look_up_node_indices(referenced_ids: Cells, ids: Cells, table: Table | None = None) -> NDArray:
    indices = pc.index_in(referenced_ids, ids)
    if (row := find_first_true(indices.is_null())) >= 0:
        raise InputError(
            f"{referenced_ids[row].as_py()!r} is not a node id",
            code="unknown_node",
            location=table.format_location(row) if table else "",
            details={"id": referenced_ids[row].as_py()},
        )
    return indices.to_numpy()


def _read_sparse_matrix(path: Path) -> sparse.sparray:
    check_npz_limits(path)
    try:
        matrix = sparse.load_npz(path)
        if matrix.format in {"csr", "csc", "bsr"}:
            matrix.check_format(full_check=True)
    except (ValueError, EOFError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(
            "expected a file from scipy.sparse.save_npz", code="invalid_sparse_matrix"
        ) from error
    return matrix


def _build_entry_block(
    table: Table, rows: NDArray, node_count: int, prefix: str, diagnostics: LoadDiagnostics
) -> ColumnBlock:
    """Return the sparse features of a (node, feature[, value]) table whose nodes are `rows`."""
    feature_column, *value_columns = (
        parse_feature_column(table, name, diagnostics) for name in table.columns
    )
    if not isinstance(feature_column, Column) or any(
        isinstance(item.values, Categorical) for item in value_columns
    ):
        raise InputError(
            "node ids repeat, but the columns are not (node, feature, numeric value)",
            code="invalid_sparse_entries",
            details={"columns": list(table.columns)},
        )
    if isinstance(feature_column.values, Categorical):
        categories, indices = np.unique(feature_column.values.categories, return_inverse=True)
        feature_indices, names = indices[feature_column.values.codes], categories.tolist()
    elif ((feature_column.values >= 0) & (feature_column.values % 1 == 0)).all():
        feature_indices, names = feature_column.values, []
    else:
        raise InputError(
            f"node ids repeat, but {feature_column.name!r} is not a 0-based feature index",
            code="invalid_sparse_entries",
            details={"columns": [feature_column.name]},
        )
    values = np.asarray(value_columns[0].values) if value_columns else None
    matrix = build_sparse_matrix(rows, feature_indices, values, node_count)
    if value_columns and matrix.nnz < len(rows):
        entries = np.column_stack([rows, feature_indices])
        _, first_rows = np.unique(entries, axis=0, return_index=True)
        duplicate_row = np.setdiff1d(np.arange(len(rows)), first_rows)[0]
        raise InputError(
            "duplicate (node, feature) entry",
            code="duplicate_sparse_entry",
            location=table.format_location(duplicate_row),
            details={"line": int(table.line_numbers[duplicate_row])},
        )
    diagnostics.add_info(f"{table.file_name}: read {matrix.nnz:,} entries of a sparse matrix")
    block = (
        ColumnBlock(table.file_name, matrix, names)
        if names
        else ColumnBlock.from_matrix(table.file_name, matrix, prefix)
    )
    return block.mark_implicit_width()


def _read_json_mapping(path: Path) -> Mapping[str, Any]:
    def reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(content := dict(pairs)) < len(pairs):
            key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
            raise InputError(f"duplicate key {key!r}", code="duplicate_key", details={"key": key})
        return content

    try:
        content = json.loads(
            b"".join(iterate_chunks(path)), object_pairs_hook=reject_duplicate_keys
        )
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"invalid JSON: {error}", code="invalid_json") from error
    if not isinstance(content, dict):
        raise _create_structure_error("expected a JSON object", path)
    return content


def _create_structure_error(message: str, path: Path) -> InputError:
    return InputError(
        message,
        code="invalid_json_structure",
        fixes=[{"ignore": [path.name]}],
        details={"file": path.name},
    )


def is_map_of_lists(path: Path) -> bool:
    try:
        values = _read_json_mapping(path).values()
    except InputError:
        return False
    return len(values) > 3 and all(isinstance(value, list) for value in values)


def _read_json_features(path: Path, ids: Cells, diagnostics: LoadDiagnostics) -> ColumnBlock:
    """Read a JSON object that maps each node id to a feature vector or to feature indices."""
    content = _read_json_mapping(path)
    keys = pa.chunked_array([list(content)], pa.string())
    _look_up_node_indices(keys, ids)
    try:
        lists = pa.chunked_array([list(content.values())], pa.list_(pa.float64()))
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise _create_structure_error("expected a list of numbers for each node", path) from error
    are_ragged = len({len(items or ()) for items in content.values()}) > 1
    is_declared = diagnostics.is_listed("packed", path.name) or diagnostics.is_listed(
        "multi_hot", path.name
    )
    if not is_declared and not are_ragged and all(map(_is_index_set, content.values())):
        raise InputError(
            "the lists may be multi-hot feature indices or feature vectors",
            code="ambiguous_lists",
            fixes=[{"multi_hot": [path.name]}, {"packed": [path.name]}],
            details={"file": path.name},
        )
    if len(keys) < len(ids):
        diagnostics.add_warning(
            f"{path.name} has no features for {format_count(len(ids) - len(keys), 'node')}"
        )
    ordered_lists = lists.take(pc.index_in(ids, keys))
    return build_list_block(
        path.name, ordered_lists, diagnostics, are_sets=are_ragged and not is_declared
    )


def _is_index_set(items: list[Any] | None) -> bool:
    items = items or []
    are_indices = all(isinstance(item, int) and item >= 0 for item in items)
    return are_indices and len(set(items)) == len(items)
