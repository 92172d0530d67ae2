"""No command writes an output over an input."""

import os
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import gfsbench
from gfsbench.workflows import train
from tests.errors import raises_input_error
from tests.tables import make_arrays

RELEASED_FILES = Path(__file__).parents[1] / "released" / "0.4.0.tar.xz"


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    """A dataset `shop`, a model `best`, a results directory `results/table` and a plug-in."""
    released, template = tmp_path_factory.mktemp("released"), tmp_path_factory.mktemp("template")
    shutil.unpack_archive(RELEASED_FILES, released, filter="data")
    shutil.copytree(released / "models/mlp", template / "best")
    (template / "best/new-graph.csv").unlink()
    shutil.copytree(released / "shop", template / "shop")
    shutil.copytree(released / "results/table", template / "results/table")
    shutil.copy(released / "stored_plugins.py", template)
    return template


@pytest.fixture(autouse=True)
def input_files(template_directory, tmp_path):
    shutil.copytree(template_directory, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def get_error_code(cli_error):
    """Return the error code of a command, after checking that it changed no file."""

    def read_files():
        paths = (path for path in Path().rglob("*") if path.parts[0] != "data")
        return {path: path.read_bytes() for path in paths if path.is_file()}

    def run_command(command):
        files_before = read_files()
        error = cli_error(command)
        assert read_files() == files_before
        return error.code

    return run_command


@pytest.mark.parametrize("command", ["predict best shop", "tfi shop"])
@pytest.mark.parametrize(
    "output",
    [
        *("shop/nodes.csv", "best/../shop/edges.csv", "absent/../shop/edges.csv"),
        *("symlink.csv", "hard-link.csv", "linked-shop/nodes.csv", "shop/graph.yaml"),
        *("best/model.pt", "best/model.json", "best/predictions.csv", "stored_plugins.py"),
        *("results/table/runs.csv", "results/table/tsne.csv", "results/table/pending/a.json"),
    ],
)
def test_csv_output_refuses_input_file(get_error_code, command, output):
    Path("symlink.csv").symlink_to("shop/nodes.csv")
    Path("hard-link.csv").hardlink_to("shop/nodes.csv")
    Path("linked-shop").symlink_to("shop")
    Path("shop/graph.yaml").write_text("directed: false")
    assert get_error_code(f"{command} --csv {output}") == "output_overwrites_input"


def test_csv_output_refuses_dataset_file_outside_its_directory(get_error_code):
    Path("shop/edges.csv").rename("links.csv")
    command = "predict best shop --csv links.csv"
    assert get_error_code(f"{command} --set edges=../links.csv") == "output_overwrites_input"
    Path("shop/edges.csv").symlink_to("../links.csv")
    assert get_error_code(command) == "output_overwrites_input"


@pytest.mark.parametrize(
    ("file_names", "options"),
    [
        (["nodes.csv", "edges.csv"], ""),
        (["extra.csv", "nodes.csv", "edges.csv"], ""),
        (["musae_target.csv", "musae_edges.csv"], ""),
        (["customers.csv", "calls.csv"], "nodes: customers.csv\nedges: calls.csv"),
        (["nodes.parquet/part-0.csv", "edges.csv"], ""),
        (["targets.csv", "info.yaml", "edgelist.csv"], ""),
        (["raw/edge.csv", "raw/num-node-list.csv"], ""),
        (["graph.npz"], ""),
    ],
)
def test_csv_output_refuses_file_of_unused_dataset(get_error_code, file_names, options):
    for name in file_names:
        Path("old", name).parent.mkdir(parents=True, exist_ok=True)
        Path("old", name).write_text("a,b\n1,2\n")
    if options:
        Path("old/graph.yaml").write_text(options)
    command = f"predict best shop --csv old/{file_names[0]}"
    assert get_error_code(command) == "output_overwrites_input"


@pytest.mark.parametrize(
    "name", ["labels.csv", "test.csv", "split.csv", "nodes.tsv", "feature_scores.csv", "test/a.csv"]
)
def test_csv_output_refuses_name_that_reader_would_read(get_error_code, name):
    assert get_error_code(f"predict best shop --csv shop/{name}") == "output_becomes_input"


def test_outputs_refuse_table_in_npz_dataset_directory(get_error_code):
    Path("arrays").mkdir()
    np.savez("arrays/graph.npz", **make_arrays())
    assert get_error_code("tfi arrays --csv arrays/out.csv") == "output_becomes_input"
    assert get_error_code("train arrays --model gbdt --save arrays") == "output_becomes_input"


def test_csv_output_refuses_npz_dataset(get_error_code):
    np.savez("graph.npz", **make_arrays())
    assert get_error_code("tfi graph.npz --csv graph.npz") == "output_overwrites_input"


@pytest.mark.parametrize(
    ("options", "expected_code"),
    [
        ("--csv shop", "output_not_a_file"),
        ("--csv shop/nodes.csv/scores.csv", "output_not_writable"),
        ("--csv scores.png --plot ./scores.png", "duplicate_output"),
    ],
)
def test_tfi_refuses_unusable_output(get_error_code, options, expected_code):
    assert get_error_code(f"tfi shop {options}") == expected_code


def test_csv_output_refuses_named_pipe(get_error_code):
    os.mkfifo("pipe")
    assert get_error_code("tfi shop --csv pipe") == "output_not_a_file"


@pytest.mark.parametrize(
    "output", ["shop/out.csv", "shop/node_predictions.txt", "best/out.csv", "results/table/out.csv"]
)
def test_predict_replaces_its_earlier_output_beside_inputs(cli, output):
    for _ in range(2):
        cli(f"predict best shop --csv {output}")
    assert len(pd.read_csv(output)) == 120


def test_predict_writes_through_symlink_and_keeps_permissions(cli):
    Path("private.csv").write_text("earlier")
    Path("private.csv").chmod(0o600)
    Path("latest.csv").symlink_to("private.csv")
    cli("predict best shop --csv latest.csv")
    assert len(pd.read_csv("private.csv")) == 120
    assert Path("private.csv").stat().st_mode & 0o777 == 0o600


TRAIN = "train shop --model gbdt --epochs 2 --splits 1 --jobs 1"


@pytest.mark.parametrize(
    ("directory", "expected_code"),
    [
        ("shop/nodes.csv", "output_not_writable"),
        ("results/table/pending", "output_overwrites_input"),
        ("other-project", "output_overwrites_unrelated_file"),
    ],
)
def test_train_refuses_save_directory_before_training(get_error_code, directory, expected_code):
    Path("other-project").mkdir()
    Path("other-project/model.pt").write_text("weights of another program")
    assert get_error_code(f"{TRAIN} --save {directory}") == expected_code


def test_save_refuses_node_table_named_like_model_file(get_error_code):
    Path("shop/nodes.csv").rename("shop/predictions.csv")
    Path("shop/graph.yaml").write_text("nodes: predictions.csv")
    assert get_error_code(f"{TRAIN} --save shop") == "output_overwrites_input"
    with raises_input_error("output_overwrites_input", path="shop/predictions.csv"):
        gfsbench.predict("shop", "gbdt", save="shop")


@pytest.mark.parametrize("content", ["grid: {model: gbdt}", "statistics: true"])
def test_sweep_refuses_results_directory_over_dataset_file(get_error_code, content):
    Path("shop/edges.csv").rename("shop/statistics.csv")
    Path("shop/graph.yaml").write_text("edges: statistics.csv")
    Path("shop.yaml").write_text(f"defaults: {{dataset: shop}}\n{content}")
    assert get_error_code("sweep shop.yaml --out .") == "output_overwrites_input"


def test_sweep_refuses_results_directory_over_suite_file(get_error_code):
    Path("study").mkdir()
    Path("study/suite.json").write_text(
        '{"name": "study", "grid": {"dataset": "synthetic", "model": "gbdt"}}'
    )
    assert get_error_code("sweep study/suite.json --out .") == "output_overwrites_input"


def test_save_replaces_model_only_after_all_files_are_written(cli, monkeypatch):
    shutil.copytree("best", "previous")
    shutil.copytree("previous", "best/this-graph-only")
    Path("best/notes.txt").write_text("user")
    previous_predictions = gfsbench.load_model("best").predict("shop")

    with monkeypatch.context() as patch:
        patch.setattr(train, "write_predictions", Mock(side_effect=OSError(28, "Disk full")))
        cli(f"{TRAIN} --save best", status=2)
    pd.testing.assert_frame_equal(gfsbench.load_model("best").predict("shop"), previous_predictions)

    cli(f"{TRAIN} --save best")
    file_names = {path.name for path in Path("best").iterdir()}
    assert file_names == {"model.pt", "model.json", "predictions.csv", "notes.txt"}
    assert not gfsbench.load_model("best").predict("shop").equals(previous_predictions)


def test_compare_refuses_save_directory_before_training(get_error_code):
    command = "compare shop --save results/table/pending"
    assert get_error_code(command) == "output_overwrites_input"
