"""Each backbone against its dense equation, on a weighted and directed graph."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from gfsbench.models import backbones
from tests.graphs import (
    BACKENDS,
    add_dense_self_loops,
    add_edge_weights,
    make_graph,
    make_hub_dataset,
)

DATASET = add_edge_weights(make_hub_dataset())
WIDTH, HEAD_COUNT = 16, 4


def normalize_symmetrically(a):
    return a / (a.sum(1, keepdim=True) * a.sum(0)).sqrt()


def normalize_rows(a):
    return a / a.sum(1, keepdim=True)


def apply_attention(a, scores, values):
    """Aggregate `values` [S, W] by the softmax of `scores` [T, S, heads], weighted by `a`."""
    heads = zip(scores.unbind(2), values.chunk(scores.shape[2], 1), strict=True)
    return torch.cat([normalize_rows(a * score.exp()) @ value for score, value in heads], 1)


def compute_gat(block, a, x):
    z = block.project(x)
    scores = F.leaky_relu(block.score_target(z)[:, None] + block.score_source(z), 0.2)
    return block.ffn(apply_attention(a, scores, z))


def compute_gt(block, a, x):
    keys, queries = (layer(x).unflatten(1, (HEAD_COUNT, -1)) for layer in (block.key, block.query))
    scores = torch.einsum("ihd,jhd->ijh", keys, queries) / (WIDTH // HEAD_COUNT) ** 0.5
    return block.mix(apply_attention(a, scores, block.value(x)))


def compute_appnp(block, a, x):
    z = initial = block.project(x)
    for _ in range(2):
        z = 0.9 * normalize_symmetrically(a) @ z + 0.1 * initial
    return z


def compute_acmgcn(block, a, x):
    aggregated = normalize_symmetrically(a) @ x
    filters = [
        (aggregated @ block.w_low).relu(),
        ((x - aggregated) @ block.w_high).relu(),
        (x @ block.w_self).relu(),
    ]
    scores = torch.cat(
        [filters[0] @ block.a_low, filters[1] @ block.a_high, filters[2] @ block.a_self], 1
    )
    mixture_weights = (scores.sigmoid() @ block.a_mix / 3).softmax(1)
    return 3 * torch.einsum("ik,kiw->iw", mixture_weights, torch.stack(filters))


def compute_fagcn(block, a, x):
    pairs = torch.cat(torch.broadcast_tensors(x[:, None], x[None]), 2)
    return (block.gate(pairs)[..., 0].tanh() * normalize_symmetrically(a)) @ x


EQUATIONS = {
    backbones.GCN: lambda block, a, x: block.ffn(normalize_symmetrically(a) @ x),
    backbones.SAGE: lambda block, a, x: block.ffn(torch.cat([x, normalize_rows(a) @ x], 1)),
    backbones.SGC: lambda block, a, x: normalize_symmetrically(a) @ x,
    backbones.GAT: compute_gat,
    backbones.GT: compute_gt,
    backbones.APPNP: compute_appnp,
    backbones.ACMGCN: compute_acmgcn,
    backbones.FAGCN: compute_fagcn,
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("block_type", EQUATIONS)
def test_backbone_on_subgraph_matches_dense_equation(block_type, backend):
    torch.manual_seed(0)
    block = block_type(WIDTH, HEAD_COUNT, 0.0).eval()
    x = torch.randn(60, WIDTH, requires_grad=True)
    nodes = np.array([59, 0, 7, 33, 40, 57])
    a = torch.tensor(add_dense_self_loops(DATASET.links)).float()
    expected = EQUATIONS[block_type](block, a, x)[nodes]
    expected_gradient = torch.autograd.grad(expected.square().sum(), x)

    graph = make_graph(DATASET.adjacency, backend, DATASET.links)
    subgraph = graph.extract_k_hop_subgraph(nodes, block.steps)
    actual = block.to(graph.device)(x[subgraph.nodes].to(graph.device), *subgraph.hops).cpu()
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-4)
    gradient = torch.autograd.grad(actual.square().sum(), x)
    torch.testing.assert_close(gradient, expected_gradient, atol=1e-4, rtol=1e-4)
