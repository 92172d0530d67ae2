"""A custom selector, own_selector:fisher."""

import numpy as np

import gfsbench


def fisher(evidence: gfsbench.Evidence) -> np.ndarray:
    """Return the between-class fraction of each aggregated feature's variance."""
    x = evidence.adjacency[evidence.train] @ evidence.features
    within_class_variance = sum(
        x[evidence.labels == label].var(axis=0) * np.mean(evidence.labels == label)
        for label in np.unique(evidence.labels)
    )
    return 1 - (within_class_variance + 1e-12) / (x.var(axis=0) + 1e-12)
