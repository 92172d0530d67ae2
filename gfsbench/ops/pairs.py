"""Node pairs other than edges: two-hop neighbours, and nearest neighbours by dot product."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from gfsbench.data.preprocessing.adjacency import add_self_loops
from gfsbench.ops.dense import linear
from gfsbench.ops.features import Matrix

_DENSE_BATCH_ELEMENTS = 2**26  # dot products in memory at a time
_SPARSE_BATCH_ELEMENTS = 2**22
_SAMPLE_ROW_COUNT = 500


def build_two_hop_matrix(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Return a binary matrix [N, N] of the pairs of distinct nodes at distance 1 or 2."""
    one_hop = add_self_loops(adjacency).astype(bool)
    pairs = sparse.csr_array(one_hop @ one_hop, dtype=np.float32)
    pairs.setdiag(0)
    pairs.eliminate_zeros()
    return pairs


def estimate_two_hop_pair_count(adjacency: sparse.csr_array) -> float:
    """Estimate the number of node pairs at distance 1 or 2, from a sample of rows."""
    node_count = adjacency.shape[0]
    one_hop = add_self_loops(adjacency).astype(bool)
    sample = np.random.default_rng(0).permutation(node_count)[:_SAMPLE_ROW_COUNT]
    pair_count = sum((one_hop[rows] @ one_hop).nnz for rows in np.array_split(sample, 20))
    pairs_per_node = pair_count / len(sample) - 1  # without the node itself
    return pairs_per_node * node_count


def normalize_l2(x: Matrix) -> Matrix:
    """Scale each row of `x` to unit L2 norm. A zero row stays zero."""
    if isinstance(x, np.ndarray):
        return functional.normalize(torch.from_numpy(x)).numpy()
    norms = np.sqrt(x.power(2).sum(axis=1)).clip(min=1e-12)
    return sparse.csr_array(x.multiply(1 / norms[:, None]))


@torch.no_grad()
def find_top_k_by_dot(
    queries: Tensor, keys: Tensor, k: int, *, exclude_self: bool = False
) -> Tensor:
    """Find the `k` keys with the largest dot product for each query, in descending order.

    Args:
        queries: [Q, D].
        keys: [K, D].
        exclude_self: Exclude key i from the result of query i.

    Returns:
        [Q, k] row indices into `keys`.
    """
    batch_size = max(1, _DENSE_BATCH_ELEMENTS // max(1, len(keys)))
    index_batches = []
    for start in range(0, len(queries), batch_size):
        products = linear(queries[start : start + batch_size], keys)
        if exclude_self:
            products.diagonal(start).fill_(-torch.inf)
        index_batches.append(products.topk(k).indices)
    return torch.cat(index_batches)


def find_most_similar(
    queries: Matrix, keys: Matrix, k: int, device: torch.device, *, exclude_self: bool = False
) -> Tensor:
    """Run `find_top_k_by_dot` on two NumPy or two SciPy matrices, with the result on `device`."""
    if isinstance(queries, np.ndarray):
        query_rows = torch.from_numpy(queries).to(device)
        key_rows = torch.from_numpy(keys).to(device)
        return find_top_k_by_dot(query_rows, key_rows, k, exclude_self=exclude_self)
    key_columns = sparse.csr_array(keys.T)
    batch_size = 1 + _SPARSE_BATCH_ELEMENTS // (keys.shape[0] + 1)
    index_batches = []
    for start in range(0, queries.shape[0], batch_size):
        products = (queries[start : start + batch_size] @ key_columns).toarray()
        if exclude_self:
            np.fill_diagonal(products[:, start:], -np.inf)
        index_batches.append(torch.from_numpy(products).topk(k).indices)
    return torch.cat(index_batches).to(device)
