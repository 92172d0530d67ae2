"""`tfi-stable`: TFI with a low-variance estimator that is invariant to feature shift and scale."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, ndtr

from gfsbench.data.preprocessing.adjacency import normalize_rows
from gfsbench.selection.tfi import InformationSelector

BIN_COUNT = 8


def center_and_scale(x: NDArray) -> NDArray:
    """Scale each column of `x` [N, M] to mean 0 and maximum absolute value 1, in place.

    After centring, the zero aggregate of an isolated node equals the column mean.
    """
    x -= x[0].copy()  # a constant becomes exactly 0
    x -= x.mean(axis=0)
    x /= np.maximum(x.max(axis=0), -x.min(axis=0)).clip(min=np.finfo(float).tiny)
    return x


def estimate_binned_information(x: NDArray, labels: NDArray, seed: int = 0) -> NDArray:
    """Return [M]: the mutual information, in nats, of `labels` and each soft-binned column of `x`.

    The `BIN_COUNT` bin centres are evenly spaced in Φ(z-score), and each value is interpolated
    linearly between its two nearest centres. The estimate is thus continuous in `x`.

    Args:
        x: [N, M], with absolute values up to about 1.
        labels: [N], integer classes, or float targets, which are binned by quantile.
        seed: Unused: the estimator is deterministic.
    """
    classes = _bin_by_quantile(labels) if labels.dtype.kind == "f" else labels
    x = x - x.mean(axis=0)
    std = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
    x /= np.where(std > 1e-12, std, np.inf)
    positions = ndtr(x, out=x)  # in place: on a large graph, allocation costs more than arithmetic
    positions *= BIN_COUNT - 1
    joint = _compute_joint_distribution(positions, classes)  # [M, classes, BIN_COUNT]

    bin_entropy = entr(joint.sum(axis=1)).sum(axis=1)
    class_entropy = entr(joint.sum(axis=2)).sum(axis=1)
    information = bin_entropy + class_entropy - entr(joint).sum(axis=(1, 2))
    # Rounding removes the dependence on summation order, so that equal scores compare equal.
    information = information.round(11)
    return np.where(information > 0, information, 0.0)


def _bin_by_quantile(targets: NDArray[np.float64]) -> NDArray[np.int64]:
    """Return [N]: the quantile bin of each of `targets`. Tied targets use their average rank."""
    _, value_indices, counts = np.unique(targets, return_inverse=True, return_counts=True)
    average_ranks = np.cumsum(counts) - counts / 2
    return (BIN_COUNT * average_ranks / len(targets)).astype(np.int64)[value_indices]


def _compute_joint_distribution(positions: NDArray, classes: NDArray[np.int64]) -> NDArray:
    """Return P(class, bin) [M, classes, BIN_COUNT], from fractional bin `positions` [N, M]."""
    node_count, feature_count = positions.shape
    shape = feature_count, classes.max() + 1, BIN_COUNT
    indices = positions.astype(np.int64)
    indices.clip(max=BIN_COUNT - 2, out=indices)  # the lower of each value's two bins
    upper_weights = positions - indices
    indices += BIN_COUNT * shape[1] * np.arange(feature_count)
    indices += BIN_COUNT * classes[:, None]
    counts = np.bincount(indices.ravel(), minlength=math.prod(shape))
    upper_mass = np.bincount(indices.ravel(), upper_weights.ravel(), minlength=math.prod(shape))
    joint = counts - upper_mass + np.roll(upper_mass, 1)
    return joint.reshape(shape).clip(min=0) / node_count


tfi_stable = InformationSelector(center_and_scale, normalize_rows, estimate_binned_information)
