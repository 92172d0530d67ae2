"""All input is used, reported as unused, or rejected, and all errors are reported at once."""

import re

import numpy as np
import pytest
import yaml

import gfsbench
from tests.errors import raises_input_error
from tests.tables import (
    NODE_INDICES,
    RING_EDGES,
    X,
    Y,
    get_error_codes,
    get_load_error,
    load_tables,
    make_arrays,
    make_edge_table,
    make_node_table,
    write_graph_files,
)


def test_load_dataset_reports_all_errors_with_fixes(tmp_path):
    columns = {"label": Y - 1, "copy": Y, "gap": np.where(NODE_INDICES == 4, np.nan, X[:, 0])}
    embeddings = make_node_table(e=X[::-1, 0])[["id", "e"]]
    files = {"edges.csv": make_edge_table(target=NODE_INDICES + 2), "embeddings.csv": embeddings}
    error = get_load_error(tmp_path, files, "impute: none", **columns)
    assert sorted(get_error_codes(error)) == [
        "ambiguous_missing_label",
        "label_leak",
        "null_value",
        "unknown_node",
        "unread_feature_file",
    ]
    dataset = load_tables(tmp_path, files, error.fixes[0], **columns)
    assert dataset.feature_names == ["a", "b", "gap", "e", "gap is empty"]
    assert dataset.adjacency.nnz // 2 == 118


def test_error_message_ends_with_combined_fix_as_yaml(tmp_path):
    error = get_load_error(tmp_path, options="ignore: b", **{"copy: 1": Y, "null": Y})
    assert yaml.safe_load(str(error).splitlines()[-1]) == error.fixes[0]
    assert error.fixes == [{"ignore": ["b", "copy: 1", "null"]}]


def test_error_message_truncates_similar_errors(tmp_path):
    columns = {f"c{n}": np.where(n == NODE_INDICES, np.nan, X[:, 0]) for n in range(90)}
    error = get_load_error(tmp_path, None, "impute: none", **columns)
    assert get_error_codes(error) == ["null_value"] * 90
    assert len(str(error).splitlines()) < 20


def test_load_dataset_warns_of_redundant_edges():
    edges = np.vstack([RING_EDGES, RING_EDGES[:7, ::-1], RING_EDGES[:5], [[3, 3]]])
    dataset = gfsbench.load_dataset(make_arrays(edges=edges), directed=False)
    (warning,) = dataset.warnings
    assert re.findall(r"\d+", warning) == ["133", "120", "7", "5", "1"]
    assert dataset.checksum == gfsbench.load_dataset(make_arrays()).checksum


def test_load_dataset_warns_of_unused_arrays(capsys):
    gfsbench.load_dataset(
        make_arrays(edge_weight=X[:, 0], edge_type=Y, pos=X, edges=RING_EDGES[:-1])
    )
    stderr = capsys.readouterr().err
    assert all(name in stderr for name in ("edge_weight", "edge_type", "pos", "directed"))


@pytest.mark.parametrize(
    "command",
    [
        "info ./g",
        "tfi ./g",
        "train ./g --model mlp --epochs 1 --hidden 4 --splits 1",
    ],
)
def test_command_prints_each_load_warning_once(cli, tmp_path, command):
    files = {
        "nodes.csv": make_node_table(),
        "edges.csv": make_edge_table(strength=2),
        "visits.csv": "x\n",
    }
    write_graph_files(tmp_path / "g", files)
    output = cli(command)
    for name in ("strength", "visits.csv"):
        assert (output.out + output.err).count(name) == 1


@pytest.mark.parametrize("column_index", [1, 3, 5])
def test_extract_labels_suggests_renamed_label_column(tmp_path, column_index):
    counts = {f"count{n}": NODE_INDICES % n for n in (5, 7, 9, 11)}
    nodes = make_node_table(**counts)[["id", *counts]]
    nodes.insert(column_index, "churn", NODE_INDICES % 2)
    assert {"label": "churn"} in get_load_error(tmp_path, {"nodes.csv": nodes}).fixes


def test_ignore_option_rejects_label_column(tmp_path):
    with raises_input_error("unknown_column", key="ignore", column="Label"):
        load_tables(tmp_path, options="ignore: [Label]")


def test_load_dataset_rejects_unused_options(tmp_path):
    with raises_input_error("no_split_column", key="parts"):
        load_tables(tmp_path, options="parts: [a, b, c]")
    with raises_input_error("unused_key", key="date_format"):
        load_tables(tmp_path, options="date_format: '%d.%m.%Y'")
    with raises_input_error("unused_key", key="decimal"):
        gfsbench.load_dataset(make_arrays(), decimal="comma")
    with raises_input_error("unknown_column", key="ignore", column="age"):
        gfsbench.load_dataset(make_arrays(), ignore="age")
