"""Stochastic block models with planted features, for which the correct TFI ranking is known."""

import numpy as np
from numpy.typing import NDArray

from gfsbench.data.build import build_dataset
from gfsbench.data.dataset import Dataset
from gfsbench.data.limits import check_size
from gfsbench.errors import InputError

_HOMOPHILY = 0.8
_PARITY_FEATURE_COUNT = 3


def generate_synthetic(
    node_count: int, degree: float, feature_count: int, class_count: int
) -> Dataset:
    """Generate a graph with a mean degree near `degree`. Equal arguments give equal graphs.

    Each node has a class and an independent random sign. An edge's target is drawn from the
    source's class with probability 0.8, and otherwise from a uniformly random class.
    The features cycle through three types, each with unit Gaussian noise:

    - `favoured`: a weak class mean. Neighbours share it, so aggregation removes noise.
    - `disfavoured`: a strong class mean times the node's sign. Aggregation cancels it, while an
      MLP recovers it up to the sign.
    - `noise`: no signal.
    """
    _check_sizes(node_count, degree, feature_count, class_count)
    rng = np.random.RandomState(0)  # a frozen stream: checksums outlive NumPy upgrades
    labels = np.arange(node_count) % class_count
    edges = _sample_block_edges(rng, node_count, degree, class_count)

    feature_types = np.arange(feature_count) % 3
    levels = np.linspace(-1, 1, class_count)
    means = np.stack([rng.permutation(levels) for _ in range(feature_count)], axis=1)  # [C, M]
    node_signs = rng.choice([-1.0, 1.0], size=node_count)
    x = np.empty((node_count, feature_count), dtype=np.float32)
    for start in range(0, node_count, 4096):
        rows = slice(start, start + 4096)
        mean = means[labels[rows]]
        signal = np.choose(
            feature_types, [0.3 * mean, 0.6 * node_signs[rows, None] * (mean + 1), 0]
        )
        x[rows] = signal + rng.standard_normal(signal.shape)

    names = [
        f"{('favoured', 'disfavoured', 'noise')[feature_type]}-{index}"
        for index, feature_type in enumerate(feature_types)
    ]
    return build_dataset("synthetic", x, labels, edges, None, names)


def generate_synthetic_parity(
    node_count: int, degree: float, feature_count: int, class_count: int, *, seed: int = 0
) -> Dataset:
    """Generate a graph on which GFS outperforms its backbone.

    A class is a (community, bit) pair. Edges depend on the community only.

    - `favoured`: a weak community mean plus unit Gaussian noise, which aggregation removes.
    - `disfavoured`: the last three features, each ±1 plus noise. The bit is the sign of their
      product, so it needs all three values of the node, and their neighbour means are useless.

    A plain model overfits the noise of the other features before it learns that product.
    GFS's MLP branch receives only those three.
    """
    if class_count < 4 or class_count % 2:
        raise InputError(
            f"classes must be even and >= 4, got {class_count}",
            code="invalid_value",
            details={"key": "classes", "value": class_count},
        )
    if feature_count <= _PARITY_FEATURE_COUNT:
        raise InputError(
            f"features must be > {_PARITY_FEATURE_COUNT}, got {feature_count}",
            code="invalid_value",
            details={"key": "features", "value": feature_count},
        )
    _check_sizes(node_count, degree, feature_count, class_count)
    rng = np.random.RandomState(seed)
    community_count = class_count // 2
    labels = np.arange(node_count) % class_count
    bits, community = np.divmod(labels, community_count)
    edges = _sample_block_edges(rng, node_count, degree, community_count)

    favoured_count = feature_count - _PARITY_FEATURE_COUNT
    levels = np.linspace(-1, 1, community_count)
    means = np.stack([rng.permutation(levels) for _ in range(favoured_count)], axis=1)
    signs = rng.choice([-1.0, 1.0], size=(node_count, _PARITY_FEATURE_COUNT))
    signs[:, 0] = (2 * bits - 1) * signs[:, 1:].prod(axis=1)
    x = rng.standard_normal((node_count, feature_count)).astype(np.float32)
    x[:, :favoured_count] += 0.3 * means[community]
    x[:, favoured_count:] = signs + 0.5 * x[:, favoured_count:]

    names = [
        f"{'favoured' if index < favoured_count else 'disfavoured'}-{index}"
        for index in range(feature_count)
    ]
    return build_dataset("synthetic-parity", x, labels, edges, None, names)


def _check_sizes(node_count: int, degree: float, feature_count: int, class_count: int) -> None:
    if node_count < 8 * class_count:
        raise InputError(
            f"nodes must be >= {8 * class_count} for classes={class_count}, got {node_count}",
            code="invalid_value",
            details={"key": "nodes", "value": node_count},
        )
    check_size(node_count, feature_count, round(node_count * degree / 2))


def _sample_block_edges(
    rng: np.random.RandomState, node_count: int, degree: float, block_count: int
) -> NDArray[np.int64]:
    """Sample edges [E, 2], mostly within blocks. Node i is in block i mod `block_count`."""
    block = np.arange(node_count) % block_count
    sources = rng.randint(node_count, size=round(node_count * degree / 2))
    is_intra_block = rng.random_sample(len(sources)) < _HOMOPHILY
    target_block = np.where(
        is_intra_block, block[sources], rng.randint(block_count, size=len(sources))
    )
    targets = target_block + block_count * rng.randint(np.bincount(block)[target_block])
    return np.column_stack([sources, targets])
