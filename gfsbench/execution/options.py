"""Execution options. Unlike settings, none of them is part of a run's id."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

from gfsbench.execution.workers.devices import choose_devices
from gfsbench.execution.workers.pool import Pool
from gfsbench.execution.workers.pool_cache import open_cached_pool
from gfsbench.utils.value_types import validate_positive_number


@dataclass(frozen=True)
class RunOptions:
    """Where and how runs are executed.

    Attributes:
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        gpus: Indices among the visible GPUs, such as "0,1". None: all.
        jobs: Concurrent runs on each device. None: as many as the cores and the memory allow.
        cuda_graphs: Whether a GPU replays each epoch as a CUDA graph.
        time_limit: Maximum seconds for each run.
        keep_workers: Whether idle workers are cached for the next call in this process.
    """

    device: str = "auto"
    gpus: str | None = None
    jobs: int | None = None
    cuda_graphs: bool = True
    time_limit: float | None = None
    keep_workers: bool = False

    def __post_init__(self) -> None:
        if self.time_limit is not None:
            validate_positive_number("time_limit", self.time_limit)

    def open_pool(self, core_count: int | None = None) -> AbstractContextManager[Pool]:
        """Return a pool for a `with` block, on `core_count` cores or else on all allowed ones."""
        devices = choose_devices(self.device, self.gpus, self.jobs, core_count)
        pool = Pool(devices, cuda_graphs=self.cuda_graphs, time_limit=self.time_limit)
        return open_cached_pool(pool) if self.keep_workers else pool
