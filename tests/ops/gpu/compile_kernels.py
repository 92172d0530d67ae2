"""Compile for absent GPUs: `python compile_kernels.py 80 90` prints each kernel's name.

This detects errors that the interpreter accepts. Each launch is compiled, but not executed.
"""

import sys
from types import SimpleNamespace

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import JITFunction, driver

from gfsbench.ops.gpu import check, comparisons


def compile_only(kernel, grid):
    def compile_kernel(*arguments, **constants):
        assembly = kernel.warmup(*arguments, grid=grid, **constants).asm
        assert assembly["cubin"]
        assert f".target sm_{capability}" in assembly["ptx"]
        assert "tt.atomic" not in assembly["ttir"]
        print(f"sm_{capability}", kernel.__name__)

    return compile_kernel


def run_forward_and_backward():
    hop_type, dense = check.load_triton_kernels()
    hop = hop_type(comparisons.make_sample_matrix(200), torch.device("cpu"))
    z = dense.dropout_gelu(torch.ones(200, 72, dtype=torch.bfloat16, requires_grad=True), 0.2)
    scores = hop.pair_dots(z, z, 3) + hop.pair_sums(z[:, :3], z[:, :3])
    _, out = dense.add_norm(z, hop.sum(z, hop.softmax(scores)), 0.2, torch.nn.LayerNorm(72), 0)
    out.sum().backward()


absent_gpu = SimpleNamespace(
    get_current_device=lambda: capability,  # Triton keeps its kernels by device
    get_current_stream=lambda device: 0,
    get_current_target=lambda: GPUTarget("cuda", capability, 32),
)
driver.set_active(absent_gpu)
JITFunction.__getitem__ = compile_only
for argument in sys.argv[1:]:
    capability = int(argument)
    run_forward_and_backward()
