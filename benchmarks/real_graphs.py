"""The real graphs of `portfolio` and `expert_comparison`, as tables.

The Bitcoin graphs are SNAP's soc-sign-bitcoinotc.csv and soc-sign-bitcoinalpha.csv (Kumar et al.,
2016). The others are read from the mirror that `GFSBENCH_MIRROR` names.
"""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from numpy.typing import NDArray
from scipy import sparse

PORTFOLIO_GRAPHS = ("cora", "us-counties", "bitcoin-otc", "facebook", "openflights", "twitch-ptbr")
# No score on these may guide a change to `compare`. Move a graph to the list above if one does.
UNSEEN_GRAPHS = ("amazon-photo", "tolokers", "reddit-anomalies")
_SECONDS_PER_DAY = 86_400
_AIRPORT_COLUMNS = {0: "id", 1: "name", 3: "country", 6: "latitude", 7: "longitude", 8: "label"}
_AIRPORT_COLUMNS |= {9: "utc_offset", 10: "daylight_saving"}


@dataclass(frozen=True)
class TableGraph:
    """A graph whose nodes are the rows of `nodes`.

    Attributes:
        nodes: The feature columns and `label`, which is NaN for an unlabelled node.
        edges: `source` and `target` as row indices, and any edge type.
        words: [N, W], further sparse features.
        options: The keys of graph.yaml.
    """

    nodes: pd.DataFrame
    edges: pd.DataFrame
    words: sparse.csr_array | None = None
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_regression(self) -> bool:
        return self.options.get("task") == "regression"

    def hide_labels(self, rows: NDArray[np.int64]) -> "TableGraph":
        """Return a copy in which the nodes `rows` are unlabelled."""
        labels = self.nodes["label"].mask(self.nodes.index.isin(rows))
        return replace(self, nodes=self.nodes.assign(label=labels))

    def write(self, directory: Path) -> Path:
        """Write the graph as a dataset in `directory`, and return `directory`."""
        directory.mkdir(parents=True, exist_ok=True)
        labels = self.nodes["label"] if self.is_regression else self.nodes["label"].astype("Int64")
        self.nodes.assign(label=labels).to_csv(directory / "nodes.csv", index_label="id")
        self.edges.to_csv(directory / "edges.csv", index=False)
        if self.words is not None:
            sparse.save_npz(directory / "features.npz", self.words)
        (directory / "graph.yaml").write_text(yaml.safe_dump(self.options))
        return directory


def read_graph(name: str, bitcoin_directory: Path) -> TableGraph:
    """Return the graph `name`, one of `PORTFOLIO_GRAPHS` and `UNSEEN_GRAPHS`."""
    if name.startswith("bitcoin"):
        return build_trust_graph(read_ratings(name, bitcoin_directory))
    readers: dict[str, Callable[[Path], TableGraph]] = {
        "cora": partial(_read_word_graph, path="as-published/gnn-benchmark/cora.npz"),
        "amazon-photo": partial(_read_word_graph, path="more/amazon-photo.npz"),
        "tolokers": partial(_read_dense_graph, path="heterophilous-graphs/tolokers.npz"),
        "reddit-anomalies": partial(_read_dense_graph, path="more/reddit-anomalies.npz"),
        "us-counties": _read_counties,
        "facebook": _read_facebook,
        "openflights": _read_openflights,
        "twitch-ptbr": _read_twitch,
    }
    return readers[name](Path(os.environ["GFSBENCH_MIRROR"]))


def read_ratings(name: str, directory: Path) -> pd.DataFrame:
    """Return a Bitcoin graph's ratings by `day`, with users numbered in the order of arrival."""
    path = directory / f"soc-sign-{name.replace('-', '')}.csv"
    ratings = pd.read_csv(path, names=["source", "target", "rating", "day"])
    ratings = ratings.sort_values("day", kind="stable", ignore_index=True)
    ratings["day"] /= _SECONDS_PER_DAY
    endpoints = pd.factorize(ratings[["source", "target"]].to_numpy().ravel())[0]
    ratings[["source", "target"]] = endpoints.reshape(-1, 2)
    return ratings


