"""The first-use check, which decides whether a GPU uses the Triton kernels and CUDA graphs.

Each must match the reference implementation on a device before a fit uses it there. Triton
compiles a separate variant of a kernel for each width, head count and dtype, so each variant is
also checked on first use, and falls back to the reference implementation separately.

A first call may run a check, so it must not occur during a CUDA graph capture. A fit reaches all
its variants in its first, eager epoch.
"""

from collections.abc import Callable
from functools import cache, cached_property
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gfsbench.ops.gpu import check_cache, comparisons
from gfsbench.ops.hop import Hop
from gfsbench.ops.reference import dense as reference

_MIN_CAPABILITY = (8, 0)  # Ampere, the oldest architecture that Triton supports


class Implementation(NamedTuple):
    """The graph operations and the dense operations of one back end."""

    hop_type: type[Hop]
    dense: Any  # has the dropout functions and `add_norm` of `reference.dense`


REFERENCE = Implementation(Hop, reference)


def select_implementation(device: torch.device) -> Implementation:
    """Return the checked Triton kernels if they pass on `device`, else `REFERENCE`."""
    return _select_implementation(_resolve_index(device))


def can_replay(device: torch.device) -> bool:
    """Return whether epochs may be replayed as CUDA graphs on `device`.

    Raises:
        CaptureError: The check's capture failed, so this process cannot use the GPU again.
    """
    return device.type == "cuda" and check_replay(device) is None


def check_kernels(device: torch.device) -> str | None:
    """Return why the Triton kernels are not used on `device`, or None if they are."""
    return check_triton_support(device) or check_cache.run_cached_check(
        "The Triton kernels",
        _resolve_index(device),
        lambda: comparisons.compare_kernels(device, *load_triton_kernels()),
        fallback="Fits use torch's operations; see `gfsbench doctor`",
    )


def check_replay(device: torch.device) -> str | None:
    """Return why CUDA graphs are not used on `device`, or None if they may be."""
    implementation = select_implementation(device)
    return check_cache.run_cached_check(
        "CUDA graphs",
        _resolve_index(device),
        lambda: comparisons.compare_replay(device, *implementation),
        fallback="Epochs run eagerly; see `gfsbench doctor`",
    )


def check_triton_support(device: torch.device) -> str | None:
    """Return why Triton cannot run on `device`, or None. This does not import Triton."""
    if device.type != "cuda" or not torch.version.cuda:
        return "not an NVIDIA GPU"
    if torch.cuda.get_device_capability(device) < _MIN_CAPABILITY:
        return "Triton needs compute capability 8.0"
    return None if find_spec("triton") else "Triton is not installed"


def reset_checks(device: torch.device) -> None:
    """Discard the cached results of `device`, so that its checks run again."""
    check_cache.clear_results(device)
    _select_implementation.cache_clear()


def load_triton_kernels() -> Implementation:
    """Import Triton, and return the kernels without any check."""
    from gfsbench.ops.gpu import dense, hop

    return Implementation(hop.GpuHop, dense)


def load_checked_kernels() -> Implementation:
    """Import Triton, and return the kernels with a first-use check of each variant."""
    kernels = load_triton_kernels()
    hop_type = type("CheckedGpuHop", (_CheckedHop, kernels.hop_type), {})
    return Implementation(hop_type, _CheckedDense(kernels.dense))


@cache
def _select_implementation(device: torch.device) -> Implementation:
    return REFERENCE if check_kernels(device) else load_checked_kernels()


def _resolve_index(device: torch.device) -> torch.device:
    if device.type == "cuda" and device.index is None:
        return torch.device("cuda", torch.cuda.current_device())
    return device


