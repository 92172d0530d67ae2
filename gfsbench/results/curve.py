"""A fit's learning curve. Workers import it, so it is separate from the slow import of pyarrow."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

_MAX_POINT_COUNT = 200


class Curve(NamedTuple):
    """One fit's learning curve."""

    epochs: list[int]  # from 1
    loss: list[float]  # the training loss
    val: list[float]  # the validation score, in the run's metric

    @classmethod
    def downsample(cls, loss: Sequence[float], val: Sequence[float], best_epoch: int) -> Self:
        """Keep up to 200 evenly spaced epochs of `loss` and `val`, the best and the last."""
        last_epoch = len(val)
        sampled_epochs = range(1, last_epoch + 1, math.ceil(last_epoch / _MAX_POINT_COUNT))
        epochs = sorted({*sampled_epochs, best_epoch, last_epoch})
        indices = [epoch - 1 for epoch in epochs]
        return cls(epochs, [loss[index] for index in indices], [val[index] for index in indices])
