"""The reader of node tables, and the detection of their id and label columns."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gfsbench.data.diagnostics import LoadDiagnostics, format_truncated_list
from gfsbench.data.inference.leaks import is_id_name, is_unnamed
from gfsbench.data.inference.user_splits import is_split_name, parse_subset_index
from gfsbench.data.limits import check_size
from gfsbench.data.raw import Column
from gfsbench.data.readers.tabular.column_types import parse_label_column
from gfsbench.data.readers.tabular.csv_file import NULL_TEXT
from gfsbench.data.readers.tabular.parquet import UNNAMED_INDEX
from gfsbench.data.readers.tabular.table import (
    Cells,
    Table,
    compute_match_fraction,
    create_duplicate_column_error,
    find_first_true,
    get_row_indices,
    has_unique_prefix,
    is_number,
)
from gfsbench.data.readers.tabular.table_file import TableSource, read_table
from gfsbench.errors import InputError, SuggestedFix

_LABEL_NAME_CANDIDATES = ("labels", "class", "target", "y", "category")


def read_node_table(
    path: TableSource,
    diagnostics: LoadDiagnostics,
    *,
    is_headerless: bool = False,
    column_names: Sequence[str] = (),
) -> Table:
    """Read a table with a row per node. With `is_headerless`, its first row is always data."""
    id_name, label = diagnostics.options.id or "id", diagnostics.options.label or "label"
    headers = [] if is_headerless else [(id_name, label), (label,), (id_name,)]

    def is_data_row(cells: list[str], later_rows: list[list[str]]) -> bool:
        return is_headerless or _is_data_row(cells, later_rows, id_name)

    table = read_table(
        path, headers, is_data_row, check_size, diagnostics.options.ignore, column_names
    )
    if table.duplicate_names:
        raise create_duplicate_column_error(table.duplicate_names[0])
    if not len(table.line_numbers):
        raise InputError("the table has a header but no rows", code="empty_table")
    check_size(len(table.line_numbers), len(table.columns))
    return table


def _is_data_row(cells: list[str], later_rows: list[list[str]], id_name: str) -> bool:
    """Return whether the first row `cells`, without the expected names, is like `later_rows`."""
    columns = list(zip(*(row for row in later_rows if len(row) == len(cells)), strict=True))
    pairs = list(zip(cells, columns, strict=False))
    has_name_above_numbers = any(
        cell.lower() not in {"", "nan", NULL_TEXT.lower()}
        and not is_number(cell)
        and all(map(is_number, column))
        for cell, column in pairs
    )
    if has_name_above_numbers or not cells[0] or (later_rows and not columns):
        return False
    if re.fullmatch(r"column \d+", id_name):
        return True
    numbers = [cell for cell in cells if is_number(cell)]
    is_pandas_header = len(numbers) > 1 and numbers == [str(n) for n in range(len(numbers))]
    has_name_above_categories = any(
        cell not in column and 1 < len(set(column)) <= len(column) / 8 and not is_number(cell)
        for cell, column in pairs
    )
    return bool(numbers) and not is_pandas_header and not has_name_above_categories


def is_header_a_data_row(
    table: Table, references: Sequence[Cells], diagnostics: LoadDiagnostics
) -> bool:
    """Return whether the header of `table` is a node's row, given the ids in `references`."""
    if not table.has_header or not table.separator or table.find_column("id"):
        return False
    sample = _sample_ids(references)
    for name, cells in table.columns.items():
        is_referenced = any(pc.index(ids, name).as_py() >= 0 for ids in references)
        # Node 0 with the label 1 may have no edge.
        is_first_pair = name == "0" != diagnostics.options.id and list(table.columns) == ["0", "1"]
        if not (is_referenced or is_first_pair) or is_id_name(name) or not has_unique_prefix(cells):
            continue
        cells_with_header = pa.chunked_array([[name], *cells.chunks], pa.string())
        is_id_column = len(sample) > 0 and compute_match_fraction(sample, cells_with_header) > 0.5
        if is_id_column and (is_referenced or is_number(cells[0].as_py())):
            return pc.index(cells, name).as_py() < 0
    return False


