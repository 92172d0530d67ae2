"""A subprocess of test_processor, whose environment variables emulate another processor.

Prints the kernels' maximum error against the reference, and those that compile to NEON.
"""

import json
import re
import sys

import numpy as np
import torch
from llvmlite import binding
from numba.core.dispatcher import Dispatcher

from gfsbench.config.settings import make_settings
from gfsbench.models.network import build_network
from gfsbench.ops import dense
from gfsbench.ops.cpu import processor
from gfsbench.ops.cpu.kernels import dense as dense_kernels
from gfsbench.ops.cpu.kernels import sparse as sparse_kernels
from tests.graphs import make_graph, make_hub_dataset, prepare_network

WIDTH, HEAD_COUNT = 72, 2


def compute_gradients(model, backend):
    dataset = make_hub_dataset()
    shape = {"hidden": WIDTH, "heads": HEAD_COUNT, "dropout": 0.0}
    settings = make_settings({"dataset": "awkward", "model": model} | shape)
    torch.manual_seed(0)
    network = build_network(settings, np.arange(6), np.arange(0), output_count=3)
    graph = make_graph(dataset.adjacency, backend)
    (batches,) = prepare_network(network, graph, dataset.features).load(np.arange(30))
    network(batches).square().mean().backward()
    return torch.cat([weight.grad.flatten() for weight in network.parameters()])


def emit_aarch64_assembly(kernel):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine()
    module = binding.parse_assembly(kernel.inspect_llvm(kernel.signatures[0]))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for function in module.functions:
        if function.name == "NRT_decref" and not function.is_declaration:
            function.linkage = "available_externally"  # Numba's runtime, lowered for x86
    return machine.emit_assembly(module)


def get_compiled_kernels():
    kernels = vars(sparse_kernels) | vars(dense_kernels)
    kernels["spmm_sddmm"] = sparse_kernels.compile_spmm_sddmm(WIDTH, HEAD_COUNT)
    kernels["softmax"] = sparse_kernels.compile_softmax(HEAD_COUNT)
    dispatchers = {name: k for name, k in kernels.items() if isinstance(k, Dispatcher)}
    return {n: k for n, k in dispatchers.items() if k.signatures and "parallel" in k.targetoptions}


if __name__ == "__main__":
    torch.backends.mkldnn.enabled = False
    actual = [compute_gradients(model, "numba") for model in ("gcn", "gt")]
    dense._has_cpu_kernel = lambda x: False
    expected = [compute_gradients(model, "portable") for model in ("gcn", "gt")]
    report = {
        "lanes": processor.LANE_COUNT,
        "onednn": processor.USES_ONEDNN,
        "error": float((torch.cat(actual) - torch.cat(expected)).abs().max()),
    }
    if "aarch64" in sys.argv:
        report["neon"] = [
            name
            for name, kernel in get_compiled_kernels().items()
            if re.search(r"\bf\w+\s+v\d+\.[24]s", emit_aarch64_assembly(kernel))
        ]
    print(json.dumps(report))
