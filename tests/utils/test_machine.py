"""Resource limits under the directory layouts of cgroup v1 and v2."""

import pytest
import torch

from gfsbench.execution.workers.devices import choose_devices
from gfsbench.ops.device import get_total_memory
from gfsbench.utils import machine

UNLIMITED_V1 = "9223372036854771712"
LAYOUTS = {
    "v2, limited above the process's group": (
        "0::/job/step",
        {"job/memory.max": "1000000", "job/cpu.max": "250000 100000"}
        | {"job/step/memory.max": "max", "job/step/cpu.max": "max 100000"},
    ),
    "v2, in a container": ("0::/", {"memory.max": "1000000", "cpu.max": "300000 100000"}),
    "v1, in a container that sees only its cgroup": (
        "4:memory:/docker/ab\n2:cpu,cpuacct:/docker/ab\n1:name=systemd:/\n0::/",
        {"memory/memory.limit_in_bytes": "1000000"}
        | {"cpu/cpu.cfs_quota_us": "150000", "cpu/cpu.cfs_period_us": "50000"},
    ),
}


@pytest.fixture
def write_cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_PROCESS_CGROUP_FILE", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "_CGROUP_MOUNT", tmp_path)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 16)
    monkeypatch.delattr("os.sched_getaffinity", raising=False)

    def write_files(process_cgroups, files):
        for name, text in {"cgroup": process_cgroups, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    return write_files


@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_and_cores_respect_cgroup_limits(write_cgroups, layout):
    write_cgroups(*LAYOUTS[layout])
    assert get_total_memory(torch.device("cpu")) == 1_000_000
    assert choose_devices("cpu")[0].core_count == 3


def test_memory_and_cores_default_to_machine_totals(write_cgroups):
    machine_limits = machine.psutil.virtual_memory().total, 16
    assert (
        machine.get_memory_limit(),
        machine.get_core_count(),
    ) == machine_limits  # as on macOS and Windows
    files = {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}
    write_cgroups("4:memory:/\n1:cpu:/", files | {"memory/memory.limit_in_bytes": UNLIMITED_V1})
    assert (machine.get_memory_limit(), machine.get_core_count()) == machine_limits
