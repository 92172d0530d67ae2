"""Dropout, activations, the residual and LayerNorm, fused so that each array is read once.

A dropout mask is never stored. It is a hash of the element's index and a random key, so the
backward kernel recomputes it.
"""

import math

import numpy as np
from numba import prange
from numpy import float32, uint32
from numpy.typing import NDArray as Array

from gfsbench.ops.cpu.kernels.compile import jit_inline, jit_kernel
from gfsbench.ops.cpu.kernels.vector import exp

ROWS_PER_BLOCK = 128  # column sums are per block, so the thread count does not affect them


@jit_inline
def compute_mask(index: int, key: int, rate: float) -> float32:
    """Return 0 with probability `rate`, else 1 / (1 − rate)."""
    bits = uint32(uint32(uint32(index) ^ uint32(key)) * uint32(0x9E3779B1))
    bits = uint32(uint32(bits ^ (bits >> uint32(16))) + uint32(key >> 32))
    bits = uint32(bits * uint32(0x85EBCA6B))
    bits = uint32(uint32(bits ^ (bits >> uint32(13))) * uint32(0xC2B2AE35))
    return float32(1 / (1 - rate)) if bits >= uint32(rate * 2**32) else float32(0)


@jit_inline
def _compute_normal_cdf_pdf(x: float32) -> tuple[float32, float32]:
    """Return the normal CDF Φ(x), to 2e-7 (Abramowitz and Stegun, 26.2.17), and the PDF φ(x)."""
    density = float32(1 / math.sqrt(2 * math.pi)) * exp(float32(-0.5) * x * x)
    t = float32(1) / (float32(1) + float32(0.2316419) * abs(x))
    series = float32(1.781477937) + t * (float32(-1.821255978) + t * float32(1.330274429))
    tail = density * t * (float32(0.319381530) + t * (float32(-0.356563782) + t * series))
    return (tail if x < 0 else float32(1) - tail), density


@jit_kernel
def dropout(x: Array, key: int, rate: float, out: Array) -> None:
    for i in prange(len(x)):
        out[i] = x[i] * compute_mask(i, key, rate)


@jit_kernel
def relu_dropout(x: Array, key: int, rate: float, out: Array) -> None:
    for i in prange(len(x)):
        out[i] = float32(0) if x[i] <= 0 else x[i] * compute_mask(i, key, rate)


@jit_kernel
def relu_dropout_backward(result: Array, grad: Array, key: int, rate: float, out: Array) -> None:
    scale = float32(1 / (1 - rate))
    for i in prange(len(result)):
        out[i] = grad[i] * (scale if result[i] > 0 else float32(0))


@jit_kernel
def dropout_gelu(x: Array, key: int, rate: float, out: Array) -> None:
    for i in prange(len(x)):
        dropped = x[i] * compute_mask(i, key, rate)
        out[i] = dropped * _compute_normal_cdf_pdf(dropped)[0]


@jit_kernel
def dropout_gelu_backward(x: Array, grad: Array, key: int, rate: float, out: Array) -> None:
    for i in prange(len(x)):
        mask = compute_mask(i, key, rate)
        cdf, density = _compute_normal_cdf_pdf(x[i] * mask)
        out[i] = grad[i] * mask * (cdf + x[i] * mask * density)


@jit_kernel
def add_norm(
    h: Array,
    update: Array,
    key: int,
    rate: float,
    weight: Array,
    bias: Array,
    eps: float,
    total: Array,
    moments: Array,
    out: Array,
) -> None:
    """Compute total = h + Dropout(update) and out = LayerNorm(total).

    If `update` is empty, `total` must be `h`. `moments` [N, 2] receives each row's mean and
    reciprocal standard deviation.
    """
    width = h.shape[1]
    for i in prange(len(h)):
        if len(update):
            for c in range(width):
                total[i, c] = h[i, c] + update[i, c] * compute_mask(i * width + c, key, rate)
        mean = float32(0)
        for c in range(width):
            mean += total[i, c]
        mean /= float32(width)
        squared_sum = float32(0)
        for c in range(width):
            squared_sum += (total[i, c] - mean) * (total[i, c] - mean)
        scale = float32(1) / np.sqrt(squared_sum / float32(width) + float32(eps))
        for c in range(width):
            out[i, c] = (total[i, c] - mean) * scale * weight[c] + bias[c]
        moments[i, 0], moments[i, 1] = mean, scale


@jit_kernel
def add_norm_backward(
    total: Array,
    moments: Array,
    weight: Array,
    grad_total: Array,
    grad_out: Array,
    key: int,
    rate: float,
    grad_h: Array,
    grad_update: Array,
    grad_affine: Array,
) -> None:
    """Compute the gradients. `grad_total` may have fewer rows, and `grad_update` may be empty.

    `grad_affine` [block_count, 2, W] receives the partial gradients of the weight and the bias.
    """
    row_count, width = total.shape
    for block in prange(len(grad_affine)):
        for c in range(width):
            grad_affine[block, 0, c] = grad_affine[block, 1, c] = 0
        for row in range(
            block * ROWS_PER_BLOCK, min(block * ROWS_PER_BLOCK + ROWS_PER_BLOCK, row_count)
        ):
            i = np.uint64(row)  # unsigned, so that Numba emits no negative-index check
            mean, scale = moments[i, 0], moments[i, 1]
            grad_mean = grad_projection = float32(0)
            for c in range(width):
                normed = (total[i, c] - mean) * scale
                grad_affine[block, 0, c] += grad_out[i, c] * normed
                grad_affine[block, 1, c] += grad_out[i, c]
                grad_mean += grad_out[i, c] * weight[c]
                grad_projection += grad_out[i, c] * weight[c] * normed
            grad_mean /= float32(width)
            grad_projection *= scale / float32(width)
            for c in range(width):
                correction = grad_mean + grad_projection * (total[i, c] - mean)
                grad_h[i, c] = scale * (grad_out[i, c] * weight[c] - correction)
            if row < len(grad_total):
                for c in range(width):
                    grad_h[i, c] += grad_total[i, c]
            if row < len(grad_update):
                for c in range(width):
                    grad_update[i, c] = grad_h[i, c] * compute_mask(row * width + c, key, rate)


@jit_kernel
def blend(a: Array, b: Array, gate: Array, out: Array) -> None:
    """Compute gate·a + (1 − gate)·b, for `a` and `b` [N, W / G, G] and `gate` [N, G]."""
    for i in prange(len(a)):
        for r in range(a.shape[1]):
            for c in range(a.shape[2]):
                out[i, r, c] = b[i, r, c] + gate[i, c] * (a[i, r, c] - b[i, r, c])


@jit_kernel
def blend_backward(
    a: Array, b: Array, gate: Array, grad: Array, grad_a: Array, grad_b: Array, grad_gate: Array
) -> None:
    for i in prange(len(a)):
        for r in range(a.shape[1]):
            for c in range(a.shape[2]):
                grad_a[i, r, c] = gated_grad = grad[i, r, c] * gate[i, c]
                grad_b[i, r, c] = grad[i, r, c] - gated_grad
            for c in range(a.shape[2]):
                grad_gate[i, c] += grad[i, r, c] * (a[i, r, c] - b[i, r, c])
