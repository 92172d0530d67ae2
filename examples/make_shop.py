"""Writes two small generated graphs of a shop's customers: shop/ and next-month/.

A customer is more likely to leave if they rarely visit, or if their friends complain.
"""

from pathlib import Path

import numpy as np
import pandas as pd


def write_shop(directory: Path, customer_count: int, seed: int, is_labelled: bool) -> None:
    rng = np.random.RandomState(seed)
    nodes = pd.DataFrame({"id": [f"c{n}" for n in range(customer_count)]})
    nodes["visits"] = rng.poisson(6, customer_count)
    nodes["complaints"] = rng.poisson(1, customer_count)
    nodes["income"] = pd.Series(rng.lognormal(10, 0.4, customer_count).round(-2), dtype="Int64")
    nodes.loc[rng.random_sample(customer_count) < 0.05, "income"] = None
    nodes["region"] = rng.choice(["north", "south", "west"], customer_count)

    pairs = rng.randint(customer_count, size=(3 * customer_count, 2))
    pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)
    customer, friend = np.concatenate([pairs, pairs[:, ::-1]]).T
    friend_complaints = pd.Series(nodes["complaints"].to_numpy()[friend]).groupby(customer).mean()
    risk = 5 * (friend_complaints.reindex(nodes.index, fill_value=1) - 1) - 0.6 * (
        nodes["visits"] - 6
    )
    if is_labelled:
        nodes["label"] = np.where(risk + rng.logistic(size=customer_count) > 2, "leaves", "stays")

    directory.mkdir(exist_ok=True)
    nodes.to_csv(directory / "nodes.csv", index=False)
    edges = pd.DataFrame(nodes["id"].to_numpy()[pairs], columns=["source", "target"])
    edges.to_csv(directory / "edges.csv", index=False)


write_shop(Path("shop"), customer_count=2000, seed=0, is_labelled=True)
write_shop(Path("next-month"), customer_count=500, seed=1, is_labelled=False)
