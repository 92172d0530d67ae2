"""Select the default hyperparameters, and compare them with the GFS paper's on held-out graphs.

    python -m benchmarks.defaults choose   # every candidate, on five graphs
    python -m benchmarks.defaults paper    # the paper's settings, on five others
    python -m benchmarks.defaults check    # the chosen candidate, on those five
    python -m benchmarks.defaults summary

Only validation scores are stored. Each fit runs on one thread, and its seconds are CPU time.
A fit that defaults.csv already holds is not run again.
"""

import argparse
import itertools
import time
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from gfsbench.config.settings import make_settings
from gfsbench.data.load import load_dataset
from gfsbench.estimators.fit import fit
from gfsbench.loaders.graph_data import GraphData

CSV_PATH = Path(__file__).with_suffix(".csv")
KEYS = ["hidden", "layers", "lr", "dropout", "weight_decay", "epochs", "patience"]
PAPER_SETTINGS = dict(zip(KEYS, (512, 2, 3e-5, 0.2, 0.0, 1000, 1000), strict=True))
MODELS = ("gcn", "sage")
# The split count of each graph. Small graphs get more, because their scores are noisy.
SELECTION_GRAPHS = {
    "wisconsin": 4,
    "chameleon-filtered": 2,
    "cora": 1,
    "actor": 1,
    "minesweeper": 1,
}
HELD_OUT_GRAPHS = {"texas": 4, "cornell": 4, "squirrel-filtered": 1, "citeseer": 1, "tolokers": 1}
GCN_ONLY = {"squirrel-filtered", "citeseer", "tolokers"}  # the paper's settings take minutes there
TIE_TOLERANCE = 0.1  # points


def list_candidates() -> list[dict[str, Any]]:
    shapes = [(64, 2), (64, 3), (128, 2)]
    rates = [1e-3, 3e-3, 1e-2]
    regularisers = [(0.2, 0.0), (0.5, 0.0), (0.5, 0.1)]
    return [
        dict(zip(KEYS, (*shape, lr, *regulariser, 500, 100), strict=True))
        for shape, lr, regulariser in itertools.product(shapes, rates, regularisers)
    ]


def read_table() -> pd.DataFrame:
    columns = ["dataset", "model", "split", *KEYS, "val", "best_epoch", "seconds"]
    return pd.read_csv(CSV_PATH) if CSV_PATH.exists() else pd.DataFrame(columns=columns)


def train_candidates(split_counts: dict[str, int], candidates: list[dict[str, Any]]) -> None:
    completed_runs = set(read_table()[["dataset", "model", "split", *KEYS]].itertuples(index=False))
    for name, split_count in split_counts.items():
        data = GraphData(load_dataset(name), torch.device("cpu"))
        models = MODELS[:1] if name in GCN_ONLY else MODELS
        for model, candidate in itertools.product(models, candidates):
            settings = make_settings({"dataset": name, "model": model} | candidate)
            for split in range(split_count):
                row = {"dataset": name, "model": model, "split": split} | candidate
                if tuple(row.values()) in completed_runs:
                    continue
                fit(data, settings.model_copy(update={"epochs": 1}), split)  # loads the kernels
                start = time.process_time()
                scores = fit(data, settings, split)
                seconds = round(time.process_time() - start, 2)
                row |= {"val": scores.val, "best_epoch": scores.best_epoch, "seconds": seconds}
                pd.DataFrame([row]).to_csv(
                    CSV_PATH, mode="a", header=not CSV_PATH.exists(), index=False
                )


def compute_cell_means(split_counts: dict[str, int]) -> pd.DataFrame:
    rows = read_table()
    rows = rows[rows["dataset"].isin(split_counts)]
    return rows.groupby([*KEYS, "dataset", "model"])[["val", "seconds"]].mean()


def rank_candidates() -> pd.DataFrame:
    """Return the candidates by their mean validation score over the cells, best first."""
    means = compute_cell_means(SELECTION_GRAPHS).groupby(KEYS).mean()
    return means.sort_values("val", ascending=False)


def select_defaults() -> dict[str, Any]:
    """Return the fastest candidate without weight decay among those that tie with the best.

    A decay that suits AdamW would ruin a run whose user sets `optimizer: adam`.
    """
    table = rank_candidates().reset_index()
    tied = table[
        (table["val"] >= table["val"].max() - TIE_TOLERANCE) & (table["weight_decay"] == 0)
    ]
    return tied.sort_values("seconds")[KEYS].to_dict("records")[0]


def print_summary() -> None:
    print(rank_candidates().round(2).to_string(), end="\n\n")
    cells = compute_cell_means(HELD_OUT_GRAPHS)
    paper, defaults = (
        cells.loc[tuple(PAPER_SETTINGS.values())],
        cells.loc[tuple(select_defaults().values())],
    )
    table = pd.DataFrame({"paper's val": paper["val"], "default val": defaults["val"]})
    table["speedup"] = paper["seconds"] / defaults["seconds"]
    print(table.round(1).to_string(), end="\n\n")
    print(table.mean().round(1).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("step", choices=["choose", "paper", "check", "summary"])
    match parser.parse_args().step:
        case "choose":
            train_candidates(SELECTION_GRAPHS, list_candidates())
        case "paper":
            train_candidates(HELD_OUT_GRAPHS, [PAPER_SETTINGS])
        case "check":
            train_candidates(HELD_OUT_GRAPHS, [select_defaults()])
        case "summary":
            print_summary()


if __name__ == "__main__":
    main()
