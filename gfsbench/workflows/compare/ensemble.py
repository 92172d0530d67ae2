"""The ensemble candidate: greedy weights on one split's stored validation outputs.

The weights and the calibration are fitted on validation nodes, so the ensemble's validation score
is cross-validated: each node is predicted with parameters that were fitted without its label.
The best single model's validation score is optimistic, since it is a maximum. The ensemble is
therefore compared with the choice of one model, cross-validated on the same folds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gfsbench.data.dataset import Dataset
from gfsbench.data.splits import Split
from gfsbench.estimators.result import HeldOutOutputs
from gfsbench.tasks.base import Calibration, NodeIndices, Task, TaskState
from gfsbench.tasks.catalog import TASKS
from gfsbench.tasks.mixture import (
    compute_expectations,
    encode_expected_values,
    fit_holdout_calibration,
    mix_outputs,
)
from gfsbench.verdicts import Score

FOLD_COUNT = 4
_STEP_COUNT = 10  # of the greedy search, so no nonzero weight is below 0.1
_MAX_FIT_VALUE_COUNT = 200_000  # outputs of one model on which the parameters are fitted


class EnsembleFit(NamedTuple):
    """The ensemble of one split and seed."""

    weights: list[float]  # one per model, 0 for a model that is not a member
    val: float  # cross-validated
    single_model_val: float  # the cross-validated score of choosing the best single model
    test: Score


class _Parameters(NamedTuple):
    calibrations: list[Calibration]
    weights: list[float]


def fit_ensemble(
    dataset: Dataset, split: int, metric: str, models: Sequence[HeldOutOutputs]
) -> EnsembleFit:
    """Fit and score the ensemble of `models`, which have the same nodes and classes."""
    task = _build_task(dataset, split, metric, models[0])
    val_outputs = [torch.from_numpy(model.val_outputs) for model in models]
    test_outputs = [torch.from_numpy(model.test_outputs) for model in models]
    score_validation = task.make_val_scorer(torch.device("cpu"))
    ensemble_outputs, single_model_outputs = cross_predict(task, val_outputs)
    val = score_validation(ensemble_outputs).item()
    single_model_val = score_validation(single_model_outputs).item()

    parameters = _fit_parameters(task, val_outputs, np.arange(len(task.subsets.val)))
    task.fit_threshold(lambda: mix_outputs(task, val_outputs, *parameters))
    test = score_test_outputs(task, mix_outputs(task, test_outputs, *parameters))
    return EnsembleFit(parameters.weights, val, single_model_val, test)


def score_test_outputs(task: Task, outputs: Tensor) -> Score:
    """Return the score of `outputs` [T, output_count] at the test nodes, with its shifts."""
    score = task.make_scorer(task.metric, task.subsets.test, outputs.device)(outputs)
    shifts = task.compute_test_shifts(outputs)
    return Score(score.item(), shifts if np.isfinite(shifts).all() else None)


def cross_predict(task: Task, val_outputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the validation outputs of the ensemble and of the best single model.

    The weights, the calibration and the best model of each fold come from the other folds.
    """
    folds = _assign_folds(task.dataset.class_indices[task.subsets.val])
    mixed = torch.empty_like(val_outputs[0], dtype=torch.float64)
    selected = torch.empty_like(mixed)
    for fold in np.unique(folds):
        rows, other_rows = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        calibrations, weights = _fit_parameters(task, val_outputs, other_rows)
        fold_outputs = [outputs[rows] for outputs in val_outputs]
        mixed[rows] = mix_outputs(task, fold_outputs, calibrations, weights)
        best = _select_best_model(task, val_outputs, other_rows)
        selected[rows] = mix_outputs(task, [fold_outputs[best]], [calibrations[best]], [1.0])
    return mixed, selected


def _select_best_model(task: Task, val_outputs: Sequence[Tensor], rows: NodeIndices) -> int:
    """Return the index of the model with the best score on these `rows` of the validation nodes."""
    score_rows = task.make_scorer(task.metric, task.subsets.val[rows], torch.device("cpu"))
    scores = [score_rows(outputs[rows]).item() for outputs in val_outputs]
    return int(np.argmax([task.metric.to_signed_score(score) for score in scores]))


def select_greedy_weights(errors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return weights [M] that minimize the squared norm of the weighted mean of `errors` [M, n].

    Each step adds one copy of the model that reduces it most (Caruana et al., 2004), and the
    earliest best step is kept.
    """
    gram = errors @ errors.T
    counts = np.zeros(len(errors))
    best_loss, best_weights = np.inf, counts
    for step in range(1, _STEP_COUNT + 1):
        losses = (counts @ gram @ counts + 2 * gram @ counts + gram.diagonal()) / step**2
        counts[losses.argmin()] += 1
        if losses.min() < best_loss * (1 - 1e-9):  # a rounding error is no improvement
            best_loss, best_weights = losses.min(), counts / step
    return best_weights


def _fit_parameters(task: Task, val_outputs: Sequence[Tensor], rows: NodeIndices) -> _Parameters:
    """Calibrate each model and choose the weights, on these `rows` of the validation nodes."""
    max_row_count = max(1, _MAX_FIT_VALUE_COUNT // task.output_count)
    rows = np.random.RandomState(0).permutation(rows)[:max_row_count]
    nodes = task.subsets.val[rows]
    expected = encode_expected_values(task, nodes)
    calibrations, errors = [], []
    for outputs in val_outputs:
        calibrations.append(fit_holdout_calibration(task, nodes, outputs[rows]))
        expectations = compute_expectations(task, outputs[rows], calibrations[-1])
        errors.append((expectations - expected).flatten().numpy())
    return _Parameters(calibrations, select_greedy_weights(np.stack(errors)).tolist())


def _assign_folds(class_indices: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the fold [n] of each node, stratified by `class_indices` [n]."""
    order = np.random.RandomState(0).permutation(len(class_indices))
    order = order[np.argsort(class_indices[order], kind="stable")]
    return np.argsort(order) % FOLD_COUNT


def _build_task(dataset: Dataset, split: int, metric: str, model: HeldOutOutputs) -> Task:
    """Return the task whose classes and held-out nodes are those of `model`."""
    output_count, classes = model.val_outputs.shape[1], model.classes.tolist()
    state = TaskState(metric, split, output_count, classes, Calibration(), threshold=0.0)
    subsets = Split(dataset.get_split(split).train, model.val_nodes, model.test_nodes)
    return TASKS[dataset.task_name](dataset, subsets, state)
