"""Results of the GPU checks, cached on disk by GPU, software versions and kernel source."""

import ctypes
import json
import sys
import textwrap
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import torch

from gfsbench.ops.device import is_resource_error
from gfsbench.ops.streams import CaptureError
from gfsbench.utils.console import log_info
from gfsbench.utils.storage import compute_hash, get_data_directory, write_json

_failures: dict[tuple[torch.device, str], str | None] = {}  # by device and check name


def run_cached_check(
    name: str, device: torch.device, comparison: Callable[[], None], fallback: str
) -> str | None:
    """Run `comparison` on `device`, unless its result is cached.

    Args:
        name: What is checked. It is the cache key.
        comparison: Raises if the check fails.
        fallback: What replaces a failed path. Each process logs it once.

    Returns:
        None if the check passed, else its error in one line.

    Raises:
        CaptureError: A capture failed. The failure is cached for the next process.
        Exception: The GPU is full or busy. Nothing is cached, and no fallback is used.
    """
    if (device, name) not in _failures:
        path = _get_cache_directory(device) / f"{compute_hash(name)}.json"
        failure = _failures[device, name] = _load_or_run_check(path, device, comparison)
        if failure:
            log_info(f"{name} failed the check on {device} ({failure}). {fallback}.")
    return _failures[device, name]


def clear_results(device: torch.device) -> None:
    """Delete the cached results of `device`."""
    for path in _get_cache_directory(device).glob("*.json"):
        path.unlink(missing_ok=True)
    _failures.clear()


def get_gpu_id(device: torch.device) -> str:
    """Return the name and UUID of `device`."""
    properties = torch.cuda.get_device_properties(device)
    return f"{properties.name} {properties.uuid}"


def get_software_versions() -> dict[str, str]:
    """Return the versions of torch, Triton and CUDA, by name."""
    return {
        "torch": str(torch.__version__),
        "Triton": _get_triton_version(),
        "CUDA of torch": torch.version.cuda or "none",
        "CUDA of the driver": _get_driver_version(),
    }


def _load_or_run_check(
    path: Path, device: torch.device, comparison: Callable[[], None]
) -> str | None:
    with suppress(FileNotFoundError, ValueError):  # a truncated file is a cache miss
        return json.loads(path.read_bytes())["failure"]
    error = _run_comparison(comparison, device)
    failure = None if error is None else textwrap.shorten(f"{type(error).__name__}: {error}", 400)
    write_json(path, {"failure": failure})
    if isinstance(error, CaptureError):
        raise error
    return failure


def _run_comparison(comparison: Callable[[], None], device: torch.device) -> Exception | None:
    """Return the error that `comparison` raises, or None. Resource errors propagate."""
    torch.zeros(1, device=device).cpu()  # raises any pending error of earlier kernels
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
    ):
        try:
            comparison()
        except Exception as error:
            if is_resource_error(error):
                raise
            return error
    return None


def _get_cache_directory(device: torch.device) -> Path:
    key = compute_hash(get_gpu_id(device), get_software_versions(), _hash_ops_source())
    return get_data_directory() / "checks" / key


@cache
def _hash_ops_source() -> str:
    paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    return compute_hash([path.read_text(encoding="utf-8") for path in paths])


def _get_triton_version() -> str:
    """Return the version of whichever distribution provides the module `triton`."""
    for name in ("triton", "pytorch-triton", "triton-windows"):
        for distribution in metadata.distributions(name=name):
            return distribution.version
    return "none"


def _get_driver_version() -> str:
    if not (torch.version.cuda and torch.cuda.is_available()):
        return "none"
    driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    version = ctypes.c_int()  # 1000·major + 10·minor
    driver.cuDriverGetVersion(ctypes.byref(version))
    return f"{version.value // 1000}.{version.value % 1000 // 10}"
