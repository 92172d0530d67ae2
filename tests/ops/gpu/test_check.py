"""The first-use check of the kernels and of CUDA graphs."""

import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from gfsbench.ops import streams
from gfsbench.ops.gpu import check, check_cache, comparisons
from gfsbench.ops.graph import Graph
from gfsbench.ops.reference import dense as reference
from tests.graphs import make_hub_dataset, needs_gpu

CPU = torch.device("cpu")


def clear_process_caches():
    check._select_implementation.cache_clear()
    check_cache._failures.clear()


@pytest.fixture(autouse=True)
def empty_process_caches():
    clear_process_caches()
    yield
    clear_process_caches()


@pytest.fixture
def fake_gpu(monkeypatch):
    monkeypatch.setattr(check, "check_triton_support", lambda device: None)
    monkeypatch.setattr(check_cache, "get_gpu_id", lambda device: "fake GPU")


@pytest.fixture
def small_check(monkeypatch, fake_gpu, short_chunks):
    monkeypatch.setattr(comparisons, "NODE_COUNT", 7)


@pytest.mark.usefixtures("small_check")
def test_select_implementation_checks_once_and_preserves_random_state(
    kernels, device, monkeypatch, capsys
):
    with torch.random.fork_rng():
        next_draw = torch.rand(3, device=device)
    with torch.no_grad(), torch.autocast(device.type):
        assert issubclass(check.select_implementation(device).hop_type, kernels.hop_type)
    assert torch.equal(torch.rand(3, device=device), next_draw)
    assert not capsys.readouterr().err

    clear_process_caches()
    monkeypatch.setattr(
        comparisons, "compare_kernels", lambda *arguments: pytest.fail("checked again")
    )
    assert issubclass(check.select_implementation(device).hop_type, kernels.hop_type)


@pytest.mark.usefixtures("small_check")
def test_select_implementation_rejects_faulty_kernel_and_logs_once(
    kernels, device, monkeypatch, capsys
):
    from gfsbench.ops.gpu.kernels import sparse

    correct_kernel = sparse.compute_weighted_sum

    class KernelWithoutFirstEdge:
        def __getitem__(self, grid):
            def run(table, *arguments, **constants):
                table = table.clone()
                table[0, 0] += 1
                correct_kernel[grid](table, *arguments, **constants)

            return run

    monkeypatch.setattr(sparse, "compute_weighted_sum", KernelWithoutFirstEdge())
    assert (
        check.select_implementation(device)
        == check.select_implementation(device)
        == check.REFERENCE
    )
    assert capsys.readouterr().err.count("MismatchError") == 1

    monkeypatch.setattr(sparse, "compute_weighted_sum", correct_kernel)
    clear_process_caches()
    assert check.select_implementation(device) == check.REFERENCE
    assert "MismatchError" in capsys.readouterr().err


@pytest.mark.usefixtures("small_check")
def test_checked_kernels_fall_back_only_for_faulty_width(kernels, device, monkeypatch, capsys):
    from gfsbench.ops.gpu import dense, hop

    checked = check.load_checked_kernels()

    def fail_at_width_five(launch):
        def run(kernel, grid, *arguments, **constants):
            if 5 in (constants.get("DEPTH"), constants.get("WIDTH")):
                arguments = [x + 0 if isinstance(x, torch.Tensor) else x for x in arguments]
            launch(kernel, grid, *arguments, **constants)  # which then writes to copies

        return run

    for module in (dense, hop):
        monkeypatch.setattr(module, "launch_kernel", fail_at_width_five(module.launch_kernel))
    matrix = comparisons.make_sample_matrix(6)
    sums = checked.hop_type(matrix, device).sum
    for width in (5, 4, 5):
        x, norm = torch.randn(6, width, device=device), torch.nn.LayerNorm(width, device=device)
        torch.testing.assert_close(sums(x).cpu(), torch.from_numpy(matrix @ x.cpu().numpy()))
        torch.testing.assert_close(checked.dense.add_norm(x, x, 0.0, norm, 0)[1], norm(2 * x))
    log = capsys.readouterr().err
    assert log.count("MismatchError") == log.count("width=5") == 2


@pytest.mark.usefixtures("small_check", "kernels")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_checked_kernels_accept_correct_variants_without_changing_masks(device, dtype, capsys):
    checked = check.load_checked_kernels()
    hop = checked.hop_type(comparisons.make_sample_matrix(4), device)
    x, norm = torch.randn(4, 6).to(device, dtype), torch.nn.LayerNorm(6, device=device)

    def run_layer():
        torch.manual_seed(0)
        with torch.autocast(device.type, torch.bfloat16, enabled=dtype is torch.bfloat16):
            h, z = checked.dense.add_norm(checked.dense.dropout_gelu(x, 0.2), None, 0.0, norm, 4)
            scores = hop.pair_dots(z, z, 2) + hop.pair_sums(z[:, :2], z[:, 2:4])
            return checked.dense.add_norm(h, hop.sum(z, hop.softmax(scores)), 0.2, norm, 4)[1]

    assert torch.equal(run_layer(), run_layer())  # only the first call runs the comparisons
    assert not capsys.readouterr().err


