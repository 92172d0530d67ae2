"""Endpoints are matched by id or by row index, and never by the wrong one."""

import numpy as np
import pytest

from gfsbench import load_dataset
from tests.errors import raises_input_error
from tests.tables import (
    NODE_COUNT,
    NODE_INDICES,
    RING_EDGES,
    get_load_error,
    load_tables,
    make_arrays,
    make_edge_table,
    make_node_table,
)

SPARSE_IDS = np.random.default_rng(0).permutation(160)[:NODE_COUNT]
PERMUTED_IDS = np.random.default_rng(0).permutation(NODE_COUNT)
TEXT_IDS = np.array([f"n{row}" for row in NODE_INDICES])


@pytest.mark.parametrize("options", [{}, {"unknown_edges": "drop"}])
@pytest.mark.parametrize(
    ("ids", "edges"),
    [
        (SPARSE_IDS, SPARSE_IDS[RING_EDGES]),
        (SPARSE_IDS.astype(str), SPARSE_IDS[RING_EDGES]),
        (SPARSE_IDS.astype(float), SPARSE_IDS[RING_EDGES]),
        (SPARSE_IDS, SPARSE_IDS[RING_EDGES].T.astype(float)),
        (SPARSE_IDS, RING_EDGES),
        (NODE_INDICES + 1, RING_EDGES + 1),
        (NODE_INDICES + 1, RING_EDGES),
        (TEXT_IDS, TEXT_IDS[RING_EDGES]),
        (TEXT_IDS, RING_EDGES),
    ],
)
def test_resolve_endpoints_uses_only_valid_interpretation(ids, edges, options):
    dataset = load_dataset(make_arrays(node_ids=ids, edges=edges), **options)
    assert dataset.checksum == load_dataset(make_arrays()).checksum


@pytest.mark.parametrize(("fix_index", "edges"), [(0, PERMUTED_IDS[RING_EDGES]), (1, RING_EDGES)])
def test_resolve_endpoints_rejects_ambiguous_endpoints(fix_index, edges):
    graph = make_arrays(node_ids=PERMUTED_IDS, edges=edges)
    with raises_input_error("ambiguous_endpoints") as raised:
        load_dataset(graph)
    dataset = load_dataset(graph, **raised.value.fixes[fix_index])
    assert dataset.checksum == load_dataset(make_arrays()).checksum


def test_resolve_endpoints_treats_edge_index_as_indices():
    graph = make_arrays(node_ids=PERMUTED_IDS)
    graph["edge_index"] = graph.pop("edges").T
    assert load_dataset(graph).checksum == load_dataset(make_arrays()).checksum


def test_resolve_endpoints_drops_only_unknown_edges():
    graph = make_arrays(
        node_ids=SPARSE_IDS, edges=np.vstack([SPARSE_IDS[RING_EDGES], [SPARSE_IDS[0], 999]])
    )
    with raises_input_error("ambiguous_endpoints") as raised:
        load_dataset(graph, unknown_edges="drop")
    (fix,) = raised.value.fixes
    assert load_dataset(graph, **fix).checksum == load_dataset(make_arrays()).checksum


@pytest.mark.parametrize(
    ("ids", "format_id"),
    [
        ([f"{row:03}" for row in NODE_INDICES], str),
        (TEXT_IDS, lambda row: f"n{row}" if row > 5 else f"N{row}"),
        (NODE_INDICES, float),
    ],
)
def test_set_edges_suggests_no_drop_for_reformatted_ids(tmp_path, ids, format_id):
    error = get_load_error(tmp_path, {"edges.csv": make_edge_table().map(format_id)}, id=ids)
    assert (error.code, error.fixes) == ("id_spelling_mismatch", [])


def test_set_edges_reports_location_of_unknown_endpoint(tmp_path):
    error = get_load_error(
        tmp_path, {"edges.csv": make_edge_table().to_csv(index=False) + "3,999\n"}
    )
    assert (error.code, error.location) == (
        "unknown_node",
        f"{tmp_path}: edges.csv: line {NODE_COUNT + 2}",
    )
    assert (error.details["column"], error.details["id"]) == ("target", "999")


def test_extract_ids_suggests_no_unreferenced_column(tmp_path):
    files = {
        "nodes.csv": make_node_table().drop(columns="id"),
        "edges.csv": make_edge_table() + 500,
    }
    error = get_load_error(tmp_path, files)
    assert (error.code, error.details["key"], error.fixes) == ("unknown_column", "id", [])


def test_read_edge_table_keeps_direction_of_swapped_columns(tmp_path):
    edges = make_edge_table().set_axis(["from_user", "to_user"], axis=1).iloc[:, ::-1]
    expected = load_tables(tmp_path, options={"directed": True})
    assert (
        load_tables(tmp_path, {"edges.csv": edges}, {"directed": True}).checksum
        == expected.checksum
    )
