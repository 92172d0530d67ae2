"""A PyG layer as the model own_layer:gin. It requires torch-geometric."""

from torch import nn
from torch_geometric.nn import GINConv

import gfsbench

gin = gfsbench.from_pyg(
    lambda in_channels, out_channels: GINConv(nn.Linear(in_channels, out_channels))
)
