"""Class labels: missing-label tokens, near duplicates and task inference."""

import numpy as np
import pytest

import gfsbench
from tests.errors import raises_input_error
from tests.tables import (
    NODE_COUNT,
    NODE_INDICES,
    SUBSET_INDICES,
    Y,
    get_load_error,
    load_tables,
    make_arrays,
)


def create_labels(*class_names):
    return np.array(class_names)[Y]


@pytest.mark.parametrize(
    "token", ["-1", "-1.0", "-1,0", "-100", "-2", "999", "unknown", "?", "N/A"]
)
def test_load_dataset_rejects_ambiguous_missing_label(tmp_path, token):
    label = create_labels("0", "1", token)
    error = get_load_error(tmp_path, label=label)
    assert error.code == "ambiguous_missing_label"
    assert error.details == {"labels": [token], "node_count": 40}
    graph = load_tables(tmp_path, options=error.fixes[0], label=label)
    assert graph.labels.tolist() == np.where(Y == 2, -1, Y).tolist()
    assert graph.metric == "roc_auc"
    assert len(load_tables(tmp_path, options="unlabelled: []", label=label).classes) == 3


@pytest.mark.parametrize("scale", [[-1, 1, 1], [-2, -1, 0]])
def test_parse_labels_treats_minus_one_as_class_on_signed_scale(tmp_path, scale):
    graph = load_tables(tmp_path, label=create_labels(*scale))
    assert graph.class_names[graph.labels].tolist() == create_labels(*scale).tolist()


def test_parse_labels_treats_minus_one_outside_splits_as_missing(tmp_path):
    split = np.where(Y == 2, "", np.array(["train", "val", "test"])[SUBSET_INDICES])
    graph = load_tables(tmp_path, label=create_labels(0, 1, -1), split=split)
    assert graph.class_names.tolist() == [0, 1]
    assert graph.labels.tolist() == np.where(Y == 2, -1, Y).tolist()
    assert any("-1" in warning for warning in graph.warnings)


@pytest.mark.parametrize("options", [None, "unlabelled: []"])
def test_parse_labels_treats_minus_one_among_strings_as_missing(tmp_path, options):
    graph = load_tables(tmp_path, options=options, label=create_labels("cat", "dog", "-1"))
    assert graph.class_names.tolist() == ["cat", "dog"]


@pytest.mark.parametrize("cast_nan", [np.int64(-(2**63)), np.int32(-(2**31)), np.nan])
def test_parse_labels_treats_integer_cast_nan_as_missing(cast_nan):
    graph = gfsbench.load_dataset(make_arrays(node_labels=np.where(Y == 2, cast_nan, Y)))
    assert graph.labels.tolist() == np.where(Y == 2, -1, Y).tolist()


def test_load_dataset_accepts_unlabelled_keyword_for_arrays():
    graph = make_arrays(node_labels=Y - 1)
    with raises_input_error("ambiguous_missing_label") as raised:
        gfsbench.load_dataset(graph)
    assert raised.value.fixes == [{"unlabelled": ["-1"]}, {"unlabelled": []}]
    assert gfsbench.load_dataset(graph, unlabelled=[-1]).class_names.tolist() == [0, 1]
    assert gfsbench.load_dataset(graph, unlabelled=[]).class_names.tolist() == [-1, 0, 1]


@pytest.mark.parametrize(
    "pair",
    [
        ("01", "1"),
        ("1", "1.0"),
        ("a  b", "a b"),
        ("cafe\u0301", "café"),
        ("Dog", "dog"),
        ("a", "a\u200b"),
    ],
)
def test_load_dataset_rejects_undeclared_near_duplicate_labels(tmp_path, pair):
    label = create_labels(*pair, "7")
    error = get_load_error(tmp_path, label=label)
    assert (error.code, error.details["pairs"]) == ("near_duplicate_labels", [pair])
    assert all(ascii(value) in error.message for value in pair)
    graph = load_tables(tmp_path, options=error.fixes[0], label=label)
    assert graph.class_names[graph.labels].tolist() == label.tolist()


def test_parse_labels_preserves_leading_zeros(tmp_path):
    graph = load_tables(tmp_path, label=create_labels("01", "02", "10"))
    assert graph.class_names.tolist() == ["01", "02", "10"]


@pytest.mark.parametrize(
    "label", [NODE_INDICES % 40 * 7, NODE_INDICES // 2, [f"n{n}" for n in range(NODE_COUNT)]]
)
def test_load_dataset_requires_task_for_high_cardinality_labels(tmp_path, label):
    assert get_load_error(tmp_path, label=label).code == "ambiguous_task"
    graph = load_tables(tmp_path, options="task: classification", label=label)
    assert len(graph.class_names) == len(set(label))
