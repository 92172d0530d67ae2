"""CPU capabilities. Kernels are selected by these and by shapes, never by timings, so that a seed
always gives the same scores.
"""

import os
import platform

import torch
from llvmlite import binding
from numba import config


def _get_cpu_features() -> set[str]:
    """Return the instruction set extensions that Numba compiles for."""
    flags = config.CPU_FEATURES
    if flags is None and binding.get_process_triple().startswith("x86_64"):
        flags = binding.get_host_cpu_features().flatten()
    return {feature[1:] for feature in (flags or "").split(",") if feature.startswith("+")}


def get_vector_registers(features: set[str]) -> tuple[int, int]:
    """Return (float32 lanes per vector register, register count) for the CPU `features`."""
    if "avx512f" in features:
        return 16, 32
    if "avx" in features:
        return 8, 16
    return 4, 16  # SSE; NEON has as many lanes, and more registers


def should_use_onednn(name: str, capability: str) -> bool:
    """Return whether oneDNN's float32 matmul is faster than MKL's, which torch uses.

    On AMD processors MKL is limited to AVX2, so oneDNN with AVX-512 is up to twice as fast.
    Elsewhere MKL is at least as fast, and under AVX2 oneDNN is 3 to 10 times slower on some shapes.
    """
    max_isa = os.environ.get("ONEDNN_MAX_CPU_ISA", "ALL").upper()
    may_use_avx512 = capability == "AVX512" and max_isa.startswith(("ALL", "DEFAULT", "AVX512"))
    return name.startswith("znver") and may_use_avx512 and torch.backends.mkldnn.is_available()


NAME = binding.get_host_cpu_name()  # LLVM's, such as znver3 or skylake
CAPABILITY = torch.backends.cpu.get_cpu_capability()
LANE_COUNT, REGISTER_COUNT = get_vector_registers(_get_cpu_features())
USES_ONEDNN = should_use_onednn(NAME, CAPABILITY)


def get_description() -> str:
    """Return the processor's name, architecture and instruction set."""
    return f"{NAME} ({platform.machine()}, {CAPABILITY})"
