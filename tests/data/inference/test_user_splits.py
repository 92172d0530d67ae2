"""Detection of user-provided splits."""

import json

import numpy as np
import pandas as pd
import pytest

import gfsbench
from tests.tables import (
    NODE_INDICES,
    SUBSET_INDICES,
    USER_SPLIT,
    get_error_codes,
    get_load_error,
    get_subsets,
    load_tables,
    make_arrays,
)

TRAIN, VAL, TEST = (SUBSET_INDICES == subset for subset in range(3))  # noqa: SIM300


def create_split_column(*names):
    return np.array(names)[SUBSET_INDICES]


@pytest.mark.parametrize(
    "columns",
    [
        {"train_mask": TRAIN, "eval_mask": VAL, "test_mask": TEST},
        {"isTrain": 1 * TRAIN, "isValid": 1.0 * VAL, "isTest": np.where(TEST, "yes", "")},
        {"set": create_split_column("train", "dev", "test")},
        {"Usage": create_split_column("Training", "Validation", "Testing")},
    ],
)
def test_load_dataset_extracts_split_columns_from_features(tmp_path, columns):
    graph = load_tables(tmp_path, **columns)
    assert (len(graph.splits), get_subsets(graph), graph.feature_names) == (
        1,
        USER_SPLIT,
        ["a", "b"],
    )


@pytest.mark.parametrize(
    "files",
    [
        {
            "split.csv": pd.DataFrame(
                {"id": NODE_INDICES, "split": create_split_column("train", "val", "test")}
            )[::-1]
        },
        {"splits.json": json.dumps(dict(zip(("train", "val", "test"), USER_SPLIT, strict=True)))},
        {
            f"{subset}_ids.txt": "\n".join(map(str, nodes))
            for subset, nodes in zip(("train", "valid", "test"), USER_SPLIT, strict=True)
        },
    ],
)
def test_load_dataset_reads_split_files(tmp_path, files):
    assert get_subsets(load_tables(tmp_path, files)) == USER_SPLIT


@pytest.mark.parametrize(
    "split_arrays",
    [
        {"train_mask": TRAIN, "val_mask": VAL.astype("u1"), "test_mask": TEST[:, None]},
        dict(zip(("idx_train", "idx_val", "idx_test"), USER_SPLIT, strict=True)),
        {"split_idx": dict(zip(("train", "valid", "test"), USER_SPLIT, strict=True))},
        {"split": create_split_column("train", "val", "test")},
    ],
)
def test_load_dataset_reads_split_arrays(split_arrays):
    graph = gfsbench.load_dataset(make_arrays(**split_arrays))
    assert (len(graph.splits), get_subsets(graph)) == (1, USER_SPLIT)


def test_load_dataset_broadcasts_single_test_mask():
    train, val = np.column_stack([TRAIN, VAL]), np.column_stack([VAL, TRAIN])
    graph = gfsbench.load_dataset(make_arrays(train_mask=train, val_mask=val, test_mask=TEST))
    assert [get_subsets(graph, 0), get_subsets(graph, 1)] == [
        USER_SPLIT,
        [USER_SPLIT[n] for n in (1, 0, 2)],
    ]


def test_load_dataset_requires_parts_option_for_numeric_split_column(tmp_path):
    error = get_load_error(tmp_path, split=SUBSET_INDICES)
    assert error.code == "unknown_split_value"
    assert (
        get_subsets(load_tables(tmp_path, options=error.fixes[0], split=SUBSET_INDICES))
        == USER_SPLIT
    )


@pytest.mark.parametrize(
    ("columns", "code"),
    [
        ({"fold": NODE_INDICES % 5}, "possible_split_column"),
        ({"train_mask": TRAIN, "test_mask": TEST, "stop_mask": VAL}, "possible_split_column"),
        ({"is_test": TEST}, "incomplete_split"),
        ({"train": TRAIN, "val": VAL | TRAIN, "test": TEST}, "overlapping_masks"),
        (
            {
                "set": create_split_column("train", "val", "test"),
                "split": create_split_column("val", "train", "test"),
            },
            "conflicting_splits",
        ),
    ],
)
def test_load_dataset_rejects_ambiguous_split(tmp_path, columns, code):
    assert code in get_error_codes(get_load_error(tmp_path, **columns))


def test_keep_option_preserves_split_like_feature(tmp_path):
    team = np.array(["dev", "test", "sales"])[NODE_INDICES % 3]
    assert {"keep": ["team"]} in get_load_error(tmp_path, team=team).fixes
    assert "team=sales" in load_tables(tmp_path, options="keep: team", team=team).feature_names
