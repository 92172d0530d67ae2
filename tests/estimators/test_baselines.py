"""The properties that the tree and propagation baselines share."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch

from gfsbench.config.settings import make_settings
from gfsbench.estimators.fit import get_estimator_type
from gfsbench.experiments.cells import expand_suite
from gfsbench.experiments.suite import make_suite
from gfsbench.loaders.graph_data import GraphData
from gfsbench.tasks.catalog import make_task
from tests.errors import raises_input_error
from tests.estimators.helpers import CPU, SMALL_SETTINGS, fit_model, make_dataset

MODELS = ["gbdt", "gbdt-nfa", "label-prop", "correct-smooth"]


@pytest.mark.parametrize("task_name", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("model", MODELS)
def test_fit_ignores_test_labels_and_saves_plain_data(model, task_name):
    dataset = make_dataset(task_name)
    result, (_, val, test) = fit_model(dataset, model), dataset.get_split(0)
    outputs, checkpoint = result.artifact
    run_task = make_task(dataset, 0)
    assert result.val == pytest.approx(run_task.score(run_task.metric, val, outputs[val]))

    changed_labels = dataset.labels.copy()
    changed_labels[test] = np.random.default_rng(0).permutation(changed_labels[test])
    assert torch.equal(
        fit_model(replace(dataset, labels=changed_labels), model).artifact[0], outputs
    )

    file = io.BytesIO()
    torch.save(checkpoint, file)
    file.seek(0)
    settings, columns = (
        make_settings(SMALL_SETTINGS | {"model": model}),
        (np.arange(6), np.arange(0)),
    )
    loaded, data = get_estimator_type(model)(settings, columns), GraphData(dataset, CPU)
    loaded.load(data, run_task, torch.load(file, weights_only=True))
    torch.testing.assert_close(loaded.predict(data, np.arange(120)), outputs, atol=1e-4, rtol=1e-4)


def test_baselines_suite_skips_and_rejects_unused_settings():
    suite = make_suite(
        {"include": "baselines", "set": {"dataset": "cora"}, "add": {"model": MODELS}}
    )
    searched_keys = {cell.fixed.model: set(cell.space) for cell in expand_suite(suite, {})}
    assert searched_keys["gbdt-nfa"] == searched_keys["label-prop"] == set()
    assert searched_keys["correct-smooth"] == searched_keys["mlp"]
    for key, value in {"hidden": 8, "lr": 0.1, "selector": "tfi", "normalize": "row"}.items():
        with raises_input_error("unused_setting", key=key):
            expand_suite(make_suite({"grid": {"dataset": "cora", "model": "gbdt", key: value}}), {})
