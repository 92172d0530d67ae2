"""The command-line interface. Commands defer their imports, to keep `--help` fast."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from gfsbench import __version__
from gfsbench.cli import (
    compare,
    doctor,
    download,
    explain,
    info,
    models,
    predict,
    replay,
    report,
    status,
    sweep,
    tfi,
    train,
)
from gfsbench.errors import InputError, TrainingError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command("download")(download.command)
app.command("info")(info.command)
app.command("models")(models.command)
app.command("tfi")(tfi.command)
app.command("compare")(compare.command)
app.command("train")(train.command)
app.command("predict")(predict.command)
app.command("explain")(explain.command)
app.command("sweep")(sweep.command)
app.command("status")(status.command)
app.command("report")(report.command)
app.command("replay")(replay.command)
app.command("doctor")(doctor.command)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"gfsbench {__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Does graph convolution help this feature, and does this method beat its baseline?"""


def _skip_final_collections() -> None:
    """Exclude all objects from the collections at exit, which would scan every imported module."""
    if "torch" not in sys.modules:  # Triton's bindings would report their objects as leaked
        gc.freeze()


def main() -> None:
    """Run the CLI. Exit status: 0 success, 1 failed runs, 2 invalid input, 130 interrupted."""
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    atexit.register(_skip_final_collections)
    try:
        app(prog_name="gfsbench")
    except (InputError, OSError) as error:
        print("error:", error, file=sys.stderr)
        sys.exit(1 if isinstance(error, TrainingError) else 2)
