from pathlib import Path

import pytest

import gfsbench
from gfsbench.experiments.cells import expand_suite, parse_filters
from gfsbench.experiments.suite import make_suite
from tests.errors import raises_input_error

GRID = {"dataset": "cora", "model": ["gcn", "gat"]}


def expand_cells(changes=None, only=None, **sections):
    suite = make_suite({"grid": GRID} | sections, changes, origin="s.yaml")
    return expand_suite(suite, parse_filters(only or {}, suite))


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ("--set heads=4", "heads"),
        ("--set alpha=0.5", "alpha"),
        ("--set hops=2", "hops"),
        ("--selector h-ge --set hops=2", "hops"),
        ("--selector soft --ratio 0.5", "ratio"),
        ("--selector tfi --set match=gfs", "match"),
        ("--set mlp_hidden=8", "mlp_hidden"),
        ("--set nodes=100", "nodes"),
        ("--set bins_by=h-ge", "bins_by"),
    ],
)
def test_train_rejects_unused_setting(cli_error, options, key):
    error = cli_error(f"train cora --model gcn {options}")
    assert (error.code, error.details["key"]) == ("unused_setting", key)
    assert not Path("results").exists()


@pytest.mark.parametrize(
    "sections",
    [
        {"defaults": {"alpha": 1}},
        {"search": {"ratio": [0.2, 0.4]}},
        {"grid": [GRID, GRID | {"hops": [1, 2]}]},
        {"overrides": [{"where": {"model": "gcn"}, "set": {"heads": 2}}]},
        {"overrides": [{"where": {"dataset": "cora"}, "search": {"mu": [0, 1]}}]},
        {"grid": {"dataset": "cora"}, "defaults": {"lr": 0.1}, "statistics": True},
    ],
)
def test_expand_rejects_setting_unused_by_all_cells(sections):
    with raises_input_error("unused_setting") as raised:
        expand_cells(**sections)
    assert raised.value.location.startswith("s.yaml")


def test_expand_accepts_setting_used_by_filtered_cells():
    heads = {"defaults": {"heads": 2}}
    assert [cell.fixed.method_params for cell in expand_cells(**heads)] == [{}, {"heads": 2}]
    assert len(expand_cells(only={"model": "gcn"}, **heads)) == 1
    assert len(expand_cells({"heads": 2}, only={"model": "gcn"})) == 1
    assert len(expand_cells({"model": "gcn"}, **heads)) == 1
    assert len(expand_cells({"model": "lg-gnn"}, defaults={"alpha": 1})) == 1
    with raises_input_error("unused_setting", key="heads") as raised:
        expand_cells({"model": "gcn", "heads": 2})
    assert raised.value.location == "--set"


def test_expand_accepts_unused_included_settings(capsys):
    assert len(expand_cells(include="table1")) == 2
    assert not capsys.readouterr().err


def test_expand_warns_about_unmatched_override(capsys):
    expand_cells(overrides=[{"where": {"dataset": "texas"}, "set": {"lr": 0.1}}])
    (warning,) = capsys.readouterr().err.splitlines()
    assert {"1", "s.yaml"} <= set(warning.split())


def test_expand_warns_about_trials_in_grid_search(capsys):
    expand_cells(search={"lr": [0.1, 0.2]}, strategy={"trials": 1})
    assert "strategy.trials" in capsys.readouterr().err


def test_tfi_rejects_settings_that_scores_do_not_use(cli, cli_error):
    cases = {"lr": "--set lr=0.1", "normalize": "--set normalize=row"}
    cases |= {"seeds": "--set seeds=3", "embedding": "--set embedding=mlp"}
    cases |= {"ratio": "--bins 2 --set ratio=0.5"}
    for key, options in (cases | {"hops": "--selector h-ge --hops 2"}).items():
        error = cli_error(f"tfi synthetic {options}")
        assert (error.code, error.details["key"]) == ("unused_setting", key)
    cli("tfi synthetic --set normalize=row --set score_on=normalized --set nodes=50")


def test_train_api_rejects_unused_setting():
    with raises_input_error("unused_setting", key="heads"):
        gfsbench.train("synthetic", "sage", heads=2)
