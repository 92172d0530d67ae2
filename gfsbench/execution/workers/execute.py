"""Executing one request inside a worker, with a cache of datasets between requests."""

from __future__ import annotations

import json
import platform
import runpy
import time
from collections.abc import Callable, Generator, Mapping
from functools import cache, lru_cache, partial
from importlib.metadata import distribution, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gfsbench import __version__, registry
from gfsbench.config.dataset_spec import DatasetSpec
from gfsbench.config.metrics import METRICS
from gfsbench.config.settings import compute_code_version
from gfsbench.data.dataset import Dataset
from gfsbench.data.snapshots import read_snapshot
from gfsbench.errors import InputError, TrainingPausedError
from gfsbench.estimators.fit import fit, iter_fit_steps
from gfsbench.estimators.refit import iter_refit_steps
from gfsbench.estimators.result import FitResult, ModelArtifact, NodeEmbeddings, RefittedArtifact
from gfsbench.execution.outcomes import JobResult, ProbeTimings, RunResult
from gfsbench.execution.workers.messages import Request
from gfsbench.execution.workers.partial_run import build_partial_result, find_plateau_epoch
from gfsbench.experiments.runs import Run
from gfsbench.loaders.graph_data import GraphData
from gfsbench.ops.device import (
    get_device_name,
    get_sync_interval,
    release_memory,
    resolve_precision,
)
from gfsbench.results.columns import OUTCOME_COLUMNS
from gfsbench.results.curve import Curve
from gfsbench.serialization.export import embed_labelled_nodes, export_model
from gfsbench.utils.arrays import Device, torch

if TYPE_CHECKING:
    from gfsbench.training.checkpoint import Checkpointer

_PROBE_SECONDS = 0.4
_EXPORTERS: dict[type, Callable[..., JobResult]] = {
    ModelArtifact: export_model,
    RefittedArtifact: lambda model: RefittedArtifact(*export_model(model)),
    NodeEmbeddings: embed_labelled_nodes,
}


def describe_environment(request: Request) -> dict[str, Any]:
    """Return the columns of runs.csv that describe where `request` is executed."""
    device = get_device(request)
    return {
        "device": get_device_name(device),
        "precision": resolve_precision(request.run.config.settings.precision, device),
        "threads": request.thread_count,
        "gfsbench_version": __version__,
        "torch_version": _get_torch_version(),
        "numba_version": _get_numba_version(),
        "python_version": platform.python_version(),
    }


def execute_request(
    request: Request, environment: Mapping[str, Any], on_epoch: Callable[[int], None]
) -> Generator[bool, None, JobResult]:
    """Yield the steps of the fit, and return an instance of `request.result_type`."""
    result_type = request.result_type
    if result_type is ProbeTimings:
        return _time_short_fit(request)
    run, data = request.run, _load_data(request)
    checkpointer = _create_checkpointer(run, environment)
    iter_steps: Callable[..., Generator[bool, None, FitResult]] = (
        iter_refit_steps
        if result_type is RefittedArtifact
        else partial(iter_fit_steps, split=run.split, checkpointer=checkpointer)
    )
    steps = iter_steps(
        data,
        run.config.settings,
        thread_count=request.thread_count,
        cuda_graphs=request.cuda_graphs,
        keeps_outputs=run.config.stores_predictions,
        export_fn=_EXPORTERS.get(result_type),
        on_epoch=on_epoch,
    )
    try:
        result = yield from steps
    except TrainingPausedError as paused:
        return build_partial_result(run, paused, environment["precision"])
    if result.artifact is not None:
        return result.artifact
    return _to_run_result(result, environment)


def needs_torch(request: Request) -> bool:
    return request.on_gpu or registry.uses_torch(request.run.config.settings.model)


def get_device(request: Request) -> Device:
    """Return the device of `request`, or None if it runs without torch."""
    if not needs_torch(request):
        return None
    return torch.device("cuda" if request.on_gpu else "cpu")


def clear_dataset_cache() -> None:
    """Drop the cached datasets, whose files may change before the next request."""
    _load_graph_data.cache_clear()
    _read_cached_dataset.cache_clear()
    release_memory()


