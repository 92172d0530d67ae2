"""A feature that is constant on the training nodes does not affect a run on a user's graph."""

import numpy as np
import pytest

import gfsbench
from gfsbench.data.cache import cache_dataset
from gfsbench.data.load import read_dataset
from gfsbench.data.preprocessing.untrained_features import find_untrained_features
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.plan import plan_searches
from gfsbench.experiments.suite import make_suite
from tests.saved_models import save_model
from tests.tables import NODE_INDICES, SUBSET_INDICES, load_tables

IS_TEST = SUBSET_INDICES == 2
IS_UNASSIGNED = NODE_INDICES < 10
SUBSETS = np.where(IS_UNASSIGNED, "", np.array(["train", "val", "test"])[SUBSET_INDICES])


@pytest.mark.parametrize(
    ("model", "inductive", "is_later"),
    [
        ("mlp", False, IS_TEST | IS_UNASSIGNED),
        ("mlp", True, IS_TEST | IS_UNASSIGNED),
        ("sage", False, IS_TEST),
        ("gbdt", False, IS_TEST),
    ],
)
def test_fit_ignores_feature_that_is_constant_in_training(tmp_path, model, inductive, is_later):
    def train(name, year):
        dataset = load_tables(tmp_path / name, split=SUBSETS, year=year)
        predictions = save_model(
            dataset, tmp_path / f"{name}-model", model=model, inductive=inductive
        )
        return predictions.filter(like="p(")

    expected = train("same", 2024)
    np.testing.assert_array_equal(train("later", 2024 + 9 * is_later), expected)
    load_tables(tmp_path / "new", year=3000)
    actual = gfsbench.load_model(tmp_path / "later-model").predict(tmp_path / "new")
    np.testing.assert_allclose(actual.filter(like="p("), expected, atol=1e-6)


def test_find_untrained_features_keeps_neighbour_features_for_graph_models(tmp_path):
    columns = {"price": 5 * IS_UNASSIGNED, "flag": 1 * IS_TEST, "year": 2024 + 9 * IS_TEST}
    dataset = load_tables(tmp_path, split=SUBSETS, constant=7, **columns)
    assert find_untrained_features(dataset, 0, is_graph_free=True) == {3: 0, 4: 0, 5: 2024}
    assert find_untrained_features(dataset, 0, is_graph_free=False) == {5: 2024}


def test_run_id_changes_only_if_untrained_features_affect_the_result(tmp_path, monkeypatch):
    load_tables(tmp_path, split=SUBSETS, year=2024 + 9 * IS_TEST)

    def get_ids():
        cells = [{"dataset": str(tmp_path), "model": model} for model in ("mlp", "sage", "gbdt")]
        suites = [make_suite({}, cell, changes_origin="") for cell in cells]
        return np.array([plan_searches(suite, {})[0].candidates[0].id for suite in suites])

    ids = get_ids()
    monkeypatch.setattr(
        "gfsbench.experiments.dataset_info.has_untrained_features", lambda *_, **__: False
    )
    assert (get_ids() != ids).tolist() == [True, True, False]


def test_cached_named_dataset_keeps_its_info():
    dataset = read_dataset("synthetic")
    cached = read_dataset(str(cache_dataset(dataset)))
    assert cached.is_builtin
    assert DatasetInfo.from_dataset(cached) == DatasetInfo.from_dataset(dataset)
