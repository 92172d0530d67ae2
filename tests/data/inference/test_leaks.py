"""Detection of ID columns and label leaks."""

import numpy as np
import pytest

import gfsbench
from tests.errors import raises_input_error
from tests.tables import (
    NODE_COUNT,
    NODE_INDICES,
    SUBSET_INDICES,
    X,
    Y,
    get_load_error,
    load_tables,
    make_arrays,
    make_node_table,
)

CLASS_ORDERED_IDS = np.argsort(np.argsort(Y, kind="stable"))  # IDs assigned in class order
SHUFFLED = np.random.default_rng(2).permutation(NODE_COUNT)


@pytest.mark.parametrize(
    "column",
    [
        {"index": CLASS_ORDERED_IDS},
        {"Unnamed: 0": 3 * CLASS_ORDERED_IDS},
        {"n": NODE_INDICES + 1},
        {"account_no": 40_000 + 977 * CLASS_ORDERED_IDS},
        {"name": [f"user{n}" for n in SHUFFLED]},
    ],
)
def test_leak_check_drops_id_column_with_warning(tmp_path, column):
    graph = load_tables(tmp_path, **column)
    assert graph.feature_names == ["a", "b"]
    assert graph.encoding.excluded_names == list(column)
    assert any(next(iter(column)) in warning for warning in graph.warnings)


@pytest.mark.parametrize(
    "values",
    [
        Y,
        0.5 - 2.0 * Y,
        np.array(["x", "y", "z"])[Y],
        Y == 1,
        np.where(SUBSET_INDICES == 2, np.nan, Y),
        np.where(SUBSET_INDICES == 2, "?", np.array(["x", "y", "z"])[Y]),
        np.char.add(np.array(["x", "y", "z"])[Y], np.array(list("abcde"))[NODE_INDICES % 5]),
        100_000 + 137 * CLASS_ORDERED_IDS,
        CLASS_ORDERED_IDS,
        52_000_000 + 7919 * SHUFFLED,
    ],
)
def test_leak_check_requires_ignore_or_keep_for_possible_leak(tmp_path, values):
    error = get_load_error(tmp_path, c=values)
    assert error.fixes == [{"ignore": ["c"]}, {"keep": ["c"]}]
    assert load_tables(tmp_path, options=error.fixes[0], c=values).feature_names == ["a", "b"]
    assert len(load_tables(tmp_path, options="{keep: c, impute: mean}", c=values).feature_names) > 2


def test_leak_check_rejects_id_column_with_few_duplicates(tmp_path):
    with raises_input_error("possible_id_column", column="account"):
        load_tables(tmp_path, account=40_000 + CLASS_ORDERED_IDS.clip(max=NODE_COUNT - 9) ** 2)


def test_leak_check_uses_dataframe_column_names():
    graph = gfsbench.load_dataset(
        make_arrays(node_features=make_node_table(id=SHUFFLED)[["id", "a"]])
    )
    assert graph.feature_names == ["a"]


@pytest.mark.parametrize("padding", [0, 500])
def test_leak_check_finds_label_copy_in_matrix(padding):
    graph = make_arrays(node_features=np.column_stack([X, Y, np.zeros((NODE_COUNT, padding))]))
    with raises_input_error("label_leak", column="2"):
        gfsbench.load_dataset(graph)
    assert "2" not in gfsbench.load_dataset(graph, ignore=[2]).feature_names


@pytest.mark.parametrize(
    "values",
    [
        Y + X[:, 0] / 100,  # a continuous measurement that separates the classes
        np.where(NODE_INDICES % 10 == 0, (Y + 1) % 3, Y),  # 90% accurate
        20_000 + 30_000 * Y + 211 * SHUFFLED,  # an income with unique values
        1_700_000_000 + 86_400 * SHUFFLED,
    ],
)
def test_leak_check_accepts_informative_feature(tmp_path, values):
    assert load_tables(tmp_path, c=values).feature_names == ["a", "b", "c"]


def test_leak_check_reads_only_training_labels(tmp_path):
    split = np.array(["train", "val", "test"])[SUBSET_INDICES]
    train_leak = np.where(SUBSET_INDICES == 0, Y, SHUFFLED % 3)
    with raises_input_error("label_leak", column="c"):
        load_tables(tmp_path, split=split, c=train_leak)
    held_out_leak = np.where(SUBSET_INDICES == 0, SHUFFLED % 3, Y)
    assert "c" in load_tables(tmp_path, split=split, c=held_out_leak).feature_names
