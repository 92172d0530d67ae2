"""The fused CPU kernels against their equations."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional

from gfsbench.ops.dense import (
    adaptive_mix,
    add_norm,
    blend,
    dropout,
    dropout_gelu,
    linear,
    norm_relu_dropout,
    relu_dropout,
)
from tests.ops.oracle import assert_same_function


def peek_mask(shape, rate):
    """Return the mask that the next kernel will draw."""
    with torch.random.fork_rng():
        return dropout(torch.ones(shape), rate)


@pytest.mark.parametrize("row_count", [3, 300, 640, 1031])
@pytest.mark.parametrize("layout", ["out-in", "in-out"])
def test_linear_matches_torch(row_count, layout):
    def apply_layout(function):
        return lambda x, w, b: function(x, w if layout == "out-in" else w.T.contiguous().T, b)

    shapes = (row_count, 70), (90, 70), (90,)
    assert_same_function(apply_layout(linear), functional.linear, *shapes, atol=2e-4)


@pytest.mark.parametrize("rate", [0.0, 0.3])
def test_dropout_gelu_matches_equation(rate):
    torch.manual_seed(0)
    torch.randn(50, 37)
    mask = peek_mask((50, 37), rate)
    assert_same_function(
        lambda x: dropout_gelu(4 * x, rate),
        lambda x: functional.gelu(4 * x * mask),
        (50, 37),
        atol=5e-6,
    )


@pytest.mark.parametrize("rate", [0.0, 0.3])
def test_relu_dropout_matches_equation(rate):
    torch.manual_seed(0)
    torch.randn(50, 37)
    mask = peek_mask((50, 37), rate)
    assert_same_function(lambda x: relu_dropout(x, rate), lambda x: x.relu() * mask, (50, 37))
    assert relu_dropout(torch.tensor([torch.nan]), rate).isnan()


@pytest.mark.parametrize("rate", [0.0, 0.3])
def test_norm_relu_dropout_matches_torch_batch_norm(rate):
    torch.manual_seed(0)
    actual_norm, expected_norm = torch.nn.BatchNorm1d(21), torch.nn.BatchNorm1d(21).double()
    actual_norm.weight.data.normal_()
    actual_norm.bias.data.normal_()
    expected_norm.load_state_dict(actual_norm.state_dict())
    for _ in range(3):
        x, direction = 50 + 3 * torch.randn(300, 21), torch.randn(300, 21)  # a large mean
        x, x_double, mask = (
            x.requires_grad_(),
            x.detach().double().requires_grad_(),
            peek_mask(x.shape, rate),
        )
        outputs = norm_relu_dropout(x, actual_norm, rate), expected_norm(x_double).relu() * mask
        results = [
            [out, *torch.autograd.grad((out * direction).sum(), [leaf, *norm.parameters()])]
            for out, leaf, norm in zip(
                outputs, (x, x_double), (actual_norm, expected_norm), strict=True
            )
        ]
        torch.testing.assert_close(*results, atol=1e-4, rtol=1e-5, check_dtype=False)
    torch.testing.assert_close(
        actual_norm.state_dict(), expected_norm.state_dict(), check_dtype=False
    )
    with torch.no_grad():
        evaluated = norm_relu_dropout(x, actual_norm.eval(), 0.0)
    torch.testing.assert_close(evaluated, expected_norm.eval()(x_double).relu().float())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])  # float64 runs the reference
def test_blend_matches_lerp(dtype):
    assert_same_function(
        lambda *x: blend(*(channel.to(dtype) for channel in x)),
        lambda a, b, gate: torch.lerp(b, a, gate.repeat(1, 3)),
        *((50, 21), (50, 21), (50, 7)),
    )


def test_dropout_gelu_handles_extreme_values_and_nan():
    x = torch.tensor([-1e30, -50, 0, 50, 1e30, torch.nan])
    torch.testing.assert_close(dropout_gelu(x, 0.0), x.relu(), equal_nan=True)


@pytest.mark.parametrize("rate", [0.0, 0.3])
@pytest.mark.parametrize("residual_row_count", [0, 100, 300])
def test_add_norm_matches_equation(rate, residual_row_count):
    masks = []

    def run_kernel(h, update, weight, bias):
        masks.append(peek_mask(h.shape, rate))
        norm = SimpleNamespace(weight=weight, bias=bias, eps=1e-5)
        return torch.cat(add_norm(h, update, rate, norm, residual_row_count))

    def evaluate_equation(h, update, weight, bias):
        total = h + update * masks[0]
        return torch.cat(
            [total[:residual_row_count], functional.layer_norm(total, (21,), weight, bias)]
        )

    assert_same_function(run_kernel, evaluate_equation, (300, 21), (300, 21), (21,), (21,))


def test_add_norm_rejects_mismatched_shapes():
    h = torch.ones(4, 6)
    for update, width in ((h[:3], 6), (h, 5)):
        with pytest.raises(ValueError, match=r"\[4, 6\]"):
            add_norm(h, update, 0.0, torch.nn.LayerNorm(width), 4)


def test_adaptive_mix_matches_equation():
    def evaluate_equation(low, high, identity, a, mix):
        channels = [low.relu(), high.relu(), identity.relu()]
        gates = torch.stack([channel @ a[k] for k, channel in enumerate(channels)], dim=1).sigmoid()
        alpha = (gates @ mix / 3).softmax(dim=1)
        return 3 * sum(alpha[:, [k]] * channel for k, channel in enumerate(channels))

    def run_kernel(*x):
        return adaptive_mix(x[:3], *x[3:])

    shapes = *[(300, 21)] * 3, (3, 21), (3, 3)
    assert_same_function(run_kernel, evaluate_equation, *shapes, atol=1e-4)
    assert_same_function(
        lambda *x: run_kernel(*(t.double() for t in x)), evaluate_equation, *shapes
    )  # reference


@pytest.mark.parametrize("rate", [0.01, 0.2, 0.5, 0.9])
def test_dropout_masks_are_independent_with_expected_rate(rate):
    torch.manual_seed(0)
    first, second = (dropout(torch.ones(2000, 512), rate).numpy() for _ in range(2))
    assert np.unique(first).tolist() == pytest.approx([0, 1 / (1 - rate)])

    def standardize(x):
        return ((x == 0) - rate) / np.sqrt(rate * (1 - rate))

    z, limit = standardize(first), 5 / np.sqrt(first.size)  # five standard errors
    assert abs(z.mean()) < limit
    assert abs((z * standardize(second)).mean()) < limit
    for lag in (1, 2, 3, 16, 64, 511, 512, 513, 1024, 65536):
        assert abs((z.ravel()[lag:] * z.ravel()[:-lag]).mean()) < 1.1 * limit
    for axis in (0, 1):  # no row or column is favoured
        assert (z.sum(axis) / np.sqrt(z.shape[axis])).std() == pytest.approx(1, abs=0.15)


def test_dropout_is_seeded_and_reuses_mask_in_backward():
    x = torch.ones(40, 40, requires_grad=True)
    torch.manual_seed(3)
    out = dropout(x, 0.5)
    out.sum().backward()
    torch.manual_seed(3)
    assert torch.equal(out, dropout(x, 0.5))
    assert torch.equal(out, x.grad)
