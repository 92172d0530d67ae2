"""One results directory, safe against concurrent writers and killed processes.

A finished run is first written to its own file in pending/, without a lock. `consolidate` moves
those files into runs.csv. Every write is atomic, and readers merge both sources.
"""

import itertools
import json
import os
import uuid
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from gfsbench.errors import InputError
from gfsbench.estimators.result import HeldOutOutputs
from gfsbench.results.columns import COLUMNS
from gfsbench.results.csv_files import (
    get_valid_row_mask,
    read_runs,
    read_table,
    write_runs,
    write_table,
)
from gfsbench.results.curve import Curve
from gfsbench.results.curve_file import add_curves, read_curves
from gfsbench.results.held_out import read_held_out_outputs, write_held_out_outputs
from gfsbench.results.manifest import (
    CellRecord,
    DamagedManifestError,
    Manifest,
    Presentation,
    create_empty_manifest,
    read_manifest,
)
from gfsbench.results.migrations import upgrade_manifest
from gfsbench.results.partial_runs import PartialRunStore
from gfsbench.results.versions import merge_swept_cells
from gfsbench.utils.console import log_info
from gfsbench.utils.storage import lock_file, write_bytes, write_json

_EMPTY_TSNE_POINTS = pd.DataFrame(columns=["config_id", "class", "x", "y"])
LOCK_TIMEOUT_SECONDS = 120.0  # a writer holds the lock only while it rewrites the files
_CURVE_KEY = "learning curve"  # in a pending file; the space avoids a clash with a setting


class Store:
    """The files of one suite's results directory."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.runs_path = directory / "runs.csv"
        self.partial_runs = PartialRunStore(directory)
        self._statistics_path = directory / "statistics.csv"
        self._tsne_path = directory / "tsne.csv"
        self._manifest_path = directory / "suite.json"
        self._pending_directory = directory / "pending"
        self._curves_path = directory / "curves.parquet"
        self._has_logged_truncation = False

    def read_manifest(self) -> Manifest:
        return upgrade_manifest(read_manifest(self._manifest_path))

    def read_rows(self) -> pd.DataFrame:
        """Return one row for each run, including pending runs. Every value is a string."""
        with suppress(DamagedManifestError):
            self.read_manifest()  # rejects a newer format
        # Read pending/ first: a file that is deleted meanwhile is already in runs.csv.
        pending = self._read_pending_rows()
        return self._merge_with_stored_rows(pending)

    def read_curves(self) -> dict[str, Curve]:
        """Return the stored learning curves by `fit_id`. Some runs have none."""
        pending = _extract_curves(self._read_pending_rows())
        return read_curves(self._curves_path) | pending

    def add_row(self, row: Mapping[str, Any], curve: Curve | None = None) -> None:
        """Store a finished run's `row` and `curve` in pending/."""
        text = {key: "" if value is None else str(value) for key, value in row.items()}
        write_json(self._pending_directory / f"{uuid.uuid4().hex}.json", text | {_CURVE_KEY: curve})

    def has_held_out_outputs(self, fit_id: str) -> bool:
        return self._get_outputs_path(fit_id).is_file()

    def read_held_out_outputs(self, fit_id: str) -> HeldOutOutputs:
        """Return the outputs that `store_predictions` stored for the fit `fit_id`."""
        return read_held_out_outputs(self._get_outputs_path(fit_id))

    def add_held_out_outputs(self, fit_id: str, outputs: HeldOutOutputs) -> None:
        write_held_out_outputs(self._get_outputs_path(fit_id), outputs)

    def delete_held_out_outputs(self, fit_id: str) -> None:
        self._get_outputs_path(fit_id).unlink(missing_ok=True)

    def consolidate(self, cells: Mapping[str, CellRecord]) -> None:
        """Record `cells` in suite.json, and move the pending rows and curves into their files."""
        with self._acquire_lock():
            for partial_file in self.directory.glob(".*.part"):
                partial_file.unlink()
            self._record_cells(cells)
            self.partial_runs.consolidate()
            pending = self._read_pending_rows()
            if pending.empty:
                return
            if curves := _extract_curves(pending):
                add_curves(self._curves_path, curves)
            write_runs(self.runs_path, self._merge_with_stored_rows(pending))
            for name in pending.index:
                (self._pending_directory / name).unlink()

    def write_metadata(self, presentation: Presentation, files: Mapping[str, bytes]) -> None:
        """Store `presentation` in suite.json, and write `files` at their relative paths."""
        with self._acquire_lock():
            stored = self.read_manifest()
            if stored.presentation != presentation:
                self._write_manifest(stored.model_copy(update={"presentation": presentation}))
            for name, content in files.items():
                path = self.directory / name
                if not path.is_file() or path.read_bytes() != content:
                    write_bytes(path, content)

    def read_statistics(self) -> list[dict[str, str]]:
        """Return one row for each dataset of a suite with `statistics: true`."""
        return read_table(self._statistics_path).rows.to_dict("records")

    def add_statistics(self, row: Mapping[str, Any], dataset_file: str = "") -> None:
        """Store `row` in statistics.csv, replacing the row of the same dataset."""
        self.consolidate({})
        path = self._to_relative_path(dataset_file)
        with self._acquire_lock():
            others = [
                other
                for other in self.read_statistics()
                if (other["dataset"], other.get("dataset_file", path)) != (row["dataset"], path)
            ]
            rows = pd.DataFrame([*others, {**row, "dataset_file": path}], dtype=object)
            write_table(self._statistics_path, rows.fillna({"dataset_file": ""}))

    def read_tsne_points(self) -> pd.DataFrame:
        """Return one row for each node of each t-SNE embedding, except a truncated embedding."""
        points, is_truncated = read_table(self._tsne_path)
        if points.empty:
            return _EMPTY_TSNE_POINTS
        return (
            points[points["config_id"] != points["config_id"].iloc[-1]] if is_truncated else points
        )

    def add_tsne_points(self, points: pd.DataFrame) -> None:
        with self._acquire_lock():
            others = self.read_tsne_points().query("config_id not in @points.config_id")
            write_table(self._tsne_path, pd.concat([others, points.astype(str)]))

    def to_absolute_path(self, dataset_file: str | None) -> str | None:
        """Resolve a stored `dataset_file`, which is relative to the results directory."""
        return dataset_file and os.path.normpath(self.directory.resolve() / dataset_file)

    def _get_outputs_path(self, fit_id: str) -> Path:
        return self.directory / "predictions" / f"{fit_id}.npz"

    def _to_relative_path(self, dataset_file: str) -> str:
        return dataset_file and os.path.relpath(dataset_file, self.directory.resolve())

    def _acquire_lock(self) -> AbstractContextManager[None]:
        return lock_file(self.directory / ".lock", LOCK_TIMEOUT_SECONDS)

    def _record_cells(self, cells: Mapping[str, CellRecord]) -> None:
        swept_cells = {}
        for key, cell in cells.items():
            if cell.dataset_file:
                path = self._to_relative_path(cell.dataset_file)
                key = key.removesuffix(cell.dataset_file) + path
                cell = cell.model_copy(update={"dataset_file": path})
            swept_cells[key] = cell
        stored = None
        try:
            stored = self.read_manifest() if self._manifest_path.exists() else None
        except DamagedManifestError:
            log_info(f"{self._manifest_path} is corrupt, and is rewritten with this sweep's cells")
        manifest = merge_swept_cells(
            stored or create_empty_manifest(self._manifest_path), swept_cells
        )
        if manifest != stored:
            self._write_manifest(manifest)

    def _write_manifest(self, manifest: Manifest) -> None:
        write_bytes(self._manifest_path, manifest.model_dump_json(indent=1, by_alias=True).encode())

    def _merge_with_stored_rows(self, pending: pd.DataFrame) -> pd.DataFrame:
        return deduplicate_runs([self._read_stored_rows(), pending.drop(columns=_CURVE_KEY)])

    def _read_stored_rows(self) -> pd.DataFrame:
        rows, is_truncated = read_runs(self.runs_path)
        if is_truncated and not self._has_logged_truncation:
            self._has_logged_truncation = True
            log_info(f"{self.runs_path} is truncated. Rerun the sweep to train the missing runs")
        return rows

    def _read_pending_rows(self) -> pd.DataFrame:
        """Return the pending rows, indexed by file name. Invalid files are skipped and kept."""
        records = {}
        for path in self._pending_directory.glob("[!.]*.json"):
            with suppress(FileNotFoundError, IsADirectoryError, ValueError):
                record = json.loads(path.read_bytes())
                if isinstance(record, dict) and "run_id" in record:
                    records[path.name] = record
        # A plug-in's settings are additional columns.
        columns = list(dict.fromkeys(itertools.chain(COLUMNS, [_CURVE_KEY], *records.values())))
        rows = pd.DataFrame([*records.values()], [*records], columns=columns, dtype=object)
        return rows[get_valid_row_mask(rows)].sort_values("finished")