@pytest.mark.usefixtures("fake_gpu")
def test_run_cached_check_reruns_after_truncated_cache_file(data_directory):
    assert check_cache.run_cached_check("Division", CPU, lambda: None, "None") is None
    (path,) = data_directory.glob("checks/*/*.json")
    path.write_bytes(path.read_bytes()[:5])
    clear_process_caches()
    assert "ZeroDivisionError" in check_cache.run_cached_check(
        "Division", CPU, lambda: 1 / 0, "None"
    )


def make_faulty_operations(name, change):
    """Return the reference operations, with `change` applied to the result of `name`."""
    names = "dropout", "dropout_gelu", "relu_dropout", "add_norm"
    path = SimpleNamespace(**{name: getattr(reference, name) for name in names})
    setattr(path, name, lambda *arguments: change(getattr(reference, name)(*arguments)))
    return path


@pytest.mark.parametrize(
    ("name", "change", "expected_subject"),
    [
        ("dropout", lambda x: x * 0.7, "dropout scale"),
        ("dropout", lambda x: x[:1].expand(x.shape).sort().values, "dropout frequency"),
        ("dropout_gelu", lambda x: x * torch.nan, "dropout_gelu"),
        ("dropout_gelu", lambda x: 1.001 * x - 0.001 * x.detach(), "dropout_gelu"),
    ],
    ids=["not rescaled", "the same mask twice", "NaN", "only the gradient"],
)
def test_compare_dropout_detects_faulty_kernel(name, change, expected_subject):
    with pytest.raises(comparisons.MismatchError) as raised:
        comparisons.compare_dropout(
            make_faulty_operations(name, change), CPU, name, 72, torch.float32
        )
    assert raised.value.subject == expected_subject


@pytest.mark.usefixtures("fake_gpu")
def test_check_kernels_caches_failure_until_version_changes(monkeypatch):
    errors = [RuntimeError("no C compiler"), ImportError("no module")]

    def raise_error():
        raise errors.pop(0)

    monkeypatch.setattr(check, "load_triton_kernels", raise_error)
    for _ in range(2):
        assert check.check_kernels(CPU) == "RuntimeError: no C compiler"
        assert check.select_implementation(CPU) == check.REFERENCE
        clear_process_caches()
    monkeypatch.setattr(torch, "__version__", "99")
    assert check.check_kernels(CPU) == "ImportError: no module"


def make_capture_error(cause):
    error = streams.CaptureError("operation failed due to a previous error during capture")
    error.__cause__ = cause
    return error


@pytest.mark.usefixtures("fake_gpu")
@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        MemoryError(),
        RuntimeError("Triton Error [CUDA]: out of memory"),
        getattr(torch, "AcceleratorError", RuntimeError)("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable"),
        OSError(28, "No space left on device"),
        make_capture_error(RuntimeError("CUDA error: out of memory")),
    ],
    ids=repr,
)
def test_select_implementation_neither_caches_nor_falls_back_on_resource_error(
    kernels, monkeypatch, data_directory, error
):
    monkeypatch.setattr(comparisons, "compare_kernels", Mock(side_effect=[error, None]))
    with pytest.raises(type(error)):
        check.select_implementation(CPU)
    assert list(data_directory.glob("checks/*/*")) == []
    assert issubclass(check.select_implementation(CPU).hop_type, kernels.hop_type)


@pytest.fixture
def without_kernels(monkeypatch, small_check):
    monkeypatch.setattr(check, "check_triton_support", lambda device: "Triton is not installed")


@pytest.mark.usefixtures("without_kernels")
def test_check_replay_rejects_repeated_masks(monkeypatch, capsys):
    before = torch.get_rng_state()
    assert check.check_replay(CPU) is None
    assert torch.equal(torch.get_rng_state(), before)

    def capture_frozen_masks(stream, step):
        def replay():
            with torch.random.fork_rng(devices=[]):
                step()

        return replay

    monkeypatch.setattr(streams.Stream, "capture", capture_frozen_masks)
    check.reset_checks(CPU)
    assert check.check_replay(CPU).startswith("MismatchError")
    assert "MismatchError" in capsys.readouterr().err


@pytest.mark.usefixtures("without_kernels")
def test_check_replay_raises_capture_error_once_and_caches_it(monkeypatch):
    def raise_error(stream, step):
        raise streams.CaptureError("not permitted")

    monkeypatch.setattr(streams.Stream, "capture", raise_error)
    with pytest.raises(streams.CaptureError):
        check.check_replay(CPU)
    assert check.check_replay(CPU) == "CaptureError: not permitted"


def test_unsupported_gpu_uses_reference_backend(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "12.8")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (7, 5))
    assert check.select_implementation(torch.device("cuda:0")) == check.REFERENCE
    assert "8.0" in check.check_kernels(torch.device("cuda:0"))


def test_cpu_operations_do_not_import_triton():
    program = """
import sys, torch
from gfsbench.ops import dense, diagnosis
from gfsbench.ops.gpu.check import can_replay
dense.dropout_gelu(torch.ones(3, dtype=torch.bfloat16), 0.5)
diagnosis.get_versions()
sys.exit(can_replay(torch.device("cpu")) or "triton" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@needs_gpu
def test_real_gpu_passes_checks_and_uses_kernels(kernels):
    device = torch.device("cuda")
    assert (check.check_kernels(device), check.check_replay(device)) == (None, None)
    assert issubclass(Graph(make_hub_dataset().adjacency, device).hop_type, kernels.hop_type)
