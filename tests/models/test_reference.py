"""Logits and gradients against the GFS paper's reference implementation."""

import re

import numpy as np
import pytest
import torch

from gfsbench.config.settings import make_settings
from gfsbench.data.build import build_dataset
from gfsbench.models.network import build_network
from gfsbench.registry import BACKBONES
from tests.graphs import BACKENDS, make_graph, prepare_network


def convert_parameter_name(name):
    name = name.replace("gnn.", "branches.0.").replace("mlp.", "branches.1.")
    name = re.sub(r"block(\d)\.norm", r"norms.\1", name).replace(".norm.", ".last_norm.")
    return re.sub(r"block(\d)", r"blocks.\1", name).replace("input.", "input_")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("model", list(BACKBONES)[1:])
def test_network_matches_reference_logits_and_gradients(shared, model, backend):
    reference = dict(np.load(shared / f"reference/forward/{model}.npz"))
    x = np.hstack([reference["x_gnn"], reference["x_mlp"]])
    dataset = build_dataset("reference", x, reference["labels"], reference["edges"])
    graph = make_graph(dataset.adjacency, backend)
    values = {"hidden": 16, "mlp_hidden": 8, "heads": 4, "ratio": 0.5, "selector": "tfi"}
    settings = make_settings({"dataset": "reference", "model": model, **values})
    network = build_network(settings, np.arange(5), np.arange(5, 9), output_count=3).eval()

    def get_tensors(prefix):
        return {
            convert_parameter_name(key.removeprefix(prefix)): torch.tensor(
                value.T if "input" in key else value
            )
            for key, value in reference.items()
            if key.startswith(prefix)
        }

    network.load_state_dict(get_tensors("param/"))
    network.to(graph.device)
    train_batches, all_batches = prepare_network(network, graph, dataset.features).load(
        reference["train"], np.arange(40)
    )
    labels = torch.tensor(reference["labels"][reference["train"]])
    loss = torch.nn.functional.cross_entropy(network(train_batches).cpu(), labels)
    loss.backward()

    np.testing.assert_allclose(
        network(all_batches).numpy(force=True), reference["logits"], atol=1e-5
    )
    assert loss.item() == pytest.approx(reference["loss"], abs=1e-5)
    grads = {name: weight.grad.cpu() for name, weight in network.named_parameters()}
    torch.testing.assert_close(grads, get_tensors("grad/"), atol=1e-5, rtol=0)
