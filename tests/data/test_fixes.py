"""Each of `InputError.fixes` gives the same graph as the corresponding unambiguous input."""

import ast
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import gfsbench.data
from gfsbench.data.inductive import build_training_graph
from tests.errors import raises_input_error
from tests.tables import (
    NODE_COUNT,
    NODE_INDICES,
    RING_EDGES,
    SUBSET_INDICES,
    X,
    Y,
    load_tables,
    make_arrays,
    make_edge_table,
    make_node_table,
)

SPLIT = np.array(["train", "val", "test"])[SUBSET_INDICES]
OTHER_SPLIT = SPLIT[::-1]
OTHER_LABELS = np.random.default_rng(2).permutation(NODE_INDICES % 2)
COUNTS = np.random.default_rng(3).integers(1, 6, NODE_COUNT)
PERMUTATION = np.random.default_rng(4).permutation(NODE_COUNT)
DAYS = np.random.default_rng(5).integers(1, 13, (2, NODE_COUNT))
FEATURELESS_NODES = make_node_table()[["id", "label"]]
EXTRA_FEATURES = pd.DataFrame({"id": NODE_INDICES, "c": X[::-1, 0]})
WITH_MISSING = np.where(NODE_INDICES == 4, np.nan, X[::-1, 0])
RAGGED = [[n % 3, 3][: 1 + n % 2] for n in range(NODE_COUNT)]
IS_RAGGED_MEMBER = np.array([[index in items for index in range(4)] for items in RAGGED]) * 1


class Case(NamedTuple):
    """Each graph is a dict of `load_case` keywords. `expected` has one per fix, in order."""

    code: str
    ambiguous_input: dict
    expected: list[dict]


def load_case(directory, *, graph=None, options=None, files=None, **columns):
    if graph is not None:
        return gfsbench.load_dataset(graph, **options or {})
    return load_tables(directory, files, options or {}, **columns)


def to_one_hot_columns(values):
    return {f"is_{value}": 1 * (values == value) for value in np.unique(values)}


def to_columns(matrix):
    return {f"c{index}": column for index, column in enumerate(np.transpose(matrix))}


def format_dates(template):
    return [template.format(first, second) for first, second in DAYS.T]


def create_ogb_files(splits):
    tables = {"node-feat": X, "node-label": Y, "edge": RING_EDGES, "num-node-list": [NODE_COUNT]}
    tables = {
        f"raw/{name}": values for name, values in (tables | {"num-edge-list": [NODE_COUNT]}).items()
    }
    for name, split in splits.items():
        for file, subset in {"train": "train", "valid": "val", "test": "test"}.items():
            tables[f"split/{name}/{file}"] = np.flatnonzero(split == subset)
    files = {
        f"{name}.csv": pd.DataFrame(values).to_csv(header=False, index=False)
        for name, values in tables.items()
    }
    return files | {"nodes.csv": None, "edges.csv": None}


def replace_nodes(table):
    return {"files": {"nodes.csv": table}}


def replace_edges(table):
    return {"files": {"edges.csv": table}}