def _extract_curves(pending: pd.DataFrame) -> dict[str, Curve]:
    with_curves = pending.dropna(subset=_CURVE_KEY)
    pairs = zip(with_curves["fit_id"], with_curves[_CURVE_KEY], strict=True)
    return {fit_id: Curve(*curve) for fit_id, curve in pairs}


def deduplicate_runs(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Return the latest row of each run in `tables`. A failure never replaces a score."""
    rows = pd.concat(tables, ignore_index=True)
    extra_columns = [column for column in rows if column not in COLUMNS]
    *first, last = COLUMNS  # the last column stays last, to detect truncation
    rows = rows.reindex(columns=[*first, *extra_columns, last]).astype(object).fillna("")
    if rows["run_id"].is_unique:
        return rows
    sorted_rows = rows.sort_values(["status", "finished"], kind="stable")  # "failed" < "ok"
    return sorted_rows.drop_duplicates("run_id", keep="last").sort_index()


def find_stores(directory: Path) -> list[Store]:
    """Return a store for each results directory in or below `directory`."""
    files = [*directory.rglob("runs.csv"), *directory.rglob("suite.json")]
    if directory.name == "runs.csv" and directory.is_file():
        files = [directory]
    if not files:
        cause = "contains no runs.csv" if directory.is_dir() else "is not a directory"
        raise InputError(
            f"{directory} {cause}. Pass the output directory of a sweep",
            code="results_not_found",
            details={"path": str(directory)},
        )
    return [Store(parent) for parent in sorted({file.parent for file in files})]
