"""Boosted trees and their neighbour aggregates."""

import ctypes
from dataclasses import replace
from types import SimpleNamespace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

from gfsbench.config.settings import make_settings
from gfsbench.data.build import build_dataset
from gfsbench.data.load import from_object, load_dataset
from gfsbench.data.matrix import SparseMatrix
from gfsbench.execution.workers.devices import Device
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.runs import make_config
from tests.estimators.helpers import fit_model, iter_plain_aggregates, make_dataset
from tests.graphs import make_hub_arrays, make_hub_dataset, make_regression_dataset


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(("is_weighted", "is_directed"), [(0, 0), (1, 0), (0, 1), (1, 1)])
def test_neighbor_aggregates_match_per_node_loop(is_weighted, is_directed, is_sparse, monkeypatch):
    monkeypatch.setattr("gfsbench.estimators.tabular.neighborhood.aggregates._BLOCK_SIZE", 4 * 60)
    dataset, rng = make_hub_dataset(), np.random.default_rng(0)
    x, w = dataset.features - 5, dataset.adjacency.toarray().astype("f4")
    if is_weighted:
        w *= np.add.outer(*[rng.random(60)] * 2)
    if is_directed:
        w *= rng.random(w.shape) < 0.6
    dataset = replace(
        dataset,
        matrix=SparseMatrix(sparse.csr_array(x), np.zeros(6, "f4")) if is_sparse else x,
        links=sparse.csr_array(w) if is_weighted or is_directed else None,
        is_weighted=is_weighted,
        is_directed=is_directed,
    )
    nodes = np.array([59, 0, 7, 31])

    def compute_row(weights):
        neighbor_x = x[weights > 0] if weights.any() else np.zeros((1, 6))
        aggregates = [neighbor_x.mean(0), neighbor_x.max(0), neighbor_x.min(0)]
        degrees = [np.count_nonzero(weights)]
        if is_weighted:
            aggregates, degrees = [*aggregates, weights @ x], [*degrees, weights.sum()]
        return [*np.transpose(aggregates).ravel(), *degrees]

    expected = [compute_row(w[n]) + (compute_row(w[:, n]) if is_directed else []) for n in nodes]
    blocks = iter_plain_aggregates(dataset, nodes)
    actual = sparse.hstack([sparse.csr_array(block.values) for block in blocks]).toarray()
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_only_gbdt_nfa_learns_neighbor_defined_label():
    x, _, edges = make_hub_arrays(node_count=400).values()
    adjacency = build_dataset("g", x, np.arange(400) % 2, edges).adjacency.toarray()
    neighbor_max = np.where(adjacency > 0, x[:, 0], 0).max(axis=1)
    dataset = build_dataset("g", x, (neighbor_max > 1.5).astype(int), edges)
    assert fit_model(dataset, "gbdt").test < 70
    assert fit_model(dataset, "gbdt-nfa").test > 97


def test_gbdt_splits_directly_on_categories_and_missing_values(tmp_path):
    """One split on the unencoded column separates the classes."""
    rng = np.random.default_rng(0)
    towns = rng.integers(12, size=1200)
    (tmp_path / "edges.csv").write_text("source,target\n0,1\n")
    rows = [f"{n},town {chr(97 + town)},{town % 2}" for n, town in enumerate(towns)]
    (tmp_path / "nodes.csv").write_text("\n".join(["id,town,label", *rows]))
    (tmp_path / "graph.yaml").write_text("keep: [town]\n")
    stump_settings = {"epochs": 1, "leaves": 2, "column_share": 1}
    assert fit_model(load_dataset(str(tmp_path)), "gbdt", **stump_settings).test == 100

    incomes = rng.normal(size=1200)
    rows = [f"{n},{'' if n % 2 else income},{n % 2}" for n, income in enumerate(incomes)]
    (tmp_path / "nodes.csv").write_text("\n".join(["id,income,label", *rows]))
    (tmp_path / "graph.yaml").write_text("keep: [income]\n")
    result = fit_model(load_dataset(str(tmp_path)), "gbdt", **stump_settings)
    assert result.test == 100
    assert "max_feature_idx=0\n" in result.artifact[1]["trees"]


