"""Real fits on freshly drawn graphs, of four methods whose true order is known.

Each method is a linear model on propagated features, trained by noisy gradient descent from a
random start. Validation picks the epoch. The methods differ only in the features that they see:

    base        one view of the features
    reseeded    the same view, under other seeds
    equivalent  another view with the same distribution: as good as base, but on other nodes
    better      another view, with more signal
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gfsbench.verdicts.jackknife import GROUP_COUNT, assign_node_groups

METHODS = ("base", "reseeded", "equivalent", "better")
METRICS = ("accuracy", "roc_auc", "rmse")
FEATURE_COUNT = 24
EPOCH_COUNT = 12


class Scenario(NamedTuple):
    node_count: int
    train_count: int
    val_count: int
    test_count: int
    seed_noise: float  # the standard deviation of the initial weights
    advantage: float  # the better view's signal, over the others'


SCENARIOS = {
    "tiny": Scenario(180, 86, 58, 36, seed_noise=0.1, advantage=1.5),
    "steady": Scenario(1000, 500, 250, 250, seed_noise=0.02, advantage=1.2),
    "noisy": Scenario(1000, 500, 250, 250, seed_noise=0.5, advantage=1.25),
    "few-labels": Scenario(1000, 60, 200, 400, seed_noise=0.1, advantage=1.3),
}


def draw_graph(scenario: Scenario, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Return labels ±1 [N], and each method's features after one hop [methods, N, features]."""
    node_count, degree = scenario.node_count, 4
    labels = rng.choice([-1.0, 1.0], node_count)
    sources = np.repeat(np.arange(node_count), degree)
    first, second = rng.integers(node_count, size=(2, node_count * degree))
    targets = np.where(labels[first] == labels[sources], first, second)  # homophily 0.75
    edges = sparse.csr_array(
        (np.ones(len(sources)), (sources, targets)), shape=(node_count, node_count)
    )
    adjacency = edges + edges.T + sparse.eye_array(node_count)
    scale = adjacency.sum(axis=1)[:, None] ** -0.5

    shared_noise, *view_noises = rng.standard_normal((4, node_count, FEATURE_COUNT))
    signal = 0.6 * labels[:, None] / np.sqrt(FEATURE_COUNT)
    base, equivalent, better = (
        scale * (adjacency @ (strength * signal + 0.8 * shared_noise + 0.6 * noise))
        for strength, noise in zip((1, 1, scenario.advantage), view_noises, strict=True)
    )
    return labels, np.stack([base, base, equivalent, better])


def draw_splits(scenario: Scenario, split_count: int, rng: np.random.Generator) -> list[NDArray]:
    """Return the train, validation and test nodes, each [split_count, subset size]."""
    orders = np.stack([rng.permutation(scenario.node_count) for _ in range(split_count)])
    return np.split(
        orders, np.cumsum([scenario.train_count, scenario.val_count, scenario.test_count]), axis=1
    )[:3]


def fit_methods(
    scenario: Scenario,
    features: NDArray,
    labels: NDArray,
    splits: list[NDArray],
    seed_count: int,
    rng: np.random.Generator,
) -> NDArray:
    """Return the weights at each run's best epoch: [methods, splits, features, seeds]."""
    train, val, _ = splits
    inputs, val_inputs = features[:, train], features[:, val]
    gram = inputs.swapaxes(2, 3) @ inputs / scenario.train_count
    moment = inputs.swapaxes(2, 3) @ labels[train][..., None] / scenario.train_count
    shape = (len(features), len(train), FEATURE_COUNT, seed_count)
    weights = scenario.seed_noise * rng.standard_normal(shape)
    best, best_score = weights, np.full((*shape[:2], 1, seed_count), -1)
    for _ in range(EPOCH_COUNT):
        noise = 0.1 * scenario.seed_noise * rng.standard_normal(shape)
        weights = weights - 0.15 * (gram @ weights - moment) + noise
        is_correct = (val_inputs @ weights) * labels[val][..., None] > 0
        score = is_correct.sum(axis=2, keepdims=True)
        best = np.where(score > best_score, weights, best)
        best_score = np.maximum(score, best_score)
    return best


def evaluate_methods(
    features: NDArray, labels: NDArray, test: NDArray, weights: NDArray
) -> NDArray:
    """Return each run's test score and its 20 shifts: [metrics, methods, splits, seeds, 21]."""
    outputs = (features[:, test] @ weights).swapaxes(2, 3)  # [methods, splits, seeds, T]
    scores = np.empty((len(METRICS), *outputs.shape[:3], 1 + GROUP_COUNT))
    for split, groups in enumerate(assign_node_groups(test)):
        output, target = outputs[:, split], labels[test[split]]
        node_masks = (groups[:, None] != np.arange(-1, GROUP_COUNT)).astype(
            float
        )  # column 0 keeps all
        node_weights = node_masks / node_masks.sum(axis=0)
        scores[0, :, split] = 100 * ((output * target > 0) @ node_weights)
        scores[1, :, split] = _compute_roc_auc(output, target > 0, node_masks)
        scores[2, :, split] = np.sqrt((output - target) ** 2 @ node_weights)
    scores[..., 1:] -= scores[..., :1]
    return scores


def _compute_roc_auc(output: NDArray, is_positive: NDArray, node_masks: NDArray) -> NDArray:
    positive = node_masks[is_positive].astype(np.float32)
    negative = node_masks[~is_positive].astype(np.float32)
    is_ordered = output[..., is_positive, None] > output[..., None, ~is_positive]
    ordered_pairs = ((is_ordered.astype(np.float32) @ negative) * positive).sum(axis=-2)
    return 100 * ordered_pairs / (positive.sum(axis=0) * negative.sum(axis=0))


def run_experiment(scenario: Scenario, rng: np.random.Generator) -> dict[str, NDArray]:
    """Return the scores of `evaluate_methods` on a new graph, under three protocols.

    random: 10 random splits with 3 seeds.
    fixed: one split with 5 seeds. All methods train on base's view and are tested on their views,
        so equivalent is exactly as good as base given these training nodes.
    fixed, separate views: each method also trains on its view, so equivalent is as good as base
        only on average over training sets.
    """
    labels, features = draw_graph(scenario, rng)
    base_view = np.broadcast_to(features[0], features.shape)
    protocols = {
        "random": (features, 10, 3),
        "fixed": (base_view, 1, 5),
        "fixed, separate views": (features, 1, 5),
    }
    scores = {}
    for name, (train_features, split_count, seed_count) in protocols.items():
        splits = draw_splits(scenario, split_count, rng)
        weights = fit_methods(scenario, train_features, labels, splits, seed_count, rng)
        scores[name] = evaluate_methods(features, labels, splits[2], weights)
    return scores
