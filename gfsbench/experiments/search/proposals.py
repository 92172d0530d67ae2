"""Random samples of the searched settings."""

import random
from collections.abc import Iterator
from typing import Any

from gfsbench.experiments.options import Range
from gfsbench.experiments.schema import Space, Values

_SAMPLES_PER_TRIAL = 100  # some samples are duplicates, which the caller skips


def iter_random_samples(space: Space, seed: int, trial_count: int) -> Iterator[Values]:
    """Yield enough samples of `space` for `trial_count` distinct ones.

    Each setting has a separate generator, so a method and its baseline sample the same values.
    """
    generators = {key: random.Random(f"{seed} {key}") for key in space}
    for _ in range(_SAMPLES_PER_TRIAL * trial_count):
        yield {key: _get_quantile(space[key], rng.random()) for key, rng in generators.items()}


def _get_quantile(options: list[Any] | Range, position: float) -> Any:
    if isinstance(options, Range):
        return options.interpolate(position)
    return options[int(position * len(options))]
