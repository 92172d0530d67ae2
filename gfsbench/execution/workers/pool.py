"""A pool of persistent worker processes, which assigns runs to devices and retries them.

A failure that concurrent runs may have caused is not final: the run restarts from its first epoch
at a lower concurrency.
"""

import itertools
import math
import queue
import signal
import time
from collections.abc import Iterator, Mapping
from typing import Any, Self, TypeVar, cast

from gfsbench.data.datasets.catalog import is_plugin
from gfsbench.data.snapshots import get_snapshot_path
from gfsbench.errors import TrainingError
from gfsbench.execution.outcomes import JobResult, RunFailure, RunOutcome, RunResult
from gfsbench.execution.workers.devices import Device
from gfsbench.execution.workers.estimate import TimeEstimator
from gfsbench.execution.workers.jobs import Job, Worker
from gfsbench.execution.workers.messages import (
    FailureKind,
    FailureMessage,
    ProgressMessage,
    Reply,
    Request,
    ResultMessage,
    StartMessage,
)
from gfsbench.execution.workers.worker_process import WorkerProcess
from gfsbench.experiments.runs import Run
from gfsbench.utils.console import log_info
from gfsbench.utils.machine import get_memory_limit

MIN_WORKER_BYTES = 500e6
ResultT = TypeVar("ResultT", bound=JobResult)
_FinishedJobs = Iterator[tuple[Run, Any]]  # each with its `Job.result_type`, or a `RunFailure`


