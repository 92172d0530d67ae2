"""Successive halving over epochs (Jamieson and Talwalkar, 2016), on a random search's candidates.

At each rung, every remaining candidate is trained up to a pause epoch, and the best third
survives. The pause epoch doubles from rung to rung. The finalists are then trained to their end.
A candidate with a low learning rate may train longer before each pause: see `PauseWindow`.
"""

import copy
import math
import statistics
from collections.abc import Iterator, Sequence

from gfsbench import registry
from gfsbench.config.settings import Settings
from gfsbench.experiments.cells import Cell
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.runs import Config, PartialResult, PauseWindow, Run
from gfsbench.experiments.search.base import PartialResultsFn, ScoreFn, Search
from gfsbench.results.manifest import CellRecord

_REDUCTION_FACTOR = 3  # of the candidate count at each rung
# The first rung costs this fraction of one full fit, shared among at most `_MAX_EPOCH_DIVISOR`.
_FIRST_RUNG_FRACTION = 0.8
_MAX_EPOCH_DIVISOR = 20
_MIN_EPOCH_COUNT = 5
_GAIN_WEIGHT = 0.5  # of the improvement in the second half of a candidate's epochs
_OPTIMISTIC_GAIN_WEIGHT = 2  # likewise, for the second finalist
# On fewer validation nodes, a rung's best score is often chance, so two finalists always train.
_SMALL_VALIDATION_COUNT = 100
_MAX_LR_FACTOR = 4  # on the pause epochs of a candidate with a low learning rate