def test_gbdt_is_independent_of_chunk_size(monkeypatch):
    dataset = make_dataset("multiclass")
    unchunked = fit_model(dataset, "gbdt-nfa")
    monkeypatch.setattr("gfsbench.estimators.tabular.trees._CHUNK_ROW_COUNT", 25)
    assert unchunked.parameters > 3 * unchunked.best_epoch
    assert torch.equal(fit_model(dataset, "gbdt-nfa").artifact[0], unchunked.artifact[0])


def test_gbdt_early_stopping_keeps_best_round():
    result = fit_model(make_regression_dataset(), "gbdt", epochs=500, patience=3, metric="mae")
    assert len(result.history.val_scores) == result.best_epoch + 3 < 500
    assert result.val == min(result.history.val_scores)
    assert result.artifact[1]["trees"].count("\nTree=") == result.best_epoch


def test_gbdt_keeps_at_least_50_rounds_on_a_small_validation_set():
    dataset = make_dataset("multiclass")
    rng = np.random.default_rng(0)
    shuffled = replace(dataset, labels=rng.permutation(dataset.labels))  # no later round is better
    assert fit_model(shuffled, "gbdt", epochs=200, patience=5).best_epoch >= 50


@pytest.mark.parametrize("word_count", [60, 100], ids=["dense_storage", "sparse_storage"])
def test_gbdt_auto_leaf_size_splits_on_rare_words(word_count):
    """Each word determines the label, and occurs in about 10 training nodes."""
    words = np.arange(20 * word_count) % word_count
    dataset = build_dataset("g", np.eye(word_count)[words], words % 2, np.array([[0, 1]]))
    assert fit_model(dataset, "gbdt", epochs=30, leaf_size=20).test == 50
    assert fit_model(dataset, "gbdt", epochs=30, leaf_size="auto").test > 70


@pytest.mark.parametrize("key", ["shrinkage", "leaves", "leaf_size", "column_share", "seed"])
def test_gbdt_depends_on_each_setting(key):
    dataset = make_regression_dataset()
    value = {"shrinkage": 0.1, "column_share": 1}.get(key, 2)
    assert fit_model(dataset, "gbdt", **{key: value}).val != fit_model(dataset, "gbdt").val


def test_gbdt_uses_one_thread_unless_the_table_is_large():
    def count_threads(model, node_count):
        info = DatasetInfo.from_sizes(
            "", node_count, 10 * node_count, 50, class_count=2, density=1.0
        )
        config = make_config(make_settings({"dataset": "g", "model": model}), info)
        return Device(None, core_count=16).count_threads(config.parallel_size)

    assert [count_threads("gbdt-nfa", 10**5), count_threads("gbdt-nfa", 10**6)] == [1, 4]
    assert count_threads("gcn", 10**5) == 16


@pytest.mark.parametrize(("platform", "expected_limit"), [("darwin", 1), ("linux", -1)])
def test_lightgbm_is_limited_to_one_thread_only_on_macos(monkeypatch, platform, expected_limit):
    monkeypatch.setattr("gfsbench.estimators.tabular.trees.sys", SimpleNamespace(platform=platform))
    library, limit = lightgbm.basic._LIB, ctypes.c_int()
    library.LGBM_SetMaxThreads(-1)
    fit_model(make_dataset("binary"), "gbdt")
    library.LGBM_GetMaxThreads(ctypes.byref(limit))
    library.LGBM_SetMaxThreads(-1)
    assert limit.value == expected_limit


def test_best_round_by_loss_ignores_an_earlier_higher_score():
    dataset = make_hub_dataset(node_count=600, class_count=3, seed=1)
    by_score, by_loss = (
        fit_model(dataset, "gbdt", epochs=30, shrinkage=0.01, best_round_by=criterion)
        for criterion in ("score", "loss")
    )
    assert by_score.val == max(by_loss.history.val_scores) > by_loss.val
    assert by_loss.best_epoch == 30  # at this shrinkage, the loss falls in every round


def test_leaf_size_follows_all_words_of_a_text_column():
    """Each name decides its class, and has about 10 training nodes. "a" is the first term."""
    names = np.arange(800) % 40
    nodes = {"id": range(800), "label": names % 2}
    nodes["text"] = [f"{'a' if index % 3 else ''} word{name}" for index, name in enumerate(names)]
    edges = pd.DataFrame({"source": [0], "target": [1]})
    dataset = from_object(
        {"nodes": pd.DataFrame(nodes), "edges": edges}, "g", {"text": ["text"], "keep": ["text"]}
    )
    assert fit_model(dataset, "gbdt", leaf_size="auto", epochs=30).test > 85
