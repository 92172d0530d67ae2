"""Edge endpoints: their resolution as node ids or row indices, and errors for unknown nodes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gfsbench.data.diagnostics import LoadDiagnostics
from gfsbench.data.read_options import ReadOptions
from gfsbench.errors import InputError


def resolve_endpoints(
    key: str, edges: NDArray, ids: NDArray | None, options: ReadOptions
) -> NDArray:
    """Return `edges` [E, 2] as row indices. An endpoint that matches none of `ids` [N] is -1.

    With `edge_endpoints: auto`, use the interpretation under which every endpoint is a node.
    If both qualify, the `key` "edge_index" means indices, as in PyG, and any other is an error.
    """
    is_text = edges.dtype.kind in "SU"
    mode = "ids" if is_text else options.edge_endpoints
    if mode == "indices" or (ids is None and mode == "auto"):
        return edges
    if ids is None:
        raise InputError(
            "the endpoints are node ids, but there is no array named node_ids",
            code="missing_array",
            details={"array": "node_ids"},
        )
    if mode == "auto" and np.array_equal(ids, np.arange(len(ids)).astype(str)):
        return edges

    indices_by_id = _look_up_ids(edges, ids)
    unknown_id_count = int(np.count_nonzero(indices_by_id < 0))
    if mode == "auto":
        unknown_index_count = int(np.count_nonzero((edges < 0) | (edges >= len(ids))))
        if key == "edge_index" and not unknown_index_count:
            return edges
        if unknown_id_count == edges.size or np.array_equal(indices_by_id, edges):
            return edges
        if unknown_id_count and not unknown_index_count:
            return edges
        if unknown_id_count or not unknown_index_count:
            raise _create_ambiguity_error(unknown_id_count, unknown_index_count)

    distinct_ids, counts = np.unique(ids, return_counts=True)
    if counts.max() > 1:
        node_id = str(distinct_ids[counts.argmax()])
        message = f"node_ids contains the duplicate id {node_id!r}"
        raise InputError(message, code="duplicate_id", details={"id": node_id})
    if unknown_id_count and options.unknown_edges != "drop":
        row, column = np.argwhere(indices_by_id < 0)[0].tolist()
        has_valid_edge = (indices_by_id >= 0).all(axis=1).any()
        raise InputError(
            f"endpoint {edges[row, column]} is not in node_ids",
            code="unknown_node",
            location=f"row {row}",
            fixes=[{"unknown_edges": "drop"}] if has_valid_edge else [],
            details={"row": row, "id": str(edges[row, column])},
        )
    return indices_by_id


def _look_up_ids(edges: NDArray, ids: NDArray) -> NDArray[np.int64]:
    import pandas as pd

    codes, values = pd.factorize(edges.ravel(), use_na_sentinel=False)
    index_by_id = {node_id: index for index, node_id in enumerate(ids.tolist())}
    if edges.dtype.kind not in "SU":  # 7 and 7.0 are the same id
        index_by_id = {text.removesuffix(".0"): index for text, index in index_by_id.items()}
        texts = [str(value).removesuffix(".0") for value in values.tolist()]
    else:
        texts = values.astype(str).tolist()
    indices = np.array([index_by_id.get(text, -1) for text in texts], dtype=np.int64)
    return indices[codes].reshape(edges.shape)


def _create_ambiguity_error(unknown_id_count: int, unknown_index_count: int) -> InputError:
    unknown_counts = {"ids": unknown_id_count, "indices": unknown_index_count}
    min_unknown_count = min(unknown_counts.values())
    return InputError(
        "the endpoints may be values of node_ids or row indices, which give different graphs. "
        f"Unknown ids: {unknown_id_count:,}; out-of-range indices: {unknown_index_count:,}",
        code="ambiguous_endpoints",
        fixes=[
            {"edge_endpoints": mode} | ({"unknown_edges": "drop"} if count else {})
            for mode, count in unknown_counts.items()
            if count == min_unknown_count
        ],
        details={"unknown_id_count": unknown_id_count, "unknown_index_count": unknown_index_count},
    )


def report_unknown_endpoints(
    location: str,
    first_error: str,
    unknown_count: int,
    edge_count: int,
    diagnostics: LoadDiagnostics,
    details: dict[str, Any],
    *,
    is_off_by_one: bool,
) -> None:
    """Record that `unknown_count` of `edge_count` edges refer to an unknown node.

    Args:
        location, first_error, details: The position, cause and values of the first such edge.
        is_off_by_one: Whether the endpoints appear to be off by one.
    """
    summary = f"{unknown_count:,} of {edge_count:,} edges"
    details = details | {"count": unknown_count}
    if diagnostics.options.unknown_edges == "drop":
        diagnostics.add_warning(f"dropped {summary}, which refer to an unknown node")
    elif is_off_by_one:
        diagnostics.report_error(
            f"{first_error}. Node IDs and edge endpoints appear to be off by one (0-based and "
            "1-based), so every edge would connect the wrong nodes. Use the same base for both",
            code="node_ids_off_by_one",
            location=location,
            details=details,
        )
    elif unknown_count == edge_count:
        diagnostics.report_error(
            f"{first_error}. No edge connects two known nodes. Use the same ID format for nodes "
            "and edges",
            code="no_known_nodes",
            location=location,
            details=details,
        )
    else:
        diagnostics.report_error(
            f"{first_error}. {summary} refer to an unknown node. Add the nodes, or drop the edges",
            {"unknown_edges": "drop"},
            code="unknown_node",
            location=location,
            details=details,
        )
