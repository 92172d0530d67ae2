from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn import metrics as sk

from gfsbench.config.metrics import METRICS
from gfsbench.config.settings import make_settings
from gfsbench.estimators.fit import fit
from gfsbench.loaders.graph_data import GraphData
from gfsbench.serialization.export import export_model
from gfsbench.tasks.threshold import THRESHOLD_METRICS, compute_cut_scores, find_best_threshold
from tests.graphs import make_hub_dataset


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", THRESHOLD_METRICS)
def test_find_best_threshold_matches_exhaustive_search(name, seed):
    rng = np.random.default_rng(seed)
    y_true = (np.arange(40) % 5 == 0).astype(int)
    logits = rng.integers(-6, -2, size=40) + 2.0 * y_true  # with ties
    expected = max(
        METRICS[name].score(y_true, logits > threshold) for threshold in np.arange(-7, 1)
    )
    arguments = name, torch.tensor(y_true), torch.tensor(logits)
    assert compute_cut_scores(*arguments).max().item() == pytest.approx(expected)
    assert METRICS[name].score(y_true, logits > find_best_threshold(*arguments)) == pytest.approx(
        expected
    )


def test_threshold_defaults_to_half_without_improvement():
    assert find_best_threshold("accuracy", torch.tensor([0, 1]), torch.tensor([-1.0, 9.0])) == 0


@pytest.mark.parametrize("metric", ["average_precision", "balanced_accuracy"])
def test_threshold_recovers_rare_positives_without_test_labels(metric):
    rng = np.random.default_rng(0)
    labels = (np.arange(1200) % 20 == 0).astype(np.int64)
    x = (rng.normal(size=(1200, 6)) + 0.5 * labels[:, None]).astype("f4")
    dataset = replace(make_hub_dataset(node_count=1200, class_count=2), matrix=x, labels=labels)
    _, val, test = dataset.get_split(0)
    values = {"dataset": "g", "model": "mlp", "hidden": 8, "epochs": 10, "lr": 0.02}
    settings = make_settings(values | {"metric": metric})

    def fit_model(dataset):
        return fit(GraphData(dataset, torch.device("cpu")), settings, 0, export_fn=export_model)

    result = fit_model(dataset)
    table = result.artifact[1]
    y_pred = table["prediction"].astype(int)
    assert y_pred.sum() > np.count_nonzero(table["p(1)"] > 0.5)
    expected = 100 * sk.f1_score(labels[test], y_pred[test], average="macro")
    assert result.test_by_metric["macro_f1"] == pytest.approx(expected)
    if metric == "balanced_accuracy":
        expected = 100 * sk.balanced_accuracy_score(labels[val], y_pred[val])
        assert result.val == pytest.approx(expected)

    shuffled = labels.copy()
    shuffled[test] = rng.permutation(labels[test])
    shuffled_table = fit_model(replace(dataset, labels=shuffled)).artifact[1]
    assert shuffled_table["prediction"].tolist() == table["prediction"].tolist()
