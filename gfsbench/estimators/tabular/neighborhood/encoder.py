"""`NeighborhoodEncoder`: the columns that describe a node's neighbourhood to a tabular model."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from gfsbench.config.settings import Settings
from gfsbench.data.dataset import Dataset
from gfsbench.estimators.tabular.block import FeatureBlock
from gfsbench.estimators.tabular.neighborhood.aggregates import (
    SourceColumns,
    iter_neighbor_aggregates,
    iter_two_hop_means,
)
from gfsbench.estimators.tabular.neighborhood.label_rates import (
    RateColumns,
    iter_label_rates,
    select_rate_columns,
)
from gfsbench.estimators.tabular.neighborhood.label_walks import iter_walk_rates
from gfsbench.estimators.tabular.projection import FeatureProjection
from gfsbench.tasks.base import NodeIndices, Task


class NeighborhoodEncoder(NamedTuple):
    """The fitted state of the columns.

    Attributes:
        has_two_hops: Whether `nfa_hops` is 2.
        rates: If set, the rates and counts of nearby known labels are further columns.
    """

    task: Task
    has_two_hops: bool
    rates: RateColumns | None

    @classmethod
    def fit(cls, task: Task, settings: Settings) -> Self:
        """Return the encoder for `nfa_hops` and `label_input`, on the task's training labels."""
        rates = None
        if settings.label_input:
            class_names = task.dataset.class_names[task.classes].tolist()
            rates = select_rate_columns(task.get_targets(task.subsets.train), class_names)
        return cls(task, settings.method_params["nfa_hops"] == 2, rates)

    def save(self) -> dict[str, Any]:
        """Return the entries of a checkpoint."""
        return {"label_rates": self.rates._asdict()} if self.rates else {}

    @classmethod
    def load(cls, task: Task, settings: Settings, checkpoint: Mapping[str, Any]) -> Self:
        """Return the encoder whose `save` is a part of `checkpoint`."""
        rates = RateColumns(**checkpoint["label_rates"]) if settings.label_input else None
        return cls(task, settings.method_params["nfa_hops"] == 2, rates)

    def iter_chunks(
        self,
        dataset: Dataset,
        projection: FeatureProjection | None,
        nodes: NodeIndices,
        chunks: list[slice],
        is_training: bool,
    ) -> Iterator[list[FeatureBlock]]:
        """Yield the columns of each of the `chunks` of `nodes`, to fit on if `is_training`.

        In order: one-hop aggregates, two-hop means and label rates. With a `projection`, its
        columns are aggregated in place of the features.
        """
        source = _build_source_columns(dataset, projection)
        graph_blocks: list[FeatureBlock] = []  # each passes over the whole graph, so only once
        if self.has_two_hops:
            graph_blocks += iter_two_hop_means(dataset, source, nodes)
        if self.rates:
            known = self.task.get_known_labels(dataset)
            graph_blocks += iter_label_rates(dataset, known, self.rates, nodes, is_training)
            if self.has_two_hops:
                graph_blocks += iter_walk_rates(dataset, known, self.rates, nodes)
        for rows in chunks:
            yield [
                *iter_neighbor_aggregates(dataset, source, nodes[rows], self.has_two_hops),
                *(block._replace(values=block.values[rows]) for block in graph_blocks),
            ]


def _build_source_columns(dataset: Dataset, projection: FeatureProjection | None) -> SourceColumns:
    if projection is None:
        names = dataset.feature_names
        return SourceColumns(dataset.matrix, names, len(names), empty_value=0)
    names, values, _ = projection.transform(dataset, np.arange(len(dataset.labels)))
    return SourceColumns(np.asarray(values), names, len(projection.kept), empty_value=np.nan)
