"""Launch of Triton kernels."""

from typing import Any

import torch
from torch import Tensor


def launch_kernel(kernel: Any, grid: tuple[int, ...], *arguments: Any, **constants: Any) -> None:
    """Queue `kernel` on the current stream of its first argument's device, without waiting.

    Output tensors must be contiguous. Input tensors are copied if they are not.
    """
    if 0 in grid:
        return
    contiguous = [x.contiguous() if isinstance(x, Tensor) else x for x in arguments]
    with torch.cuda.device_of(arguments[0]):  # Triton launches on the current device
        kernel[grid](*contiguous, enable_fp_fusion=True, **constants)
