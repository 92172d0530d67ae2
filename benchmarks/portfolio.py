"""Score the configurations from which `compare`'s portfolio was chosen, on validation nodes only.

    python -m benchmarks.portfolio BITCOIN_DIRECTORY OUTPUT_DIRECTORY [--csv FILE]

Prints each configuration's validation score minus that of the graph's best, and its seconds. Then
it adds configurations greedily, by the ensemble's cross-validated score. Stored runs are reused.
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

import gfsbench
from benchmarks.real_graphs import PORTFOLIO_GRAPHS, read_graph
from gfsbench.results.store import Store
from gfsbench.workflows.compare.ensemble import fit_ensemble

_NETWORK = {"hidden": 64, "layers": 3, "lr": 0.01, "weight_decay": 0.0, "patience": 50}
_NETWORK |= {"dropout": 0.5, "epochs": 300}
_DEEP = _NETWORK | {"layers": 8, "dropout": 0.2}
_TREES = {"model": "gbdt-nfa", "label_input": True}
_TWO_HOP_TREES = {"nfa_hops": 2, "components": 32, "best_round_by": "loss"}
_TWO_HOP_TREES |= {"column_share": 0.3, "leaves": 7}
CONFIGURATIONS: dict[str, dict[str, Any]] = {
    "mlp": _NETWORK | {"model": "mlp"},
    "sage": _NETWORK | {"model": "sage"},
    "sage dropout=0.2": _NETWORK | {"model": "sage", "dropout": 0.2},
    "gcn": _NETWORK | {"model": "gcn"},
    "strong-sage layers=8": _DEEP | {"model": "strong-sage"},
    "strong-gcn layers=8": _DEEP | {"model": "strong-gcn"},
    "sign": _NETWORK | {"model": "sign", "layers": 2},
    "label-prop": {"model": "label-prop"},
    "correct-smooth": _NETWORK | {"model": "correct-smooth"},
    "gbdt": {"model": "gbdt"},
    "gbdt-nfa column_share=0.3": {"model": "gbdt-nfa", "column_share": 0.3},
    "gbdt-nfa labels column_share=0.1": _TREES | {"column_share": 0.1},
    "gbdt-nfa labels column_share=0.3": _TREES | {"column_share": 0.3},
    "gbdt-nfa labels column_share=0.3 leaves=7": _TREES | {"column_share": 0.3, "leaves": 7},
    "gbdt-nfa labels nfa_hops=2": _TREES | _TWO_HOP_TREES,
    "kernel": {"model": "kernel"},
    "kernel-nfa labels": {"model": "kernel-nfa", "label_input": True},
    "sage labels": _NETWORK | {"model": "sage", "dropout": 0.2, "label_input": True},
    "gcn labels": _NETWORK | {"model": "gcn", "layers": 2, "label_input": True},
    "sign labels": _NETWORK | {"model": "sign", "layers": 2, "dropout": 0.2, "label_input": True},
}
SPLIT_COUNT = 2


def train_configurations(datasets: dict[str, str], names: list[str], out: Path) -> pd.DataFrame:
    """Return one row for each graph, configuration and split, after training the missing runs."""
    tables = []
    for graph, dataset in datasets.items():
        for name in names:
            suite = {"name": graph, "splits": SPLIT_COUNT, "store_predictions": True}
            suite["defaults"] = CONFIGURATIONS[name] | {"dataset": dataset}
            runs = gfsbench.sweep(suite, out=out, jobs=SPLIT_COUNT)
            runs = runs[["split", "metric", "val", "seconds", "fit_id"]]
            tables.append(runs.assign(graph=graph, configuration=name))
    return pd.concat(tables, ignore_index=True)


def select_portfolio(runs: pd.DataFrame, datasets: dict[str, str], out: Path, size: int) -> None:
    """Print the configurations that raise the mean ensemble score most, one at a time."""
    loaded = {graph: gfsbench.load_dataset(dataset) for graph, dataset in datasets.items()}

    def score_portfolio(names: list[str]) -> float:
        scores = []
        for (graph, split), rows in runs[runs["configuration"].isin(names)].groupby(
            ["graph", "split"]
        ):
            outputs = list(map(Store(out / graph).read_held_out_outputs, rows["fit_id"]))
            scores.append(fit_ensemble(loaded[graph], split, rows["metric"].iloc[0], outputs).val)
        return sum(scores) / len(scores)

    portfolio: list[str] = []
    for _ in range(size):
        remaining = sorted(set(runs["configuration"]) - set(portfolio))
        scores = pd.Series({name: score_portfolio([*portfolio, name]) for name in remaining})
        portfolio.append(scores.idxmax())
        print(f"{scores.max():.2f} with {portfolio[-1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bitcoin_directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--only", nargs="+", default=list(CONFIGURATIONS), metavar="NAME")
    parser.add_argument("--graphs", nargs="+", default=PORTFOLIO_GRAPHS, choices=PORTFOLIO_GRAPHS)
    parser.add_argument("--size", type=int, default=4, help="The number of greedy steps.")
    parser.add_argument("--csv", type=Path)
    arguments = parser.parse_args()
    out = arguments.output_directory
    datasets = {
        name: str(read_graph(name, arguments.bitcoin_directory).write(out / "graphs" / name))
        for name in arguments.graphs
    }
    runs = train_configurations(datasets, arguments.only, out)
    means = runs.groupby(["configuration", "graph"])[["val", "seconds"]].mean().unstack()
    print((means["val"] - means["val"].max()).round(1).to_string())
    print(means["seconds"].round(1).to_string())
    if arguments.csv:
        runs.drop(columns="fit_id").round(3).to_csv(arguments.csv, index=False)
    select_portfolio(runs, datasets, out, arguments.size)


if __name__ == "__main__":
    main()
