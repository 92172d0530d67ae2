"""Runs the suite `demo` and prints its verdicts. `make demo` calls this script."""

import gfsbench

GRAPHS = {
    "synthetic-parity": "designed to favour GFS. Aggregation destroys the signal of three features",
    "synthetic": "designed so that a plain GCN can use every informative feature",
}
MODELS = {"none": "GCN", "tfi": "GCN with GFS", "random": "GCN, random feature partition"}

gfsbench.sweep("demo")
cells = gfsbench.report("results/demo").set_index(["dataset", "selector"])

print("\nDoes GFS help? It sends some features through a GCN, and the others through an MLP.")
print("Both graphs are synthetic: they illustrate verdicts, and are no evidence about real data.")
for graph, design in GRAPHS.items():
    print(f"\n{graph}: {design}")
    print(f"  {'':31}  {'Test accuracy':>13}  Verdict against GCN")
    for selector, model in MODELS.items():
        cell = cells.loc[graph, selector]
        line = f"  {model:31}  {cell.test_mean:7.1f} ± {cell.test_std:3.1f}"
        if selector != "none":
            line += f"  {cell.verdict:9}  {cell.delta:+5.1f} points"
            line += f" ({cell.delta_low:+.1f} to {cell.delta_high:+.1f})"
        print(line)
print(f"\nScores are in percent, over {cells.splits.max()} splits of the nodes.")
print("A difference is a gain or a loss only if its confidence interval (in brackets) excludes 0.")
print("The full report: .venv/bin/gfsbench report results/demo")
