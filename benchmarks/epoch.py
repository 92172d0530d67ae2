"""Epoch time (training and evaluation), against the fastest peer and the matmul lower bound.

Each peer is timed once after a warm-up. The fastest then alternates with gfsbench, in separate
processes, and the medians are compared. The peer's screening time is used if it is lower.
"""

import contextlib
import itertools
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated, Any
from unittest import mock

import pandas as pd
import torch
import typer

from benchmarks.cases import (
    GFSBENCH,
    GNN_MODELS,
    Case,
    build_trainer,
    create_process_pool,
    load_graph,
    log_row,
    measure_matmul_seconds,
    print_table,
    time_function,
)
from benchmarks.gpu import capture_epoch
from benchmarks.peers import PEERS, is_unsupported
from gfsbench.ops.cpu import dense as dense_cpu
from gfsbench.ops.cpu import processor
from gfsbench.ops.device import configure_runtime

GRAPHS = ["cora", "minesweeper", "tolokers", "roman-empire-size", "history-size"]
_ROUND_COUNT = 3
_process_state: dict[str, Any] = {}  # per process: the epoch function being timed


def _prepare_gfsbench(case: Case, device: str) -> float:
    """Warm up the epoch, and return its lower bound: dense FLOPs at the best matmul rate."""
    from torch.utils.flop_counter import FlopCounterMode

    if "threads" not in _process_state:
        _process_state["threads"] = contextlib.ExitStack()
        _process_state["threads"].enter_context(
            configure_runtime(torch.get_num_threads(), "float32", layer_size=0)
        )
    _process_state.pop("epoch", None)
    epoch = build_trainer(GFSBENCH, case, device).run_epoch
    epoch()
    with (
        mock.patch.object(processor, "USES_ONEDNN", False),
        FlopCounterMode(display=False) as flop_counter,
    ):
        epoch()
    _process_state["epoch"] = capture_epoch(epoch, torch.device(device))
    time_function(_process_state["epoch"])

    x, weight = torch.randn(4096, 512, device=device), torch.randn(512, 512, device=device)
    products = (lambda: x @ weight, lambda: dense_cpu.onednn_linear(x, weight))[: 1 + x.is_cpu]
    flop_rate = 2 * x.numel() * 512 / min(time_function(product, 0.05) for product in products * 2)
    return flop_counter.get_total_flops() / flop_rate


def _prepare_fastest_peer(case: Case, device: str, names: list[str]) -> dict[str, float]:
    _process_state.clear()
    times: dict[str, float] = {}
    for name in names:
        if is_unsupported(name, load_graph(case.graph), case.settings, device):
            continue
        epoch = build_trainer(name, case, device).run_epoch
        times[name] = time_function(epoch)  # the first epoch compiles
        if name.endswith("compile") or times[name] < 1.5 * min(times.values()):
            times[name] = time_function(epoch)
        if times[name] == min(times.values()):
            _process_state["epoch"] = epoch
        del epoch
    return times


def _time_epoch() -> float:
    time.sleep(0.05)  # the other process's threads spin for a moment before they sleep
    return time_function(_process_state["epoch"])


def _time_matmuls() -> float:
    return measure_matmul_seconds(_process_state["epoch"])


def measure_case(
    case: Case,
    device: str,
    gfsbench_pool: ProcessPoolExecutor,
    peer_pool: ProcessPoolExecutor,
    names: Sequence[str] = PEERS,
) -> dict:
    """Return the epoch seconds of gfsbench, of the fastest peer in `names`, and the lower bound."""
    # If a peer's epoch takes ten seconds, the full protocol takes an hour per graph.
    is_large = device == "cpu" and load_graph(case.graph).features.shape[0] * case.width > 2e7
    names, round_count = (["dgl", "pyg"], 1) if is_large else (list(names), _ROUND_COUNT)
    screening_times = peer_pool.submit(_prepare_fastest_peer, case, device, names).result()
    floor = gfsbench_pool.submit(_prepare_gfsbench, case, device).result()
    rounds = [
        [pool.submit(_time_epoch).result() for pool in (gfsbench_pool, peer_pool)]
        for _ in range(round_count)
    ]
    gfsbench_time, peer_time = map(statistics.median, zip(*rounds, strict=True))
    peer = min(screening_times, key=screening_times.__getitem__)
    times = {
        "peer_s": min(peer_time, screening_times[peer]),
        "gfsbench_s": gfsbench_time,
        "floor_s": floor,
        "matmul_s": gfsbench_pool.submit(_time_matmuls).result() if device == "cpu" else None,
    }
    return case._asdict() | {"peer": peer} | times | screening_times


def print_summary(table: pd.DataFrame) -> None:
    table = table.assign(
        ratio=table.peer_s / table.gfsbench_s, overhead=table.gfsbench_s / table.floor_s
    )
    for width, cases in table.groupby("width", sort=False):
        print(f"Width {width}: geometric mean {statistics.geometric_mean(cases.ratio):.2f}×\n")
        rows = [
            {"graph": f"{graph}{' +GFS' if gfs else ''}"}
            | {row.model: f"{row.ratio:.1f} ({row.overhead:.1f})" for row in group.itertuples()}
            for (graph, gfs), group in cases.groupby(["graph", "gfs"], sort=False)
        ]
        print_table(rows)


def main(
    graph: list[str] = GRAPHS,
    model: list[str] = list(GNN_MODELS),  # noqa: B006
    width: list[int] = [512, 64],  # noqa: B006
    device: str = "cuda" if torch.cuda.is_available() else "cpu",
    csv: Annotated[Path | None, typer.Option(help="Also write the timings to this file.")] = None,
) -> None:
    """Print gfsbench's speedup over the peer, and in brackets its time over the lower bound."""
    rows = []
    for size in width:
        with (
            create_process_pool() as gfsbench_pool,
            create_process_pool() as peer_pool,
        ):  # new processes compile for each width
            for name, gfs, backbone in itertools.product(graph, (False, True), model):
                rows.append(
                    measure_case(Case(name, backbone, gfs, size), device, gfsbench_pool, peer_pool)
                )
                log_row(rows[-1])
    if csv:
        pd.DataFrame(rows).to_csv(csv, index=False, float_format="%.4g")
    print_summary(pd.DataFrame(rows))


if __name__ == "__main__":
    typer.run(main)
