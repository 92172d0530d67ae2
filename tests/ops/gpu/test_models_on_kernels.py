"""Whole models through the GPU's kernels, against the CPU's, dropout included."""

import itertools

import numpy as np
import pytest
import torch

from gfsbench.config.settings import Settings
from gfsbench.models.network import build_network
from gfsbench.ops import dense
from gfsbench.ops.graph import Graph
from tests.graphs import make_hub_dataset, prepare_network

DATASET = make_hub_dataset(node_count=10, class_count=2)


def compute_loss_and_gradient(model, graph, is_autocast, monkeypatch):
    keys = itertools.count(2**62, 2**40 + 12345)
    monkeypatch.setattr(torch.Tensor, "random_", lambda x: x.fill_(next(keys)))
    torch.manual_seed(0)
    settings = Settings(dataset="awkward", model=model, layers=1, hidden=16, heads=4, dropout=0.3)
    network = build_network(settings, np.arange(4), np.arange(4, 6), 2).to(graph.device)
    nodes = np.array([0, 3, 9])
    (batches,) = prepare_network(network, graph, DATASET.features).load(nodes)
    with torch.autocast(graph.device.type, torch.bfloat16, enabled=is_autocast):
        logits = network(batches).float()
    labels = torch.tensor(DATASET.labels[nodes], device=graph.device).long()
    loss = torch.nn.functional.cross_entropy(logits, labels)
    grads = torch.autograd.grad(loss, list(network.parameters()))
    return loss.item(), torch.cat([grad.flatten() for grad in grads]).cpu()


@pytest.mark.usefixtures("short_chunks")
@pytest.mark.parametrize(
    ("model", "is_autocast"), [("gcn", False), ("gat", False), ("gt", True), ("appnp", True)]
)
def test_gfs_model_loss_and_gradient_match_cpu(kernels, device, monkeypatch, model, is_autocast):
    cpu_graph = Graph(DATASET.adjacency, torch.device("cpu"))
    expected_loss, expected_grad = compute_loss_and_gradient(model, cpu_graph, False, monkeypatch)

    monkeypatch.setattr(dense, "_has_cpu_kernel", lambda x: False)
    monkeypatch.setattr(dense, "select_implementation", lambda device: kernels)
    monkeypatch.setattr("gfsbench.ops.graph.select_hop_type", lambda device: kernels.hop_type)
    loss, grad = compute_loss_and_gradient(
        model, Graph(DATASET.adjacency, device), is_autocast, monkeypatch
    )

    tolerance = 0.05 if is_autocast else 1e-5
    assert loss == pytest.approx(expected_loss, rel=tolerance)
    assert 0 < (grad - expected_grad).norm() < tolerance * expected_grad.norm()
