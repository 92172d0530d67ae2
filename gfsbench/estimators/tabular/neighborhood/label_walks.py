"""Rates of the known labels at the ends of random walks, as input columns for a tabular model."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gfsbench.data.dataset import Dataset
from gfsbench.data.known_labels import KnownLabels, NodeIndices
from gfsbench.estimators.tabular.block import FeatureBlock
from gfsbench.estimators.tabular.neighborhood.label_rates import RateColumns
from gfsbench.estimators.tabular.neighborhood.relations import (
    build_mean_matrix,
    list_union_relations,
)

_MAX_STEP_COUNT = 3


def iter_walk_rates(
    dataset: Dataset, known: KnownLabels, rates: RateColumns, nodes: NodeIndices
) -> Iterator[FeatureBlock]:
    """Yield the rates Pᵏ·y / Pᵏ·1 and the coverage Pᵏ·1 of the visible labels, for k = 1, 2, 3.

    P averages over the neighbours. A walk can return to its start, so a labelled node's whole fold
    is hidden from it. A rate is NaN where no walk ends at a visible label.
    """
    relations = list_union_relations(dataset, includes_undirected=True)
    folds = list(known.iter_folds(nodes))
    for relation in relations:
        mean_matrix = build_mean_matrix(relation)
        sums = np.empty((len(nodes), _MAX_STEP_COUNT, len(rates.names) + 1), dtype=np.float32)
        for visible, indices in folds:
            values = _encode_labels(visible, rates)
            for step in range(_MAX_STEP_COUNT):
                values = mean_matrix @ values
                sums[indices, step] = values[nodes[indices]]
        coverage = sums[:, :, -1:]
        sums[:, :, :-1] /= np.where(coverage > 0, coverage, np.nan)
        names = [
            f"walk({step_count})-{relation.name}.{name}"
            for step_count in range(1, _MAX_STEP_COUNT + 1)
            for name in [*rates.names, "coverage(label)"]
        ]
        yield FeatureBlock(names, sums.reshape(len(nodes), -1))


def _encode_labels(known: KnownLabels, rates: RateColumns) -> NDArray[np.float32]:
    """Return [N, W + 1]: each label's contribution to each rate, and whether it is known."""
    targets = known.targets[:, None]
    values = np.zeros((len(known.node_ids), len(rates.names) + 1), dtype=np.float32)
    values[known.nodes, :-1] = targets == rates.targets if rates.targets else targets
    values[known.nodes, -1] = 1
    return values
