"""Edge weights and direction, compared with dense matrices built edge by edge."""

import numpy as np
import pandas as pd
import pytest

import gfsbench
from gfsbench.data.cache import cache_dataset
from gfsbench.data.load import read_dataset
from tests.errors import raises_input_error
from tests.tables import (
    NODE_COUNT,
    RING_EDGES,
    get_load_error,
    load_tables,
    make_arrays,
    make_edge_table,
)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_load_dataset_sums_edge_weights_in_every_input_format(tmp_path, directed, weighted):
    rng = np.random.default_rng(0)  # 12 nodes ensure duplicates, reverse edges and self-loops
    edges, amounts = rng.integers(12, size=(150, 2)), rng.integers(5, size=150) / 4
    expected = np.zeros((NODE_COUNT, NODE_COUNT))
    for (source, target), amount in zip(edges, amounts, strict=True):
        if source != target:
            expected[target, source] += amount if weighted else 1
    directed_weights = expected
    expected = expected if directed else expected + expected.T
    expected = expected if weighted else expected > 0

    table = pd.DataFrame({"amount": amounts, "source": edges[:, 0], "target": edges[:, 1]})
    options = f"directed: {directed}\n" + ("weight: amount" if weighted else "")
    graph = load_tables(tmp_path, {"edges.csv": table}, options)
    assert (graph.is_weighted, graph.is_directed) == (weighted, directed)
    assert np.array_equal(graph.adjacency.toarray(), (expected + expected.T) > 0)
    if weighted or directed:
        assert np.array_equal(graph.links.toarray(), expected)
        assert graph.links.dtype == np.float32
    else:
        assert graph.links is None

    def load_arrays(weight, **inputs):
        inputs = {key: value for key, value in make_arrays(**inputs).items() if value is not None}
        return gfsbench.load_dataset(inputs, directed=directed, weight=weight if weighted else None)

    equivalents = [
        load_arrays("edge_weight", edges=edges[::-1], edge_weight=amounts[::-1]),
        load_arrays("w", edges=edges.T, edge_w=amounts[:, None]),
        load_arrays("adj", edges=None, adj=directed_weights.T),
        load_arrays("adj_t", edges=None, adj_t=directed_weights),
        read_dataset(str(cache_dataset(graph))),
    ]
    assert {other.checksum for other in equivalents} == {graph.checksum}


def test_load_dataset_reads_ogb_weights_and_times(tmp_path):
    inputs, weights = make_arrays(), np.arange(1, NODE_COUNT + 1) / 4
    tables = {
        "node-feat": inputs["node_features"],
        "node-label": inputs["node_labels"],
        "edge": RING_EDGES,
    }
    tables |= {
        "num-node-list": [NODE_COUNT],
        "num-edge-list": [NODE_COUNT],
        "node_year": np.arange(NODE_COUNT)[::-1],
    }

    def load_ogb(edge_features, **options):
        (tmp_path / "raw").mkdir(exist_ok=True)
        for name, values in (tables | {"edge-feat": edge_features}).items():
            pd.DataFrame(values).to_csv(tmp_path / f"raw/{name}.csv.gz", header=False, index=False)
        return gfsbench.load_dataset(tmp_path, directed=True, **options)

    graph = load_ogb(weights, weight="edge-feat", time="node_year")
    assert graph.links.nnz == NODE_COUNT
    assert graph.links[RING_EDGES[:, 1], RING_EDGES[:, 0]].tolist() == weights.tolist()
    assert graph.get_split(0).train.tolist() == list(range(NODE_COUNT // 2, NODE_COUNT))
    assert "raw/edge-feat.csv.gz" in " ".join(load_ogb(weights).warnings)
    with raises_input_error("invalid_shape"):
        load_ogb(np.ones((NODE_COUNT, 8)), weight="edge-feat")
    with raises_input_error("null_weight", count=1):
        load_ogb(np.where(np.arange(NODE_COUNT) == 1, np.nan, weights), weight="edge-feat")


def test_load_dataset_counts_symmetric_weights_once():
    weights = np.arange(1.0, NODE_COUNT + 1)
    symmetric = make_arrays(
        edges=np.vstack([RING_EDGES, RING_EDGES[:, ::-1]]), w=np.tile(weights, 2)
    )
    single_direction = gfsbench.load_dataset(make_arrays(w=weights), weight="w")
    assert gfsbench.load_dataset(symmetric, weight="w").checksum == single_direction.checksum


def test_checksum_depends_on_weights_and_direction():
    graph = make_arrays(w=np.arange(1.0, NODE_COUNT + 1), v=np.arange(2.0, NODE_COUNT + 2))
    option_sets = [{}, {"directed": True}, {"weight": "w"}, {"weight": "v"}]
    assert len({gfsbench.load_dataset(graph, **options).checksum for options in option_sets}) == 4


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        ("-2", "negative_weight"),
        ("", "null_weight"),
        ("inf", "infinite_weight"),
        ("n/a", "invalid_number"),
    ],
)
def test_load_dataset_reports_line_of_invalid_weight(tmp_path, cell, code):
    table = make_edge_table(amount=["1", "2", cell, *["3"] * (NODE_COUNT - 3)])
    table.loc[0, "target"] = 999  # dropping an earlier edge must not shift the line number
    error = get_load_error(tmp_path, {"edges.csv": table}, "weight: amount\nunknown_edges: drop")
    assert error.code == code
    assert "line 4" in str(error)


def test_load_dataset_rejects_unusable_weight_column(tmp_path):
    assert get_load_error(tmp_path, options="weight: amount").code == "unknown_column"
    for weights, code in [
        (np.ones(7), "invalid_shape"),
        (np.full(NODE_COUNT, 1e60), "weight_out_of_range"),
    ]:
        with raises_input_error(code):
            gfsbench.load_dataset(make_arrays(w=weights), weight="w")
