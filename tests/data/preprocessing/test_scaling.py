"""`robust` scaling, and the default `normalize` of a user-provided graph."""

import numpy as np
import pytest
from scipy import stats

from gfsbench.data.matrix import to_dense, to_feature_matrix
from gfsbench.data.preprocessing.scaling import Scaler
from gfsbench.experiments.plan import plan_searches
from gfsbench.experiments.suite import make_suite
from tests.tables import NODE_COUNT, NODE_INDICES, X, load_tables

HEAVY_TAILED = np.exp(3 * X[:, 0])


@pytest.mark.parametrize("padding", [0, 80])  # dense, and sparse
def test_robust_scaler_matches_equation(padding):
    is_rare = NODE_INDICES % 20 == 0
    x = np.column_stack([HEAVY_TAILED, X[:, 1], is_rare, np.zeros((NODE_COUNT, padding))]).astype(
        np.float32
    )
    scaled = to_dense(Scaler.fit(to_feature_matrix(x), "robust").transform(to_feature_matrix(x)))
    compressed = np.arcsinh(
        (HEAVY_TAILED - np.median(HEAVY_TAILED)) / stats.median_abs_deviation(HEAVY_TAILED)
    )
    expected = [stats.zscore(compressed), stats.zscore(X[:, 1]), is_rare - 0.05]
    np.testing.assert_allclose(scaled[:, :3].T, expected, atol=1e-5)


def test_normalize_defaults_to_robust_only_for_heavy_tails(tmp_path):
    def get_normalizations(column, **settings):
        load_tables(tmp_path, c=column)
        values = {"dataset": str(tmp_path), "model": "gcn", **settings}
        (search,) = plan_searches(make_suite({}, values, changes_origin=""), {})
        return {config.settings.normalize for config in search.candidates}

    assert get_normalizations(X[:, 0] ** 2 + X[:, 1]) == {"column"}
    assert get_normalizations(HEAVY_TAILED) == {"robust"}
    assert get_normalizations(HEAVY_TAILED, normalize="column") == {"column"}


@pytest.mark.parametrize(
    ("model", "column", "expected"),
    [
        ("classic-gcn", X[:, 0] ** 2, "row"),
        ("strong-gcn", X[:, 0] ** 2, "none"),
        ("classic-gcn", np.exp(2 * X[:, 0]), "row"),
        ("classic-gcn", 50_000 + 20_000 * np.sin(X[:, 0]), "column"),
    ],
    ids=["row", "none", "heavy_tail", "mixed_scales"],
)
def test_normalize_defaults_to_paper_value_unless_scales_are_mixed(
    tmp_path, model, column, expected
):
    load_tables(tmp_path, c=column)
    suite = make_suite({}, {"dataset": str(tmp_path), "model": model}, changes_origin="")
    (search,) = plan_searches(suite, {})
    assert {config.settings.normalize for config in search.candidates} == {expected}
