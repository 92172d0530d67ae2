"""The kernels run on the GPU if there is one, and else on the CPU under Triton's interpreter."""

import numpy as np
import pytest
import torch

from gfsbench.ops.gpu import check, row_chunks


@pytest.fixture
def device():
    return torch.device("cuda:0" if torch.cuda.is_available() else "cpu")


@pytest.fixture
def kernels():
    pytest.importorskip("triton", reason="Triton is only for Linux")
    with np.errstate(all="ignore"):  # the interpreter also calculates the lanes that are masked
        yield check.load_triton_kernels()


@pytest.fixture
def short_chunks(monkeypatch):
    """Treat rows of five edges as hubs, since the interpreter is too slow for large graphs."""
    monkeypatch.setattr(row_chunks, "CHUNK_LENGTH", 4)
