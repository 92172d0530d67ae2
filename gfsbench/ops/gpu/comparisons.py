"""Comparisons of GPU results with the reference implementation.

Each `compare_*` function raises `MismatchError` on a mismatch, and preserves the random state.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from gfsbench.ops.hop import Hop
from gfsbench.ops.reference import dense as reference
from gfsbench.ops.streams import WARM_UP_STEP_COUNT, open_stream

NODE_COUNT = 1501
DROPOUTS = ("dropout", "dropout_gelu", "relu_dropout")
_WIDTH, _HEAD_COUNT = 72, 3  # not powers of two, so that tiles are partly masked
_RATE = 0.3
_REPLAY_COUNT = 3  # more than one, to check that each replay draws new masks
_CPU = torch.device("cpu")

Operation = Callable[..., Any]  # returns a tensor or a sequence of tensors


class MismatchError(Exception):
    """The result named `subject` differs from that of the reference implementation."""

    def __init__(self, subject: str) -> None:
        super().__init__(f"{subject} differs from the reference implementation")
        self.subject = subject


def compare_kernels(device: torch.device, hop_type: type[Hop], dense: Any) -> None:
    """Compare each kernel's values and gradients on `device` with the reference on the CPU."""
    compare_sum(hop_type, device, _WIDTH, _HEAD_COUNT, torch.float32)
    compare_pair_dots(hop_type, device, _WIDTH, _HEAD_COUNT, torch.float32, torch.float32)
    compare_pair_sums(hop_type, device, _HEAD_COUNT)
    compare_softmax(hop_type, device, _HEAD_COUNT)
    for name in DROPOUTS:
        compare_dropout(dense, device, name, _WIDTH, torch.float32)
    compare_add_norm(
        dense, device, _WIDTH, torch.float32, torch.float32, has_dropout=True, is_autocast=False
    )


def compare_replay(device: torch.device, hop_type: type[Hop], dense: Any) -> None:
    """Compare CUDA graph replays of a small attention model with dropout to eager epochs."""
    hop = hop_type(make_sample_matrix(NODE_COUNT), device)
    eager = _train_sample_model(hop, dense, is_replayed=False)
    replayed = _train_sample_model(hop, dense, is_replayed=True)
    _assert_close("replayed epoch", replayed, eager)


def make_sample_matrix(node_count: int, degree: int = 8) -> sparse.csr_array:
    """Return a random adjacency matrix with about `degree` edges per node.

    Node 0 is a hub in both directions, and node 1 is isolated.
    """
    random = np.random.default_rng(0)
    other_nodes, hub = np.arange(2, node_count), np.zeros(node_count - 2, dtype=np.int64)
    targets, sources = random.integers(2, node_count, size=(2, node_count * degree))
    ends = np.concatenate([targets, hub, other_nodes]), np.concatenate([sources, other_nodes, hub])
    weights = random.random(len(ends[0]), dtype=np.float32)
    return sparse.csr_array((weights, ends), shape=(node_count, node_count))


def compare_sum(
    hop_type: type[Hop], device: torch.device, width: int, head_count: int, dtype: torch.dtype
) -> None:
    hop, reference_hop = _make_sample_hops(hop_type, device)
    x = _make_random_tensor((NODE_COUNT, width), seed=0).to(dtype)
    weights = _make_random_tensor((hop.matrix.nnz, head_count), seed=1)
    _compare_operations("sum", hop.sum, reference_hop.sum, [x, weights], device)


def compare_pair_dots(
    hop_type: type[Hop],
    device: torch.device,
    width: int,
    head_count: int,
    target_dtype: torch.dtype,
    source_dtype: torch.dtype,
) -> None:
    hop, reference_hop = _make_sample_hops(hop_type, device)
    target = _make_random_tensor((NODE_COUNT, width), seed=0).to(target_dtype)
    source = _make_random_tensor((NODE_COUNT, width), seed=1).to(source_dtype)
    _compare_operations(
        "pair_dots", hop.pair_dots, reference_hop.pair_dots, [target, source, head_count], device
    )


