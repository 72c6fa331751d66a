"""The objective: KL(P‖Q) = Σ p log p + Σ p (−log w) + log Z, always against the whole P."""

from functools import singledispatch

import numpy as np

from tsnekit.graph.records import Affinities
from tsnekit.graph.rows import SparseRows
from tsnekit.layout.repulsion import Repulsion
from tsnekit.layout.similarity import Similarity, axes_of
from tsnekit.runtime import parallel
from tsnekit.runtime.card import library_of
from tsnekit.runtime.jit import Array, Axes, kernel


def divergence(affinities: Affinities, entropy: float, Y: np.ndarray, repulsion: Repulsion) -> float:
    """`entropy` is that of P. Y is in the rows' own order."""
    similarity, graph = repulsion.similarity, affinities.conditional
    stretch = mean_stretch(graph, library_of(Y).arange(len(graph)), Y, similarity)
    if check := affinities.spotcheck:
        # P lacks the picks that the search missed or a large graph dropped, the hardest to keep close.
        partial = graph.take(check.rows)
        stretch += mean_stretch(check.graph, check.rows, Y, similarity)
        stretch -= mean_stretch(partial, check.rows, Y, similarity)
        entropy += _entropy(check.graph) - _entropy(partial)
    if similarity.name == "sne":  # the mean of each row's own KL
        entropy = _entropy(graph)
    return float(stretch + repulsion.log_normalizer(Y) - entropy)


def _entropy(graph: SparseRows) -> float:
    p = graph.values[graph.values > 0] / graph.values.sum(dtype=np.float64)
    return float(-p @ np.log(p))


@singledispatch
def mean_stretch(graph: SparseRows, rows: np.ndarray, Y: np.ndarray, similarity: Similarity) -> float:
    """The weighted mean of −log w over the edges. The graph's row i is the map's `rows[i]`."""

    def total(some: slice) -> tuple[float, float]:
        indptr = graph.indptr[some.start : some.stop + 1]
        weights = graph.values[indptr[0] : indptr[-1]]
        squared = np.empty_like(weights)
        _squared_lengths(indptr, graph.indices, rows[some], Y, axes_of(Y), squared)
        return float(weights @ similarity.minus_log(squared)), float(weights.sum())

    stretch, mass = np.sum(parallel.each(total, graph.pieces(100_000)), axis=0)
    return float(stretch / mass)


@kernel
def _squared_lengths(
    indptr: Array, indices: Array, rows: Array, Y: Array, axes: Axes, squared: Array,
) -> None:  # fmt: skip
    first = np.uint64(indptr[0])
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for edge in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            total = np.float32(0)
            for axis in range(len(axes)):
                offset = Y[row, axis] - Y[np.uint32(indices[edge]), axis]
                total += offset * offset
            squared[edge - first] = total
