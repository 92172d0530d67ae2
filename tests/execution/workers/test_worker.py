"""Worker processes without glibc or `fork`, and under a time limit."""

import os
import subprocess
import sys

import pytest

import gfsbench
from tests.errors import raises_input_error
from tests.sweeps import read_runs

NOT_LINUX = """
import os, platform
platform.libc_ver = lambda *arguments: ("", "")
for name in ("fork", "sched_getaffinity"):
    vars(os).pop(name, None)
"""
LAYER = """
import time, gfsbench

class Hangs(gfsbench.Block):
    def forward(self, x, hop):
        time.sleep(1000)
"""
SCRIPT = """
import multiprocessing, gfsbench

def train():
    tiny = {"nodes": 120, "features": 9, "hidden": 16, "epochs": 5, "splits": 1}
    gfsbench.train("synthetic", "gcn", device="cpu", **tiny)

if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=train)
    child.start()
    child.join()
"""


def test_spawned_process_trains_without_glibc_or_fork(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NOT_LINUX)
    (tmp_path / "script.py").write_text(SCRIPT)
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    environment = os.environ | {"PYTHONPATH": paths}
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=environment, check=True)
    row = read_runs(tmp_path / "results/train").iloc[0]
    assert (row.status, row.precision) == ("ok", "float32")


def test_time_limit_fails_each_hung_run(cli, tmp_path):
    (tmp_path / "slow.py").write_text(LAYER)
    options = "--splits 2 --hidden 8 --set nodes=120 --jobs 1 --device cpu --time-limit 0.5"
    cli(f"train synthetic --model slow:Hangs {options}", status=1)
    assert read_runs("results/train").error_code.tolist() == ["time_limit"] * 2


@pytest.mark.parametrize("limit", [0, -1, float("nan"), float("inf"), "1h"])
def test_train_rejects_invalid_time_limit(cli, limit):
    cli(f"train synthetic --model mlp --time-limit {limit}", status=2)
    with raises_input_error("invalid_value", key="time_limit"):
        gfsbench.train("synthetic", "mlp", time_limit=limit)
