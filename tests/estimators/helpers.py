"""Small datasets and fits for the tests of the baseline estimators."""

import numpy as np
import torch

from gfsbench.config.settings import make_settings
from gfsbench.estimators.fit import fit
from gfsbench.estimators.tabular.neighborhood.aggregates import (
    SourceColumns,
    iter_neighbor_aggregates,
)
from gfsbench.loaders.graph_data import GraphData
from tests.graphs import make_hub_dataset, make_regression_dataset

CPU = torch.device("cpu")
SMALL_SETTINGS = {
    "dataset": "g",
    "epochs": 8,
    "hidden": 8,
    "lr": 0.02,
    "leaf_size": 3,
    "shrinkage": 0.3,
}


def fit_model(dataset, model, **changes):
    def export_outputs_and_state(fitted):
        return fitted.predict(np.arange(len(dataset.labels))), fitted.estimator.save()

    settings = make_settings(SMALL_SETTINGS | {"model": model} | changes)
    return fit(GraphData(dataset, CPU), settings, 0, export_fn=export_outputs_and_state)


def make_dataset(task_name):
    if task_name == "regression":
        return make_regression_dataset()
    return make_hub_dataset(node_count=120, class_count=2 if task_name == "binary" else 3)


def iter_plain_aggregates(dataset, nodes):
    """Yield the one-hop columns of gbdt-nfa with its defaults."""
    names = dataset.feature_names
    source = SourceColumns(dataset.matrix, names, len(names), empty_value=0)
    return iter_neighbor_aggregates(dataset, source, nodes, includes_undirected=False)
