"""The memory and core limits of this process, including those of its container or job."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

_PROCESS_CGROUP_FILE = Path("/proc/self/cgroup")
_CGROUP_MOUNT = Path("/sys/fs/cgroup")


def get_memory_limit() -> int:
    """Return the machine's memory in bytes, or the process's lowest cgroup limit if smaller."""
    limits = [psutil.virtual_memory().total]
    for group in _iter_cgroup_directories("memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):  # cgroup v2, v1
            limits += [int(token) for token in _read_tokens(group / name) if token != "max"]
    return min(limits)


def get_core_count() -> int:
    """Return the physical core count, capped by the CPU affinity and the rounded-up CPU quota.

    Logical cores are not counted, because two threads on one core share its matmul throughput.
    """
    core_counts = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        core_counts.append(len(os.sched_getaffinity(0)))
    for group in _iter_cgroup_directories("cpu"):
        v1_quota = _read_tokens(group / "cpu.cfs_quota_us") + _read_tokens(
            group / "cpu.cfs_period_us"
        )
        match _read_tokens(group / "cpu.max") or v1_quota:
            case [quota, period] if quota not in {"max", "-1"}:
                core_counts.append(math.ceil(int(quota) / int(period)))
    return min(core_counts)


def _iter_cgroup_directories(controller: str) -> Iterator[Path]:
    """Yield the directories of the process's cgroup and its ancestors, whose limits all apply.

    A container may see only the root directory, which is then the container's cgroup.
    """
    for line in _read_text(_PROCESS_CGROUP_FILE).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # v2 has one tree for all controllers
            mount = _CGROUP_MOUNT
        elif controller in controllers.split(","):
            mount = _CGROUP_MOUNT / controller
        else:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for directory in (group, *group.parents):
            yield mount / directory


def _read_tokens(path: Path) -> list[str]:
    return _read_text(path).split()


def _read_text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:  # there is no such limit, or this is not Linux
        return ""