CLEAN = {}
WITH_TEXT = np.where(NODE_INDICES % 9 == 0, "n/a", COUNTS.astype(str))
WITH_BAD_DATE = np.where(
    NODE_INDICES == 9, "2020-13-45", np.char.add("2020-01-0", COUNTS.astype(str))
)
NEAR_DUPLICATES = np.array(["north", "north.", "south"])[NODE_INDICES % 3]
SUBSET_LETTERS = np.array(["a", "b", "c"])[SUBSET_INDICES]
ACCOUNTS = 10**6 + 7 * PERMUTATION
MASKS = {f"{subset}_mask": subset == SPLIT for subset in ("train", "val", "test")}
SPARSE_IDS = np.random.default_rng(6).permutation(160)[:NODE_COUNT]
MANY_LABELS = np.random.default_rng(7).permutation(NODE_INDICES // 2)

CASES = {
    "two node tables": Case(
        "ambiguous_file",
        {"files": {"nodes.parquet": make_node_table(label=OTHER_LABELS)}},
        [CLEAN, {"label": OTHER_LABELS}],
    ),
    "edge table name": Case(
        "missing_table", {"files": {"edges.csv": None, "follows.csv": make_edge_table()}}, [CLEAN]
    ),
    "node table name": Case(
        "missing_table", {"files": {"nodes.csv": None, "people.csv": make_node_table()}}, [CLEAN]
    ),
    "feature file name": Case(
        "unread_feature_file",
        {"files": {"embeddings.csv": EXTRA_FEATURES}},
        [{"c": EXTRA_FEATURES["c"]}, CLEAN],
    ),
    "pickled split": Case("unreadable_split", {"files": {"split.pkl": "x"}}, [CLEAN]),
    "wide split file": Case("unreadable_split", {"files": {"train.csv": EXTRA_FEATURES}}, [CLEAN]),
    "JSON list": Case("invalid_json_structure", {"files": {"features.json": "[1]"}}, [CLEAN]),
    "JSON indices or values": Case(
        "ambiguous_lists",
        {"files": {"features.json": json.dumps({n: [n % 4] for n in range(NODE_COUNT)})}},
        [to_one_hot_columns(NODE_INDICES % 4), {"c": NODE_INDICES % 4}],
    ),
    "id column name": Case(
        "unknown_column",
        replace_nodes(make_node_table().rename(columns={"id": "who"})[["a", "who", "label", "b"]]),
        [CLEAN],
    ),
    "no id column": Case(
        "unknown_column", replace_nodes(make_node_table().drop(columns="id")), [CLEAN]
    ),
    "other id column": Case(
        "wrong_id_column", {"id": NODE_INDICES + 1000, "new_id": NODE_INDICES}, [CLEAN]
    ),
    "label column name": Case(
        "unknown_column",
        replace_nodes(make_node_table(split=SPLIT).rename(columns={"label": "churn"})),
        [{"split": SPLIT}],
    ),
    "endpoint column names": Case(
        "unknown_column",
        replace_edges(
            pd.DataFrame(
                {"edge_id": NODE_INDICES, "w": COUNTS, "u": RING_EDGES[:, 0], "v": RING_EDGES[:, 1]}
            )
        ),
        [CLEAN],
    ),
    "endpoints of Parquet ids": Case(
        "unknown_column",
        {
            "files": {
                "nodes.csv": None,
                "nodes.parquet": make_node_table(),
                "edges.csv": pd.DataFrame(
                    {"w": COUNTS, "u": RING_EDGES[:, 0], "v": RING_EDGES[:, 1]}
                ),
            }
        },
        [CLEAN],
    ),
    "weight before headerless endpoints": Case(
        "unknown_column",
        replace_edges(
            make_edge_table(w=X[:, 0] ** 2)[["w", "source", "target"]].to_csv(
                index=False, header=False
            )
        ),
        [CLEAN],
    ),
    "row indices in a table": Case("endpoints_are_indices", {"id": SPARSE_IDS}, [CLEAN]),
    "unknown endpoint": Case(
        "unknown_node", replace_edges(make_edge_table().to_csv(index=False) + "3,999\n"), [CLEAN]
    ),
    "unknown endpoint in arrays": Case(
        "unknown_node",
        {
            "graph": make_arrays(
                node_ids=NODE_INDICES.astype(str),
                edges=np.vstack([RING_EDGES, [3, 999]]).astype(str),
            )
        },
        [CLEAN],
    ),
    "ids or indices": Case(
        "ambiguous_endpoints",
        {"graph": make_arrays(node_ids=PERMUTATION, edges=PERMUTATION[RING_EDGES])},
        [CLEAN, replace_edges(make_edge_table().map(PERMUTATION.__getitem__))],
    ),
    "feature array name": Case(
        "missing_array",
        {"graph": {"X": X, "y": Y, "edges": RING_EDGES}},
        [CLEAN, replace_nodes(FEATURELESS_NODES)],
    ),
    "OGB splits": Case(
        "ambiguous_split",
        {"files": create_ogb_files({"a": SPLIT, "b": OTHER_SPLIT})},
        [{"split": SPLIT}, {"split": OTHER_SPLIT}],
    ),
    "text among numbers": Case(
        "invalid_number", {"c": WITH_TEXT}, [CLEAN, to_one_hot_columns(WITH_TEXT)]
    ),
    "thousands separator": Case(
        "invalid_number",
        {"c": [f"{count},500" for count in COUNTS]},
        [
            {"c": 1000 * COUNTS + 500},
            {"c": COUNTS, "d": 500},
            CLEAN,
            to_one_hot_columns(COUNTS),
        ],
    ),
    "decimal mark": Case(
        "ambiguous_decimal",
        replace_nodes(
            FEATURELESS_NODES.assign(c=np.where(NODE_INDICES == 3, "1.500", COUNTS.astype(str)))
        ),
        [
            replace_nodes(FEATURELESS_NODES.assign(c=np.where(NODE_INDICES == 3, value, COUNTS)))
            for value in (1.5, 1500)
        ],
    ),
    "day or month first": Case(
        "ambiguous_date",
        {"c": format_dates("{:02}/{:02}/2020")},
        [{"c": format_dates("2020-{1:02}-{0:02}")}, {"c": format_dates("2020-{:02}-{:02}")}],
    ),
    "invalid date": Case(
        "invalid_date", {"c": WITH_BAD_DATE}, [to_one_hot_columns(WITH_BAD_DATE), CLEAN]
    ),
    "ragged lists": Case(
        "ragged_lists", {"c": list(map(str, RAGGED))}, [to_columns(IS_RAGGED_MEMBER), CLEAN]
    ),
    "lists of text": Case(
        "non_numeric_list",
        {"files": {"nodes.csv": None, "nodes.parquet": make_node_table(c=[["x"]] * NODE_COUNT)}},
        [CLEAN],
    ),
    "empty cell": Case(
        "null_value",
        {"c": WITH_MISSING, "options": {"impute": "none"}},
        [{"c": WITH_MISSING}, CLEAN],
    ),
    "near-duplicate categories": Case(
        "near_duplicate_categories", {"c": NEAR_DUPLICATES}, [to_one_hot_columns(NEAR_DUPLICATES)]
    ),
    "near-duplicate labels": Case(
        "near_duplicate_labels", {"label": np.array(["Dog", "dog", "eel"])[Y]}, [CLEAN]
    ),
    "label or placeholder": Case(
        "ambiguous_missing_label",
        {"label": Y - 1},
        [{"label": np.where(Y == 0, np.nan, Y)}, CLEAN],
    ),
    "classes or numbers": Case(
        "ambiguous_task",
        {"label": MANY_LABELS},
        [
            {"label": [f"{label}.0" for label in MANY_LABELS], "options": {"task": "regression"}},
            {"label": [f"c{label:02}" for label in MANY_LABELS], "options": {"task": "multiclass"}},
        ],
    ),
    "copy of the label": Case(
        "label_leak",
        {"c": Y},
        [CLEAN, {"graph": make_arrays(node_features=np.c_[X, Y]), "options": {"keep": "2"}}],
    ),
    "account numbers": Case(
        "possible_id_column",
        {"c": ACCOUNTS},
        [CLEAN, {"graph": make_arrays(node_features=np.c_[X, ACCOUNTS]), "options": {"keep": "2"}}],
    ),
    "two split columns": Case(
        "conflicting_splits", {"split": SPLIT, "set": OTHER_SPLIT}, [{"split": SPLIT}]
    ),
    "two training masks": Case(
        "conflicting_splits", MASKS | {"is_train": NODE_INDICES < 50}, [{"split": SPLIT}]
    ),
    "split values": Case(
        "unknown_split_value",
        {"split": SUBSET_LETTERS},
        [{"split": SPLIT}, CLEAN, to_one_hot_columns(SUBSET_INDICES)],
    ),
    "one mask": Case(
        "incomplete_split", {"train_mask": NODE_INDICES < 60}, [CLEAN, {"c": NODE_INDICES < 60}]
    ),
    "folds": Case(
        "possible_split_column", {"fold": NODE_INDICES % 5}, [CLEAN, {"c": NODE_INDICES % 5}]
    ),
    "numbered subsets": Case(
        "possible_split_column",
        {"fold": SUBSET_INDICES},
        [CLEAN, {"split": SPLIT}, {"c": SUBSET_INDICES}],
    ),
    "split array": Case(
        "invalid_split_array", {"graph": make_arrays(folds=np.ones((3, 7)))}, [CLEAN]
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_suggested_fix_gives_expected_graph(tmp_path, name):
    code, ambiguous_input, expected_graphs = CASES[name]
    with raises_input_error(code) as raised:
        load_case(tmp_path / "input", **ambiguous_input)
    fixes = raised.value.fixes
    assert len(fixes) == len(expected_graphs), fixes
    for index, (fix, expected_graph) in enumerate(zip(fixes, expected_graphs, strict=True)):
        actual = load_case(
            tmp_path / "input",
            **ambiguous_input | {"options": ambiguous_input.get("options", {}) | fix},
        )
        expected = load_case(tmp_path / f"expected{index}", **expected_graph)
        np.testing.assert_array_equal(actual.features, expected.features, str(fix))
        assert actual.checksum == expected.checksum, fix


INDUCTIVE_CASES = {
    "holdout_too_small": {
        "split": np.where((SUBSET_INDICES == 0) & (NODE_INDICES > 2), "", SPLIT),
        "label": NODE_INDICES % 3,
    },
    "no_training_features": {
        "split": SPLIT,
        "a": np.where(SUBSET_INDICES == 2, X[:, 0], np.nan),
        "b": np.nan,
    },
}


@pytest.mark.parametrize("code", INDUCTIVE_CASES)
def test_inductive_error_fix_lets_training_finish(tmp_path, code):
    dataset = load_tables(tmp_path / "graph", **INDUCTIVE_CASES[code])
    with raises_input_error(code) as raised:
        build_training_graph(dataset, 0)
    (fix,) = raised.value.fixes
    settings = {"inductive": True, "hidden": 4, "epochs": 2, "jobs": 1} | fix
    runs = gfsbench.train(tmp_path / "graph", "gcn", out=tmp_path / "results", **settings)
    assert 0 <= runs["test"].item() <= 100


def test_cases_cover_all_error_codes_with_fixes():
    codes = set()
    for path in Path(gfsbench.data.__file__).parent.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(call, ast.Call):
                keywords = {keyword.arg: keyword.value for keyword in call.keywords}
                has_fixes = "fixes" in keywords or len(call.args) > 1
                if has_fixes and isinstance(keywords.get("code"), ast.Constant):
                    codes.add(keywords["code"].value)
    # test_diagnostics.py applies the first code's fix. No Parquet type raises the second.
    exempt_codes = {"multiple_errors", "unsupported_column_type"}
    assert codes - {*INDUCTIVE_CASES, *(case.code for case in CASES.values())} == exempt_codes
