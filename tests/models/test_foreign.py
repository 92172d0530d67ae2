"""`from_pyg` with lazy, cached and multi-head layers."""

import pytest
import torch
from torch_geometric.nn import GATConv, GCNConv, SAGEConv

from gfsbench.config.settings import make_settings
from gfsbench.estimators.fit import fit
from gfsbench.loaders.graph_data import GraphData
from gfsbench.models.foreign import from_pyg
from gfsbench.plugins.loading import serialize_plugin
from tests.errors import raises_input_error
from tests.graphs import make_hub_dataset


def fit_layer(factory, **changes):
    model = serialize_plugin(from_pyg(factory), factory)
    values = {"dataset": "a", "model": model, "hidden": 16, "epochs": 15, "lr": 0.01} | changes
    return fit(GraphData(make_hub_dataset(), torch.device("cpu")), make_settings(values), 0)


@pytest.mark.parametrize(
    "build_layer",
    [
        lambda width, out_channels: SAGEConv((width, width), out_channels),
        lambda width, out_channels: GCNConv(width, out_channels, cached=True),
        lambda width, out_channels: GATConv(width, out_channels // 4, heads=4),
    ],
)
@pytest.mark.parametrize("match", ["none", "gfs"])
def test_lazy_layer_has_parameter_count_of_sized_layer(build_layer, match):
    lazy = fit_layer(lambda width, out_channels: build_layer(-1, out_channels), match=match)
    assert lazy.parameters == fit_layer(build_layer, match=match, epochs=1).parameters
    assert lazy.best_epoch > 1


def test_lazy_layer_uses_pyg_initialization():
    def factory(width, out_channels):
        torch.manual_seed(0)
        return SAGEConv((-1, -1), out_channels)

    expected = factory(16, 16)
    expected(torch.ones(2, 16), torch.tensor([[0], [1]]))
    block = from_pyg(factory)(16, 1, 0.0)
    torch.testing.assert_close(block.layer.state_dict(), expected.state_dict())


def test_lazy_layer_trains_with_unused_weights():
    assert (
        fit_layer(lambda width, out_channels: GATConv(-1, out_channels, edge_dim=-1)).best_epoch > 1
    )


def test_layer_adapter_rejects_wrong_output_width():
    with raises_input_error("invalid_output_width", expected=16, actual=64):
        fit_layer(lambda width, out_channels: GATConv(width, out_channels, heads=4))
