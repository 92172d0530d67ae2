"""One run of any estimator: transforms, feature selection, training and evaluation."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import numpy as np

from gfsbench import registry
from gfsbench.config.metrics import get_task_metrics
from gfsbench.config.settings import Settings
from gfsbench.estimators.base import Estimator, FittedModel, run_to_completion
from gfsbench.estimators.inductive import InductiveProtocol
from gfsbench.estimators.result import FitResult, HeldOutOutputs, History
from gfsbench.estimators.transductive import TransductiveProtocol
from gfsbench.loaders.graph_data import GraphData
from gfsbench.ops.device import resolve_precision
from gfsbench.selection.partition import assign_branch_features
from gfsbench.tasks.base import Task
from gfsbench.tasks.catalog import make_task
from gfsbench.training.context import FitContext
from gfsbench.transforms import build_transforms
from gfsbench.transforms.labels import subsample_training_nodes
from gfsbench.transforms.pipeline import TransformPipeline
from gfsbench.utils import arrays
from gfsbench.utils.arrays import Array, Device
from gfsbench.verdicts.jackknife import encode_shifts

if TYPE_CHECKING:
    from gfsbench.training.checkpoint import Checkpointer
    from gfsbench.training.initialization import BranchColumns


def fit(data: GraphData, settings: Settings, split: int, **options: Any) -> FitResult:
    """Train and evaluate one model. The `options` are those of `iter_fit_steps`."""
    return run_to_completion(iter_fit_steps(data, settings, split, **options))


def iter_fit_steps(
    data: GraphData,
    settings: Settings,
    split: int,
    *,
    thread_count: int = 1,
    cuda_graphs: bool = False,
    keeps_outputs: bool = False,
    export_fn: Callable[[FittedModel], Any] | None = None,
    on_epoch: Callable[[int], None] = lambda epoch: None,
    checkpointer: Checkpointer | None = None,
) -> Generator[bool, None, FitResult]:
    """Run `fit` in steps. Other fits may run in between, and do not affect the result.

    Only a network has several steps.

    Args:
        cuda_graphs: On a GPU, replay the epochs. Raises `CaptureError` if the model prevents it.
        keeps_outputs: Whether to compute `FitResult.held_out`.
        export_fn: Computes `FitResult.artifact` from the fitted model.
        on_epoch: Called periodically with the number of completed epochs.
        checkpointer: Resumes a network's training. At its pause epoch, `TrainingPausedError` is
            raised before any test node is evaluated.

    Yields:
        True after a step of work, and False while the device is still busy with the last.
    """
    device = data.device
    precision = resolve_precision(settings.precision, device)
    settings = settings.replace(precision=precision)
    layer_size = len(data.dataset.labels) * settings.hidden
    cuda_graphs = cuda_graphs and _can_replay(device)
    context = FitContext(
        device, thread_count, precision, layer_size, cuda_graphs, on_epoch, checkpointer
    )
    with closing(context):
        with context.stream.activate():
            data = _refit_text(data, settings, split)
            dataset = subsample_training_nodes(data.dataset, settings, split)
            data = data.replace(dataset=dataset, source=dataset)
            pipeline = TransformPipeline(settings, split, thread_count)
            protocol_type = InductiveProtocol if settings.inductive else TransductiveProtocol
            protocol = protocol_type(data, settings, split, pipeline)
            train_data, columns = _select_inputs(protocol.train_data, settings, split, thread_count)

        start_time = time.perf_counter()
        task = make_task(train_data.dataset, split, settings.metric)
        estimator = get_estimator_type(settings.model)(settings, columns)
        history = yield from _train_estimator(estimator, train_data, task, context)
        with context.activate():
            trained_model = FittedModel(estimator, train_data, task, pipeline)
            model, val_score, get_val_outputs = protocol.evaluate_validation(trained_model, history)
            test_outputs = arrays.to_host(model.predict(model.task.subsets.test))
        seconds, peak_bytes = time.perf_counter() - start_time, context.memory.peak_bytes
        seconds += checkpointer.resumed_seconds if checkpointer else 0

        result = _build_result(model.task, test_outputs, val_score, history, seconds, peak_bytes)
        with context.activate():
            if keeps_outputs:
                held_out = _build_held_out(model, get_val_outputs(), test_outputs)
                result = result._replace(held_out=held_out)
            return result._replace(artifact=export_fn(model)) if export_fn else result


def get_estimator_type(model: str) -> type[Estimator]:
    """Return the estimator class for the model name `model`."""
    implementation = registry.load_model(model)
    if isinstance(implementation, type) and issubclass(implementation, Estimator):
        return implementation
    from gfsbench.estimators.neural import NeuralEstimator  # imports torch
    from gfsbench.estimators.plugin import PluginEstimator

    return PluginEstimator if registry.get_model_spec(model).is_plugin else NeuralEstimator


def is_interleavable(model: str) -> bool:
    """Return whether a fit of `model` has several steps, without importing a plug-in."""
    return model not in registry.MODELS or registry.MODELS[model].is_neural


def _can_replay(device: Device) -> bool:
    if device is None:
        return False
    from gfsbench.ops.gpu.check import can_replay  # imports torch

    return can_replay(device)


def _refit_text(data: GraphData, settings: Settings, split: int) -> GraphData:
    """Return `data` with the TF-IDF of `split`. An inductive run refits every column later."""
    dataset = data.dataset if settings.inductive else data.dataset.refit_text(split)
    return data if dataset is data.dataset else data.replace_features(dataset)


def _select_inputs(
    data: GraphData, settings: Settings, split: int, thread_count: int
) -> tuple[GraphData, BranchColumns]:
    """Apply `embedding` and `bins`, and partition the resulting features between the branches."""
    for transform in build_transforms(settings):
        data = transform.apply(data, split, thread_count)
    if data.selected_columns is not None:
        return data, (data.selected_columns, data.selected_columns[:0])
    return data, assign_branch_features(settings, data.dataset, split, thread_count)


def _train_estimator(
    estimator: Estimator, data: GraphData, task: Task, context: FitContext
) -> Generator[bool, None, History]:
    """Fit `estimator`. For a network, yield until the device has finished each step."""
    steps = estimator.iter_fit_steps(data, task, context)
    while True:
        with context.activate():
            try:
                next(steps)
            except StopIteration as stop:
                return stop.value
        yield True
        while not context.stream.is_idle():
            yield False


def _build_held_out(model: FittedModel, val_outputs: Array, test_outputs: Array) -> HeldOutOutputs:
    task = model.task
    return HeldOutOutputs(
        val_nodes=task.subsets.val,
        val_outputs=arrays.to_numpy(val_outputs),
        test_nodes=task.subsets.test,
        test_outputs=arrays.to_numpy(test_outputs),
        classes=task.classes,
        threshold=float(task.threshold),
    )


def _build_result(
    task: Task, outputs: Array, val_score: float, history: History, seconds: float, peak_bytes: int
) -> FitResult:
    """Build the `FitResult`, scoring the test `outputs` by every applicable metric."""
    device = arrays.get_device(outputs)
    if not np.isfinite(arrays.to_numpy(outputs)).all():
        raise FloatingPointError("the outputs at the test nodes are NaN or infinite")
    test_by_metric = {
        metric.name: task.make_scorer(metric, task.subsets.test, device)(outputs).item()
        for metric in get_task_metrics(task.dataset.task_name)
    }
    return FitResult(
        val=val_score,
        test=test_by_metric[task.metric.name],
        best_epoch=history.best_epoch,
        parameters=history.parameter_count,
        seconds=round(seconds, 3),
        peak_memory_mb=round(peak_bytes / 1e6, 1),
        train_nodes=len(task.subsets.train),
        test_nodes=len(task.subsets.test),
        test_shifts=encode_shifts(task.compute_test_shifts(outputs)),
        test_by_metric=test_by_metric,
        history=history,
        artifact=None,
    )
