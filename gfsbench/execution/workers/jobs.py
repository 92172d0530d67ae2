"""A pool's records of its jobs and its workers."""

import math
from dataclasses import dataclass, field

from gfsbench.execution.outcomes import JobResult
from gfsbench.execution.workers.devices import Device
from gfsbench.execution.workers.worker_process import WorkerProcess
from gfsbench.experiments.runs import Run

# A worker is leaking if its memory has grown by both of these since its first run.
_LEAK_FRACTION = 0.5
_LEAK_BYTES = 250e6


@dataclass(eq=False)
class Job:
    """A run that the pool has accepted."""

    run: Run
    result_type: type[JobResult]
    cuda_graphs: bool
    thread_count: int | None = None  # None: chosen from the graph's size
    is_single_run: bool = False  # its sweep trains only this network, which may use every core
    is_timed: bool = False  # whether its duration is recorded for time estimates
    max_concurrency: float = math.inf  # runs on its device, itself included
    # The state of the current attempt:
    epoch: int | None = None  # None until it is set up
    seconds: float | None = None  # its fraction of the worker's time; None until it has started
    peak_concurrency: int = 1  # the most runs, or workers, that its device has held

    @property
    def size_class(self) -> int:
        """Runs with similar work per epoch are assumed to need similar memory."""
        return round(math.log2(self.run.config.work))

    @property
    def capture_key(self) -> tuple[str, str]:
        """The settings that decide whether its epoch can be captured as a CUDA graph."""
        settings = self.run.config.settings
        return settings.model, settings.backend

    def __str__(self) -> str:
        return f"{self.run}, epoch {self.epoch or 0}/{self.run.config.settings.epochs}"


@dataclass(eq=False)
class Worker:
    device: Device
    process: WorkerProcess = field(init=False)
    jobs: dict[int, Job] = field(default_factory=dict)  # by request id
    has_plugin: bool = False  # it has imported a user's code, which may be edited
    baseline_bytes: dict[int, int] = field(default_factory=dict)  # by the number of its jobs
    is_draining: bool = False  # it accepts no more jobs, and stops after its last
    last_reply_time: float = 0.0

    @property
    def is_setting_up(self) -> bool:
        return any(job.epoch is None for job in self.jobs.values())

    def drain_if_leaking(self, memory_bytes: int) -> None:
        """Drain the worker if it leaks. `memory_bytes` is its total memory after a job."""
        baseline = self.baseline_bytes.setdefault(len(self.jobs), memory_bytes)
        if memory_bytes - baseline > max(_LEAK_FRACTION * baseline, _LEAK_BYTES):
            self.is_draining = True
