import numpy as np
import pandas as pd
import pytest

from gfsbench.config.defaults import DEFAULTS, fill_defaults
from gfsbench.experiments.cells import expand_suite
from gfsbench.experiments.plan import plan_searches
from gfsbench.experiments.suite import load_suite, make_suite


def test_paper_defaults_replace_global_defaults():
    assert fill_defaults({"model": "gcn"}) == {"model": "gcn"} | DEFAULTS
    assert "epochs" not in fill_defaults({"model": "lg-gnn"})


def test_default_patience_is_dropped_if_not_below_epochs():
    assert fill_defaults({"model": "gcn", "epochs": DEFAULTS["patience"]})["patience"] is None
    assert fill_defaults({"model": "gcn", "epochs": 5, "patience": 9})["patience"] == 9


def test_default_weight_decay_of_mlp_applies_only_with_its_default_optimizer_and_lr():
    changes = [{}, {"lr": 0.1}, {"optimizer": "adam"}, {"lr": 0.1, "weight_decay": 2}]
    decays = [fill_defaults({"model": "mlp"} | overrides)["weight_decay"] for overrides in changes]
    assert decays == [10, 0, 0, 2]


@pytest.mark.parametrize(("node_count", "expected"), [(200, 10), (4000, 1)])
def test_default_weight_decay_of_mlp_falls_with_the_training_set_size(node_count, expected):
    values = {"dataset": "synthetic", "nodes": node_count, "model": "mlp"}
    (search,) = plan_searches(make_suite({"search": {"layers": [1, 2]}}, values), {})
    decays = [config.settings.weight_decay for config in search.candidates]
    assert decays == pytest.approx([expected] * 2, rel=0.01)


@pytest.mark.parametrize(
    ("is_one_hot", "overrides", "expected"),
    [
        (True, {}, 0.5),
        (True, {"dropout": 0.2}, 0.2),
        (True, {"model": "ordered-gnn"}, 0.2),
        (True, {"inductive": True}, 0.1),  # other splits hold out split 0's training nodes
        (False, {}, 0.1),
    ],
)
def test_default_dropout_of_mlp_is_higher_on_sparse_source_columns(
    tmp_path, is_one_hot, overrides, expected
):
    words = pd.Series([f"word {index % 70}" for index in range(1400)], name="word")
    nodes = pd.get_dummies(words, dtype=int) if is_one_hot else words.to_frame()
    nodes["label"] = np.random.default_rng(0).integers(2, size=len(nodes))
    nodes.to_csv(tmp_path / "nodes.csv", index_label="id")
    (tmp_path / "edges.csv").write_text("source,target\n0,1\n")
    values = {"dataset": str(tmp_path), "model": "mlp"} | overrides
    (search,) = plan_searches(make_suite({"search": {"layers": [1, 2]}}, values), {})
    assert search.info.feature_count >= 70
    assert [config.settings.dropout for config in search.candidates] == [expected] * 2


def test_paper_suites_set_every_default_explicitly():
    for name in ("table1", "table2", "bins", "further", "search", "sensitivity", "controls"):
        for cell in expand_suite(load_suite(name), {}):
            assert DEFAULTS.keys() <= {*cell.values, *cell.space}, name
            assert (cell.fixed.epochs, cell.fixed.patience) == (1000, None)