def compare_pair_sums(hop_type: type[Hop], device: torch.device, head_count: int) -> None:
    hop, reference_hop = _make_sample_hops(hop_type, device)
    target = _make_random_tensor((NODE_COUNT, head_count), seed=0)
    source = _make_random_tensor((NODE_COUNT, head_count), seed=1)
    _compare_operations(
        "pair_sums", hop.pair_sums, reference_hop.pair_sums, [target, source], device
    )


def compare_softmax(hop_type: type[Hop], device: torch.device, head_count: int) -> None:
    hop, reference_hop = _make_sample_hops(hop_type, device)
    scores = 3 * _make_random_tensor((hop.matrix.nnz, head_count), seed=0)
    _compare_operations("softmax", hop.softmax, reference_hop.softmax, [scores], device)


def compare_dropout(
    dense: Any, device: torch.device, name: str, width: int, dtype: torch.dtype
) -> None:
    """Compare the operation `name`, one of `DROPOUTS`, under the mask that `dense` draws."""
    mask = _check_next_mask(dense, device, width)
    x = _make_random_tensor(mask.shape, seed=0).to(dtype)
    run_reference = _bind_mask(getattr(reference, name), mask)
    _compare_operations(name, getattr(dense, name), run_reference, [x, _RATE], device)


def compare_add_norm(
    dense: Any,
    device: torch.device,
    width: int,
    h_dtype: torch.dtype,
    update_dtype: torch.dtype | None,
    has_dropout: bool,
    is_autocast: bool,
) -> None:
    """Compare `add_norm`. `update_dtype` is None for no update; `is_autocast` enables bfloat16."""
    rate = _RATE if has_dropout else 0.0
    mask = _peek_masks(dense, device, width, rate)[0]
    residual_row_count = NODE_COUNT // 2

    def run_tested(h: Tensor, update: Tensor | None, weight: Tensor, bias: Tensor) -> list[Tensor]:
        with torch.autocast(device.type, torch.bfloat16, enabled=is_autocast):
            return dense.add_norm(h, update, rate, _make_norm(weight, bias), residual_row_count)

    def run_reference(
        h: Tensor, update: Tensor | None, weight: Tensor, bias: Tensor
    ) -> list[Tensor]:
        dropped = None if update is None else update * mask
        total, normed = reference.add_norm(
            h.float(), dropped, 0.0, _make_norm(weight, bias), residual_row_count
        )
        if update is None:
            total = total.to(h_dtype)
        return [total, normed.to(torch.bfloat16 if is_autocast else h_dtype)]

    h = _make_random_tensor(mask.shape, seed=0).to(h_dtype)
    update = (
        None if update_dtype is None else _make_random_tensor(mask.shape, seed=1).to(update_dtype)
    )
    weight = _make_random_tensor((width,), seed=2)
    bias = _make_random_tensor((width,), seed=3)
    _compare_operations("add_norm", run_tested, run_reference, [h, update, weight, bias], device)


def _make_sample_hops(hop_type: type[Hop], device: torch.device) -> tuple[Hop, Hop]:
    """Return one random graph as a `hop_type` on `device`, and as a reference `Hop` on the CPU."""
    matrix = make_sample_matrix(NODE_COUNT)
    return hop_type(matrix, device), Hop(matrix, _CPU)


def _peek_masks(dense: Any, device: torch.device, width: int, rate: float) -> list[Tensor]:
    """Return the masks [NODE_COUNT, width] that the next two dropout calls will draw."""
    ones = torch.ones(NODE_COUNT, width, device=device, dtype=torch.float32)
    with _fork_random_state(device):
        return [dense.dropout(ones, rate).cpu() for _ in range(2)]


def _check_next_mask(dense: Any, device: torch.device, width: int) -> Tensor:
    """Return the next dropout mask, after checking its rate and its independence of the next."""
    mask, next_mask = _peek_masks(dense, device, width, _RATE)
    is_dropped = mask == 0
    _assert_close("dropout scale", [mask], [torch.where(is_dropped, 0.0, 1 / (1 - _RATE))])
    for event, probability in ((is_dropped, _RATE), (is_dropped & (next_mask == 0), _RATE**2)):
        standard_error = math.sqrt(probability * (1 - probability) / mask.numel())
        if abs(float(event.float().mean()) - probability) > 7 * standard_error:
            raise MismatchError("dropout frequency")
    return mask


