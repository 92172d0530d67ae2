"""Numba decorators for parallel kernels, with a disk cache that all processes share.

The cache tracks only the file that defines a kernel. After editing its imports, run `make clean`.
"""

from collections.abc import Callable
from functools import cache, wraps

import numba

from gfsbench.utils.jit import compile_cached

Kernel = Callable[..., None]

# Sums may be reordered and fused. The `nnan` and `ninf` flags stay off, so that a diverged run
# propagates NaN to its loss.
_OPTIONS = {"fastmath": {"contract", "reassoc", "nsz", "arcp"}, "error_model": "numpy"}

jit_kernel = compile_cached(parallel=True, **_OPTIONS)
jit_inline = numba.njit(forceinline=True, **_OPTIONS)


def specialize_kernel(template: Callable[..., Kernel]) -> Callable[..., Kernel]:
    """Compile the function that `template(*sizes)` returns, once for each value of `sizes`."""

    @cache
    @wraps(template)
    def compile_variant(*sizes: int) -> Kernel:
        function = template(*sizes)
        # Numba derives symbol and cache file names from it, so each variant needs a unique one.
        function.__qualname__ = "_".join([template.__name__, *map(str, sizes)])
        return jit_kernel(function)

    return compile_variant
