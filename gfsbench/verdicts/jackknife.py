"""Delete-a-group jackknife values of a test score, which each run stores as `test_shifts`.

A dataset's nodes are assigned to 20 random groups, the same in every split. A run's shifts are the
20 changes in its test score when one group is excluded.
"""

import json
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from gfsbench.errors import InputError

GROUP_COUNT = 20


def assign_node_groups(nodes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the group of each of `nodes` [T]. Stored shifts require this mapping to be fixed."""
    # RandomState's stream is frozen, so NumPy upgrades do not change the groups.
    uniform_values = np.random.RandomState(0).random_sample(nodes.max() + 1)
    return (uniform_values[nodes] * GROUP_COUNT).astype(np.int64)


def compute_score_shifts(
    score_fn: Callable[[NDArray[np.bool_]], float], nodes: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Return the change in a test score when each group of nodes is excluded, shape [20].

    Args:
        score_fn: Maps a mask [T] of test nodes to their score, or to NaN if it is undefined.
        nodes: The indices of the test nodes in the whole dataset, [T].

    Example:
        shifts = compute_score_shifts(lambda mask: 100 * is_correct[mask].mean(), nodes)
    """
    groups = assign_node_groups(nodes)
    score = score_fn(np.ones(len(nodes), dtype=bool))
    shifts = np.full(GROUP_COUNT, np.nan)
    for group in range(GROUP_COUNT):
        mask = groups != group
        if mask.any():
            shifts[group] = score_fn(mask) - score
    return shifts


def encode_shifts(shifts: NDArray[np.float64]) -> str:
    """Return `shifts` as a JSON list with three significant digits, or "" if any is undefined."""
    if not np.isfinite(shifts).all():
        return ""
    return "[" + ",".join(f"{shift:.3g}" for shift in shifts) + "]"


def decode_shifts(text: str) -> NDArray[np.float64] | None:
    """Parse the output of `encode_shifts`. An empty `text` gives None."""
    if not text:
        return None
    with suppress(ValueError, TypeError):
        shifts = np.array(json.loads(text), dtype=float)
        if shifts.shape == (GROUP_COUNT,) and np.isfinite(shifts).all():
            return shifts
    raise InputError(
        f"test_shifts must be a list of {GROUP_COUNT} finite numbers, got {text[:40]!r}",
        code="invalid_test_shifts",
    )
