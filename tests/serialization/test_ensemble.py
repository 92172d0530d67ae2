from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import gfsbench
from gfsbench.config.settings import make_settings
from gfsbench.data.read_options import ReadOptions
from gfsbench.estimators.neural import run_to_completion
from gfsbench.estimators.refit import build_refit_dataset, iter_refit_steps
from gfsbench.loaders.graph_data import GraphData
from gfsbench.serialization.ensemble import export_ensemble
from gfsbench.serialization.export import export_model
from gfsbench.workflows.train import TrainedModel
from tests.graphs import make_hub_dataset, make_regression_dataset


def refit_model(dataset, normalize, **values):
    settings = make_settings({"dataset": "g", "hidden": 8, "epochs": 5} | values)
    data = GraphData(dataset, torch.device("cpu"), normalize)
    return run_to_completion(iter_refit_steps(data, settings, export_fn=export_model)).artifact


def make_dataset(class_count, seed=0):
    if class_count is None:
        return make_regression_dataset(node_count=120 + seed, scale=50, shift=1000)
    return make_hub_dataset(node_count=120, class_count=class_count, seed=seed)


@pytest.mark.parametrize("class_count", [None, 2, 3])
def test_saved_ensemble_predicts_the_weighted_mean_of_its_saved_members(class_count):
    dataset, other_graph = make_dataset(class_count), make_dataset(class_count, seed=1)
    artifacts = [
        refit_model(dataset, "none", model="gbdt-nfa", components=2, nfa_hops=2),
        refit_model(dataset, "none", model="kernel-nfa"),
        refit_model(dataset, "robust", model="sage", selector="tfi-stable", ratio=0.5),
        refit_model(dataset, "row", model="mlp", inductive=True),
    ]
    weights = [0.4, 0.1, 0.2, 0.3]
    ensemble = TrainedModel(export_ensemble(dataset, artifacts, weights), "mlp", "none")
    ensemble.save(Path("ensemble"))
    column = "p(1)" if class_count else "prediction"
    expected = 0
    for artifact, weight in zip(artifacts, weights, strict=True):
        TrainedModel(artifact, "mlp", "none").save(Path("member"))
        expected += weight * gfsbench.load_model("member").predict(other_graph)[column]

    loaded = gfsbench.load_model("ensemble")
    np.testing.assert_allclose(loaded.predict(other_graph)[column], expected, rtol=1e-5)
    reloaded = loaded.predict(dataset)
    np.testing.assert_allclose(reloaded[column], ensemble.predictions[column], rtol=1e-5)
    assert set(reloaded["split"]) == {"train", "val"}


def test_refit_trains_on_every_label_but_a_stratified_holdout():
    dataset = make_hub_dataset(node_count=303)
    labels = dataset.labels.copy()
    labels[-3:] = [-1, -1, 3]  # two unlabelled nodes, and a class of one node
    train, holdout, _ = build_refit_dataset(replace(dataset, labels=labels)).get_split(0)
    assert sorted([*train, *holdout]) == [*range(300), 302]
    assert np.bincount(labels[holdout]).tolist() == [20, 20, 20]


def test_refit_holdout_of_a_time_split_has_only_the_latest_nodes():
    dataset = replace(make_hub_dataset(node_count=300), read_options=ReadOptions(time="day"))
    train, holdout, _ = build_refit_dataset(dataset).get_split(0)
    assert set(holdout) < set(dataset.get_split(0).test)
    assert (len(train), len(holdout)) == (240, 60)


@pytest.mark.parametrize("class_count", [2, 3])
def test_refitted_model_is_calibrated_on_its_holdout(class_count):
    """Five rounds at a low shrinkage rank the nodes well, with probabilities near the prior."""
    dataset = make_hub_dataset(node_count=400, class_count=class_count)
    artifact = refit_model(dataset, "none", model="gbdt", shrinkage=0.05)
    predictions = TrainedModel(artifact, "gbdt", "none").predictions.query("split == 'val'")
    confidence = predictions.filter(like="p(").max(axis=1).mean()
    accuracy = (predictions["prediction"] == predictions["label"]).mean()
    assert accuracy > 0.7
    assert confidence == pytest.approx(accuracy, abs=0.1)
