"""The learned partitions of the features."""

import numpy as np
import pytest
import torch

from gfsbench.loaders.graph_data import GraphData
from gfsbench.models.gates import HardGate
from gfsbench.models.network import build_network
from gfsbench.tasks.catalog import make_task
from gfsbench.training.trainer import Trainer
from tests.graphs import make_hub_dataset, prepare_network
from tests.networks import CPU, make_small_settings


@pytest.mark.parametrize("selector", ["soft", "hard"])
def test_gate_scales_features_by_learned_weights(selector):
    data, columns = GraphData(make_hub_dataset(feature_count=70), CPU), np.arange(70)
    trainer = Trainer(
        data, make_task(data.dataset, 0), make_small_settings(selector=selector), (columns, columns)
    )
    model, weight = trainer.network, trainer.network.gate.weight
    assert torch.equal(weight[0], weight[1])
    for _ in range(3):
        trainer.run_epoch()

    w = weight.detach().numpy()
    gate_weights = w**2 / ((w**2).sum(0) + 1e-7) if selector == "soft" else np.eye(2)[w.argmax(0)].T
    assert gate_weights[0].std() > 0
    settings = make_small_settings(selector="both")
    ungated = build_network(settings, columns, columns + 70, output_count=3).eval()
    ungated.load_state_dict(model.state_dict(), strict=False)
    scaled = np.hstack([data.features * scale for scale in gate_weights]).astype("f4")
    expected = ungated(*prepare_network(ungated, data.graph, scaled).load(np.arange(60)))
    torch.testing.assert_close(model(*trainer.loader.load(np.arange(60))), expected)


def test_hard_gate_samples_one_branch_in_training():
    torch.manual_seed(0)
    gate = HardGate(4000)
    gate.weight.data[0] = np.log(3)
    gate_weights = gate()
    torch.testing.assert_close(
        gate_weights.sort(dim=0).values, torch.tensor([[0.0], [1]]).expand(2, 4000)
    )
    assert gate_weights[0].mean().item() == pytest.approx(0.75, abs=0.03)
