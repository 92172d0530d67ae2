from dataclasses import replace

import numpy as np
import pytest

from gfsbench.selection.evidence import Evidence
from gfsbench.selection.significance import (
    _sample_training_nodes,
    is_above_chance,
)
from gfsbench.selection.tfi import tfi
from tests.graphs import make_hub_dataset


@pytest.mark.parametrize("hops", [0, 1, 2])
def test_permutation_scores_equal_scores_of_permuted_features(hops):
    dataset = make_hub_dataset(feature_count=20)
    evidence = Evidence.from_dataset(dataset, dataset.get_split(0).train, hops, seed=3)
    permutation = np.random.RandomState(3).permutation(60)
    scores = tfi.score_permutations(evidence, 2, is_undecided=lambda rows: np.arange(20) % 3 == 0)
    assert scores[0].tolist() == tfi(evidence, 1).tolist()
    assert (
        scores[1].tolist() == tfi(replace(evidence, matrix=dataset.matrix[permutation]), 1).tolist()
    )


def test_is_above_chance_requires_twice_the_maximum_deviation():
    permuted = np.tile([[1.0], [2], [6]], 3)  # a mean of 3, which the maximum exceeds by 3
    assert is_above_chance(np.vstack([[7, 9, 9.1], permuted])).tolist() == [False, False, True]
    assert not is_above_chance(np.full((20, 1), 0.1))


def test_sample_training_nodes_keeps_all_nodes_of_rare_class():
    dataset = make_hub_dataset()
    labels = np.repeat([0, 1, 2], [30, 4, 26])
    sample = _sample_training_nodes(
        Evidence.from_dataset(replace(dataset, labels=labels), np.arange(60)), 20
    )
    assert np.bincount(labels[sample.train]).tolist() == [8, 4, 8]
    assert sample.labels.tolist() == labels[sample.train].tolist()
