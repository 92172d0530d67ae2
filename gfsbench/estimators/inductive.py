"""Training without the validation and test nodes, and evaluation on the graphs that have them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gfsbench.config.settings import Settings, is_graph_free_network
from gfsbench.data.inductive import (
    extract_training_subgraph,
    extract_validation_subgraph,
    get_training_graph_nodes,
    get_validation_graph_nodes,
)
from gfsbench.data.preprocessing.untrained_features import reset_untrained_features
from gfsbench.errors import InputError
from gfsbench.estimators.base import FittedModel, Validation
from gfsbench.estimators.result import History
from gfsbench.loaders.graph_data import GraphData
from gfsbench.transforms.pipeline import TransformPipeline
from gfsbench.utils import arrays


class InductiveProtocol:
    """Three nested graphs: the training subgraph, the validation subgraph and the whole graph.

    Imputed values, categories and scaling are fitted on the training subgraph. `pipeline`
    transforms each graph separately, so that no encoding depends on a node outside it.

    Attributes:
        train_data: The input of the selector and the estimator.
    """

    def __init__(
        self, data: GraphData, settings: Settings, split: int, pipeline: TransformPipeline
    ) -> None:
        self._split, self._pipeline = split, pipeline
        refitted = data.dataset.refit_encoding(get_training_graph_nodes(data.dataset, split))
        self._source = reset_untrained_features(refitted, split, is_graph_free_network(settings))
        self._dataset = pipeline.corrupt_labels(self._source)
        subgraph = extract_training_subgraph(self._dataset, split)
        subgraph_data = GraphData(subgraph, data.device, settings.normalize, settings.backend)
        self.train_data = pipeline.fit(subgraph_data, subgraph)
        if call := pipeline.find_transductive_call():
            raise InputError(
                f"the transform {call.name} requires inductive=false: its features are specific to "
                "one graph or node order, as eigenvectors are. If they have the same meaning on "
                "every graph, set its attribute is_transductive = False",
                code="transductive_only",
                fixes=[{"inductive": False}],
                details={"transform": call.name},
            )

    def evaluate_validation(self, model: FittedModel, history: History) -> Validation:
        """Return `model` on the whole graph, and its validation score and outputs.

        These and any threshold come from the graph without the test nodes, not from `history`.
        """
        estimator = model.estimator
        if estimator.is_transductive():
            raise InputError(
                f"{estimator.settings.model} cannot be trained inductively: its outputs depend on "
                "the order or the number of the nodes, as with per-node weights. Set "
                "inductive=false",
                code="transductive_only",
                fixes=[{"inductive": False}],
                details={"model": estimator.settings.model},
            )
        subgraph = extract_validation_subgraph(self._dataset, self._split)
        val_nodes = subgraph.get_split(self._split).val
        stages, device = self._get_node_stages(), self.train_data.device
        val_data = self._pipeline.transform(subgraph, device, stages[stages < 2], perturbs=True)
        outputs = arrays.to_host(estimator.predict(val_data, val_nodes))
        if not np.isfinite(arrays.to_numpy(outputs)).all():
            raise FloatingPointError("the outputs at the validation nodes are NaN or infinite")
        task = estimator.task.transfer_to(self._dataset)
        task.fit_threshold(lambda: outputs)
        val_score = float(task.make_val_scorer(arrays.get_device(outputs))(outputs))
        data = self._pipeline.transform(self._dataset, device, stages, perturbs=True)
        model = FittedModel(estimator, data.replace(source=self._source), task, self._pipeline)
        return Validation(model, val_score, lambda: outputs)

    def _get_node_stages(self) -> NDArray[np.int8]:
        """Return `TransformContext.node_stages` of the whole graph."""
        stages = np.full(len(self._dataset.labels), 2, np.int8)
        stages[get_validation_graph_nodes(self._dataset, self._split)] = 1
        stages[get_training_graph_nodes(self._dataset, self._split)] = 0
        return stages
