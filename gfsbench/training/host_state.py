"""Detection of changes to a model's host-side state, which CUDA graph capture requires.

A CUDA graph replays an epoch's kernels without its Python code. An epoch that changes host-side
state would be captured without an error, and its replay would train a different model.
"""

import random
from collections.abc import Iterator
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from gfsbench.ops.streams import CaptureError, HostRandomState

_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, torch.Generator)


class HostState:
    """A snapshot of the CPU random state and the modules' attributes, between two epochs."""

    def __init__(self, model: nn.Module, device: torch.device) -> None:
        self._model, self._device = model, device
        self._random_state = HostRandomState.capture()
        self._summaries = dict(self._iter_summaries())

    def check_unchanged(self) -> None:
        """Raise `CaptureError` if the epochs since the snapshot have changed it."""
        if HostRandomState.capture() != self._random_state:
            raise CaptureError("the model draws random numbers on the CPU")
        for name, summary in self._iter_summaries():
            if name not in self._summaries or summary != self._summaries[name]:
                raise CaptureError(f"an epoch modifies the Python attribute {name}")

    def _iter_summaries(self) -> Iterator[tuple[str, object]]:
        restorable_ids = set(map(id, self._model.state_dict(keep_vars=True).values()))
        for path, module in self._model.named_modules():
            for name, value in chain(vars(module).items(), module.named_buffers(recurse=False)):
                yield f"{path}.{name}", self._summarize_value(value, id(value) in restorable_ids)

    def _summarize_value(self, value: object, is_restorable: bool) -> object:
        if isinstance(value, Tensor):
            # An in-place change is replayed only on the device, and `BestWeights` restores only
            # the state_dict. The summary holds the tensor, so that its id is not reused.
            is_tracked = is_restorable and value.device.type == self._device.type
            version = None if is_tracked else value._version
            return id(value), version, value
        if isinstance(value, int | float | str | np.number):
            return repr(value)
        if isinstance(value, np.ndarray):
            return hash(value.tobytes())
        if isinstance(value, list | dict | set):
            return len(value)
        if isinstance(value, _GENERATORS):
            return object()  # never compares equal: a generator is assumed to be in use
        return None
