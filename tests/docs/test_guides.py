"""Each guide's commands, read from its Markdown, succeed in order in an empty directory."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import gfsbench
from gfsbench.execution.options import RunOptions
from gfsbench.experiments import cells, plan
from gfsbench.workflows.compare import workflow

ROOT = Path(__file__).parents[2]
GUIDES = sorted((ROOT / "docs" / "guides").glob("*.md"))
VERDICTS = ["gain", "loss", "equal", "undecided"]
parametrize_guides = pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)


@pytest.fixture(autouse=True)
def copy_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture
def short_runs(monkeypatch):
    """Limit every command to two splits, two trials, two epochs and one reused worker."""
    expand, make_settings, pool = cells.expand_suite, cells.make_settings, RunOptions.open_pool

    def expand_small_suite(suite, *arguments):
        strategy = suite.strategy
        if strategy.method != "grid":
            strategy = strategy.model_copy(update={"trials": 2})
        return expand(
            replace(suite, splits=min(suite.splits or 2, 2), strategy=strategy), *arguments
        )

    monkeypatch.setattr(plan, "expand_suite", expand_small_suite)
    small = {"epochs": 2, "hidden": 16}
    monkeypatch.setattr(cells, "make_settings", lambda values: make_settings(values | small))
    monkeypatch.setattr(
        RunOptions, "open_pool", lambda self: pool(replace(self, jobs=1, keep_workers=True))
    )
    # With a budget of 0, `compare` runs only its first step.
    monkeypatch.setattr(workflow, "validate_positive_number", lambda key, value: 0)
    monkeypatch.setattr("gfsbench.workflows.dry_run.estimate_seconds", lambda runs, pool: 1.0)


def read_commands(guide, request):
    """Return the lines of the `sh` blocks of `guide`. Request the mirror if they download."""
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", guide.read_text(encoding="utf-8"))
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    if any(line.startswith("gfsbench download") for line in lines):
        request.getfixturevalue("shared")
    return lines


def assert_all_trained():
    runs = pd.concat(map(pd.read_csv, Path().glob("*/*/runs.csv")))
    assert set(runs.status) == {"ok"}


@parametrize_guides
def test_guide_commands_succeed_with_short_runs(guide, request, cli, short_runs):
    for line in read_commands(guide, request):
        if line.startswith("gfsbench "):
            command, _, file = line.removeprefix("gfsbench ").partition(" > ")
            output = cli(command).out
            if file:
                Path(file).write_text(output, encoding="utf-8")
        else:
            subprocess.run(line, shell=True, check=True)
    assert_all_trained()


@pytest.mark.slow
@parametrize_guides
def test_guide_commands_succeed_unmodified(guide, request):
    subprocess.run(["sh", "-ec", "\n".join(read_commands(guide, request))], check=True)
    assert_all_trained()


def test_demo_reports_verdicts_with_short_runs(short_runs):
    runpy.run_path("examples/demo.py")
    assert gfsbench.report("results/demo").verdict.isin(VERDICTS).sum() == 4


@pytest.mark.slow
def test_demo_gains_only_with_tfi_on_synthetic_parity():
    runpy.run_path("examples/demo.py")
    report = gfsbench.report("results/demo")
    gains = report[report.verdict == "gain"]
    assert gains[["dataset", "selector"]].to_numpy().tolist() == [["synthetic-parity", "tfi"]]
