"""Job arrays on the real one-node Slurm of `make test-slurm`, whose MaxArraySize is 3."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.sweeps import (
    SCORES,
    count_stored_runs,
    read_runs,
    start_sweep_process,
    wait_until,
    write_suite,
)

pytestmark = pytest.mark.slurm


def list_jobs(*options):
    return subprocess.check_output(["squeue", "-h", "-o", "%i", *options], text=True).split()


def count_submitted_tasks():
    return len(list(Path("results/s/slurm").glob("*_log.out")))


def assert_matches_local_sweep(cli):
    cli("sweep s.yaml --out local --device cpu")
    pd.testing.assert_frame_equal(read_runs()[SCORES], read_runs("local/s")[SCORES])
    reports = [cli(f"report {directory}").out for directory in ("results", "local")]
    assert len({report.partition(": budget")[0] for report in reports}) == 1  # times differ


@pytest.mark.parametrize("strategy", [{}, {"method": "tpe", "trials": 5, "splits": 1}])
def test_slurm_sweep_matches_local_sweep(cli, strategy):
    grid = {"model": ["gcn", "sage"], "selector": ["none", "tfi"]}
    search = {"ratio": [0.3, 0.6], "lr": [0.001, 0.01, 0.03]}
    write_suite(grid=grid, search=search, strategy=strategy, slurm={"time": "0:10:00"})
    cli("sweep s.yaml --slurm --set slurm.partition=main")
    assert count_submitted_tasks() == 3 + 1  # the array, and the collecting job
    assert_matches_local_sweep(cli)
    cli("sweep s.yaml --slurm")
    assert count_submitted_tasks() == 3 + 1


def test_slurm_proxy_search_matches_local_sweep(cli):
    write_suite(grid={"model": "gcn", "selector": ["none", "tfi"]})
    cli("sweep s.yaml --slurm")
    assert_matches_local_sweep(cli)


def test_slurm_halving_matches_local_sweep(cli):
    sections = {"grid": {"model": "gcn"}, "search": {"lr": [0.001, 0.003, 0.01, 0.02, 0.03]}}
    write_suite({"epochs": 60}, strategy={"method": "halving"}, **sections)
    cli("sweep s.yaml --slurm")
    assert count_submitted_tasks() == 2 + 1  # one task per split
    assert_matches_local_sweep(cli)
    actual, expected = (
        pd.read_csv(f"{directory}/s/partial-runs.csv").set_index("run_id").sort_index()["val"]
        for directory in ("results", "local")
    )
    assert len(actual) >= 2 * 5
    pd.testing.assert_series_equal(actual, expected)
    assert not list(Path("results/s/pending").glob("*"))


@pytest.mark.parametrize("interruption", [["scontrol", "requeue"], ["scancel", "--signal=USR2"]])
def test_jobs_survive_submitter_exit_and_requeue(cli, interruption):
    """Slurm sends USR2 shortly before the time limit."""
    write_suite({"epochs": 300}, grid={"model": "gcn", "seed": list(range(8))}, slurm={"tasks": 2})
    submitter = start_sweep_process("--slurm")
    wait_until(count_stored_runs)
    submitter.kill()
    task = list_jobs("--states=R")[0]
    subprocess.run([*interruption, task], check=True)
    wait_until(lambda: task in list_jobs("--states=PD", "--array"))
    wait_until(lambda: not list_jobs(), timeout=300)
    assert not list(Path("results/s/pending").glob("*.json"))
    assert_matches_local_sweep(cli)


def test_second_submitter_waits_for_running_jobs(cli):
    write_suite({"epochs": 300}, grid={"model": "gcn", "seed": [0, 1]})
    submitter = start_sweep_process("--slurm")
    wait_until(lambda: len(list_jobs("--array")) == 4)
    submitter.kill()
    cli("sweep s.yaml --slurm")
    assert read_runs().status.tolist() == ["ok"] * 4
    assert count_submitted_tasks() == 3 + 1


def test_sweep_reports_rejected_job(cli_error):
    write_suite(grid={"model": "gcn"}, slurm={"partition": "absent"})
    assert cli_error("sweep s.yaml --slurm").code == "slurm_rejected_job"


def test_slurm_jobs_load_plugins(cli):
    examples = Path(__file__).parents[3] / "examples"
    cli(f"sweep {examples}/plugins.yaml --slurm --set slurm.tasks=1 --set splits=1")
    assert read_runs("results/plugins").status.tolist() == ["ok"] * 4


def test_slurm_sweep_ignores_enclosing_allocation(cli):
    write_suite(grid={"model": "gcn"}, slurm={"partition": "main", "cpus": 2, "tasks": 1})
    defaults = ["SBATCH_PARTITION=absent", "SBATCH_JOB_NAME=mine", "SQUEUE_STATES=SUSPENDED"]
    names = subprocess.check_output(["srun", "--cpus-per-task=1", "env"], text=True).splitlines()
    allocation = [line for line in names if line.startswith(("SLURM", "SRUN"))]
    command = [sys.executable, "-m", "gfsbench", "sweep", "s.yaml", "--slurm"]
    subprocess.run(["env", *allocation, *defaults, *command], check=True)
    assert read_runs().status.tolist() == ["ok"] * 2


AS_NOBODY = """
import os, subprocess
from gfsbench.execution.slurm.commands import count_queued_jobs

os.chdir("/")
os.setgid(65534)
os.setuid(65534)
held = ["sbatch", "--quiet", "--hold", "--partition=hidden", "--job-name=held", "--wrap=true"]
subprocess.run(held, check=True)
print(count_queued_jobs("held"))
"""


def test_count_queued_jobs_includes_hidden_partition_for_non_root():
    count = subprocess.check_output([sys.executable, "-c", AS_NOBODY], text=True)
    subprocess.run(["scancel", "--name=held"], check=True)
    assert count == "1\n"
