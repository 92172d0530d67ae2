"""Test scores against those of the GFS paper's reference implementation."""

from itertools import product

import pandas as pd
import pytest

from gfsbench.config.settings import make_settings
from gfsbench.data.load import load_dataset
from gfsbench.estimators.fit import fit
from gfsbench.loaders.graph_data import GraphData
from gfsbench.registry import BACKBONES
from tests.networks import CPU

GNN_BACKBONES = list(BACKBONES)[1:]
MODELS_BY_DATASET = {
    "minesweeper": GNN_BACKBONES,
    "cora": GNN_BACKBONES[:3],
    "tolokers": ["gcn", "sage"],
}
FAST_CASES = {("minesweeper", "gcn", 0.5), ("cora", "gat", 1.0), ("minesweeper", "sgc", 1.0)}


def iter_cases():
    for dataset, models in MODELS_BY_DATASET.items():
        for case in product([dataset], models, [1.0, 0.5]):
            yield pytest.param(*case, marks=() if case in FAST_CASES else pytest.mark.slow)


@pytest.mark.parametrize(("dataset", "model", "ratio"), list(iter_cases()))
def test_fit_matches_reference_scores(shared, dataset, model, ratio):
    reference = pd.read_csv(shared / "reference/training.csv")
    rows = reference.query("dataset == @dataset and model == @model and ratio == @ratio")
    base_values = {
        "hidden": 64,
        "lr": 3e-3,
        "epochs": rows.epochs.iloc[0],
        "score_on": "normalized",
    }
    gfs_values = {"selector": "tfi", "ratio": ratio}
    settings = make_settings({"dataset": dataset, "model": model, **base_values, **gfs_values})
    data = GraphData(load_dataset(dataset), CPU)
    results = pd.DataFrame([fit(data, settings, split) for split in rows.split])
    print(f"{dataset} {model} {ratio}: {results.test.mean():.2f} against {rows.test.mean():.2f}")

    assert results.parameters.tolist() == rows.parameters.tolist()
    if (dataset, model, ratio) != ("minesweeper", "fagcn", 1):  # too unstable to compare
        is_noisy = ratio < 1 and model in {"sgc", "appnp", "fagcn"}
        tolerance = (3 if is_noisy else 1) if dataset == "minesweeper" else 2
        assert results.test.mean() == pytest.approx(rows.test.mean(), abs=tolerance)
