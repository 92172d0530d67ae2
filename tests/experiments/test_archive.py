"""A results directory is usable without the original suite and plug-in files."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gfsbench.execution.sweep import Sweep
from gfsbench.experiments.suite import load_suite
from gfsbench.plugins import loading
from tests.graphs import make_hub_arrays
from tests.sweeps import record_fake_runs, write_suite

MODEL = """
import pathlib, torch
from archived_parts.width import WIDTH

pathlib.Path("was-run").touch()

class Net(torch.nn.Module):
    def __init__(self, in_channels, out_channels, tau=1.0):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(in_channels, WIDTH), torch.nn.Linear(WIDTH, out_channels)
        )

    def forward(self, x, edge_index):
        return self.layers(x)
"""


def test_report_imports_no_plugin_and_replay_uses_archived_source(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("archived_parts").mkdir()
    Path("archived_parts/__init__.py").touch()
    Path("archived_parts/width.py").write_text("WIDTH = 4\n")
    Path("archived.py").write_text(MODEL)
    grid = [{"model": "archived:Net", "tau": [1, 2]}, {"model": "mlp"}]
    write_suite(grid=grid, splits=1, reference="archived:Net,tau=2")
    cli("sweep s.yaml --jobs 1")
    shutil.copytree("results/s", "colleague/s")
    Path("archived.py").unlink()
    shutil.rmtree("archived_parts")

    def run(*arguments):
        command = [sys.executable, "-m", "gfsbench", *arguments]
        environment = os.environ | {"GFSBENCH_PLUGINS": ""}
        options = {"cwd": "colleague", "env": environment, "encoding": "utf-8"}
        return subprocess.check_output(command, **options)

    assert "archived:Net (tau=2.0)" in run("report", "s")
    assert not Path("colleague/was-run").exists()
    row = pd.read_csv("colleague/s/runs.csv", dtype=str).query("model != 'mlp'").iloc[0]
    assert Path(f"colleague/s/plugins/{row.code}/archived.py").read_text() == MODEL
    replayed = [line.split() for line in run("replay", row.run_id, "s").splitlines()]
    assert ["test", row.test, row.test] in replayed
    assert Path("colleague/was-run").exists()


def test_serialized_plugin_loads_from_archived_files(tmp_path, data_directory):
    name = loading.serialize_plugin(lambda evidence: 7, "scores")
    for path, content in loading.read_plugin_files("selector", name).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content)
    shutil.rmtree(data_directory)
    loading.add_search_path(tmp_path)
    assert loading.load_plugin("selector", name)(None) == 7


@pytest.mark.parametrize("changes", [{}, {"epochs": "7", "seeds": "2", "strategy.trials": "2"}])
def test_resolved_suite_defines_the_same_runs(cli, changes):
    np.savez("shop.npz", **make_hub_arrays())
    Path("base.yaml").write_text(
        "defaults: {patience: none}\n"
        "search: {lr: {low: 1e-4, high: 1e-2, log: true}, layers: {low: 1, high: 3}}\n"
        "strategy: {method: random, trials: 3}\n"
        "overrides: [{where: {dataset: shop.npz, model: gat}, set: {heads: 2}}]\n"
    )
    Path("s.yaml").write_text(
        "include: base.yaml\nsplits: 1\nreference: gat\nnames: {gat: Ours}\n"
        "grid: {dataset: shop.npz, model: [gcn, gat]}"
    )
    record_fake_runs(Sweep.plan(load_suite("s.yaml", changes), Path("results")), lambda *_: (1, 2))
    Path("base.yaml").unlink()
    reloaded = Sweep.plan(load_suite("results/s/resolved-suite.yaml"), Path("results"))
    queue = reloaded.build_queue()
    assert (queue.pending_count, len(queue.finished_ids)) == (0, len(reloaded.store.read_rows()))
    assert reloaded.read_results().presentation == reloaded.store.read_manifest().presentation
