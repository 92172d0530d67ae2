"""Features whose variation a model never sees in training. A run holds them constant."""

from dataclasses import replace

import numpy as np

from gfsbench.data.dataset import Dataset
from gfsbench.data.encoding.constant_features import (
    ConstantFeatures,
    find_constant_features,
    set_constant_features,
)
from gfsbench.data.inductive import get_training_graph_nodes
from gfsbench.data.preprocessing.scaling import find_binary_features


def find_untrained_features(dataset: Dataset, split: int, is_graph_free: bool) -> ConstantFeatures:
    """Return the features of a user's `dataset` that vary, but not in the training of `split`.

    Args:
        is_graph_free: Whether the model reads only the training nodes' features. Any other model
            also learns from their neighbours, so a feature counts only if it varies on held-out
            nodes alone and is not 0/1, as one-hot node IDs are.
    """
    train = dataset.splits[split].train
    if dataset.is_builtin or not len(train):
        return {}
    nodes = train if is_graph_free else get_training_graph_nodes(dataset, split)
    constants = find_constant_features(dataset.matrix, nodes)
    if not constants:
        return {}
    excluded = set(find_constant_features(dataset.matrix))
    if not is_graph_free:
        excluded.update(np.flatnonzero(find_binary_features(dataset.matrix)).tolist())
    return {index: value for index, value in constants.items() if index not in excluded}


def has_untrained_features(dataset: Dataset, is_graph_free: bool) -> bool:
    """Return whether `find_untrained_features` finds any in some split."""
    splits = range(len(dataset.splits))
    return any(find_untrained_features(dataset, split, is_graph_free) for split in splits)


def reset_untrained_features(dataset: Dataset, split: int, is_graph_free: bool) -> Dataset:
    """Return `dataset` with these features at their training value, or itself if it has none."""
    if not (constants := find_untrained_features(dataset, split, is_graph_free)):
        return dataset
    return replace(dataset, matrix=set_constant_features(dataset.matrix, constants))
