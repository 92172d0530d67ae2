import networkx as nx
import numpy as np
import pytest

from gfsbench.config.dataset_spec import DatasetSpec
from gfsbench.data.load import load_dataset
from gfsbench.ops import simrank as module
from gfsbench.ops.simrank import (
    DECAY,
    ITERATION_COUNT,
    MIN_SCORE,
    compute_exact_simrank,
    compute_pruned_simrank,
    compute_simrank,
    to_sparse_matrix,
)
from tests.graphs import make_hub_dataset


def compute_networkx_simrank(adjacency):
    graph = nx.from_scipy_sparse_array(adjacency)
    scores = nx.simrank_similarity(graph, importance_factor=0.6, tolerance=1e-7)
    return np.array([[scores[u][v] for v in graph] for u in graph])


@pytest.mark.parametrize(
    ("method", "tolerance"), [(compute_exact_simrank, 1e-4), (compute_pruned_simrank, 1e-3)]
)
@pytest.mark.parametrize("seed", range(3))
def test_simrank_top_scores_match_networkx(method, tolerance, seed):
    adjacency = make_hub_dataset(node_count=100, seed=seed).adjacency
    expected, actual = (
        compute_networkx_simrank(adjacency),
        to_sparse_matrix(method(adjacency, 32, 2)).toarray(),
    )
    assert (np.count_nonzero(actual, axis=1) <= 32).all()
    np.testing.assert_allclose(actual, expected * (actual > 0), atol=tolerance)
    np.testing.assert_allclose(np.sort(actual)[:, -32:], np.sort(expected)[:, -32:], atol=tolerance)


def test_pruned_simrank_satisfies_error_bound():
    adjacency = load_dataset(DatasetSpec("synthetic", 400, 6, 3, 2)).adjacency
    expected, actual = (
        compute_networkx_simrank(adjacency),
        to_sparse_matrix(compute_pruned_simrank(adjacency, 32, 1)).toarray(),
    )
    max_pruned = np.sort(expected)[:, -module.ROW_CAPACITY - 1].max()  # δ
    error = (expected - actual)[actual > 0]
    assert max_pruned > 0
    assert error.min() > -1e-6
    assert (
        error.max()
        < DECAY * (max_pruned + MIN_SCORE) / (1 - DECAY) + DECAY ** (ITERATION_COUNT + 1)
        < 0.05
    )
    assert (actual == to_sparse_matrix(compute_pruned_simrank(adjacency, 32, 3)).toarray()).all()


def test_simrank_caches_by_content_and_prunes_large_graphs(monkeypatch):
    first, other = (make_hub_dataset(seed=seed).adjacency for seed in (0, 1))
    scores = compute_simrank(first)
    monkeypatch.setattr(module, "_MAX_EXACT_NODE_COUNT", 10)
    monkeypatch.setattr(module, "compute_exact_simrank", None)
    assert (compute_simrank(first.copy()) != scores).nnz == 0
    assert (
        compute_simrank(other) != to_sparse_matrix(compute_pruned_simrank(other, 32, 1))
    ).nnz == 0
