import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import r2_score

from gfsbench.estimators.result import HeldOutOutputs
from gfsbench.tasks.catalog import make_task
from gfsbench.workflows.compare import ensemble
from tests.graphs import make_hub_dataset, make_regression_dataset


def make_outputs(dataset, values):
    _, val, test = dataset.get_split(0)
    return HeldOutOutputs(val, values[val], test, values[test], np.arange(0), threshold=0.0)


def test_greedy_weights_are_near_the_exhaustive_optimum():
    errors = np.random.default_rng(0).normal(size=(3, 2000)) * [[1], [2], [10]]
    weights = ensemble.select_greedy_weights(errors)
    grid = [w for w in itertools.product(np.arange(11) / 10, repeat=3) if np.isclose(sum(w), 1)]
    np.testing.assert_allclose(weights, min(grid, key=lambda w: np.square(w @ errors).sum()))
    np.testing.assert_allclose(weights, [0.8, 0.2, 0])  # inversely proportional to the variances


def test_ensemble_test_score_is_that_of_its_weights_and_selects_nothing():
    dataset = make_regression_dataset(node_count=400)
    noise = np.random.default_rng(0).normal(size=(2, 400, 1))
    models = [make_outputs(dataset, dataset.labels[:, None] + values) for values in noise]
    fit = ensemble.fit_ensemble(dataset, 0, "r2", models)
    mean = sum(w * model.test_outputs for w, model in zip(fit.weights, models, strict=True))
    test = dataset.get_split(0).test
    assert fit.test.test == pytest.approx(100 * r2_score(dataset.labels[test], mean))
    assert min(fit.weights) >= 0.3

    labels = dataset.labels.copy()
    labels[test] = models[0].test_outputs[:, 0]
    changed = ensemble.fit_ensemble(replace(dataset, labels=labels), 0, "r2", models)
    assert (changed.weights, changed.val) == (fit.weights, fit.val)


@pytest.mark.parametrize("class_count", [2, 3])
def test_cross_prediction_of_a_fold_ignores_its_labels(monkeypatch, class_count):
    monkeypatch.setattr(ensemble, "_assign_folds", lambda labels: np.arange(len(labels)) % 4)
    dataset = make_hub_dataset(node_count=200, class_count=class_count)
    task = make_task(dataset, 0)
    val = task.subsets.val
    signal = ensemble.encode_expected_values(task, val)
    generator = torch.Generator().manual_seed(0)
    outputs = [signal + torch.randn(signal.shape, generator=generator) for _ in range(3)]
    labels = dataset.labels.copy()
    labels[val[::4]] = (labels[val[::4]] + 1) % class_count
    before = ensemble.cross_predict(task, outputs)
    after = ensemble.cross_predict(make_task(replace(dataset, labels=labels), 0), outputs)
    for outputs_after, outputs_before in zip(after, before, strict=True):
        torch.testing.assert_close(outputs_after[::4], outputs_before[::4])
        assert not torch.allclose(outputs_after[1::4], outputs_before[1::4])


def test_choice_of_a_single_model_is_scored_without_its_selection_bias():
    dataset = make_regression_dataset(node_count=200)
    noise = np.random.default_rng(0).normal(size=(20, 200, 1)) * dataset.labels.std()
    models = [make_outputs(dataset, dataset.labels[:, None] + values) for values in noise]
    labels = dataset.labels[models[0].val_nodes]
    best_score = max(100 * r2_score(labels, model.val_outputs) for model in models)
    fit = ensemble.fit_ensemble(dataset, 0, "r2", models)
    assert fit.single_model_val < best_score < fit.val
