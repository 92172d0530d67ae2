"""The base class of the custom autograd functions, and tensor conversion for CPU kernels."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor


class _NoContext:
    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Discard `tensors`, because no backward pass follows."""


class Function(torch.autograd.Function):
    """An autograd function that is called through `run`."""

    @classmethod
    def run(cls, *args: Any) -> Any:
        """Call `apply`, or `forward` if gradients are disabled, to avoid autograd's overhead."""
        return cls.apply(*args) if torch.is_grad_enabled() else cls.forward(_NoContext(), *args)


def to_numpy(x: Tensor) -> NDArray:
    """Return the CPU tensor `x` as a C-contiguous array, without a copy if possible."""
    return x.contiguous().numpy(force=True)
