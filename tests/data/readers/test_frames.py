"""DataFrames, NetworkX graphs and graph files, compared with the same graph in CSV files."""

import shutil

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml

import gfsbench
from tests.errors import raises_input_error
from tests.tables import NODE_COUNT, NODE_INDICES, X, Y, read_for_prediction, write_graph_files

IDS = [f"n{index}" for index in NODE_INDICES]
NODES = pd.DataFrame(
    {
        "id": IDS,
        "outcome": np.array(["cat", "dog", "eel"])[Y % 3],
        "size": np.where(NODE_INDICES % 9 == 0, np.nan, X[:, 0]),
        "region": np.array(["north", "south"])[NODE_INDICES // 7 % 2],
    }
)
EDGES = pd.DataFrame({"source": IDS, "target": np.roll(IDS, 1), "amount": 1.0 + NODE_INDICES})
OPTIONS = {"label": "outcome", "weight": "amount"}


@pytest.fixture
def expected(tmp_path):
    directory = write_graph_files(tmp_path / "csv", {"nodes.csv": NODES, "edges.csv": EDGES})
    return gfsbench.load_dataset(directory, **OPTIONS)


def create_graph(graph_type=nx.Graph):
    graph = graph_type()
    for node_id, row in NODES.set_index("id").iterrows():
        graph.add_node(node_id, **row.dropna().to_dict())
    graph.add_weighted_edges_from(EDGES.itertuples(index=False), weight="amount")
    return graph


def assert_same_graph(dataset, expected):
    assert dataset.node_ids.tolist() == expected.node_ids.tolist()
    order = [dataset.feature_names.index(name) for name in expected.feature_names]
    assert len(order) == len(dataset.feature_names)
    np.testing.assert_array_equal(dataset.features[:, order], expected.features)
    assert (dataset.links != expected.links).nnz == 0


@pytest.mark.parametrize(
    "nodes",
    [
        NODES,
        NODES.set_index("id").rename_axis("customer"),
        NODES.set_index("id").rename_axis(None),
        NODES.set_index("id", drop=False),
        NODES.convert_dtypes().astype({"region": "category"}),
        NODES.assign(size=[*NODES["size"][:-1], str(NODES["size"].iloc[-1])]),
        pa.Table.from_pandas(NODES),
    ],
    ids=["column", "named_index", "index", "index_and_column", "nullable", "mixed_types", "arrow"],
)
def test_frames_match_csv(expected, nodes):
    graph = {"nodes": nodes, "edges": EDGES.sample(frac=1, random_state=0)}
    assert gfsbench.load_dataset(graph, **OPTIONS).checksum == expected.checksum
    assert_same_graph(read_for_prediction(expected, graph), expected)


@pytest.mark.parametrize("options", [{}, {"link_by": ["region"]}])
def test_shuffled_frame_has_no_further_warning(options):
    def list_warnings(nodes):
        graph = {"nodes": nodes} if options else {"nodes": nodes, "edges": EDGES.iloc[:, :2]}
        dataset = gfsbench.load_dataset(graph, label="outcome", **options)
        return dataset.warnings, read_for_prediction(dataset, graph).warnings

    shuffled = NODES.sample(frac=1, random_state=0)
    assert list_warnings(shuffled) == list_warnings(shuffled.reset_index(drop=True))


@pytest.mark.parametrize("axis", [0, 1])
def test_range_index_holds_the_ids(axis):
    edges = np.stack([NODE_INDICES[:-1], NODE_INDICES[1:]], axis=axis)
    graph = {"nodes": NODES.drop(columns="id").assign(bin=pd.cut(X[:, 1], 3)), "edges": edges}
    assert gfsbench.load_dataset(graph, label="outcome").adjacency.nnz == 2 * (NODE_COUNT - 1)


@pytest.mark.parametrize(
    ("graph", "code"),
    [
        ({"nodes": NODES, "edges": EDGES, "labels": Y}, "unused_key"),
        ({"nodes": NODES}, "missing_table"),
        ({"nodes": NODES[1:], "edges": EDGES}, "unknown_node"),
        ({"nodes": NODES.rename(columns={"size": "region"}), "edges": EDGES}, "duplicate_column"),
        ({"nodes": NODES.assign(copy=NODES["outcome"]), "edges": EDGES}, "label_leak"),
        ({"nodes": NODES, "edges": "edges.csv"}, "unsupported_dataset_type"),
        (nx.Graph(), "empty_table"),
    ],
)
def test_invalid_object_is_rejected(graph, code):
    with raises_input_error(code):
        gfsbench.load_dataset(graph, label="outcome")


@pytest.mark.parametrize("suffix", ["", "graphml", "gexf", "gml"])
def test_networkx_graph_matches_csv(expected, suffix):
    source = create_graph()
    if suffix:
        getattr(nx, f"write_{suffix}")(source, f"shop.{suffix}")
        source = f"shop.{suffix}"
    dataset = gfsbench.load_dataset(source, **OPTIONS)
    assert_same_graph(dataset, expected)
    assert dataset.labels.tolist() == expected.labels.tolist()
    assert_same_graph(read_for_prediction(expected, source), expected)


def test_networkx_direction_follows_the_graph_type():
    for graph_type, link_count in ((nx.DiGraph, NODE_COUNT), (nx.Graph, 2 * NODE_COUNT)):
        graph = create_graph(graph_type)
        links = gfsbench.load_dataset(graph, directed=True, **OPTIONS).links
        assert (links.nnz, links[0, 1]) == (link_count, 2)


def test_gml_label_that_repeats_is_the_class(tmp_path):
    nodes = [f'node [ id {n} label "{"ab"[n % 2]}" graphics [ fill "{n % 2}" ] ]' for n in range(9)]
    (tmp_path / "g.gml").write_text(f"graph [ {' '.join(nodes)} edge [ source 0 target 1 ] ]")
    dataset = gfsbench.load_dataset("g.gml")
    assert (dataset.class_names.tolist(), dataset.feature_names[0]) == (["a", "b"], "(log degree)")


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml"])
def test_truncated_graph_file_is_rejected(tmp_path, suffix):
    getattr(nx, f"write_{suffix}")(create_graph(), path := tmp_path / f"g.{suffix}")
    path.write_bytes(path.read_bytes()[:900])
    with raises_input_error("unreadable_file"):
        gfsbench.load_dataset(path)


def test_column_names_and_null_tokens(expected, tmp_path):
    files = {
        "nodes.csv": NODES.fillna(-999).to_csv(header=False, index=False),
        "edges.csv": EDGES.to_csv(header=False, index=False),
    }
    directory = write_graph_files(tmp_path / "headerless", files)
    options = OPTIONS | {"node_columns": list(NODES), "edge_columns": list(EDGES)}
    options["na_values"] = [-999, "n0"]  # an id is never null
    dataset = gfsbench.load_dataset(directory, **options)
    assert dataset.checksum == expected.checksum
    frames = {"nodes": NODES.fillna(-999).iloc[:, ::-1], "edges": EDGES}
    for source in (directory, tmp_path / "csv", frames):
        assert_same_graph(read_for_prediction(dataset, source), expected)
    with raises_input_error("wrong_column_count", expected=4, actual=3):
        gfsbench.load_dataset(directory, **options | {"node_columns": list(NODES)[:3]})


def test_openflights_loads_with_the_proposed_options(shared, tmp_path):
    directory = shutil.copytree(shared / "data/as-published/openflights", tmp_path / "flights")
    with raises_input_error("multiple_errors") as raised:
        gfsbench.load_dataset(directory)
    directory.chmod(0o700)
    (directory / "graph.yaml").write_text(yaml.safe_dump(dict(raised.value.fixes[0])))
    dataset = gfsbench.load_dataset(directory)
    assert (len(dataset.labels), dataset.adjacency.nnz // 2) == (7698, 18_858)
