"""Loading of a saved model without running stored code, and its predictions on a graph."""

from __future__ import annotations

import io
import pickle
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from gfsbench import registry
from gfsbench.config.settings import Settings, compute_code_version, make_settings
from gfsbench.data.dataset import Dataset
from gfsbench.data.diagnostics import format_truncated_list
from gfsbench.data.encoding.constant_features import set_constant_features
from gfsbench.data.preprocessing.prediction_graph import (
    PredictionGraph,
    compute_graph_digest,
    find_labelled_nodes,
)
from gfsbench.data.splits import Split
from gfsbench.errors import InputError
from gfsbench.estimators.fit import get_estimator_type
from gfsbench.ops.device import configure_runtime
from gfsbench.ops.streams import fork_random_state
from gfsbench.plugins import loading
from gfsbench.registry.selectors import DEFAULT_SELECTOR
from gfsbench.registry.transforms import list_plugin_transforms
from gfsbench.serialization.export import build_prediction_columns
from gfsbench.serialization.metadata import ModelMetadata, hash_checkpoint
from gfsbench.serialization.migrations import migrate_checkpoint
from gfsbench.serialization.saved_transform import check_saved_transform
from gfsbench.tasks.base import Calibration, NodeIndices, Task
from gfsbench.tasks.catalog import TASKS
from gfsbench.tasks.mixture import mix_outputs
from gfsbench.transforms.pipeline import TransformPipeline
from gfsbench.utils import arrays
from gfsbench.utils.arrays import Array, torch
from gfsbench.utils.console import log_info
from gfsbench.utils.machine import get_core_count

_MAX_TARGET_DEVIATION_COUNT = 10
_TOLERANCE = 0.02  # of recomputed outputs; training may have used a lower precision


