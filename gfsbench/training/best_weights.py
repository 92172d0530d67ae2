"""A snapshot of a model's best weights, updated with one kernel launch."""

import math
from collections import Counter, defaultdict

import torch
from torch import Tensor, nn

_ALIGNMENT = 128  # elements; each weight is then aligned as a separate tensor would be


class BestWeights:
    """Moves the model's parameters and buffers into one flat tensor per dtype and device.

    Create it before any other object holds a view of a weight.
    """

    def __init__(self, model: nn.Module) -> None:
        state_keys = model.state_dict().keys()
        buffers = [buffer for name, buffer in model.named_buffers() if name in state_keys]
        tensors = [*model.parameters(), *buffers]
        weights = [tensor for tensor in tensors if tensor.layout == torch.strided]
        storage_counts = Counter(weight.untyped_storage().data_ptr() for weight in weights)
        groups = defaultdict(list)
        for weight in weights:
            groups[weight.dtype, weight.device].append(weight)

        self._flat_pairs: list[tuple[Tensor, Tensor]] = []  # (current, best)
        self._slices: list[tuple[Tensor, Tensor, Tensor]] = []  # (weight, current, best)
        for group in groups.values():
            current = group[0].new_zeros(sum(map(_get_padded_size, group)))
            best = torch.empty_like(current)
            offset = 0
            for weight in group:
                layout = (weight.shape, torch.empty_like(weight).stride(), offset)
                current_slice = current.as_strided(*layout).copy_(weight.detach())
                is_tied = storage_counts[weight.untyped_storage().data_ptr()] > 1
                if not is_tied:  # moving a tied weight would untie it
                    weight.data = current_slice
                self._slices.append((weight, current_slice, best.as_strided(*layout)))
                offset += _get_padded_size(weight)
            self._flat_pairs.append((current, best.copy_(current)))

    def get_copy_pairs(self) -> list[tuple[Tensor, Tensor]]:
        """Return the (current, best) flat tensors. Copying current to best saves the weights."""
        for weight, current_slice, _ in self._slices:
            if weight.data_ptr() != current_slice.data_ptr():  # it is tied, or was reassigned
                current_slice.copy_(weight.detach())
        return self._flat_pairs

    @torch.no_grad()
    def restore(self) -> None:
        """Copy the best weights into the model."""
        for weight, _, best in self._slices:
            weight.copy_(best)


def _get_padded_size(weight: Tensor) -> int:
    return math.ceil(weight.numel() / _ALIGNMENT) * _ALIGNMENT
