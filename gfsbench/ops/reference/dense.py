"""The dense operations in standard torch. `ops.dense` documents their shapes."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def dropout(x: Tensor, rate: float) -> Tensor:
    return functional.dropout(x, rate)


def dropout_gelu(x: Tensor, rate: float) -> Tensor:
    return functional.gelu(dropout(x, rate))


def relu_dropout(x: Tensor, rate: float) -> Tensor:
    return dropout(x.relu(), rate)


def add_norm(
    h: Tensor, update: Tensor | None, rate: float, norm: nn.LayerNorm, residual_row_count: int
) -> tuple[Tensor, Tensor]:
    total = h if update is None else h + dropout(update, rate)
    normed = functional.layer_norm(total, norm.weight.shape, norm.weight, norm.bias, norm.eps)
    return total[:residual_row_count], normed


def blend(a: Tensor, b: Tensor, gate: Tensor) -> Tensor:
    """Return gate·a + (1 − gate)·b, for `a` and `b` [N, W / G, G] and `gate` [N, G]."""
    return torch.addcmul(b, a - b, gate[:, None])


def adaptive_mix(channels: tuple[Tensor, Tensor, Tensor], a: Tensor, mix: Tensor) -> Tensor:
    activations = torch.stack(channels).relu()  # [3, N, W]
    gates = (activations @ a[..., None]).sigmoid().squeeze(2).T  # [N, 3]
    weights = (gates @ mix / 3).softmax(dim=1) * 3
    return (weights.T[..., None] * activations).sum(dim=0)
