"""A plug-in network: its signature, its forward contract, and its stored settings."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import gfsbench
from gfsbench import registry
from gfsbench.config.settings import make_settings
from gfsbench.estimators.fit import fit
from gfsbench.experiments.cells import expand_suite
from gfsbench.experiments.suite import make_suite
from gfsbench.loaders.graph_data import GraphData
from gfsbench.plugins import loading
from gfsbench.training.initialization import build_loader, seed_run
from tests.errors import raises_input_error
from tests.graphs import make_hub_dataset
from tests.sweeps import read_runs, write_suite

PLUGIN_SOURCE = '''\
import torch
from torch import nn

class Net(nn.Module):
    """Mixes a node with its neighbours' sum."""

    def __init__(self, in_channels, out_channels, hidden=12, tau=1.0, hops=1, tag="a", lr=2):
        super().__init__()
        self.tau, self.hops = tau, hops
        self.first, self.last = nn.Linear(in_channels, hidden), nn.Linear(hidden, out_channels)

    def forward(self, x, edge_index):
        h = self.first(x)
        for _ in range(self.hops):
            h = h.index_add(0, edge_index[1], h[edge_index[0]], alpha=self.tau)
        return self.last(h.relu())

class Broken(Net):
    def forward(self, x, edge_index):
        return self.first(x) @ self.first.weight.T
