"""Temporal splits."""

import numpy as np
import pytest

import gfsbench
from gfsbench.data.cache import cache_dataset
from gfsbench.data.inference.time_split import build_time_masks
from gfsbench.data.load import read_dataset
from tests.tables import (
    NODE_COUNT,
    NODE_INDICES,
    SUBSET_INDICES,
    Y,
    get_error_codes,
    get_load_error,
    get_subsets,
    load_tables,
    make_arrays,
)

DAY = np.random.default_rng(0).permutation(NODE_COUNT)
DATE = np.datetime64("2023-11-20") + DAY
EXPECTED_SPLIT = [
    np.flatnonzero((low <= DAY) & (high > DAY)).tolist()
    for low, high in [(0, 60), (60, 90), (90, NODE_COUNT)]
]
MONTH = (np.datetime64("2020-01") + DAY // 10).astype(str)


@pytest.mark.parametrize("times", [DAY, DATE.astype(str), MONTH, 1.7e9 + DAY / 8])
def test_time_split_is_chronological_50_25_25(tmp_path, times):
    graph = load_tables(tmp_path, options="time: joined", joined=times)
    assert (len(graph.splits), get_subsets(graph)) == (1, EXPECTED_SPLIT)
    assert list(graph.feature_names) == ["a", "b"]
    assert (
        gfsbench.load_dataset(make_arrays(joined=times), time="joined").checksum == graph.checksum
    )


@pytest.mark.parametrize("seed", range(20))
def test_build_time_masks_returns_nonempty_ordered_subsets(seed):
    rng = np.random.default_rng(seed)
    times = np.concatenate([[0, 1, 2], rng.choice(5, 40, p=rng.dirichlet([0.3] * 5))])
    masks = build_time_masks(times, np.ones(len(times), bool))[:, 0]
    train, val, test = (times[mask] for mask in masks)
    assert train.max() < val.min() <= val.max() < test.min()
    assert (masks.sum(axis=0) == 1).all()


def test_cached_dataset_preserves_unlabelled_splits():
    labels = np.where(DAY >= 100, np.nan, Y)
    graph = gfsbench.load_dataset(make_arrays(node_labels=labels, when=DATE), time="when")
    for dataset in (graph, read_dataset(str(cache_dataset(graph)))):
        assert [len(nodes) for nodes in dataset.splits[0]] == [50, 25, 25]
        assert np.array_equal(dataset.unlabelled_splits[0].test, np.flatnonzero(DAY >= 100))


def test_time_option_overrides_user_split(tmp_path):
    split_column = np.array(["train", "val", "test"])[SUBSET_INDICES]
    graph = load_tables(tmp_path, options="time: day\nkeep: [day]", day=DAY, split=split_column)
    assert (get_subsets(graph), list(graph.feature_names)) == (EXPECTED_SPLIT, ["a", "b", "day"])
    assert any(warning.endswith(": split") for warning in graph.warnings)


@pytest.mark.parametrize(
    ("times", "options", "code"),
    [
        (np.where(NODE_INDICES == 1, np.nan, DAY), "time: day", "missing_time"),
        (DAY % 2, "time: day", "too_few_times"),
        (np.where(DAY % 2, "early", "late"), "time: day", "invalid_date"),
        (DAY / 2, "time: date", "unknown_column"),
        (DAY, "time: day\nsplit: a", "conflicting_keys"),
    ],
)
def test_time_split_rejects_invalid_time_column(tmp_path, times, options, code):
    assert code in get_error_codes(get_load_error(tmp_path, options=options, day=times))
