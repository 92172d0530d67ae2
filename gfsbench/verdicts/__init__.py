"""Significance tests of a method against a baseline. The entry point is `compute_verdicts`."""

from gfsbench.verdicts.decision import DEFAULT_MARGIN, Verdict, Verdicts, compute_verdicts
from gfsbench.verdicts.estimate import Comparison, Score, SubsetSizes, average_comparisons
from gfsbench.verdicts.jackknife import compute_score_shifts, decode_shifts, encode_shifts

__all__ = [
    "DEFAULT_MARGIN",
    "Comparison",
    "Score",
    "SubsetSizes",
    "Verdict",
    "Verdicts",
    "average_comparisons",
    "compute_score_shifts",
    "compute_verdicts",
    "decode_shifts",
    "encode_shifts",
]
