"""Wall time of ten splits, including start-up: `gfsbench train` against a DGL or PyG script."""

import itertools
import subprocess
import sys
import tempfile
from typing import Annotated

import torch
import typer

from benchmarks.cases import Case, build_trainer, load_graph, log_row, print_table, time_function
from benchmarks.peers import is_unsupported

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def run_peer_script(name: str, case: Case, epoch_count: int) -> None:
    for split in range(10):
        epoch = build_trainer(name, case, DEVICE, split).run_epoch
        for _ in range(epoch_count):
            epoch()


def _time_python(*arguments: str) -> float:
    command = [sys.executable, *arguments]
    return time_function(lambda: subprocess.run(command, check=True, capture_output=True))


def main(
    epochs: Annotated[int, typer.Option(help="Epochs at width 64. Width 512 uses a fifth.")] = 100,
) -> None:
    """Compare run times with the faster of DGL and PyG. `torch.compile` is slower on these runs."""
    rows = []
    for graph, width in itertools.product(("texas", "cora"), (64, 512)):
        case, epoch_count = Case(graph, "gcn", False, width), epochs if width == 64 else epochs // 5
        times = {
            name: _time_python(
                "-c",
                "from benchmarks.end_to_end import *; "
                f"run_peer_script({name!r}, {case}, {epoch_count})",
            )
            for name in ("dgl", "pyg")
            if not is_unsupported(name, load_graph(graph), case.settings, DEVICE)
        }
        with tempfile.TemporaryDirectory() as output_directory:
            options = f"--model gcn --hidden {width} --epochs {epoch_count} --cuda-graphs".split()
            gfsbench_seconds = _time_python(
                "-m", "gfsbench", "train", graph, *options, "--out", output_directory
            )
        row = {
            "graph": graph,
            "width": width,
            "epochs": epoch_count,
            "gfsbench": gfsbench_seconds,
        } | times
        rows.append(row | {"speedup": min(times.values()) / gfsbench_seconds})
        log_row(rows[-1])
    print_table(rows)


if __name__ == "__main__":
    typer.run(main)
