"""The default baselines against scikit-learn's, on the small tables of benchmarks/baselines.py."""

import pytest

from benchmarks.baselines import TOLERANCE, measure_model
from benchmarks.generated_tables import TableSpec

SMALL_TABLES = (
    TableSpec(80, 3, "category", "binary", category_count=6),
    TableSpec(300, 4, "category_slope", "regression", category_count=6),
    TableSpec(400, 2, "product", "regression"),
    TableSpec(400, 1, "waves", "multiclass"),
)


@pytest.mark.parametrize("model", ["gbdt", "mlp"])
def test_default_baseline_is_within_tolerance_of_scikit_learn(model, tmp_path):
    rows = [measure_model(model, spec, split_count=3, directory=tmp_path) for spec in SMALL_TABLES]
    assert [row for row in rows if row["difference"] < -TOLERANCE] == []


def test_default_gbdt_learns_a_category_from_40_training_rows(tmp_path):
    """scikit-learn's default cannot: it needs 20 rows in each leaf."""
    assert measure_model("gbdt", SMALL_TABLES[0], 3, tmp_path)["gfsbench"] > 85
