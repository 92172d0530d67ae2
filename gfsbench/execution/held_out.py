"""`store_predictions`: the stored outputs of each cell's selected runs."""

from collections.abc import Iterable, Iterator

from gfsbench.data.load import read_dataset
from gfsbench.execution.outcomes import RunResult
from gfsbench.execution.workers.pool import Pool
from gfsbench.experiments.runs import Run
from gfsbench.experiments.search import Search
from gfsbench.results.cells import Results
from gfsbench.results.node_attributes import (
    compute_node_attributes,
    get_node_attributes_path,
    write_node_attributes,
)
from gfsbench.results.store import Store


def store_selected_outputs(
    store: Store, searches: Iterable[Search], results: Results, pool: Pool
) -> None:
    """Keep the outputs of the runs that `results` selects, and delete other candidates' outputs.

    A selected run is retrained if it was stored without its outputs.
    """
    selected_ids = {run.fit_id for cell in results.cells for run in cell.scored_runs.values()}
    missing_runs = {}
    for run in _iter_candidate_runs(searches):
        if run.fit_id not in selected_ids:
            store.delete_held_out_outputs(run.fit_id)
        elif not store.has_held_out_outputs(run.fit_id):
            missing_runs[run.fit_id] = run
    refits = pool.refit_runs(list(missing_runs.values()), RunResult, results.thread_counts)
    for run, result in refits:
        if result.held_out:
            store.add_held_out_outputs(run.fit_id, result.held_out)


def store_node_attributes(store: Store, searches: Iterable[Search]) -> None:
    """Store what `report --by` needs of each dataset of `searches`, unless it is stored."""
    for search in searches:
        path = get_node_attributes_path(store.directory, search.info.checksum)
        if not path.exists():
            dataset = read_dataset(search.cell.fixed.dataset_spec)
            if dataset.checksum == search.info.checksum:  # otherwise its runs fail
                write_node_attributes(path, compute_node_attributes(dataset))


def _iter_candidate_runs(searches: Iterable[Search]) -> Iterator[Run]:
    for search in searches:
        yield from search.build_runs(search.candidates, range(search.split_count))
