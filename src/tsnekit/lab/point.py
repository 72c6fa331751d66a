"""The three steps of t-SNE, as one point goes through them."""

from dataclasses import dataclass

import numpy as np

from tsnekit.graph.perplexity import conditional_probabilities
from tsnekit.lab.run import Run
from tsnekit.layout.divergence import log_normalizer


@dataclass(frozen=True)
class Point:
    """Each array has an entry for each of the point's neighbours, nearest first."""

    index: int  # in X
    neighbors: np.ndarray  # in X
    distances: np.ndarray  # in the data
    conditional: np.ndarray  # p(j|i)
    map_distances: np.ndarray
    p: np.ndarray
    q: np.ndarray


def point_of(run: Run, row: int) -> Point:
    """`row` is a row of the file, from 1. One that the map lacks gives way to the nearest that it has."""
    index = int(np.abs(run.source.row_numbers - row).argmin())
    (found, affinities), similarity = run.graph, run.fit.settings.similarity
    i = run.distinct.inverse[index]
    own = found.graph.take(np.array([i]))
    order = np.argsort(own.values, kind="stable")
    conditional = conditional_probabilities(own, run.fit.settings.scales).values[order].astype(np.float64)
    neighbors = own.indices[order]

    Y = run.distinct.take(run.fit.embedding)
    squared = np.square(Y.astype(np.float64) - Y[i]).sum(axis=1)
    log_w = -similarity.minus_log(squared)
    if similarity.name == "sne":  # each row is normalised by itself
        p, log_total = conditional, np.logaddexp.reduce(np.delete(log_w, i))
    else:
        returned = affinities.conditional.take(neighbors)
        owner = np.repeat(np.arange(len(neighbors)), np.diff(returned.indptr))
        p = (conditional + np.bincount(owner, returned.values * (returned.indices == i))) / (2 * len(Y))
        log_total = log_normalizer(Y, similarity)
    q = np.exp(np.minimum(log_w[neighbors] - log_total, 0))
    distances = own.values[order] * np.float64(found.unit)
    return Point(
        index, run.distinct.first[neighbors], distances, conditional, np.sqrt(squared[neighbors]), p, q
    )
