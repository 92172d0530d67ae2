"""Learned partitions of M features between the branches (the GFS paper's Appendix C.4).

A gate takes no input, and returns each branch's weight on each feature: [2, M], with the GNN
branch in row 0. Both gates are initialized with equal weights.
"""

import torch
from torch import Tensor, nn


class SoftGate(nn.Module):
    """Branch c's weight on a feature is w_c² / (w_gnn² + w_mlp² + 1e-7)."""

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(2, feature_count))

    def forward(self) -> Tensor:
        squares = self.weight.square()
        return squares / (squares.sum(dim=0) + 1e-7)


class HardGate(nn.Module):
    """A straight-through Gumbel-softmax sample in training, and the argmax in evaluation."""

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(2, feature_count))

    def forward(self) -> Tensor:
        if self.training:
            return nn.functional.gumbel_softmax(self.weight, tau=1, hard=True, dim=0)
        is_gnn_feature = self.weight[0] >= self.weight[1]
        return torch.stack([is_gnn_feature, ~is_gnn_feature]).float()
