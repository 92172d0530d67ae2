"""Retraining a stored run from its row in runs.csv."""

from pathlib import Path
from typing import NamedTuple

from gfsbench.config.settings import Settings, get_row_precision, make_settings, validate_setting
from gfsbench.config.usage import get_param_specs
from gfsbench.data.datasets.catalog import resolve_dataset
from gfsbench.data.load import load_dataset
from gfsbench.errors import InputError
from gfsbench.execution.outcomes import RunOutcome, RunResult
from gfsbench.execution.workers.pool import Pool
from gfsbench.experiments.archive import PLUGINS_DIRECTORY
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.runs import Run, make_config
from gfsbench.plugins import loading
from gfsbench.results.store import find_stores


class ReplayResult(NamedTuple):
    run: Run
    stored: dict[str, str]
    outcome: RunOutcome


def replay_run(
    run_id: str, directory: Path, pool: Pool, dataset: str | None = None
) -> ReplayResult:
    """Retrain the run in `directory` whose id starts with `run_id`, and store nothing.

    `dataset` is the current path of the run's data, if that has moved.
    """
    matches = {}
    for store in find_stores(directory):
        rows = store.read_rows()
        for row in rows[rows["run_id"].str.startswith(run_id.lower())].to_dict("records"):
            matches[row["run_id"]] = (store.directory.resolve(), row)
    if len(matches) != 1:
        raise InputError(
            f"expected one run with an id that starts with {run_id!r}, found {len(matches)}",
            code="run_not_unique",
            location=str(directory),
            details={"count": len(matches)},
        )
    ((results_directory, row),) = matches.values()
    for version in filter(None, (row["code"], row["dataset_checksum"])):
        loading.add_search_path(results_directory / PLUGINS_DIRECTORY / version)  # archived source
    loading.add_search_path(Path())
    stored_source = row["dataset_file"] or row["dataset"]
    source = (
        resolve_dataset(dataset) if dataset else resolve_dataset(stored_source, results_directory)
    )
    values = {key: validate_setting(key, row[key]) for key in Settings.model_fields if row[key]}
    values |= {key: row[key] for key in get_param_specs(values) if row.get(key)}
    precision = get_row_precision(row["precision"], row["device"])
    values["precision"] = None if precision == "tf32" else precision  # None: tf32 where supported
    settings = make_settings(values | {"dataset": source})
    info = DatasetInfo.from_dataset(load_dataset(settings.dataset_spec))
    if info.checksum != row["dataset_checksum"]:
        raise InputError(
            "the checksum differs from that of the stored run. Pass the run's dataset with "
            "--dataset",
            code="dataset_changed",
            location=source,
        )
    run = Run(make_config(settings, info), int(row["split"]))
    pool.stop_extra_workers()
    return ReplayResult(run, row, pool.run_alone(run, RunResult, int(row["threads"] or 0)))
