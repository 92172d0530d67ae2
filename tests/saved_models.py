"""Training and saving a small model in the test's process."""

import torch

from gfsbench.config.settings import make_settings
from gfsbench.estimators.fit import fit
from gfsbench.loaders.graph_data import GraphData
from gfsbench.serialization.export import export_model
from gfsbench.workflows.train import TrainedModel


def save_model(dataset, path, normalize="robust", **settings):
    """Train and save a model as `train --save` does, in process. Return its predictions."""
    settings = make_settings({"dataset": "g", "model": "sage", "hidden": 8, "epochs": 3} | settings)
    data = GraphData(dataset, torch.device("cpu"), normalize)
    artifact = fit(data, settings, 0, export_fn=export_model).artifact
    trained_model = TrainedModel(artifact, settings.model, settings.selector)
    trained_model.save(path)
    return trained_model.predictions
