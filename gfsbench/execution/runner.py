"""Training the pending runs of a sweep on a pool, and storing each outcome as it arrives."""

from collections.abc import Callable
from typing import cast

from gfsbench.execution.outcomes import PartialOutcome, RunOutcome, RunResult
from gfsbench.execution.progress import Progress, iter_running_sweeps
from gfsbench.execution.run_queue import RunQueue
from gfsbench.execution.workers.pool import Pool
from gfsbench.experiments.runs import Run
from gfsbench.experiments.search import Search
from gfsbench.results.store import Store
from gfsbench.utils.console import format_count, log_info


def log_stored_runs(store: Store, queue: RunQueue) -> None:
    """Log how many runs of `queue` are reused from `store`, if any."""
    if queue.finished_ids:
        stored_runs = format_count(len(queue.finished_ids), "stored run")
        log_info(f"Continuing from {stored_runs} in {store.directory}. --force retrains them")


def flush_results(store: Store, searches: list[Search]) -> None:
    """Move finished runs into runs.csv, and record the cells of `searches` in suite.json."""
    store.consolidate(dict(search.build_record() for search in searches))


def run_queue(
    store: Store,
    queue: RunQueue,
    pool: Pool,
    on_poll: Callable[[], None],
    *,
    is_single_run: bool = False,
) -> None:
    """Train until `queue` is empty. `on_poll` is called before each wait for the workers."""

    def store_outcome(fitted: Run, outcome: RunOutcome) -> None:
        curve = outcome.curve if isinstance(outcome, RunResult) else None
        if isinstance(outcome, RunResult) and outcome.held_out:
            store.add_held_out_outputs(fitted.fit_id, outcome.held_out)
        elif curve:  # the fit was just trained, so any stored outputs are stale
            store.delete_held_out_outputs(fitted.fit_id)
        for run in queue.record_outcome(fitted, outcome):
            store.add_row(run.to_row(outcome.to_columns(), store.directory), curve)
            progress.log_outcome(run, outcome)

    def store_partial_outcome(run: Run, outcome: PartialOutcome) -> None:
        columns = outcome.to_columns()
        store.partial_runs.add_row(run.to_row(columns, store.directory) | columns)
        queue.record_partial_outcome(run, outcome)
        progress.log_partial_outcome(run, outcome)

    def start_run(run: Run) -> bool:
        path = store.partial_runs.get_checkpoint_path(run.checkpoint_id)
        run = run._replace(checkpoint_path=path) if run.uses_checkpoint else run
        return pool.start(run, is_single_run=is_single_run)

    with Progress(store.directory, queue, pool) as progress:
        while queue.peek() or pool.active_jobs:
            while run := queue.peek():
                if queue.has_outcome(run):
                    store_outcome(queue.pop(), queue.get_outcome(run))
                elif start_run(run):
                    queue.pop()
                else:
                    break
            on_poll()
            progress.refresh()
            for run, outcome in pool.wait(0.5 if pool.active_jobs else 0):
                if run.is_partial:
                    store_partial_outcome(run, cast(PartialOutcome, outcome))
                else:
                    store_outcome(run, outcome)
            while queue.obsolete_checkpoint_ids:
                path = store.partial_runs.get_checkpoint_path(queue.obsolete_checkpoint_ids.pop())
                path.unlink(missing_ok=True)
    delete_unused_checkpoints(store)


def delete_unused_checkpoints(store: Store) -> None:
    """Delete the checkpoints that interrupted sweeps left, unless a sweep is running."""
    if not any(iter_running_sweeps(store.directory)):
        store.partial_runs.delete_checkpoints()