def build_trust_graph(ratings: pd.DataFrame) -> TableGraph:
    """Return who rated whom. A user's label is 1 if the mean rating received is negative.

    The edges have no ratings, from which the label could be computed.
    """
    events = ratings.melt("day", ["source", "target"], value_name="user").groupby("user")["day"]
    given, received = (ratings.groupby(key)["rating"] for key in ("source", "target"))
    columns = {
        "joined": events.min(),
        "active_days": events.max() - events.min(),
        "mean_rating_given": given.mean(),
        "label": (received.mean() < 0).astype(float),
    }
    edges = ratings[["source", "target"]]
    return TableGraph(pd.DataFrame(columns), edges, options={"directed": True})


def _read_dense_graph(mirror: Path, path: str) -> TableGraph:
    with np.load(mirror / path) as arrays:
        nodes = pd.DataFrame(arrays["node_features"]).add_prefix("feature_")
        edges = pd.DataFrame(arrays["edges"], columns=["source", "target"])
        return TableGraph(nodes.assign(label=arrays["node_labels"].astype(float)), edges)


def _read_word_graph(mirror: Path, path: str) -> TableGraph:
    with np.load(mirror / path) as arrays:
        words, adjacency = (
            sparse.csr_array(
                tuple(arrays[f"{name}_{key}"] for key in ("data", "indices", "indptr")),
                shape=tuple(arrays[f"{name}_shape"]),
            )
            for name in ("attr", "adj")
        )
        nodes = pd.DataFrame({"label": arrays["labels"].astype(float)})
    source, target = adjacency.nonzero()
    return TableGraph(nodes, pd.DataFrame({"source": source, "target": target}), words)


def _read_counties(mirror: Path) -> TableGraph:
    nodes, edges = (pd.read_csv(mirror / f"more/us-counties/{n}.csv") for n in ("nodes", "edges"))
    return _index_edges(nodes, edges, {"task": "regression"})


def _read_facebook(mirror: Path) -> TableGraph:
    """The only feature is the page's name. The descriptions in features.json are not used."""
    directory = mirror / "as-published/musae-facebook"
    pages = pd.read_csv(directory / "target.csv", keep_default_na=False)
    labels = pd.factorize(pages["page_type"], sort=True)[0].astype(float)
    edges = pd.read_csv(directory / "edges.csv", header=0, names=["source", "target"])
    nodes = pages[["id", "page_name"]].assign(label=labels)
    return _index_edges(nodes, edges, {"text": ["page_name"]})


def _read_openflights(mirror: Path) -> TableGraph:
    """The label is an airport's altitude."""
    directory = mirror / "as-published/openflights"
    options: dict[str, Any] = {"header": None, "na_values": ["\\N"], "keep_default_na": False}
    airports = pd.read_csv(directory / "airports.dat", **options)
    nodes = airports[list(_AIRPORT_COLUMNS)].rename(columns=_AIRPORT_COLUMNS)
    routes = pd.read_csv(directory / "routes.dat", **options)
    edges = routes[[3, 5, 0]].set_axis(["source", "target", "airline"], axis=1)
    keys = {"task": "regression", "text": ["name"], "directed": True, "edge_type": "airline"}
    return _index_edges(nodes.astype({"label": float}), edges, keys)


def _read_twitch(mirror: Path) -> TableGraph:
    directory = mirror / "as-published/musae-twitch-ptbr"
    users = pd.read_csv(directory / "PTBR_target.csv").sort_values("new_id", ignore_index=True)
    nodes = users[["days", "views", "partner", "mature"]].astype(float)
    edges = pd.read_csv(directory / "PTBR_edges.csv", header=0, names=["source", "target"])
    games = pd.Series(json.loads((directory / "PTBR.json").read_text())).explode().dropna()
    coordinates = games.index.astype(int), games.to_numpy(dtype=int)
    words = sparse.csr_array((np.ones(len(games), dtype=np.float32), coordinates)).sign()
    return TableGraph(nodes.rename(columns={"mature": "label"}), edges, words)


def _index_edges(nodes: pd.DataFrame, edges: pd.DataFrame, options: dict[str, Any]) -> TableGraph:
    """Replace `id` by row indices, and drop the edges of unknown nodes."""
    ids = pd.Index(nodes["id"])
    edges = edges.assign(**{key: ids.get_indexer(edges[key]) for key in ("source", "target")})
    edges = edges.query("source >= 0 and target >= 0")
    return TableGraph(nodes.drop(columns="id"), edges, options=options)