class SavedModel:
    """A saved model, which predicts on the CPU in this process. `load` reads it from a directory.

    Args:
        metadata, checkpoint: The content of model.json and model.pt.
        plugin: The name of the plug-in to load the weights into, instead of the stored name.
        transform: The stored setting `transform`, to confirm that its plug-ins may run.

    Attributes:
        members: The models of an ensemble, in the order of `metadata.members`.
        settings: Those of the model, or of an ensemble's first member.
    """

    def __init__(
        self,
        metadata: ModelMetadata,
        checkpoint: dict[str, Any],
        plugin: str | None = None,
        transform: str | None = None,
    ) -> None:
        self.metadata, self._checkpoint = metadata, checkpoint
        checkpoints = checkpoint.get("members", [])
        if len(checkpoints) != len(metadata.members):
            raise InputError(
                f"model.json has {len(metadata.members)} members, model.pt {len(checkpoints)}",
                code="checkpoint_mismatch",
            )
        self.members: list[SavedModel] = [
            SavedModel(member.metadata, member_checkpoint, plugin, transform)
            for member, member_checkpoint in zip(metadata.members, checkpoints, strict=True)
        ]
        is_checked_on_load = "source" in self._checkpoint or self.metadata.is_transductive
        if not self.members:
            check_saved_transform(metadata, transform)
        self.settings: Settings = (
            self.members[0].settings
            if self.members
            else _restore_settings(metadata.settings, plugin, is_checked_on_load)
        )

    @classmethod
    def load(
        cls, directory: Path, plugin: str | None = None, transform: str | None = None
    ) -> SavedModel:
        """Read and validate the model files in `directory`."""
        return cls(*_read_model_files(directory), plugin, transform)

    @property
    def class_names(self) -> NDArray | None:
        """The class names, or None in regression."""
        is_regression = self.metadata.task_name == "regression"
        return None if is_regression else np.array(self.metadata.class_names)

    @property
    def reads_labels(self) -> bool:
        """Whether the labels of a graph are an input of the model, or of any member."""
        return any(
            model.settings.reads_labels or model._checkpoint.get("reads_labels")  # a plug-in's
            for model in self.members or [self]
        )

    @property
    def is_tied_to_nodes(self) -> bool:
        """Whether the model predicts only on its training graph.

        Earlier versions marked the propagation baselines as transductive, although their
        checkpoints suffice for any graph.
        """
        is_propagation = self.settings.model in {"label-prop", "correct-smooth"}
        is_outdated_flag = is_propagation and self.metadata.transform is None
        return self.metadata.is_transductive and not is_outdated_flag

    def predict(self, graph: PredictionGraph) -> dict[str, NDArray]:
        """Return the columns of predictions.csv. `split` is empty except on the training graph."""
        metadata, dataset = self.metadata, graph.dataset
        is_training_graph = compute_graph_digest(dataset) == metadata.graph_hash
        task = TASKS[metadata.task_name].from_state(dataset, metadata.task)
        if metadata.is_transductive and is_training_graph:
            outputs = self._checkpoint["outputs"]
        elif not self.is_tied_to_nodes:
            outputs = self.compute_outputs(self.attach_labels(graph))
        else:
            raise self.create_transductive_error()
        split_nodes = metadata.split_nodes if is_training_graph else {}
        return build_prediction_columns(task, outputs, split_nodes) | {"label": graph.labels}

    def create_transductive_error(self) -> InputError:
        """Return the error for a model that `is_tied_to_nodes`, on another graph."""
        embedding = " on an embedding" if self.settings.embedding_spec.transductive_only else ""
        transform = f" with {self.settings.transform}" if self.metadata.transform else ""
        transform_hint = ", without a graph-specific transform" if transform else ""
        return InputError(
            f"{self.settings.model}{embedding}{transform} is transductive, and this graph differs "
            "from its training graph in nodes, edges, features or node order. Train it on this "
            f"graph, or save an inductive model such as sage{transform_hint}",
            code="model_tied_to_nodes",
            details={"model": self.settings.model},
        )

    def check_reproducible(self, dataset: Dataset) -> None:
        """Raise unless `compute_outputs` applies. A transductive model needs its training graph."""
        if not self.is_tied_to_nodes:
            return
        is_reproducible = not self.settings.embedding_spec.transductive_only and np.allclose(
            self.compute_outputs(dataset), self._checkpoint["outputs"], _TOLERANCE, _TOLERANCE
        )
        if not is_reproducible:
            raise InputError(
                f"the saved {self.settings.model} cannot recompute its outputs from the columns, "
                "because its embedding or other training state is not in model.pt. Save a model "
                "that predicts on new graphs, such as sage with embedding=none",
                code="outputs_not_reproducible",
                details={"model": self.settings.model},
            )

    def attach_labels(self, graph: PredictionGraph) -> Dataset:
        """Return the dataset of `graph` with its labels, and report those that are unusable."""
        dataset = graph.attach_labels(self.metadata.task.classes)
        if not self.reads_labels:
            return dataset
        labelled = find_labelled_nodes(graph.labels)
        unknown = labelled[dataset.class_indices[labelled] < 0]
        if not len(labelled):
            log_info(f"{dataset.name}: the model reads known labels, and this graph has none")
        elif dataset.targets is not None:
            _check_target_scale(dataset.targets[labelled], self.metadata.task.inverse_scaling)
        elif len(unknown):
            names = sorted(set(map(str, graph.labels[unknown])))
            message = (
                f"{len(unknown):,} of {len(labelled):,} labels are not training classes of the "
                f"model, which reads known labels: {format_truncated_list(names)}"
            )
            if 2 * len(unknown) > len(labelled):
                raise InputError(
                    f"{message}. Rename them, or list them under `unlabelled` in graph.yaml",
                    code="unseen_labels",
                    fixes=[{"unlabelled": names}],
                    details={"labels": names},
                )
            log_info(f"{dataset.name}: {message}. Their nodes are treated as unlabelled")
        return dataset

    def compute_outputs(self, dataset: Dataset, nodes: NodeIndices | None = None) -> Array:
        """Return [n, output_count] at `nodes` (default: all) of a `dataset` that is encoded.

        Every label of `dataset` is a known label, which the model may read for the other nodes.
        """
        subsets = Split(np.flatnonzero(dataset.class_indices >= 0), np.arange(0), np.arange(0))
        dataset = replace(dataset, splits=(subsets,) * (self.metadata.task.split + 1))
        task = TASKS[self.metadata.task_name].from_state(dataset, self.metadata.task)
        if self.is_tied_to_nodes:  # such a network reads the training labels when it is built
            task.subsets = subsets
        nodes = np.arange(len(dataset.labels)) if nodes is None else nodes
        if not self.members:
            return self._compute_estimator_outputs(task, nodes)
        outputs = []
        for member in self.members:
            constants = member.metadata.preprocessor.constant_features
            matrix = set_constant_features(dataset.matrix, constants)
            member_outputs = member.compute_outputs(replace(dataset, matrix=matrix), nodes)
            outputs.append(torch.as_tensor(member_outputs))
        calibrations = [member.metadata.task.calibration for member in self.members]
        weights = [member.weight for member in self.metadata.members]
        return mix_outputs(task, outputs, calibrations, weights)

    def _compute_estimator_outputs(self, task: Task, nodes: NodeIndices) -> Array:
        settings, dataset = self.settings, task.dataset
        pipeline = TransformPipeline(settings, task.split, get_core_count())
        pipeline.load(self.metadata.preprocessor.scaler, self.metadata.transform)
        gnn, mlp = (np.array(columns, dtype=np.int64) for columns in self.metadata.columns)
        device = torch.device("cpu") if registry.uses_torch(settings.model) else None
        with ExitStack() as stack:
            if device is not None:
                stack.enter_context(fork_random_state(device))
                stack.enter_context(configure_runtime(get_core_count(), "float32"))
            data = pipeline.transform(dataset, device, perturbs=False)
            estimator = get_estimator_type(settings.model)(settings, (gnn, mlp))
            try:
                estimator.load(data, task, migrate_checkpoint(self._checkpoint, settings.model))
                outputs = estimator.predict(data, nodes)
            except Exception as error:
                is_plugin = registry.get_model_spec(settings.model).is_plugin
                if not is_plugin or isinstance(error, InputError):
                    raise
                message = f"{settings.model} failed: {loading.format_plugin_error(error)}"
                raise InputError(message, code="plugin_failed") from error
        if len(invalid_nodes := np.flatnonzero(~np.isfinite(arrays.to_numpy(outputs)).all(axis=1))):
            example_id = str(dataset.node_ids[nodes[invalid_nodes[0]]])
            raise InputError(
                f"the outputs at {len(invalid_nodes):,} nodes, such as {example_id!r}, are not "
                "finite. Their input features are far outside the training range",
                code="non_finite_outputs",
                details={"count": len(invalid_nodes)},
            )
        return outputs


