"""The objective: KL(P‖Q) = Σ p log p + Σ p (−log w) + log Z, always against the whole P."""

import math
from dataclasses import replace

import numpy as np

from tsnekit.graph.records import Affinities, Spotcheck
from tsnekit.graph.rows import SparseRows
from tsnekit.layout.loops import CPU_LOOPS, Loops
from tsnekit.layout.pairs import gaussian_log_sums
from tsnekit.layout.repulsion import LEAST_TOTAL, Repulsion
from tsnekit.layout.similarity import Similarity
from tsnekit.runtime.gpu import to_host

_MOST_LOOKED_UP = 400_000  # entries of P; they give the correction to a thousandth of KL
_EXACT_TOTAL_POINTS = 5000  # up to here, all pairs cost no more than a few steps


class Divergence:
    """KL of one map after another, each in the rows' own order. `entropy` is that of P as it was found."""

    def __init__(
        self, affinities: Affinities, entropy: float, similarity: Similarity, loops: Loops = CPU_LOOPS
    ):
        self._similarity, self._loops, graph = similarity, loops, affinities.conditional
        self._parts = [(1, graph, loops.library.arange(len(graph)))]
        if check := affinities.spotcheck:
            # P lacks what the search missed or a large graph dropped: the hardest edges to keep short.
            partial = graph.take(check.rows)
            self._parts += [(1, check.graph, check.rows), (-1, partial, check.rows)]
            # P's entropy is that of the conditional probabilities, less what mutual neighbours save.
            both_ways = math.log(2 * len(graph) / len(partial))
            mutuality = (_entropy(partial) + both_ways - entropy) * float(partial.values.sum()) / len(partial)
            entropy = _entropy(check.graph) + both_ways - mutuality - _lost_mutuality(graph, check, partial)
        # The original SNE takes the mean of each row's own KL.
        self._entropy = _entropy(graph) if similarity.name == "sne" else entropy

    def __call__(self, Y: np.ndarray) -> float:
        similarity, loops = self._similarity, self._loops
        stretch = sum(
            sign * loops.mean_stretch(graph, rows, Y, similarity) for sign, graph, rows in self._parts
        )
        return float(stretch + log_normalizer(Y, similarity, loops) - self._entropy)


def log_normalizer(Y: np.ndarray, similarity: Similarity, loops: Loops = CPU_LOOPS) -> float:
    """The mean over P of log(w / q), more exactly than a step needs it."""
    if not similarity.is_student:
        logs = gaussian_log_sums(Y, similarity.name == "sne")[: len(Y)]
        return float(logs.mean(dtype=np.float64)) + math.log(len(Y))
    careful = Repulsion(similarity, "exact" if len(Y) <= _EXACT_TOTAL_POINTS else "auto", angle=0.3)
    return math.log(max(loops.repel(Y, careful, loops.extent(Y), np.empty_like(Y)), LEAST_TOTAL))


def _entropy(graph: SparseRows) -> float:
    p = graph.values[graph.values > 0] / graph.values.sum(dtype=np.float64)
    return float(-p @ np.log(p))


def _p_log_p(p: np.ndarray) -> np.ndarray:
    return p * np.log(np.maximum(p, np.float32(1e-30)))


def _lost_mutuality(graph: SparseRows, check: Spotcheck, partial: SparseRows) -> float:
    """What more would be saved, but that one of two mutual neighbours has missed the other."""
    true, partial, rows = check.graph.on_host(), partial.on_host(), to_host(check.rows)
    owners, finders = (np.repeat(rows, np.diff(part.indptr)).astype(np.int64) for part in (true, partial))
    missed = np.flatnonzero(
        ~np.isin(owners << 32 | true.indices, finders << 32 | partial.indices, assume_unique=True)
    )
    stride = len(missed) * len(partial.values) // (len(rows) * _MOST_LOOKED_UP) + 1
    if not len(missed := missed[::stride]):
        return 0.0
    theirs = graph.take(true.indices[missed]).on_host()
    back = replace(
        theirs, values=theirs.values * (theirs.indices == np.repeat(owners[missed], np.diff(theirs.indptr)))
    )
    a, b = true.values[missed], back.row_sums()
    # Where neither row has the other, both may have missed it. About a third of light edges are mutual.
    saved = np.where(b > 0, _p_log_p(a + b) - _p_log_p(a) - _p_log_p(b), a * math.log(2) / 3)
    return float(saved.sum()) * stride / len(rows)