def _bind_mask(operation: Operation, mask: Tensor) -> Operation:
    return lambda x, rate: operation(x * mask, 0.0).to(x.dtype)


def _train_sample_model(hop: Hop, dense: Any, *, is_replayed: bool) -> list[Tensor]:
    """Return the sample model's state after a few epochs, from the caller's random state."""
    with closing(open_stream(hop.device)) as stream, stream.activate():
        epoch, state = _make_training_step(hop, dense)
        for _ in range(WARM_UP_STEP_COUNT):
            epoch()
        run_epoch = stream.capture(epoch) if is_replayed else epoch
        for _ in range(_REPLAY_COUNT):
            run_epoch()
        return [x.detach().cpu() for x in state]


def _make_training_step(hop: Hop, dense: Any) -> tuple[Callable[[], None], list[Tensor]]:
    """Return a gradient descent step, and the tensors that it updates: loss sum and weights."""
    x = _make_random_tensor((NODE_COUNT, _WIDTH), seed=0).to(hop.device)
    projection = (
        (_make_random_tensor((_WIDTH, _WIDTH), seed=1) / _WIDTH).to(hop.device).requires_grad_()
    )
    scale = _make_random_tensor((_WIDTH,), seed=2).to(hop.device).requires_grad_()
    shift = _make_random_tensor((_WIDTH,), seed=3).to(hop.device).requires_grad_()
    weights = [projection, scale, shift]
    loss_sum = x.new_zeros(())

    def epoch() -> None:
        z = dense.dropout_gelu(x @ projection, _RATE)
        update = hop.sum(z, hop.softmax(hop.pair_dots(z, z, _HEAD_COUNT)))
        _, out = dense.add_norm(z, update, _RATE, _make_norm(scale, shift), 0)
        loss = (out - x).square().mean()
        grads = torch.autograd.grad(loss, weights)
        with torch.no_grad():
            loss_sum.add_(loss)
            for weight, grad in zip(weights, grads, strict=True):
                weight.sub_(grad)

    return epoch, [loss_sum, *weights]


def _compare_operations(
    name: str,
    run_tested: Operation,
    run_reference: Operation,
    inputs: Sequence[Any],
    device: torch.device,
) -> None:
    with _fork_random_state(device):
        results = _compute_value_and_gradients(run_tested, inputs, device)
    _assert_close(name, results, _compute_value_and_gradients(run_reference, inputs, _CPU))


def _compute_value_and_gradients(
    operation: Operation, inputs: Sequence[Any], device: torch.device
) -> list[Tensor]:
    arguments = [
        x.to(device, copy=True).requires_grad_() if isinstance(x, Tensor) else x for x in inputs
    ]
    result = operation(*arguments)
    outputs = [result] if isinstance(result, Tensor) else result
    directions = [_make_random_tensor(out.shape, seed=9).to(out) for out in outputs]
    leaves = [x for x in arguments if isinstance(x, Tensor)]
    grads = torch.autograd.grad(outputs, leaves, directions)
    return [x.detach().cpu() for x in (*outputs, *grads)]


def _assert_close(name: str, results: Sequence[Tensor], expected_results: Sequence[Tensor]) -> None:
    """Raise `MismatchError` beyond the error of summation order and of bfloat16 rounding."""
    for result, expected in zip(results, expected_results, strict=True):
        relative_tolerance = max(1e-4, 2 * torch.finfo(expected.dtype).eps)
        absolute_tolerance = 2e-5 * float(expected.abs().max())
        has_same_layout = (result.shape, result.dtype) == (expected.shape, expected.dtype)
        if not (
            has_same_layout
            and torch.allclose(
                result.float(), expected.float(), relative_tolerance, absolute_tolerance
            )
        ):
            raise MismatchError(name)


def _make_norm(weight: Tensor, bias: Tensor) -> Any:
    return SimpleNamespace(weight=weight, bias=bias, eps=1e-5)


def _make_random_tensor(shape: Sequence[int], seed: int) -> Tensor:
    return torch.from_numpy(np.random.default_rng(seed).standard_normal(shape, dtype=np.float32))


def _fork_random_state(device: torch.device) -> AbstractContextManager:
    """Return a context that restores the random state, so later draws repeat those inside it."""
    return torch.random.fork_rng(devices=[device] if device.type == "cuda" else [])
