"""The interface of a transform."""

from abc import ABC, abstractmethod

from gfsbench.config.settings import Settings
from gfsbench.loaders.graph_data import GraphData


class Transform(ABC):
    """One step that changes a run's data. It may read only the split's training labels."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def apply(self, data: GraphData, split: int, thread_count: int) -> GraphData:
        """Return the transformed data. `data` is shared between runs, and stays unchanged."""
