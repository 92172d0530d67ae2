import random
from pathlib import Path

import pytest

from gfsbench.execution.sweep import Sweep
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.suite import load_suite
from tests.sweeps import record_fake_runs


@pytest.fixture(autouse=True)
def disable_fsync(monkeypatch):
    """These tests store thousands of fake runs, each in its own file."""
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


@pytest.fixture
def fill_suite(monkeypatch):
    """Return a function that stores random scores for a packaged suite, without its datasets."""

    def get_dataset_info(spec, *_, **__):
        return DatasetInfo.from_sizes(spec.name, 99, 99, 10, 3, 1.0)

    monkeypatch.setattr("gfsbench.experiments.plan.inspect_dataset", get_dataset_info)
    monkeypatch.setenv("COLUMNS", "1000")
    rng = random.Random(0)

    def fill(name, changes=None, only=None, max_run_count=None):
        sweep = Sweep.plan(load_suite(name, changes), Path("results"), only)
        record_fake_runs(
            sweep, lambda settings, split: (rng.random(), 80 + rng.random()), max_run_count
        )
        return sweep

    return fill
