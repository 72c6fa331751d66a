"""Communities in the graph of nearest neighbours, by the Leiden method."""

from dataclasses import dataclass

import numpy as np
from graspologic_native import leiden_csr
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from tsnekit.graph.perplexity import conditional_probabilities
from tsnekit.graph.rows import SparseRows
from tsnekit.pipeline.nearest import Nearest

LEAST_ROWS = 5
# The perplexity and the coarse resolution were chosen to agree with the labels of digits and blood cells.
_PERPLEXITY = 7
_PATCH_RESOLUTION, _FINE_RESOLUTION, _COARSE_RESOLUTION = 2.0, 1.0, 0.3
_LIGHTEST = 0.03  # lighter links are over half of all, and the patches are as good without them
_SELF_CONTAINED = 0.7  # of its weight; five rows with no other near them keep about 0.8
_FAR = 2.0  # times a row's own reach: from farther away, a link to it is only for want of a nearer row


@dataclass(frozen=True)
class Patches:
    """Small communities, of which both levels are made. Only these are found among all the rows."""

    labels: np.ndarray
    weights: sparse.csr_array  # of the links between each two, and on the diagonal within each

    @classmethod
    def of(cls, nearest: Nearest, seed: int) -> "Patches":
        indices, lengths = nearest.indices, nearest.lengths
        perplexity = float(np.clip(indices.shape[1] / 2, 1, _PERPLEXITY))
        weights = conditional_probabilities(SparseRows.from_table(indices, lengths), perplexity).table()[1]
        weights = weights * nearest.is_link
        near = weights * (lengths <= _FAR * lengths[:, -1][indices])
        is_kept = near >= _LIGHTEST
        indptr = np.r_[0, np.cumsum(is_kept.sum(axis=1))]
        graph = sparse.csr_array((near[is_kept], indices[is_kept], indptr), (len(indices),) * 2)
        labels = _leiden(graph + graph.T, _PATCH_RESOLUTION, seed, max_local_moving_iterations=2)
        # So few sweeps may leave a community in pieces.
        graph.data *= np.repeat(labels, np.diff(graph.indptr)) == labels[graph.indices]
        graph.eliminate_zeros()
        labels = _without_specks(connected_components(graph, directed=False)[1], indices)
        # A patch that mostly links outwards is no rare kind, and its far links say where it belongs.
        inside = np.bincount(labels, weights.sum(axis=1, where=labels[indices] == labels[:, None]))
        is_loose = inside < _SELF_CONTAINED * np.bincount(labels)
        between = sums_between(labels, indices, np.where(is_loose[labels, None], weights, near))
        return cls(labels, between + between.T)

    def coarse(self, seed: int) -> np.ndarray:
        return _joined(self.weights, _COARSE_RESOLUTION, seed)[self.labels]

    def fine(self, coarse: np.ndarray, seed: int) -> np.ndarray:
        """Each lies within one of the `coarse` groups."""
        parent = np.empty(self.weights.shape[0], np.intp)
        parent[self.labels] = coarse
        links = self.weights.tocoo()
        ends = np.where(parent[links.row] == parent[links.col], links.col, links.row)
        within = sparse.csr_array((links.data, (links.row, ends)), links.shape)
        return renumbered(_joined(within, _FINE_RESOLUTION, seed) * len(parent) + parent)[self.labels]


def sums_between(labels: np.ndarray, indices: np.ndarray, weights: np.ndarray) -> sparse.csr_array:
    """The weight of the links from each group to each."""
    count = labels.max() + 1
    crosses = labels[indices] != labels[:, None]
    rows, places = np.nonzero(crosses & (weights > 0))
    ends = labels[rows], labels[indices[rows, places]]
    across = sparse.csr_array((weights[rows, places].astype(np.float64), ends), (count, count))
    within = np.bincount(labels, weights.sum(axis=1, where=~crosses), count)
    return across + sparse.diags_array(within, format="csr")


def renumbered(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1].astype(np.int32)


def _leiden(graph: sparse.csr_array, resolution: float, seed: int, **effort: int) -> np.ndarray:
    n = graph.shape[0]
    if not graph.nnz:
        return np.arange(n, dtype=np.int32)
    arrays = graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data.astype(np.float64)
    found = leiden_csr(*arrays, n, resolution=resolution, seed=seed, **effort)[1]
    labels = np.empty(n, np.int32)
    labels[np.fromiter(found, np.intp, n)] = np.fromiter(found.values(), np.int32, n)
    return labels


def _joined(weights: sparse.csr_array, resolution: float, seed: int) -> np.ndarray:
    # The library ignores the diagonal, so a twin of each patch, linked to it alone, holds that weight.
    within = sparse.diags_array(weights.diagonal())
    graph = sparse.block_array([[weights - within, within / 2], [within / 2, None]], format="csr")
    graph.eliminate_zeros()
    return renumbered(_leiden(graph, resolution, seed, trials=5, iterations=2)[: weights.shape[0]])


def _without_specks(labels: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """A row of too small a community goes with its nearest row in a larger one."""
    labels = np.where(np.bincount(labels)[labels] < LEAST_ROWS, -1, labels)
    while len(rows := np.flatnonzero(labels < 0)):
        theirs = labels[indices[rows]]
        labels[rows] = theirs[np.arange(len(rows)), (theirs >= 0).argmax(axis=1)]
        if (theirs < 0).all():  # those that are left have only each other
            break
    return renumbered(labels)
