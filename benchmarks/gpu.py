"""GPU epoch time, ten-split sweep time and attention memory, against eager and compiled PyG at
the same precision. Without a GPU, it runs one small case on the CPU.
"""

import gc
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from typing import Annotated

import torch
import typer

from benchmarks.cases import (
    GFSBENCH,
    Case,
    build_trainer,
    create_process_pool,
    log_row,
    print_table,
    time_function,
)
from gfsbench.ops.device import (
    configure_runtime,
    get_device_name,
    get_reserved_memory,
    release_memory,
    resolve_precision,
)
from gfsbench.ops.gpu.check import can_replay
from gfsbench.ops.streams import WARM_UP_STEP_COUNT, open_stream

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
SPLIT_COUNT = 10
LIBRARIES = [GFSBENCH, "pyg", "pyg+compile"]
EPOCH_CASES = [
    Case(graph, model, False)
    for graph in ("cora", "minesweeper", "tolokers")
    for model in ("gcn", "gat", "gt")
]
Pools = dict[tuple[str, str], ProcessPoolExecutor]  # by (library, graph)


def capture_epoch(epoch: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """Return `epoch` as a CUDA graph replay, as in a sweep, if `device` supports that."""
    if not can_replay(device):
        return epoch
    stream = open_stream(device)
    with stream.activate():
        for _ in range(WARM_UP_STEP_COUNT):
            epoch()
        replay = stream.capture(epoch)

    def run_epoch() -> None:
        replay()

    def close_stream(_epoch: Callable[[], None]) -> None:
        stream.close()

    weakref.finalize(run_epoch, close_stream, epoch)  # the CUDA graph reads `epoch`'s tensors
    return run_epoch


def measure_epoch(name: str, case: Case, precision: str) -> tuple[float, float]:
    """Return the seconds of a warm epoch, and the gigabytes that torch then reserves."""
    release_memory()
    with configure_runtime(torch.get_num_threads(), precision, layer_size=0):
        epoch = build_trainer(name, case, DEVICE.type).run_epoch
        if name == GFSBENCH:
            epoch = capture_epoch(epoch, DEVICE)
        epoch()
        release_memory()
        cost = time_function(epoch, min_seconds=0.25), get_reserved_memory(DEVICE) / 1e9
    del epoch
    gc.collect()
    release_memory()
    return cost


def start_warm_pools(names: list[str], cases: list[Case], precision: str) -> Pools:
    """Start a process for each library and graph, and compile in all of them concurrently."""
    pools = {(name, case.graph): create_process_pool() for name in names for case in cases}
    first_calls = [
        pools[name, case.graph].submit(measure_epoch, name, case, precision)
        for name in names
        for case in cases
    ]
    wait(first_calls)
    return pools


def measure_epochs(pools: Pools, cases: list[Case], precision: str) -> list[dict[str, object]]:
    rows = []
    for case in cases:
        times, memory = {}, {}
        for (name, graph), pool in pools.items():
            if graph == case.graph:
                epoch_seconds, memory[name] = pool.submit(
                    measure_epoch, name, case, precision
                ).result()
                times[name] = 1000 * epoch_seconds
        rows.append(_build_row(case, "epoch, ms", times))
        if case.model != "gcn":
            rows.append(_build_row(case, "memory, GB", memory))
    return rows


def run_peer_script(name: str, case: Case, precision: str, epoch_count: int) -> None:
    """Train the splits sequentially, as a typical PyG script does."""
    with configure_runtime(torch.get_num_threads(), precision, layer_size=0):
        for split in range(SPLIT_COUNT):
            epoch = build_trainer(name, case, DEVICE.type, split).run_epoch
            for _ in range(epoch_count):
                epoch()


def time_sweep(name: str, case: Case, precision: str, epoch_count: int) -> float:
    """Return the seconds from the start of a new process to the last split's score."""
    start = time.perf_counter()
    if name == GFSBENCH:
        with tempfile.TemporaryDirectory() as output_directory:
            command = [
                sys.executable,
                "-m",
                "gfsbench",
                "train",
                case.graph,
                "--out",
                output_directory,
            ]
            command += [
                "--model",
                case.model,
                "--hidden",
                str(case.width),
                "--epochs",
                str(epoch_count),
            ]
            command += ["--layers", str(case.layers), "--set", "patience=none"]
            command += ["--device", "cuda:0" if DEVICE.type == "cuda" else "cpu"]
            command += ["--splits", str(SPLIT_COUNT), "--set", f"precision={precision}"]
            subprocess.run(command, check=True, capture_output=True)
    else:
        with create_process_pool() as pool:
            pool.submit(run_peer_script, name, case, precision, epoch_count).result()
    return time.perf_counter() - start


def _build_row(case: Case, measurement: str, values: dict[str, float]) -> dict[str, object]:
    best_peer = min(value for name, value in values.items() if name != GFSBENCH)
    row = {
        "measurement": measurement,
        "graph": case.graph,
        "model": case.model,
        "width": case.width,
        **values,
    }
    row["best peer ÷ gfsbench"] = best_peer / values[GFSBENCH]
    log_row(row)
    return row


def main(
    precision: Annotated[
        str | None, typer.Option(help="float32, or tf32 (a GPU's default).")
    ] = None,
    tiny: Annotated[bool, typer.Option(help="One small case, and no compiled peer.")] = (
        DEVICE.type == "cpu"
    ),
) -> None:
    """Print the measurements. Memory is torch's reserved GPU memory."""
    if precision not in {None, "float32", "tf32"}:
        raise typer.BadParameter(f"--precision must be float32 or tf32, got {precision!r}")
    resolved_precision = resolve_precision(precision, DEVICE)
    if tiny:
        names, epoch_count = [GFSBENCH, "pyg"], 5
        epoch_cases = sweep_cases = [Case("texas", "gat", False, 16)]
    else:
        names, epoch_count, epoch_cases = LIBRARIES, 1000, EPOCH_CASES
        sweep_cases = [Case(graph, "gcn", False) for graph in ("texas", "cora", "minesweeper")]

    rows = measure_epochs(
        start_warm_pools(names, epoch_cases, resolved_precision), epoch_cases, resolved_precision
    )
    for case in sweep_cases:
        times = {name: time_sweep(name, case, resolved_precision, epoch_count) for name in names}
        rows.append(_build_row(case, f"{SPLIT_COUNT} splits of {epoch_count} epochs, s", times))
    print(f"{get_device_name(DEVICE)}, torch {torch.__version__}, {resolved_precision}\n")
    print_table(rows)


if __name__ == "__main__":
    typer.run(main)
