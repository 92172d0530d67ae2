"""Tabular models that also read the features and the known labels of nearby nodes."""

# The mixin's `super()` is a concrete model, which mypy cannot infer.
# mypy: disable-error-code="safe-super"

from collections.abc import Iterator, Mapping
from typing import Any

from gfsbench.estimators.result import History
from gfsbench.estimators.tabular.base import TabularEstimator
from gfsbench.estimators.tabular.block import FeatureBlock
from gfsbench.estimators.tabular.kernel import KernelEstimator
from gfsbench.estimators.tabular.neighborhood.encoder import NeighborhoodEncoder
from gfsbench.estimators.tabular.trees import BoostedTrees
from gfsbench.loaders.graph_data import GraphData
from gfsbench.tasks.base import NodeIndices, Task
from gfsbench.training.context import FitContext


class _NeighborhoodMixin(TabularEstimator):
    """Appends the columns of a `NeighborhoodEncoder` to those of the next base class."""

    def fit(self, data: GraphData, task: Task, context: FitContext) -> History:
        self._encoder = NeighborhoodEncoder.fit(task, self.settings)
        return super().fit(data, task, context)

    def save(self) -> dict[str, Any]:
        return super().save() | self._encoder.save()

    def load(self, data: GraphData, task: Task, checkpoint: Mapping[str, Any]) -> None:
        super().load(data, task, checkpoint)
        self._encoder = NeighborhoodEncoder.load(task, self.settings, checkpoint)

    def iter_chunks(
        self, data: GraphData, nodes: NodeIndices, is_training: bool
    ) -> Iterator[list[FeatureBlock]]:
        own_chunks = super().iter_chunks(data, nodes, is_training)
        graph_chunks = self._encoder.iter_chunks(
            data.dataset, self.projection, nodes, self.list_chunk_slices(data, nodes), is_training
        )
        for own_blocks, graph_blocks in zip(own_chunks, graph_chunks, strict=True):
            yield own_blocks + graph_blocks


class TreesWithAggregates(_NeighborhoodMixin, BoostedTrees):
    """Boosted trees with neighbourhood feature aggregation (NFA), as in the GraphLand benchmark."""


class KernelWithAggregates(_NeighborhoodMixin, KernelEstimator):
    """Kernel ridge regression with the same columns."""
