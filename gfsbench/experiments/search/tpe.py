"""A search by Optuna's tree-structured Parzen estimator (Bergstra et al., 2011)."""

import statistics
from collections.abc import Iterator
from typing import Any

from gfsbench.errors import InputError, import_optional
from gfsbench.experiments.cells import Cell
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.options import Range
from gfsbench.experiments.runs import Config, Run
from gfsbench.experiments.schema import Values
from gfsbench.experiments.search.base import ScoreFn, Search
from gfsbench.experiments.search.proposals import iter_random_samples
from gfsbench.results.manifest import CellRecord

_BATCH_SIZE = 4  # fixed, so that the worker count affects no result
_RANDOM_TRIAL_COUNT = 8  # the start-up trials, before TPE sampling
_MIN_OPTUNA_VERSION = 5


def _get_optuna_version() -> str:
    """Return Optuna's version, or raise `InputError` if it is missing or too old."""
    version = import_optional("optuna", extra="search").__version__
    if int(version.partition(".")[0]) < _MIN_OPTUNA_VERSION:
        raise InputError(
            f"method=tpe requires Optuna >= {_MIN_OPTUNA_VERSION}, found {version}. "
            "Upgrade it with: pip install --upgrade optuna",
            code="outdated_dependency",
            details={"module": "optuna", "version": version},
        )
    return version


class TpeSearch(Search):
    """Each batch of candidates is sampled near the best earlier ones."""

    is_adaptive = may_end_early = True

    def __init__(self, cell: Cell, info: DatasetInfo, versions: dict[str, str]) -> None:
        self._optuna_version = _get_optuna_version()
        super().__init__(cell, info, versions)

    def build_record(self) -> tuple[str, CellRecord]:
        key, record = super().build_record()
        record.optuna_version = self._optuna_version
        return key, record

    def iter_search_stages(self, get_score: ScoreFn) -> Iterator[list[Run]]:
        """Yield the runs of each batch of trials, one split at a time."""
        self._start_study()
        # The fallback for repeated candidates. As an attribute, it would prevent pickling.
        space, seed = self.cell.space, self.cell.strategy.seed
        random_samples = iter_random_samples(space, seed, len(self.sampled_configs))
        while batch_size := min(_BATCH_SIZE, len(self.sampled_configs) - len(self.candidates)):
            batch = [self._ask_new_trial(random_samples) for _ in range(batch_size)]
            for split in range(self.search_split_count):
                yield self.build_runs([config for _, config in batch], [split])
                continuing = []
                for trial, config in batch:
                    scores = list(map(get_score, self.build_runs([config], range(split + 1))))
                    if self._report_scores(trial, scores, split):
                        continuing.append((trial, config))
                    else:
                        # Also a failure: the estimator avoids PRUNED trials, and ignores FAIL.
                        self._study.tell(trial, state=self._states.PRUNED)
                        self.pruned_ids.append(config.id)
                batch = continuing

    def _start_study(self) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        seed = self.cell.strategy.seed
        sampler = optuna.samplers.TPESampler(
            seed=seed,
            n_startup_trials=_RANDOM_TRIAL_COUNT,
            multivariate=True,
            constant_liar=True,  # so that the trials of a batch spread out
        )
        pruner = optuna.pruners.MedianPruner(n_startup_trials=_BATCH_SIZE)
        self._study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
        self._states = optuna.trial.TrialState
        self._has_result = False
        self.candidates, self.pruned_ids = [], []

    def _report_scores(self, trial: Any, scores: list[float | None], split: int) -> bool:
        """Report the mean of `scores` to Optuna. Returns False if `trial` is to be pruned."""
        finished = [score for score in scores if score is not None]
        if len(finished) < len(scores):
            return False
        mean = statistics.fmean(finished)
        trial.report(mean, split)
        if split + 1 < self.search_split_count:
            return not trial.should_prune()
        self._study.tell(trial, mean)
        self._has_result = True
        return True

    def _ask_new_trial(self, random_samples: Iterator[Values]) -> tuple[Any, Config]:
        """Return a trial whose config is not yet a candidate."""
        tried_ids = {config.id for config in self.candidates}
        # If every trial has failed, the sampler would treat some of the failures as good.
        if len(tried_ids) >= _RANDOM_TRIAL_COUNT and not self._has_result:
            self._enqueue_random_trial(random_samples, tried_ids)
        trial = self._study.ask()
        while (config := self._suggest_config(trial)).id in tried_ids:
            self._study.tell(trial, state=self._states.FAIL)  # a duplicate is uninformative
            self._enqueue_random_trial(random_samples, tried_ids)
            trial = self._study.ask()
        self.candidates.append(config)
        return trial, config

    def _enqueue_random_trial(self, random_samples: Iterator[Values], tried_ids: set[str]) -> None:
        untried = (
            values for values in random_samples if self.build_config(values).id not in tried_ids
        )
        self._study.enqueue_trial(next(untried))

    def _suggest_config(self, trial: Any) -> Config:
        values: Values = {}
        for key, options in self.cell.space.items():
            if isinstance(options, Range):
                value = trial.suggest_float(key, options.low, options.high, log=options.log)
                values[key] = options.round_value(value)
            else:
                values[key] = trial.suggest_categorical(key, options)
        return self.build_config(values)
