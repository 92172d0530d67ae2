from typing import Annotated

import typer

from gfsbench.cli.common import (
    DEFAULT_OUTPUT_DIRECTORY,
    CudaGraphsOption,
    DeviceOption,
    ResultsArgument,
    TimeLimitOption,
    print_table,
)

_DISPLAYED_COLUMNS = (
    *("status", "val", "test", "best_epoch", "seconds"),
    *("device", "precision", "threads", "torch_version"),
)


def command(
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID", help="A run id, or a unique prefix.")],
    directory: ResultsArgument = DEFAULT_OUTPUT_DIRECTORY,
    dataset: Annotated[
        str | None, typer.Option(metavar="PATH", help="The dataset's path, if it has moved.")
    ] = None,
    device: DeviceOption = "auto",
    cuda_graphs: CudaGraphsOption = True,
    time_limit: TimeLimitOption = None,
) -> None:
    """Retrain a stored run, and compare the result with the stored one. Nothing is written."""
    from gfsbench.execution.options import RunOptions
    from gfsbench.execution.replay import replay_run

    with RunOptions(device, cuda_graphs=cuda_graphs, time_limit=time_limit).open_pool() as pool:
        run, stored_row, outcome = replay_run(run_id, directory, pool, dataset)
    replayed = outcome.to_columns()
    keys = [key for key in (*_DISPLAYED_COLUMNS, "reason") if stored_row[key] or key in replayed]
    rows = [(key, stored_row[key], replayed.get(key, "")) for key in keys]
    print_table(
        f"{run} (run id {stored_row['run_id']})", ["runs.csv column", "stored", "replayed"], rows
    )
    raise typer.Exit(0 if replayed["status"] == "ok" else 1)
