"""Reading results directories into each suite's cells."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

from gfsbench.results.cell_result import CellResult
from gfsbench.results.manifest import CELL_KEY_FIELDS, CellRecord, Manifest, Presentation
from gfsbench.results.migrations import add_config_ids, infer_cell_records, upgrade_presentation
from gfsbench.results.runs import parse_runs
from gfsbench.results.store import Store, deduplicate_runs, find_stores


@dataclass(frozen=True)
class Results:
    """One suite's results.

    Attributes:
        rows: The rows of runs.csv as text. `cells` holds them as typed runs.
        statistics: One row for each dataset of a suite with `statistics: true`.
        stores: The directories, from which figures read learning curves and t-SNE points.
    """

    name: str
    rows: pd.DataFrame
    cells: list[CellResult]
    presentation: Presentation = field(default_factory=Presentation)
    statistics: list[dict[str, str]] = field(default_factory=list)
    stores: list[Store] = field(default_factory=list)

    @property
    def most_common_failure(self) -> str:
        """The most common `reason` of the failed runs, or "" if none failed."""
        reasons = self.rows.loc[self.rows["status"] == "failed", "reason"].tolist()
        return statistics.mode(reasons or [""])

    @property
    def last_finish_time(self) -> str:
        """The latest `finished` of the runs, in ISO 8601, or "" if there is no run."""
        return max(self.rows["finished"], default="")

    @property
    def thread_counts(self) -> dict[str, int]:
        """The `threads` of the runs that recorded it, by run id."""
        rows = self.rows[self.rows["threads"] != ""]
        return dict(zip(rows["run_id"], map(int, rows["threads"]), strict=True))

    @property
    def unused_run_count(self) -> int:
        """The number of rows that belong to no cell, because the suite has changed since."""
        records = [cell.record for cell in self.cells]
        return int((~get_cell_row_mask(self.rows, records, include_proxies=True)).sum())

    def with_metric(self, metric: str) -> "Results":
        """Return the same selected runs, with their test scores in `metric`."""
        return replace(self, cells=[replace(cell, shown_metric=metric) for cell in self.cells])


def read_results(directories: Iterable[Path]) -> list[Results]:
    """Read the results in and below `directories`, merging those with the same suite name."""
    manifests_by_name: dict[str, dict[Store, Manifest]] = defaultdict(dict)
    for directory in directories:
        for store in find_stores(directory):
            manifest = store.read_manifest()
            manifests_by_name[manifest.name][store] = manifest
    return [_merge_stores(name, manifests) for name, manifests in manifests_by_name.items()]


def build_results(name: str, rows: pd.DataFrame, records: Iterable[CellRecord]) -> Results:
    """Return the cells that `records` define on `rows`. Equivalent records give one cell."""
    groups: dict[tuple[Any, ...], list[CellRecord]] = defaultdict(list)
    searched_keys: set[str] = set()
    for record in records:
        content = record.candidates or (record.checksum, *record.settings.items())
        choose = record.choose if record.trials > 1 else None
        groups[(*map(record.get_setting, CELL_KEY_FIELDS), choose, *content)].append(record)
        searched_keys.update(record.searched)
    runs = parse_runs(rows, searched_keys)
    return Results(name, rows, [CellResult(versions, runs) for versions in groups.values()])


def get_cell_row_mask(
    rows: pd.DataFrame, records: Iterable[CellRecord], *, include_proxies: bool
) -> pd.Series:
    """Return whether each of `rows` is a run of one of `records`, optionally a proxy run."""
    split_counts: dict[str, int] = defaultdict(int)
    for record in records:
        proxy_config_ids = record.proxy_config_ids if include_proxies else []
        for config_id in record.config_ids + proxy_config_ids:
            split_counts[config_id] = max(split_counts[config_id], record.splits)
    return rows["split"].astype(float) < rows["config_id"].map(split_counts).astype(float)


def build_dataset_titles(
    datasets: Iterable[tuple[str, str, str | None]],
) -> dict[tuple[str, str], str]:
    """Return a unique title for each (name, checksum), given (name, checksum, path) triples.

    The title is the name, or else the shortest distinguishing suffix of the path, such as
    `a/shop`. Paths with the same checksum are one dataset.
    """
    paths_by_name: dict[str, dict[str, PurePath]] = defaultdict(dict)
    for name, checksum, file in datasets:
        paths_by_name[name].setdefault(checksum, PurePath(file or name))
    titles = {}
    for name, paths in paths_by_name.items():
        distinct_paths = set(paths.values())
        depth = 1
        while len({path.parts[-depth:] for path in distinct_paths}) < len(distinct_paths):
            depth += 1
        for checksum, path in paths.items():
            suffix = PurePath(*path.parts[-depth:]).as_posix()
            titles[name, checksum] = suffix if len(distinct_paths) > 1 else name
    return titles


def _merge_stores(name: str, manifests: dict[Store, Manifest]) -> Results:
    stores = list(manifests)
    rows = add_config_ids(deduplicate_runs([store.read_rows() for store in stores]))
    records = [
        record.model_copy(update={"dataset_file": store.to_absolute_path(record.dataset_file)})
        for store, manifest in manifests.items()
        for record in manifest.cells.values()
    ]
    options: dict[str, Any] = {}  # a later directory overrides an earlier one
    for store, manifest in manifests.items():
        presentation = upgrade_presentation(manifest, store.directory)
        options |= presentation.model_dump(exclude_defaults=True)
    return replace(
        build_results(name, rows, records + infer_cell_records(rows, records)),
        presentation=Presentation(**options),
        statistics=_merge_statistics(stores),
        stores=stores,
    )


def _merge_statistics(stores: list[Store]) -> list[dict[str, str]]:
    """Return one row for each dataset checksum in `stores`, with a unique title."""
    rows, datasets = {}, []
    for store in stores:
        for row in store.read_statistics():
            path = store.to_absolute_path(row.pop("dataset_file", None))
            datasets.append((row["dataset"], row["dataset_checksum"], path))
            rows[row["dataset_checksum"]] = row
    titles = build_dataset_titles(datasets)
    return [row | {"dataset": titles[row["dataset"], checksum]} for checksum, row in rows.items()]
