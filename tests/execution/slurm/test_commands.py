"""The arguments and environment of Slurm commands, which are replaced by stub scripts."""

import os
import shlex
from pathlib import Path

import pytest

from gfsbench.execution.slurm.commands import count_queued_jobs
from tests.sweeps import write_suite

SCRIPTS = {
    "sbatch": 'cat "$1" >> scripts; env > environment; echo Submitted batch job 7',
    "scontrol": "echo MaxArraySize = 3",
    "srun": "",
    # As for a user who is not root: a hidden partition needs --all, and SQUEUE_ variables filter.
    "squeue": """
        [ -e queue ] && [ -z "$SQUEUE_STATES$SQUEUE_PARTITION" ] || exit 0
        [ -z "$SLURM_CLUSTERS" ] || echo "CLUSTER: $SLURM_CLUSTERS"
        case " $* " in *" --all "*) cat queue;; esac
    """,
}


@pytest.fixture(autouse=True)
def fake_commands(cli, tmp_path, monkeypatch):
    Path("bin").mkdir()
    for name, body in SCRIPTS.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{body}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)


def submit_sweep(cli, **slurm):
    """Return the job scripts and the environment of sbatch. No job is executed."""
    write_suite(grid={"model": "gcn"}, slurm=slurm)
    cli("sweep s.yaml --slurm", status=1)
    lines = Path("environment").read_text().splitlines()
    return Path("scripts").read_text(), dict(line.partition("=")[::2] for line in lines)


def test_count_queued_jobs_ignores_squeue_filters(monkeypatch):
    Path("queue").write_text("7_0\n7_1\n8\n")
    monkeypatch.setenv("SQUEUE_STATES", "RUNNING")
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    assert count_queued_jobs("a") == 3
    monkeypatch.setenv("SBATCH_CLUSTERS", "second")
    assert count_queued_jobs("a") == 3


def test_submission_hides_allocation_and_keeps_user_defaults(cli, monkeypatch):
    dropped = ["SLURM_JOB_ID", "SLURM_CPU_BIND", "SLURM_MEM_PER_CPU", "SRUN_CPUS_PER_TASK"]
    dropped += ["SBATCH_PARTITION", "SBATCH_JOB_NAME", "SBATCH_EXPORT", "SBATCH_MEM_PER_CPU"]
    preserved = ["SLURM_CONF", "SBATCH_ACCOUNT", "SBATCH_QOS", "SBATCH_WCKEY"]
    for name in (*dropped, *preserved):
        monkeypatch.setenv(name, "mine")
    before = dict(os.environ)
    _, environment = submit_sweep(cli, partition="main", mem="4G")
    assert [name for name in (*dropped, *preserved) if name in environment] == preserved
    assert before.items() <= os.environ.items()


@pytest.mark.parametrize(("gpus", "gres"), [(2, "gpu:2"), ("a100:1", "gpu:a100:1")])
def test_job_script_requests_gpus_and_cores_without_wckey(cli, gpus, gres):
    scripts, _ = submit_sweep(cli, gpus=gpus, cpus=4)
    assert scripts.count(f"#SBATCH --gres={gres}\n") == 2  # the array, and the last job
    assert "--wckey" not in scripts
    steps = [shlex.split(line) for line in scripts.splitlines() if line.startswith("srun")]
    assert ["--cpus-per-task=4" in step for step in steps] == [True, True]
