"""A custom dataset, own_dataset:ring. The function must return the same graph on every call."""

import numpy as np


def ring() -> dict[str, np.ndarray]:
    """Return a ring whose three arcs are the classes. Four of the eight features are noise."""
    nodes = np.arange(300)
    labels = nodes // 100
    features = np.random.RandomState(0).normal(size=(300, 8))
    features[:, :4] += 0.5 * labels[:, None]
    edges = [(node, (node + step) % 300) for node in nodes for step in (1, 2, 3)]
    return {"node_features": features, "node_labels": labels, "edges": np.array(edges)}
