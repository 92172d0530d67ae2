"""Time to load each kind of input, by `gfsbench info` and by `gfsbench.load_dataset`.

    python -m benchmarks.input_formats [--nodes N] [--only REGEX] [--directory DIR] [--no-cli]

The graph is generated, with four numeric columns and three edges per node. Each measurement has a
separate process. The CLI's time includes starting Python and computing the statistics.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

import networkx as nx
import numpy as np
import pandas as pd
import typer
import yaml

from benchmarks.cases import get_cpu_seconds, log_row, print_table
from benchmarks.table_workflow import Job, measure_cli

EDGES_PER_NODE, WORDS_PER_TITLE, EDGE_TYPE_COUNT = 3, 8, 10
NUMERIC_NAMES = ["x0", "x1", "x2", "x3"]
MEMORY_INPUTS = ("DataFrames", "NetworkX")
_TIMED_CALL = """
import sys, time, gfsbench
from pathlib import Path
directory, name, load_dataset = Path(sys.argv[1]), sys.argv[2], gfsbench.load_dataset
graph = directory / name
if not graph.exists():
    from benchmarks.input_formats import read_into_memory
    graph = read_into_memory(directory, name)
start, cpu_start = time.perf_counter(), time.process_time()
load_dataset(graph)
print(time.perf_counter() - start, time.process_time() - cpu_start)
"""


def write_inputs(directory: Path, node_count: int) -> None:
    """Write one subdirectory per kind of input. A tenth of the rows share one `host`."""
    generator = np.random.default_rng(0)
    nodes = pd.DataFrame(generator.normal(size=(node_count, 4)).round(4), columns=NUMERIC_NAMES)
    nodes.insert(0, "label", generator.integers(2, size=node_count))
    nodes.insert(0, "id", np.arange(node_count))
    endpoints = generator.integers(node_count, size=(EDGES_PER_NODE * node_count, 2))
    edges = pd.DataFrame(endpoints, columns=["source", "target"])
    words = generator.zipf(1.2, size=(node_count, WORDS_PER_TITLE)) % 50_000
    titles = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    hosts = generator.integers(1, node_count // 4, size=node_count)
    hosts[: node_count // 10] = 0
    types = generator.integers(EDGE_TYPE_COUNT, size=len(edges))

    def write_tables(
        name: str, node_table: pd.DataFrame, edge_table: pd.DataFrame | None, **options: Any
    ) -> None:
        (directory / name).mkdir(parents=True)
        (directory / name / "graph.yaml").write_text(yaml.safe_dump(options))
        has_header = "node_columns" not in options
        node_table.to_csv(directory / name / "nodes.csv", index=False, header=has_header)
        if edge_table is not None:
            edge_table.to_csv(directory / name / "edges.csv", index=False, header=has_header)

    write_tables("csv", nodes, edges)
    column_options = {"node_columns": list(nodes), "edge_columns": list(edges)}
    write_tables("headerless", nodes, edges, **column_options, na_values=["NA", "-999"])
    write_tables("edge_type", nodes, edges.assign(kind=types), edge_type="kind")
    write_tables("link_by", nodes.assign(host=hosts), None, link_by=["host"])
    write_tables("text", nodes.assign(title=titles), edges, text=["title"])
    write_tables("featureless", nodes[["id", "label"]], edges)


def read_into_memory(directory: Path, kind: str) -> Any:
    """Return the graph in `directory`/csv as one of `MEMORY_INPUTS`."""
    nodes, edges = (pd.read_csv(directory / f"csv/{name}.csv") for name in ("nodes", "edges"))
    if kind == "DataFrames":
        return {"nodes": nodes, "edges": edges}
    graph = nx.Graph()
    graph.add_nodes_from(nodes.set_index("id").to_dict("index").items())
    graph.add_edges_from(edges.to_numpy().tolist())
    return graph


def write_graphml(directory: Path, path: Path) -> None:
    """Write the graph in `directory`/csv line by line, in less memory than NetworkX needs."""
    tables = read_into_memory(directory, "DataFrames")
    types = {"label": "int"} | dict.fromkeys(NUMERIC_NAMES, "double")
    attributes = "".join(f'<data key="{name}">{{}}</data>' for name in types)
    templates = {
        "nodes": f'<node id="{{}}">{attributes}</node>\n',
        "edges": '<edge source="{}" target="{}"/>\n',
    }
    with path.open("w") as file:
        file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        for name, kind in types.items():
            file.write(f'<key id="{name}" for="node" attr.name="{name}" attr.type="{kind}"/>\n')
        file.write('<graph edgedefault="undirected">\n')
        for name, template in templates.items():
            file.writelines(template.format(*row) for row in tables[name].itertuples(index=False))
        file.write("</graph></graphml>\n")


def measure_input(directory: Path, name: str, is_cli_timed: bool) -> dict[str, float]:
    path = directory / name
    if name.endswith(".graphml") and not path.exists():
        write_graphml(directory, path)
    output = subprocess.check_output([sys.executable, "-c", _TIMED_CALL, str(directory), name])
    row = dict(zip(("Python s", "Python CPU s"), map(float, output.split()), strict=True))
    if is_cli_timed and name not in MEMORY_INPUTS:
        cpu_start = get_cpu_seconds()
        row |= measure_cli(Job(name, f"info {path}", call=""))
        row["CLI CPU s"] = get_cpu_seconds() - cpu_start
    return row


def main(
    nodes: int = 10**6,
    only: Annotated[str, typer.Option(help="A regular expression for the inputs' names.")] = "",
    directory: Annotated[Path | None, typer.Option(help="Store the inputs here for reuse.")] = None,
    cli: bool = True,
) -> None:
    """Time each input. Run it twice: kernels compile on first use."""
    names = ["csv", "headerless", "edge_type", "link_by", "text", "featureless"]
    rows = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        input_directory = (directory or Path(temporary_directory)).absolute() / str(nodes)
        if not input_directory.exists():
            write_inputs(input_directory, nodes)
        for name in [*names, *MEMORY_INPUTS, "graph.graphml"]:
            if re.search(only, name):
                rows.append({"input": name} | measure_input(input_directory, name, cli))
                log_row(rows[-1])
    print_table(rows)


if __name__ == "__main__":
    typer.run(main)