'''
SMALL_ARGUMENTS = "synthetic --set nodes=80 --set features=6 --splits 1 --epochs 3"


@pytest.fixture
def plugin_name(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("my_model.py").write_text(PLUGIN_SOURCE)
    loading.add_search_path(Path())
    yield "my_model:Net"
    sys.modules.pop("my_model", None)


@pytest.fixture
def compute_trained_logits():
    """Return a function that fits a network in process, and returns its logits at all nodes."""

    def fit_and_predict(network, dataset=None, **values):
        dataset = dataset or make_hub_dataset()
        settings = {
            "dataset": "g",
            "model": loading.serialize_plugin(network, network),
            "epochs": 1,
            "lr": 0.1,
        }

        @torch.no_grad()
        def export_fn(model):
            network = model.estimator.network
            (batches,) = build_loader(network, model.data).load(np.arange(len(dataset.labels)))
            return network.compute_logits(batches)

        data = GraphData(dataset, torch.device("cpu"), "none")
        return fit(data, make_settings(settings | values), 0, export_fn=export_fn).artifact

    return fit_and_predict


def make_network(forward):
    class Network(nn.Module):
        def __init__(self, in_channels, out_channels, weight=0.0):
            super().__init__()
            self.linear, self.weight = nn.Linear(in_channels, out_channels), weight

        def forward(self, x, edge_index):
            return forward(self, x, edge_index)

    return Network


@pytest.mark.parametrize("class_count", [2, 3])
def test_epoch_with_auxiliary_loss_matches_torch_loop(compute_trained_logits, class_count):
    def forward(module, x, edge_index):
        summed = x.index_add(0, edge_index[1], x[edge_index[0]])
        return module.linear(summed), module.weight * module.linear.weight.square().sum()

    network, dataset = make_network(forward), make_hub_dataset(class_count=class_count)
    x, y = torch.tensor(dataset.features), torch.tensor(dataset.labels)
    summed = x + torch.tensor(dataset.adjacency.toarray()).float() @ x
    nodes = dataset.get_split(0).train
    seed_run(0, 0)
    linear = nn.Linear(x.shape[1], class_count)
    optimizer = torch.optim.AdamW(linear.parameters(), lr=0.1, weight_decay=0)
    loss = nn.functional.cross_entropy(linear(summed)[nodes], y[nodes])
    (loss + 5 * linear.weight.square().sum()).backward()
    optimizer.step()
    expected = linear(summed) if class_count > 2 else linear(summed).diff()

    torch.testing.assert_close(
        compute_trained_logits(network, dataset, weight=5), expected, atol=1e-4, rtol=1e-4
    )
    assert not torch.allclose(compute_trained_logits(network, dataset), expected, atol=1e-2)


@pytest.mark.parametrize(
    ("forward", "code"),
    [
        (lambda module, x, edges: x, "invalid_output_shape"),
        (lambda module, x, edges: (module.linear(x), x), "invalid_auxiliary_loss"),
        (lambda module, x, edges: module.linear(x.mul_(2)), "input_modified_in_place"),
    ],
)
def test_fit_rejects_invalid_forward(compute_trained_logits, forward, code):
    with raises_input_error(code):
        compute_trained_logits(make_network(forward))


def test_fit_trains_lazy_network_without_edges(compute_trained_logits):
    def build(out_channels):
        return nn.Sequential(nn.LazyLinear(out_channels))

    assert not torch.equal(
        compute_trained_logits(build, lr=0.1), compute_trained_logits(build, lr=0.2)
    )


def test_plugin_signature_defines_settings(plugin_name):
    def get_settings(**values):
        (cell,) = expand_suite(
            make_suite({}, {"dataset": "cora", "model": plugin_name} | values), {}
        )
        return cell.fixed

    assert get_settings().method_params == {"tau": 1.0, "hops": 1, "tag": "a", "model_lr": 2}
    assert get_settings().hidden == 12
    with_tfi = get_settings(selector="tfi", ratio=0.5, hops=3, selector_hops=2)
    assert (with_tfi.method_params["hops"], with_tfi.selector_params["hops"]) == (3, 2)
    for values, code, details in [
        ({"layers": 3}, "unused_setting", {}),
        ({"heads": 2}, "unused_setting", {}),
        ({"tua": 1}, "unknown_name", {"suggestion": "tau"}),
        ({"tau": "text"}, "invalid_value", {}),
    ]:
        with raises_input_error(code, **details):
            get_settings(**values)


@pytest.mark.parametrize(
    ("network", "code", "parameter"),
    [
        (lambda in_channels, out_channels, k: None, "missing_default", "k"),
        (lambda width=1: None, "missing_parameter", "out_channels"),
        (nn.Linear(2, 2), "invalid_plugin", None),
    ],
)
def test_registry_rejects_invalid_plugin_signature(network, code, parameter):
    with raises_input_error(code, parameter=parameter):
        registry.get_model_spec(loading.serialize_plugin(network, network))


def test_models_command_lists_plugin_settings(cli, cli_error, plugin_name):
    Path("my_selector.py").write_text("def score(evidence, power=2): ...")
    assert "model_lr" in cli("models my_model.py:Net").out
    assert "power" in cli("models my_selector:score").out
    assert cli_error("models my_model.Net").code == "invalid_plugin_name"


def test_sweep_stores_plugin_settings(cli, plugin_name):
    grid = {"model": [plugin_name, "gcn"], "selector": ["none", "tfi"], "tag": "=1+1"}
    write_suite({"ratio": 0.5}, grid=grid, search={"tau": [-0.5, 0.5]}, splits=1)
    cli("sweep s.yaml")
    runs = read_runs()
    plugin_runs = runs[runs.model == plugin_name]
    assert sorted(plugin_runs.tau) == [-0.5, -0.5, 0.5, 0.5]
    assert set(plugin_runs.tag) == {"'=1+1"}
    assert plugin_runs.parameters.nunique() == 2
    assert runs[runs.model == "gcn"].tau.isna().all()
    cli("sweep s.yaml --only tau=0.5")
    pd.testing.assert_frame_equal(read_runs(), runs)
    replayed = [line.split() for line in cli(f"replay {plugin_runs.index[0]}").out.splitlines()]
    assert ["val", str(plugin_runs.val.iloc[0]), str(plugin_runs.val.iloc[0])] in replayed
    Path("my_model.py").write_text("raise SystemExit('a report ran the code')")
    assert plugin_name in cli("report results").out


def test_trial_reports_failing_line_before_training(cli_error, plugin_name):
    error = cli_error(f"train {SMALL_ARGUMENTS} --model gcn,my_model:Broken")
    assert (error.code, error.details) == ("plugin_trial_failed", {"cause": "exception"})
    assert "my_model.py, line 20: return self.first(x) @ self.first.weight.T" in error.message
    assert not Path("results/train/runs.csv").exists()
    Path("my_model.py").write_text("import torch\n\ntorch.nope\n")
    error = cli_error(f"train {SMALL_ARGUMENTS} --model {plugin_name}")
    assert error.code == "plugin_load_failed"
    assert "my_model.py, line 3: torch.nope" in error.message


def test_train_accepts_pyg_graphsage_with_settings(cli):
    from torch_geometric.nn.models import GraphSAGE

    settings = {"nodes": 200, "splits": 1, "epochs": 40, "lr": 0.01, "hidden": 16, "jobs": 1}
    runs = gfsbench.train("synthetic", GraphSAGE, jk=["none", "cat"], **settings)
    assert runs.parameters.nunique() == 2
    assert set(pd.Series(runs.jk).fillna("none")) == {"none", "cat"}
    assert runs.test.min() > 40  # chance is 25
