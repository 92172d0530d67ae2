"""The fused kernels against their equations in float64, gradients included."""

from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional

from gfsbench.ops import dense as dispatched_dense
from tests.ops.oracle import assert_same_function


def peek_mask(dense, shape, rate, device):
    with torch.random.fork_rng():
        return dense.dropout(torch.ones(shape, device=device), rate).cpu()


@pytest.mark.parametrize(
    ("name", "activation"),
    [("dropout", torch.clone), ("dropout_gelu", functional.gelu), ("relu_dropout", torch.relu)],
)
def test_dropout_activation_matches_equation(kernels, device, name, activation):
    operation, masks = getattr(kernels.dense, name), []

    def run_kernel(x):
        masks.append(peek_mask(kernels.dense, (37, 31), 0.3, device))
        return operation(3 * x.T, 0.3)

    assert_same_function(
        run_kernel, lambda x: activation(3 * x.T * masks[0]), (31, 37), device=device
    )
    assert operation(torch.full((9,), torch.nan, device=device), 0.3).isnan().all()


@pytest.mark.parametrize(
    ("row_count", "width", "rate", "residual_row_count"),
    [(70, 21, 0.3, 40), (3, 1100, 0.0, 0), (1, 3, 0.5, 1)],
)
def test_add_norm_matches_equation(
    kernels, device, monkeypatch, row_count, width, rate, residual_row_count
):
    monkeypatch.setattr(kernels.dense, "_MAX_NORM_PROGRAMS", 2)  # several blocks per program
    masks = []

    def run_kernel(h, update, weight, bias):
        masks.append(peek_mask(kernels.dense, h.shape, rate, device))
        norm = SimpleNamespace(weight=weight, bias=bias, eps=1e-5)
        return torch.cat(kernels.dense.add_norm(h, update, rate, norm, residual_row_count))

    def evaluate_equation(h, update, weight, bias):
        total = h + update * masks[0]
        return torch.cat(
            [total[:residual_row_count], functional.layer_norm(total, (width,), weight, bias)]
        )

    shapes = (row_count, width), (row_count, width), (width,), (width,)
    assert_same_function(run_kernel, evaluate_equation, *shapes, device=device)


def test_add_norm_returns_float32_sum_and_bfloat16_norm_under_autocast(kernels, device):
    h, update = torch.randn(2, 5, 12, device=device).bfloat16()
    norm = torch.nn.LayerNorm(12, device=device)
    with torch.autocast(device.type, torch.bfloat16):
        total, out = kernels.dense.add_norm(h, update, 0.0, norm, 5)
    torch.testing.assert_close(total, h.float() + update.float())
    torch.testing.assert_close(out, norm(total).bfloat16())


def test_dropout_mask_matches_cpu_kernel_for_same_key(kernels, device, monkeypatch):
    """The independence tests of the CPU's masks therefore cover these masks too."""
    key = 0x7EDCBA98_F6543210
    monkeypatch.setattr(torch.Tensor, "random_", lambda x: x.fill_(key))
    masks = kernels.dense.dropout(torch.ones(4000, device=device), 0.2).cpu()
    torch.testing.assert_close(masks, dispatched_dense.dropout(torch.ones(4000), 0.2))
