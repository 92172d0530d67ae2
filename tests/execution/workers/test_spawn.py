import os
import subprocess
import sys

import pytest

from gfsbench.execution.workers import spawn
from gfsbench.execution.workers.devices import Device


@pytest.fixture
def spawned_processes(monkeypatch):
    """Replace the worker with a process that waits for the end of its input."""
    processes = []
    popen = subprocess.Popen

    def start_process(command, **options):
        processes.append(popen([command[0], "-S", "-c", "input()"], **options))
        processes[-1].environment = options["env"]
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", start_process)
    yield processes
    for process in processes:
        with process:
            process.kill()


def test_spare_worker_is_acquired_once(spawned_processes):
    with spawn.start_spare_worker():
        acquired = [spawn.acquire_process(os.environ), spawn.acquire_process(os.environ)]
    assert acquired == spawned_processes
    assert [process.poll() for process in acquired] == [None, None]


def test_unused_spare_worker_is_killed(spawned_processes):
    with pytest.raises(KeyError), spawn.start_spare_worker():
        raise KeyError
    assert spawned_processes[0].returncode == -9
    assert spawn.acquire_process(os.environ) is spawned_processes[1]


@pytest.mark.parametrize(
    ("load", "variables", "expected"),
    [
        (5, {}, None),
        (100, {}, "1000"),
        (100, {"GOMP_SPINCOUNT": "7"}, "7"),
        (100, {"OMP_WAIT_POLICY": "ACTIVE"}, None),
    ],
)
def test_spin_count_follows_load_and_user_variables(
    spawned_processes, monkeypatch, load, variables, expected
):
    monkeypatch.setattr("psutil.cpu_percent", lambda interval, percpu: [load, 0])
    for name in ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert spawn.acquire_process(os.environ).environment.get("GOMP_SPINCOUNT") == expected


def test_single_run_uses_more_threads():
    cpu = Device(None, core_count=16)
    assert [cpu.count_threads(size, is_single_run=True) for size in (183, 2708)] == [1, 3]
    assert Device(None, 16, job_count=16).count_threads(2708, is_single_run=True) == 1


def test_preloaded_modules_do_not_query_cuda():
    """A spare worker learns its GPU after these imports, and a query would fix the visible GPUs."""
    code = (
        "import torch\n"
        "torch.cuda.is_available = torch.cuda.device_count = torch.cuda._lazy_init = None\n"
        "import gfsbench.execution.workers.scheduler, gfsbench.estimators.plugin"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.slow
def test_preloaded_trees_leave_lightgbm_complete_for_plugins():
    code = (
        "import platform, sys\n"
        "from gfsbench.execution.workers.scheduler import preload_trees\n"
        "preload_trees()\n"
        "assert platform.machine() == 'aarch64' or 'sklearn' not in sys.modules\n"
        "import lightgbm, pandas\n"
        "lightgbm.LGBMRegressor(verbosity=-1).fit(pandas.DataFrame({'x': [0, 1]}), [0, 1])"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
