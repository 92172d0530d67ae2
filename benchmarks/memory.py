"""Peak resident memory of two epochs in a new process: against the peers, and at scale."""

import contextlib
import itertools
import resource
import time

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
    print_table,
)
from benchmarks.peers import is_unsupported


def _measure_epochs(name: str, case: Case) -> tuple[float, float]:
    """Return the peak gigabytes, and the seconds of the last epoch."""
    if name != GFSBENCH and is_unsupported(name, load_graph(case.graph), case.settings, "cpu"):
        return float("inf"), float("inf")
    with contextlib.ExitStack() as stack:
        if name == GFSBENCH:
            from gfsbench.ops.device import configure_runtime

            layer_size = len(load_graph(case.graph).labels) * case.width
            stack.enter_context(configure_runtime(torch.get_num_threads(), "float32", layer_size))
        epoch = build_trainer(name, case).run_epoch
        for _ in range(2):
            start = time.perf_counter()
            epoch()
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * 1024 / 1e9, time.perf_counter() - start


def measure_in_subprocess(name: str, case: Case) -> tuple[float, float]:
    with create_process_pool() as pool:
        return pool.submit(_measure_epochs, name, case).result()


def main(
    graph: list[str] = ["tolokers"],  # noqa: B006
    model: list[str] = list(GNN_MODELS),  # noqa: B006
    peers: bool = True,
    scale: bool = True,
) -> None:
    """Compare peak memory with the lower of DGL and PyG. Models at scale are GFS, 3 × 512."""
    rows = []
    for name, backbone in itertools.product(graph, model) if peers else ():
        gfsbench_gb, *peer_gbs = (
            measure_in_subprocess(library, Case(name, backbone, False))[0]
            for library in (GFSBENCH, "dgl", "pyg")
        )
        row = {"graph": name, "model": backbone, "GB": gfsbench_gb, "peer GB": min(peer_gbs)}
        rows.append(row | {"ratio": gfsbench_gb / min(peer_gbs)})
        log_row(rows[-1])
    print_table(rows)
    rows = []
    for backbone in model if scale else ():
        cases = (Case(f"fitness-size{suffix}", backbone, True, layers=3) for suffix in ("/10", ""))
        (tenth_gb, tenth_s), (gb, seconds) = (
            measure_in_subprocess(GFSBENCH, case) for case in cases
        )
        row = {"model": backbone, "GB": gb, "s": seconds}
        rows.append(row | {"GB ÷ tenth size": gb / tenth_gb, "s ÷ tenth size": seconds / tenth_s})
        log_row(rows[-1])
    print_table(rows)


if __name__ == "__main__":
    typer.run(main)
