from gfsbench.config.run_id import SHARED_BASELINE, compute_config_id
from gfsbench.config.settings import Settings, make_settings
from tests.errors import raises_input_error


def test_baseline_covers_every_optional_field():
    assert list(SHARED_BASELINE) == list(Settings.model_fields)[2:]
    assert Settings(dataset="cora", model="gcn").get_non_default_values() == {
        "dataset": "cora",
        "model": "gcn",
    }


def test_compute_config_id_ignores_values_that_change_no_result():
    def compute_id(**values):
        return compute_config_id({"model": "gcn"} | values, {"dataset": "0123"}, "accuracy")

    equivalent = {"dataset": "moved", "precision": "float32", "metric": "accuracy", "task": "x"}
    assert compute_id(**equivalent) == compute_id()
    assert len({compute_id(), compute_id(precision="tf32"), compute_id(metric="macro_f1")}) == 3


def test_settings_replace_validates_and_keeps_model_settings():
    settings = make_settings({"dataset": "cora", "model": "gat", "heads": 4})
    assert settings.replace(
        seed="3"
    ).get_non_default_values() == settings.get_non_default_values() | {"seed": 3}
    with raises_input_error("invalid_value"):
        settings.replace(dropout=1.5)
