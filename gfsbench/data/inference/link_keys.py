"""The option `link_by`: edges between the nodes that share a value in a key column."""

import re

import numpy as np
from numpy.typing import NDArray

from gfsbench.data.diagnostics import LoadDiagnostics, format_truncated_list
from gfsbench.data.inference.labels import MISSING_TOKENS
from gfsbench.data.limits import check_size
from gfsbench.data.raw import Categorical, Column, RawGraph, to_categorical
from gfsbench.errors import normalize_name
from gfsbench.utils.console import format_count

_DEFAULT_MAX_LINKS = 20  # neighbours per node and key, if `max_links` is unset
_INTEGER_WITH_ZERO_FRACTION = re.compile(r"^(-?\d+)\.0+$")
EDGE_TABLE_TYPE = "(edge table)"


def add_key_edges(raw: RawGraph, diagnostics: LoadDiagnostics) -> list[Column]:
    """Add the edges of each `link_by` column to `raw`, and return those columns.

    They are removed from the features, unless `keep` lists them. With several keys, or with a key
    and an edge table, each is an edge type.
    """
    options = diagnostics.options
    if not options.link_by:
        diagnostics.reject_options({"max_links"} if options.max_links else (), "link_by is not set")
    if not (keys := _extract_key_columns(raw, diagnostics)):
        return []
    if options.weight:
        diagnostics.report_error(
            "`link_by` and `weight` are mutually exclusive, as a shared key has no weight",
            code="conflicting_keys",
            details={"keys": ["link_by", "weight"]},
        )
        return keys
    groups = [_group_rows(key, raw.node_ids) for key in keys]
    max_links = options.max_links or _DEFAULT_MAX_LINKS
    link_counts = [(sizes * np.minimum(sizes - 1, max_links)).sum() // 2 for _, sizes in groups]
    check_size(edge_count=len(raw.edges) + int(sum(link_counts)))
    edge_lists = []
    for key, (rows, sizes) in zip(keys, groups, strict=True):
        edges = _link_groups(rows, sizes, max_links)
        _report_groups(key, sizes, len(edges), max_links, diagnostics)
        is_listed_twice = options.directed or raw.has_edge_table
        edge_lists.append(np.vstack([edges, edges[:, ::-1]]) if is_listed_twice else edges)
    if len(keys) > 1 or raw.has_edge_table:
        raw.edge_types = _build_type_column(raw, keys, [len(edges) for edges in edge_lists])
    raw.edges = np.vstack([raw.edges, *edge_lists])
    raw.is_undirected = not raw.has_edge_table
    return keys


def _extract_key_columns(raw: RawGraph, diagnostics: LoadDiagnostics) -> list[Column]:
    columns = {normalize_name(item.name): item for item in raw.features if isinstance(item, Column)}
    keys = []
    for name in dict.fromkeys(map(normalize_name, diagnostics.options.link_by)):
        if name in columns:
            keys.append(columns[name])
    for name in diagnostics.options.link_by:
        if normalize_name(name) not in columns and not diagnostics.errors:
            diagnostics.report_error(
                f"link_by: {name!r} is not a column, or is the id, label, split or an ignored one; "
                f"available columns: {format_truncated_list([c.name for c in columns.values()])}",
                code="unknown_column",
                details={"key": "link_by", "column": name},
            )
    removed_names = {key.name for key in keys if not diagnostics.is_listed("keep", key.name)}
    raw.features = [item for item in raw.features if item.name not in removed_names]
    return keys


def _group_rows(key: Column, node_ids: NDArray) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Return the rows that have a value, grouped by it, and the size of each group.

    A hash of the node id orders each group, since the table's order may follow the label.
    """
    from pandas.util import hash_array

    values, codes = _merge_integer_spellings(to_categorical(key.values))
    rows = np.flatnonzero(np.array([bool(value) for value in values])[codes])
    id_hashes = hash_array(node_ids[rows].astype(object), categorize=False)
    key_hash = hash_array(np.array([normalize_name(key.name)], dtype=object))
    rows = rows[np.argsort(hash_array(id_hashes ^ key_hash))]
    rows = rows[np.argsort(codes[rows], kind="stable")]
    sizes = np.bincount(codes[rows])
    return rows.astype(np.int32), sizes[sizes > 0]


def _merge_integer_spellings(keys: Categorical) -> Categorical:
    """Return `keys` with 7.0 as 7. pandas writes an integer column with missing values so."""
    indices: dict[str, int] = {}
    spellings = (_INTEGER_WITH_ZERO_FRACTION.sub(r"\1", value) for value in keys.categories)
    merged = np.array([indices.setdefault(value, len(indices)) for value in spellings])
    return Categorical(list(indices), merged[keys.codes])


def _link_groups(
    rows: NDArray[np.int32], sizes: NDArray[np.int64], max_links: int
) -> NDArray[np.int32]:
    """Return the undirected edges [E, 2] within the consecutive groups of `rows`.

    Member i of a group of n is linked to member (i + offset) mod n, for each offset of
    `_choose_offsets`. The groups of one size are processed together.
    """
    starts = np.cumsum(sizes) - sizes
    edge_lists = [np.empty((0, 2), np.int32)]
    for size in np.unique(sizes[sizes > 1]).tolist():
        members = rows[starts[sizes == size, None] + np.arange(size)]  # [groups, size]
        for offset in _choose_offsets(size, max_links):
            pairs = np.stack([members, np.roll(members, -offset, axis=1)], axis=-1)
            distinct_count = offset if 2 * offset == size else size  # opposite members pair twice
            edge_lists.append(pairs[:, :distinct_count].reshape(-1, 2))
    return np.vstack(edge_lists)


def _choose_offsets(size: int, max_links: int) -> list[int]:
    """Return the offsets of a clique, or of a connected graph of degree at most `max_links`.

    The latter's offsets grow geometrically from 1, so that a few hops reach most of the group.
    """
    if size <= max_links + 1:
        return list(range(1, size // 2 + 1))
    offset_count = max_links // 2
    spare_count = (size - 1) // 2 - offset_count
    increments = np.geomspace(1, spare_count + 1, offset_count).astype(np.int64)
    return (np.arange(offset_count) + increments).tolist()


def _build_type_column(raw: RawGraph, keys: list[Column], edge_counts: list[int]) -> Column:
    """Return the types of `raw.edges`, followed by `edge_counts` edges of each key."""
    untyped = Categorical([EDGE_TABLE_TYPE], np.zeros(len(raw.edges), np.int32))
    names, codes = untyped if raw.edge_types is None else to_categorical(raw.edge_types.values)
    key_codes = np.repeat(len(names) + np.arange(len(keys), dtype=np.int32), edge_counts)
    key_names = [f"same {key.name.casefold()}" for key in keys]
    types = Categorical([*names, *key_names], np.concatenate([codes, key_codes]))
    return Column("link_by", types, "link_by")


def _report_groups(
    key: Column, sizes: NDArray, edge_count: int, max_links: int, diagnostics: LoadDiagnostics
) -> None:
    report = diagnostics.add_info if edge_count else diagnostics.add_warning
    report(
        f"{key.name}: {format_count(edge_count, 'edge')} link the nodes of "
        f"{format_count(np.count_nonzero(sizes > 1), 'shared value')}"
    )
    if large_count := np.count_nonzero(sizes > max_links + 1):
        diagnostics.add_info(
            f"{key.name}: {format_count(large_count, 'value', 'are')} shared by up to "
            f"{sizes.max():,} nodes, each of which is linked to {max_links // 2 * 2} of the others"
        )
    values = to_categorical(key.values).categories
    if placeholders := [value for value in values if value.lower() in MISSING_TOKENS]:
        diagnostics.add_warning(
            f"{key.name}: nodes that share {placeholders[0]!r} are linked. "
            f"{diagnostics.format_fix_hint({'na_values': placeholders})} if it is a missing value"
        )
