"""Training and evaluation on one graph, which includes the validation and test nodes."""

from __future__ import annotations

from functools import cache

from gfsbench.config.settings import Settings, is_graph_free_network
from gfsbench.data.preprocessing.untrained_features import reset_untrained_features
from gfsbench.estimators.base import FittedModel, Validation
from gfsbench.estimators.result import History
from gfsbench.loaders.graph_data import GraphData
from gfsbench.transforms.pipeline import TransformPipeline
from gfsbench.utils import arrays


class TransductiveProtocol:
    """The counterpart of `InductiveProtocol`. Untrained features are held constant.

    Attributes:
        train_data: The input of the selector and the estimator.
    """

    def __init__(
        self, data: GraphData, settings: Settings, split: int, pipeline: TransformPipeline
    ) -> None:
        dataset = reset_untrained_features(data.dataset, split, is_graph_free_network(settings))
        if dataset is not data.dataset:
            data = data.replace_features(dataset)
        self.train_data = pipeline.fit(data, pipeline.corrupt_labels(data.dataset))

    def evaluate_validation(self, model: FittedModel, history: History) -> Validation:
        """Return `model` with the score of `history`. Its outputs are computed on first use."""
        get_outputs = cache(lambda: arrays.to_host(model.predict(model.task.subsets.val)))
        model.task.fit_threshold(get_outputs)
        return Validation(model, history.val_score, get_outputs)