def _check_target_scale(targets: NDArray, inverse_scaling: Calibration) -> None:
    """Raise if most known `targets` [K] are far from the training labels, as in another unit."""
    std, mean = inverse_scaling
    median = float(np.median(targets))
    if abs(median - mean) > _MAX_TARGET_DEVIATION_COUNT * std:
        raise InputError(
            f"the model reads known labels, and their median, {median:.7g}, is over "
            f"{_MAX_TARGET_DEVIATION_COUNT} standard deviations ({std:.7g}) from the training "
            f"mean, {mean:.7g}. Correct their unit, leave unknown labels empty, or retrain",
            code="labels_out_of_range",
            details={"median": median, "mean": mean, "std": std},
        )


def _read_model_files(directory: Path) -> tuple[ModelMetadata, dict[str, Any]]:
    """Return the validated content of model.json and model.pt in `directory`."""
    if not (directory / "model.pt").is_file():
        raise InputError(
            "model.pt not found. Specify a directory that `train --save` wrote",
            code="missing_model_file",
            details={"file": "model.pt"},
        )
    if not (directory / "model.json").is_file():
        raise InputError(
            "model.json not found; prediction needs its preprocessing. Save the model again "
            "with `train --save`, or read only the weights in model.pt with torch.load",
            code="missing_model_file",
            details={"file": "model.json"},
        )
    try:
        metadata = ModelMetadata.model_validate_json((directory / "model.json").read_bytes())
    except ValidationError as error:
        first_error = error.errors()[0]
        location = "".join(f"{key}: " for key in first_error["loc"])
        raise InputError(
            f"model.json is corrupt, or from a newer gfsbench ({location}{first_error['msg']})",
            code="invalid_model_file",
        ) from error
    content = (directory / "model.pt").read_bytes()
    if hash_checkpoint(content) != metadata.checkpoint_hash:
        raise InputError(
            "model.pt is corrupt, or was not saved together with model.json",
            code="checkpoint_mismatch",
        )
    try:
        if not (
            metadata.is_transductive or registry.uses_torch(str(metadata.settings.get("model")))
        ):
            return metadata, _load_primitive_checkpoint(content)
        return metadata, torch.load(io.BytesIO(content), "cpu", weights_only=True)
    except (pickle.UnpicklingError, zipfile.BadZipFile, RuntimeError, EOFError) as error:
        raise InputError(
            "model.pt contains objects other than tensors and primitive values",
            code="unsafe_checkpoint",
        ) from error


