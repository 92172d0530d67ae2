"""The loop inside a worker: it interleaves requests, and converts exceptions to `RunFailure`."""

import gc
import platform
import queue
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

from gfsbench.errors import InputError
from gfsbench.estimators.fit import is_interleavable
from gfsbench.execution.outcomes import JobResult, RunFailure
from gfsbench.execution.workers.execute import (
    clear_dataset_cache,
    describe_environment,
    execute_request,
    get_device,
    needs_torch,
)
from gfsbench.execution.workers.messages import (
    FailureKind,
    FailureMessage,
    ProgressMessage,
    Reply,
    Request,
    ResultMessage,
    StartMessage,
)
from gfsbench.ops.device import get_used_memory, is_device_usable, is_out_of_memory, release_memory
from gfsbench.ops.streams import CaptureError
from gfsbench.plugins import loading
from gfsbench.utils.arrays import is_torch_imported
from gfsbench.utils.imports import import_without_gc, skip_optional_imports

_PROGRESS_INTERVAL_SECONDS = 0.5
_POLL_INTERVAL_SECONDS = 0.0002  # while every fit waits for the GPU
# Freed memory that a worker keeps between partial runs. They are so short that faulting the pages
# in again would be a notable part of their time.
_MAX_RETAINED_BYTES = 150e6
_ERROR_CODES = {FailureKind.MEMORY: "out_of_memory", FailureKind.DEVICE: "device_error"}


def preload_torch() -> None:
    """Import torch and the networks' code."""
    import_without_gc("gfsbench.estimators.plugin")


def preload_trees() -> None:
    """Import LightGBM without its integrations, which take longer to import than a small fit."""
    if platform.machine() != "aarch64":  # there, scikit-learn must be loaded first: LightGBM#6509
        with skip_optional_imports("lightgbm", ["sklearn", "pandas", "pyarrow"]):
            import_without_gc("gfsbench.estimators.tabular.trees")


class Scheduler:
    """One thread enqueues each fit's epochs on its own stream, which the GPU runs concurrently."""

    def __init__(
        self, requests: queue.SimpleQueue[Request | None], send_reply: Callable[[Reply], None]
    ) -> None:
        self._requests = requests
        self._send_reply = send_reply
        self._fits: list[_ActiveFit] = []
        self._import_bytes = 0  # the memory of a late import of torch, which is not a leak
        self._released_bytes = 0  # the memory in use after the last release
        self._retains_memory = False

    def serve(self) -> None:
        """Execute requests. Returns only after a failure that leaves the device unusable."""
        while True:
            if not self._fits or not self._requests.empty():
                request = self._requests.get()
                # A fit of a single step would stall the others, so they finish first.
                model = request.run.config.settings.model if request else None
                while self._fits and model and not is_interleavable(model):
                    if not self._step_fits():
                        return
                self._accept_request(request)
            if not self._step_fits():
                return

    def _step_fits(self) -> bool:
        """Advance each fit by one step. Returns False if the device is no longer usable."""
        has_progressed = False
        for fit in self._fits.copy():
            request_id = fit.request.request_id
            has_progressed |= fit.run_step()
            if fit.result is not None:
                self._send_reply(ResultMessage(request_id, fit.result, self._remove_fit(fit)))
            elif fit.failure is not None:
                kind = fit.failure_kind
                is_fatal = kind in {FailureKind.CAPTURE, FailureKind.DEVICE}
                memory_bytes = 0 if is_fatal else self._remove_fit(fit)
                self._send_reply(FailureMessage(request_id, fit.failure, kind, memory_bytes))
                if is_fatal:
                    return False
        if self._fits and not has_progressed:
            time.sleep(_POLL_INTERVAL_SECONDS)
        return True

    def _accept_request(self, request: Request | None) -> None:
        if request is None:
            clear_dataset_cache()
            return
        if not is_torch_imported() and needs_torch(request):
            self._import_bytes = -get_used_memory()
            preload_torch()
            self._import_bytes += get_used_memory()
        if self._retains_memory and not request.run.is_partial:  # it reports its peak memory
            self._release_memory()
        self._send_reply(StartMessage(request.request_id))
        self._fits.append(_ActiveFit(request, self._send_reply))

    def _remove_fit(self, fit: "_ActiveFit") -> int:
        """Free the memory of `fit`. Returns the bytes that the worker still holds."""
        self._fits.remove(fit)
        if fit.failure:
            gc.collect()  # a traceback may hold the model in a reference cycle
        if fit.failure or not self._fits:  # on a GPU, releasing waits for every other fit
            is_small = get_used_memory() - self._released_bytes < _MAX_RETAINED_BYTES
            self._retains_memory = fit.request.run.is_partial and is_small and not fit.failure
            if not self._retains_memory:
                self._release_memory()
        return get_used_memory() - self._import_bytes

    def _release_memory(self) -> None:
        with suppress(RuntimeError):  # another fit's CUDA error, which its next step raises
            release_memory()
        self._released_bytes, self._retains_memory = get_used_memory(), False


class _ActiveFit:
    """A request in progress. It has finished when `result` or `failure` is set."""

    def __init__(self, request: Request, send_reply: Callable[[Reply], None]) -> None:
        self.request = request
        self.result: JobResult | None = None
        self.failure: RunFailure | None = None
        self.failure_kind = FailureKind.RUN
        self._send_reply = send_reply
        self._environment: dict[str, Any] = {}
        self._steps = self._iter_steps()
        self._is_set_up = False
        self._last_progress_time = time.monotonic()

    def run_step(self) -> bool:
        """Advance the fit. Returns False if it only waited for the device."""
        try:
            has_progressed = next(self._steps)
        except StopIteration as stop:
            self.result = stop.value
            return True
        except Exception as error:
            self._record_failure(error)
            return True
        if not self._is_set_up:
            self._is_set_up = True
            self._send_reply(ProgressMessage(self.request.request_id, 0))
        return has_progressed

    def _iter_steps(self) -> Generator[bool, None, JobResult]:
        self._environment = describe_environment(self.request)
        return (yield from execute_request(self.request, self._environment, self._report_epoch))

    def _report_epoch(self, epoch: int) -> None:
        if epoch and time.monotonic() > self._last_progress_time + _PROGRESS_INTERVAL_SECONDS:
            self._last_progress_time = time.monotonic()
            self._send_reply(ProgressMessage(self.request.request_id, epoch))

    def _record_failure(self, error: Exception) -> None:
        reason = loading.format_plugin_error(error)
        kind = self.failure_kind = self._classify_error(error)
        has_diverged = isinstance(error, FloatingPointError)
        if isinstance(error, InputError):
            error_code = error.code
        else:
            error_code = "non_finite" if has_diverged else _ERROR_CODES.get(kind, "exception")
        self.failure = RunFailure(
            error_code,
            reason,
            is_code_error=kind in {FailureKind.RUN, FailureKind.EXCEPTION} and not has_diverged,
            precision=self._environment.get("precision", ""),
            metadata=self._environment,
        )

    def _classify_error(self, error: Exception) -> FailureKind:
        if isinstance(error, CaptureError):
            return FailureKind.CAPTURE
        if not is_device_usable(get_device(self.request)):
            return FailureKind.DEVICE
        if is_out_of_memory(error):
            return FailureKind.MEMORY
        if isinstance(error, FloatingPointError | InputError):
            return FailureKind.RUN
        return FailureKind.EXCEPTION
