"""A saved model is replaced as a whole, wherever the replacement is interrupted."""

import itertools
import os
import shutil
from pathlib import Path

import pytest

from gfsbench.serialization.model_directory import locate_model_files, replace_model_files

FILE_NAMES = ("model.pt", "model.json", "predictions.csv")
OLD_MODEL = {f"{parent}{name}": "old" for parent in ("", "this-graph-only/") for name in FILE_NAMES}
NEW_MODEL = dict.fromkeys(FILE_NAMES, "new")
USER_FILES = {"notes.txt": "user", "plots/loss.png": "user"}


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content)


def read_files(directory):
    paths = filter(Path.is_file, directory.rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_text() for path in paths}


def save_files(directory, contents):
    with replace_model_files(directory) as staging:
        write_files(staging, contents)


def hook_file_operations(monkeypatch, callback):
    """Call `callback` before each operation that changes a directory entry."""
    for name in ("rename", "replace", "unlink", "rmdir", "mkdir"):

        def call_hooked(*arguments, operation=getattr(os, name), **options):  # noqa: B008
            callback()
            return operation(*arguments, **options)

        monkeypatch.setattr(os, name, call_hooked)


@pytest.fixture
def directory(tmp_path):
    write_files(tmp_path / "best", OLD_MODEL | USER_FILES)
    return tmp_path / "best"


def test_replace_model_files_removes_stale_model_and_keeps_user_files(directory):
    save_files(directory, NEW_MODEL)
    assert read_files(directory) == NEW_MODEL | USER_FILES
    assert not (directory / "this-graph-only").exists()


def test_replace_model_files_keeps_user_file_beside_stale_model(directory):
    write_files(directory, {"this-graph-only/notes.txt": "user"})
    save_files(directory, NEW_MODEL)
    assert read_files(directory) == NEW_MODEL | USER_FILES | {"this-graph-only/notes.txt": "user"}


def test_replace_model_files_supports_working_directory_and_symlink(directory, monkeypatch):
    Path("link").symlink_to(directory)
    save_files(Path("link"), OLD_MODEL)
    assert Path("link").is_symlink()
    monkeypatch.chdir(directory)
    save_files(Path(), NEW_MODEL)
    assert read_files(Path()) == NEW_MODEL | USER_FILES


def test_replace_model_files_keeps_previous_model_if_block_raises(directory):
    with pytest.raises(OSError), replace_model_files(directory) as staging:
        (staging / "model.pt").write_text("new")
        raise OSError
    assert read_files(directory) == OLD_MODEL | USER_FILES


def test_locate_model_files_finds_whole_model_after_kill_at_any_step(
    directory, tmp_path, monkeypatch
):
    snapshots = []
    with monkeypatch.context() as patch:
        hook_file_operations(patch, lambda: snapshots.append(read_files(directory)))
        save_files(directory, NEW_MODEL)

    loaded_models = []
    for snapshot in snapshots:
        copy = tmp_path / "copy"
        write_files(copy, snapshot)
        visible_files = read_files(locate_model_files(copy))
        loaded_models.append({k: v for k, v in visible_files.items() if k in OLD_MODEL})
        save_files(copy, dict.fromkeys(FILE_NAMES, "next"))
        remaining_files = {k: v for k, v in read_files(copy).items() if not k.endswith(".part")}
        assert remaining_files == dict.fromkeys(FILE_NAMES, "next") | USER_FILES
        shutil.rmtree(copy)
    assert [model for model, _ in itertools.groupby(loaded_models)] == [OLD_MODEL, NEW_MODEL]


def test_replace_model_files_leaves_one_model_after_interrupt_at_any_step(directory, monkeypatch):
    outcomes = []
    for failing_step in range(25):
        write_files(directory, OLD_MODEL)
        steps = itertools.count()

        def interrupt_once(steps=steps, failing_step=failing_step):
            if next(steps) == failing_step:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            hook_file_operations(patch, interrupt_once)
            try:
                save_files(directory, NEW_MODEL)
            except KeyboardInterrupt:
                outcomes.append(read_files(directory))
    distinct_outcomes = [files for files, _ in itertools.groupby(outcomes)]
    assert distinct_outcomes == [OLD_MODEL | USER_FILES, NEW_MODEL | USER_FILES]
