"""Dataset statistics in the layout of the GFS paper's Tables 3 and 14."""

from gfsbench.data.datasets.catalog import DATASET_NAMES
from gfsbench.reports.layout import get_sort_index
from gfsbench.reports.published import get_published_statistics
from gfsbench.reports.tables.table import LINE_BREAK, MISSING, Table
from gfsbench.results.cells import Results

# The heading and format specification of each statistic. Text columns have no specification.
STATISTICS_COLUMNS = {
    **{key: (key.title(), ",.0f") for key in ("nodes", "edges", "features", "classes")},
    "avg_degree": ("Avg. degree", ".2f"),
    "domain": ("Domain", ""),
    "feature_kind": ("Feat. modeling", ""),
    **{key: (key, ".4f") for key in ("h_node", "h_edge", "h_class", "h_adj")},
    "avg_tfi": ("Avg. TFI", ".4f"),
}


def build_dataset_table(results: Results, vs_paper: bool) -> Table:
    """Return a row for each dataset of a suite with `statistics: true`."""
    rows = list(results.statistics)
    unmeasured = set(results.presentation.datasets) - {row["dataset"] for row in rows}
    rows += [{"dataset": name} for name in DATASET_NAMES if name in unmeasured]
    rows.sort(key=lambda row: get_sort_index(DATASET_NAMES, row["dataset"]))
    notes = [
        "Statistics of the undirected simple graph that the models use. h_node, h_edge, h_class, "
        "h_adj: node, edge, class and adjusted homophily. TFI is computed from the raw features "
        "and all labels. A dash: not measured, or not defined."
    ]
    if vs_paper:
        notes.append(
            "(paper ...): the published value, which counts most edges in one direction only, as "
            "the files store them."
        )
    header = ["Dataset", *(heading for heading, _ in STATISTICS_COLUMNS.values())]
    return Table(results.name, header, [_format_row(row, vs_paper) for row in rows], notes)


def _format_row(row: dict[str, str], vs_paper: bool) -> list[str]:
    published = get_published_statistics(row["dataset"])
    entries = [row["dataset"]]
    for key, (_, format_spec) in STATISTICS_COLUMNS.items():
        if not format_spec:
            entries.append(published.get(key) or MISSING)
            continue
        text = format(float(row[key]), format_spec) if row.get(key) else MISSING
        if vs_paper and published:
            text += f"{LINE_BREAK}(paper {float(published[key]):{format_spec}})"
        entries.append(text)
    return entries
