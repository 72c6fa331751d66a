"""The three steps of t-SNE, as one point goes through them."""

from dataclasses import dataclass

import numpy as np

from tsnekit.lab.run import Run


@dataclass(frozen=True)
class Point:
    """Each array has an entry for each of the point's neighbours, nearest first."""

    index: int  # in X
    neighbors: np.ndarray  # in X
    distances: np.ndarray  # in the data
    picks: np.ndarray  # p(j|i)
    map_distances: np.ndarray
    p: np.ndarray
    q: np.ndarray


def point_of(run: Run, row: int) -> Point:
    """`row` is a row of the file, from 1. One that the map lacks gives way to the nearest that it has."""
    index = int(np.abs(run.source.row_numbers - row).argmin())
    i, conditional = run.distinct.inverse[index], run.affinities.conditional
    own = run.neighbors.graph.take(np.array([i]))
    order = np.argsort(own.values, kind="stable")
    neighbors, picks = own.indices[order], conditional.take(np.array([i])).values[order].astype(np.float64)

    Y = run.distinct.take(run.model.embedding_)
    squared = np.square(Y.astype(np.float64) - Y[i]).sum(axis=1)
    log_w = -run.repulsion.similarity.minus_log(squared)
    if run.model.kernel == "sne":  # each row is normalised by itself
        p, log_total = picks, np.logaddexp.reduce(np.delete(log_w, i))
    else:
        returned = conditional.take(neighbors)
        owner = np.repeat(np.arange(len(neighbors)), np.diff(returned.indptr))
        p = (picks + np.bincount(owner, returned.values * (returned.indices == i))) / (2 * len(Y))
        log_total = run.repulsion.log_normalizer(Y)
    q = np.exp(np.minimum(log_w[neighbors] - log_total, 0))
    distances = own.values[order] * np.float64(run.neighbors.unit)
    return Point(index, run.distinct.first[neighbors], distances, picks, np.sqrt(squared[neighbors]), p, q)
