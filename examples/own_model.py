"""A custom block: the model own_model:TwoBand."""

from torch import Tensor, nn

import gfsbench


class TwoBand(gfsbench.Block):
    """ReLU(smooth(Âx) + rough(x − Âx)), computed only for the hop's target nodes."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.smooth, self.rough = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, x: Tensor, hop: gfsbench.Hop) -> Tensor:
        smooth = hop.sum(x)
        return (self.smooth(smooth) + self.rough(x[: hop.targets] - smooth)).relu()
