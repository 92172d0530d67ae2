"""Input that exceeds a limit is rejected early. The arrays here have a header and no data."""

import zipfile

import numpy as np
import pytest

from gfsbench import load_dataset
from gfsbench.data import limits
from gfsbench.data.readers.tabular import csv_file, parquet
from tests.errors import raises_input_error
from tests.tables import (
    NODE_COUNT,
    load_tables,
    make_edge_table,
    make_node_table,
    write_graph_files,
)


def write_header(file, shape, dtype="<f4"):
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


@pytest.mark.parametrize(
    ("key", "shape", "dtype", "quantity"),
    [
        ("x", (21_000_000, 4), "<f4", "nodes"),
        ("custom", (21_000_000, 4), "<f4", "nodes"),
        ("y", (21_000_000,), "|i1", "nodes"),
        ("x", (10, 3_000_000), "<f4", "features"),
        ("x", (10**7, 10**4), "<f4", "feature values"),
        ("edge_index", (2, 201_000_000), "<i4", "edges"),
        ("adj_indices", (201_000_000,), "<i4", "edges"),
        ("attr_indptr", (21_000_000,), "<i4", "nodes"),
        ("node_ids", (10**6,), "<U10000", "bytes"),
    ],
)
def test_read_npz_checks_limits_before_reading_arrays(tmp_path, key, shape, dtype, quantity):
    with zipfile.ZipFile(tmp_path / "g.npz", "w") as archive:
        with archive.open("first.npy", "w") as file:
            write_header(file, (5,))  # reading it would fail
        with archive.open(f"{key}.npy", "w") as file:
            write_header(file, shape, dtype)
    with raises_input_error("limit_exceeded", quantity=quantity):
        load_dataset(tmp_path / "g.npz", features="custom")


def test_read_sparse_matrix_checks_limits_on_shape(tmp_path):
    np.savez(tmp_path / "features.npz", shape=[120, 3_000_000])
    with raises_input_error("limit_exceeded", quantity="features"):
        load_tables(tmp_path)


def test_read_npy_checks_limits_on_header(tmp_path):
    with (tmp_path / "features.npy").open("wb") as file:
        write_header(file, (21_000_000, 4))
    with raises_input_error("limit_exceeded", quantity="nodes"):
        load_tables(tmp_path)


def test_read_parquet_checks_limits_on_metadata(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_NODES", 100)
    monkeypatch.delattr(parquet, "_read_fragment")
    with raises_input_error("limit_exceeded", quantity="nodes", count=120):
        load_tables(tmp_path, {"nodes.csv": None, "nodes.parquet": make_node_table()})


@pytest.mark.parametrize("name", ["nodes.csv", "nodes.csv.gz"])
def test_read_csv_stops_reading_at_node_limit(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_NODES", 200)
    monkeypatch.setattr(csv_file, "_CHUNK_BYTES", 256)
    nodes = make_node_table().sample(5000, replace=True, random_state=0)
    with raises_input_error("limit_exceeded", quantity="nodes") as raised:
        load_tables(tmp_path, {"nodes.csv": None, name: nodes})
    assert 200 < raised.value.details["count"] < 250


def test_read_csv_excludes_blank_and_quoted_lines_from_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_NODES", NODE_COUNT)
    monkeypatch.setattr(limits, "MAX_EDGES", NODE_COUNT)
    monkeypatch.setattr(csv_file, "_CHUNK_BYTES", 256)
    nodes = make_node_table(region=["far\nnorth", 'far\n"south"'] * (NODE_COUNT // 2))
    edges = make_edge_table().to_csv(index=False).replace("\n", "\r\n\r\n,\r\n")
    dataset = load_tables(tmp_path, {"nodes.csv": nodes, "edges.csv": edges})
    assert (len(dataset.labels), dataset.adjacency.nnz) == (NODE_COUNT, 2 * NODE_COUNT)


def test_read_ogb_checks_limits_on_count_files(tmp_path):
    files = {"raw/num-node-list.csv": "21000000\n", "raw/num-edge-list.csv": "5\n"}
    with raises_input_error("limit_exceeded", quantity="nodes"):
        load_dataset(write_graph_files(tmp_path, files))


def test_read_arrays_checks_limits_before_copying():
    graph = {"node_features": np.broadcast_to(1.0, (10**6, 10**6)), "node_labels": [], "edges": []}
    with raises_input_error("limit_exceeded", quantity="feature values"):
        load_dataset(graph)
