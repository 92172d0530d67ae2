"""A search over candidates that grows step by step until a deadline."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gfsbench.config.metrics import get_stored_metric
from gfsbench.data.dataset import Dataset
from gfsbench.execution.probe import estimate_seconds
from gfsbench.execution.runner import delete_unused_checkpoints, run_queue
from gfsbench.execution.sweep import Sweep
from gfsbench.execution.workers.pool import Pool
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.runs import Run
from gfsbench.utils.console import log_info
from gfsbench.verdicts import Verdict
from gfsbench.workflows.compare.candidates import CandidateGroup
from gfsbench.workflows.compare.leaderboard import Leaderboard, compute_mean_score
from gfsbench.workflows.compare.plan import SearchPlan
from gfsbench.workflows.compare.saving import REFIT_TIME_FACTOR, estimate_save_seconds

MIN_REPEAT_COUNT = 3  # on two repeats, the t-test has one degree of freedom and rarely decides
# The verdict is tested after each step, so a step ends the repeats only at this stricter level.
DECISIVE_P_VALUE = 0.01
_LARGE_LEAD_POINTS = 5.0
_OVERHEAD_FACTOR = 1.15  # a step's wall time, relative to the time of its runs
_SLOW_WORK_PER_SECOND = 5e9  # of `Run.work`. A step that fits at this rate needs no probe
_WORKER_START_SECONDS = 2.0  # a step that reaches the deadline stops the workers


class _DeadlineExceededError(Exception):
    pass


def needs_more_repeats(verdict: Verdict | None, available_count: int) -> bool:
    """Return whether `verdict` is not decisive, and `available_count` more repeats may decide."""
    if verdict is None or not available_count:
        return False
    if verdict.outcome in {"gain", "loss"}:
        return verdict.p > DECISIVE_P_VALUE
    extra_count = verdict.extra_repeat_count
    return extra_count is not None and extra_count <= available_count


class BudgetedSearch:
    """Extends a `SearchPlan` step by step until a deadline, and trains each step's runs.

    A step is skipped if its estimated time exceeds the remaining budget. It is discarded if it
    reaches the deadline, or if one of its runs fails. Scores decide only the number of repeats:
    all splits get the same candidates, in a fixed order.

    Args:
        plan: It includes no candidate yet. Its first group is trained regardless of `deadline`.
        output_directory: The parent of the results directory.
        dataset, info: The dataset, and its result from `inspect_dataset`.
        deadline: A value of `time.monotonic`.
        reserves_save_time: Whether to leave time for refitting the models to save.

    Attributes:
        sweep: The sweep of the current plan, all of whose runs are stored.
        failed_count: The number of failed runs in discarded steps.
    """

    def __init__(
        self,
        plan: SearchPlan,
        output_directory: Path,
        dataset: Dataset,
        info: DatasetInfo,
        pool: Pool,
        deadline: float,
        reserves_save_time: bool,
    ) -> None:
        self._output_directory, self._dataset, self._info = output_directory, dataset, info
        self._pool, self._deadline, self._reserves_save_time = pool, deadline, reserves_save_time
        self._plan = plan.with_depth(plan.groups[0], 0)
        self.sweep = self._build_sweep(self._plan)
        self.failed_count = 0
        self._has_failed_repeat = False

    def run(self) -> None:
        """Train the minimal plan, and then every further step that fits the budget."""
        queue = self.sweep.build_queue()
        run_queue(self.sweep.store, queue, self._pool, lambda: None)
        if queue.failed_ids:
            return
        self._accept_step(self._plan, self.sweep)
        while self._plan.repeat_count < MIN_REPEAT_COUNT and self._try_repeat():
            continue
        for group in self._plan.groups[1:]:
            while self._has_large_undecided_lead() and self._try_repeat():
                continue
            self._try_depth(group, 0)
        for group, depth in self._iter_tuning_steps():
            while self._is_verdict_open() and self._try_repeat():
                continue
            self._try_depth(group, depth)
        while self._try_repeat():
            continue

    def _iter_tuning_steps(self) -> Iterator[tuple[CandidateGroup, int]]:
        groups = self._plan.groups
        max_depth = max(len(spec.space) for group in groups for spec in group)
        for depth, group in itertools.product(range(1, max_depth + 1), groups):
            if depth <= max(len(spec.space) for spec in group):
                yield group, depth

    def _is_verdict_open(self) -> bool:
        available_count = self._plan.max_repeat_count - self._plan.repeat_count
        return needs_more_repeats(self._verdict, available_count)

    def _has_large_undecided_lead(self) -> bool:
        verdict, comparison = self._verdict, self._leaderboard.compare_graph_use()
        if not verdict or not comparison or verdict.outcome != "undecided":
            return False
        is_percent = get_stored_metric(self._leaderboard.metric).unit == "%"
        point_size = 1.0 if is_percent else abs(compute_mean_score(comparison.baseline)) / 100
        return (
            abs(verdict.difference) >= _LARGE_LEAD_POINTS * point_size and self._is_verdict_open()
        )

    def _try_repeat(self) -> bool:
        """Add one split or seed, if there is one and it fits. Return whether it was added."""
        if self._plan.repeat_count >= self._plan.max_repeat_count or self._has_failed_repeat:
            return False
        failed_count = self.failed_count
        is_added = self._try_step(replace(self._plan, repeat_count=self._plan.repeat_count + 1))
        self._has_failed_repeat = self.failed_count > failed_count
        return is_added

    def _try_depth(self, group: CandidateGroup, depth: int) -> None:
        """Search `depth` hyperparameters of `group`, if it and its baseline have got that far."""
        depths, first = self._plan.depths, group[0]
        if depths.get(first.name, -1) != depth - 1:
            return
        if not first.baseline or depths.get(first.baseline, -1) >= depth:
            self._try_step(self._plan.with_depth(group, depth))

    def _try_step(self, plan: SearchPlan) -> bool:
        """Train the missing runs of `plan` if they fit. Return whether every run has a result."""
        sweep = self._build_sweep(plan)
        queue = sweep.build_queue()
        if queue.pending_count:
            deadline = self._compute_step_deadline(plan, queue.list_pending_fits())
            if deadline is None:
                return False

            def check_deadline() -> None:
                if time.monotonic() > deadline:
                    raise _DeadlineExceededError

            try:
                run_queue(sweep.store, queue, self._pool, check_deadline)
            except _DeadlineExceededError:
                log_info("The time budget is exhausted; the unfinished search step is discarded")
                self._pool.stop_workers()
                delete_unused_checkpoints(sweep.store)
                return False
            finally:
                self.failed_count += len(queue.failed_ids)
        if not queue.failed_ids:
            self._accept_step(plan, sweep)
        return not queue.failed_ids

    def _compute_step_deadline(self, plan: SearchPlan, runs: list[Run]) -> float | None:
        """Return the time by which `runs` must end, or None if they are expected to end later."""
        start = time.monotonic()
        available_seconds = self._deadline - self._reserved_seconds - start
        if self._reserves_save_time and len(plan.depths) > len(self._plan.depths):
            available_seconds /= 1 + REFIT_TIME_FACTOR / 2 / plan.repeat_count  # half may be saved
        if available_seconds <= 0:
            return None
        is_timed = all(
            self._pool.time_estimator.has_timing(run.config.settings.model) for run in runs
        )
        if is_timed or sum(run.work for run in runs) > _SLOW_WORK_PER_SECOND * available_seconds:
            seconds = _OVERHEAD_FACTOR * estimate_seconds(runs, self._pool)
            if time.monotonic() + seconds > start + available_seconds:
                return None
        return start + available_seconds

    def _accept_step(self, plan: SearchPlan, sweep: Sweep) -> None:
        """Make `plan` the current one, and estimate the time that must follow the search."""
        self._plan, self.sweep = plan, sweep
        self._leaderboard = Leaderboard(sweep, self._dataset)
        self._verdict = self._leaderboard.compute_graph_verdict()
        start = time.monotonic()
        self._leaderboard.add_ensemble(MIN_REPEAT_COUNT)
        run_seconds = (time.monotonic() - start) / min(plan.repeat_count, MIN_REPEAT_COUNT)
        self._reserved_seconds = run_seconds * (plan.repeat_count + 1)
        if self._reserves_save_time:
            save_seconds = estimate_save_seconds(self._leaderboard, self._pool)
            self._reserved_seconds += save_seconds + _WORKER_START_SECONDS

    def _build_sweep(self, plan: SearchPlan) -> Sweep:
        return Sweep.plan(plan.build_suite(), self._output_directory, dataset_info=self._info)
