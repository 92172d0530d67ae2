import numpy as np
import pytest
import torch

from gfsbench.data.preprocessing.scaling import scale_features
from gfsbench.ops.features import Features, gather_features
from tests.graphs import make_graph, make_hub_dataset
from tests.ops.oracle import assert_same_function


@pytest.mark.parametrize("density", [0.03, 1.0])
def test_features_drop_entries_and_scale_columns(density):
    rng = np.random.default_rng(0)
    x = (rng.random((2000, 64)) < density).astype("f4")
    features = Features.from_matrix(make_graph(make_hub_dataset().adjacency, "numba"), x)
    assert (features.pattern is None) == (density == 1)
    scale = torch.arange(1.0, 65)
    output = features.scale_columns(scale).dropout(0.75).project(torch.eye(64)) / scale
    assert output[x == 0].count_nonzero() == 0
    assert output[x == 1].unique().tolist() == [0, 4]
    assert output[x == 1].mean().item() == pytest.approx(1, abs=0.1)


TRAIN, VAL = np.arange(50)[::-1].copy(), np.arange(20, 55)


def get_projections(x):
    graph = make_graph(make_hub_dataset().adjacency, "numba")
    return [features.project for features in gather_features(graph, x, [TRAIN, VAL])]


@pytest.mark.parametrize("density", [0.0, 0.03, 1.0])
@pytest.mark.parametrize("normalization", ["global", "column", "row"])
def test_project_equals_dense_product(density, normalization):
    rng = np.random.default_rng(0)
    bag_of_words = rng.random((60, 200)) * (rng.random((60, 200)) < density)
    x = scale_features(bag_of_words.astype("f4"), normalization)
    rows = torch.tensor(x[TRAIN]).double()
    assert_same_function(
        get_projections(x)[0], lambda w, b: rows @ w + b, (200, 16), (16,), atol=1e-4
    )


def test_shared_product_follows_weight_updates():
    x = torch.randn(60, 200)
    project_train, project_val = get_projections(x.numpy())
    weight, bias = map(torch.nn.Parameter, (torch.randn(200, 16), torch.randn(16)))
    for is_updated in (0, 1):
        with torch.no_grad():
            torch.testing.assert_close(project_val(weight, bias), x[VAL] @ weight + bias)
            if is_updated:
                weight += 1
        output = project_train(weight, bias)
        torch.testing.assert_close(output, x[TRAIN] @ weight + bias, atol=1e-4, rtol=0)
        (grad,) = torch.autograd.grad(output.sum(), weight)
        torch.testing.assert_close(grad[:, 0], x[TRAIN].sum(dim=0))
