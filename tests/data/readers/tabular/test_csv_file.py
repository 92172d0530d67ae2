"""CSV quotes and headers, which pyarrow does not validate or detect."""

import pytest

from tests.errors import raises_input_error
from tests.tables import NODE_INDICES, get_load_error, load_tables, make_edge_table, make_node_table


def make_edges_with_notes(notes):
    lines = make_edge_table(note="ok").to_csv(index=False).splitlines()
    for line, note in notes.items():
        lines[line - 1] = lines[line - 1].replace("ok", note)
    return {"edges.csv": "\n".join(lines) + "\n"}


@pytest.mark.parametrize(
    "notes", [{11: '"wide'}, {11: '"wide', 50: '"tall'}, {11: '"wide', 50: '5"'}, {121: '"last'}]
)
def test_read_csv_reports_line_of_unclosed_quote(tmp_path, notes):
    with raises_input_error("unclosed_quote", line=min(notes)) as raised:
        load_tables(tmp_path, make_edges_with_notes(notes))
    assert raised.value.location == f"{tmp_path}: edges.csv: line {min(notes)}"


@pytest.mark.parametrize("note", ['5" wide', '"a, ""b"""', '"two\nlines"', '"Big" Jim'])
def test_read_csv_keeps_all_rows_with_valid_quotes(tmp_path, note):
    assert load_tables(tmp_path, make_edges_with_notes({11: note})).adjacency.nnz // 2 == 120


@pytest.mark.parametrize(
    "files",
    [
        {"nodes.csv": make_node_table().to_csv(index_label=False)},
        {"nodes.csv": make_node_table().drop(columns="id").to_csv(index_label=False)},
        {"nodes.csv": make_node_table().drop(columns="id").to_csv()},
        {"edges.csv": make_edge_table().to_csv(index_label=False)},
        {"edges.csv": make_edge_table().to_csv(index=False, header=False)},
        {"edges.csv": "# a ring\n" + make_edge_table().to_csv(index=False, header=False, sep=" ")},
        {"edges.csv": make_edge_table().to_csv(index=False, header=["node", "node"])},
        {"edges.csv": make_edge_table(w=NODE_INDICES % 4).to_csv(index=False, header=False)},
    ],
)
def test_read_csv_accepts_header_variants(tmp_path, files):
    assert load_tables(tmp_path, files).checksum == load_tables(tmp_path).checksum


@pytest.mark.parametrize("header", [False, ["u", "v"]])
def test_read_edge_table_distinguishes_row_index_from_source(tmp_path, header):
    files = {"edges.csv": make_edge_table()[::-1].reset_index(drop=True).to_csv(header=header)}
    dataset = load_tables(tmp_path, files, get_load_error(tmp_path, files).fixes[0])
    assert dataset.checksum == load_tables(tmp_path).checksum


def test_set_edges_suggests_no_drop_if_all_edges_are_unknown(tmp_path):
    error = get_load_error(tmp_path, {"edges.csv": make_edge_table() + 500})
    assert (error.code, error.fixes) == ("no_known_nodes", [])


def test_read_csv_reports_first_line_with_wrong_cell_count(tmp_path):
    with raises_input_error("wrong_cell_count", lines=[11, 50], expected=3) as raised:
        load_tables(tmp_path, make_edges_with_notes({11: "a,b", 50: "c,d"}))
    assert raised.value.location == f"{tmp_path}: edges.csv: line 11"


def test_read_csv_rejects_truncated_gzip(tmp_path):
    load_tables(tmp_path, {"edges.csv": None, "edges.csv.gz": make_edge_table()})
    path = tmp_path / "edges.csv.gz"
    path.write_bytes(path.read_bytes()[:-20])
    assert get_load_error(tmp_path, {"edges.csv": None}).code == "unreadable_file"


def test_read_edge_table_rejects_transposed_table(tmp_path):
    files = {"edges.csv": make_edge_table().T.to_csv(index=False, header=False)}
    with raises_input_error("transposed_edges", shape=(2, 120)):
        load_tables(tmp_path, files)


def test_read_edge_table_detects_pandas_header_above_row_index(tmp_path):
    files = {"edges.csv": make_edge_table()[::-1].reset_index(drop=True).to_csv(header=[0, 1])}
    assert get_load_error(tmp_path, files).fixes == [{"source": "0", "target": "1"}]


@pytest.mark.parametrize("shifted", ["nodes.csv", "edges.csv"])
def test_set_edges_suggests_no_drop_for_off_by_one_ids(tmp_path, shifted):
    tables = {
        "nodes.csv": make_node_table().assign(id=NODE_INDICES + 1),
        "edges.csv": make_edge_table() + 1,
    }
    error = get_load_error(tmp_path, {shifted: tables[shifted].to_csv(index=False)})
    assert (error.code, error.fixes) == ("node_ids_off_by_one", [])


def test_load_dataset_rejects_label_with_stray_quote(tmp_path):
    labels = ["cat", "dog", "fox"] * 40
    text = make_node_table(label=labels).to_csv(index=False).replace("dog", 'dog"', 1)
    with raises_input_error("near_duplicate_labels", pairs=[("dog", 'dog"')]):
        load_tables(tmp_path, {"nodes.csv": text})
