"""Settings and trainers of small networks, shared by several test modules."""

import torch

from gfsbench.config.settings import make_settings
from gfsbench.loaders.graph_data import GraphData
from gfsbench.selection.partition import assign_branch_features
from gfsbench.tasks.catalog import make_task
from gfsbench.training.trainer import Trainer

CPU = torch.device("cpu")
SMALL_SETTINGS = {
    "dataset": "awkward",
    "model": "gcn",
    "hidden": 16,
    "heads": 4,
    "epochs": 30,
    "lr": 0.01,
}
GFS_SETTINGS = {"selector": "tfi", "ratio": 0.5}


def make_small_settings(**changes):
    return make_settings(SMALL_SETTINGS | changes)


def create_trainer(dataset, settings, device=CPU):
    columns = assign_branch_features(settings, dataset, 0, 1)
    task = make_task(dataset, 0, settings.metric)
    return Trainer(GraphData(dataset, device), task, settings, columns)
