"""Helpers that build, run and read sweeps."""

import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
import yaml

from gfsbench.execution.options import RunOptions
from gfsbench.execution.outcomes import RunFailure, RunResult
from gfsbench.execution.sweep import Sweep
from gfsbench.experiments.suite import load_suite, make_suite
from gfsbench.results.store import Store
from gfsbench.workflows.sweep import run_suite

TINY = {"dataset": "synthetic", "nodes": 120, "features": 9, "hidden": 16, "epochs": 5, "lr": 0.01}
TINY |= {"layers": 2, "dropout": 0.2}
SCORES = ["val", "test", "best_epoch", "parameters", "status"]


def make_suite_content(defaults=None, **sections):
    defaults = TINY | (defaults or {})
    if defaults["dataset"] != "synthetic":
        del defaults["nodes"], defaults["features"]
    return {"name": "s", "splits": 2, "defaults": defaults, **sections}


def write_suite(defaults=None, **sections):
    Path("s.yaml").write_text(
        yaml.safe_dump(make_suite_content(defaults, **sections), sort_keys=False)
    )


def plan_sweep(out, defaults=None, **sections):
    return Sweep.plan(make_suite(make_suite_content(defaults, **sections)), out)


def read_runs(directory="results/s"):
    table = pd.read_csv(f"{directory}/runs.csv", index_col="run_id")
    assert table.index.is_unique
    return table.sort_index()


def record_fake_runs(sweep, get_scores, max_count=None):
    """Record `get_scores(settings, split)` for each run without training, and return the runs."""
    queue, recorded_runs = sweep.build_queue(), []
    while queue.peek() and len(recorded_runs) != max_count:
        run = queue.pop()
        scores = get_scores(run.config.settings, run.split)
        outcome = RunFailure("exception", "fake failure") if scores is None else RunResult(*scores)
        for shared_run in queue.record_outcome(run, outcome):
            sweep.store.add_row(shared_run.to_row(outcome.to_columns(), sweep.store.directory))
        recorded_runs.append(run)
    sweep.store.consolidate(dict(search.build_record() for search in sweep.searches))
    sweep.write_metadata()
    return recorded_runs


def run_sweep(suite="s.yaml", changes=None, out="results", **options):
    """Run a suite file on the CPU, as `gfsbench sweep` does. Returns its `SweepSummary`."""
    run_options = RunOptions(**{"device": "cpu"} | options)
    loaded = load_suite(suite, changes)
    return run_suite(loaded, {}, Path(out), run_options, force=False, slurm=False).summary


def start_sweep_process(*arguments):
    command = [sys.executable, "-m", "gfsbench", "sweep", "s.yaml", *arguments]
    # A test run in the background of a shell inherits an ignored SIGINT.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return psutil.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=restore_sigint)


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"condition is still false after {timeout} s"
        time.sleep(0.02)


def count_stored_runs(directory="results/s"):
    return len(Store(Path(directory)).read_rows())
