"""The fused optimizer against torch.optim."""

import pytest
import torch

from gfsbench.training.optimizer import Optimizer
from tests.graphs import make_hub_dataset
from tests.networks import create_trainer, make_small_settings


@pytest.mark.parametrize("name", ["adamw", "adam"])
def test_optimizer_decays_matrices_only(name):
    model, reference_model = torch.nn.Linear(4, 3), torch.nn.Linear(4, 3)
    reference_model.load_state_dict(model.state_dict())
    groups = [
        {"params": reference_model.weight},
        {"params": reference_model.bias, "weight_decay": 0},
    ]
    reference_type = torch.optim.AdamW if name == "adamw" else torch.optim.Adam
    reference_optimizer = reference_type(groups, lr=0.01, weight_decay=0.5)
    optimizer = Optimizer(model, name, lr=0.01, weight_decay=0.5)
    for x in torch.randn(5, 7, 4):
        reference_optimizer.zero_grad()
        for module, module_optimizer in (
            (model, optimizer),
            (reference_model, reference_optimizer),
        ):
            module(x).square().sum().backward()
            module_optimizer.step()
    torch.testing.assert_close(model.state_dict(), reference_model.state_dict())


def test_ordered_gnn_gates_have_fixed_weight_decay():
    trainer = create_trainer(
        make_hub_dataset(), make_small_settings(model="ordered-gnn", weight_decay=50)
    )
    (model,) = trainer.network.branches
    embed, gate = (layer.weight.detach().clone() for layer in (model.embed, model.self_layers[0]))
    trainer.optimizer.step()
    torch.testing.assert_close((model.embed.weight, model.self_layers[0].weight), (embed / 2, gate))
