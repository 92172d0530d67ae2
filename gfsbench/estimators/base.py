"""The interface that every model implements, and `FittedModel`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from gfsbench import registry
from gfsbench.config.settings import Settings
from gfsbench.estimators.result import History
from gfsbench.loaders.graph_data import GraphData
from gfsbench.tasks.base import NodeIndices, Task
from gfsbench.training.context import FitContext
from gfsbench.transforms.pipeline import TransformPipeline
from gfsbench.utils.arrays import Array

if TYPE_CHECKING:
    from gfsbench.training.initialization import BranchColumns

T = TypeVar("T")


class Estimator(ABC):
    """A model that trains on the training labels, and uses validation labels only for selection.

    Args:
        columns: The feature indices of the GNN branch and of the MLP branch. Without a selector,
            the GNN branch has all features.

    Attributes:
        task: The task passed to `fit` or `load`.
    """

    task: Task

    def __init__(self, settings: Settings, columns: BranchColumns) -> None:
        self.settings, self.columns = settings, columns

    @abstractmethod
    def fit(self, data: GraphData, task: Task, context: FitContext) -> History:
        """Train on the split of `task`, and return the training history."""

    def iter_fit_steps(
        self, data: GraphData, task: Task, context: FitContext
    ) -> Generator[None, None, History]:
        """Run `fit` in steps, between which other fits may run. By default it has no pause."""
        yield from ()
        return self.fit(data, task, context)

    @abstractmethod
    def predict(self, data: GraphData, nodes: NodeIndices) -> Array:
        """Return [len(nodes), output_count]: logits, or in regression values in the target's units.

        Unless the model `is_transductive`, `data` may be any graph with the same features.
        The result is a NumPy array if `data.device` is None, and otherwise a tensor.
        """

    @abstractmethod
    def save(self) -> dict[str, Any]:
        """Return the fitted state, readable by `torch.load(weights_only=True)`."""

    @abstractmethod
    def load(self, data: GraphData, task: Task, checkpoint: Mapping[str, Any]) -> None:
        """Restore `checkpoint`, a result of `save` with the same settings and columns."""

    def is_transductive(self) -> bool:
        """Return whether the fitted model applies only to the training graph and node order."""
        return registry.get_model_spec(self.settings.model).transductive_only

    def embed(self, data: GraphData, nodes: NodeIndices) -> Array:
        """Return the node embeddings [len(nodes), any width] for a t-SNE plot."""
        return self.predict(data, nodes)


class FittedModel(NamedTuple):
    """A fitted estimator, with the graph and the task of its evaluation, and its transforms."""

    estimator: Estimator
    data: GraphData
    task: Task
    pipeline: TransformPipeline

    def predict(self, nodes: NodeIndices) -> Array:
        """Return `Estimator.predict` for `nodes` of `data`."""
        return self.estimator.predict(self.data, nodes)


class Validation(NamedTuple):
    """A model on the graph of its test nodes, and its validation score and outputs."""

    model: FittedModel
    score: float
    get_outputs: Callable[[], Array]


def run_to_completion(steps: Generator[Any, None, T]) -> T:
    """Exhaust the generator `steps`, and return its result."""
    while True:
        try:
            next(steps)
        except StopIteration as stop:
            return stop.value
