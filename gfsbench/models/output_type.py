"""Detection of a plug-in network's output activation, and conversion of its outputs to logits."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

# Log-probabilities are logits: the loss and the softmax ignore a constant shift of a row.
OutputType = Literal["logits", "softmax", "sigmoid"]


def detect_output_type(outputs: Tensor, probe: Callable[[], Tensor]) -> OutputType:
    """Return the type of `outputs` [N, C].

    Args:
        probe: Returns the outputs of a copy of the network with large random weights. It is called
            only if `outputs` lie in [0, 1], as small logits may.
    """
    if not _is_in_unit_interval(outputs):
        return "logits"
    if outputs.shape[1] > 1 and bool(((outputs.float().sum(dim=1) - 1).abs() < 1e-2).all()):
        return "softmax"
    try:
        probe_outputs = probe()
    except (ValueError, torch.linalg.LinAlgError):  # the random weights violate a constraint
        return "logits"
    is_saturated = bool(((probe_outputs - 0.5).abs() > 0.49).any())
    return "sigmoid" if is_saturated and _is_in_unit_interval(probe_outputs) else "logits"


def convert_to_logits(outputs: Tensor, output_type: OutputType) -> Tensor:
    """Invert the network's last activation. Shapes: [N, C] → [N, C]."""
    if output_type == "softmax":
        return outputs.float().clamp(min=torch.finfo(torch.float32).tiny).log()
    if output_type == "sigmoid":
        return outputs.float().logit(eps=1e-7)
    return outputs


def _is_in_unit_interval(outputs: Tensor) -> bool:
    return bool(((outputs >= 0) & (outputs <= 1)).all())
