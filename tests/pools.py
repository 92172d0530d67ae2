"""A pool that trains in the test process, which avoids the start-up time of workers."""

from gfsbench.estimators.neural import run_to_completion
from gfsbench.execution.outcomes import RunResult
from gfsbench.execution.workers import execute
from gfsbench.execution.workers.devices import choose_devices
from gfsbench.execution.workers.messages import Request
from gfsbench.execution.workers.pool import Pool


class InProcessPool(Pool):
    """Trains each run on the CPU when it is started. `trained_runs` lists them in order."""

    def __init__(self):
        super().__init__(choose_devices("cpu", core_count=1))
        self.trained_runs, self._finished = [], []
        execute.clear_dataset_cache()

    def start(self, run, *, is_single_run=False):
        self._finished.append((run, self.run_alone(run, RunResult)))
        return True

    def wait(self, timeout_seconds):
        while self._finished:
            yield self._finished.pop(0)

    def run_alone(self, run, result_type, thread_count=None):
        self.trained_runs.append(run)
        request = Request(0, run, 1, False, False, result_type)
        environment = execute.describe_environment(request)
        return run_to_completion(execute.execute_request(request, environment, lambda epoch: None))

    def refit_runs(self, runs, result_type, thread_counts=None):
        return ((run, self.run_alone(run, result_type)) for run in runs)
