"""`Relation`: the edges of one direction, and of one type or of all types."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from gfsbench.data.dataset import Dataset
from gfsbench.data.matrix import replace_data
from gfsbench.data.typed_edges import TypedEdges


class Relation(NamedTuple):
    """The neighbours of every node, over a subset of the edges.

    Attributes:
        name: The prefix of its feature names, such as `in-neighbours(buys)`.
        matrix: [N, N]. `matrix[node, neighbour]` is the edge weight, or 1.
        transposed: The transpose of `matrix`.
    """

    name: str
    matrix: sparse.csr_array
    transposed: sparse.csr_array


# The relations of each graph, by `max_type_count`. The union of all types has the key 0.
_CACHE: WeakKeyDictionary[Dataset | TypedEdges, dict[int, list[Relation]]] = WeakKeyDictionary()


def list_union_relations(dataset: Dataset, includes_undirected: bool = False) -> list[Relation]:
    """Return the relation of all edges, or if they are directed, the incoming and the outgoing.

    With `includes_undirected`, the edges without directions and weights follow those two.
    """
    if dataset not in _CACHE:
        links = dataset.adjacency if dataset.links is None else dataset.links
        _CACHE[dataset] = {0: _split_by_direction(links, "", dataset.is_directed)}
    if includes_undirected and dataset.is_directed:
        return _CACHE[dataset][0] + _split_by_direction(dataset.adjacency, "", is_directed=False)
    return _CACHE[dataset][0]


def list_typed_relations(dataset: Dataset, max_type_count: int) -> list[Relation]:
    """Return the relations of each edge type, with the rarest types merged into the last."""
    edges = dataset.typed_edges
    if edges is None or edges.type_count < 2:
        return []
    cached, type_count = _CACHE.setdefault(edges, {}), min(max_type_count, edges.type_count)
    if type_count not in cached:
        merged = edges.merge_rare_types(type_count)
        cached[type_count] = [
            relation
            for index, name in enumerate(merged.names)
            for relation in _split_by_direction(
                merged.build_adjacency(index), f"({name})", dataset.is_directed
            )
        ]
    return cached[type_count]


def build_mean_matrix(relation: Relation) -> sparse.csr_array:
    """Return P [N, N], so that P·x is the unweighted mean of x over each node's neighbours."""
    degrees = np.diff(relation.matrix.indptr)
    weights = np.repeat(1 / degrees.clip(min=1), degrees)  # float64, as in `aggregate_features`
    return replace_data(relation.matrix, weights)


def _split_by_direction(links: sparse.csr_array, suffix: str, is_directed: bool) -> list[Relation]:
    if not is_directed:
        return [Relation(f"neighbours{suffix}", links, links)]
    transposed = links.T.tocsr()
    return [
        Relation(f"in-neighbours{suffix}", links, transposed),
        Relation(f"out-neighbours{suffix}", transposed, links),
    ]
