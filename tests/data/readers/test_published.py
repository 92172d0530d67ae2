"""Auxiliary feature files and datasets in their published formats."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

from gfsbench import InputError, load_dataset
from tests.errors import raises_input_error
from tests.tables import NODE_COUNT, NODE_INDICES, X, get_load_error, load_tables, make_node_table

FEATURELESS_FILES = {"nodes.csv": make_node_table()[["id", "label"]]}


def test_json_features_read_ragged_lists_as_multi_hot(tmp_path):
    lists = {str(n): [n % 10, 12][: 1 + n % 2] for n in reversed(range(NODE_COUNT))}
    expected = np.eye(13)[NODE_INDICES % 10]
    expected[1::2, 12] = 1
    dataset = load_tables(tmp_path, FEATURELESS_FILES | {"features.json": json.dumps(lists)})
    np.testing.assert_array_equal(dataset.features, expected)


def test_json_features_require_option_for_ambiguous_lists(tmp_path):
    files = FEATURELESS_FILES | {
        "features.json": json.dumps({str(n): [n % 10] for n in range(NODE_COUNT)})
    }
    assert load_tables(
        tmp_path, files, get_load_error(tmp_path, files).fixes[0]
    ).features.shape == (NODE_COUNT, 10)
    assert load_tables(tmp_path, files, "packed: features.json").features.shape == (NODE_COUNT, 1)


def test_json_features_reject_infinite_index(tmp_path):
    files = FEATURELESS_FILES | {"features.json": '{"0": [1, Infinity], "1": [2]}'}
    assert get_load_error(tmp_path, files).code == "invalid_feature_index"


@pytest.mark.parametrize("order", [1, -1])
def test_read_auxiliary_file_builds_sparse_matrix_from_entries(tmp_path, order):
    entries = pd.DataFrame(
        {"node_id": NODE_INDICES // 2, "feature_id": 7 * NODE_INDICES, "value": X[:, 0]}
    )
    dataset = load_tables(tmp_path, FEATURELESS_FILES | {"features.csv": entries.iloc[:, ::order]})
    assert dataset.matrix.stored.nnz == NODE_COUNT
    np.testing.assert_array_equal(
        dataset.features[NODE_INDICES // 2, 7 * NODE_INDICES], X[:, 0].astype("f4")
    )


@pytest.mark.parametrize("name", ["node_feats.csv", "embeddings.pt", "features.pkl", "x.mtx"])
def test_read_directory_rejects_unlisted_feature_file(tmp_path, name):
    with raises_input_error("unread_feature_file", file=name):
        load_tables(tmp_path, {name: "id,c\n"})
    assert load_tables(tmp_path, options=f"ignore: {name}").feature_names == ["a", "b"]


def test_ignore_option_removes_list_column(tmp_path):
    files = {"nodes.csv": None, "nodes.parquet": make_node_table(tags=[["x"]] * NODE_COUNT)}
    assert load_tables(tmp_path, files, get_load_error(tmp_path, files).fixes[0]).feature_names == [
        "a",
        "b",
    ]


@pytest.mark.parametrize(
    ("path", "sizes"),
    [
        ("as-published/geom-gcn-texas", (183, 1703, 279, 5)),
        ("as-published/gnn-benchmark/cora.npz", (2708, 1433, 5278, 7)),
        ("more/amazon-photo.npz", (7650, 745, 119_081, 8)),
        ("more/coauthor-physics.npz", (34_493, 8415, 247_962, 5)),
        ("more/reddit-anomalies.npz", (10_984, 64, 78_516, 2)),
        ("heterophilous-graphs/minesweeper.npz", (10_000, 7, 39_402, 2)),
        ("heterophilous-graphs/tolokers.npz", (11_758, 10, 519_000, 2)),
    ],
)
def test_load_dataset_reads_published_graphs_without_options(shared, path, sizes):
    dataset = load_dataset(shared / "data" / path)
    assert (*dataset.matrix.shape, dataset.adjacency.nnz // 2, len(dataset.classes)) == sizes


def test_load_dataset_infers_regression_for_us_counties(shared):
    dataset = load_dataset(directory := shared / "data/more/us-counties")
    expected = np.loadtxt(directory / "nodes.csv", delimiter=",", skiprows=1)
    assert (dataset.task, dataset.matrix.shape) == ("regression", (3111, 6))
    assert np.array_equal(dataset.targets, expected[:, -1])


def test_load_dataset_reads_musae_with_suggested_options(shared, tmp_path):
    source = shared / "data/as-published/musae-twitch-ptbr"
    (directory := tmp_path / "ptbr").mkdir()
    for path in source.iterdir():
        shutil.copyfile(path, directory / path.name)
    with pytest.raises(InputError) as raised:
        load_dataset(directory)
    (directory / "graph.yaml").write_text(yaml.safe_dump(raised.value.fixes[0]))
    dataset = load_dataset(directory)
    assert (len(dataset.labels), dataset.adjacency.nnz // 2) == (1912, 31_299)
    assert dataset.feature_names[:3] == ["days", "views", "partner"]
    lists = json.loads((source / "PTBR.json").read_text())
    for node, row in zip(dataset.node_ids, dataset.features, strict=True):
        assert set(row[3:].nonzero()[0]) == set(lists[node])
