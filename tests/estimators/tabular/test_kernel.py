import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import kernel_ridge

from gfsbench.data.build import build_dataset
from gfsbench.estimators.tabular.array_text import decode_arrays
from gfsbench.estimators.tabular.ridge import KernelRidge
from tests.estimators.helpers import fit_model, make_dataset
from tests.graphs import make_hub_arrays


def make_regression_problem():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 4)).astype(np.float32)
    return x, np.stack([np.sin(2 * x[:, 0]), x[:, 1] * x[:, 0]], axis=1)


def test_ridge_matches_scikit_learn():
    x, y = make_regression_problem()
    relevance = np.array([4.0, 1.0, 0.0, 0.25])
    ridge = KernelRidge.fit(x[:60], y[:60], relevance, penalty=0.1)
    weighted = x * np.sqrt(relevance)
    bandwidth = 2 * np.sqrt(cdist(weighted[:60], weighted[:60], "sqeuclidean").mean())
    kernel = np.exp(-cdist(weighted, weighted[:60]) / bandwidth)
    mean = y[:60].mean(axis=0)
    oracle = kernel_ridge.KernelRidge(0.1, kernel="precomputed").fit(kernel[:60], y[:60] - mean)
    np.testing.assert_allclose(ridge.predict(x[60:]), oracle.predict(kernel[60:]) + mean, atol=1e-4)
    assert ridge.columns.tolist() == [0, 1, 3]


def test_relevance_matches_central_differences():
    """A central difference cancels the cusp of each support row's own term."""
    x, y = make_regression_problem()
    ridge = KernelRidge.fit(x, y, np.array([2.0, 1.0, 0.5, 1.0]), penalty=0.1)

    def predict_exactly(rows):
        return np.exp(-cdist(rows * ridge.scales, ridge.support)) @ ridge.coefficients

    gradients = [(predict_exactly(x + d) - predict_exactly(x - d)) / 2e-3 for d in 1e-3 * np.eye(4)]
    expected = np.square(gradients).sum(axis=(1, 2))
    np.testing.assert_allclose(ridge.compute_relevance(4), expected, rtol=1e-2)


def test_reweighting_finds_one_column_among_noise():
    x = np.random.default_rng(0).normal(size=(600, 20))
    edges = make_hub_arrays(node_count=600)["edges"]
    dataset = build_dataset("g", x, (np.abs(x[:, 3]) > 0.7).astype(int), edges)
    assert fit_model(dataset, "kernel").test > 99 > 85 > fit_model(dataset, "kernel", epochs=1).test


@pytest.mark.parametrize("task_name", ["regression", "binary", "multiclass"])
def test_support_size_limits_the_training_nodes(task_name):
    result = fit_model(make_dataset(task_name), "kernel-nfa", support_size=25)
    assert len(decode_arrays(result.artifact[1]["ridge"])["support"]) == 25
    assert np.isfinite(result.test)


def test_constant_and_duplicate_rows_give_the_prior():
    edges = make_hub_arrays(node_count=200)["edges"]
    x = np.ones((200, 2))
    dataset = build_dataset("g", x, (np.arange(200) % 4 == 0).astype(int), edges)
    outputs = fit_model(dataset, "kernel").artifact[0]
    np.testing.assert_allclose(outputs.sigmoid(), 0.25, atol=0.01)
