"""Calling Slurm's commands so that the user's environment does not change what they do."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from gfsbench.errors import InputError
from gfsbench.experiments.options import Slurm

# These describe the allocation that the command runs in, or filter what squeue shows.
_INHERITED = ("SLURM_", "SLURMD_", "SRUN_", "SQUEUE_")
# These identify the cluster and the user.
_PRESERVED = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT", "SLURM_UMASK")
# An exported SBATCH_ variable takes precedence over the job script. A sweep always sets these:
_ALWAYS_OVERRIDDEN = (
    *("JOB_NAME", "ARRAY_INX", "TIMELIMIT", "SIGNAL", "REQUEUE", "NO_REQUEUE", "CPUS_PER_GPU"),
    *("OUTPUT", "ERROR", "OPEN_MODE", "EXPORT", "WAIT"),
)
# A sweep sets these if the suite has the option:
_OVERRIDDEN_BY_OPTION = {
    "partition": ("PARTITION",),
    "account": ("ACCOUNT",),
    "qos": ("QOS",),
    "constraint": ("CONSTRAINT",),
    "mem": ("MEM_PER_NODE", "MEM_PER_CPU", "MEM_PER_GPU"),
    "gpus": ("GRES", "GPUS", "GPUS_PER_NODE", "GPUS_PER_TASK"),
}
_DEFAULT_ARRAY_LIMIT = 1001


def count_queued_jobs(name: str) -> int:
    """Return the number of the user's pending or running jobs called `name`, on any partition."""
    filters = f"--user={os.getuid()}", f"--name={name}"
    listing = _run_command("squeue", "--all", "--noheader", "--array", "--format=%i", *filters)
    return len(re.findall(r"^\d", listing, re.MULTILINE))  # other lines name a cluster


def get_max_array_size() -> int:
    """Return the cluster's maximum number of tasks in a job array."""
    limit = re.search(
        r"^MaxArraySize\s*=\s*(\d+)", _run_command("scontrol", "show", "config"), re.M
    )
    return int(limit[1]) if limit else _DEFAULT_ARRAY_LIMIT


@contextmanager
def hide_slurm_variables(options: Slurm) -> Iterator[None]:
    """Temporarily remove the environment variables that would override `options`.

    submitit's `clean_env` would also hide the cluster's address and the user's default account.
    """
    overridden = list(_ALWAYS_OVERRIDDEN)
    for option, variables in _OVERRIDDEN_BY_OPTION.items():
        if getattr(options, option):
            overridden += variables
    overriding = {f"SBATCH_{variable}" for variable in overridden}
    names = [name for name in os.environ if name in overriding or _is_inherited(name)]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _is_inherited(variable: str) -> bool:
    return variable.startswith(_INHERITED) and variable not in _PRESERVED


def _run_command(*command: str) -> str:
    environment = {name: value for name, value in os.environ.items() if not _is_inherited(name)}
    if "SBATCH_CLUSTERS" in environment:  # the jobs go there, and only sbatch reads this name
        environment["SLURM_CLUSTERS"] = environment["SBATCH_CLUSTERS"]
    process = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    if process.returncode:
        raise InputError(
            f"{command[0]} failed: {process.stderr}. Submitted jobs are not affected",
            code="slurm_command_failed",
            details={"command": command[0]},
        )
    return process.stdout
