"""The data of `gfsbench doctor`: versions, each device's kernels, and their speed."""

import platform
import statistics
import time
from collections.abc import Callable
from importlib import metadata
from typing import Any

import torch
from torch import Tensor, nn

from gfsbench import __version__
from gfsbench.ops import dense
from gfsbench.ops.cpu import processor
from gfsbench.ops.device import configure_runtime, get_total_memory, resolve_precision
from gfsbench.ops.gpu import check, check_cache
from gfsbench.ops.gpu.comparisons import make_sample_matrix
from gfsbench.ops.graph import select_hop_type
from gfsbench.ops.hop import Hop
from gfsbench.ops.reference import dense as reference

NODE_COUNT, DEGREE, WIDTH, HEAD_COUNT = 10_000, 20, 128, 4
WORKLOAD = (
    f"{NODE_COUNT:,} nodes of about {DEGREE} edges, one hub, width {WIDTH} and {HEAD_COUNT} heads"
)
CHECK_ERROR_KEY = "Check stopped by"  # a key of `describe_device`, if the device is unusable
_REPEAT_COUNT = 7


def list_devices() -> list[torch.device]:
    """Return the CPU and each visible CUDA or ROCm GPU."""
    gpu_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [torch.device("cpu"), *(torch.device("cuda", index) for index in range(gpu_count))]


def get_versions() -> dict[str, str]:
    """Return the versions of gfsbench, Python and the numerical libraries, by name."""
    return {
        "gfsbench": __version__,
        "Python": platform.python_version(),
        "System": platform.platform(),
        "NumPy": metadata.version("numpy"),
        "Numba": metadata.version("numba"),
        **check_cache.get_software_versions(),
    }


def describe_device(device: torch.device) -> dict[str, str]:
    """Return the properties of `device` and the kernels that it uses. A GPU is checked again."""
    memory = f"{get_total_memory(device) / 1e9:.1f} GB"
    if device.type == "cpu":
        return {
            "Processor": processor.get_description(),
            "Memory": memory,
            "Kernels": f"Numba, with {processor.LANE_COUNT} lanes",
            "Matrix products": "oneDNN if large, else torch" if processor.USES_ONEDNN else "torch",
        }
    properties = torch.cuda.get_device_properties(device)
    description = {
        "GPU": f"{properties.name} (sm_{properties.major}{properties.minor})",
        "Memory": memory,
        "Default precision": resolve_precision(None, device),
    }
    check.reset_checks(device)
    try:
        kernel_failure = check.check_kernels(device)
        replay_failure = check.check_replay(device)
    except RuntimeError as error:  # the GPU is busy or full, or a capture has failed
        description[CHECK_ERROR_KEY] = f"{type(error).__name__}: {error}"
        return description
    description["Kernels"] = (
        f"torch ({kernel_failure})" if kernel_failure else "Triton (passed the check)"
    )
    description["CUDA graphs"] = (
        f"off ({replay_failure})" if replay_failure else "on (passed the check)"
    )
    return description


def time_operations(device: torch.device, thread_count: int) -> dict[str, tuple[float, float]]:
    """Return each operation's forward and backward seconds: (selected kernels, reference)."""
    matrix = make_sample_matrix(NODE_COUNT, DEGREE)
    selected = _make_operations(select_hop_type(device)(matrix, device), dense)
    baseline = _make_operations(Hop(matrix, device), reference)
    x = torch.randn(NODE_COUNT, WIDTH, device=device, requires_grad=True)
    with configure_runtime(thread_count, "float32"):
        return {
            name: (_time_operation(selected[name], x), _time_operation(baseline[name], x))
            for name in selected
        }


def _make_operations(hop: Hop, dense_operations: Any) -> dict[str, Callable[[Tensor], Tensor]]:
    norm = nn.LayerNorm(WIDTH, device=hop.device)
    return {
        "Sparse sum": hop.sum,
        "Attention": lambda x: hop.sum(x, hop.softmax(hop.pair_dots(x, x, HEAD_COUNT) / WIDTH)),
        "Dropout and GELU": lambda x: dense_operations.dropout_gelu(x, 0.2),
        "Residual and LayerNorm": lambda x: dense_operations.add_norm(x, x, 0.2, norm, 0)[1],
    }


def _time_operation(operation: Callable[[Tensor], Tensor], x: Tensor) -> float:
    """Return the median seconds, which excludes the compilation in the first call."""
    direction = torch.ones_like(x)
    times = []
    for _ in range(_REPEAT_COUNT):
        start = time.perf_counter()
        torch.autograd.grad(operation(x), x, direction)
        torch.get_device_module(x.device).synchronize(x.device)
        times.append(time.perf_counter() - start)
    return statistics.median(times)
