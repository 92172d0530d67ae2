"""Aggregates of the neighbours' features, as input columns for a tabular model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.data.dataset import Dataset
from gfsbench.data.known_labels import NodeIndices
from gfsbench.data.matrix import FeatureMatrix, SparseMatrix, get_dense_columns
from gfsbench.estimators.tabular.block import FeatureBlock
from gfsbench.estimators.tabular.neighborhood.kernels import aggregate_features, get_csr_pattern
from gfsbench.estimators.tabular.neighborhood.relations import (
    build_mean_matrix,
    list_typed_relations,
    list_union_relations,
)

_STATISTICS = ("mean", "max", "min", "sum")  # in the order of `aggregate_features`
_BLOCK_SIZE = 2**24  # feature matrix entries that are aggregated at once
# As many edge types as fit in this many columns per direction get their own, within the bounds.
_TYPED_COLUMN_COUNT = 256
_MIN_TYPE_COUNT, _MAX_TYPE_COUNT = 4, 32


class SourceColumns(NamedTuple):
    """The M columns to aggregate."""

    values: FeatureMatrix  # [N, M]
    names: Sequence[str]  # [M]
    extreme_count: int  # only this many leading columns get a maximum and a minimum
    empty_value: float  # the aggregate over no nodes


def iter_neighbor_aggregates(
    dataset: Dataset, source: SourceColumns, nodes: NodeIndices, includes_undirected: bool
) -> Iterator[FeatureBlock]:
    """Yield blocks of aggregates for `nodes`, sparse if the `source` is.

    In order: each feature's mean, maximum and minimum over a node's neighbours, and with weights
    its weighted sum; then the degree, and with weights the strength. A directed graph has all of
    these twice: over the edges into a node, then over those out of it. With `includes_undirected`
    it has them a third time. Each edge type then adds the means, the degree and the strength.
    """
    union = list_union_relations(dataset, includes_undirected)
    type_count = _TYPED_COLUMN_COUNT // (len(source.names) + 1)
    typed = list_typed_relations(dataset, min(max(type_count, _MIN_TYPE_COUNT), _MAX_TYPE_COUNT))
    all_statistics = _STATISTICS if dataset.is_weighted else _STATISTICS[:3]
    for relations, statistics in ((union, all_statistics), (typed, _STATISTICS[:1])):
        for relation in relations:
            edges = relation.matrix[nodes]
            yield from _aggregate_over_edges(source, edges, relation.name, statistics)
            yield _build_degree_block(edges, relation.name, dataset.is_weighted)


def iter_two_hop_means(
    dataset: Dataset, source: SourceColumns, nodes: NodeIndices
) -> Iterator[FeatureBlock]:
    """Yield P·P·x of the `source`, and P·d and P·P·d of the log degrees d.

    P averages over the neighbours. A directed graph has one for each direction and one without.
    """
    for relation in list_union_relations(dataset, includes_undirected=True):
        mean_matrix = build_mean_matrix(relation)
        last_hop, prefix = mean_matrix[nodes], f"two-hop-{relation.name}"
        # On directed edges, a walk may end after one step.
        coverage = last_hop @ mean_matrix.sum(axis=1)[:, None]
        for columns, x in _iter_column_blocks(source.values):
            means = np.full((len(nodes), x.shape[1]), source.empty_value, dtype=np.float32)
            np.divide(last_hop @ (mean_matrix @ x), coverage, out=means, where=coverage > 0)
            names = [f"{prefix}.mean({name})" for name in source.names[columns]]
            yield _build_block(names, means, source.values)
        log_degrees = np.log1p(np.diff(mean_matrix.indptr))
        yield FeatureBlock.from_columns(
            {
                f"{relation.name}.mean(log_degree)": last_hop @ log_degrees,
                f"{prefix}.mean(log_degree)": last_hop @ (mean_matrix @ log_degrees),
            }
        )


def _aggregate_over_edges(
    source: SourceColumns, edges: sparse.csr_array, prefix: str, statistics: Sequence[str]
) -> Iterator[FeatureBlock]:
    """Yield the `statistics` of the `source`. Shapes: `edges` [n, N] holds the edge weights."""
    pattern, weights = get_csr_pattern(edges), edges.data.astype(np.float32, copy=False)
    for columns, x in _iter_column_blocks(source.values):
        out = np.zeros((edges.shape[0], max(3, len(statistics)), x.shape[1]), dtype=np.float32)
        aggregate_features(pattern, weights, x, out)
        out[np.diff(edges.indptr) == 0] = source.empty_value
        pairs = [
            (column, index)
            for column in range(x.shape[1])
            for index, statistic in enumerate(statistics)
            if columns.start + column < source.extreme_count or statistic in {"mean", "sum"}
        ]
        names = [
            f"{prefix}.{statistics[index]}({source.names[columns.start + column]})"
            for column, index in pairs
        ]
        indices = [index * x.shape[1] + column for column, index in pairs]
        yield _build_block(names, out.reshape(len(out), -1).take(indices, axis=1), source.values)


def _iter_column_blocks(features: FeatureMatrix) -> Iterator[tuple[slice, NDArray[np.float32]]]:
    """Yield consecutive ranges of columns, each with its dense values [N, width]."""
    node_count, feature_count = features.shape
    width = max(1, _BLOCK_SIZE // node_count)
    for start in range(0, feature_count, width):
        columns = slice(start, start + width)
        yield columns, np.require(get_dense_columns(features, columns), np.float32, ["C", "W"])


def _build_block(names: list[str], values: NDArray, features: FeatureMatrix) -> FeatureBlock:
    """Return the block of the dense `values`, in the format of `features`."""
    is_sparse = isinstance(features, SparseMatrix)
    return FeatureBlock(names, sparse.csr_array(values) if is_sparse else values)


def _build_degree_block(edges: sparse.csr_array, prefix: str, is_weighted: bool) -> FeatureBlock:
    columns: dict[str, NDArray] = {f"{prefix}.degree": np.diff(edges.indptr)}
    if is_weighted:
        columns[f"{prefix}.strength"] = edges.sum(axis=1)
    return FeatureBlock.from_columns(columns)
