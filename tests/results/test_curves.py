from gfsbench.results.curve import Curve
from tests.sweeps import plan_sweep

OK = {"status": "ok", "val": 50, "test": 50}


def test_downsample_keeps_best_and_last_epochs():
    values = [epoch / 2 for epoch in range(1, 1004)]
    curve = Curve.downsample(values, values, best_epoch=500)
    assert {1, 500, 1003} <= set(curve.epochs)
    assert 150 < len(curve.epochs) <= 202
    assert curve.val == curve.loss == [epoch / 2 for epoch in curve.epochs]
    assert Curve.downsample(values[:200], values[:200], 3).epochs == list(range(1, 201))


def test_store_merges_pending_curves_and_recovers_from_corruption(tmp_path, capsys):
    sweep = plan_sweep(tmp_path, grid={"model": "gcn"})
    store, (first, second) = sweep.store, sweep.build_queue().list_ready_runs()
    old, new = Curve([1, 2], [0.5, 0.25], [10, 20]), Curve([1], [2.0], [30])
    assert store.read_curves() == {}
    for run in (first, second):
        store.add_row(run.to_row(OK, store.directory), old)
    store.consolidate({})
    store.add_row(first.to_row(OK, store.directory), new)
    expected = {first.fit_id: new, second.fit_id: old}
    assert store.read_curves() == expected
    store.consolidate({})
    assert store.read_curves() == expected
    assert not any("curve" in column for column in store.read_rows())

    path = store.directory / "curves.parquet"
    path.write_bytes(path.read_bytes()[:-20])
    store.add_row(second.to_row(OK, store.directory), new)
    store.consolidate({})
    assert str(path) in capsys.readouterr().err
    assert store.read_curves() == {second.fit_id: new}
    assert len(store.read_rows()) == 2
