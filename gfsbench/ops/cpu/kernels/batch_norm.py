"""Dropout(ReLU(BatchNorm(x))) for x [N, W], in two forward and two backward passes.

Column sums are accumulated in `sums` [block_count, 2, W], in float64.
"""

import numpy as np
from numba import prange
from numpy import float32, float64
from numpy.typing import NDArray as Array

from gfsbench.ops.cpu.kernels.compile import jit_inline, jit_kernel
from gfsbench.ops.cpu.kernels.dense import ROWS_PER_BLOCK, compute_mask


@jit_inline
def _relu_derivative(result: float32) -> float32:
    return float32(1) if result > 0 else float32(0)


@jit_kernel
def sum_moments(x: Array, sums: Array) -> None:
    """Accumulate Σx and Σx²."""
    for block in prange(len(sums)):
        for i in range(
            np.uint64(block * ROWS_PER_BLOCK),
            np.uint64(min(block * ROWS_PER_BLOCK + ROWS_PER_BLOCK, len(x))),
        ):
            for c in range(x.shape[1]):
                sums[block, 0, c] += x[i, c]
                sums[block, 1, c] += float64(x[i, c]) * x[i, c]


@jit_kernel
def forward(
    x: Array, mean: Array, scale: Array, bias: Array, key: int, rate: float, out: Array
) -> None:
    width = x.shape[1]
    for i in prange(len(x)):
        for c in range(width):
            y = (x[i, c] - mean[c]) * scale[c] + bias[c]
            out[i, c] = float32(0) if y <= 0 else y * compute_mask(i * width + c, key, rate)


@jit_kernel
def sum_gradients(x: Array, mean: Array, result: Array, grad: Array, sums: Array) -> None:
    """Accumulate Σg and Σg·(x − mean), where g is `grad` masked by `result` > 0."""
    for block in prange(len(sums)):
        for i in range(
            np.uint64(block * ROWS_PER_BLOCK),
            np.uint64(min(block * ROWS_PER_BLOCK + ROWS_PER_BLOCK, len(x))),
        ):
            for c in range(x.shape[1]):
                g = grad[i, c] * _relu_derivative(result[i, c])
                sums[block, 0, c] += g
                sums[block, 1, c] += g * (x[i, c] - mean[c])


@jit_kernel
def backward(x: Array, mean: Array, result: Array, grad: Array, factors: Array, out: Array) -> None:
    """Compute out = factors[0]·g + factors[1] + factors[2]·(x − mean), for `factors` [3, W]."""
    for i in prange(len(x)):
        for c in range(x.shape[1]):
            g = grad[i, c] * _relu_derivative(result[i, c])
            out[i, c] = factors[0, c] * g + factors[1, c] + factors[2, c] * (x[i, c] - mean[c])
