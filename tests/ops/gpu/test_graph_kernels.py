"""The graph kernels against dense equations in float64, gradients included."""

import numpy as np
import pytest
import torch
from scipy import sparse

from gfsbench.ops.gpu.row_chunks import split_rows
from tests.ops.oracle import assert_same_function

# Target 0 and source 0 are hubs, and target 1 and source 1 have no edge.
HAS_EDGE = torch.tensor(
    [
        [1, 0, 1, 1, 1, 1, 1],
        [0, 0, 0, 0, 0, 0, 0],
        [1, 0, 0, 1, 0, 0, 0],
        [1, 0, 0, 0, 0, 0, 0],
        [1, 0, 1, 0, 1, 0, 1],
        [1, 0, 0, 0, 0, 1, 0],
    ]
).bool()


@pytest.fixture
def hop(kernels, device, short_chunks):
    weights = np.random.default_rng(0).random(HAS_EDGE.shape, dtype=np.float32)
    return kernels.hop_type(sparse.csr_array(weights * HAS_EDGE.numpy()), device)


@pytest.mark.parametrize(("width", "heads"), [(1, 1), (30, 3), (131, 1), (165, 5)])
def test_attention_matches_dense_equation(hop, device, width, heads):
    def run_kernels(key, query, value, target, source):
        scores = hop.pair_dots(key, query, heads) / width + hop.pair_sums(target, source)
        return hop.sum(value, hop.softmax(scores))

    def evaluate_equation(key, query, value, target, source):
        key, query, value = (x.unflatten(1, (heads, -1)) for x in (key, query, value))
        scores = torch.einsum("ihd,jhd->ijh", key, query) / width + target[:, None] + source
        exps = scores.exp() * HAS_EDGE[..., None]
        attention = exps / exps.sum(dim=1, keepdim=True).clamp(min=1e-30)
        return torch.einsum("ijh,jhd->ihd", attention, value).flatten(1)

    shapes = (6, width), (7, width), (7, width), (6, heads), (7, heads)
    assert_same_function(run_kernels, evaluate_equation, *shapes, device=device)


def test_pair_sums_accepts_non_contiguous_columns(hop, device):
    assert_same_function(
        lambda target, source: hop.pair_sums(target[:, ::2], source[:, 1::2]),
        lambda target, source: (target[:, None, ::2] + source[:, 1::2])[HAS_EDGE],
        *((6, 6), (7, 6)),
        device=device,
    )


def test_sum_defaults_to_matrix_weights(hop, device):
    matrix = torch.tensor(hop.matrix.toarray()).double()
    assert_same_function(hop.sum, matrix.matmul, (7, 5), device=device)


def test_sum_accumulates_bfloat16_in_float32(kernels, device):
    """In bfloat16, 256 + 1 is 256."""
    hop = kernels.hop_type(sparse.csr_array(np.ones((1, 640), dtype=np.float32)), device)
    total = hop.sum(torch.ones(640, 3, dtype=torch.bfloat16, device=device))
    assert (total.dtype, total.tolist()) == (torch.bfloat16, [[640, 640, 640]])


def test_softmax_handles_hub_with_large_and_masked_scores(kernels, device):
    hop = kernels.hop_type(sparse.csr_array(np.ones((1, 300), dtype=np.float32)), device)
    offsets = torch.zeros(300, 17)  # more heads than one program takes
    offsets[:140, 0], offsets[:, 1], offsets[200:, 2] = -torch.inf, -128, 128
    assert_same_function(
        lambda scores: hop.softmax(scores + offsets.to(device)),
        lambda scores: (scores + offsets).softmax(dim=0),
        (300, 17),
        device=device,
    )


def test_attention_returns_zeros_without_edges(kernels, device):
    hop = kernels.hop_type(sparse.csr_array((2, 2), dtype=np.float32), device)
    x = torch.ones(2, 4, device=device, requires_grad=True)
    out = hop.sum(x, hop.softmax(hop.pair_dots(x, x, 2)))
    out.sum().backward()
    assert out.tolist() == x.grad.tolist() == [[0] * 4] * 2


def test_kernels_use_64_bit_offsets(kernels, device):
    """The last row starts at element 2³¹. No other page of x is touched, or takes CPU memory."""
    row_count, width = 2**24 + 1, 128
    try:
        x = torch.empty(row_count, width, dtype=torch.bfloat16, device=device)
    except RuntimeError:
        pytest.skip("needs 4 GB of address space")
    x[-1] = 2
    matrix = sparse.csr_array(([3.0], [row_count - 1], [0, 1]), shape=(1, row_count))
    hop = kernels.hop_type(matrix, device)
    assert hop.sum(x).tolist() == [[6] * width]
    assert hop.pair_dots(x[-1:], x, 1).item() == 4 * width


@pytest.mark.parametrize("seed", range(3))
def test_split_rows_covers_each_row_once_with_bounded_chunks(seed):
    degrees = np.random.default_rng(seed).permutation([0, 0, 1, 127, 128, 129, 700, 100_000])
    starts = np.concatenate([[0], degrees.cumsum()])
    chunks = split_rows(starts, torch.device("cpu"))
    table = chunks.table.numpy()
    for row_index, degree in enumerate(degrees):
        offsets = [np.arange(start, end) for start, end, _ in table[table[:, 2] == row_index]]
        assert np.array_equal(np.concatenate(offsets), starts[row_index] + np.arange(degree))
        assert max(len(offsets), *map(len, offsets)) <= max(128, degree**0.5 + 1)
    assert sorted(degrees[chunks.hubs[:, 2]]) == [129, 700, 100_000]
    for chunk, (first, end, row_index) in enumerate(chunks.chunk_hubs.tolist()):
        assert first <= chunk < end
        assert np.flatnonzero(table[:, 2] == row_index).tolist() == list(range(first, end))
