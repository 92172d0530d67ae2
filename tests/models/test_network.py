"""`build_network` with `match: gfs`, which matches the parameter count of GFS."""

import numpy as np
import pytest

from gfsbench.models.network import build_network, count_parameters
from gfsbench.registry import BACKBONES, MODELS
from tests.networks import make_small_settings


@pytest.mark.parametrize(
    "values",
    [
        MODELS["strong-gcn"].paper_defaults | {"model": "strong-gcn"},
        {"model": "gcn", "hidden": 64, "mlp_layers": 5, "mlp_hidden": 96},
    ],
)
def test_match_uses_mlp_branch_shape(values):
    columns = np.arange(30)
    gfs = build_network(make_small_settings(**values, selector="tfi"), columns[1:], columns[:1], 5)
    plain = build_network(make_small_settings(**values, match="gfs"), columns, columns[:0], 5)
    assert 1 <= count_parameters(plain) / count_parameters(gfs) < 1.05


@pytest.mark.parametrize("model", BACKBONES)
def test_match_reaches_gfs_parameter_count(model):
    columns, values = np.arange(300), {"model": model, "hidden": 128}
    gfs = build_network(
        make_small_settings(**values, selector="tfi"), columns[:90], columns[90:], 5
    )
    plain = build_network(make_small_settings(**values, match="gfs"), columns, columns[:0], 5)
    assert len(plain.branches) == 1
    assert 1 <= count_parameters(plain) / count_parameters(gfs) < 1.05


def test_match_records_mlp_layers_only_if_not_default():
    values = MODELS["strong-gcn"].paper_defaults | {"model": "strong-gcn", "match": "gfs"}
    default, deep = (
        make_small_settings(**values),
        make_small_settings(**values | {"mlp_layers": 12}),
    )
    assert (
        "mlp_layers" in default.get_non_default_values(),
        default.get_effective_values()["mlp_layers"],
    ) == (False, 2)
    assert deep.get_non_default_values()["mlp_layers"] == 12
