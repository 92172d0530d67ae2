"""Epoch time against DGL and PyG on seeded random shapes, in under ten minutes."""

import statistics
from importlib import metadata
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import torch
import typer

from benchmarks.cases import GNN_MODELS, Case, create_process_pool, log_row, print_table
from benchmarks.epoch import measure_case
from gfsbench.ops.cpu import processor
from gfsbench.ops.device import get_device_name
from gfsbench.registry import MODELS

GRAPHS = (
    "texas",
    "wisconsin",
    "chameleon-filtered",
    "squirrel-filtered",
    "cora",
    "actor",
    "minesweeper",
    "tolokers",
)
WIDTHS = (48, 64, 96, 128, 160, 192, 256, 320)
DEPTHS = (2, 3, 3, 3, 4, 4, 5, 5)
WITH_GFS = (False, True) * 4
# The cases with the least speed-up beyond the smallest graphs. A strong backbone has its own depth.
HARD_CASES = [Case("minesweeper", "gcn", False, 160, 4)] + [
    Case(graph, model, False, width, MODELS[model].paper_defaults["layers"])
    for graph, width in (("cora", 128), ("minesweeper", 64))
    for model in ("strong-gcn", "strong-sage", "strong-gat")
]


def draw_cases(seed: int, round_count: int) -> list[Case]:
    """Return the cases. Each round has every graph, backbone and width once, paired at random."""
    rng = np.random.default_rng(seed)
    cases = []
    for _ in range(round_count):
        choices = (GRAPHS, GNN_MODELS, WITH_GFS, WIDTHS, DEPTHS)
        shuffled = [rng.permutation(values).tolist() for values in choices]
        cases += [Case(*values) for values in zip(*shuffled, strict=True)]
    return sorted(cases, key=lambda case: GRAPHS.index(case.graph))


def main(
    seed: int = 0,
    rounds: Annotated[int, typer.Option(help="Rounds of eight cases.")] = 3,
    hard: Annotated[bool, typer.Option(help="Time HARD_CASES instead.")] = False,
    device: str = "cuda" if torch.cuda.is_available() else "cpu",
    csv: Annotated[Path | None, typer.Option(help="Also write the timings to this file.")] = None,
) -> None:
    """Print gfsbench's speedup over the faster peer, and the speedup at the matmul lower bound."""
    print(f"Processor: {processor.get_description()}, {torch.get_num_threads()} threads")
    print(f"Device: {get_device_name(torch.device(device))}")
    libraries = ("torch", "numba", "dgl", "torch_geometric")
    print(*(f"{name} {metadata.version(name)}" for name in libraries), sep=", ", end="\n\n")

    rows = []
    with create_process_pool() as gfsbench_pool, create_process_pool() as peer_pool:
        for case in HARD_CASES if hard else draw_cases(seed, rounds):
            rows.append(measure_case(case, device, gfsbench_pool, peer_pool, names=["dgl", "pyg"]))
            log_row(rows[-1])
    table = pd.DataFrame(rows)
    if csv:
        table.to_csv(csv, index=False, float_format="%.4g")

    ratios = table.peer_s / table.gfsbench_s
    summary = table[[*Case._fields, "peer"]].assign(
        peer_ms=1000 * table.peer_s,
        gfsbench_ms=1000 * table.gfsbench_s,
        floor_ms=1000 * table.floor_s,
        matmul_ms=1000 * table.matmul_s.astype(float),
        ratio=ratios,
        ratio_at_floor=table.peer_s / table.floor_s,
    )
    print_table(summary.to_dict("records"))
    print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}×, lowest {ratios.min():.2f}×")


if __name__ == "__main__":
    typer.run(main)