class Pool:
    """Use it in a `with` block, which stops its workers. The options are those of `RunOptions`."""

    def __init__(
        self, devices: list[Device], *, cuda_graphs: bool = True, time_limit: float | None = None
    ) -> None:
        self.devices = devices
        self.cuda_graphs = cuda_graphs
        self.time_limit = time_limit
        self.workers: list[Worker] = []
        self.time_estimator = TimeEstimator(devices)
        self._retries: list[Job] = []
        self._replies: queue.SimpleQueue[tuple[Worker, Reply | None]] = queue.SimpleQueue()
        self._request_ids = itertools.count()
        self._clock = time.monotonic()
        # By device and size class, for those that have run out of memory.
        self._max_concurrency: dict[tuple[Device, int], int] = {}
        self._failed_captures: set[tuple[str, str]] = set()  # by `Job.capture_key`

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop_workers()

    @property
    def active_jobs(self) -> list[Job]:
        """The jobs that were started and have not finished."""
        return [job for worker in self.workers for job in worker.jobs.values()] + self._retries

    def start(self, run: Run, *, is_single_run: bool = False) -> bool:
        """Start `run` on the least loaded device. Returns False if none has capacity."""
        if self._retries:
            return False
        job = Job(run, RunResult, self.cuda_graphs, is_single_run=is_single_run, is_timed=True)
        return self._assign_job(job)

    def wait(self, timeout_seconds: float) -> Iterator[tuple[Run, RunOutcome]]:
        """Wait for the next reply from a worker, and yield the runs that have finished."""
        return self._poll_workers(timeout_seconds)

    def run_alone(
        self, run: Run, result_type: type[ResultT], thread_count: int | None = None
    ) -> ResultT | RunFailure:
        """Execute `run` on an idle pool, and wait for its outcome."""
        self._assign_job(
            Job(run, cast(type[JobResult], result_type), self.cuda_graphs, thread_count)
        )
        while not (finished := list(self._poll_workers(1))):
            continue
        ((_, outcome),) = finished
        return outcome

    def refit_run(
        self, run: Run, result_type: type[ResultT], thread_counts: Mapping[str, int]
    ) -> ResultT:
        """Return `refit_runs` of one run, such as its `ModelArtifact` or its `NodeEmbeddings`."""
        self.stop_extra_workers()
        ((_, result),) = self.refit_runs([run], result_type, thread_counts)
        return result

    def refit_runs(
        self,
        runs: list[Run],
        result_type: type[ResultT],
        thread_counts: Mapping[str, int] | None = None,
    ) -> Iterator[tuple[Run, ResultT]]:
        """Train `runs` concurrently on an idle pool, and yield each with its result as it ends.

        Args:
            thread_counts: Those of the stored runs, by run id. They reproduce the stored weights.
        """
        jobs = [Job(run, cast(type[JobResult], result_type), self.cuda_graphs) for run in runs]
        for job in jobs:
            if stored_count := (thread_counts or {}).get(job.run.id):
                job.thread_count = min(stored_count, self.devices[0].core_count)
        while jobs or self.active_jobs:
            while jobs and not self._retries and self._assign_job(jobs[0]):
                jobs.pop(0)
            for run, outcome in self._poll_workers(1):
                if isinstance(outcome, RunFailure):
                    message = f"retraining {run} failed: {outcome.reason}"
                    raise TrainingError(message, code="refit_failed")
                yield run, outcome

    def reset_workers(self) -> None:
        """Clear the caches of idle workers, and stop those that are busy or hold a plug-in."""
        self._retries.clear()
        self._max_concurrency.clear()
        self._failed_captures.clear()
        self.time_estimator = TimeEstimator(self.devices)
        for worker in self.workers.copy():
            if worker.jobs or worker.has_plugin or not worker.process.is_alive():
                self._stop_worker(worker)
            else:
                worker.process.send(None)

    def stop_extra_workers(self) -> None:
        """Stop all but one worker of an idle pool, to free their memory."""
        for worker in self.workers[1:]:
            self._stop_worker(worker)

    def stop_workers(self) -> None:
        self._retries.clear()
        for worker in self.workers.copy():
            self._stop_worker(worker)

    # Starting jobs

    def _assign_job(self, job: Job) -> bool:
        self._advance_clock()
        for device in sorted(self.devices, key=self._count_free_slots, reverse=True):
            if self._has_capacity(device, job) and (worker := self._acquire_worker(device)):
                self._send_job(worker, job)
                return True
        return False

    def _count_free_slots(self, device: Device) -> int:
        sizes = (job.run.config.parallel_size for job in self._get_jobs(device))
        return device.slot_count - sum(map(device.count_slots, sizes))

    def _has_capacity(self, device: Device, job: Job) -> bool:
        if device.count_slots(job.run.config.parallel_size) > self._count_free_slots(device):
            return False
        jobs = [*self._get_jobs(device), job]
        return len(jobs) <= self._get_max_concurrency(device, jobs)

    def _get_max_concurrency(self, device: Device, jobs: list[Job]) -> float:
        """Return how many runs `device` may hold while it holds `jobs`."""
        limits = [self._max_concurrency.get((device, job.size_class), math.inf) for job in jobs]
        return min(limits + [job.max_concurrency for job in jobs])

    def _acquire_worker(self, device: Device) -> Worker | None:
        workers = self._get_workers(device)
        for worker in workers:
            if len(worker.jobs) < device.runs_per_worker:
                # Jobs are set up one at a time, so that each one's memory use is known first.
                return None if worker.is_setting_up or worker.is_draining else worker
        if workers and device.job_count is None and not self._has_memory_for_new_worker():
            return None
        worker = Worker(device)
        worker.process = WorkerProcess(device, lambda reply: self._replies.put((worker, reply)))
        self.workers.append(worker)
        return worker

    def _has_memory_for_new_worker(self) -> bool:
        sizes = [max(worker.process.get_rss(), MIN_WORKER_BYTES) for worker in self.workers]
        return sum(sizes) + max(sizes) <= get_memory_limit()

    def _send_job(self, worker: Worker, job: Job) -> None:
        device, config = worker.device, job.run.config
        request_id = next(self._request_ids)
        job.epoch, job.seconds, job.peak_concurrency = None, None, 1
        worker.jobs[request_id] = job
        worker.has_plugin |= config.uses_plugin or is_plugin(config.settings.dataset)

        jobs = self._get_jobs(device)
        max_concurrency = self._get_max_concurrency(device, jobs)
        for other in self._get_workers(device):  # an idle worker holds memory too
            if not other.jobs and len(self._get_workers(device)) > max_concurrency:
                self._stop_worker(other)
        concurrency = max(len(jobs), len(self._get_workers(device)))
        for active_job in jobs:
            active_job.peak_concurrency = max(active_job.peak_concurrency, concurrency)

        if job.capture_key in self._failed_captures:
            job.cuda_graphs = False
        thread_count = job.thread_count or device.count_threads(
            config.parallel_size, is_single_run=job.is_single_run
        )
        request = Request(
            request_id,
            job.run,
            thread_count,
            on_gpu=device.gpu is not None,
            cuda_graphs=job.cuda_graphs,
            result_type=job.result_type,
            snapshot_path=get_snapshot_path(config.settings.dataset_spec),
        )
        worker.process.send(request)

    # Finishing jobs

    def _poll_workers(self, timeout_seconds: float) -> _FinishedJobs:
        try:
            worker, reply = self._replies.get(timeout=timeout_seconds)
        except queue.Empty:
            self._advance_clock()
        else:
            self._advance_clock()
            if worker in self.workers:  # a stopped worker's jobs are already handled
                yield from self._handle_reply(worker, reply)
        if self.time_limit and self._replies.empty():
            yield from self._enforce_time_limit(self.time_limit)
        while self._retries and self._assign_job(self._retries[0]):
            self._retries.pop(0)

    def _handle_reply(self, worker: Worker, reply: Reply | None) -> _FinishedJobs:
        worker.last_reply_time = self._clock
        if reply is None:
            yield from self._handle_worker_exit(worker)
            return
        job = worker.jobs[reply.request_id]
        match reply:
            case StartMessage():
                job.seconds = 0.0
            case ProgressMessage(epoch=epoch):
                job.epoch = epoch
                if job.is_timed and job.seconds and epoch:
                    self.time_estimator.record_progress(job.run, job.seconds, epoch)
            case ResultMessage(result=result):
                if job.is_timed and job.seconds:
                    self.time_estimator.record_run(job.run, job.seconds)
                self._remove_job(worker, reply, is_worker_corrupt=False)
                yield job.run, result
            case FailureMessage(kind=FailureKind.DEVICE):  # any of its jobs may be the cause
                yield from self._requeue_jobs(worker, list(worker.jobs.values()), reply.failure)
            case FailureMessage(kind=FailureKind.CAPTURE):
                self._disable_capture(job, reply.failure.reason)
                yield from self._requeue_jobs(worker, [], reply.failure)
            case FailureMessage(kind=kind):
                is_retried = kind == FailureKind.MEMORY and self._retry_after_oom(worker, job)
                self._remove_job(worker, reply, is_worker_corrupt=kind != FailureKind.RUN)
                if not is_retried:
                    yield job.run, reply.failure

    def _remove_job(
        self, worker: Worker, reply: ResultMessage | FailureMessage, is_worker_corrupt: bool
    ) -> None:
        del worker.jobs[reply.request_id]
        worker.drain_if_leaking(reply.memory_bytes)
        if not worker.jobs and (worker.is_draining or is_worker_corrupt):
            self._stop_worker(worker)

    def _handle_worker_exit(self, worker: Worker) -> _FinishedJobs:
        status = worker.process.wait_for_exit()
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        jobs = list(worker.jobs.values())
        if status == -9:  # SIGKILL, which the kernel sends when memory runs out
            cause = f"{cause}, possibly out of memory"
            if len(jobs) == 1 and self._retry_after_oom(worker, jobs[0]):
                self._stop_worker(worker)
                return
        failure = RunFailure("worker_died", f"the worker process died ({cause})")
        yield from self._requeue_jobs(worker, jobs, failure)

    def _retry_after_oom(self, worker: Worker, job: Job) -> bool:
        """Requeue `job` with more memory available. Returns False if it already had all of it."""
        device, concurrency = worker.device, job.peak_concurrency
        if concurrency > 1:
            key = device, max(other.size_class for other in self._get_jobs(device))
            previous_limit = self._max_concurrency.get(key, concurrency)
            self._max_concurrency[key] = min(previous_limit, concurrency - 1)
            is_first_retry = math.isinf(job.max_concurrency)
            job.max_concurrency = concurrency - 1 if is_first_retry else concurrency // 2
            log_info(f"{job.run} ran out of memory; retrying with fewer concurrent runs")
        elif job.cuda_graphs and device.gpu is not None:
            job.cuda_graphs = False
            log_info(f"{job.run} ran out of memory; retrying without a CUDA graph")
        else:
            return False
        self._retries.append(job)
        return True

    def _disable_capture(self, job: Job, reason: str) -> None:
        if job.capture_key not in self._failed_captures:
            self._failed_captures.add(job.capture_key)
            log_info(f"{job.run.config.settings.model} runs without a CUDA graph ({reason})")

    def _requeue_jobs(
        self, worker: Worker, suspects: list[Job], failure: RunFailure
    ) -> _FinishedJobs:
        """Kill `worker` and requeue its jobs.

        The concurrency of `suspects` is halved, to isolate the failing job. A suspect that ran
        alone fails with `failure`.
        """
        self._stop_worker(worker)
        jobs = list(worker.jobs.values())
        if len(jobs) == 1 and suspects:
            yield jobs[0].run, failure
            return
        for job in suspects:
            job.max_concurrency = max(1, len(suspects) // 2)
        if suspects:
            log_info(f"Retrying {len(jobs)} runs to isolate a failure: {failure.reason}")
        self._retries += jobs

    def _advance_clock(self) -> None:
        """Divide the elapsed time equally among each worker's jobs."""
        elapsed = time.monotonic() - self._clock
        self._clock += elapsed
        for worker in self.workers:
            for job in worker.jobs.values():
                if job.seconds is not None:
                    job.seconds += elapsed / len(worker.jobs)

    def _enforce_time_limit(self, limit: float) -> _FinishedJobs:
        failure = RunFailure("time_limit", f"the run exceeded the time limit of {limit:g} s")
        for worker in self.workers.copy():
            started = [job for job in worker.jobs.values() if job.seconds is not None]
            is_hung = self._clock - worker.last_reply_time > limit
            if expired := [job for job in started if is_hung or (job.seconds or 0) > limit]:
                yield from self._requeue_jobs(worker, expired, failure)

    def _stop_worker(self, worker: Worker) -> None:
        self.workers.remove(worker)
        worker.process.kill()

    def _get_workers(self, device: Device) -> list[Worker]:
        return [worker for worker in self.workers if worker.device == device]

    def _get_jobs(self, device: Device) -> list[Job]:
        return [job for worker in self._get_workers(device) for job in worker.jobs.values()]