class _PrimitiveUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"{module}.{name} is not a primitive value")


def _load_primitive_checkpoint(content: bytes) -> dict[str, Any]:
    """Return the result of `torch.load` for a model.pt without tensors, without importing torch."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if name.endswith("/data.pkl"):
                return _PrimitiveUnpickler(archive.open(name)).load()
    raise pickle.UnpicklingError("the archive has no data.pkl")


def _restore_settings(
    saved_values: dict[str, Any], plugin: str | None, is_checked_on_load: bool
) -> Settings:
    """Return the settings of `saved_values`. A stored name alone never causes an import.

    Args:
        is_checked_on_load: The estimator verifies changes to the source of a plug-in itself.
    """
    values = dict(saved_values)
    model = str(values.get("model"))
    if model in registry.MODELS and plugin not in {None, model}:
        raise InputError(
            f"the saved model is the built-in {model}, got model={plugin!r}. Omit model",
            code="unexpected_plugin",
            details={"model": model},
        )
    if model not in registry.MODELS and plugin is None and not loading.is_trusted(model):
        raise InputError(
            f"the saved model is the plug-in {model!r}, and loading it would run its code. If you "
            "trust that code, pass the name with --model, or with model= in Python",
            code="untrusted_plugin",
            fixes=[{"model": model}],
            details={"model": model},
        )
    values["model"] = plugin or model

    # The partition is saved, so a plug-in selector is not needed.
    selector_keys = [key for key in ("selector", "bins_by") if key in values]
    plugin_keys = [key for key in selector_keys if str(values[key]) not in registry.SELECTORS]
    values |= dict.fromkeys(plugin_keys, DEFAULT_SELECTOR)
    try:
        settings = make_settings(values)
    except ValidationError as error:
        first_error = error.errors()[0]
        raise InputError(
            f"model.json: {first_error['loc'][0]}: {first_error['msg']}", code="invalid_model_file"
        ) from error
    if (
        not is_checked_on_load
        and not plugin_keys
        and not list_plugin_transforms(settings.transform)  # see `check_saved_transform`
        and settings.code != compute_code_version(settings)
    ):
        if settings.model == model and model not in registry.MODELS:
            from gfsbench.estimators.plugin import build_source_error  # imports torch

            raise build_source_error(model)
        log_info(f"the code of {settings.model} has changed since this model was saved")
    return settings
