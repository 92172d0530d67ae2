"""The snapshot of a model's best weights."""

import torch
from torch import nn

from gfsbench.training.best_weights import BestWeights


def test_best_weights_restores_any_memory_layout():
    model = nn.Sequential(nn.Linear(3, 5), nn.Linear(5, 3), nn.Linear(3, 3), nn.LayerNorm(3))
    model[1].weight = nn.Parameter(model[0].weight.detach().T)  # tied
    model[2].weight = nn.Parameter(torch.randn(3, 3).T)
    initial_state = {name: value.clone() for name, value in model.state_dict().items()}
    best_weights = BestWeights(model)
    torch.testing.assert_close(model.state_dict(), initial_state, rtol=0, atol=0)

    def randomize_weights():
        for weight in model.parameters():
            weight.data.normal_()
        model[3].weight.data = torch.randn(3)  # as a max-norm constraint does
        return {name: value.clone() for name, value in model.state_dict().items()}

    best_state = randomize_weights()
    ((current, target),) = best_weights.get_copy_pairs()
    target.copy_(current)
    randomize_weights()
    best_weights.restore()
    torch.testing.assert_close(model.state_dict(), best_state, rtol=0, atol=0)
    assert model[1].weight.data_ptr() == model[0].weight.data_ptr()
