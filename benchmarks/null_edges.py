"""Count the false `gain` verdicts of `compare` on generated tables with uniformly random edges.

    python -m benchmarks.null_edges [--minutes N] [--csv FILE]

The positive controls have edges that join similar labels. A search that does not reach the networks
is extended by the same budget, whatever its verdict. Rows that the CSV file already has are
skipped. The exit status is 1 if more than `MAX_FALSE_GAINS` tables with random edges give `gain`,
or if a control does not.
"""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path
from typing import get_args

import pandas as pd

import gfsbench
from benchmarks.generated_tables import (
    Signal,
    TableSpec,
    TaskName,
    generate_homophilous_edges,
    generate_random_edges,
    generate_table,
    write_graph,
)

MAX_FALSE_GAINS = 2
NULL_TABLE_COUNT = 40
MAX_EXTENSIONS = 3
CONTROL_TABLES = (
    TableSpec(200, 5, "product", "multiclass"),
    TableSpec(400, 3, "category_slope", "multiclass", category_count=6),
    TableSpec(600, 20, "product", "binary"),
    TableSpec(1000, 10, "waves", "regression"),
)


def list_null_tables() -> list[TableSpec]:
    """Return tables that cycle through the values of each parameter, with coprime periods."""
    parameters = zip(
        itertools.cycle([80, 150, 250, 400, 600, 1000, 1500]),
        itertools.cycle([2, 1, 3, 2, 5, 10, 2, 4, 30, 3, 100]),
        itertools.cycle(get_args(Signal)),
        itertools.cycle(get_args(TaskName)),
        itertools.cycle([3, 6, 12, 20]),
        range(NULL_TABLE_COUNT),
    )
    specs = []
    for row_count, column_count, signal, task, category_count, seed in parameters:
        min_column_count = 2 if signal in {"product", "category_slope"} else 1
        specs.append(
            TableSpec(
                row_count,
                max(column_count, min_column_count),
                signal,
                task,
                category_count if signal.startswith("category") else 0,
                seed,
            )
        )
    return specs


def run_comparison(
    spec: TableSpec, edge_kind: str, minutes: float, directory: Path
) -> dict[str, object]:
    """Return the verdict of `compare` on one graph, and the size that its search reached."""
    table = generate_table(spec)
    is_random = edge_kind == "random"
    edges = generate_random_edges(spec) if is_random else generate_homophilous_edges(table["label"])
    graph = write_graph(directory / f"{edge_kind}-{spec.name}", spec, table, edges)
    for attempt in itertools.count():
        # A changed budget resumes the search from the stored runs.
        budget = minutes + attempt / 1000
        result = gfsbench.compare(
            graph, minutes=budget, out=directory / "out", device="cpu", jobs=1
        )
        if result.skipped.get("sage") != "time_budget" or attempt == MAX_EXTENSIONS:
            break
    assert result.graph is not None
    return spec._asdict() | {
        "edges": edge_kind,
        "minutes": minutes * (1 + attempt),
        "splits": len(result.selections),
        "models": len(result.models),
        "trials": result.models["trials"].sum(),
        "failed": result.failed,
        "with_graph": result.score_with_graph,
        "without_graph": result.score_without_graph,
        "low": result.graph.low,
        "high": result.graph.high,
        "verdict": result.graph.outcome,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=0.5)
    parser.add_argument("--csv", type=Path, default=Path(__file__).with_suffix(".csv"))
    options = parser.parse_args()
    rows = pd.read_csv(options.csv).to_dict("records") if options.csv.exists() else []
    finished = {(row["edges"], *map(row.get, TableSpec._fields)) for row in rows}
    graphs = [("homophilous", spec) for spec in CONTROL_TABLES]
    graphs += [("random", spec) for spec in list_null_tables()]
    with tempfile.TemporaryDirectory() as directory:
        for edge_kind, spec in graphs:
            if (edge_kind, *spec) not in finished:
                rows.append(run_comparison(spec, edge_kind, options.minutes, Path(directory)))
                pd.DataFrame(rows).round(2).to_csv(options.csv, index=False)
    results = pd.DataFrame(rows)
    print(pd.crosstab(results["edges"], results["verdict"]))
    is_gain, is_random = results["verdict"] == "gain", results["edges"] == "random"
    sys.exit(int(is_gain[is_random].sum() > MAX_FALSE_GAINS or not is_gain[~is_random].all()))


if __name__ == "__main__":
    main()
