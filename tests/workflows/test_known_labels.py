"""Saved models that read the known labels of the graph on which they predict."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch

from gfsbench.data.cache import cache_dataset
from gfsbench.data.load import from_object, read_dataset
from gfsbench.plugins import loading
from gfsbench.workflows.predict import LoadedModel
from tests.errors import raises_input_error
from tests.estimators.helpers import fit_model
from tests.saved_models import save_model

NODE_COUNT = 240
READERS = [
    {"model": "gbdt-nfa", "label_input": True, "epochs": 15},
    {"model": "label-prop", "epochs": 4},
    {"model": "kernel-nfa", "label_input": True, "epochs": 2, "nfa_hops": 2},
    {"model": "correct-smooth", "epochs": 3},
    {"model": "sage", "label_input": True, "epochs": 30, "lr": 0.03, "layers": 2, "dropout": 0.0},
]
over_readers = pytest.mark.parametrize("settings", READERS, ids=lambda values: values["model"])


def make_tables(seed=0, is_regression=False):
    """Return communities of 12 nodes that share a label. The features are noise."""
    rng = np.random.default_rng(seed)
    communities = rng.permutation(NODE_COUNT) // 12
    label = rng.normal(size=20) if is_regression else np.array(["bad", "good"] * 10)
    nodes = {
        "id": [f"{seed}-{index}" for index in range(NODE_COUNT)],
        "noise, raw": rng.normal(size=NODE_COUNT),
        "day": rng.integers(40, size=NODE_COUNT),
        "label": label[communities],
    }
    pairs = np.argwhere(np.triu(communities[:, None] == communities, 1))
    ids = np.array(nodes["id"])[pairs[rng.random(len(pairs)) < 0.6]]
    return {"nodes": pd.DataFrame(nodes), "edges": pd.DataFrame(ids, columns=["source", "target"])}


def replace_labels(tables, labels):
    return tables | {"nodes": tables["nodes"].assign(label=labels)}


def load_saved_model(directory, settings, is_regression=False, **options):
    dataset = from_object(make_tables(0, is_regression), "g", options)
    save_model(dataset, directory, **settings)
    return LoadedModel(directory)


@over_readers
@pytest.mark.parametrize("is_regression", [False, True])
def test_prediction_reads_new_labels_but_never_its_own(settings, is_regression, tmp_path):
    model = load_saved_model(tmp_path, settings, is_regression)
    tables = make_tables(1, is_regression)
    truth = tables["nodes"]["label"]
    labels, column = truth.where(truth.index % 2 == 0), "prediction" if is_regression else "p(bad)"
    outputs = model.predict(replace_labels(tables, labels))[column]
    expected = truth if is_regression else truth == "bad"
    assert np.corrcoef(outputs[1::2], expected[1::2])[0, 1] > 0.8

    for node in 2 * np.random.default_rng(0).integers(NODE_COUNT // 2, size=3):
        changed = labels.copy()
        changed[node] = -7.7 if is_regression else {"bad": "good", "good": "bad"}[labels[node]]
        changed_outputs = model.predict(replace_labels(tables, changed))[column]
        assert changed_outputs[node] == outputs[node]


@over_readers
def test_time_split_hides_labels_that_are_not_earlier(settings, tmp_path):
    model = load_saved_model(tmp_path, settings | {"inductive": True}, time="day")
    tables = make_tables(1)
    labels, is_early = tables["nodes"]["label"], tables["nodes"]["day"] < 20
    flipped = labels.where(is_early, labels.map({"bad": "good", "good": "bad"}))
    outputs, changed = (
        model.predict(replace_labels(tables, y))["p(bad)"] for y in (labels, flipped)
    )
    is_unaffected = tables["nodes"]["day"] <= 20
    assert outputs[is_unaffected].equals(changed[is_unaffected])
    assert not outputs.equals(changed)
    with raises_input_error("unknown_column"):
        model.predict(tables | {"nodes": tables["nodes"].drop(columns="day")})


def build_label_reader(out_channels):
    """A plug-in function, whose spec cannot tell that its module takes `y`."""

    class LabelMean(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = torch.nn.Parameter(torch.ones(()))

        def forward(self, x, edge_index, y):
            one_hot = (y[:, None] == torch.arange(out_channels)).float()
            return self.scale * one_hot.index_add(0, edge_index[1], one_hot[edge_index[0]]) - 1

    return LabelMean()


@pytest.mark.parametrize("options", [{}, {"time": "day"}])
def test_saved_plugin_reads_new_labels_but_never_its_own(options, tmp_path):
    name = loading.serialize_plugin(build_label_reader, build_label_reader)
    save_model(from_object(make_tables(), "g", options), tmp_path, model=name)
    model, tables = LoadedModel(tmp_path, name), make_tables(1)
    labels, node = tables["nodes"]["label"].copy(), tables["nodes"]["day"].argsort()[150]
    outputs = model.predict(tables)["p(bad)"]
    assert np.corrcoef(outputs, labels == "bad")[0, 1] > 0.7
    labels[node] = {"bad": "good", "good": "bad"}[labels[node]]
    changed = model.predict(replace_labels(tables, labels))["p(bad)"]
    assert changed[node] == outputs[node]
    assert not changed.equals(outputs)


def test_cache_keeps_times():
    dataset = from_object(make_tables(), "g", {"time": "day"})
    expected = make_tables()["nodes"]["day"].rank(method="dense") - 1
    np.testing.assert_array_equal(read_dataset(str(cache_dataset(dataset))).times, expected)


def test_trees_use_only_training_labels():
    dataset = from_object(make_tables(), "g", {})
    result = fit_model(dataset, "gbdt-nfa", label_input=True)
    assert result.test > 95 > fit_model(dataset, "gbdt").test
    dataset.labels[dataset.get_split(0).test] ^= 1
    changed = fit_model(dataset, "gbdt-nfa", label_input=True)
    np.testing.assert_array_equal(changed.artifact[0], result.artifact[0])


def test_unusable_labels_are_refused(tmp_path):
    model, tables = load_saved_model(tmp_path, READERS[1]), make_tables(1)
    with raises_input_error("no_known_labels"):
        model.predict(tables | {"nodes": tables["nodes"].drop(columns="label")})
    with raises_input_error("unseen_labels"):
        model.predict(replace_labels(tables, tables["nodes"]["label"].str.upper()))


def test_saved_trees_keep_feature_names(tmp_path):
    load_saved_model(tmp_path, READERS[0])
    checkpoint = torch.load(tmp_path / "model.pt", weights_only=True)
    names = lightgbm.Booster(model_str=checkpoint["trees"]).feature_name()
    assert names[:3] == ["noise__raw", "day", "neighbours.mean(noise__raw)"]
    assert checkpoint["feature_names"][:2] == ["noise, raw", "day"]
    assert "co-neighbours.rate(label=good)" in names


def test_regression_labels_in_another_unit_are_refused(tmp_path):
    model, tables = load_saved_model(tmp_path, READERS[1], is_regression=True), make_tables(1, True)
    with raises_input_error("labels_out_of_range"):
        model.predict(replace_labels(tables, 100 + tables["nodes"]["label"]))


def test_aggregates_do_not_depend_on_the_node_order(tmp_path):
    settings = {"model": "gbdt-nfa", "nfa_hops": 2, "epochs": 30, "leaf_size": 2}
    tables = make_tables(is_regression=True)
    nodes = tables["nodes"]
    tables |= {"nodes": nodes.assign(**{"noise, raw": nodes["noise, raw"].round() / 3})}
    save_model(from_object(tables, "g", {}), tmp_path, **settings)
    model = LoadedModel(tmp_path)
    reversed_outputs = model.predict(tables | {"nodes": tables["nodes"][::-1]})["prediction"]
    np.testing.assert_array_equal(reversed_outputs[::-1], model.predict(tables)["prediction"])


def test_prediction_counts_the_texts_without_a_known_word(tmp_path, capsys):
    tables = make_tables()
    tables["nodes"]["title"] = [f"room {index % 7} flat" for index in range(NODE_COUNT)]
    save_model(from_object(tables, "g", {"text": ["title"]}), tmp_path, model="gbdt", epochs=2)
    tables["nodes"].loc[:12, "title"] = "unseen words"
    LoadedModel(tmp_path).predict(tables)
    assert f"13 of {NODE_COUNT}" in capsys.readouterr().err
