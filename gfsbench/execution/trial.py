"""A short fit of each plug-in before a sweep, so that an error in it is reported at once."""

from collections import defaultdict
from dataclasses import replace

from gfsbench.errors import InputError
from gfsbench.execution.outcomes import RunFailure, RunResult
from gfsbench.execution.workers.pool import Pool
from gfsbench.experiments.runs import Run

_EPOCH_COUNT = 2  # an autograd graph that is retained between epochs fails in the second


def smoke_test_plugins(runs: list[Run], pool: Pool) -> None:
    """Raise `InputError` for a plug-in that fails in both its smallest and its largest run.

    A plug-in that fails only for some settings leaves failed rows, as any model does.
    """
    runs_by_method = defaultdict(list)
    for run in runs:
        if run.config.uses_plugin:
            runs_by_method[run.config.settings.model, run.config.settings.scorer].append(run)
    for method_runs in runs_by_method.values():
        smallest = min(method_runs, key=lambda run: run.config.work)
        largest = max(reversed(method_runs), key=lambda run: run.config.work)
        failure = _find_code_error(smallest, pool)
        is_single_config = smallest.config.id == largest.config.id
        if failure and (is_single_config or _find_code_error(largest, pool)):
            raise InputError(
                f"a short trial of {smallest} failed, so nothing was trained: {failure.reason}",
                code="plugin_trial_failed",
                details={"cause": failure.error_code},
            )


def _find_code_error(run: Run, pool: Pool) -> RunFailure | None:
    config = replace(run.config, settings=run.config.settings.replace(epochs=_EPOCH_COUNT))
    pool.stop_extra_workers()
    outcome = pool.run_alone(Run(config, run.split), RunResult)
    return outcome if isinstance(outcome, RunFailure) and outcome.is_code_error else None
