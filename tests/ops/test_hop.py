"""Graph operations against dense equations in float64, gradients included."""

import numpy as np
import pytest
import torch

from tests.graphs import BACKENDS, make_graph, make_hub_dataset
from tests.ops.oracle import assert_same_function

SHAPES = [(16, 4), (6, 1), (30, 2), (96, 3)]  # width and heads; most are no power of two


@pytest.fixture(params=BACKENDS)
def hop(request):
    """The targets include the hub and two isolated nodes."""
    graph = make_graph(make_hub_dataset().adjacency, request.param)
    return graph.extract_k_hop_subgraph(np.array([59, 0, 7, 33, 40, 57]), k=1).hops[0]


def get_endpoints(hop):
    edges = hop.matrix.tocoo()
    return torch.tensor(edges.row).long(), torch.tensor(edges.col).long()


def to_dense(hop, values, fill=0.0):
    """Scatter the edge `values` [E, H] into a dense tensor [T, S, H]."""
    matrix = values.new_full((hop.targets, hop.sources, values.shape[1]), fill)
    return matrix.index_put(get_endpoints(hop), values)


@pytest.mark.parametrize(("width", "head_count"), SHAPES)
def test_sum_matches_dense_equation(hop, width, head_count):
    def evaluate_equation(x, weights):
        slices = x.unflatten(1, (head_count, -1))
        return torch.einsum("ijh,jhd->ihd", to_dense(hop, weights), slices).flatten(1)

    shapes = (hop.sources, width), (hop.matrix.nnz, head_count)
    assert_same_function(hop.sum, evaluate_equation, *shapes, device=hop.device)


def test_sum_defaults_to_matrix_weights(hop):
    matrix = torch.tensor(hop.matrix.toarray()).double()
    assert_same_function(hop.sum, matrix.matmul, (hop.sources, 6), device=hop.device)


@pytest.mark.parametrize(("width", "head_count"), SHAPES)
def test_pair_dots_matches_dense_equation(hop, width, head_count):
    def evaluate_equation(target, source):
        slices = (x.unflatten(1, (head_count, -1)) for x in (target, source))
        return torch.einsum("ihd,jhd->ijh", *slices)[get_endpoints(hop)]

    shapes = (hop.targets, width), (hop.sources, width)
    assert_same_function(
        lambda *x: hop.pair_dots(*x, head_count), evaluate_equation, *shapes, device=hop.device
    )


def test_pair_sums_matches_dense_equation(hop):
    def evaluate_equation(target, source):
        return (target[:, None] + source[None])[get_endpoints(hop)]

    shapes = (hop.targets, 4), (hop.sources, 4)
    assert_same_function(hop.pair_sums, evaluate_equation, *shapes, device=hop.device)


@pytest.mark.parametrize("scale", [1, 128])
@pytest.mark.parametrize("head_count", [3, 4])
def test_softmax_is_stable_for_large_scores(hop, scale, head_count):
    assert_same_function(
        lambda scores: hop.softmax(scores * scale) / scale,
        lambda scores: (
            to_dense(hop, scores * scale, -torch.inf).softmax(dim=1)[get_endpoints(hop)] / scale
        ),
        (hop.matrix.nnz, head_count),
        device=hop.device,
    )


def test_sum_accumulates_bfloat16_in_float32(hop):
    torch.manual_seed(0)
    x = torch.randn(hop.sources, 8, device=hop.device).bfloat16().requires_grad_()
    with torch.autocast(hop.device.type, torch.bfloat16):
        total, scores = hop.sum(x), hop.pair_dots(x[: hop.targets], x, heads=1)
    x_double = x.detach().double().cpu()
    matrix = torch.tensor(hop.matrix.toarray()).double()
    rounding_tolerance = {"rtol": 2**-8, "atol": 1e-6, "check_dtype": False}
    assert (total.dtype, scores.dtype) == (torch.bfloat16, torch.float32)
    torch.testing.assert_close(total.cpu(), matrix @ x_double, **rounding_tolerance)
    torch.testing.assert_close(
        scores[:, 0].cpu(), (x_double @ x_double.T)[get_endpoints(hop)].float()
    )
    total.sum().backward()
    torch.testing.assert_close(x.grad[:, 0].cpu(), matrix.sum(dim=0), **rounding_tolerance)


def test_hop_rejects_mismatched_shapes(hop):
    with pytest.raises(ValueError, match=rf"\[{hop.sources - 1}, 4\]"):
        hop.sum(torch.ones(hop.sources - 1, 4))
    with pytest.raises(ValueError, match=rf"\[{hop.sources}, 4\]"):
        hop.pair_dots(torch.ones(hop.targets, 8), torch.ones(hop.sources, 4), heads=2)
