"""Trees on NumPy arrays: the same results as on tensors, and no import of torch."""

import subprocess
import sys

import numpy as np
import pytest

import gfsbench
from gfsbench.config.settings import make_settings
from gfsbench.estimators.fit import fit
from gfsbench.loaders.graph_data import GraphData
from tests.estimators.helpers import CPU, SMALL_SETTINGS, make_dataset

SCRIPT = """
import sys
import gfsbench
from gfsbench.config.settings import make_settings
from gfsbench.estimators.fit import fit
from gfsbench.execution.workers import scheduler
from gfsbench.loaders.graph_data import GraphData

settings = make_settings({"dataset": "synthetic", "model": "gbdt-nfa", "epochs": 2})
fit(GraphData(gfsbench.load_dataset("synthetic"), None), settings, 0)
gfsbench.load_model(sys.argv[1]).predict("synthetic")
sys.exit("torch" in sys.modules)
"""


@pytest.mark.parametrize("task_name", ["binary", "multiclass", "regression"])
def test_scores_on_arrays_equal_scores_on_tensors(task_name):
    settings = make_settings(SMALL_SETTINGS | {"model": "gbdt", "inductive": task_name == "binary"})
    dataset = make_dataset(task_name)
    actual, expected = (fit(GraphData(dataset, device), settings, 0) for device in (None, CPU))
    assert actual.test_by_metric == pytest.approx(expected.test_by_metric, rel=1e-12)
    assert (actual.val, actual.test_shifts) == (expected.val, expected.test_shifts)
    assert np.isfinite(actual.test)


@pytest.mark.slow
def test_trees_train_and_predict_without_importing_torch(tmp_path):

    gfsbench.predict("synthetic", "gbdt", save=tmp_path / "model", out=tmp_path, epochs=2, splits=1)
    assert subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / "model"]).returncode == 0
