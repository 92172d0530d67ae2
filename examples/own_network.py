"""A custom network: the model own_network:Contrast."""

import torch
from torch import Tensor, nn


class Contrast(nn.Module):
    """Each layer mixes h, its neighbour mean m, and `tau`·|h − m|."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: int,
        layers: int,
        dropout: float,
        tau: float = 1.0,
    ) -> None:
        super().__init__()
        self.tau, self.dropout = tau, nn.Dropout(dropout)
        self.embed, self.classify = nn.Linear(in_channels, hidden), nn.Linear(hidden, out_channels)
        self.mixers = nn.ModuleList(nn.Linear(3 * hidden, hidden) for _ in range(layers))

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        sources, targets = edge_index
        degrees = torch.bincount(targets, minlength=len(x)).clamp(min=1)[:, None]
        h = self.dropout(self.embed(x).relu())
        for mixer in self.mixers:
            mean = torch.zeros_like(h).index_add(0, targets, h.index_select(0, sources)) / degrees
            inputs = torch.cat([h, mean, self.tau * (h - mean).abs()], dim=1)
            h = h + self.dropout(mixer(inputs).relu())
        return self.classify(h)
