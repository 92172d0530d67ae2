"""The interface through which a tabular model gets its columns."""

from abc import abstractmethod
from collections.abc import Iterator

from gfsbench.estimators.base import Estimator
from gfsbench.estimators.tabular.block import FeatureBlock
from gfsbench.estimators.tabular.projection import FeatureProjection
from gfsbench.loaders.graph_data import GraphData
from gfsbench.tasks.base import NodeIndices


class TabularEstimator(Estimator):
    """A model of one row of columns per node. A subclass can add columns in `iter_chunks`."""

    projection: FeatureProjection | None = None

    @abstractmethod
    def list_chunk_slices(self, data: GraphData, nodes: NodeIndices) -> list[slice]:
        """Return the ranges of `nodes` whose columns are built at once."""

    @abstractmethod
    def iter_chunks(
        self, data: GraphData, nodes: NodeIndices, is_training: bool
    ) -> Iterator[list[FeatureBlock]]:
        """Yield the input columns of each chunk of `nodes`, to fit on if `is_training`."""
