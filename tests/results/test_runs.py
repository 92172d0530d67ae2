import io
import json
import math

import pandas as pd

from gfsbench.results.manifest import read_manifest
from gfsbench.results.runs import parse_runs, to_typed_frame
from tests.sweeps import plan_sweep, record_fake_runs


def store_fake_search(directory, **sections):
    sweep = plan_sweep(directory, grid={"model": "gcn", "selector": ["none", "tfi"]}, **sections)
    record_fake_runs(sweep, lambda settings, split: (settings.lr, 70.25) if split else None)
    return sweep.store


def test_parse_runs_converts_scores_and_hyperparameters(tmp_path):
    store = store_fake_search(tmp_path, search={"lr": [3e-5], "layers": [3], "ratio": [0.5]})
    rows = store.read_rows().assign(tag="007")
    runs = parse_runs(rows, ["lr", "layers", "tag"])
    failed, scored = (runs[rows.config_id[0], split] for split in (0, 1))
    assert (scored.is_ok, scored.val, scored.test, scored.epochs) == (True, 3e-5, 70.25, 5)
    assert scored.hyperparameters == {"lr": 3e-5, "layers": 3, "tag": "007"}
    assert not failed.is_ok
    assert math.isnan(failed.test)


def test_to_typed_frame_matches_read_csv(tmp_path):
    rows = store_fake_search(tmp_path).read_rows().assign(run_id="12e345")
    expected = pd.read_csv(
        io.StringIO(rows.to_csv(index=False)),
        dtype=dict.fromkeys(["run_id", "config_id", "fit_id"], str),
        keep_default_na=False,
        na_values=[""],
    )
    expected = expected.sort_values(["config_id", "split"], ignore_index=True)
    pd.testing.assert_frame_equal(
        to_typed_frame(rows).dropna(axis=1, how="all"), expected.dropna(axis=1, how="all")
    )


def test_manifest_keeps_stored_field_names(tmp_path):
    path = store_fake_search(tmp_path, seeds=2).directory / "suite.json"
    stored = list(json.loads(path.read_text())["cells"].values())[-1]
    record = list(read_manifest(path).cells.values())[-1]
    actual = [record.proxy_config_ids, record.suite_hash, record.seed_config_ids]
    assert actual == [stored["scouts"], stored["basis"], stored["reseeded"]]
    assert all(actual)
    assert stored["is_former"] is False
