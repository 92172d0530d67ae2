"""The feature scores of one dataset, and GCN and MLP scores per bin (Figure 2 of the GFS paper)."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gfsbench import registry
from gfsbench.config.dataset_spec import SIZE_KEYS, get_dataset_keys
from gfsbench.config.run_id import RUN_ID_BASELINE
from gfsbench.config.settings import Settings, make_settings
from gfsbench.data.datasets.catalog import is_user_dataset
from gfsbench.data.inductive import build_training_graph
from gfsbench.data.load import log_load_warnings, read_dataset
from gfsbench.errors import InputError, prefix_errors, resolve_name
from gfsbench.execution.sweep import Sweep
from gfsbench.execution.workers.pool import Pool
from gfsbench.experiments.cells import expand_suite, fill_default_normalization
from gfsbench.experiments.schema import SettingsParser, SettingsSchema, Values
from gfsbench.experiments.suitability import check_methods
from gfsbench.experiments.suite import Suite, is_suite_option, make_suite
from gfsbench.plugins import loading
from gfsbench.selection.partition import argsort_scores, bin_features, compute_rank_intervals
from gfsbench.selection.selectors import (
    compute_run_scores,
    get_evidence_options,
    has_standard_errors,
)
from gfsbench.selection.tfi import compute_accuracy_bound
from gfsbench.utils.machine import get_core_count
from gfsbench.utils.storage import get_data_directory
from gfsbench.workflows.analyses.columns import InformationAnalysis

_UNUSED_SETTING_HINTS = {
    "normalize": "It requires score_on=normalized or --bins",
    **dict.fromkeys(SIZE_KEYS, "It requires a generated dataset"),
}
BIN_MODEL_DEFAULTS = {
    "hidden": 64,
    "layers": 2,
    "epochs": 100,
    "lr": 3e-3,
    "dropout": 0.2,
    "weight_decay": 0,
}


class FeatureAnalysis:
    """The computations of `gfsbench tfi` and `score_features`.

    Args:
        dataset: A dataset name or path.
        selector: The name of a ranking selector.
        split: The index of the split whose training labels are used.
        overrides: Settings, as parsed from `--set`.
        will_train: Whether `train_bins` follows, so that `overrides` may have hyperparameters.

    Attributes:
        selector_spec: The selector's spec.
        label: The display name of the score.
        scores: [M], one per feature.
    """

    def __init__(
        self,
        dataset: str,
        selector: str,
        split: int,
        overrides: Mapping[str, Any],
        *,
        will_train: bool = False,
    ) -> None:
        selector = loading.resolve_plugin_name("selector", selector, registry.RANKING_SELECTORS)
        self._overrides = {"dataset": dataset, "bins_by": selector, **overrides}
        self._split = split
        values = _parse_overrides(self._overrides)
        settings = _make_score_settings(values)
        if will_train:
            expand_suite(self._make_bin_suite(1), {})  # validates the hyperparameters
        else:
            _reject_unused_settings(values, settings)

        self.selector_spec = registry.get_selector_spec(settings.scorer)
        self.label = self.selector_spec.title or settings.scorer
        self.dataset = read_dataset(settings.dataset_spec)
        if self.dataset.is_time_split and "inductive" not in values:
            settings = settings.replace(inductive=True)
        self._settings = settings
        if not will_train:  # otherwise Sweep.plan performs these checks
            log_load_warnings(self.dataset)
            check_methods(self.dataset, models=[], selectors=[settings.scorer])
        if settings.inductive:
            self.dataset = build_training_graph(self.dataset, split)
        else:
            self.dataset = self.dataset.refit_text(split)
        self.scores = compute_run_scores(settings, self.dataset, split, get_core_count())

    @cached_property
    def information(self) -> InformationAnalysis | None:
        """The per-column analysis. None for a built-in dataset, or a selector other than TFI."""
        settings = self._settings
        if not (is_user_dataset(settings.dataset) and has_standard_errors(settings.scorer)):
            return None
        return InformationAnalysis(
            self.dataset, settings.scorer, self._split, **get_evidence_options(settings)
        )

    def build_rank_table(self) -> pd.DataFrame:
        """Return `feature`, `score` and `rank` in input order. Rank 1 has the highest score."""
        ranks = np.argsort(argsort_scores(self.scores)) + 1
        names = list(map(str, self.dataset.feature_names))
        return pd.DataFrame({"feature": names, "score": self.scores, "rank": ranks})

    def build_feature_table(self) -> pd.DataFrame:
        """Return `build_rank_table` with every other statistic that the selector supports."""
        dataset, table = self.dataset, self.build_rank_table()
        if has_standard_errors(self._settings.scorer):
            errors = compute_run_scores(
                self._settings, dataset, self._split, get_core_count(), standard_errors=True
            )
            table["error"] = errors
            table["best rank"], table["worst rank"] = compute_rank_intervals(self.scores, errors)
        if self.selector_spec.has_accuracy_bound and dataset.task == "classification":
            labels = dataset.labels[dataset.get_split(self._split).train]
            class_count = max(2, len(dataset.get_training_classes(self._split)))
            table["accuracy bound"] = compute_accuracy_bound(self.scores, labels, class_count)
        if self.information:
            table = table.join(self.information.build_feature_table().drop(columns="neighbours"))
        return table

    def get_bin_scores(self, bin_count: int) -> list[NDArray]:
        """Return the feature scores in each of `bin_count` bins, from the lowest-scoring bin."""
        return [self.scores[columns] for columns in bin_features(self.scores, bin_count)]

    def plan_bins(self, bin_count: int) -> Sweep:
        """Return a sweep of a GCN and an MLP per bin, with runs cached in the data directory."""
        return Sweep.plan(
            self._make_bin_suite(bin_count), get_data_directory(), {"split": [self._split]}
        )

    def train_bins(self, sweep: Sweep, pool: Pool) -> list[tuple[float, float]]:
        """Run `sweep`, and return (GCN, MLP) test scores per bin. A failed run scores NaN."""
        sweep.run(pool)
        scores = [cell.test.get(self._split, math.nan) for cell in sweep.read_results().cells]
        return list(zip(scores[::2], scores[1::2], strict=True))

    def _make_bin_suite(self, bin_count: int) -> Suite:
        grid = {"bins": bin_count, "bin": list(range(1, bin_count + 1)), "model": ["gcn", "mlp"]}
        content = {"name": "bins", "defaults": BIN_MODEL_DEFAULTS, "grid": grid}
        return make_suite(content, self._overrides, changes_origin="")


def _parse_overrides(overrides: Mapping[str, Any]) -> Values:
    """Return the validated value of each setting. An option of a suite is returned unparsed."""
    registry.clear_plugin_cache()
    parser = SettingsParser(SettingsSchema())
    parser.schema.register_plugin_settings(overrides, Path())
    values = {}
    for name, content in overrides.items():
        if is_suite_option(name):
            values[name] = content
            continue
        key = resolve_name("setting", name, parser.schema.keys)
        with prefix_errors(key):
            values[key], *extra_values = parser.parse_option_values(key, content)
        if extra_values or key == "model":
            raise InputError(
                "feature scoring takes one value per setting, and no `model` setting",
                code="expected_scalar",
            )
    for key in ("embedding", "transform", "labels_per_class", "train_fraction"):
        if key in values and values[key] != RUN_ID_BASELINE[key]:
            raise InputError(
                f"{key}={values[key]} applies only to train and sweep; "
                "tfi scores the dataset's original features on its training labels",
                code="unused_setting",
                details={"key": key},
            )
    return values


def _get_score_keys(dataset: str, selector: str) -> set[str]:
    """Return the settings that affect the scores of `selector` on `dataset`, except `normalize`."""
    selector_keys = registry.get_selector_spec(selector).settings
    return {"dataset", "bins_by", "seed", "inductive", *get_dataset_keys(dataset), *selector_keys}


def _make_score_settings(values: Values) -> Settings:
    """Return the settings that rank the features for bins, from the parsed `values`."""
    keys = {"normalize", *_get_score_keys(values["dataset"], values["bins_by"])}
    score_values = fill_default_normalization({key: values[key] for key in keys & values.keys()})
    # `Settings` requires a model, which does not affect the scores.
    return make_settings(score_values | {"model": "gcn", "bins": 1, "bin": 1})


def _reject_unused_settings(keys: Iterable[str], settings: Settings) -> None:
    """Raise `InputError` for any of `keys` that does not affect the feature scores."""
    used_keys = _get_score_keys(settings.dataset, settings.scorer)
    if settings.method_params.get("score_on") == "normalized":
        used_keys.add("normalize")
    for key in keys:
        if key not in used_keys:
            hint = _UNUSED_SETTING_HINTS.get(key, "A training setting requires --bins")
            raise InputError(
                f"{key} has no effect on the feature scores of {settings.scorer}. {hint}",
                code="unused_setting",
                details={"key": key},
            )
