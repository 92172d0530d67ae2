"""The `metric` setting, from the command line to the results directory."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from sklearn import metrics as sk

from gfsbench.config.metrics import METRICS
from gfsbench.results.store import Store
from tests.errors import raises_input_error
from tests.sweeps import plan_sweep, read_runs, record_fake_runs

GCN = {"model": "gcn"}
TRAIN = "train synthetic --model gcn --hidden 16 --epochs 8 --lr .01 --splits 1 --set nodes=200"


def test_row_scores_match_sklearn_on_saved_predictions(cli):
    cli(f"{TRAIN} --set classes=2 --metric average-precision --save model")
    row = read_runs("results/train").iloc[0]
    test = pd.read_csv("model/predictions.csv").query("split == 'test'")
    expected = {
        "accuracy": sk.accuracy_score(test.label, test.prediction),
        "balanced_accuracy": sk.balanced_accuracy_score(test.label, test.prediction),
        "macro_f1": sk.f1_score(test.label, test.prediction, average="macro"),
        "roc_auc": sk.roc_auc_score(test.label, test["p(1)"]),
        "average_precision": sk.average_precision_score(test.label, test["p(1)"]),
    }
    assert {name: row[f"test_{name}"] / 100 for name in expected} == pytest.approx(expected)
    assert (row.metric, row.test) == ("average_precision", row.test_average_precision)
    assert 50 < row.peak_memory_mb < 5000

    curve = Store(Path("results/train")).read_curves()[row.fit_id]
    assert curve.epochs == list(range(1, 9))
    assert curve.val[row.best_epoch - 1] == max(curve.val) == pytest.approx(row.val)
    assert curve.loss[-1] < curve.loss[0]


def test_train_rejects_inapplicable_metric(cli_error):
    assert cli_error(f"{TRAIN} --metric roc_auc").location == "synthetic"
    assert cli_error(f"{TRAIN} --metric macro_f").details["suggestion"] == "macro_f1"
    assert not Path("results").exists()


def test_explicit_default_metric_keeps_run_ids(tmp_path):
    def get_ids(**settings):
        return {
            run.id
            for run in plan_sweep(tmp_path, settings, grid=GCN).build_queue().list_ready_runs()
        }

    assert get_ids(metric="accuracy") == get_ids()
    assert not get_ids(metric="macro_f1") & get_ids()


def test_plan_rejects_searched_metric(tmp_path):
    with raises_input_error("unsearchable_setting", key="metric"):
        plan_sweep(tmp_path, grid=GCN, search={"metric": ["accuracy", "macro_f1"]})


def test_search_minimizes_error_metric(tmp_path, monkeypatch):
    monkeypatch.setitem(METRICS, "accuracy", replace(METRICS["accuracy"], higher_is_better=False))
    sweep = plan_sweep(tmp_path, grid=GCN, search={"layers": [2, 1, 3]}, strategy={"splits": 1})
    finished = record_fake_runs(sweep, lambda settings, split: (settings.layers, 50))
    assert [run.config.settings.layers for run in finished if run.split == 1] == [1]
    assert sweep.read_results().cells[0].chosen == {"layers": "1"}
