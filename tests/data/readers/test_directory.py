"""CSV directories as users save them give the clean files' graph, or a specific error."""

import io

import pandas as pd
import pytest
from scipy import sparse

from gfsbench import load_dataset
from tests.errors import raises_input_error

NODES = """\
id,label,income,member,region
007,cat,52000.5,1,north
NA,dog,-0.25,0,south
7,cat,18000,1,south
b,dog,3.5,0,north
c,,12,0,north
"""
EDGES = "source,target\n007,NA\nNA,7\n7,b\n"


@pytest.fixture
def load_csv(tmp_path):
    def write_and_load(nodes=NODES, edges=EDGES, options=None):
        for name, text in {"nodes.csv": nodes, "edges.csv": edges, "graph.yaml": options}.items():
            (tmp_path / name).unlink(missing_ok=True)
            if text is not None:
                (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_dataset(tmp_path)

    return write_and_load


def test_read_directory_reads_clean_csv_files(load_csv):
    dataset = load_csv()
    assert dataset.node_ids.tolist() == ["007", "NA", "7", "b", "c"]
    assert dataset.feature_names == ["income", "member", "region=north", "region=south"]
    assert dataset.features[:2].tolist() == [[52000.5, 1, 1, 0], [-0.25, 0, 0, 1]]
    assert (dataset.labels.tolist(), dataset.class_names.tolist()) == (
        [0, 1, 0, 1, -1],
        ["cat", "dog"],
    )
    assert dataset.adjacency.sum(axis=1).tolist() == [1, 2, 2, 1, 0]


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , "),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("id,label", "ID,Label").replace("source", "Source"),
        lambda text: text.replace("\n", "\n\n") + "  \n",
        lambda text: text + "," * text.split()[0].count(",") + "\n",
        lambda text: text.replace("\n", ",\n"),
        lambda text: 'Customers, "2027"\n\n' + text,
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: '"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"',
        lambda text: text.replace(",1,", ",TRUE,").replace(",0,", ",False,"),
        lambda text: text.replace("c,,", "c,-1,"),
        lambda text: pd.read_csv(io.StringIO(text), dtype=str, na_filter=False).to_csv(),
    ],
)
def test_read_directory_accepts_csv_dialects(load_csv, transform):
    dataset = load_csv(transform(NODES), transform(EDGES))
    assert (dataset.checksum, dataset.feature_names) == (
        load_csv().checksum,
        load_csv().feature_names,
    )


def replace_incomes(*cells):
    table = pd.read_csv(io.StringIO(NODES), dtype=str, na_filter=False)
    return table.assign(income=cells).to_csv(index=False)


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["$52000.50", "-$0.25", "$18000", "$3.50", "$ 12"], None),
        (["£52,000.50", "£-0.25", "£18,000.00", "£3.50", "£12.00"], "decimal: point"),
        (["52.000,5\xa0€", "-0,25 €", "18.000 €", "3,5 €", "12€"], "decimal: comma"),
        (["5200050%", "-25%", "1800000 %", "350%", "1200%"], None),
    ],
)
def test_read_directory_strips_consistent_unit(load_csv, cells, options):
    assert load_csv(replace_incomes(*cells), options=options).checksum == load_csv().checksum


@pytest.mark.parametrize("last_cell", ["€5", "5"])
def test_read_directory_rejects_mixed_units(load_csv, last_cell):
    with raises_input_error("invalid_number", column="income"):
        load_csv(replace_incomes("$1", "$2", "$3", "$4", last_cell))


