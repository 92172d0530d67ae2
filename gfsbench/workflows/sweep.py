"""The `sweep` workflow: run a suite and its analyses, locally or on Slurm."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gfsbench.errors import InputError
from gfsbench.execution.options import RunOptions
from gfsbench.execution.run_queue import SweepSummary
from gfsbench.execution.slurm.job_array import check_slurm, run_on_slurm
from gfsbench.execution.sweep import Sweep
from gfsbench.execution.workers.pool import Pool
from gfsbench.experiments.cells import Filters
from gfsbench.experiments.suite import Suite
from gfsbench.workflows.analyses.suite_statistics import record_suite_statistics
from gfsbench.workflows.analyses.tsne import record_tsne_projections


class SuiteResult(NamedTuple):
    """The result of `run_suite`. With `statistics: true`, `statistics` replaces `sweep`."""

    sweep: Sweep | None
    summary: SweepSummary = SweepSummary()
    statistics: pd.DataFrame | None = None


def run_suite(
    suite: Suite,
    only: Filters,
    output_directory: Path,
    run_options: RunOptions,
    *,
    force: bool,
    slurm: bool,
) -> SuiteResult:
    """Run the unfinished runs of `suite`.

    Args:
        only: The filters of `--only`.
        output_directory: The parent of the suite's results directory.
        force: Also retrain finished runs.
        slurm: Submit a Slurm job array instead of training locally.
    """
    if suite.statistics:
        return SuiteResult(
            None, statistics=pd.DataFrame(record_suite_statistics(suite, only, output_directory))
        )
    if slurm:
        sweep = plan_slurm_sweep(suite, only, output_directory, run_options, force=force)
        return SuiteResult(sweep, run_on_slurm(sweep, suite.slurm, run_options))
    with run_options.open_pool() as pool:
        sweep = Sweep.plan(suite, output_directory, only, force=force)
        return SuiteResult(sweep, run_locally(sweep, pool))


def run_locally(sweep: Sweep, pool: Pool) -> SweepSummary:
    """Run `sweep` on the workers of `pool`, then its t-SNE analysis if the suite has one."""
    summary = sweep.run(pool)
    if sweep.suite.tsne:
        record_tsne_projections(sweep.store, sweep.searches, sweep.read_results(), pool)
    return summary


def plan_slurm_sweep(
    suite: Suite,
    only: Filters,
    output_directory: Path,
    run_options: RunOptions,
    *,
    force: bool,
    allow_download: bool = True,
) -> Sweep:
    """Return `Sweep.plan` of `suite`, after checking that `run_options` are valid on Slurm."""
    check_slurm()
    if run_options.gpus or run_options.device != "auto":
        raise InputError(
            "--gpus and --device do not apply with --slurm. Use --set slurm.gpus=1",
            code="conflicting_options",
            fixes=[{"slurm.gpus": 1}],
        )
    sweep = Sweep.plan(suite, output_directory, only, force=force, allow_download=allow_download)
    if not suite.slurm.gpus and sweep.build_queue().requires_tf32:
        raise InputError(
            "precision=tf32 requires a GPU. Request one with --set slurm.gpus=1",
            code="tf32_unsupported",
            fixes=[{"slurm.gpus": 1}],
        )
    return sweep