class _CheckedHop(Hop):
    """A mixin for `GpuHop`, which cannot be imported without Triton."""

    def _sum(self, x: Tensor, weights: Tensor) -> Tensor:
        variant = {"width": x.shape[1], "head_count": weights.shape[1], "dtype": x.dtype}
        if self._is_valid(comparisons.compare_sum, x.device, **variant):
            return super()._sum(x, weights)
        return self._reference.sum(x, weights)

    def _pair_sums(self, target: Tensor, source: Tensor) -> Tensor:
        if self._is_valid(comparisons.compare_pair_sums, target.device, head_count=target.shape[1]):
            return super()._pair_sums(target, source)
        return self._reference.pair_sums(target, source)

    def _pair_dots(self, target: Tensor, source: Tensor, heads: int) -> Tensor:
        sizes = {"width": target.shape[1], "head_count": heads}
        dtypes = {"target_dtype": target.dtype, "source_dtype": source.dtype}
        if self._is_valid(comparisons.compare_pair_dots, target.device, **sizes, **dtypes):
            return super()._pair_dots(target, source, heads)
        return self._reference.pair_dots(target, source, heads)

    def _softmax(self, scores: Tensor) -> Tensor:
        if self._is_valid(comparisons.compare_softmax, scores.device, head_count=scores.shape[1]):
            return super()._softmax(scores)
        return self._reference.softmax(scores)

    def _is_valid(self, comparison: Callable, device: torch.device, **variant: Any) -> bool:
        return _is_valid_variant(comparison, self._unchecked_type, device, **variant)

    @cached_property
    def _unchecked_type(self) -> type[Hop]:
        return load_triton_kernels().hop_type

    @cached_property
    def _reference(self) -> Hop:
        return Hop(self.matrix, self.device)


class _CheckedDense:
    """The functions of `reference.dense`, run by `kernels` for each variant that passes."""

    def __init__(self, kernels: ModuleType) -> None:
        self._kernels = kernels

    def dropout(self, x: Tensor, rate: float) -> Tensor:
        return self._apply_dropout("dropout", x, rate)

    def dropout_gelu(self, x: Tensor, rate: float) -> Tensor:
        return self._apply_dropout("dropout_gelu", x, rate)

    def relu_dropout(self, x: Tensor, rate: float) -> Tensor:
        return self._apply_dropout("relu_dropout", x, rate)

    def add_norm(
        self,
        h: Tensor,
        update: Tensor | None,
        rate: float,
        norm: nn.LayerNorm,
        residual_row_count: int,
    ) -> tuple[Tensor, Tensor]:
        has_kernel = h.shape[1] <= self._kernels.MAX_NORM_WIDTH and _is_valid_variant(
            comparisons.compare_add_norm,
            self._kernels,
            h.device,
            width=h.shape[1],
            h_dtype=h.dtype,
            update_dtype=None if update is None else update.dtype,
            has_dropout=rate > 0,
            is_autocast=torch.is_autocast_enabled(h.device.type),
        )
        dense = self._kernels if has_kernel else reference
        return dense.add_norm(h, update, rate, norm, residual_row_count)

    def _apply_dropout(self, name: str, x: Tensor, rate: float) -> Tensor:
        # Triton specializes these elementwise kernels only on whether 16 divides the size.
        width = 64 if x.numel() % 16 == 0 else 71
        variant = {"name": name, "width": width, "dtype": x.dtype}
        has_kernel = rate > 0 and _is_valid_variant(
            comparisons.compare_dropout, self._kernels, x.device, **variant
        )
        dense = self._kernels if has_kernel else reference
        return getattr(dense, name)(x, rate)


def _is_valid_variant(
    comparison: Callable, kernels: object, device: torch.device, **variant: Any
) -> bool:
    """Return whether `comparison(kernels, device, **variant)` passes. The result is cached."""
    operation = comparison.__name__.removeprefix("compare_")
    arguments = ", ".join(f"{name}={value}" for name, value in variant.items())
    failure = check_cache.run_cached_check(
        f"The Triton kernel {operation}({arguments})",
        device,
        lambda: comparison(kernels, device, **variant),
        fallback="torch's operations replace it",
    )
    return failure is None
