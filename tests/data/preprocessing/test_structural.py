"""The features of a graph that has none, compared with NetworkX."""

from dataclasses import replace

import networkx as nx
import numpy as np
from scipy import sparse

import gfsbench
from gfsbench.data.cache import cache_dataset
from gfsbench.data.inductive import build_training_graph
from gfsbench.data.load import read_dataset
from tests.tables import read_for_prediction


def create_graph(seed):
    graph = nx.powerlaw_cluster_graph(60, 3, 0.5, seed=seed)
    nx.set_node_attributes(graph, {node: node % 2 for node in graph}, "label")
    return graph


def assert_features_match(dataset, graph):
    triangles, clustering = nx.triangles(graph), nx.clustering(graph)
    for row, node in zip(dataset.features, map(int, dataset.node_ids), strict=True):
        degrees = np.log1p([graph.degree[other] for other in graph[node]] or [0])
        expected = [np.log1p(graph.degree[node]), degrees.min(), degrees.max(), degrees.mean()]
        expected += [degrees.std(), np.log1p(triangles[node]), clustering[node]]
        np.testing.assert_allclose(row[:7], expected, atol=1e-5)


def test_structural_features_describe_the_graph_that_a_model_sees():
    graph = create_graph(0)
    dataset = read_dataset(str(cache_dataset(gfsbench.load_dataset(graph))))
    assert_features_match(dataset, graph)
    pagerank = np.array(list(nx.pagerank(graph).values()))
    np.testing.assert_allclose(dataset.features[:, 7], np.log1p(60 * pagerank), atol=1e-3)
    subgraph = build_training_graph(dataset, 0)
    assert_features_match(subgraph, graph.subgraph(dataset.splits[0].train.tolist()))
    for source in (create_graph(1), gfsbench.load_dataset(create_graph(1))):
        assert_features_match(read_for_prediction(dataset, source), create_graph(1))


def test_structural_features_keep_their_columns_if_a_transform_directs_the_edges():
    dataset = gfsbench.load_dataset(create_graph(0))
    directed = replace(dataset, links=sparse.triu(dataset.adjacency).tocsr(), is_directed=True)
    np.testing.assert_array_equal(directed.update_structural_features().features, dataset.features)