@pytest.mark.parametrize(
    ("files", "code", "details"),
    [
        ({"edges": EDGES + "\nb,07\n"}, "id_spelling_mismatch", {"line": 6, "id": "07"}),
        ({"edges": EDGES + "\nb,zz\n"}, "unknown_node", {"line": 6, "id": "zz"}),
        ({"edges": "w,u,v\n1,007,NA\n"}, "unknown_column", {"key": "source"}),
        ({"edges": None}, "missing_table", {"key": "edges"}),
        ({"nodes": NODES + "b,cat,1,1,north\n"}, "duplicate_id", {"line": 7, "id": "b"}),
        ({"nodes": NODES + ",cat,1,1,north\n"}, "missing_id", {"line": 7}),
        ({"nodes": NODES + "d,cat,1\n"}, "wrong_cell_count", {"lines": [7], "expected": 5}),
        ({"nodes": NODES + "Total,,70015,2,\n"}, "totals_row", {"line": 7}),
        ({"nodes": NODES.replace("3.5", ""), "options": "impute: none"}, "null_value", {"row": 3}),
        (
            {"nodes": NODES.replace("3.5", "NaN"), "options": "impute: none"},
            "null_value",
            {"row": 3},
        ),
        ({"nodes": NODES.replace("3.5", "inf")}, "non_finite_value", {"node": "b"}),
        ({"nodes": NODES.replace("3.5", "n/a")}, "invalid_number", {"line": 5, "value": "n/a"}),
        ({"nodes": NODES.replace("18000", '"18,000"')}, "invalid_number", {"line": 4}),
        ({"nodes": NODES.replace(",", ";").replace(";1;", ";1.000;")}, "ambiguous_decimal", {}),
        ({"nodes": NODES.replace("c,,", "c,NA,")}, "ambiguous_missing_label", {"labels": ["NA"]}),
        ({"nodes": NODES.replace("b,dog", "b,Dog")}, "near_duplicate_labels", {}),
        ({"nodes": NODES.replace("1,north", "1,north.")}, "near_duplicate_categories", {}),
        ({"nodes": NODES.replace("member", "Income")}, "duplicate_column", {"column": "income"}),
        ({"nodes": NODES.replace("region", "split")}, "unknown_split_value", {"value": "north"}),
        ({"nodes": NODES.replace("north", "Köln").encode("cp1252")}, "invalid_encoding", {}),
        ({"nodes": NODES.encode("utf-16")}, "invalid_encoding", {}),
        ({"nodes": NODES.split()[0] + "\n"}, "empty_table", {}),
        ({"options": "ignore: regoin"}, "unknown_column", {"key": "ignore", "column": "regoin"}),
        ({"options": "lable: x"}, "unknown_name", {"name": "lable", "suggestion": "label"}),
        ({"options": "directed: both"}, "invalid_value", {"key": "directed"}),
    ],
)
def test_read_directory_rejects_ambiguous_input(load_csv, files, code, details):
    with raises_input_error(code, **details):
        load_csv(**files)


def test_read_options_select_ignore_and_impute_columns(load_csv):
    nodes = NODES.replace("id,label", "Who,kind").replace("3.5", "").replace("c,,", "c,NA,")
    options = (
        "{id: who, label: kind, ignore: region, categorical: member, impute: mean, unlabelled: NA}"
    )
    dataset = load_csv(nodes, options=options)
    assert dataset.feature_names == ["income", "member=0", "member=1"]
    assert dataset.features[3, 0] == pytest.approx((52000.5 - 0.25 + 18000 + 12) / 4)
    assert dataset.labels[4] == -1


def test_read_directory_reads_split_column_and_numeric_labels(load_csv):
    nodes = "id,label,split,x\na,10,Train,1\nb,2,train,2\nc,2,valid,3\nd,10,TEST,4\ne,2,,5\n"
    dataset = load_csv(nodes, "source,target\n")
    assert [subset.tolist() for subset in dataset.splits[0]] == [[0, 1], [2], [3]]
    assert (len(dataset.splits), dataset.class_names.tolist()) == (1, [2, 10])


def test_read_directory_reads_parquet_with_sparse_features(load_csv, tmp_path):
    expected, directory = load_csv(), tmp_path / "other"
    directory.mkdir()
    nodes = pd.read_csv(io.StringIO(NODES), dtype={"id": str}, keep_default_na=False)
    nodes.astype({"member": bool, "region": "category"}).to_parquet(directory / "nodes.parquet")
    (directory / "Edges.CSV").write_text(EDGES)
    assert load_dataset(directory).checksum == expected.checksum
    nodes[["id", "label"]].to_parquet(directory / "nodes.parquet")
    sparse.save_npz(directory / "features.npz", sparse.csr_array(expected.features))
    assert load_dataset(directory).checksum == expected.checksum
