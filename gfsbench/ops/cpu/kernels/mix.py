"""ACM-GCN's adaptive mix of the channels x, y and z, each [N, W], in one pass over the rows."""

import numpy as np
from numba import prange
from numpy import float32
from numpy.typing import NDArray as Array

from gfsbench.ops.cpu.kernels.compile import jit_inline, jit_kernel
from gfsbench.ops.cpu.kernels.dense import ROWS_PER_BLOCK


@jit_inline
def _relu(value: float32) -> float32:
    return float32(0) if value < 0 else value


@jit_kernel
def forward(x: Array, y: Array, z: Array, a: Array, mix: Array, state: Array, out: Array) -> None:
    """Compute `out`, and store each row's gates and mixing weights in `state` [N, 2, 3]."""
    width = x.shape[1]
    for i in prange(len(x)):
        u = v = w = float32(0)
        for c in range(width):
            u += _relu(x[i, c]) * a[0, c]
            v += _relu(y[i, c]) * a[1, c]
            w += _relu(z[i, c]) * a[2, c]
        state[i, 0, 0], state[i, 0, 1], state[i, 0, 2] = u, v, w
        for k in range(3):
            state[i, 0, k] = float32(1) / (float32(1) + np.exp(-state[i, 0, k]))
        for k in range(3):
            state[i, 1, k] = 0
            for j in range(3):
                state[i, 1, k] += state[i, 0, j] * mix[j, k] / float32(3)
        max_logit = max(state[i, 1, 0], state[i, 1, 1], state[i, 1, 2])
        for k in range(3):
            state[i, 1, k] = np.exp(state[i, 1, k] - max_logit)
        scale = float32(3) / (state[i, 1, 0] + state[i, 1, 1] + state[i, 1, 2])
        for k in range(3):
            state[i, 1, k] *= scale
        p, q, r = state[i, 1, 0], state[i, 1, 1], state[i, 1, 2]
        for c in range(width):
            out[i, c] = p * _relu(x[i, c]) + q * _relu(y[i, c]) + r * _relu(z[i, c])


@jit_kernel
def backward(
    x: Array,
    y: Array,
    z: Array,
    a: Array,
    mix: Array,
    state: Array,
    grad: Array,
    grad_channels: Array,
    grad_a: Array,
    grad_mix: Array,
) -> None:
    """Accumulate into the zeroed `grad_a` [blocks, 3, W] and `grad_mix` [blocks, 3, 3]."""
    row_count, width = x.shape
    for block in prange(len(grad_a)):
        for row in range(
            block * ROWS_PER_BLOCK, min(block * ROWS_PER_BLOCK + ROWS_PER_BLOCK, row_count)
        ):
            i = np.uint64(row)
            u = v = w = float32(0)  # the gradient of each mixing weight
            for c in range(width):
                u += _relu(x[i, c]) * grad[i, c]
                v += _relu(y[i, c]) * grad[i, c]
                w += _relu(z[i, c]) * grad[i, c]
            mean = (state[i, 1, 0] * u + state[i, 1, 1] * v + state[i, 1, 2] * w) / float32(3)
            grad_logits = (
                state[i, 1, 0] * (u - mean) / float32(3),
                state[i, 1, 1] * (v - mean) / float32(3),
                state[i, 1, 2] * (w - mean) / float32(3),
            )
            for k in range(3):
                gate, grad_score = state[i, 0, k], float32(0)
                for j in range(3):
                    grad_mix[block, k, j] += gate * grad_logits[j]
                    grad_score += gate * (float32(1) - gate) * mix[k, j] * grad_logits[j]
                weight = state[i, 1, k]
                for c in range(width):
                    value = x[i, c] if k == 0 else y[i, c] if k == 1 else z[i, c]
                    grad_value = weight * grad[i, c] + grad_score * a[k, c]
                    grad_channels[k, i, c] = grad_value if value > 0 else float32(0)
                    grad_a[block, k, c] += grad_score * _relu(value)
