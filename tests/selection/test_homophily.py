"""Each score against its formula, written with loops and dense matrices."""

import numpy as np
import pytest

from gfsbench.data.build import build_dataset
from gfsbench.registry import RANKING_SELECTORS
from gfsbench.selection.selectors import compute_feature_scores
from gfsbench.workflows.analyses.statistics import compute_graph_statistics
from tests.graphs import make_hub_arrays


def compute_neighbour_mean(a, term):
    means = [np.mean([term(u, v) for v in np.flatnonzero(a[u])]) for u in np.flatnonzero(a.any(1))]
    return np.mean(means)


def compute_dense_score(name, dataset, column):
    a, rows = dataset.adjacency.toarray(), dataset.features.astype(float)
    x = rows[:, column]
    if name == "h-ge":
        return np.sign(np.outer(x, x))[a > 0].mean()
    if name == "h-attr":
        x = x - min(x.min(), 0)
        return sum(x[u] * x[a[u] > 0].mean() for u in np.flatnonzero(a.any(1))) / (x.sum() or 1)
    if name == "h-sim-cos":
        norms = np.linalg.norm(rows, axis=1)
        return compute_neighbour_mean(a, lambda u, v: x[u] * x[v] / (norms[u] * norms[v] or 1))
    if name == "h-sim-euc":
        return compute_neighbour_mean(a, lambda u, v: -abs(x[u] - x[v]))
    train = dataset.get_split(0).train
    x, labels = x[train], dataset.labels[train]
    z = x - [x[labels == label].mean() for label in labels]
    return compute_neighbour_mean(
        a[np.ix_(train, train)], lambda u, v: abs(z[v] - np.delete(z, u)).mean() - abs(z[v] - z[u])
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", [name for name in RANKING_SELECTORS if name.startswith("h-")])
def test_homophily_selector_matches_dense_formula(name, seed):
    x, labels, edges = make_hub_arrays(feature_count=19, seed=seed).values()
    x[:, 0], x[:, 1], x[:, 2], x[5] = 0, abs(x[:, 1]), x[:, 2].round(), 0
    dataset = build_dataset("g", x, labels, edges)
    expected = [compute_dense_score(name, dataset, column) for column in range(19)]
    np.testing.assert_allclose(
        compute_feature_scores(dataset, name, thread_count=2), expected, atol=1e-12
    )


def test_scores_are_finite_without_edges():
    dataset = build_dataset("g", *list(make_hub_arrays().values())[:2], np.empty((0, 2)))
    assert np.isfinite([compute_feature_scores(dataset, name) for name in RANKING_SELECTORS]).all()
    assert np.isfinite(list(compute_graph_statistics(dataset).values())).all()
