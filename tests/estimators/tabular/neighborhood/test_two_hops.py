"""The columns of `nfa_hops: 2` and `components`, against dense equations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize, scale

from gfsbench.data.known_labels import KnownLabels
from gfsbench.data.matrix import SparseMatrix, to_feature_matrix
from gfsbench.estimators.tabular.neighborhood.aggregates import SourceColumns, iter_two_hop_means
from gfsbench.estimators.tabular.neighborhood.label_rates import select_rate_columns
from gfsbench.estimators.tabular.neighborhood.label_walks import iter_walk_rates
from gfsbench.estimators.tabular.projection import FeatureProjection
from tests.graphs import make_hub_dataset

NODES = np.arange(60)


def make_directed_graph():
    """Return a dataset, and the mean matrix of its incoming edges. Some nodes have none."""
    dataset = make_hub_dataset(node_count=60)
    links = dataset.adjacency.toarray() * (np.random.default_rng(0).random((60, 60)) < 0.4)
    dataset = replace(dataset, links=sparse.csr_array(links), is_directed=True)
    return dataset, normalize(links, "l1")


def collect_columns(blocks):
    return {name: block.values[:, i] for block in blocks for i, name in enumerate(block.names)}


def divide_or_nan(sums, weights):
    return sums / np.where(weights > 0, weights, np.nan)


def test_two_hop_means_average_over_complete_walks():
    dataset, mean = make_directed_graph()
    x, name = dataset.features[:, 1], dataset.feature_names[1]
    source = SourceColumns(dataset.matrix, dataset.feature_names, 0, np.nan)
    actual = collect_columns(iter_two_hop_means(dataset, source, NODES))
    expected = divide_or_nan(mean @ mean @ x, (mean @ mean).sum(axis=1))
    assert np.isnan(expected).any()
    np.testing.assert_allclose(actual[f"two-hop-in-neighbours.mean({name})"], expected, atol=1e-5)
    undirected = normalize(dataset.adjacency.toarray(), "l1")
    expected = undirected @ np.log1p(dataset.adjacency.sum(axis=1))
    np.testing.assert_allclose(actual["neighbours.mean(log_degree)"], expected, atol=1e-5)


def test_walk_rates_hide_the_fold_of_a_labelled_node():
    dataset, mean = make_directed_graph()
    targets = np.random.default_rng(0).integers(3, size=60)
    known = KnownLabels(NODES[:40], targets[:40], dataset.node_ids)
    rates = select_rate_columns(known.targets, ["a", "b", "c"])
    actual = collect_columns(iter_walk_rates(dataset, known, rates, NODES))
    folds = np.concatenate([known.assign_folds(), np.full(20, -1)])
    walks = np.linalg.matrix_power(mean, 3) * (folds[:, None] != folds) * (folds >= 0)
    expected = divide_or_nan(walks @ (targets == 1), walks.sum(axis=1))
    np.testing.assert_allclose(actual["walk(3)-in-neighbours.rate(label=b)"], expected, atol=1e-5)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_projection_matches_the_exact_singular_vectors(is_sparse):
    rng = np.random.default_rng(0)
    topics = rng.random((3, 200)) < 0.1
    words = topics[rng.choice(3, 60, p=[0.5, 0.3, 0.2])] * (rng.random((60, 200)) < 0.25)
    x = words if is_sparse else rng.normal(size=(60, 3)) @ topics + 0.01 * rng.random((60, 200))
    x = np.hstack([rng.normal(size=(60, 1)), x], dtype=np.float32)
    names = [f"x{index}" for index in range(201)]
    dataset = make_hub_dataset(node_count=60)
    dataset = replace(dataset, matrix=to_feature_matrix(x), feature_names=names)
    assert isinstance(dataset.matrix, SparseMatrix) == is_sparse

    projection = FeatureProjection.fit(dataset, component_count=2)
    values = projection.transform(dataset, NODES).values
    assert (0 in projection.kept) == is_sparse
    np.testing.assert_array_equal(values[:, :-2], x[:, projection.kept])
    rest = x[:, projection.projected].astype(float)
    rows = TfidfTransformer().fit_transform(rest).toarray() if is_sparse else normalize(scale(rest))
    left, singular_values, _ = np.linalg.svd(rows)
    np.testing.assert_allclose(abs(values[:, -2:]), abs(left * singular_values)[:, :2], atol=0.02)
    np.testing.assert_allclose(
        projection.transform(replace(dataset, matrix=x), NODES).values, values, atol=1e-5
    )
