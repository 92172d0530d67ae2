"""Write the fixtures of one release into the working directory.

Run it once per release, with that release on PYTHONPATH. Never regenerate stored fixtures.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from torch import nn

import gfsbench

PLUGIN_SOURCE = """from torch import nn

import gfsbench


class Layer(gfsbench.Block):
    def __init__(self, width, heads, dropout):
        super().__init__(width, heads, dropout)
        self.linear = nn.Linear(width, width)

    def forward(self, x, hop):
        return self.linear(hop.sum(x)).relu()


class Network(nn.Module):
    def __init__(self, in_channels, out_channels, hidden, scale: float = 1.0):
        super().__init__()
        self.scale = scale
        self.encoder = nn.Linear(in_channels, hidden)
        self.classifier = nn.Linear(hidden, out_channels)

    def forward(self, x, edge_index):
        h = self.encoder(x).relu()
        h = h.index_add(0, edge_index[1], self.scale * h[edge_index[0]])
        return self.classifier(h)
"""
SEARCH_SUITE = """splits: 2
seeds: 2
defaults: {dataset: synthetic, nodes: 120, features: 9, hidden: 8, layers: 1, epochs: 8}
grid: {model: gcn, selector: [none, tfi]}
search:
  lr: [0.01, 0.1]
overrides:
  - where: {selector: tfi}
    set: {ratio: auto}
"""
TABLE_SUITE = """splits: 2
defaults: {dataset: shop, hidden: 8, layers: 1, epochs: 8, lr: 0.05, dropout: 0.2}
grid: {model: [sage, mlp, gbdt]}
"""
NEURAL_SETTINGS = {"hidden": 8, "epochs": 12, "lr": 0.05}
RESIDUAL_SETTINGS = {**NEURAL_SETTINGS, "layers": 1}
GFS_SETTINGS = {**RESIDUAL_SETTINGS, "selector": "tfi", "ratio": 0.5}
MODELS = {
    **{name: (name, RESIDUAL_SETTINGS) for name in ("mlp", "gcn", "gat", "sage", "gt")},
    **{name: (name, RESIDUAL_SETTINGS) for name in ("sgc", "appnp", "acmgcn", "fagcn")},
    **{f"{name}-tfi": (name, GFS_SETTINGS) for name in ("gcn", "gat", "sage")},
    **{
        f"gcn-{gate}": ("gcn", {**RESIDUAL_SETTINGS, "selector": gate}) for gate in ("soft", "hard")
    },
    **{
        name: (name, NEURAL_SETTINGS)
        for name in ("classic-mlp", "classic-gcn", "classic-gat", "h2gcn")
    },
    **{name: (name, NEURAL_SETTINGS) for name in ("goal", "simga", "hog-gcn", "bm-gcn", "lg-gnn")},
    **{
        f"strong-{name}": (f"strong-{name}", {**NEURAL_SETTINGS, "layers": 2})
        for name in ("gcn", "sage", "gat")
    },
    "ordered-gnn": ("ordered-gnn", {**NEURAL_SETTINGS, "layers": 2}),
    "gbdt": ("gbdt", {"epochs": 6}),
    "gbdt-nfa": ("gbdt-nfa", {"epochs": 6}),
    "label-prop": ("label-prop", {}),
    "correct-smooth": ("correct-smooth", RESIDUAL_SETTINGS),
    "sage-regression": ("sage", {**RESIDUAL_SETTINGS, "dataset": "spend"}),
    "gbdt-regression": ("gbdt", {"epochs": 6, "dataset": "spend"}),
    "gcn-synthetic": ("gcn", {**GFS_SETTINGS, "dataset": "synthetic", "nodes": 120, "features": 9}),
    "plugin-layer": ("stored_plugins:Layer", RESIDUAL_SETTINGS),
    "plugin-network": ("stored_plugins:Network", {**NEURAL_SETTINGS, "scale": 0.25}),
}


class Pickled(gfsbench.Block):
    def __init__(self, width, heads, dropout):
        super().__init__(width, heads, dropout)
        self.linear = nn.Linear(width, width)

    def forward(self, x, hop):
        return self.linear(hop.sum(x) + x[: hop.targets]).relu()


def write_graph(directory, node_count, seed, target):
    """Write a table with a numeric, a categorical, a percent and a date column."""
    rng = np.random.RandomState(seed)
    node_table = pd.DataFrame({"id": [f"c{index}" for index in range(node_count)]})
    node_table["visits"] = rng.poisson(6, node_count)
    node_table["income"] = pd.Series(rng.lognormal(10, 0.4, node_count).round(-2), dtype="Int64")
    node_table.loc[rng.random_sample(node_count) < 0.05, "income"] = None
    node_table["region"] = rng.choice(["north", "south", "west"], node_count)
    discounts = rng.randint(0, 40, node_count)
    node_table["discount"] = [f"{discount}%" for discount in discounts]
    days = rng.randint(0, 900, node_count)
    node_table["joined"] = (np.datetime64("2021-01-01") + days).astype(str)
    signal = (node_table["visits"] - 6) / 2 + (discounts - 20) / 10 + (days - 450) / 300
    signal += (node_table["region"] == "west") + rng.normal(size=node_count)
    if target == "class":
        node_table["label"] = np.where(signal > 0.5, "leaves", "stays")
    elif target == "number":
        node_table["label"] = (100 + 10 * signal).round(2)
    pairs = np.sort(rng.randint(node_count, size=(2 * node_count, 2)), axis=1)
    pairs = np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)
    edges = pd.DataFrame(node_table["id"].to_numpy()[pairs], columns=["source", "target"])
    directory.mkdir()
    node_table.to_csv(directory / "nodes.csv", index=False)
    edges.to_csv(directory / "edges.csv", index=False)


def write_models():
    """Save each model, with `new-graph.csv` if it can predict on another graph."""
    results_directory = tempfile.mkdtemp()
    for name, (model, settings) in MODELS.items():
        settings = {"dataset": "shop", "splits": 1, **settings}
        directory = Path("models", name)
        gfsbench.predict(model=model, save=directory, out=results_directory, **settings)
        if settings["dataset"] == "synthetic":
            continue
        try:
            predictions = gfsbench.load_model(directory).predict("next-month")
        except gfsbench.InputError as error:
            print(name, error, file=sys.stderr)
        else:
            predictions.to_csv(directory / "new-graph.csv", index=False, float_format="%.6f")


def write_results():
    """Run the suites and the pickled plug-in, and store what `report` returns for each."""
    for name, suite in {"search": SEARCH_SUITE, "table": TABLE_SUITE}.items():
        Path(f"{name}.yaml").write_text(suite)
        gfsbench.sweep(f"{name}.yaml", jobs=1)
    gfsbench.train(
        "synthetic", Pickled, nodes=120, features=9, splits=2, jobs=1, **RESIDUAL_SETTINGS
    )
    for name in ("search", "table", "train"):
        gfsbench.report(f"results/{name}").to_csv(f"report-{name}.csv", index=False)


if __name__ == "__main__":
    os.environ["GFSBENCH_DATA"] = tempfile.mkdtemp()
    Path("stored_plugins.py").write_text(PLUGIN_SOURCE)
    write_graph(Path("shop"), 120, seed=0, target="class")
    write_graph(Path("spend"), 120, seed=0, target="number")
    write_graph(Path("next-month"), 30, seed=1, target=None)
    write_results()
    write_models()
