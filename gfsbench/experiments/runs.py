"""A config, a run of it on one split, and the row that the run adds to runs.csv."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from gfsbench import registry
from gfsbench.config.metrics import DEFAULT_METRICS, Metric, get_metric
from gfsbench.config.run_id import compute_config_id, compute_run_id
from gfsbench.config.settings import (
    Settings,
    compute_code_version,
    format_method_name,
    is_graph_free_network,
    make_settings,
)
from gfsbench.config.usage import has_ratio
from gfsbench.data.datasets.catalog import get_dataset_title, is_path
from gfsbench.errors import InputError, prefix_errors
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.run_size import (
    estimate_epoch_count,
    estimate_epoch_work,
    get_parallel_size,
)
from gfsbench.results.columns import OUTCOME_COLUMNS
from gfsbench.selection.partition import count_gnn_features

_RESUME_EPOCH_COUNT = 5  # the cost of building a fit again and of its checkpoint, in epochs


@dataclass(frozen=True, slots=True)
class Config:
    """Settings applied to a dataset's content. Configs with equal `fit_id` train the same model."""

    settings: Settings
    info: DatasetInfo
    id: str
    fit_id: str
    work: float  # per epoch: see `run_size.estimate_epoch_work`
    is_proxy: bool = False
    stores_predictions: bool = False  # whether its runs return their held-out outputs

    @property
    def metric(self) -> Metric:
        return get_metric(self.settings.metric or self.info.metric, self.info.task_name)

    @property
    def parallel_size(self) -> int:
        """The node count from which the thread count of a run is chosen."""
        return get_parallel_size(self.settings, self.info)

    @property
    def expected_epochs(self) -> int:
        return estimate_epoch_count(self.settings)

    @property
    def uses_plugin(self) -> bool:
        """Whether its model, its selector or a transform is a user's code."""
        model, selector = self.settings.model, self.settings.scorer
        return (
            registry.get_model_spec(model).is_plugin
            or registry.get_selector_spec(selector).is_plugin
            or any(call.is_plugin for call in self.settings.transform_calls)
        )


class PauseWindow(NamedTuple):
    """A partial run pauses at its first plateau from `min_epoch` on, or else at `max_epoch`."""

    min_epoch: int
    max_epoch: int

    @property
    def expected_epoch(self) -> int:
        return (self.min_epoch + self.max_epoch) // 2


class Run(NamedTuple):
    """One config on one split, which is one row of runs.csv unless it is partial.

    Attributes:
        start_epoch: The epoch of the checkpoint from which it is expected to resume.
        pause: Makes it a partial run, which has its own ids and no test score.
        checkpoint_path: The file that it resumes from, and that a partial run writes.
    """

    config: Config
    split: int
    start_epoch: int = 0
    pause: PauseWindow | None = None
    checkpoint_path: Path | None = None

    @property
    def id(self) -> str:
        return compute_run_id(self.config.id, self.split) + self._id_suffix

    @property
    def fit_id(self) -> str:
        return self.checkpoint_id + self._id_suffix

    @property
    def checkpoint_id(self) -> str:
        """The `fit_id` of the run if it is trained to its end."""
        return compute_run_id(self.config.fit_id, self.split)

    @property
    def is_partial(self) -> bool:
        return self.pause is not None

    @property
    def uses_checkpoint(self) -> bool:
        return self.is_partial or self.start_epoch > 0

    @property
    def _id_suffix(self) -> str:
        return f"@{self.pause.min_epoch}-{self.pause.max_epoch}" if self.pause else ""

    @property
    def precision(self) -> str | None:
        """The precision that a stored result must have to be reused. None accepts any."""
        return self.config.settings.precision

    @property
    def work(self) -> float:
        last_epoch = self.pause.expected_epoch if self.pause else self.config.expected_epochs
        resume_epoch_count = _RESUME_EPOCH_COUNT if self.uses_checkpoint else 0
        return self.config.work * (max(0, last_epoch - self.start_epoch) + resume_epoch_count)

    def __str__(self) -> str:
        settings = self.config.settings
        method = format_method_name(settings.model, settings.selector)
        ratio = f" ratio {settings.ratio}" if has_ratio(settings.selector) else ""
        bin_label = f" bin {settings.bin}" if settings.bin else ""
        proxy = " (proxy run)" if self.config.is_proxy else ""
        values = settings.get_non_default_values()
        keys = [key for key in ("transform", "labels_per_class", "train_fraction") if key in values]
        conditions = "".join(f" {key}={values[key]}" for key in keys)
        model = f"{method}{ratio}{bin_label}{conditions}{proxy}"
        return f"{get_dataset_title(settings.dataset)} {model} split {self.split}"

    def to_row(self, columns: Mapping[str, Any], directory: Path) -> dict[str, Any]:
        """Return the run's row for runs.csv in `directory`. `columns` holds its outcome."""
        dataset, info = self.config.settings.dataset, self.config.info
        dataset_file = os.path.relpath(dataset, directory.resolve()) if is_path(dataset) else None
        return (
            self.config.settings.get_effective_values()
            | {key: columns.get(key) for key in OUTCOME_COLUMNS}
            | {
                "run_id": self.id,
                "config_id": self.config.id,
                "fit_id": self.fit_id,
                "dataset": get_dataset_title(dataset),
                "dataset_file": dataset_file,
                "dataset_checksum": info.checksum,
                "split": self.split,
                "metric": self.config.metric.name,
                "finished": format_current_time(),
            }
        )


