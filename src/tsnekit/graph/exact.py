"""The index that compares all pairs: of given distances, and of metrics that the scans lack."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from tsnekit.graph.metric import Metric
from tsnekit.graph.records import Neighbors, to_units, typical_size
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.runtime import parallel, progress

_TREE_WIDTH = 15  # scikit-learn's own limit for a tree

# From some rows and how many candidates are wanted, to the candidates (None for all) and their distances.
Candidates = Callable[[Matrix, int], tuple[np.ndarray | None, np.ndarray]]


class ExactIndex:
    def __init__(self, X: Matrix, metric: Metric) -> None:
        self._X, self._metric, n = X, metric, X.shape[0]
        self._candidates: Candidates
        # A block's rows are as many as take some tens of milliseconds, so that Ctrl-C acts at once.
        if metric.is_precomputed:
            self._candidates, self._block_rows = (
                lambda block, _: (None, np.array(block, np.float64)),
                2**20 / n,
            )
        elif callable(metric.name):
            self._candidates, self._block_rows = partial(_to_all, pairwise_to(X, X, metric)), 2e4 / n
        else:
            self._candidates, self._block_rows = _by_scikit_learn(X, metric)
        some = X[: max(2, min(int(self._block_rows), 16))]
        self.unit = typical_size(X.data if metric.is_graph else self._candidates(some, min(n, 10))[1])

    def knn_graph(self, k: int, exact: bool = False) -> Neighbors:
        if not self._metric.is_graph:
            graph = self._search(self._X, k, np.arange(self._X.shape[0]), self._block_rows, "Neighbours")
            return Neighbors(graph, self.unit)
        neighbors = Neighbors.from_sparse(self._X)
        if not len(neighbors.graph.values):
            raise ValueError("The sparse distance matrix stores no distance between two rows.")
        return replace(neighbors, graph=neighbors.graph.least(k))

    def query(self, X: Matrix, k: int, skip: np.ndarray | None = None, exact: bool = False) -> SparseRows:
        if self._metric.is_precomputed and sparse.issparse(X):
            return self._stored(X, k, skip)
        # nan_euclidean is a matrix product, whose rounding depends on the number of rows.
        return self._search(X, k, skip, 1 if self._metric.allows_nan and not exact else self._block_rows)

    def _stored(self, distances: Matrix, k: int, skip: np.ndarray | None) -> SparseRows:
        entries = distances.tocoo()
        kept = np.ones(entries.nnz, bool) if skip is None else entries.col != skip[entries.row]
        indptr = np.searchsorted(entries.row[kept], np.arange(distances.shape[0] + 1))
        near = SparseRows(indptr, entries.col[kept].astype(np.int32), to_units(entries.data[kept], self.unit))
        near = near.least(k)
        # Trimming sorts all rows by distance, or none, and sums depend on their order.
        matrix = sparse.csr_array((near.values, near.indices, near.indptr), distances.shape)
        return SparseRows.from_csr(matrix.sorted_indices())

    def _search(
        self, X: Matrix, k: int, skip: np.ndarray | None, block_rows: float, title: str | None = None
    ) -> SparseRows:
        indices, distances = np.empty((X.shape[0], k), np.int32), np.empty((X.shape[0], k), np.float32)

        def search(rows: slice) -> None:
            found, block = self._candidates(X[rows], k + (skip is not None))
            if skip is not None:
                own = (np.arange(len(block)), skip[rows]) if found is None else found == skip[rows, None]
                block[own] = np.inf
            best = block.argpartition(k - 1, axis=1)[:, :k]
            nearest = np.take_along_axis(block, best, axis=1)
            if len(bad := np.argwhere(~np.isfinite(nearest) | (nearest < -1e-6 * self.unit))):
                raise ValueError(
                    f"The metric gives the distance {nearest[tuple(bad[0])]} for row "
                    f"{rows.start + bad[0, 0]}. Distances must be finite and not negative."
                )
            indices[rows] = best if found is None else np.take_along_axis(found, best, axis=1)
            distances[rows] = to_units(np.maximum(nearest, 0), self.unit)

        # scikit-learn's checks swap the warning filters, and on several threads they can leave them swapped.
        with warnings.catch_warnings():
            progress.each(title, search, parallel.pieces(X.shape[0], block_rows))
        return SparseRows.from_table(indices, distances)


def pairwise_to(targets: Matrix, X: Matrix, metric: Metric) -> Callable[[Matrix], np.ndarray]:
    """A function from rows to their distances from the targets, by scikit-learn. Both are like X's rows."""
    from sklearn.metrics import pairwise_distances

    safe = _made_safe(X, metric)
    targets = safe(targets)
    return lambda rows: pairwise_distances(safe(rows), targets, metric.name, **metric.params)


def _to_all(distances: Callable[[Matrix], np.ndarray], rows: Matrix, _: int) -> tuple[None, np.ndarray]:
    return None, distances(rows)


def _made_safe(X: Matrix, metric: Metric) -> Callable[[Matrix], Matrix]:
    """Makes rows like X's safe for scikit-learn's metrics, and for a user's own."""
    if metric.allows_nan and not metric.is_sparse:  # its products cancel far from the origin
        center = np.ma.median(np.ma.masked_invalid(X[:: len(X) // 256 + 1]), axis=0).filled(0)
        return lambda rows: np.subtract(rows, center, dtype=np.float64)
    if metric.is_for_bits:  # scikit-learn would do the same, with a warning for each block
        return lambda rows: rows.astype(bool, copy=False)
    # The differences of integers wrap around.
    return lambda rows: rows if rows.dtype.kind == "f" else rows.astype(np.float64)


def _by_scikit_learn(X: Matrix, metric: Metric) -> tuple[Candidates, float]:
    from sklearn.neighbors import VALID_METRICS, NearestNeighbors

    name, params, safe = metric.name, dict[str, Any](metric.params), _made_safe(X, metric)
    if name not in (known := {*VALID_METRICS["brute"], *VALID_METRICS["ball_tree"]} - {"pyfunc"}):
        raise ValueError(
            f"The 'metric' parameter must be a function or one of {sorted(known)}, not {name!r}."
        )
    tree = name in VALID_METRICS["ball_tree"] and not metric.is_sparse and X.shape[1] <= _TREE_WIDTH
    power = params.pop("p", 2)
    index = NearestNeighbors(
        metric=name, p=power, metric_params=params or None, algorithm="auto" if tree else "brute"
    )
    index.fit(safe(X))
    openmp = ThreadpoolController().select(user_api="openmp")

    def candidates(block: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        with openmp.limit(limits=1):
            distances, found = index.kneighbors(safe(block), k)
        return found, distances

    return candidates, max(2e7 / max(X.size, X.shape[0]), 128 if tree else 8)