def _sample_ids(references: Sequence[Cells]) -> Cells:
    """Return about 1,000 evenly spaced values of each column, without empty cells."""
    samples = [ids.take(np.arange(0, len(ids), len(ids) // 1000 + 1)) for ids in references]
    sample = pa.chunked_array([chunk for ids in samples for chunk in ids.chunks], pa.string())
    return sample.filter(pc.not_equal(sample, ""))


def extract_ids(
    nodes: Table, endpoints: Sequence[Cells], diagnostics: LoadDiagnostics
) -> tuple[str, Cells]:
    """Remove the id column from `nodes`, and return its name and its values as text.

    `endpoints` are the edge table's endpoint columns, whose values identify the id column.
    An unnamed pandas index is removed too.
    """
    name, ids = _pop_id_column(nodes, endpoints, diagnostics)
    _drop_unnamed_index(nodes, diagnostics)
    return name, ids


def _drop_unnamed_index(nodes: Table, diagnostics: LoadDiagnostics) -> None:
    """Remove pandas' unnamed index from `nodes`, unless an option or the saved model names it."""
    is_listed = any(diagnostics.is_listed(key, UNNAMED_INDEX) for key in ("keep", "ignore"))
    is_model_input = not diagnostics.needs_labels and diagnostics.is_column_needed(UNNAMED_INDEX)
    if UNNAMED_INDEX not in nodes.columns or is_listed or is_model_input:
        return
    del nodes.columns[UNNAMED_INDEX]
    # In a DataFrame it is no column, and any filtering or sorting creates it.
    if diagnostics.needs_labels and nodes.index_name != UNNAMED_INDEX:
        diagnostics.add_warning(f"column {UNNAMED_INDEX} was ignored: it is pandas' row index")


def _pop_id_column(
    nodes: Table, endpoints: Sequence[Cells], diagnostics: LoadDiagnostics
) -> tuple[str, Cells]:
    uses_indices = diagnostics.options.edge_endpoints == "indices"
    if uses_indices and not diagnostics.options.id and not nodes.find_column("id"):
        return "id", get_row_indices(len(nodes.line_numbers))
    if not endpoints and diagnostics.options.link_by:
        name = _find_id_column_without_edges(nodes, diagnostics)
    else:
        name = _find_id_column(nodes, _sample_ids([] if uses_indices else endpoints), diagnostics)
    if name is None:
        diagnostics.add_info("the table has no id column; using the row indices as node ids")
        return "id", get_row_indices(len(nodes.line_numbers))
    ids = nodes.get_text(name)
    del nodes.columns[name]

    def report_row_error(row: int, message: str, code: str) -> None:
        details = {"column": name, "line": int(nodes.line_numbers[row]), "id": ids[row].as_py()}
        location = f"{nodes.file_name}: {nodes.format_location(row)}, column {name!r}"
        diagnostics.report_error(message, code=code, location=location, details=details)

    if (row := find_first_true(pc.equal(ids, ""))) >= 0:
        report_row_error(row, "the id is empty", "missing_id")
    first_rows = pc.index_in(ids, ids).to_numpy()
    if len(duplicate_rows := np.flatnonzero(first_rows != np.arange(len(ids)))):
        row = int(duplicate_rows[0])
        message = (
            f"duplicate id {ids[row].as_py()!r}, first on {nodes.format_location(first_rows[row])}"
        )
        report_row_error(row, message, "duplicate_id")
    if ids[-1].as_py().lower() in {"total", "grand total", "sum", "average", "mean"}:
        message = f"id {ids[-1].as_py()!r} suggests a totals row. Remove it, or move the node up"
        report_row_error(-1, message, "totals_row")
    return name, ids


def _find_id_column_without_edges(nodes: Table, diagnostics: LoadDiagnostics) -> str | None:
    """Return the id column of a table with `link_by`: the named one, or a unique id-like one."""
    options = diagnostics.options
    if name := nodes.find_column(options.id or "id"):
        return name
    if options.id:
        return _find_id_column(nodes, _sample_ids([]), diagnostics)  # reports the unknown column
    other_roles = {nodes.find_column(name) for name in (options.label, options.time) if name}
    # Filtering or sorting a DataFrame adds an unnamed index, which must not replace a named id.
    for name, cells in sorted(nodes.columns.items(), key=lambda item: is_unnamed(item[0])):
        is_listed = any(diagnostics.is_listed(key, name) for key in ("link_by", "keep"))
        is_model_input = not diagnostics.needs_labels and diagnostics.is_column_needed(name)
        if is_listed or is_model_input or name in other_roles or cells.type.num_fields:
            continue
        if (name == nodes.index_name or is_id_name(name)) and len(cells.unique()) == len(cells):
            diagnostics.add_info(f"using column {name!r} as the node ids")
            return name
    return None


def _find_id_column(nodes: Table, endpoints: Cells, diagnostics: LoadDiagnostics) -> str:
    """Return the id column's name. Only a column that covers the `endpoints` is suggested."""
    id_name = diagnostics.options.id or "id"

    def compute_coverage(name: str) -> float:
        if nodes.columns[name].type.num_fields:  # lists
            return 0
        cells = nodes.get_text(name)
        return compute_match_fraction(endpoints, cells) if has_unique_prefix(cells) else 0

    id_column = nodes.find_column(id_name)
    if id_column and (diagnostics.options.id or compute_coverage(id_column) == 1):
        return id_column
    coverages = {name: compute_coverage(name) for name in nodes.columns}
    best_coverage = max(coverages.values())
    if id_column and (best_coverage <= 0.9 or coverages[id_column] > 0.9):
        return id_column
    candidates = [name for name, coverage in coverages.items() if coverage == best_coverage > 0.5]
    id_names = [name for name in candidates if is_id_name(name) or name == nodes.index_name]
    candidates = id_names or candidates
    if not nodes.has_header or not len(endpoints):
        candidates = candidates[:1]

    if not id_column and not diagnostics.options.id:
        if len(candidates) == 1 and id_names and best_coverage > 0.9:
            diagnostics.add_info(f"using column {candidates[0]!r} as the node ids")
            return candidates[0]
        if best_coverage <= 0.9 and nodes.range_index is not None:
            index = nodes.range_index.cast(pa.string())
            if compute_match_fraction(endpoints, index) > 0.9:
                diagnostics.add_info("using the index in pandas' metadata as the node ids")
                nodes.columns[id_name] = index
                return id_name

    candidates = [name for name in candidates if not is_unnamed(name)] or candidates
    fixes: list[SuggestedFix] = [{"id": name} for name in candidates[:3]]
    if id_column:
        message = (
            f"the edge endpoints match column {candidates[0]!r}, not the id column {id_column!r}"
        )
    else:
        message = (
            f"no column named {id_name!r}; available columns: "
            f"{format_truncated_list(list(nodes.columns))}"
        )
    if (
        not fixes
        and not diagnostics.options.id
        and are_row_indices([endpoints], len(nodes.line_numbers))
    ):
        fixes = [{"edge_endpoints": "indices"}]
    error = InputError(
        message,
        code="wrong_id_column" if id_column else "unknown_column",
        fixes=fixes,
        details={"key": "id", "column": id_name},
    )
    if not candidates:
        raise error
    error.prefix_location(nodes.file_name)
    diagnostics.add_error(error)
    return candidates[0]  # loading continues, to report further errors


def are_row_indices(endpoints: Sequence[Cells], row_count: int) -> bool:
    """Return whether all `endpoints` are in range(`row_count`), and include 0 (so are 0-based)."""
    indices = get_row_indices(row_count)
    has_zero = any(pc.index(cells, "0").as_py() >= 0 for cells in endpoints)
    return has_zero and all(compute_match_fraction(cells, indices) == 1 for cells in endpoints)


def extract_labels(tables: Sequence[Table], diagnostics: LoadDiagnostics) -> Column:
    """Remove and return the label column of the first of `tables` that has one, else all NaN."""
    label_name = diagnostics.options.label or "label"
    for table in tables:
        if name := table.find_column(label_name):
            labels = Column(name, np.full(len(table.line_numbers), np.nan), name)
            with diagnostics.collect_errors(table.file_name):
                labels = parse_label_column(table, name, diagnostics)
            del table.columns[name]
            return labels
    nodes = tables[0]
    unlabelled = Column(label_name, np.full(len(nodes.line_numbers), np.nan), label_name)
    if not diagnostics.needs_labels:
        return unlabelled
    scalar_columns = {
        name: cells
        for table in tables
        for name, cells in table.columns.items()
        if not cells.type.num_fields
        and not is_split_name(name)
        and parse_subset_index(name) is None
    }
    candidates = [name for name in scalar_columns if name.lower() in _LABEL_NAME_CANDIDATES]
    distinct_counts = {name: len(cells.unique()) for name, cells in scalar_columns.items()}
    low_cardinality = [name for name, count in distinct_counts.items() if 2 <= count <= 50]
    by_cardinality = sorted(low_cardinality, key=distinct_counts.__getitem__)
    if not candidates:
        candidates = (
            by_cardinality[:2] + low_cardinality[::-1]
            if nodes.has_header
            else low_cardinality[::-1]
        )
    diagnostics.report_error(
        f"no column named {label_name!r}; available columns: "
        f"{format_truncated_list(list(nodes.columns))}",
        *({"label": name} for name in list(dict.fromkeys(candidates))[:3]),
        code="unknown_column",
        location=nodes.file_name,
        details={"key": "label", "column": label_name},
    )
    return unlabelled
