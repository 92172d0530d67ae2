"""OGB's unsupported layouts. tests/data/test_formats.py loads the supported one."""

import pytest

from gfsbench import load_dataset
from tests.errors import raises_input_error
from tests.tables import write_graph_files

COUNTS = {"raw/num-node-list.csv": "2\n", "raw/num-edge-list.csv": "1\n", "raw/edge.csv": "0,1\n"}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (COUNTS | {"raw/node-label.csv": "0,1,1\n1,0,1\n"}, "multi_label"),
        ({"raw/num-node-dict.csv": "paper,author\n2,2\n"}, "heterogeneous"),
        ({"raw/data.npz": "", "raw/node-label.npz": ""}, "binary"),
        (COUNTS | {"raw/graph-label.csv": "1\n"}, "graph_prediction"),
        (COUNTS | {"split/time/train.pt": ""}, "link_prediction"),
    ],
)
def test_read_ogb_rejects_unsupported_layout(tmp_path, files, reason):
    with raises_input_error("unsupported_ogb_layout", reason=reason):
        load_dataset(write_graph_files(tmp_path, files))
