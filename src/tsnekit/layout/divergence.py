"""The objective: KL(P‖Q) = Σ p log p + Σ p (−log w) + log Z, always against the whole P."""

import math
from dataclasses import replace
from functools import singledispatch

import numpy as np
from scipy.special import entr

from tsnekit.graph.records import Affinities, Spotcheck
from tsnekit.graph.rows import SparseRows
from tsnekit.layout.repulsion import Repulsion
from tsnekit.layout.similarity import Similarity, axes_of
from tsnekit.runtime import parallel
from tsnekit.runtime.card import library_of, to_host
from tsnekit.runtime.jit import Array, Axes, kernel

_MOST_LOOKED_UP = 400_000


def divergence(affinities: Affinities, entropy: float, Y: np.ndarray, repulsion: Repulsion) -> float:
    """`entropy` is that of P. Y is in the rows' own order."""
    similarity, graph = repulsion.similarity, affinities.conditional
    stretch = mean_stretch(graph, library_of(Y).arange(len(graph)), Y, similarity)
    if check := affinities.spotcheck:
        # P lacks the picks that the search missed or a large graph dropped, the hardest to keep close.
        partial = graph.take(check.rows)
        stretch += mean_stretch(check.graph, check.rows, Y, similarity)
        stretch -= mean_stretch(partial, check.rows, Y, similarity)
        # P's entropy is that of the picks, less what is saved where two rows pick each other.
        both_ways = math.log(2 * len(graph) / len(partial))
        mutuality = (_entropy(partial) + both_ways - entropy) * float(partial.values.sum()) / len(partial)
        entropy = _entropy(check.graph) + both_ways - mutuality - _lost_mutuality(graph, check, partial)
    if similarity.name == "sne":  # the mean of each row's own KL
        entropy = _entropy(graph)
    return float(stretch + repulsion.log_normalizer(Y) - entropy)


def _entropy(graph: SparseRows) -> float:
    p = graph.values[graph.values > 0] / graph.values.sum(dtype=np.float64)
    return float(-p @ np.log(p))


def _lost_mutuality(graph: SparseRows, check: Spotcheck, partial: SparseRows) -> float:
    """What more would be saved, but that one of two rows that pick each other has missed the other."""
    true, partial, rows = check.graph.on_host(), partial.on_host(), to_host(check.rows)
    pickers, finders = (np.repeat(rows, np.diff(part.indptr)).astype(np.int64) for part in (true, partial))
    missed = np.flatnonzero(
        ~np.isin(pickers << 32 | true.indices, finders << 32 | partial.indices, assume_unique=True)
    )
    stride = len(missed) * len(partial.values) // (len(rows) * _MOST_LOOKED_UP) + 1
    if not len(missed := missed[::stride]):
        return 0.0
    theirs = graph.take(true.indices[missed]).on_host()
    back = replace(
        theirs, values=theirs.values * (theirs.indices == np.repeat(pickers[missed], np.diff(theirs.indptr)))
    )
    a, b = true.values[missed], back.row_sums()
    # Where neither row has the other, both may have missed it. About a third of light picks are mutual.
    saved = np.where(b > 0, entr(a) + entr(b) - entr(a + b), a * math.log(2) / 3)
    return float(saved.sum()) * stride / len(rows)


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
