"""`configure_runtime` restores the state of the calling process."""

import json
import shutil
import subprocess
import sys
from unittest.mock import Mock

import numba
import pytest
import torch

import gfsbench
from gfsbench.ops import device
from tests.released.test_released import ARCHIVE

# The flags cannot be reset, so each case runs in a forked process.
PRECISION_PROGRAM = """
import json, multiprocessing, sys
import torch
from gfsbench.ops.precision import set_float32_precision

backends = torch.backends
GETTERS = [
    *(f"backends.{name}.fp32_precision" for name in ("cuda.matmul", "mkldnn.matmul", "cudnn.conv")),
    *(f"backends.{name}.allow_tf32" for name in ("cuda.matmul", "cudnn")),
    "torch.get_float32_matmul_precision()",
]

def read_flag(getter):
    try:
        return eval(getter)
    except RuntimeError:
        return "raises"

def run_case(statement, use_tf32, has_gpu):
    torch.cuda.is_initialized = lambda: has_gpu
    exec(statement)
    flags = {"before": list(map(read_flag, GETTERS))}
    with set_float32_precision(use_tf32=use_tf32):
        flags["inside"] = list(map(read_flag, GETTERS))
    flags["after"] = list(map(read_flag, GETTERS))
    backends.fp32_precision = "ieee"
    flags["inherited"] = list(map(read_flag, GETTERS[:3]))
    return flags

with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
    print(json.dumps(pool.starmap(run_case, json.loads(sys.argv[1]), chunksize=1)))
"""
USER_STATEMENTS = [
    "pass",
    "backends.fp32_precision = 'tf32'",
    "backends.fp32_precision = 'ieee'",
    "backends.cuda.matmul.fp32_precision = 'tf32'",
    "backends.cudnn.conv.fp32_precision = 'ieee'",
    "backends.mkldnn.matmul.fp32_precision = 'bf16'",
    "torch.set_float32_matmul_precision('medium')",
    "backends.cuda.matmul.allow_tf32 = True; backends.cudnn.allow_tf32 = False",
]
MODES = [(False, False), (False, True), (True, True)]  # (use_tf32, has_gpu)
CASES = [(statement, *mode) for statement in USER_STATEMENTS for mode in MODES]


@pytest.fixture(scope="module")
def flags_by_case():
    if not hasattr(torch.backends, "fp32_precision") or sys.platform != "linux":
        pytest.skip("needs fork, and the fp32_precision flags of torch 2.9")
    output = subprocess.check_output([sys.executable, "-c", PRECISION_PROGRAM, json.dumps(CASES)])
    return dict(zip(CASES, json.loads(output), strict=True))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_set_float32_precision_overrides_and_restores_user_flags(flags_by_case, case):
    _, use_tf32, has_gpu = case
    flags = flags_by_case[case]
    gpu_precision, legacy_precision = ("tf32", "high") if use_tf32 else ("ieee", "highest")
    expected = [gpu_precision, "ieee", gpu_precision, use_tf32, use_tf32, legacy_precision]
    if not has_gpu:  # cuDNN's flags are unchanged
        expected[2], expected[4] = flags["before"][2], flags["before"][4]
    assert flags["inside"] == expected
    assert flags["after"] == flags["before"]


def test_set_float32_precision_keeps_inheritance_from_global_flag(flags_by_case):
    for mode in MODES:
        assert flags_by_case[USER_STATEMENTS[1], *mode]["inherited"] == ["ieee"] * 3


def test_configure_runtime_uses_legacy_flags_without_fp32_precision(monkeypatch):
    legacy_backends = Mock(spec=["cudnn"], cudnn=Mock(allow_tf32=False))
    matmul_precisions = []
    monkeypatch.setattr(torch, "backends", legacy_backends)
    monkeypatch.setattr(torch, "get_float32_matmul_precision", lambda: "medium")
    monkeypatch.setattr(torch, "set_float32_matmul_precision", matmul_precisions.append)
    with device.configure_runtime(1, "tf32"):
        assert legacy_backends.cudnn.allow_tf32 is True
    assert legacy_backends.cudnn.allow_tf32 is False
    assert matmul_precisions == ["high", "medium"]


def test_configure_runtime_restores_thread_counts_and_denormal_mode():
    thread_counts = torch.get_num_threads(), numba.get_num_threads()
    with device.configure_runtime(1, "float32"):
        with device.configure_runtime(2, "float32"):
            pass
        assert (torch.tensor(1e-30) * 1e-10).item() == 0
    assert (torch.tensor(1e-30) * 1e-10).item() > 0
    assert (torch.get_num_threads(), numba.get_num_threads()) == thread_counts


def test_predict_leaves_allocator_of_user_process_unchanged(monkeypatch):
    monkeypatch.setattr(device, "_GLIBC", glibc := Mock())
    shutil.unpack_archive(ARCHIVE, filter="data")
    assert len(gfsbench.load_model("models/gcn").predict("next-month")) == 30
    assert glibc.mallopt.call_count == 0
    with device.configure_runtime(1, "float32", layer_size=100):
        assert glibc.mallopt.call_count == 3
