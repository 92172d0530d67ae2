"""Halving, replayed on the stored learning curves of random searches. It trains nothing.

A stored curve has at most 200 points, so the epochs between them are interpolated.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import typer

from benchmarks.cases import print_table
from gfsbench.config.settings import make_settings
from gfsbench.data.datasets.catalog import CATALOG
from gfsbench.errors import TrainingPausedError
from gfsbench.execution.workers.partial_run import build_partial_result
from gfsbench.experiments.cells import expand_suite
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.runs import Config, PartialResult, Run
from gfsbench.experiments.search.halving import HalvingSearch
from gfsbench.experiments.suite import make_suite
from gfsbench.results.cells import read_results

(CELL,) = expand_suite(
    make_suite({"splits": 1, "grid": {"dataset": "synthetic", "model": "gcn"}}), {}
)
DEFAULT_NODE_COUNT = 10_000  # of a graph outside the catalog: its validation set is not small
SLOW_LR_RATIO = 8  # a slow starter has at least three rivals with this many times its `lr`
SLOW_MARGIN = 0.3  # and it ends this many validation points above all its rivals


class Candidate(NamedTuple):
    config: Config
    losses: list[float]
    val_scores: list[float]
    test: float

    @property
    def val(self) -> float:
        return max(self.val_scores)


class ReplayedSearch(HalvingSearch):
    def __init__(self, configs: list[Config]) -> None:
        self._configs = configs
        super().__init__(CELL, configs[0].info, {})

    def _sample_configs(self) -> list[Config]:
        return self._configs


def replay_halving(candidates: list[Candidate]) -> tuple[Candidate, int]:
    """Return the candidate that halving selects, and the number of epochs that it trains."""
    by_id = {candidate.config.id: candidate for candidate in candidates}
    epoch_counts: dict[str, int] = {}

    def get_partial_results(runs: list[Run]) -> dict[str, PartialResult]:
        results = {}
        for run in runs:
            candidate = by_id[run.config.id]
            paused = TrainingPausedError(candidate.losses, candidate.val_scores, 0)
            results[run.fit_id] = build_partial_result(run, paused, "")
            epoch_counts[run.config.id] = results[run.fit_id].pause_epoch
        return results

    search = ReplayedSearch([candidate.config for candidate in candidates])
    *_, final_runs = search.iter_stages(lambda run: by_id[run.config.id].val, get_partial_results)
    finalists = [by_id[run.config.id] for run in final_runs]
    epoch_counts |= {finalist.config.id: len(finalist.losses) for finalist in finalists}
    return max(finalists, key=lambda finalist: finalist.val), sum(epoch_counts.values())


def iter_stored_searches(directory: Path) -> Iterator[tuple[str, list[Candidate]]]:
    """Yield the dataset and the candidates of each cell and searched split in `directory`."""
    for results in read_results([directory]):
        curves = {
            key: item for store in results.stores for key, item in store.read_curves().items()
        }
        rows = results.rows[results.rows["fit_id"].isin(list(curves))].to_dict("records")
        rows_by_key = {(row["config_id"], int(row["split"])): row for row in rows}
        for cell in results.cells:
            for split in range(0 if cell.record.is_halving else cell.record.search_splits):
                keys = [(config_id, split) for config_id in cell.record.candidates]
                found = [rows_by_key[key] for key in keys if key in rows_by_key]
                yield cell.key[0], [_build_candidate(row, curves[row["fit_id"]]) for row in found]


def _build_candidate(row: dict[str, str], curve: Any) -> Candidate:
    values = {key: row[key] or None for key in ("lr", "epochs", "patience")}
    settings = make_settings({"dataset": "synthetic", "model": "gcn"}).replace(**values)
    epochs = np.arange(1, curve.epochs[-1] + 1)
    losses = np.interp(epochs, curve.epochs, curve.loss).tolist()
    val_scores = np.interp(epochs, curve.epochs, curve.val).tolist()
    entry = CATALOG.get(row["dataset"])
    node_count = entry.node_count if entry else DEFAULT_NODE_COUNT
    info = DatasetInfo.from_sizes("", node_count, 100, 10, 3, 1.0)  # a higher score is better
    config = Config(settings, info, row["config_id"], row["config_id"], work=1)
    return Candidate(config, losses, val_scores, float(row["test"]))


def iter_slow_starts(candidates: list[Candidate]) -> Iterator[list[Candidate]]:
    """Yield the subsets of `candidates` in which one with a low learning rate ends best."""
    for slow in candidates:
        subset = [item for item in candidates if item is slow or item.val < slow.val - SLOW_MARGIN]
        min_lr = SLOW_LR_RATIO * slow.config.settings.lr
        if sum(item.config.settings.lr >= min_lr for item in subset) >= 3:
            yield subset


def summarize_searches(searches: list[list[Candidate]]) -> dict[str, Any]:
    """Compare the selection of halving in each of `searches` with that of a random search."""
    winners, epoch_counts = zip(*map(replay_halving, searches), strict=True)
    expected = [max(candidates, key=lambda item: item.val) for candidates in searches]
    pairs = list(zip(winners, expected, strict=True))
    test_differences = [winner.test - best.test for winner, best in pairs]
    all_epoch_count = sum(len(item.losses) for candidates in searches for item in candidates)
    return {
        "searches": len(searches),
        "epoch_ratio": all_epoch_count / sum(epoch_counts),
        "same_val": statistics.fmean(winner.val == best.val for winner, best in pairs),
        "val_difference": statistics.fmean(winner.val - best.val for winner, best in pairs),
        "test_difference": statistics.fmean(test_differences),
        "standard_error": float(np.std(test_differences)) / len(searches) ** 0.5,
    }


def main(directories: list[Path]) -> None:
    """Print one row for each results directory, and one for its slow starters."""
    groups = defaultdict(list)
    for directory in directories:
        for _, candidates in iter_stored_searches(directory):
            if len(candidates) > 2:
                groups[directory.name].append(candidates)
                groups[f"{directory.name}, slow starters"] += iter_slow_starts(candidates)
    print_table(
        [{"results": name} | summarize_searches(items) for name, items in groups.items() if items]
    )


if __name__ == "__main__":
    typer.run(main)
