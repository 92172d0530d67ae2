"""The reader of the ogbn-arxiv and ogbn-products layout: headerless CSV in raw/ and split/NAME/."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from gfsbench.data.diagnostics import LoadDiagnostics, format_truncated_list
from gfsbench.data.limits import check_size
from gfsbench.data.raw import RawGraph
from gfsbench.data.readers.arrays import read_arrays
from gfsbench.errors import InputError, prefix_errors

_ARRAY_KEYS = {"node-feat": "node_feat", "node-label": "node_label", "edge": "edges"}
_BINARY_FILES = ("data.npz", "num_nodes_dict.npz")


def is_ogb(directory: Path) -> bool:
    has_nodes = any(directory.glob("nodes.*"))
    return not has_nodes and any(
        any(directory.glob(f"raw/{name}")) for name in ("num-*", *_BINARY_FILES)
    )


def _create_layout_error(reason: str, cause: str) -> InputError:
    return InputError(
        f"{cause}. Of OGB's layouts, only that of ogbn-arxiv and ogbn-products is supported",
        code="unsupported_ogb_layout",
        details={"reason": reason},
    )


def _check_layout(directory: Path, diagnostics: LoadDiagnostics) -> None:
    def has_file(pattern: str) -> bool:
        return any(directory.glob(pattern))

    if has_file("raw/num-node-dict.*") or has_file("raw/num_nodes_dict.*"):
        raise _create_layout_error("heterogeneous", "the graph has node types, as ogbn-mag has")
    if has_file("raw/data.npz"):
        cause = "raw/data.npz is OGB's binary format, which ogbn-papers100M has"
        raise _create_layout_error("binary", cause)
    if has_file("raw/graph-label.*"):
        raise _create_layout_error("graph_prediction", "the dataset has graph-level labels")
    if (
        diagnostics.needs_labels
        and has_file("split/*/train.pt")
        and not has_file("raw/node-label.*")
    ):
        raise _create_layout_error(
            "link_prediction", "the dataset has an edge split and no node labels"
        )


def read_ogb(directory: Path, diagnostics: LoadDiagnostics) -> RawGraph:
    """Read an OGB node property dataset from `directory`. The option `split` selects split/NAME."""
    remaining_files = {
        path for name in ("raw", "split") for path in (directory / name).rglob("[!.]*.*")
    }

    def read_array(name: str) -> NDArray:
        for path in (directory / f"{name}.csv.gz", directory / f"{name}.csv"):
            if path in remaining_files:
                remaining_files.remove(path)
                with prefix_errors(str(path.relative_to(directory))):
                    return _read_numeric_table(path)
        raise InputError(
            f"the directory has OGB's layout, but no {name}.csv.gz",
            code="file_not_found",
            details={"file": f"{name}.csv.gz"},
        )

    _check_layout(directory, diagnostics)
    node_counts, edge_counts = (
        read_array(f"raw/num-{kind}-list").ravel() for kind in ("node", "edge")
    )
    if len(node_counts) != 1:
        raise _create_layout_error(
            "graph_prediction", f"the dataset has {len(node_counts):,} graphs"
        )
    check_size(node_counts[0], edge_count=edge_counts[0])
    row_counts = {"node-label": node_counts[0], "node-feat": node_counts[0], "edge": edge_counts[0]}
    if not diagnostics.needs_labels and not any(directory.glob("raw/node-label.*")):
        del row_counts["node-label"]
    arrays = {}
    for name, count in row_counts.items():
        values = arrays[_ARRAY_KEYS[name]] = read_array(f"raw/{name}")
        if name == "node-label" and values.shape[1] > 1:
            cause = f"the dataset has {values.shape[1]} labels per node"
            raise _create_layout_error("multi_label", cause)
        if len(values) != count:
            diagnostics.report_error(
                f"expected {count:,.0f} rows, as raw/num-*-list declares, got {len(values):,}",
                location=f"raw/{name}",
                code="row_count_mismatch",
                details={"expected": int(count), "actual": len(values)},
            )
    for name in filter(None, (diagnostics.options.weight, diagnostics.options.time)):
        arrays[name] = read_array(f"raw/{name}")

    split_names = sorted(
        {path.parent.name for path in remaining_files if path.parent.parent == directory / "split"}
    )
    split_name = diagnostics.options.split or (split_names[0] if len(split_names) == 1 else None)
    if split_name in split_names:
        arrays |= {
            f"{subset}_idx": read_array(f"split/{split_name}/{subset}")
            for subset in ("train", "valid", "test")
        }
    elif split_names:
        diagnostics.report_error(
            f"select one of the splits in split/: {format_truncated_list(split_names)}",
            *({"split": name} for name in split_names),
            code="ambiguous_split",
            details={"splits": split_names},
        )
    unused_files = sorted(str(path.relative_to(directory)) for path in remaining_files)
    diagnostics.add_list_warning("unused files", unused_files)
    raw = read_arrays(arrays, diagnostics)
    if split_name in split_names:
        raw.implied_options["split"] = None  # it named a directory, not a column
    return raw


def _read_numeric_table(path: Path) -> NDArray:
    """Return the values [rows, columns]. An empty line, OGB's missing label, is a row of NaN."""
    csv_options = arrow_csv.ReadOptions(autogenerate_column_names=True, block_size=1 << 24)
    try:
        table = arrow_csv.read_csv(
            path, csv_options, arrow_csv.ParseOptions(ignore_empty_lines=False)
        )
        columns = [cells.cast(pa.float64(), safe=False).to_numpy() for cells in table.columns]
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        raise InputError(
            f"truncated or non-numeric table: {str(error)[:200]}", code="unreadable_file"
        ) from error
    values = np.column_stack(columns)
    return values.astype(np.int64) if all(map(pa.types.is_integer, table.schema.types)) else values
