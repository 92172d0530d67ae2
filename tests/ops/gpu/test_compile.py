import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.usefixtures("kernels")
def test_kernels_compile_for_sm80_and_sm90_without_atomics():
    from gfsbench.ops.gpu.kernels import dense, softmax, sparse

    script = Path(__file__).with_name("compile_kernels.py")
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    process = subprocess.run(
        [sys.executable, script, "80", "90"], env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    names = {
        name
        for module in (dense, softmax, sparse)
        for name, value in vars(module).items()
        if isinstance(value, type(sparse.compute_dots)) and not name.startswith("_")
    }
    expected = {
        f"sm_{capability} {name}" for capability in (80, 90) for name in names - {"load_chunk"}
    }
    assert set(process.stdout.splitlines()) == expected
