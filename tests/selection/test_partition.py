import numpy as np

from gfsbench.config.dataset_spec import DatasetSpec
from gfsbench.config.settings import make_settings
from gfsbench.data.load import load_dataset
from gfsbench.selection.partition import (
    assign_branch_features,
    bin_features,
    compute_rank_intervals,
    count_gnn_features,
    partition_features,
)

SCORES = np.array([0.1, 0.5, 0.1, 0.9, 0.1])


def test_gnn_feature_count_is_exact_and_keeps_both_branches_nonempty():
    assert [count_gnn_features(ratio, 90) for ratio in (0, 0.001, 0.7, 0.999, 1)] == [
        0,
        1,
        63,
        89,
        90,
    ]


def test_partition_features_breaks_ties_by_index():
    assert [indices.tolist() for indices in partition_features(SCORES, 0.6)] == [[0, 1, 3], [2, 4]]


def test_bin_features_starts_with_lowest_scores():
    assert [indices.tolist() for indices in bin_features(SCORES, 2)] == [[0, 2, 4], [1, 3]]


def test_rank_intervals_span_overlapping_scores():
    best, worst = compute_rank_intervals(np.array([5, 9, 1, 4, 1.0]), np.array([1, 0.1, 0, 1, 0]))
    assert (best.tolist(), worst.tolist()) == ([2, 1, 4, 2, 4], [3, 1, 5, 3, 5])


def test_assign_branch_features_implements_control_selectors():
    dataset = load_dataset(DatasetSpec("synthetic", 400, 8, 30, 2))

    def get_branch_features(selector, split=0, **overrides):
        settings = make_settings(
            {"dataset": "g", "model": "gcn", "selector": selector, "ratio": 0.3, **overrides}
        )
        return [indices.tolist() for indices in assign_branch_features(settings, dataset, split, 1)]

    assert get_branch_features("swap") == get_branch_features("tfi")[::-1]
    assert get_branch_features("both") == [list(range(30))] * 2
    assert (
        get_branch_features("random")
        != get_branch_features("random", split=1)
        != get_branch_features("random", split=1, seed=1)
    )
    assert get_branch_features("tfi", label_fraction=0.05) != get_branch_features("tfi")
