"""The defaults that depend on a dataset: `inductive` and `normalize`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gfsbench.experiments.cells import parse_filters
from gfsbench.experiments.plan import plan_searches
from gfsbench.experiments.suite import make_suite
from tests.errors import raises_input_error

NODE_COUNT = 200


def write_graph(name="g", has_time_split=True, scaled_rows=slice(0)):
    """Write a graph whose nodes are in time order. Feature a is 1e6 times larger in some rows."""
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame(rng.normal(size=(NODE_COUNT, 2)), columns=["a", "b"])
    nodes.iloc[scaled_rows, 0] *= 1e6
    nodes = nodes.assign(id=range(NODE_COUNT), label=rng.integers(2, size=NODE_COUNT))
    Path(name).mkdir()
    if has_time_split:
        nodes["day"] = np.arange(NODE_COUNT) // 2
        Path(name, "graph.yaml").write_text("time: day")
    nodes.to_csv(f"{name}/nodes.csv", index=False)
    Path(name, "edges.csv").write_text("source,target\n0,1\n1,2\n")


def plan_settings(grid, only=None, **sections):
    suite = make_suite({"grid": grid, **sections})
    return [search.cell.fixed for search in plan_searches(suite, parse_filters(only or {}, suite))]


@pytest.mark.parametrize(
    ("scaled_rows", "expected"),
    [(slice(0), "row"), (slice(-20, None), "row"), (slice(None), "robust")],
    ids=["equal scales", "mixed in test nodes only", "mixed in training nodes"],
)
def test_plan_keeps_paper_normalization_on_time_split(scaled_rows, expected):
    write_graph(scaled_rows=scaled_rows)
    classic, generic = plan_settings({"dataset": "g", "model": ["classic-gcn", "gcn"]})
    assert (classic.inductive, classic.normalize, generic.normalize) == (True, expected, "robust")


def test_plan_reads_no_scales_for_inductive_runs_on_several_splits():
    write_graph(has_time_split=False, scaled_rows=slice(None))
    grid = {"dataset": "g", "model": "classic-gcn", "inductive": [True, False]}
    assert [settings.normalize for settings in plan_settings(grid)] == ["row", "column"]


def test_plan_applies_inductive_default_before_only_and_where(capsys):
    write_graph("timed")
    write_graph("random", has_time_split=False)
    grid = {"dataset": ["timed", "random"], "model": "gcn"}
    for value, expected in (("true", "timed"), ("false", "random")):
        (settings,) = plan_settings(grid, {"inductive": value})
        assert Path(settings.dataset).name == expected
    with raises_input_error("filter_matches_nothing", key="inductive"):
        plan_settings(grid | {"dataset": "timed"}, {"inductive": "false"})

    capsys.readouterr()
    plan_settings(grid)
    usual_output = capsys.readouterr().err
    overrides = [
        {"where": {"inductive": True}, "set": {"layers": 5}},
        {"where": {"inductive": False}, "set": {"hidden": 8}},
    ]
    cells = plan_settings(grid, overrides=overrides)
    assert [(cell.layers, cell.hidden) for cell in cells] == [(5, 64), (3, 8)]
    assert capsys.readouterr().err == usual_output
