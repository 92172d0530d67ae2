"""Dropout, activations, the residual and LayerNorm, fused so that each array is read once.

A dropout mask is never stored. It is a hash of each element's offset under a random key, so the
backward kernel draws the same mask again. The key is a tensor on the device: a scalar would be
frozen into a CUDA graph, and every epoch would drop the same elements.
"""

import triton
import triton.language as tl

_SQRT_HALF = tl.constexpr(0.7071067811865476)
_DENSITY_AT_ZERO = tl.constexpr(0.3989422804014327)  # 1 / √(2π)


@triton.jit
def _compute_mask(offset: tl.tensor, key: tl.tensor, rate: tl.tensor) -> tl.tensor:
    """Return 0 with probability `rate`, else 1 / (1 − rate), by the CPU kernels' hash."""
    key_bits = tl.load(key)
    bits = (offset.to(tl.uint32) ^ key_bits.to(tl.uint32)) * 0x9E3779B1
    bits = ((bits ^ (bits >> 16)) + (key_bits >> 32).to(tl.uint32)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    uniform = (bits >> 8).to(tl.float32) * (1 / 2**24)  # float32 holds 24 bits exactly
    return tl.where(uniform >= rate, 1 / (1 - rate), 0.0)


@triton.jit
def _compute_normal_cdf(x: tl.tensor) -> tl.tensor:
    """Return the standard normal CDF Φ(x)."""
    return 0.5 + 0.5 * tl.erf(x * _SQRT_HALF)


@triton.jit
def dropout(
    x: tl.tensor,
    out: tl.tensor,
    key: tl.tensor,
    rate: tl.tensor,
    size: tl.tensor,
    ACTIVATION: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """out = f(Dropout(x)), where f is "gelu", "relu" or "identity"."""
    offset = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    in_bounds = offset < size
    value = tl.load(x + offset, in_bounds, 0.0).to(tl.float32) * _compute_mask(offset, key, rate)
    if ACTIVATION == "gelu":
        value *= _compute_normal_cdf(value)
    elif ACTIVATION == "relu":
        value = tl.where(value <= 0, 0.0, value)  # NaN stays NaN
    tl.store(out + offset, value, in_bounds)


@triton.jit
def dropout_backward(
    grad: tl.tensor,
    x: tl.tensor,
    out: tl.tensor,
    key: tl.tensor,
    rate: tl.tensor,
    size: tl.tensor,
    ACTIVATION: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """out = grad·mask·f′(x·mask). For the identity, x is None."""
    offset = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    in_bounds = offset < size
    mask = _compute_mask(offset, key, rate)
    result = tl.load(grad + offset, in_bounds, 0.0).to(tl.float32) * mask
    if x is not None:
        value = tl.load(x + offset, in_bounds, 0.0).to(tl.float32) * mask
        if ACTIVATION == "gelu":
            density = _DENSITY_AT_ZERO * tl.exp(-0.5 * value * value)
            result *= _compute_normal_cdf(value) + value * density
        else:
            result = tl.where(value > 0, result, 0.0)
    tl.store(out + offset, result, in_bounds)


@triton.jit
def _standardize_rows(
    value: tl.tensor, in_bounds: tl.tensor, eps: tl.tensor, WIDTH: tl.constexpr
) -> tuple:
    """Return each row scaled to mean 0 and variance 1, and its reciprocal standard deviation."""
    mean = tl.sum(value, 1, keep_dims=True) / WIDTH
    centred = tl.where(in_bounds, value - mean, 0.0)
    variance = tl.sum(centred * centred, 1, keep_dims=True) / WIDTH
    inverse_std = tl.rsqrt(variance + eps)
    return tl.where(in_bounds, centred * inverse_std, 0.0), inverse_std


@triton.jit(do_not_specialize=["row_count"])
def add_norm(
    h: tl.tensor,
    update: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    total: tl.tensor,
    out: tl.tensor,
    key: tl.tensor,
    rate: tl.tensor,
    eps: tl.tensor,
    row_count: tl.tensor,
    WIDTH: tl.constexpr,
    ROW_BLOCK: tl.constexpr,
    COLUMN_BLOCK: tl.constexpr,
) -> None:
    """total = h + Dropout(update), and out = LayerNorm(total). A tile holds whole rows.

    Without a key nothing is dropped. Without an update, `total` is not written.
    """
    row = tl.program_id(0).to(tl.int64) * ROW_BLOCK + tl.arange(0, ROW_BLOCK)[:, None]
    column = tl.arange(0, COLUMN_BLOCK)[None, :]
    offset = row * WIDTH + column
    in_bounds = (row < row_count) & (column < WIDTH)

    value = tl.load(h + offset, in_bounds, 0.0).to(tl.float32)
    if update is not None:
        update_value = tl.load(update + offset, in_bounds, 0.0).to(tl.float32)
        if key is not None:
            update_value *= _compute_mask(offset, key, rate)
        value += update_value
        tl.store(total + offset, value, in_bounds)
    normed, _ = _standardize_rows(value, in_bounds, eps, WIDTH)
    scale = tl.load(weight + column, column < WIDTH, 0.0).to(tl.float32)
    shift = tl.load(bias + column, column < WIDTH, 0.0).to(tl.float32)
    tl.store(out + offset, normed * scale + shift, in_bounds)


@triton.jit(do_not_specialize=["row_count", "residual_row_count"])
def add_norm_backward(
    total: tl.tensor,
    weight: tl.tensor,
    grad_total: tl.tensor,
    grad_out: tl.tensor,
    grad_h: tl.tensor,
    grad_update: tl.tensor,
    grad_affine: tl.tensor,
    key: tl.tensor,
    rate: tl.tensor,
    eps: tl.tensor,
    row_count: tl.tensor,
    residual_row_count: tl.tensor,
    WIDTH: tl.constexpr,
    ROW_BLOCK: tl.constexpr,
    COLUMN_BLOCK: tl.constexpr,
) -> None:
    """`grad_total` has `residual_row_count` rows. `grad_update` and the key may be None.

    Programs stride over blocks of rows. grad_affine [program_count, 2, WIDTH] receives each
    program's partial gradients of the weight and the bias, which fixes the summation order.
    """
    column = tl.arange(0, COLUMN_BLOCK)[None, :]
    scale = tl.load(weight + column, column < WIDTH, 0.0).to(tl.float32)
    grad_weight = tl.zeros((ROW_BLOCK, COLUMN_BLOCK), tl.float32)
    grad_bias = tl.zeros((ROW_BLOCK, COLUMN_BLOCK), tl.float32)

    first_row = tl.program_id(0).to(tl.int64) * ROW_BLOCK
    while first_row < row_count:
        row = first_row + tl.arange(0, ROW_BLOCK)[:, None]
        offset = row * WIDTH + column
        in_bounds = (row < row_count) & (column < WIDTH)
        value = tl.load(total + offset, in_bounds, 0.0).to(tl.float32)
        normed, inverse_std = _standardize_rows(value, in_bounds, eps, WIDTH)
        grad = tl.load(grad_out + offset, in_bounds, 0.0).to(tl.float32)
        grad_weight += grad * normed
        grad_bias += grad

        grad *= scale
        along_ones = tl.sum(grad, 1, keep_dims=True) / WIDTH
        along_normed = tl.sum(grad * normed, 1, keep_dims=True) / WIDTH
        grad = inverse_std * (grad - along_ones - along_normed * normed)
        grad += tl.load(grad_total + offset, in_bounds & (row < residual_row_count), 0.0).to(
            tl.float32
        )
        tl.store(grad_h + offset, grad, in_bounds)
        if grad_update is not None:
            if key is not None:
                grad *= _compute_mask(offset, key, rate)
            tl.store(grad_update + offset, grad, in_bounds)
        first_row += tl.num_programs(0) * ROW_BLOCK

    partial_grads = grad_affine + tl.program_id(0) * 2 * WIDTH + column
    tl.store(partial_grads, tl.sum(grad_weight, 0, keep_dims=True), column < WIDTH)
    tl.store(partial_grads + WIDTH, tl.sum(grad_bias, 0, keep_dims=True), column < WIDTH)
