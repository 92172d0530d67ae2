"""The `status` workflow: the progress of each sweep in a results directory."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gfsbench.execution.progress import Snapshot, iter_running_sweeps
from gfsbench.results.cells import build_results
from gfsbench.results.store import Store, find_stores


class SweepStatus(NamedTuple):
    """The state of one suite's results directory."""

    store: Store
    done_count: int
    remaining_count: int
    failed_rows: pd.DataFrame  # of runs.csv
    running_sweeps: list[Snapshot]


def iter_sweep_statuses(directory: Path) -> Iterator[SweepStatus]:
    """Yield the status of each results directory in or below `directory`."""
    for store in find_stores(directory):
        manifest, rows = store.read_manifest(), store.read_rows()
        cells = build_results(manifest.name, rows, manifest.cells.values()).cells
        failed_rows = rows[rows["status"] == "failed"]
        yield SweepStatus(
            store,
            done_count=len(rows) - len(failed_rows),
            remaining_count=sum(cell.remaining_run_count for cell in cells),
            failed_rows=failed_rows,
            running_sweeps=list(iter_running_sweeps(store.directory)),
        )