@dataclass(frozen=True)
class PartialResult:
    """The result of a partial run.

    Attributes:
        val: The best validation score up to `pause_epoch`, in the run's metric.
        midpoint_val: The best one in the first half of those epochs.
        seconds: The duration, including that of the checkpoint from which the run resumed.
        precision: The arithmetic that it used.
    """

    val: float
    midpoint_val: float
    pause_epoch: int
    seconds: float = 0.0
    precision: str = ""

    def to_columns(self) -> dict[str, Any]:
        return {**vars(self), "status": "paused"}


def format_current_time() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def make_config(settings: Settings, info: DatasetInfo) -> Config:
    """Check `settings` against the dataset that `info` describes, and compute their ids."""
    feature_count = settings.embedding_spec.width or info.feature_count
    with prefix_errors(get_dataset_title(settings.dataset)):
        if (settings.bins or 1) > feature_count:
            raise InputError(
                f"bins={settings.bins} exceeds the feature count of {feature_count}",
                code="too_few_features",
                fixes=[{"bins": feature_count}],
            )
        # A transform's width is unknown here. Any count above 1 identifies the ratios 0 and 1.
        has_unknown_width = any(call.can_add_features for call in settings.transform_calls)
        feature_count = max(2, feature_count) if has_unknown_width else feature_count
        top_count = count_gnn_features(settings.ratio, feature_count)
        if settings.labels_per_class and info.task_name == "regression":
            raise InputError(
                "labels_per_class requires classes, and the task is regression. Use train_fraction",
                code="classification_only",
                details={"key": "labels_per_class"},
            )
        get_metric(settings.metric or info.metric, info.task_name)  # validates it
        if (
            info.task_name == "regression"
            and registry.get_model_spec(settings.model).classification_only
        ):
            raise InputError(
                f"{settings.model} supports only classification, and the task is regression. "
                "Use a model such as sage or gbdt-nfa",
                code="classification_only",
                details={"model": settings.model},
            )

    config_id = _compute_id(settings, info)
    if not has_ratio(settings.selector) or (has_unknown_width and 0 < settings.ratio < 1):
        trained, fit_id = settings, config_id
    elif 0 < top_count < feature_count:  # ratios with equal partitions share a fit
        trained, fit_id = settings, _compute_id(settings, info, ratio=f"{top_count} features")
    else:
        trained = _get_plain_settings(settings, has_top_features=top_count > 0)
        fit_id = _compute_id(trained, info)
    return Config(settings, info, config_id, fit_id, estimate_epoch_work(trained, info))


def _get_plain_settings(settings: Settings, has_top_features: bool) -> Settings:
    """Return the plain model that GFS reduces to when one branch has all the features."""
    values = settings.get_non_default_values() | {"selector": "none"}
    if has_top_features == registry.get_selector_spec(settings.selector).is_reversed:
        layers, hidden = settings.mlp_shape
        values |= {"model": registry.MLP_BRANCH_MODEL, "layers": layers, "hidden": hidden}
    plain = make_settings(values)
    return plain.replace(code=compute_code_version(plain)) if settings.code else plain


def _depends_on_untrained_features(settings: Settings, info: DatasetInfo) -> bool:
    """Return whether `reset_untrained_features` can change the result of a run."""
    if is_graph_free_network(settings):
        return info.has_untrained_node_features
    is_plain = settings.selector == settings.embedding == "none"
    if settings.inductive or (is_plain and settings.model == "gbdt"):
        return False  # the refitted encoding resets them, and no tree splits on them
    return info.has_untrained_graph_features


def _compute_id(settings: Settings, info: DatasetInfo, **replaced: str) -> str:
    checksums = {"dataset": info.checksum}
    if settings.inductive:  # it also hides the unlabelled nodes of the held-out subsets
        checksums["inductive"] = info.unlabelled_checksum
        if info.refit_checksum:
            checksums["refit"] = info.refit_checksum
    elif info.has_text and info.split_count > 1:  # `checksum` covers only split 0's vocabulary
        checksums["refit"] = info.refit_checksum
    if info.encoding_checksum and registry.get_model_spec(settings.model).reads_raw_columns:
        checksums["encoding"] = info.encoding_checksum
    # The times matter only if training nodes read labels: every held-out node is later than they.
    if (
        info.times_checksum
        and settings.reads_labels
        and (settings.label_input or settings.inductive)
    ):
        checksums["times"] = info.times_checksum
    if _depends_on_untrained_features(settings, info):
        checksums["untrained_features"] = "constant"
    values = (
        settings.get_non_default_values() | replaced | {"metric": settings.metric or info.metric}
    )
    return compute_config_id(values, checksums, DEFAULT_METRICS[info.task_name])
