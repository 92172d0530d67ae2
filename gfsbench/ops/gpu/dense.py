"""The operations of `reference.dense` that have a Triton kernel, for float32 and bfloat16."""

from typing import Any

import torch
from torch import Tensor, nn
from triton import cdiv, next_power_of_2

from gfsbench.ops.function import Function
from gfsbench.ops.gpu.kernels import dense as kernels
from gfsbench.ops.gpu.launch import launch_kernel
from gfsbench.ops.reference import dense as reference

_TILE = 1024  # elements per program iteration, unless one row has more
_ELEMENTS_PER_WARP = 256
MAX_NORM_WIDTH = 4096  # of `add_norm`, whose programs keep a whole row in registers
_MAX_NORM_PROGRAMS = 1024  # fixed, so that the summation order is the same on every GPU


def dropout(x: Tensor, rate: float) -> Tensor:
    return _Dropout.run(x, rate, "identity") if rate else x


def dropout_gelu(x: Tensor, rate: float) -> Tensor:
    return _Dropout.run(x, rate, "gelu") if rate else reference.dropout_gelu(x, 0.0)


def relu_dropout(x: Tensor, rate: float) -> Tensor:
    # The mask is not negative, so it may come before the ReLU.
    return _Dropout.run(x, rate, "relu") if rate else x.relu()


def add_norm(
    h: Tensor, update: Tensor | None, rate: float, norm: nn.LayerNorm, residual_row_count: int
) -> tuple[Tensor, Tensor]:
    """Return the float32 residual sum, and its LayerNorm in the autocast dtype if enabled."""
    return _AddNorm.run(h, update, rate, norm.weight, norm.bias, norm.eps, residual_row_count)


def _draw_mask(rate: float, device: torch.device) -> tuple[Tensor | None, float]:
    """Return a mask's key, drawn on `device` so that each replay has a new one, and `rate`."""
    key = torch.empty((), dtype=torch.int64, device=device).random_() if rate else None
    return key, float(rate)


def _launch_elementwise(kernel: object, ctx: Any, first: Tensor, *others: Tensor | None) -> Tensor:
    out = first.new_empty(first.shape)
    size = first.numel()
    arguments = first, *others, out, *ctx.mask, size
    launch_kernel(kernel, (cdiv(size, _TILE),), *arguments, ACTIVATION=ctx.activation, BLOCK=_TILE)
    return out


class _Dropout(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float, activation: str) -> Tensor:
        ctx.mask = _draw_mask(rate, x.device)
        ctx.activation = activation
        ctx.save_for_backward(None if activation == "identity" else x)
        return _launch_elementwise(kernels.dropout, ctx, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return (
            _launch_elementwise(kernels.dropout_backward, ctx, grad, *ctx.saved_tensors),
            None,
            None,
        )


def _choose_norm_tile(width: int) -> dict[str, int]:
    column_count = next_power_of_2(width)
    row_count = max(1, _TILE // column_count)
    warp_count = row_count * column_count // _ELEMENTS_PER_WARP
    return {
        "WIDTH": width,
        "ROW_BLOCK": row_count,
        "COLUMN_BLOCK": column_count,
        "num_warps": warp_count,
    }


class _AddNorm(Function):
    @staticmethod
    def forward(
        ctx: Any,
        h: Tensor,
        update: Tensor | None,
        rate: float,
        weight: Tensor,
        bias: Tensor,
        eps: float,
        residual_row_count: int,
    ) -> tuple[Tensor, Tensor]:
        row_count, width = h.shape
        ctx.mask = _draw_mask(0.0 if update is None else rate, h.device)
        ctx.eps = float(eps)
        ctx.h_dtype = h.dtype
        ctx.update_dtype = None if update is None else update.dtype
        total = h if update is None else h.new_empty(h.shape, dtype=torch.float32)
        is_autocast = torch.is_autocast_enabled(h.device.type)
        out_dtype = torch.get_autocast_dtype(h.device.type) if is_autocast else h.dtype
        out = h.new_empty(h.shape, dtype=out_dtype)

        tile = _choose_norm_tile(width)
        arguments = h, update, weight, bias, total, out, *ctx.mask, ctx.eps, row_count
        launch_kernel(kernels.add_norm, (cdiv(row_count, tile["ROW_BLOCK"]),), *arguments, **tile)
        ctx.save_for_backward(total, weight)
        return total[:residual_row_count], out

    @staticmethod
    def backward(ctx: Any, grad_total: Tensor, grad_out: Tensor) -> Any:
        total, weight = ctx.saved_tensors
        row_count, width = total.shape
        tile = _choose_norm_tile(width)
        program_count = min(_MAX_NORM_PROGRAMS, cdiv(row_count, tile["ROW_BLOCK"]))
        grad_h = total.new_empty(total.shape, dtype=ctx.h_dtype)
        grad_update = None
        if ctx.update_dtype is not None:
            grad_update = total.new_empty(total.shape, dtype=ctx.update_dtype)
        grad_affine = total.new_empty(program_count, 2, width, dtype=torch.float32)

        arrays = total, weight, grad_total, grad_out, grad_h, grad_update, grad_affine
        scalars = ctx.eps, row_count, len(grad_total)
        launch_kernel(
            kernels.add_norm_backward, (program_count,), *arrays, *ctx.mask, *scalars, **tile
        )
        grad_weight, grad_bias = grad_affine.sum(dim=0)
        return grad_h, grad_update, None, grad_weight, grad_bias, None, None
