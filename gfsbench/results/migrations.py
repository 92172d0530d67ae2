"""Upgrades of stored results on read: from earlier releases, and from other programs."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from gfsbench.config.run_id import RUN_ID_BASELINE
from gfsbench.config.settings import SETTING_KEYS
from gfsbench.data.datasets.catalog import get_dataset_title
from gfsbench.registry import SELECTORS
from gfsbench.results.manifest import CELL_KEY_FIELDS, CellRecord, GridAxes, Manifest, Presentation
from gfsbench.utils.yaml_file import read_yaml


class _ResolvedSuite(BaseModel):
    """The sections of resolved-suite.yaml that define the grid."""

    splits: int | None = None
    defaults: dict[str, Any] = {}
    grid: list[dict[str, list[Any]]] = []


def upgrade_manifest(manifest: Manifest) -> Manifest:
    """Fill `plugins` in the records that store a model's version only as the setting `code`."""
    cells = dict(manifest.cells)
    for key, record in cells.items():
        code = record.settings.get("code")
        selectors = {record.get_setting("selector"), record.get_setting("bins_by")}
        if code and record.dataset_file is None and selectors <= SELECTORS.keys():
            plugins = record.plugins or {f"model {record.get_setting('model')}": code}
            cells[key] = record.model_copy(update={"plugins": plugins})
    return manifest.model_copy(update={"cells": cells})


def upgrade_presentation(manifest: Manifest, directory: Path) -> Presentation:
    """Return the presentation, with a missing `grid` and `splits` read from resolved-suite.yaml."""
    presentation = manifest.presentation
    if presentation.grid:
        return presentation
    try:
        suite = _ResolvedSuite.model_validate(read_yaml(directory / "resolved-suite.yaml"))
        grid = [GridAxes.from_suite(entry, suite.defaults) for entry in suite.grid]
    except (OSError, ValueError):  # the file is optional, and holds no scores
        return presentation
    for axes in grid:
        axes.dataset = [_get_title(dataset, directory) for dataset in axes.dataset]
    # The file includes `--set splits`, so an earlier sweep may have used more.
    split_counts = [record.splits for record in manifest.cells.values() if not record.is_stale]
    splits = suite.splits and max([suite.splits, *split_counts])
    return presentation.model_copy(update={"grid": grid, "splits": splits})


def _get_title(dataset: str, directory: Path) -> str:
    """Return the title of a `dataset` in resolved-suite.yaml, whose paths are relative."""
    return get_dataset_title(str(directory.absolute() / dataset))


def add_config_ids(rows: pd.DataFrame) -> pd.DataFrame:
    """Derive each missing `config_id` from the settings of its row."""
    is_missing = rows["config_id"] == ""
    if not is_missing.any():
        return rows
    group_ids = rows.groupby(list(SETTING_KEYS), sort=False).ngroup().astype(str)
    return rows.assign(config_id=rows["config_id"].mask(is_missing, group_ids))


def infer_cell_records(rows: pd.DataFrame, records: list[CellRecord]) -> list[CellRecord]:
    """Return records for the `rows` that `records` omit. Only `ratio` counts as searched."""
    recorded_keys = {tuple(map(record.get_setting, CELL_KEY_FIELDS)) for record in records}
    recorded_ids = {
        config for record in records for config in (*record.config_ids, *record.proxy_config_ids)
    }
    rows = rows[~rows["config_id"].isin(recorded_ids)]
    rows = rows.assign(precision=rows["precision"].replace("float32", ""))  # the default
    last_splits = rows["split"].astype(float).groupby(rows["dataset"]).max()
    configs = rows.drop_duplicates("config_id")
    configs = configs.sort_values("ratio", key=pd.to_numeric, kind="stable")

    fixed_keys = [key for key in (*SETTING_KEYS, "dataset_checksum") if key != "ratio"]
    cells = defaultdict(list)
    for row in configs.to_dict("records"):
        if tuple(row[key] for key in CELL_KEY_FIELDS) not in recorded_keys:
            cells[tuple(row[key] for key in fixed_keys)].append(row)
    return [
        _build_record(candidates, int(last_splits[candidates[0]["dataset"]]) + 1)
        for candidates in cells.values()
    ]


def _build_record(candidates: list[dict[str, str]], split_count: int) -> CellRecord:
    first = candidates[0]
    searched_keys = ["ratio"] if len(candidates) > 1 else []
    non_default_keys = [
        key for key in SETTING_KEYS if first[key] not in {"", str(RUN_ID_BASELINE.get(key))}
    ]
    return CellRecord(
        settings={key: first[key] for key in non_default_keys if key not in searched_keys},
        checksum=first["dataset_checksum"],
        dataset_file=first["dataset_file"],
        searched=searched_keys,
        candidates=[row["config_id"] for row in candidates],
        trials=len(candidates),
        splits=split_count,
        search_splits=split_count,
    )
