import errno
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock

from gfsbench.results import store as store_module
from gfsbench.results.store import Store
from tests.errors import raises_input_error
from tests.sweeps import plan_sweep, record_fake_runs


def make_row(run_id, **changes):
    return {
        "run_id": run_id,
        "split": 0,
        "status": "ok",
        "val": 1,
        "test": 2,
        "finished": "1",
    } | changes


def test_concurrent_writers_store_each_run_once(tmp_path):
    def write(writer):
        store = Store(tmp_path)
        for index in range(30):
            store.add_row(make_row(f"{writer % 3}-{index}"))
            if index % 7 == writer:
                store.consolidate({})
            assert f"{writer % 3}-{index}" in set(store.read_rows().run_id)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    Store(tmp_path).consolidate({})
    assert pd.read_csv(tmp_path / "runs.csv").run_id.value_counts().tolist() == [1] * 90


def test_later_score_replaces_row_but_failure_does_not(tmp_path):
    store = Store(tmp_path)
    for changes, expected in (
        ({"status": "failed", "val": None}, ""),
        ({"val": 5, "finished": "2"}, "5"),
        ({"status": "failed", "val": None, "finished": "3"}, "5"),
        ({"val": 4, "finished": "4"}, "4"),
    ):
        store.add_row(make_row("a", **changes))
        store.consolidate({})
        assert store.read_rows().val.tolist() == [expected]


def test_store_escapes_formulas_and_keeps_extra_columns(tmp_path):
    store, names = Store(tmp_path), ["=1+1", "'=x", "-a", "@b", "NA", "007", 'a,"b"\nc', "é"]
    for index, name in enumerate(names):
        store.add_row(make_row(f"{index}e5", dataset=name, finished=str(index)))
    store.consolidate({})
    table = pd.read_csv(store.runs_path, dtype=str, na_filter=False)
    assert not table.dataset.str.match("[=+@-]").any()
    table.assign(custom="preserved").to_csv(store.runs_path, index=False, encoding="utf-8-sig")
    store.add_row(make_row("new", dataset="x"))
    store.consolidate({})
    assert store.read_rows().dataset.tolist() == [*names, "x"]
    assert store.read_rows().custom.tolist() == ["preserved"] * 8 + [""]


@pytest.mark.parametrize(
    ("corrupt", "code"),
    [
        (lambda text: text.replace(",", ";"), "missing_columns"),
        (lambda text: text.replace("\n", "\nb,cora\n", 1), "invalid_run_row"),
    ],
)
def test_consolidate_rejects_corrupt_table_without_changing_it(tmp_path, corrupt, code):
    store = Store(tmp_path)
    store.add_row(make_row("a"))
    store.consolidate({})
    store.runs_path.write_text(corrupted := corrupt(store.runs_path.read_text()))
    store.add_row(make_row("c"))
    with raises_input_error(code):
        store.consolidate({})
    assert store.runs_path.read_text() == corrupted


def test_read_rows_rejects_newer_format(tmp_path):
    (tmp_path / "suite.json").write_text(json.dumps({"format": 2, "other": "keys"}))
    with raises_input_error("unsupported_format_version", format=2):
        Store(tmp_path).read_rows()


def test_truncated_table_keeps_complete_rows(tmp_path):
    store, time = Store(tmp_path), "2027-01-04T12:04:30.488+00:00"
    store.add_row(make_row("a", finished=time))
    store.add_row(make_row("b", finished=time.replace("488", "489"), dataset='é, "x"', test=71.25))
    store.consolidate({})
    content = store.runs_path.read_bytes()
    header, first, last = (len(line) for line in content.splitlines(keepends=True))
    for size in (0, 9, header, *range(header + first - 2, len(content) + 1)):
        store.runs_path.write_bytes(content[:size])
        ends = {"a": header + first - 1, "b": header + first + last - 1}
        assert store.read_rows().run_id.tolist() == [
            name for name, end in ends.items() if size >= end
        ]


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_read_rows_accepts_other_line_endings(tmp_path, line_end):
    record_fake_runs(
        sweep := plan_sweep(tmp_path, {"model": "gcn"}), lambda settings, split: (1, 2)
    )
    table = sweep.store.runs_path
    table.write_bytes(line_end.join(table.read_bytes().splitlines()))
    assert len(sweep.store.read_rows()) == 2


def test_sweep_repairs_truncated_files_and_skips_invalid_ones(cli, cli_error):
    def store_fake_sweep():
        return record_fake_runs(
            plan_sweep(Path("results"), {"model": "gcn"}), lambda _, split: (1, 70 + split)
        )

    store_fake_sweep()
    report = cli("report results").out
    invalid_files = {"._a.json": b"\0\5\x16\7\xff", "empty.json": b"", "list.json": b"[1]"}
    invalid_files |= {"cut.json": b'{"run_id": "a', "other.json": b'{"run_id": "a"}'}
    for directory in (Path("results/s/pending"), Path("results/s/running")):
        (directory / "directory.json").mkdir(parents=True)
        for name, content in invalid_files.items():
            (directory / name).write_bytes(content)
    table, manifest = Path("results/s/runs.csv"), Path("results/s/suite.json")
    table.write_bytes(table.read_bytes()[:-150])
    status = cli("status")
    assert re.findall(r"\d+", status.out) == ["1", "0", "1"]  # done, failed, remaining
    assert str(table) in status.err
    manifest.write_bytes(manifest.read_bytes()[:100])
    assert cli_error("report results").code == "corrupt_manifest"

    assert len(store_fake_sweep()) == 1
    assert cli("report results").out == report
    assert len(pd.read_csv(table)) == 2
    assert {path.name for path in Path("results/s/pending").iterdir()} == {
        *invalid_files,
        "directory.json",
    }


def test_read_tsne_points_drops_truncated_embedding(tmp_path):
    store = Store(tmp_path)
    store.add_tsne_points(pd.DataFrame({"config_id": list("aabb"), "class": 0, "x": 1.5, "y": 2.5}))
    (tmp_path / "tsne.csv").write_bytes((tmp_path / "tsne.csv").read_bytes()[:-7])
    assert store.read_tsne_points().config_id.tolist() == ["a", "a"]


def test_consolidate_reports_lock_timeout_and_failure(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "LOCK_TIMEOUT_SECONDS", 0.05)
    lock_path = str(tmp_path / ".lock")
    with FileLock(lock_path), raises_input_error("lock_timeout", path=lock_path):
        Store(tmp_path).consolidate({})

    monkeypatch.setattr("fcntl.flock", make_failing_flock(errno.ENOLCK))
    with raises_input_error("lock_failed", path=lock_path):
        Store(tmp_path).consolidate({})


@pytest.mark.filterwarnings("ignore:flock")
def test_store_works_without_flock(tmp_path, monkeypatch):
    monkeypatch.setattr("fcntl.flock", make_failing_flock(errno.ENOSYS))
    store = Store(tmp_path)
    for name in "ab":
        store.add_row(make_row(name))
        store.consolidate({})
    assert pd.read_csv(store.runs_path).run_id.tolist() == ["a", "b"]


def make_failing_flock(code):
    def flock(*arguments):
        raise OSError(code, os.strerror(code))

    return flock
