"""The method under test against every other row. Scores are fake."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gfsbench
from gfsbench import registry
from gfsbench.config.metrics import METRICS
from gfsbench.reports.figures.build import build_figures
from gfsbench.results.curve import Curve
from gfsbench.verdicts import encode_shifts
from tests.errors import raises_input_error
from tests.reports.helpers import (
    load_reports,
    parse_first_table,
    read_csv_report,
)
from tests.sweeps import plan_sweep, record_fake_runs

MEAN_SCORES = {"sage": 80, "mlp": 70, "gcn": 80.1, "gat": 85, "sgc": 79}
GRID = {"model": list(MEAN_SCORES), "nodes": [120, 130]}


def get_scores(settings, split):
    """Only SGC is noisy."""
    noise = 4 if settings.model == "sgc" else 0.01 * len(settings.model)
    return 50, MEAN_SCORES[settings.model] + noise * (split - 1)


def store_fake_sweep(score_fn=get_scores, defaults=None, **sections):
    record_fake_runs(
        plan_sweep(Path("results"), defaults, **{"grid": GRID, "splits": 3} | sections), score_fn
    )


def set_run_columns(**columns):
    runs = pd.read_csv("results/s/runs.csv", dtype=str, keep_default_na=False)
    runs.assign(**columns).to_csv("results/s/runs.csv", index=False)


def test_reference_is_compared_with_every_other_row(cli):
    store_fake_sweep(reference="sage")
    cells = read_csv_report(cli).drop_duplicates("model").set_index("model")
    assert cells.index.tolist() == list(MEAN_SCORES)
    others = cells.drop("sage")
    assert others.lead.tolist() == pytest.approx([10, -0.1, -5, 1])
    assert others.lead_verdict.tolist() == ["gain", "equal", "loss", "undecided"]
    assert others.overall_lead_verdict.tolist() == others.lead_verdict.tolist()
    assert (others.lead_low < others.lead).all()
    assert cells.average_rank.tolist() == [3, 5, 2, 1, 4]
    assert (cells.lead_more["sgc"], cells.method_verdict["sage"]) == (np.inf, "loss")
    summary = cli("report results").out.splitlines()[2]
    assert {"SAGE", "loss", "GAT", "-5.00"} <= set(re.findall(r"-?\w+(?:\.\d+)?", summary))


def test_options_override_reference_and_margin_of_suite(cli):
    store_fake_sweep(reference="sage", margin=0.01)
    assert read_csv_report(cli).query("model == 'gcn'").lead_verdict.tolist() == ["loss"] * 2
    assert read_csv_report(cli, "results --margin 20").lead_verdict.value_counts()["equal"] >= 6
    assert (
        read_csv_report(cli, "results --reference GAT").query("model == 'mlp'").lead.tolist()
        == [15] * 2
    )
    assert gfsbench.report(reference="gat").lead.count() == 8


@pytest.mark.parametrize(
    ("reference", "expected_differences"),
    [("gcn", [1, -1]), ("gcn,layers=3", [2, 1]), ("'GCN (layers=1)'", [-1, -2])],
)
def test_reference_option_selects_variant(cli, reference, expected_differences):
    store_fake_sweep(
        lambda settings, split: (50, settings.layers), grid={"model": "gcn", "layers": [1, 2, 3]}
    )
    assert (
        read_csv_report(cli, f"results --reference {reference}").lead.dropna().tolist()
        == expected_differences
    )


def test_suite_reference_accepts_mapping(cli):
    grid = {"model": "gcn", "selector": ["none", "tfi"], "ratio": 0.5}
    store_fake_sweep(grid=grid, reference={"model": "GCN", "selector": "tfi"})
    assert read_csv_report(cli).reference.tolist() == ["GCN+GFS"] * 2


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("--reference gat", "unknown_reference"),
        ("--reference gcn", "ambiguous_reference"),
        ("--reference gcn,layers", "invalid_row_pattern"),
        ("--margin -1", "invalid_margin"),
        ("--metric f2", "unknown_name"),
        ("--metric roc_auc", "metric_not_stored"),
    ],
)
def test_report_rejects_invalid_option(cli, cli_error, options, code):
    store_fake_sweep(grid={"model": "gcn", "layers": [1, 3]})
    error = cli_error(f"report results {options}")
    assert error.code == code
    assert len(error.fixes) == (2 if code.endswith("reference") else 0)
    for fix in error.fixes:
        assert gfsbench.report(**fix).lead.count() == 1


@pytest.mark.parametrize(
    ("sections", "code", "key"),
    [
        ({"reference": "fagcn"}, "model_not_in_suite", "reference"),
        ({"reference": "gcn,layer=2"}, "unknown_name", "reference"),
        ({"names": {"appnp": "A"}}, "model_not_in_suite", "names"),
        ({"names": {"gcn": None}}, "missing_value", "names"),
        ({"margin": -1}, "invalid_value", "margin"),
        ({"seeds": 0}, "invalid_value", "seeds"),
        ({"strategy": {"choose": "test"}}, "unknown_name", "strategy"),
    ],
)
def test_plan_rejects_invalid_report_section(tmp_path, sections, code, key):
    with raises_input_error(code) as raised:
        plan_sweep(tmp_path, grid=GRID, **sections)
    assert raised.value.location.split(": ")[0] == key


def test_cells_with_different_seeds_are_paired_by_seed_index(cli):
    store_fake_sweep(grid={"model": "gcn", "seed": [0, 10]}, seeds=2, reference="gcn,seed=10")
    assert read_csv_report(cli).lead_verdict.dropna().tolist() == ["equal"]


def test_stored_shifts_decide_verdict_on_one_split(cli):
    grid = {"model": ["sage", "sgc"]}
    store_fake_sweep(
        lambda s, _: (50, MEAN_SCORES[s.model]), grid=grid, splits=1, seeds=3, reference="sage"
    )
    set_run_columns(train_nodes=1000, test_nodes=1000)
    assert read_csv_report(cli).lead_verdict[1] == "undecided"  # assumes independent errors
    set_run_columns(test_shifts=encode_shifts(np.linspace(-1, 1, 20)))  # correlated errors
    assert read_csv_report(cli).lead_verdict[1] == "gain"


def test_metric_option_keeps_selection_and_respects_direction(cli, monkeypatch):
    error = replace(METRICS["accuracy"], name="error", higher_is_better=False, unit="")
    monkeypatch.setitem(METRICS, "error", error)
    grid, search = {"model": ["sage", "mlp"]}, {"layers": [1, 2]}
    store_fake_sweep(
        lambda s, i: (s.layers, get_scores(s, i)[1] - s.layers), grid=grid, search=search
    )
    set_run_columns(test_error=lambda runs: (100 - runs.test.astype(float)) / 1000)
    cells = read_csv_report(cli, "results --metric error --reference sage")
    assert cells.test_mean.tolist() == [0.022, 0.032]
    assert (cells.lead[1], cells.lead_verdict[1], cells["rank"][0]) == (0.01, "gain", 1)
    assert r"\textbf{0.02200" in cli("report results --metric error --format latex").out


def test_cells_with_different_metrics_are_not_compared(cli):
    store_fake_sweep(grid={"model": "gcn", "metric": ["accuracy", "macro_f1"]})
    assert read_csv_report(cli, "results --reference gcn,metric=macro_f1").lead.isna().all()


def test_budget_table_reports_values_and_marks(cli):
    overrides = [{"where": {"model": "sage"}, "search": {"lr": [0.1, 0.2, 0.3]}}]
    grid = {"model": ["sage", "mlp"]}
    store_fake_sweep(lambda s, i: (s.lr, 80), grid=grid, overrides=overrides, reference="sage")
    last_epoch = lambda runs: np.where(runs.model == "mlp", 5, 2)  # noqa: E731
    set_run_columns(seconds=2, parameters=1500, peak_memory_mb=300, best_epoch=last_epoch)
    cells = read_csv_report(cli)
    columns = ["candidates", "seconds", "search_seconds", "at_last_epoch"]
    assert cells[columns].values.tolist() == [[3, 2, 18, False], [1, 2, 6, True]]
    assert (cells.at_edge[0], cells.lead_budgets_differ[1]) == ("lr", True)
    out = cli("report results --table all").out
    assert "equal ≠ ◇ ↗" in out
    assert re.search(r"SAGE +\| 3 +\| 1,500 +\| 2 +\| 18 +\| 300 ", out)


def test_fair_comparison_has_no_budget_marks(cli):
    def get_peaked_scores(settings, split):  # dropout=0 is a closed bound
        return -abs(settings.lr - 0.2) - settings.dropout, 80

    search = {"lr": [0.1, 0.2, 0.3], "dropout": [0, 0.2, 0.5]}
    store_fake_sweep(
        get_peaked_scores, grid={"model": ["sage", "mlp"]}, search=search, reference="sage"
    )
    assert not set("≠◇↗¶") & set(cli("report results --table all").out)


def test_score_table_uses_names_and_order_of_suite(cli):
    grid = [{"model": "sage", "selector": ["tfi", "none"], "ratio": 0.5}, {"model": "mlp"}]
    grid.append({"model": "mlp", "layers": 1})
    names = {"SAGE": "Ours", "mlp,layers=1": "Shallow", "synthetic": "Toy"}
    store_fake_sweep(grid=grid, names=names)
    out = cli("report results").out
    assert [row[0] for row in parse_first_table(out)] == ["Ours", "Ours+GFS", "Δ", "MLP", "Shallow"]
    assert "| Toy " in out


@pytest.mark.parametrize("width", [60, 80])
def test_markdown_fits_terminal_width_with_all_values(cli, monkeypatch, width):
    store_fake_sweep(grid=GRID | {"nodes": [120, 130, 140, 150]}, reference="sage")
    monkeypatch.setenv("COLUMNS", "1000")
    wide = cli("report results --table all").out
    monkeypatch.setenv("COLUMNS", str(width))
    narrow = cli("report results --table all").out
    assert max(map(len, narrow.splitlines())) <= width < max(map(len, wide.splitlines()))
    assert sorted(re.findall(r"\d+\.\d+", narrow)) == sorted(re.findall(r"\d+\.\d+", wide))


def test_latex_highlights_best_and_second_best(cli):
    store_fake_sweep(grid={"model": list(MEAN_SCORES)})
    marked = re.findall(r"(\w+) & \\(textbf|underline)", cli("report results --format latex").out)
    assert marked == [("GCN", "underline"), ("GAT", "textbf")]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("source", ["tables", "paper"])
def test_latex_compiles_standalone_and_as_input(cli, source):
    names = {"sage": "λ-Net_2 <é> & 5% [Ω]", "mlp": r"\relax #1"}
    store_fake_sweep(
        reference="sage", names=names, search={"lr": [0.1, 0.2]}, strategy={"choose": "mean"}
    )
    Path("tables.tex").write_text(
        cli("report results --table all --format latex").out, encoding="utf-8"
    )
    paper = r"\documentclass[twocolumn]{article}\begin{document}\input{tables}END\end{document}"
    Path("paper.tex").write_text(paper)
    subprocess.run(["pdflatex", "-halt-on-error", source], stdin=subprocess.DEVNULL, check=True)
    assert Path(f"{source}.pdf").stat().st_size > 10_000


def test_figures_plot_learning_curves_and_training_time(cli, monkeypatch):
    store_fake_sweep(grid={"model": ["sage", "mlp"]})
    set_run_columns(seconds=lambda runs: np.where(runs.model == "mlp", 1, 30), best_epoch=2)
    curve = Curve([1, 2, 3], loss=[3, 2, 1], val=[10, 30, 20])
    fits = pd.read_csv("results/s/runs.csv", dtype=str).fit_id
    monkeypatch.setattr(
        "gfsbench.results.store.Store.read_curves", lambda _: dict.fromkeys(fits, curve)
    )
    figures = build_figures(*load_reports())
    assert [list(figures[kind].axes[0].lines[0].get_ydata()) for kind in ("learning", "loss")] == [
        curve.val,
        curve.loss,
    ]
    points = [
        container.lines[0].get_xydata().tolist() for container in figures["cost"].axes[0].containers
    ]
    assert points == [[[30, 80]], [[1, 70]]]


def test_reports_package_hardcodes_no_model_name():
    quoted = "|".join(f'"{re.escape(model)}"' for model in registry.MODELS)
    for path in (Path(gfsbench.__file__).parent / "reports").rglob("*.py"):
        assert not re.search(quoted, path.read_text(encoding="utf-8")), path


@pytest.mark.parametrize(("second", "has_curve"), [({"hidden": 8}, True), ({"hidden": 16}, False)])
def test_curve_requires_setting_that_varies_alone(cli, second, has_curve):
    grid = [{"model": "gcn", "layers": 2, "hidden": 8}, {"model": "gcn", "layers": 3} | second]
    record_fake_runs(
        plan_sweep(Path("results"), grid=grid), lambda settings, split: (1, 70 + split)
    )
    figures = build_figures(*load_reports())
    assert ("layers" in figures) == has_curve
    assert ("scores" in figures) != has_curve
