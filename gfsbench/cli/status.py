from gfsbench.cli.common import DEFAULT_OUTPUT_DIRECTORY, ResultsArgument
from gfsbench.utils.console import format_count

_MAX_LISTED_FAILURES = 10


def command(directory: ResultsArgument = DEFAULT_OUTPUT_DIRECTORY) -> None:
    """Show each sweep's progress, its running processes and its failed runs."""
    from gfsbench.workflows.status import iter_sweep_statuses

    for store, done_count, remaining_count, failed, states in iter_sweep_statuses(directory):
        done = format_count(done_count, "run")
        counts = f"{done} done, {len(failed)} failed, {remaining_count} to do"
        print(f"{store.directory}: {counts}; {'running' if states else 'not running'}")
        for state in states:
            print(f"process {state.pid} on {state.host}: {state}", *state.workers, sep="\n")
        for row in failed.head(_MAX_LISTED_FAILURES).itertuples():
            print(f"failed: {row.run_id} {row.dataset} {row.model} split {row.split}: {row.reason}")
        if len(failed) > _MAX_LISTED_FAILURES:
            print(f"and {len(failed) - _MAX_LISTED_FAILURES} more, in {store.runs_path}")
