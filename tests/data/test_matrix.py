"""Sparse and dense storage of the same features give the same results."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse

from gfsbench.config.settings import make_settings
from gfsbench.data import checksum
from gfsbench.data.build import build_dataset
from gfsbench.data.matrix import SparseMatrix, to_dense
from gfsbench.data.preprocessing.scaling import scale_features
from gfsbench.estimators.fit import fit
from gfsbench.loaders.graph_data import GraphData
from gfsbench.ops import pairs as ops
from gfsbench.registry import load_selector
from gfsbench.selection.evidence import Evidence
from gfsbench.selection.selectors import compute_feature_scores
from tests.graphs import make_hub_arrays

CPU = torch.device("cpu")


@pytest.fixture
def datasets():
    """Sparse and dense datasets with signed values, a zero column, a constant and a zero row."""
    _, labels, edges = make_hub_arrays().values()
    rng = np.random.default_rng(0)
    x = np.where(rng.random((60, 100)) < 0.06, rng.normal(1, 1, (60, 100)), 0).astype("f4")
    x[5], x[:, 0], x[:, 1] = 0, 0, 0.1
    sparse_dataset = build_dataset("words", x, labels, edges)
    assert isinstance(sparse_dataset.matrix, SparseMatrix)
    np.testing.assert_array_equal(sparse_dataset.features, x)
    return sparse_dataset, replace(sparse_dataset, matrix=x)


@pytest.mark.parametrize("max_dense_size", [0, 10**6])
def test_sparse_checksum_equals_dense_checksum(datasets, max_dense_size, monkeypatch):
    monkeypatch.setattr(checksum, "MAX_DENSE_COPY_SIZE", max_dense_size)
    assert datasets[0].checksum == replace(datasets[0]).checksum == datasets[1].checksum


@pytest.mark.parametrize("method", ["global", "column", "row", "none"])
def test_sparse_scaling_matches_dense(datasets, method):
    actual, expected = (scale_features(dataset.matrix, method) for dataset in datasets)
    np.testing.assert_allclose(to_dense(actual), expected, atol=1e-6)


@pytest.mark.parametrize("selector", ["tfi", "tfi-stable", "h-attr", "h-sim-cos"])
def test_sparse_selector_scores_match_dense(datasets, selector):
    train = datasets[0].get_split(0).train
    scores = []
    for dataset in datasets:
        x = scale_features(dataset.matrix, "column")
        evidence = Evidence(dataset.adjacency, x, train, dataset.labels[train])
        scores.append(load_selector(selector)(evidence, 1))
        np.testing.assert_allclose(
            evidence.features, scale_features(datasets[1].matrix, "column"), 1e-6
        )
    np.testing.assert_allclose(*scores, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "normalize"), [("gcn", "column"), ("gcn", "global"), ("lg-gnn", "row")]
)
def test_sparse_training_matches_dense(datasets, model, normalize, monkeypatch):
    monkeypatch.setattr("gfsbench.ops.features.MAX_DENSE_COPY_SIZE", 0)
    values = {"model": model, "selector": "tfi", "ratio": 0.7, "dropout": 0, "lr": 0.01}
    settings = make_settings({"dataset": "words", "hidden": 8, "epochs": 3} | values)

    def predict_logits(estimator):
        return (estimator.predict(np.arange(60)),)

    actual, expected = (
        fit(GraphData(d, CPU, normalize), settings, 0, export_fn=predict_logits).artifact
        for d in datasets
    )
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)


def test_sparse_similarity_search_matches_dense_cosine():
    x = sparse.csr_array(np.random.default_rng(0).random((30, 5)).astype("f4"))
    unit_rows = x.toarray() / np.linalg.norm(x.toarray(), axis=1, keepdims=True)
    expected = np.argsort(-unit_rows @ unit_rows.T, axis=1)[:, 1:4]
    actual = ops.find_most_similar(
        ops.normalize_l2(x), ops.normalize_l2(x), 3, CPU, exclude_self=True
    )
    np.testing.assert_array_equal(actual, expected)


def test_sparse_pipeline_allocates_no_dense_copy(datasets):
    settings = make_settings(
        {"dataset": "g", "model": "gcn", "selector": "tfi", "ratio": 0.5, "hidden": 8, "epochs": 1}
    )
    fit(GraphData(datasets[0], CPU, "column"), settings, 0)  # loads the kernels
    _, labels, edges = make_hub_arrays(node_count=1500).values()
    x = sparse.csr_array(sparse.random(1500, 3000, density=0.002, random_state=0))
    tracemalloc.start()
    dataset = build_dataset("g", x, labels, edges)
    compute_feature_scores(dataset, normalize="column")
    fit(GraphData(dataset, CPU, "column"), settings, 0)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1500 * 3000 * 4 / 3
