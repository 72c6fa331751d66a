"""Scores of a map. Each is a float; where it rests on a sample, its `error` is the standard error."""

from tsnekit.quality.estimate import Score
from tsnekit.quality.layouts import Fidelity, align, distance_fidelity, factor_r2, procrustes
from tsnekit.quality.neighborhoods import continuity, neighbor_recall, trustworthiness
from tsnekit.quality.objective import kl_divergence

__all__ = [
    "Fidelity",
    "Score",
    "align",
    "continuity",
    "distance_fidelity",
    "factor_r2",
    "kl_divergence",
    "neighbor_recall",
    "procrustes",
    "trustworthiness",
]
