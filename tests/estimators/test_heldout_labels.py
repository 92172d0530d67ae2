"""The task, metric, positive class and class list are independent of the test labels."""

import numpy as np
import pytest
import torch

import gfsbench
from gfsbench.config.settings import make_settings
from gfsbench.data.cache import cache_dataset
from gfsbench.data.load import read_dataset
from gfsbench.estimators.fit import fit
from gfsbench.loaders.graph_data import GraphData
from tests.errors import raises_input_error
from tests.tables import NODE_INDICES, SUBSET_INDICES, Y, make_arrays

SPLIT = np.array(["train", "val", "test"])[SUBSET_INDICES]
SOURCES = {"split": ({"split": SPLIT}, {}), "time": ({"day": SUBSET_INDICES}, {"time": "day"})}
MODELS = ["sage", "bm-gcn", "gbdt", "gbdt-nfa", "kernel-nfa", "label-prop", "correct-smooth"]
# The classes, the labels that replace the first test labels, and the metric.
CASES = {
    "new_class": (["leaves", "stays", "stays"], ["absent"], None),
    "rarer_class": (["leaves", "stays", "stays"], ["leaves"] * 38, "average_precision"),
    "class_order": (["2", "10", "30"], ["other"], "macro_f1"),
    "signed_class": (["-1", "1", "1"], ["5.0"], "accuracy"),
}


def load_with_test_labels(class_names, test_labels, source="split", **options):
    labels = np.array(class_names, dtype="U10")[Y]
    labels[np.flatnonzero(SUBSET_INDICES == 2)[: len(test_labels)]] = test_labels
    columns, read_options = SOURCES[source]
    return gfsbench.load_dataset(
        make_arrays(node_labels=labels, **columns), **read_options, **options
    )


def fit_and_describe(dataset, model, metric):
    """Return the validation score, best epoch, parameter count, task and predictions of a fit."""

    def describe_model(fitted):
        task = fitted.task
        table = task.build_prediction_columns(fitted.predict(NODE_INDICES))
        return (
            type(task),
            task.metric.name,
            [(key, list(map(str, table[key]))) for key in table if key != "label"],
        )

    values = {"epochs": 4, "hidden": 8, "lr": 0.02, "leaf_size": 3, "metric": metric}
    settings = make_settings({"dataset": "g", "model": model, **values})
    result = fit(GraphData(dataset, torch.device("cpu")), settings, 0, export_fn=describe_model)
    return result.val, result.best_epoch, result.parameters, result.artifact


@pytest.mark.parametrize("case", ["new_class", "rarer_class", "class_order"])
@pytest.mark.parametrize("model", MODELS)
def test_fit_is_independent_of_test_labels(model, case):
    class_names, test_labels, metric = CASES[case]
    expected = fit_and_describe(load_with_test_labels(class_names, []), model, metric)
    assert (
        fit_and_describe(load_with_test_labels(class_names, test_labels), model, metric) == expected
    )


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("case", CASES)
def test_load_dataset_infers_task_from_training_labels(case, source):
    def describe_task(dataset):
        class_names = dataset.class_names.astype(str)
        positive = (
            class_names[dataset.get_positive_class(0)] if dataset.task_name == "binary" else None
        )
        training_classes = class_names[dataset.get_training_classes(0)].tolist()
        return (
            dataset.task_name,
            dataset.metric,
            positive,
            training_classes,
            dataset.get_split(0).train.tolist(),
        )

    class_names, test_labels, _ = CASES[case]
    changed = load_with_test_labels(class_names, test_labels, source, unlabelled=[])
    expected = describe_task(load_with_test_labels(class_names, [], source, unlabelled=[]))
    assert (
        describe_task(changed)
        == describe_task(read_dataset(str(cache_dataset(changed))))
        == expected
    )


@pytest.mark.parametrize("source", SOURCES)
def test_load_dataset_rejects_fraction_outside_training_labels(source):
    with raises_input_error("ambiguous_task") as raised:
        load_with_test_labels(["1", "2", "3"], ["2.5"], source)
    for fix in raised.value.fixes:
        assert load_with_test_labels(["1", "2", "3"], ["2.5"], source, **fix).task == fix["task"]


def test_load_dataset_rejects_splits_with_different_tasks():
    # Node 119 is a test node of split 0, and a training node of split 1.
    labels = np.where(NODE_INDICES == 119, 2, Y % 2)
    graph = make_arrays(node_labels=labels, split_0=SPLIT, split_1=SPLIT[::-1])
    with raises_input_error("ambiguous_task", class_counts=[2, 3]) as raised:
        gfsbench.load_dataset(graph)
    assert gfsbench.load_dataset(graph, **raised.value.fixes[0]).metric == "accuracy"


def test_checksum_depends_on_task():
    class_names, test_labels, _ = CASES["new_class"]
    binary = load_with_test_labels(class_names, test_labels)
    multiclass = load_with_test_labels(class_names, test_labels, task="multiclass")
    assert (binary.metric, multiclass.metric) == ("roc_auc", "accuracy")
    assert binary.checksum != multiclass.checksum
    assert read_dataset(str(cache_dataset(multiclass))).checksum == multiclass.checksum
