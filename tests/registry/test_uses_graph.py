from dataclasses import replace
from pathlib import Path

import pytest
import torch
from scipy import sparse

from gfsbench import registry
from gfsbench.config.settings import make_settings
from gfsbench.estimators.fit import fit
from gfsbench.loaders.graph_data import GraphData
from tests.graphs import make_hub_dataset

PLUGINS = """
from torch import nn
import gfsbench

class Tabular(nn.Linear):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, out_channels)

class Relational(Tabular):
    def forward(self, x, edge_index): ...

def build(in_channels, out_channels, relational=False):
    return (Relational if relational else Tabular)(in_channels, out_channels)

class Pointwise(gfsbench.Block):
    steps = 0

class OneHop(gfsbench.Block): ...
"""


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("Tabular", {}, False),
        ("Relational", {}, True),
        ("build", {"relational": False}, False),
        ("build", {"relational": True}, True),
        ("Pointwise", {}, False),
        ("OneHop", {}, True),
    ],
)
def test_plugin_uses_graph_if_forward_takes_edges(name, values, expected, monkeypatch):
    Path("graph_use.py").write_text(PLUGINS)
    monkeypatch.syspath_prepend(Path.cwd())
    assert registry.is_graph_model(f"graph_use:{name}", values) is expected


@pytest.mark.parametrize("model", ["mlp", "classic-mlp", "gbdt", "gbdt-nfa", "gcn", "label-prop"])
def test_uses_graph_matches_dependence_on_edges(model):
    dataset = make_hub_dataset(node_count=120)
    other_edges = sparse.csr_array(dataset.adjacency.toarray()[::-1, ::-1])
    settings = make_settings({"dataset": "g", "model": model, "epochs": 3, "hidden": 8})
    first, second = (
        fit(GraphData(graph, torch.device("cpu")), settings, 0).history.train_losses
        for graph in (dataset, replace(dataset, adjacency=other_edges))
    )
    assert registry.get_model_spec(model).uses_graph is (first != second)
