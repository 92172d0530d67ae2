import numba
import numpy as np
import pytest

from gfsbench.ops.cpu.kernels.compile import jit_kernel


def set_first_element(out):
    out[0] = 7


def is_loaded_from_cache():
    """Run the kernel with a new dispatcher, and return whether it hit the disk cache."""
    dispatcher, out = jit_kernel(set_first_element), np.zeros(1)
    dispatcher(out)
    assert out[0] == 7
    return bool(dispatcher.stats.cache_hits)


@pytest.mark.filterwarnings("ignore::numba.NumbaPerformanceWarning")  # nothing here is parallel
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_jit_kernel_recompiles_after_truncated_cache_file(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert not is_loaded_from_cache()
    (path,) = tmp_path.rglob(f"*.{suffix}")
    for size in (path.stat().st_size // 2, 0):
        path.write_bytes(path.read_bytes()[:size])
        assert not is_loaded_from_cache()
        assert is_loaded_from_cache()
