"""Small graphs and back ends that several test files use."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from scipy import sparse

from gfsbench.data.build import build_dataset
from gfsbench.loaders.full_batch import FullBatchLoader
from gfsbench.models.branch import NO_LABELS
from gfsbench.ops.graph import Graph
from gfsbench.ops.hop import Hop

needs_dgl = pytest.mark.skipif(not find_spec("dgl"), reason="DGL has no wheel for this platform")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
BACKENDS = [
    "numba",
    "portable",  # the reference path, which a GPU without Triton runs
    pytest.param("dgl", marks=needs_dgl),
    pytest.param("cuda", marks=needs_gpu),
]


def make_graph(adjacency, backend, links=None):
    device = torch.device("cuda" if backend == "cuda" else "cpu")
    graph = Graph(adjacency, device, "dgl" if backend == "dgl" else "torch", links)
    if backend == "portable":
        graph.hop_type = Hop
    return graph


def make_hub_arrays(node_count=60, feature_count=6, class_count=3, seed=0):
    """Return a graph's arrays, in which node 0 is a hub and the last three nodes are isolated."""
    rng = np.random.default_rng(seed)
    hub_edges = np.column_stack([np.zeros(node_count // 2, int), np.arange(1, node_count // 2 + 1)])
    labels = np.arange(node_count) % class_count
    return {
        "node_features": (rng.normal(size=(node_count, feature_count)) + labels[:, None]).astype(
            "f4"
        ),
        "node_labels": labels,
        "edges": np.vstack([hub_edges, rng.integers(node_count - 3, size=(node_count, 2))]),
    }


def make_hub_dataset(node_count=60, feature_count=6, class_count=3, seed=0):
    return build_dataset(
        "awkward", *make_hub_arrays(node_count, feature_count, class_count, seed).values()
    )


def make_regression_dataset(node_count=120, scale=1.0, shift=0.0):
    """Return a dataset whose target is the sum of a node's first two features."""
    dataset = make_hub_dataset(node_count=node_count)
    targets = scale * dataset.features[:, :2].sum(axis=1, dtype=np.float64) + shift
    return replace_targets(dataset, targets)


def add_edge_weights(dataset, *, is_weighted=True, is_directed=True, unit=1.0):
    """Add heavy-tailed weights. If `is_directed`, some edges become one-directional."""
    rng = np.random.default_rng(1)
    links = dataset.adjacency.toarray().astype(float)
    if is_weighted:
        weights = rng.lognormal(3, 1.5, links.shape)
        links *= unit * (weights if is_directed else weights + weights.T)
    if is_directed:
        draws = rng.random(links.shape)
        links[draws > draws.T + 0.1] = 0
    flags = {"is_weighted": is_weighted, "is_directed": is_directed}
    return replace(dataset, links=sparse.csr_array(links.astype("f4")), **flags)


def add_dense_self_loops(links):
    """Return the weights W plus the self-loop weights L as a dense matrix, computed per node."""
    weights = links.toarray().astype(float)
    looped = weights.copy()
    for node, (incoming, outgoing) in enumerate(zip(weights, weights.T, strict=True)):
        edge_weights = incoming if incoming.any() else outgoing
        looped[node, node] = edge_weights[edge_weights > 0].mean() if edge_weights.any() else 1
    return looped


def replace_targets(dataset, targets):
    """Return `dataset` as a regression of `targets`."""
    return replace(dataset, labels=targets, task_name="regression", class_names=np.array([]))


def prepare_network(network, graph, features, labels=NO_LABELS, pretrain=lambda stage: None):
    """Return the loader of `network` on `graph`. By default, pretraining is skipped."""
    return FullBatchLoader(graph, network.prepare(graph, features, labels, pretrain))
