"""The `train` workflow: sweep one model on one dataset, then refit and save the best candidate."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gfsbench import registry
from gfsbench.config.settings import format_method_name
from gfsbench.errors import InputError, TrainingError, normalize_name
from gfsbench.estimators.result import ModelArtifact
from gfsbench.execution.options import RunOptions
from gfsbench.execution.output_paths import check_model_directory
from gfsbench.execution.sweep import Sweep
from gfsbench.execution.workers.pool import Pool
from gfsbench.experiments.runs import Run
from gfsbench.experiments.suite import make_suite
from gfsbench.plugins import loading
from gfsbench.registry.transforms import NO_TRANSFORM
from gfsbench.results.predictions import write_predictions
from gfsbench.serialization.model_directory import (
    ENSEMBLE_MODEL,
    TRANSDUCTIVE_SUBDIRECTORY,
    replace_model_files,
)
from gfsbench.serialization.saved_transform import trust_transform
from gfsbench.utils.console import log_info
from gfsbench.utils.storage import write_bytes
from gfsbench.workflows.sweep import run_locally

SAVED_SPLIT = 0  # the split on which `--save` trains


class TrainedModel(NamedTuple):
    """The files of a trained model, and the names of its model and selector."""

    artifact: ModelArtifact
    model: str
    selector: str

    @property
    def predictions(self) -> pd.DataFrame:
        return pd.DataFrame(self.artifact.predictions)

    @property
    def label(self) -> str:
        return format_method_name(self.model, self.selector)

    @property
    def transform(self) -> str:
        return json.loads(self.artifact.metadata)["settings"].get("transform", NO_TRANSFORM)

    def save(self, directory: Path, transductive_model: "TrainedModel | None" = None) -> None:
        """Atomically replace the model in `directory`.

        `transductive_model` is a second model, saved in the subdirectory this-graph-only.
        """
        models = {"": self}
        if transductive_model:
            models[TRANSDUCTIVE_SUBDIRECTORY] = transductive_model
        with replace_model_files(directory) as staging_directory:
            for subdirectory, trained_model in models.items():
                trained_model._write_files(staging_directory / subdirectory)
        for subdirectory, trained_model in models.items():
            if trained_model.model not in {*registry.MODELS, ENSEMBLE_MODEL}:
                loading.trust_plugin(trained_model.model)
            trust_transform(trained_model.transform)
            log_info(
                f"Saved {trained_model.label} and its predictions in {directory / subdirectory}"
            )

    def _write_files(self, directory: Path) -> None:
        write_bytes(directory / "model.pt", self.artifact.checkpoint)
        write_bytes(directory / "model.json", self.artifact.metadata)
        write_predictions(self.predictions, directory / "predictions.csv")


class TrainingResult(NamedTuple):
    """The result of `train_model`."""

    sweep: Sweep
    failed_count: int  # runs without a result
    best_model: TrainedModel | None  # None unless it was refitted


def train_model(
    settings: Mapping[str, Any],
    output_directory: Path,
    run_options: RunOptions,
    *,
    force: bool = False,
    refit: bool = False,
    model_directory: Path | None = None,
) -> TrainingResult:
    """Train the model that `settings` describe, on each split of their dataset.

    Args:
        output_directory: The parent of the results directory `train`.
        force: Also retrain finished runs.
        refit: Refit the best candidate of split 0, to return its weights and predictions.
        model_directory: Save that model here. Implies `refit`.
    """
    refit = refit or model_directory is not None
    with run_options.open_pool() as pool:
        sweep = plan_training(settings, output_directory, force=force)
        if refit and len(sweep.searches) > 1:
            raise InputError(
                f"only one model can be saved, but the settings define {len(sweep.searches)}. "
                "Give each setting one value",
                code="multiple_models",
                details={"model_count": len(sweep.searches)},
            )
        if model_directory:
            check_model_directory(model_directory, sweep.list_input_files())
        failed_count = run_locally(sweep, pool).failed_count
        best_model = refit_best_model(sweep, pool) if refit else None
    if best_model and model_directory:
        best_model.save(model_directory)
    return TrainingResult(sweep, failed_count, best_model)


def plan_training(
    settings: Mapping[str, Any], output_directory: Path, *, force: bool = False
) -> Sweep:
    """Return the sweep of `settings`.

    A `ratio` without a selector implies `selector=tfi`. A missing `ratio` implies `ratio=auto`.
    """
    provided_keys = set(map(normalize_name, settings))
    implied = {"selector": "tfi"} if "ratio" in provided_keys else {"ratio": "auto"}
    implied = {key: value for key, value in implied.items() if key not in provided_keys}
    suite = make_suite({"name": "train"}, implied | dict(settings), changes_origin="")
    suite = replace(suite, changed_keys=tuple(set(suite.changed_keys) - implied.keys()))
    return Sweep.plan(suite, output_directory, force=force)


def refit_best_model(sweep: Sweep, pool: Pool) -> TrainedModel:
    """Refit the candidate that `sweep` selected on `SAVED_SPLIT`. Sweeps store no weights."""
    results = sweep.read_results()
    (search,), (cell,) = sweep.searches, results.cells
    if SAVED_SPLIT not in cell.test:
        raise TrainingError(
            f"no model was trained on split {SAVED_SPLIT}: {results.most_common_failure}",
            code="all_runs_failed",
            details={"split": SAVED_SPLIT},
        )
    configs = {config.id: config for config in search.candidates}
    config = configs[cell.selected_config_ids[SAVED_SPLIT]]
    artifact = pool.refit_run(Run(config, SAVED_SPLIT), ModelArtifact, results.thread_counts)
    return TrainedModel(artifact, config.settings.model, config.settings.selector)
