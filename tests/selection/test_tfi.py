import numpy as np
import pytest
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

from gfsbench.config.dataset_spec import DatasetSpec
from gfsbench.data.load import load_dataset
from gfsbench.selection.partition import argsort_scores
from gfsbench.selection.selectors import compute_feature_scores
from gfsbench.selection.tfi import compute_accuracy_bound
from tests.graphs import add_edge_weights, replace_targets


@pytest.mark.parametrize("hops", [1, 2])
def test_tfi_matches_dense_equation_on_weighted_directed_graph(hops):
    dataset = add_edge_weights(load_dataset(DatasetSpec("synthetic", 300, 30, 6, 3)))
    targets = dataset.labels + np.random.default_rng(0).normal(size=300) / 3
    w = dataset.links.toarray().astype(float)
    propagation = w / np.sqrt(np.outer(w.sum(1), w.sum(0)))
    train = dataset.get_split(0).train
    x = (np.linalg.matrix_power(propagation, hops) @ dataset.features)[train]
    expected = mutual_info_classif(x, dataset.labels[train], random_state=0)
    np.testing.assert_allclose(compute_feature_scores(dataset, hops=hops), expected, atol=1e-6)

    expected = mutual_info_regression(x, targets[train], random_state=0)
    targets[np.setdiff1d(np.arange(300), train)] = 1e9  # unseen
    actual = compute_feature_scores(replace_targets(dataset, targets), hops=hops)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("hops", [1, 3])
def test_tfi_matches_dense_equation(hops):
    dataset = load_dataset(DatasetSpec("synthetic", 300, 12, 6, 3))
    a = dataset.adjacency.toarray().astype(float)
    propagation = a / np.sqrt(np.outer(a.sum(1), a.sum(1)))
    train = dataset.get_split(2).train
    x = np.linalg.matrix_power(propagation, hops) @ dataset.features
    expected = mutual_info_classif(x[train], dataset.labels[train], random_state=0)
    np.testing.assert_allclose(
        compute_feature_scores(dataset, split=2, hops=hops), expected, atol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "split_tolerance", "mean_tolerance"),
    [("tolokers", 0.003, 0.001), ("minesweeper", 0.035, 0.007)],
)
def test_tfi_matches_reference_implementation(shared, name, split_tolerance, mean_tolerance):
    dataset, expected = load_dataset(name), np.load(shared / f"reference/tfi/{name}.npy")
    scores = np.stack(
        [compute_feature_scores(dataset, split=s, normalize="global") for s in range(10)]
    )
    np.testing.assert_allclose(scores, expected, atol=split_tolerance)
    np.testing.assert_allclose(scores.mean(axis=0), expected.mean(axis=0), atol=mean_tolerance)


def test_tfi_ranks_planted_features_first():
    dataset = load_dataset(DatasetSpec("synthetic", 2000, 10, 30, 4))
    top = argsort_scores(compute_feature_scores(dataset))[:10]
    assert {dataset.feature_names[column].split("-")[0] for column in top} == {"favoured"}


def test_accuracy_bound_equals_theorem_1_for_uniform_labels():
    bound = compute_accuracy_bound(np.array([0.3, 5]), np.arange(80) % 8, 8)
    assert bound.tolist() == pytest.approx([(0.3 + np.log(2)) / np.log(8), 1])
