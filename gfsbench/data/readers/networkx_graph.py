"""The reader of NetworkX graphs, and of GraphML, GEXF and GML files through NetworkX."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx
import pyarrow as pa

from gfsbench.data.diagnostics import LoadDiagnostics
from gfsbench.data.limits import check_byte_count, check_size
from gfsbench.data.raw import RawGraph
from gfsbench.data.read_options import FILE_KEYS
from gfsbench.data.readers.directory import read_tables
from gfsbench.data.readers.frames import build_memory_table, convert_values
from gfsbench.errors import InputError

# Attribute names cannot collide with these column names in practice.
_TABLE_OPTIONS = {
    "id": "(node)",
    "source": "(source)",
    "target": "(target)",
    "edge_endpoints": "ids",
    "node_columns": [],
    "edge_columns": [],
}
_DRAWING_ATTRIBUTES = ("viz", "graphics", "LabelGraphics")  # a node's colour often shows its class


@contextmanager
def _pause_gc() -> Iterator[None]:
    """Disable garbage collection, which would repeatedly scan the graph's millions of dicts."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_pause_gc()
def read_networkx(graph: nx.Graph, diagnostics: LoadDiagnostics) -> RawGraph:
    """Read `graph` as a node table and an edge table, with one column per attribute."""
    if diagnostics.needs_labels:  # a saved model may have been trained on tables
        reason = "a NetworkX graph defines its nodes and edges"
        diagnostics.reject_options({*FILE_KEYS, *_TABLE_OPTIONS}, reason)
    check_size(len(graph))
    has_both_directions = diagnostics.options.directed and not graph.is_directed()
    edge_source = graph.to_directed(as_view=True) if has_both_directions else graph
    edges = list(iter(edge_source.edges(data=True)))  # `iter` avoids a pass for the length
    check_size(edge_count=len(edges))
    node_table = _build_table(
        {"(node)": list(map(str, graph))},
        [attributes for _, attributes in graph.nodes(data=True)],
        graph.graph.get("node_default", {}),
    )
    edge_table = _build_table(
        {
            "(source)": [str(edge[0]) for edge in edges],
            "(target)": [str(edge[1]) for edge in edges],
        },
        [edge[2] for edge in edges],
        graph.graph.get("edge_default", {}),
    )
    ignored = diagnostics.options.ignore
    raw = read_tables(
        build_memory_table("nodes", node_table, ignored),
        build_memory_table("edges", edge_table, ignored),
        diagnostics.override_options(_TABLE_OPTIONS),
    )
    raw.is_undirected = not graph.is_directed()
    return raw


def _build_table(
    id_columns: Mapping[str, list[str]],
    rows: Sequence[Mapping[Any, Any]],
    defaults: Mapping[Any, Any],
) -> pa.Table:
    """Return `id_columns`, and a column per key of `rows`. An absent key is its default or null."""
    names = list(id_columns)
    arrays = [pa.array(ids, pa.string()) for ids in id_columns.values()]
    keys = dict.fromkeys(chain(chain.from_iterable(rows), defaults))
    check_size(feature_count=len(keys))
    for key in keys:
        default = defaults.get(key)
        values = [row.get(key, default) for row in rows]
        if any(hasattr(value, "detach") for value in values[:100]):  # tensors
            values = [None if value is None else value.tolist() for value in values]
        names.append(str(key))
        arrays.append(convert_values(values))
    return pa.table(arrays, names=names)


@_pause_gc()
def read_graph_file(path: Path, diagnostics: LoadDiagnostics) -> RawGraph:
    """Read the .graphml, .gexf or .gml file `path`."""
    check_byte_count(path.stat().st_size)
    suffix = path.suffix.lower()
    try:
        graph = _parse_graph_file(path, suffix)
    except (nx.NetworkXError, ParseError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"invalid {suffix} file: {str(error)[:300]}", code="unreadable_file"
        ) from error
    drawing_names = set()
    for _, attributes in graph.nodes(data=True):
        drawing_names |= {name for name in _DRAWING_ATTRIBUTES if attributes.pop(name, None)}
    diagnostics.add_list_warning("ignored drawing attributes", sorted(drawing_names))
    if suffix == ".gexf":
        for *_, attributes in graph.edges(data=True):
            attributes.pop("id", None)  # the XML element's id
    return read_networkx(graph, diagnostics)


def _parse_graph_file(path: Path, suffix: str) -> nx.Graph:
    """Return the graph in `path`.

    In GEXF and GML, `label` is a node's display name, but users also store the class in it. If it
    is unique text, it is GML's node id, as in NetworkX, or GEXF's column `display name`.
    """
    if suffix == ".graphml":
        return nx.read_graphml(path, force_multigraph=True)  # avoids a copy of the graph
    graph = nx.read_gexf(path) if suffix == ".gexf" else nx.read_gml(path, label=None)
    names = dict(graph.nodes(data="label"))
    if len({name for name in names.values() if isinstance(name, str)}) < len(graph):
        return graph
    has_display_names = suffix == ".gexf" and any(node != name for node, name in names.items())
    for node, attributes in graph.nodes(data=True):
        del attributes["label"]
        if has_display_names:
            attributes["display name"] = names[node]
    return nx.relabel_nodes(graph, names) if suffix == ".gml" else graph
