"""The candidates for a graph on which full-batch training exceeds the time budget or the memory.

Their sizes follow from nominal rates, so that they are known before anything runs. The search then
measures each model, and skips a step that does not fit.
"""

import math
from collections.abc import Sequence
from typing import Any

from gfsbench.config.defaults import fill_defaults
from gfsbench.config.settings import Settings, make_settings
from gfsbench.execution.memory import find_fitting_changes
from gfsbench.execution.workers.devices import Device
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.run_size import (
    count_stored_values,
    estimate_epoch_count,
    estimate_epoch_work,
)
from gfsbench.workflows.compare.candidates import CandidateGroup, CandidateSpec

MIN_NODE_COUNT = 100_000  # a smaller graph keeps the full-batch candidates, if they fit in memory
_RUN_BUDGET_FRACTION = 1 / 30  # of the time budget, for the training steps of one run
# Nominal rates. The first two are in the units of `estimate_epoch_work`.
_CPU_WORK_PER_SECOND = 5e10
_GPU_WORK_PER_SECOND = 3e12
_HISTOGRAM_VALUES_PER_SECOND = 1e9
_TREE_PREDICTIONS_PER_SECOND = 2e7

_TREE_ROUND_COUNT = 100
_MIN_TRAIN_COUNT = 20_000  # subsampling never leaves fewer training nodes
_MIN_EPOCH_COUNT, _MAX_EPOCH_COUNT = 3, 50
_NETWORK_SETTINGS = {"hidden": 64, "layers": 2, "lr": 5e-3, "dropout": 0.1, "weight_decay": 0.0}
_NETWORK_SETTINGS |= {"batch_size": 1024, "patience": 5}


def is_large_graph(
    network: CandidateSpec, info: DatasetInfo, devices: list[Device], budget_seconds: float
) -> bool:
    """Return whether a run of the full-batch `network` needs too much memory or time."""
    settings = _build_settings(network, info)
    if find_fitting_changes(settings, info, devices) != {}:
        return True
    work = estimate_epoch_work(settings, info) * estimate_epoch_count(settings)
    seconds = work / _get_work_rate(devices)
    return info.node_count >= MIN_NODE_COUNT and seconds > _RUN_BUDGET_FRACTION * budget_seconds


def build_large_graph_groups(
    trees: CandidateGroup, info: DatasetInfo, devices: list[Device], budget_seconds: float
) -> list[CandidateGroup]:
    """Return shortened `trees`, SIGN with its MLP, and a sampled SAGE, in search order.

    The first group runs regardless of the budget, so it is the trees only if they are cheap enough.
    """
    run_seconds = _RUN_BUDGET_FRACTION * budget_seconds
    values_per_node = (1 + info.aggregate_count) * count_stored_values(info) / info.node_count
    tree_count = _TREE_ROUND_COUNT * info.output_count
    boosting_seconds = (
        info.train_count * values_per_node * tree_count / _HISTOGRAM_VALUES_PER_SECOND
    )
    tree_settings = {"epochs": _TREE_ROUND_COUNT, "patience": 10, "shrinkage": 0.2}
    tree_settings |= _subsample_training_nodes(run_seconds / boosting_seconds, info)
    plain_trees, nfa_trees = (spec.fix_settings(tree_settings) for spec in trees)
    trees = plain_trees, nfa_trees.fix_settings({"nfa_hops": 1})

    mlp = CandidateSpec("mlp", {"hidden": [64, 256]}, _NETWORK_SETTINGS)
    sign = mlp._replace(model="sign", fixed=_NETWORK_SETTINGS | {"powers": 2})
    sage = mlp._replace(model="sage", fixed=_NETWORK_SETTINGS | {"fanout": 10}, baseline="mlp")
    networks = [
        _limit_epochs(group, info, run_seconds * _get_work_rate(devices))
        for group in ((mlp, sign), (sage,))
    ]
    prediction_seconds = info.node_count * tree_count / _TREE_PREDICTIONS_PER_SECOND
    tree_seconds = prediction_seconds + boosting_seconds * tree_settings.get("train_fraction", 1)
    if tree_seconds > 2 * run_seconds or not all(fits_in_memory(s, info, devices) for s in trees):
        return [*networks, trees]
    return [trees, *networks]


def fits_in_memory(candidate: CandidateSpec, info: DatasetInfo, devices: list[Device]) -> bool:
    """Return whether the first trial of `candidate` fits in the memory of `devices`."""
    return find_fitting_changes(_build_settings(candidate, info), info, devices) == {}


def describe_large_graph_groups(groups: Sequence[CandidateGroup]) -> str:
    """Return a sentence that lists the settings which limit each group's cost."""
    keys = ("batch_size", "fanout", "epochs", "train_fraction")
    descriptions = []
    for group in groups:
        fixed = group[-1].fixed
        values = ", ".join(f"{key}={fixed[key]}" for key in keys if key in fixed)
        descriptions.append(f"{' and '.join(spec.name for spec in group)} ({values})")
    return f"The graph is large, so the candidates are {'; '.join(descriptions)}."


def _limit_epochs(group: CandidateGroup, info: DatasetInfo, max_work: float) -> CandidateGroup:
    """Give `group` equal `epochs` and `train_fraction`, at which a run needs about `max_work`."""
    epoch_work = max(estimate_epoch_work(_build_settings(spec, info), info) for spec in group)
    epoch_count = min(_MAX_EPOCH_COUNT, max(_MIN_EPOCH_COUNT, int(max_work / epoch_work)))
    values = {"epochs": epoch_count}
    values |= _subsample_training_nodes(max_work / (epoch_count * epoch_work), info)
    return tuple(spec.fix_settings(values) for spec in group)


def _subsample_training_nodes(fraction: float, info: DatasetInfo) -> dict[str, Any]:
    """Return the setting that keeps at least `fraction` of the training nodes, if it drops any."""
    fraction = math.ceil(100 * max(fraction, _MIN_TRAIN_COUNT / info.train_count)) / 100
    return {"train_fraction": fraction} if fraction < 1 else {}


def _get_work_rate(devices: list[Device]) -> float:
    if devices[0].gpu is not None:
        return _GPU_WORK_PER_SECOND
    return _CPU_WORK_PER_SECOND * math.sqrt(devices[0].core_count)


def _build_settings(candidate: CandidateSpec, info: DatasetInfo) -> Settings:
    """Return the settings of the first trial of `candidate`. The dataset's name is irrelevant."""
    values = {"dataset": "graph", "model": candidate.model, "selector": candidate.selector}
    values |= {**candidate.fixed, **{key: items[0] for key, items in candidate.space.items()}}
    return make_settings(fill_defaults(values, info.train_count))
