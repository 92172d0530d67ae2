"""The adapter that makes a PyG or DGL layer a `Block`."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from gfsbench.errors import InputError
from gfsbench.models.layers import Block
from gfsbench.ops.graph import Graph
from gfsbench.ops.hop import Hop
from gfsbench.registry.signatures import has_edge_weight_parameter

Factory = Callable[[int, int], nn.Module]  # (input width, output width) → a layer
_PROBE_NODE_COUNT = 8


class LayerAdapter(Block):
    """Dropout(layer(x)), on the whole graph, since the layer computes node degrees itself.

    Shapes: x [N, width] → [N, width].
    """

    gfsbench_role = "layer"
    whole_graph = drops_output = True
    factory: ClassVar[Any]
    library: ClassVar[str]

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.layer = self.factory(width, width)
        self.is_weighted = self.library == "pyg" and has_edge_weight_parameter(self.layer)
        if any(map(is_lazy, _get_tensors(self.layer).values())):
            self._materialize_weights(width)

    def forward(self, x: Tensor, hop: Hop) -> Tensor:
        output = self._call_layer(self.layer, x, hop)
        if output.shape[1] != x.shape[1]:
            raise InputError(
                f"expected {type(self.layer).__name__} to return its input width {x.shape[1]}, got "
                f"{output.shape[1]}. Use width {x.shape[1]} // heads, or average the heads",
                code="invalid_output_width",
                details={"expected": x.shape[1], "actual": output.shape[1]},
            )
        return output

    def _call_layer(self, layer: nn.Module, x: Tensor, hop: Hop) -> Tensor:
        if self.is_weighted and hop.edge_weight is not None:
            return layer(x, hop.edge_index, edge_weight=hop.edge_weight).flatten(1)
        inputs = (x, hop.edge_index) if self.library == "pyg" else (hop.dgl_graph, x)
        return layer(*inputs).flatten(1)  # DGL returns [N, heads, head width]

    @torch.no_grad()
    def _materialize_weights(self, width: int) -> None:
        """Initialize a lazy layer's weights, which the optimizer needs before the first call.

        A second instance infers them on a probe graph, so that `self.layer` does not cache it.
        """
        with torch.device("cpu"):
            probe = self.factory(width, width)
            probe.eval()
            complete = sparse.csr_array(1 - np.eye(_PROBE_NODE_COUNT))
            hop = Graph(complete, torch.device("cpu")).full_hop
            self._call_layer(probe, torch.ones(_PROBE_NODE_COUNT, width), hop)
        inferred = _get_tensors(probe)
        for name, tensor in _get_tensors(self.layer).items():
            # A tensor that is still lazy is unused, such as a weight for edge attributes.
            values = torch.empty(0) if is_lazy(inferred[name]) else inferred[name]
            if is_lazy(tensor):
                tensor.materialize(values.shape)
            tensor.copy_(values)  # includes biases, which are initialized with the weights


class Foreign(LayerAdapter):
    """The base class of `from_pyg` and `from_dgl`. Stored pickles and run ids contain its name."""


def _get_tensors(layer: nn.Module) -> dict[str, Any]:
    return dict(layer.named_parameters()) | dict(layer.named_buffers())


def from_pyg(factory: Factory) -> type[Block]:
    """Return a model whose block is factory(width, width), called as layer(x, edge_index).

    The edges have no self-loops, and are symmetric unless the graph is directed. On a weighted
    graph, `edge_weight` is passed if the layer accepts it.
    """
    return type("Foreign", (Foreign,), {"factory": staticmethod(factory), "library": "pyg"})


def from_dgl(factory: Factory) -> type[Block]:
    """Return a model whose block is factory(width, width), called as layer(graph, x).

    The edges have no weights, and are symmetric unless the graph is directed. Each node has a
    self-loop, which DGL's layers require.
    """
    return type("Foreign", (Foreign,), {"factory": staticmethod(factory), "library": "dgl"})
