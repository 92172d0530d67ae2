"""Published scores, for `--vs-paper`.

The gfs-*.csv files hold Tables 1, 2, 3 and 14 of "Is Graph Convolution Always Beneficial For Every
Feature?", and the hyperparameters of its Tables 4 to 13. hog-gcn-paper.csv holds the mean scores
that Wang et al., 2022, report for five of LG-GNN's baselines. tuned-gnn.csv holds the scores and
the hyperparameters of Luo et al., 2024, from medium_graph/ of LUOyk1999/tunedGNN at 23f9604.
"""

import csv
import itertools
from functools import cache
from importlib import resources
from typing import NamedTuple

from gfsbench.config.run_id import RUN_ID_BASELINE
from gfsbench.config.settings import validate_setting
from gfsbench.config.usage import has_ratio
from gfsbench.data.datasets.catalog import CATALOG
from gfsbench.registry import MODELS
from gfsbench.results.cell_result import CellResult
from gfsbench.results.cells import Results
from gfsbench.results.manifest import CELL_KEY_FIELDS

CellKey = tuple[str, ...]  # dataset, model and selector
_STATISTICS_TABLE = "gfs-table3-and-14"
_BASELINE_TABLE = "hog-gcn-paper"
_TUNED_TABLE = "tuned-gnn"
_SCORE_TABLES = ("gfs-table1", "gfs-table2", _BASELINE_TABLE, _TUNED_TABLE)
_TABLE_ORDER = ("gfs-table1", "gfs-table2", _STATISTICS_TABLE, _BASELINE_TABLE)


class PublishedScore(NamedTuple):
    mean: float
    std: float  # NaN if the paper reports none
    is_third_party: bool  # reported by Wang et al., 2022


def find_published_score(key: CellKey, cell: CellResult | None) -> PublishedScore | None:
    """Return the published score for `key`, or None if there is none in the metric of `cell`."""
    name = next(
        (name for name in _SCORE_TABLES if key in _read_table(name, *CELL_KEY_FIELDS)), None
    )
    if name is None:
        return None
    published_metric = "roc_auc" if CATALOG[key[0]].class_count == 2 else "accuracy"
    if cell and (cell.get_setting("bins") or cell.metric not in {"", published_metric}):
        return None
    row = _read_table(name, *CELL_KEY_FIELDS)[key]
    return PublishedScore(float(row["mean"]), float(row.get("std", "nan")), name == _BASELINE_TABLE)


def get_published_statistics(dataset: str) -> dict[str, str]:
    """Return the published statistics of `dataset`, or an empty dict."""
    return _read_table(_STATISTICS_TABLE, "dataset").get((dataset,), {})


def get_published_table_index(results: Results) -> int:
    """Return the position of the published table that `results` reproduces, as a sort key.

    A suite reproduces a table of scores if its grid contains all the table's cells. It reproduces
    the table of statistics if it describes a dataset of the first table. Other suites come last.
    """
    keys = {cell.key for cell in results.cells}
    for grid in results.presentation.grid:
        keys.update(itertools.product(grid.dataset, grid.model, grid.selector))
    described_datasets = {row["dataset"] for row in results.statistics}
    for index, name in enumerate(_TABLE_ORDER):
        if name == _STATISTICS_TABLE:
            main_datasets = {dataset for (dataset,) in _read_table(_TABLE_ORDER[0], "dataset")}
            if described_datasets & main_datasets:
                return index
        elif _read_table(name, *CELL_KEY_FIELDS).keys() <= keys:
            return index
    return len(_TABLE_ORDER)


def is_published_table(results: Results) -> bool:
    """Return whether `results` reproduces a published table."""
    return get_published_table_index(results) < len(_TABLE_ORDER)


def has_published_settings(cell: CellResult) -> bool:
    """Return whether `cell` has the paper's hyperparameters and splits.

    The GFS paper gives no ratios, so any search of `ratio` qualifies. It gives no hyperparameters
    for Table 2's other selectors, so TFI's are expected.
    """
    dataset, model, selector = cell.key
    if tuned_row := _read_table(_TUNED_TABLE, *CELL_KEY_FIELDS).get(cell.key):
        return _has_tuned_settings(cell, tuned_row)
    if cell.record.splits != 10:
        return False
    if model in MODELS and MODELS[model].paper_defaults:
        expected = RUN_ID_BASELINE | dict(MODELS[model].paper_defaults)
        fixed_keys = expected.keys() - {"patience", "lr", "weight_decay"}  # these vary by dataset
        return _has_settings(cell, {key: expected[key] for key in fixed_keys})
    hyperparameters = _read_table("gfs-hyperparameters", *CELL_KEY_FIELDS)
    row = hyperparameters[dataset, model, "none" if selector == "none" else "tfi"]
    expected = RUN_ID_BASELINE | {
        key: validate_setting(key, text) for key, text in row.items() if key not in CELL_KEY_FIELDS
    }
    if has_ratio(selector):
        expected |= {"ratio": "searched", "score_on": "normalized"}
    return _has_settings(cell, expected)


def _has_tuned_settings(cell: CellResult, row: dict[str, str]) -> bool:
    expected = RUN_ID_BASELINE | MODELS[row["model"]].paper_defaults
    expected |= {key: validate_setting(key, row[key]) for key in row.keys() & expected.keys()}
    del expected["mlp_layers"]  # a plain model has no MLP branch
    return cell.record.splits == int(row["splits"]) and _has_settings(cell, expected)


def _has_settings(cell: CellResult, expected: dict[str, object]) -> bool:
    if cell.get_setting("precision") == "float32":  # equivalent to the default
        expected = expected | {"precision": "float32"}
    return all(
        cell.get_setting(key) == value
        for key, value in expected.items()
        if key not in CELL_KEY_FIELDS
    )


@cache
def _read_table(name: str, *key_columns: str) -> dict[tuple[str, ...], dict[str, str]]:
    lines = (resources.files(__package__) / f"{name}.csv").read_text().splitlines()
    return {tuple(row[column] for column in key_columns): row for row in csv.DictReader(lines)}