@cache
def _get_numba_version() -> str:
    return version("numba")


@cache
def _get_torch_version() -> str:
    """Return `torch.__version__` without importing torch. The metadata lacks the build suffix."""
    path = distribution("torch").locate_file("torch/version.py")
    return runpy.run_path(str(path))["__version__"]


def _to_run_result(result: FitResult, environment: Mapping[str, Any]) -> RunResult:
    metadata = {key: value for key, value in result._asdict().items() if key in OUTCOME_COLUMNS}
    metadata |= {METRICS[name].column: score for name, score in result.test_by_metric.items()}
    history = result.history
    return RunResult(
        result.val,
        result.test,
        result.seconds,
        environment["precision"],
        {**metadata, **environment},
        Curve.downsample(history.train_losses, history.val_scores, history.best_epoch),
        result.held_out,
    )


def _create_checkpointer(run: Run, environment: Mapping[str, Any]) -> Checkpointer | None:
    if run.checkpoint_path is None:
        return None
    from gfsbench.training.checkpoint import Checkpointer, PauseRule  # imports torch

    pause = PauseRule(run.pause.max_epoch, partial(find_plateau_epoch, run)) if run.pause else None
    return Checkpointer(run.checkpoint_path, pause, json.dumps(environment))


def _load_data(request: Request) -> GraphData:
    settings, checksum = request.run.config.settings, request.run.config.info.checksum
    if settings.code != compute_code_version(settings):
        raise InputError(
            "a plug-in's source has changed since the run was planned", code="plugin_changed"
        )
    device = get_device(request)
    return _load_graph_data(
        settings.dataset_spec,
        request.snapshot_path,
        checksum,
        settings.normalize,
        settings.backend,
        device,
    )


def _time_short_fit(request: Request) -> ProbeTimings:
    """Fit for a few epochs, and discard the scores."""
    timestamps: dict[int, float] = {}

    def record_timestamp(epoch: int) -> None:
        if epoch:
            timestamps[epoch] = time.perf_counter()

    def time_fit(epoch_count: int) -> float:
        timestamps.clear()
        changes = {"epochs": epoch_count, "patience": None, "lr": 1e-4}
        settings = request.run.config.settings.replace(**changes)
        options = {"thread_count": request.thread_count, "cuda_graphs": request.cuda_graphs}
        start = time.perf_counter()
        fit(_load_data(request), settings, request.run.split, on_epoch=record_timestamp, **options)
        return time.perf_counter() - start

    min_epoch_count = 2 * get_sync_interval(get_device(request))
    time_fit(min_epoch_count)  # loads the data and the kernels
    epoch_count = round(_PROBE_SECONDS / _compute_epoch_seconds(timestamps))
    epoch_count = max(min_epoch_count + 1, min(200, epoch_count))
    total_seconds = time_fit(epoch_count)
    epoch_seconds = _compute_epoch_seconds(timestamps)
    return ProbeTimings(epoch_seconds, max(0.0, total_seconds - epoch_count * epoch_seconds))


def _compute_epoch_seconds(timestamps: dict[int, float]) -> float:
    """Return the median duration of an epoch, from the `timestamps` of some epochs."""
    return float(np.median(np.diff(list(timestamps.values())) / np.diff(list(timestamps))))


@lru_cache(maxsize=1)
def _load_graph_data(
    spec: DatasetSpec,
    snapshot_path: Path | None,
    checksum: str,
    normalize: Any,
    backend: str,
    device: Device,
) -> GraphData:
    dataset = _read_cached_dataset(spec, snapshot_path)
    if checksum and dataset.checksum != checksum:
        raise InputError(
            f"{dataset.name} has changed since the sweep began", code="dataset_changed"
        )
    return GraphData(dataset, device, normalize, backend)


@lru_cache(maxsize=3)
def _read_cached_dataset(spec: DatasetSpec, snapshot_path: Path | None) -> Dataset:
    return read_snapshot(spec, snapshot_path)