class HalvingSearch(Search):
    """A bracket is one halving, on one split or on the mean over all searched splits.

    Its decisions depend only on the validation scores at its rungs, so they are independent of the
    order of the runs and of other stored results.
    """

    is_adaptive = True

    def __init__(self, cell: Cell, info: DatasetInfo, versions: dict[str, str]) -> None:
        super().__init__(cell, info, versions)
        self.candidates = self.sampled_configs
        # All brackets share these two, which are keyed by split.
        self.finalists: dict[int, list[Config]] = {}
        self._pruned_seconds: dict[int, float] = {}
        self._splits: Sequence[int] = range(self.search_split_count)
        self._max_lr = max(config.settings.lr for config in self.candidates)
        self._survivor_counts = self._list_survivor_counts()
        self._active_count, self._next_rung = len(self.candidates), 0

    @property
    def has_independent_splits(self) -> bool:
        return self.cell.strategy.choose == "split" and self.search_split_count == self.split_count

    @property
    def max_run_count(self) -> int:
        run_count = len(self.candidates) * len(self._splits) + self._evaluation_split_count
        return run_count * self.cell.seed_count

    @property
    def pruned_run_count(self) -> int:
        pruned_count = len(self.candidates) - self._active_count
        return pruned_count * len(self._splits) * self.cell.seed_count

    def list_subsearches(self) -> list[Search]:
        """Return one search for each bracket."""
        if not self.has_independent_splits:
            return [self]
        brackets = [copy.copy(self) for _ in self._splits]
        for bracket, split in zip(brackets, self._splits, strict=True):
            bracket._splits = [split]
        return list(brackets)

    def list_future_runs(self, run_count: int) -> list[Run]:
        """Return the runs of the rungs that have not started, with arbitrary survivors."""
        counts = [len(self.candidates), *self._survivor_counts]
        runs = [
            run
            for rung in range(self._next_rung, len(counts))
            for config in self.candidates[: counts[rung]]
            for run in self._build_rung_runs(config, rung)
        ]
        evaluation_run_count = min(run_count, self._evaluation_split_count * self.cell.seed_count)
        return runs + super().list_future_runs(evaluation_run_count)

    def iter_stages(
        self, get_score: ScoreFn, get_partial_results: PartialResultsFn
    ) -> Iterator[list[Run]]:
        """Yield the runs of each rung, of the finalists, and of the winner on other splits."""
        survivors = list(self.candidates)
        failed: list[Config] = []
        pruned: list[Config] = []
        seconds: dict[str, float] = {}  # by config id
        self._active_count = len(survivors)
        for rung, survivor_count in enumerate(self._survivor_counts):
            runs = {config.id: self._build_rung_runs(config, rung) for config in survivors}
            stage = [run for config_runs in runs.values() for run in config_runs]
            self._next_rung = rung + 1
            yield stage
            if (results := get_partial_results(stage)) is None:
                return  # `--only` excludes this split
            scores, optimistic_scores = {}, {}
            for config in survivors:
                config_results = [results.get(run.fit_id) for run in runs[config.id]]
                if all(config_results):
                    finished = list(filter(None, config_results))
                    scores[config.id] = _extrapolate_score(config, finished, _GAIN_WEIGHT)
                    optimistic_scores[config.id] = _extrapolate_score(
                        config, finished, _OPTIMISTIC_GAIN_WEIGHT
                    )
                    seconds[config.id] = sum(result.seconds for result in finished)
                else:  # its full run is attempted, so that runs.csv records the failure
                    failed.append(config)
            ranked = [config for config in survivors if config.id in scores]
            ranked.sort(key=lambda config: -scores[config.id])
            selected, rejected = ranked[:survivor_count], ranked[survivor_count:]
            if survivor_count == 1 and rejected:  # a second finalist, if it may overtake the first
                second = max(rejected, key=lambda config: optimistic_scores[config.id])
                if optimistic_scores[second.id] > scores[selected[0].id]:
                    selected.append(rejected.pop(rejected.index(second)))
            survivors = self._sort_by_trial(selected)
            pruned = rejected + pruned  # best first
            self._active_count = len(survivors) + len(failed)

        finalists = added = survivors + failed
        self._next_rung = len(self._survivor_counts) + 1
        while added:
            self._record_finalists(finalists, sum(seconds[config.id] for config in pruned))
            yield [run for item in added for run in self._build_rung_runs(item, None)]
            run_count = len(self._splits) * self.cell.seed_count
            all_scores = self.collect_scores(added, get_score, self._splits)
            has_winner = any(len(val_scores) == run_count for val_scores in all_scores)
            added, pruned = ([], pruned) if has_winner else (pruned[:1], pruned[1:])
            finalists = finalists + added
        yield from self.iter_evaluation_stages(self._sort_by_trial(finalists), get_score)

    def build_record(self) -> tuple[str, CellRecord]:
        key, record = super().build_record()
        record.pruned_seconds = round(sum(self._pruned_seconds.values()), 3)
        all_values = [config.settings.to_dict() for config in self.candidates]
        record.sampled_values = {
            name: list(dict.fromkeys(values.get(name) for values in all_values))
            for name in self.cell.space
        }
        return key, record

    @property
    def _evaluation_split_count(self) -> int:
        return self.split_count - self.search_split_count

    def _build_rung_runs(self, config: Config, rung: int | None) -> list[Run]:
        """Return the runs of `config` at `rung`. After the last rung, or with None, they finish."""
        rung_count = len(self._survivor_counts)
        rung = rung_count if rung is None else rung
        start_epoch = self._get_pause_window(config, rung - 1).expected_epoch if rung else 0
        pause = self._get_pause_window(config, rung) if rung < rung_count else None
        return [
            run._replace(start_epoch=start_epoch, pause=pause)
            for run in self.build_runs([config], self._splits)
        ]

    def _record_finalists(self, finalists: list[Config], pruned_seconds: float) -> None:
        self._active_count = len(finalists)
        self.finalists.update(dict.fromkeys(self._splits, self._sort_by_trial(finalists)))
        self._pruned_seconds[self._splits[0]] = pruned_seconds

    def _sort_by_trial(self, configs: list[Config]) -> list[Config]:
        """Return `configs` in the order of `candidates`, which breaks ties."""
        config_ids = {config.id for config in configs}
        return [config for config in self.candidates if config.id in config_ids]

    def _get_pause_window(self, config: Config, rung: int) -> PauseWindow:
        settings = config.settings
        divisor = min(_MAX_EPOCH_DIVISOR, len(self.candidates))
        first_count = max(_MIN_EPOCH_COUNT, _FIRST_RUNG_FRACTION * config.expected_epochs / divisor)
        lr_factor = min(_MAX_LR_FACTOR, math.sqrt(self._max_lr / settings.lr))
        warmup_count = _count_warmup_epochs(settings)
        min_epoch = warmup_count + round(first_count * 2**rung)
        max_epoch = warmup_count + round(lr_factor * first_count * 2**rung)
        return PauseWindow(min(min_epoch, settings.epochs), min(max_epoch, settings.epochs))

    def _list_survivor_counts(self) -> list[int]:
        """Return the number of survivors of each rung. No rung is past half of every fit."""
        counts: list[int] = []
        count = len(self.candidates)
        min_count = 2 if self.info.val_count < _SMALL_VALIDATION_COUNT else 1
        while count > min_count and any(
            2 * self._get_pause_window(config, len(counts)).min_epoch
            <= config.expected_epochs + _count_warmup_epochs(config.settings)
            for config in self.candidates
        ):
            count = max(min_count, math.ceil(count / _REDUCTION_FACTOR))
            counts.append(count)
        return counts


def _count_warmup_epochs(settings: Settings) -> int:
    """Return the number of first epochs whose scores say little about the finished model."""
    key = registry.get_model_spec(settings.model).warmup_setting
    fraction = settings.method_params[key] if key else 0
    return max(settings.warmup_epochs, round(fraction * settings.epochs))


def _extrapolate_score(config: Config, results: list[PartialResult], gain_weight: float) -> float:
    """Return the mean signed score, plus `gain_weight` times its recent improvement."""
    scores = [item.val + gain_weight * (item.val - item.midpoint_val) for item in results]
    return round(config.metric.to_signed_score(statistics.fmean(scores)), 8)
