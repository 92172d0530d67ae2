import numpy as np
import pytest
import torch
from scipy import sparse

from gfsbench.ops.cpu import csr_index


@pytest.fixture
def shuffled_index():
    """A dense matrix, its CSR index with shuffled edge ids, and the weights in that order."""
    rng = np.random.default_rng(0)
    matrix = rng.random((90, 70)) * (rng.random((90, 70)) < 0.6)
    matrix[5] = 0
    csr = sparse.csr_array(matrix)
    edge_ids = rng.permutation(csr.nnz)
    weights = torch.empty(csr.nnz, 1)
    weights[edge_ids, 0] = torch.tensor(csr.data).float()
    index = csr_index.CpuCsrIndex(csr.indptr, csr.indices, edge_ids, torch.device("cpu"))
    return matrix, index, weights


def test_spmm_matches_dense_product_at_every_width(shuffled_index):
    matrix, index, weights = shuffled_index
    for width in [*range(1, 140), 255, 256, 257, 385, 600]:
        x = torch.randn(70, width)
        np.testing.assert_allclose(index.spmm(weights, x), matrix @ x.numpy(), atol=1e-5)


@pytest.mark.parametrize("thread_count", [1, 2, 3])
def test_tiled_spmm_matches_dense_product(shuffled_index, monkeypatch, thread_count):
    matrix, index, weights = shuffled_index
    monkeypatch.setattr(csr_index, "_L2_CACHE_BYTES", 0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: thread_count)
    x = torch.randn(70, 160)
    assert index._should_tile(x)
    np.testing.assert_allclose(index.spmm(weights, x), matrix @ x.numpy(), atol=1e-5)
