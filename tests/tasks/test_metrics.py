import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from sklearn import metrics as sk

from gfsbench.config.metrics import METRICS, get_task_metrics
from gfsbench.tasks.catalog import make_task
from gfsbench.tasks.classification import fit_platt_scaling
from tests.errors import raises_input_error
from tests.graphs import make_hub_dataset

CPU = torch.device("cpu")
ORACLES = {
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "macro_f1": lambda y_true, y_pred: sk.f1_score(y_true, y_pred, average="macro"),
    "roc_auc": sk.roc_auc_score,
    "average_precision": sk.average_precision_score,
}


def test_metrics_module_imports_neither_torch_nor_scikit_learn():
    code = "import sys, gfsbench.config.metrics; assert not {'torch', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["accuracy", "balanced_accuracy", "macro_f1"])
def test_multiclass_device_and_host_scores_match_scikit_learn(name, seed):
    """Of classes 0 to 5, training lacks 1 and 5, and validation lacks 3. Class 4 is rare."""
    rng, dataset = np.random.default_rng(seed), make_hub_dataset(class_count=6)
    train, val, _ = dataset.get_split(0)
    labels = dataset.labels.copy()
    labels[train] = np.resize([0, 2, 3, 4], len(train))
    labels[val] = rng.choice([0, 0, 0, 1, 2, 2, 4, 5], len(val))
    task = make_task(replace(dataset, labels=labels), 0, name)
    logits = rng.normal(size=(len(val), 4)) - [0, 0, seed, 0]

    expected = 100 * ORACLES[name](labels[val], np.array([0, 2, 3, 4])[logits.argmax(1)])
    assert task.make_scorer(task.metric, val, CPU)(torch.tensor(logits)).item() == pytest.approx(
        expected
    )
    assert task.score(task.metric, val, torch.tensor(logits)) == pytest.approx(expected)


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("name", ORACLES)
def test_binary_device_and_host_scores_match_scikit_learn_with_ties(name, positive):
    names = np.array(["true", "untrue"] if positive == 0 else ["no", "yes"])
    dataset = replace(make_hub_dataset(node_count=200, class_count=2), class_names=names)
    task, val = make_task(dataset, 0, name), dataset.get_split(0).val
    logits = np.random.default_rng(0).integers(-3, 4, size=len(val)) + dataset.labels[val]

    y_true, y_pred = dataset.labels[val], (logits > 0).astype(int)
    if METRICS[name].prediction_type == "ranking":
        y_true, y_pred = y_true == positive, logits if positive == 1 else -logits
    expected = 100 * ORACLES[name](y_true, y_pred)
    outputs = torch.tensor(logits[:, None], dtype=torch.float32)
    assert task.make_scorer(task.metric, val, CPU)(outputs).item() == pytest.approx(expected)
    assert task.score(task.metric, val, outputs) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("names", "minority", "positive"),
    [([0, 1], 0, 1), (["False", "True"], 0, 1), (["fraud", "ok"], 0, 0), (["ham", "spam"], 1, 1)],
)
def test_positive_class_follows_class_name_or_else_minority(names, minority, positive):
    labels = np.where(np.arange(60) % 5 == 0, minority, 1 - minority)
    dataset = replace(make_hub_dataset(class_count=2), labels=labels, class_names=np.array(names))
    assert dataset.get_positive_class(0) == positive


def test_make_task_rejects_ranking_metric_for_multiclass():
    with raises_input_error("metric_task_mismatch", metric="roc_auc", task="multiclass"):
        make_task(make_hub_dataset(class_count=3), 0, "roc_auc")
    assert {metric.name for metric in get_task_metrics("binary")} >= set(ORACLES)


@pytest.mark.parametrize("name", ORACLES)
def test_binary_task_scores_unseen_classes_as_scikit_learn_does(name):
    rng, dataset = np.random.default_rng(0), make_hub_dataset(node_count=200, class_count=2)
    labels, val = dataset.labels.copy(), dataset.get_split(0).val
    labels[val[:9]] = np.resize([2, 3], 9)
    task = make_task(replace(dataset, labels=labels), 0, name)
    logits = rng.normal(size=len(val)) + (labels[val] == 1)
    outputs = torch.tensor(logits[:, None])
    task.fit_threshold(lambda: outputs)

    if METRICS[name].prediction_type == "ranking":
        expected = ORACLES[name](labels[val] == 1, logits)
    else:
        expected = max(ORACLES[name](labels[val], 1 * (logits > cut)) for cut in [-9, *logits])
    assert task.make_val_scorer(CPU)(outputs).item() == pytest.approx(100 * expected)
    assert task.make_scorer(task.metric, val, CPU)(outputs).item() == pytest.approx(100 * expected)


def test_platt_scaling_minimises_the_smoothed_cross_entropy():
    rng = np.random.default_rng(0)
    is_positive = np.arange(200) < 40
    logits = 0.1 * (rng.normal(size=200) + 2 * is_positive) - 5
    smoothed = np.where(is_positive, 41 / 42, 1 / 162)

    def compute_cross_entropy(params):
        z = params[0] * logits + params[1]
        return (np.logaddexp(0, z) - smoothed * z).sum()

    expected = minimize(compute_cross_entropy, [1, 0], method="Nelder-Mead").x
    np.testing.assert_allclose(fit_platt_scaling(logits, is_positive), expected, rtol=1e-3)
    assert fit_platt_scaling(-logits, is_positive).scale > 0  # it never reverses the order
