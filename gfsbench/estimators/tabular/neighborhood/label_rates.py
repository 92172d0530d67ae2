"""Rates and counts of the known labels one and two hops away, as input columns for trees."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.data.dataset import Dataset
from gfsbench.data.known_labels import KnownLabels, NodeIndices
from gfsbench.estimators.tabular.block import FeatureBlock
from gfsbench.estimators.tabular.neighborhood.kernels import get_csr_pattern, sum_two_hop_labels
from gfsbench.estimators.tabular.neighborhood.relations import (
    Relation,
    list_typed_relations,
    list_union_relations,
)

MAX_RATE_COUNT = 48  # classes that get a rate column
# As many edge types as fit in this many columns get their own, within the bounds.
_TYPED_COLUMN_COUNT = 256
_MIN_TYPE_COUNT, _MAX_TYPE_COUNT = 3, 16
# A standardized regression target is clipped, and scaled to an integer. A sum over 2^31 paths fits.
_MAX_TARGET, _TARGET_SCALE = 2**11, 2**20


class RateColumns(NamedTuple):
    """The rates that a fitted model reads.

    Attributes:
        targets: [W], the class targets that have a rate. Empty in regression, which has the mean.
        names: [W], such as `rate(fraud)`. In regression, the one name of the mean.
        has_mode: Whether some classes have no rate, so that the most frequent one is a column.
    """

    targets: list[int]
    names: list[str]
    has_mode: bool


def select_rate_columns(targets: NDArray, class_names: Sequence[str]) -> RateColumns:
    """Return the rates of the most frequent classes among the training `targets` [K].

    `class_names` has the name of each target, and is empty in regression.
    """
    if not class_names:
        return RateColumns([], ["mean(label)"], has_mode=False)
    by_frequency = np.argsort(-np.bincount(targets, minlength=len(class_names)), kind="stable")
    selected = [1] if len(class_names) == 2 else sorted(by_frequency[:MAX_RATE_COUNT].tolist())
    names = [f"rate(label={class_names[target]})" for target in selected]
    return RateColumns(selected, names, has_mode=len(class_names) > MAX_RATE_COUNT)


def iter_label_rates(
    dataset: Dataset,
    known: KnownLabels,
    rates: RateColumns,
    nodes: NodeIndices,
    is_out_of_fold: bool,
) -> Iterator[FeatureBlock]:
    """Yield blocks of label rates and counts for `nodes`, for each direction and edge type.

    A rate is NaN where no label is visible. A node two hops away counts once for each path.

    Args:
        is_out_of_fold: Hide a labelled node's whole fold, as training requires: trees can recover
            a label from rates that omit only that label. Otherwise only its own label is hidden.
            With `known.times`, every label that is not earlier than the node is hidden instead.
    """
    aggregator = _LabelAggregator(known, rates, nodes, is_out_of_fold)
    union = list_union_relations(dataset)
    columns_per_type = (2 + dataset.is_weighted) * len(union) * (len(rates.names) + 2)
    type_count = min(max(_TYPED_COLUMN_COUNT // columns_per_type, _MIN_TYPE_COUNT), _MAX_TYPE_COUNT)
    for relation in [*union, *list_typed_relations(dataset, type_count)]:
        yield from aggregator.aggregate_one_hop(relation, dataset.is_weighted)
        # The nodes that have a neighbour in common with the queried node.
        yield aggregator.aggregate_two_hops(f"co-{relation.name}", relation.matrix, relation.matrix)
    if dataset.is_directed:
        for name, matrix, transposed in union:
            yield aggregator.aggregate_two_hops(f"two-hop-{name}", transposed, matrix)


class _LabelAggregator:
    """The labels, sorted so that those hidden from each of `nodes` are one contiguous range."""

    def __init__(
        self, known: KnownLabels, rates: RateColumns, nodes: NodeIndices, is_out_of_fold: bool
    ) -> None:
        self._rates, self._nodes, node_count = rates, nodes, len(known.node_ids)
        keys = known.times
        if keys is None:
            keys = np.full(node_count, -1)
            keys[known.nodes] = known.assign_folds() if is_out_of_fold else known.nodes
        self._known = known.take(np.argsort(keys[known.nodes], kind="stable"))
        label_keys, label_count = keys[self._known.nodes], len(known.nodes)
        self._hidden_starts = np.searchsorted(label_keys, keys[nodes])
        self._hidden_stops = np.searchsorted(label_keys, keys[nodes], side="right")
        if known.times is not None:
            self._hidden_stops[:] = label_count
        self._label_indices = np.full(node_count, -1)
        self._label_indices[self._known.nodes] = np.arange(label_count)

        # Label k adds `_values[k] / _scale` to the sum `_columns[k]`, or to none if that is -1.
        targets = self._known.targets
        if rates.targets:
            columns = np.full(max(*rates.targets, targets.max(initial=0)) + 1, -1)
            columns[rates.targets] = np.arange(len(rates.targets))
            self._columns, self._scale = columns[targets], 1
            self._values = np.ones(label_count, dtype=np.int64)
        else:
            self._columns, self._scale = np.zeros(label_count, dtype=np.int64), _TARGET_SCALE
            clipped = targets.clip(-_MAX_TARGET, _MAX_TARGET)
            self._values = np.rint(clipped * _TARGET_SCALE).astype(np.int64)

    def aggregate_one_hop(self, relation: Relation, is_weighted: bool) -> Iterator[FeatureBlock]:
        """Yield the statistics of the visible labels of each node's neighbours."""
        weights = self._select_visible_edges(relation.matrix)
        edges = sparse.csr_array(
            (np.ones(weights.nnz), weights.indices, weights.indptr), weights.shape
        )
        encoded = self._encode_labels()
        yield self._build_block(relation.name, (edges @ encoded).toarray(), edges.sum(axis=1))
        if is_weighted:
            sums = (weights @ encoded).toarray()
            yield self._build_block(f"weighted-{relation.name}", sums, weights.sum(axis=1))
        if self._rates.has_mode:
            yield self._find_modes(relation.name, edges)
        if not self._rates.targets:
            targets = self._known.targets[edges.indices]
            yield FeatureBlock.from_columns(
                {
                    f"{relation.name}.{name}(label)": _reduce_rows(function, targets, edges.indptr)
                    for name, function in (("max", np.maximum), ("min", np.minimum))
                }
            )

    def aggregate_two_hops(
        self, name: str, first_hop: sparse.csr_array, second_hop: sparse.csr_array
    ) -> FeatureBlock:
        """Return the statistics over paths. Both hops [N, N] lead to the middle node."""
        order = np.lexsort((self._hidden_stops, self._hidden_starts))
        totals = np.empty((len(order), len(self._rates.names) + 1))
        totals[order] = sum_two_hop_labels(
            get_csr_pattern(first_hop),
            get_csr_pattern(second_hop),
            (self._known.nodes, self._columns, self._values),
            (self._nodes[order], self._hidden_starts[order], self._hidden_stops[order]),
            len(self._rates.names),
        )
        return self._build_block(name, totals[:, :-1], totals[:, -1])

    def _select_visible_edges(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """Return [n, K]: the weight of the edge from each label that a node may see."""
        edges = matrix[self._nodes].tocoo()
        labels = self._label_indices[edges.col]
        is_before = labels < self._hidden_starts[edges.row]
        is_visible = (labels >= 0) & (is_before | (labels >= self._hidden_stops[edges.row]))
        coordinates = edges.row[is_visible], labels[is_visible]
        shape = len(self._nodes), len(self._known.nodes)
        return sparse.csr_array((edges.data[is_visible].astype(np.float64), coordinates), shape)

    def _encode_labels(self) -> sparse.csr_array:
        """Return [K, W]: the contribution of each label to each sum."""
        rows = np.flatnonzero(self._columns >= 0)
        shape = len(self._columns), len(self._rates.names)
        return sparse.csr_array((self._values[rows], (rows, self._columns[rows])), shape)

    def _build_block(self, prefix: str, sums: NDArray, counts: NDArray) -> FeatureBlock:
        """Return the rates and the counts, from `sums` [n, W] over `counts` [n] labels."""
        divisors = np.where(counts > 0, counts * self._scale, np.nan)
        names = [*self._rates.names, "count(label)"]
        columns = [sums / divisors[:, None], counts[:, None]]
        if len(self._rates.targets) == 1:  # of two classes, either count may be the signal
            names += ["count(second_class)", "count(first_class)"]
            columns += [sums, counts[:, None] - sums]
        values = np.hstack(columns, dtype=np.float32)
        return FeatureBlock([f"{prefix}.{name}" for name in names], values)

    def _find_modes(self, prefix: str, edges: sparse.csr_array) -> FeatureBlock:
        """Return the most frequent class among `edges` [n, K], the last on a tie, and its rate."""
        neighbor_targets = self._known.targets[edges.indices]
        class_count = neighbor_targets.max(initial=0) + 1
        counts = sparse.csr_array(
            (edges.data, neighbor_targets, edges.indptr), (edges.shape[0], class_count), copy=True
        )
        counts.sum_duplicates()
        keys = _reduce_rows(np.maximum, counts.data * class_count + counts.indices, counts.indptr)
        columns = {
            f"{prefix}.mode(label)": keys % class_count,
            f"{prefix}.rate(mode)": keys // class_count / np.diff(edges.indptr).clip(min=1),
        }
        return FeatureBlock.from_columns(columns)._replace(categorical_indices=[0])


def _reduce_rows(function: np.ufunc, values: NDArray, indptr: NDArray) -> NDArray[np.float64]:
    """Return [n]: the reduction of each CSR row of `values` [E], or NaN for an empty row."""
    is_nonempty = np.diff(indptr) > 0
    reduced = np.full(len(is_nonempty), np.nan)
    reduced[is_nonempty] = function.reduceat(values, indptr[:-1][is_nonempty])
    return reduced
