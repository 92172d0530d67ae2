import os
import shlex
import sys
from pathlib import Path

import pytest

from gfsbench.errors import InputError
from gfsbench.execution.workers import pool_cache
from gfsbench.execution.workers.devices import list_visible_gpus

os.environ.setdefault("DGLBACKEND", "pytorch")
if not list_visible_gpus():
    os.environ["TRITON_INTERPRET"] = "1"  # read when Triton is imported, which torch may do
SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(autouse=True)
def data_directory(tmp_path, monkeypatch):
    """Give each test temporary working and data directories, and a local dataset mirror."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GFSBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("GFSBENCH_MIRROR", str(SHARED / "data"))
    monkeypatch.setenv("GFSBENCH_PLUGINS", "")
    monkeypatch.setenv("COLUMNS", "200")
    yield tmp_path / "data"
    pool_cache.shutdown_idle_pool()


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real datasets and reference values in ../shared")
    return SHARED


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command line, assert its exit status, and return its captured output."""
    from gfsbench.cli import main

    def run_command(command, status=0):
        monkeypatch.setattr(sys, "argv", ["gfsbench", *shlex.split(command)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output = capsys.readouterr()
        assert (exit_info.value.code or 0) == status, output.err
        return output

    return run_command


@pytest.fixture
def cli_error(capsys):
    """Run a command line that must be rejected, and return its `InputError`."""
    from gfsbench.cli import app

    def get_error(command):
        with pytest.raises(InputError) as raised:
            app(shlex.split(command), prog_name="gfsbench")
        capsys.readouterr()
        return raised.value

    return get_error
