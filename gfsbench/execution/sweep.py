"""A planned suite with its results directory."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from gfsbench import registry
from gfsbench.execution.held_out import store_node_attributes, store_selected_outputs
from gfsbench.execution.memory import check_any_run_fits
from gfsbench.execution.output_paths import check_results_directory, list_dataset_files
from gfsbench.execution.run_queue import RunQueue, SweepSummary
from gfsbench.execution.runner import flush_results, log_stored_runs, run_queue
from gfsbench.execution.throttle import Throttle
from gfsbench.execution.trial import smoke_test_plugins
from gfsbench.execution.workers.devices import check_tf32
from gfsbench.execution.workers.pool import Pool
from gfsbench.experiments.archive import build_archive_files
from gfsbench.experiments.cells import Filters
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.plan import plan_searches
from gfsbench.experiments.presentation import build_presentation
from gfsbench.experiments.runs import format_current_time
from gfsbench.experiments.search import Search
from gfsbench.experiments.suite import Suite
from gfsbench.results.cells import Results, build_results, get_cell_row_mask
from gfsbench.results.store import Store
from gfsbench.utils.console import format_count, log_info


@dataclass(frozen=True)
class Sweep:
    """A validated suite, its searches, and the store of its results."""

    store: Store
    searches: list[Search]
    only: Filters
    min_finish_time: str  # rows that finished earlier are trained again
    suite: Suite

    @classmethod
    def plan(
        cls,
        suite: Suite,
        output_directory: Path,
        only: Filters | None = None,
        *,
        force: bool = False,
        allow_download: bool = True,
        dataset_info: DatasetInfo | None = None,
    ) -> Self:
        """Plan `suite` under `output_directory`. `plan_searches` has the other keywords."""
        searches = plan_searches(
            suite, only or {}, allow_download=allow_download, dataset_info=dataset_info
        )
        sweep = cls(
            Store(output_directory / suite.name),
            searches,
            only or {},
            format_current_time() if force else "",
            suite,
        )
        check_results_directory(output_directory / suite.name, sweep.list_input_files())
        return sweep

    def list_input_files(self) -> list[Path]:
        """Return the suite's file and the files of its datasets."""
        datasets = {search.cell.fixed.dataset for search in self.searches}
        paths = [path for dataset in datasets for path in list_dataset_files(dataset)]
        return [Path(self.suite.origin), *paths] if self.suite.origin else paths

    def write_metadata(self) -> None:
        """Archive the resolved suite, its report options and its plug-ins beside the results."""
        files = build_archive_files(self.suite, self.searches, self.store.directory)
        self.store.write_metadata(build_presentation(self.suite), files)
        if self.suite.store_predictions:
            store_node_attributes(self.store, self.searches)

    def build_queue(self, *, retry: bool = True) -> RunQueue:
        """Return the queue of runs without a stored result. `retry` includes failed runs."""
        rows, partial_rows = self.store.read_rows(), self.store.partial_runs.read_rows()
        queue = RunQueue(rows, partial_rows, self.min_finish_time, retry=retry)
        queue.add_searches(self.searches, self.only)
        return queue

    def run(self, pool: Pool, *, log_run_counts: bool = True) -> SweepSummary:
        """Train the runs that have no stored result. A rejected sweep writes nothing.

        With `log_run_counts`, the numbers of stored and pending runs are logged first.
        """
        store, queue = self.store, self.build_queue()
        if queue.requires_tf32:
            check_tf32(pool.devices)
        pending_fits = queue.list_pending_fits()
        check_any_run_fits(pending_fits, pool.devices)
        smoke_test_plugins(pending_fits, pool)
        flush_results(store, self.searches)
        self.write_metadata()
        if log_run_counts:
            log_stored_runs(store, queue)
            pending_runs = format_count(queue.pending_count, "run")
            log_info(f"{store.directory}: {pending_runs} to do, {len(queue.finished_ids)} done")

        on_poll = Throttle(self.flush_progress)
        try:
            run_queue(store, queue, pool, on_poll, is_single_run=self._trains_single_network())
        except KeyboardInterrupt:
            log_info("Interrupted. Finished runs are stored; repeat the command to resume")
            raise
        finally:
            self.flush_progress()
        summary = queue.build_summary()
        if "split" in self.only:  # other sweeps may have decided the other splits meanwhile
            replace(self, min_finish_time="").build_queue(retry=False)
            self.flush_progress()
        if self.suite.store_predictions:
            store_selected_outputs(store, self.searches, self.read_results(), pool)
        return summary

    def _trains_single_network(self) -> bool:
        if sum(search.max_run_count for search in self.searches) != 1:
            return False
        return registry.get_model_spec(self.searches[0].cell.fixed.model).is_neural

    def flush_progress(self) -> None:
        """Move finished runs into runs.csv, and record the adaptive searches' cells again.

        Other cells are recorded only once, so that a sweep that starts later takes precedence.
        """
        flush_results(self.store, [search for search in self.searches if search.is_adaptive])

    def read_results(self) -> Results:
        """Return the cells and rows of this sweep, without the other ones in its directory."""
        records = [search.build_record()[1] for search in self.searches]
        rows = self.store.read_rows()
        is_included = get_cell_row_mask(rows, records, include_proxies=True)
        results = build_results(self.store.directory.name, rows[is_included], records)
        return replace(results, presentation=build_presentation(self.suite))
