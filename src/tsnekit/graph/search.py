"""Picks the neighbour search for a kind of data and a metric."""

import warnings
from collections.abc import Callable
from functools import singledispatch
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.graph.dense import DenseSearch
from tsnekit.graph.inverted import SPARSE_METRICS, SparseDistances
from tsnekit.graph.records import Neighbors, to_units, typical_size
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.graph.space import plain_metric
from tsnekit.runtime import blas, parallel, progress

BOOLEAN_METRICS = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath", "yule")
_TREE_WIDTH = 15  # scikit-learn's own limit for a tree


class BlockSearch:
    """Exact neighbours, from a function that gives candidates and their distances for a block of rows.

    The function's second argument is how many candidates are wanted. It may return None for "all rows".
    """

    def __init__(
        self,
        X: Matrix,
        candidates: Callable[[Matrix, int], tuple[np.ndarray | None, np.ndarray]],
        block_rows: float,
        unit: float | None = None,
    ) -> None:
        self._X, self._candidates, self._block_rows = X, candidates, block_rows
        self._given_unit = unit or 1.0
        self._scale = (
            1.0
            if unit
            else typical_size(candidates(X[: max(2, min(int(block_rows), 16))], min(X.shape[0], 10))[1])
        )
        self.unit = self._given_unit * self._scale

    def query(self, X: Matrix, k: int, skip: np.ndarray | None = None) -> SparseRows:
        """The k nearest fitted rows to each row of X, leaving out row `skip[i]` for row i."""
        return self._query(X, k, skip, parallel.each)

    def neighbors(self, k: int, seed: int, exact: bool = False) -> Neighbors:
        graph = self._query(
            self._X, k, np.arange(self._X.shape[0]), lambda *job: progress.each("Neighbours", *job)
        )
        return Neighbors(graph, self.unit)

    def _query(self, X: Matrix, k: int, skip: np.ndarray | None, each: Callable[..., Any]) -> SparseRows:
        indices, distances = np.empty((X.shape[0], k), np.int32), np.empty((X.shape[0], k), np.float32)

        def search(rows: slice) -> None:
            found, block = self._candidates(X[rows], k + (skip is not None))
            if skip is not None:
                block[(np.arange(len(block)), skip[rows]) if found is None else found == skip[rows, None]] = (
                    np.inf
                )
            best = block.argpartition(k - 1, axis=1)[:, :k]
            nearest = np.take_along_axis(block, best, axis=1)
            bad = np.argwhere(~np.isfinite(nearest) | (nearest < -1e-6 * self._scale))
            if len(bad):
                raise ValueError(
                    f"The metric gives the distance {nearest[tuple(bad[0])]} for row "
                    f"{rows.start + bad[0, 0]}. Distances must be finite and not negative."
                )
            indices[rows] = best if found is None else np.take_along_axis(found, best, axis=1)
            distances[rows] = to_units(np.maximum(nearest, 0), self._scale)

        # scikit-learn's checks swap the warning filters, and on several threads they can leave them swapped.
        with warnings.catch_warnings():
            each(search, parallel.pieces(X.shape[0], self._block_rows))
        return SparseRows.from_table(indices, distances)


Search = DenseSearch | BlockSearch


@singledispatch
def search_for(
    X: Matrix, metric: Any = "euclidean", params: dict[str, Any] | None = None, stable: bool = False
) -> Search:
    """A search among the rows of X: a checked dense array or CSR matrix, or dense precomputed distances.

    With `stable`, a query's answer has the same bits whatever other rows come with it.
    """
    params, n = params or {}, X.shape[0]
    name = plain_metric(metric, params)
    if metric == "precomputed":
        return BlockSearch(X, lambda block, _: (None, np.array(block, np.float64)), 2**20 / n)
    if name and not sparse.issparse(X):
        return DenseSearch(X, name)
    if name in SPARSE_METRICS:
        distances = SparseDistances(X, name)
        return BlockSearch(X, distances.nearest, np.clip(2**25 / n, 16, 512), distances.unit)
    params, prepare = with_default_scales(X, metric, params), for_scikit_learn(X, metric)
    if callable(metric) or (stable and metric == "nan_euclidean"):
        from sklearn.metrics import pairwise_distances  # it takes longer to load than a small fit takes

        fitted = prepare(X)
        # nan_euclidean is a matrix product, whose rounding depends on the number of rows.
        block_rows = 2e4 / n if callable(metric) else 1
        return BlockSearch(
            X,
            lambda block, _: (None, pairwise_distances(prepare(block), fitted, metric, **params)),
            block_rows,
        )
    return _scikit_learn_search(X, metric, params, prepare)


def for_scikit_learn(X: Matrix, metric: Any) -> Callable[[Matrix], Matrix]:
    """Makes rows like X's safe for scikit-learn's metrics, and for a user's own."""
    if metric == "nan_euclidean" and not sparse.issparse(X):  # its products cancel far from the origin
        center = np.ma.median(np.ma.masked_invalid(X[:: len(X) // 256 + 1]), axis=0).filled(0)
        return lambda rows: np.subtract(rows, center, dtype=np.float64)
    # The differences of integers wrap around.
    kept = "fb" if metric in BOOLEAN_METRICS else "f"
    return lambda rows: rows if rows.dtype.kind in kept else rows.astype(np.float64)


def with_default_scales(X: Matrix, metric: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Scales that SciPy would take from each block of rows must come from all of them."""
    if metric == "seuclidean" and "V" not in params and not sparse.issparse(X):
        variances = X.var(axis=0, ddof=1, dtype=np.float64)
        return {"V": np.where(variances > 0, variances, 1)}
    if metric == "mahalanobis" and not params and not sparse.issparse(X):
        return {"VI": np.linalg.pinv(np.atleast_2d(np.cov(X, rowvar=False)))}
    return params


def _scikit_learn_search(
    X: Matrix, metric: str, params: dict[str, Any], prepare: Callable[[Matrix], Matrix]
) -> BlockSearch:
    from sklearn.neighbors import VALID_METRICS, NearestNeighbors

    params = dict(params)
    tree = metric in VALID_METRICS["ball_tree"] and not sparse.issparse(X) and X.shape[1] <= _TREE_WIDTH
    known = {*VALID_METRICS["brute"], *VALID_METRICS["ball_tree"]} - {"pyfunc"}
    if metric not in known:
        raise ValueError(
            f"The 'metric' parameter must be a callable or one of {sorted(known)}, not {metric!r}."
        )
    power = params.pop("p", 2)
    index = NearestNeighbors(
        metric=metric, p=power, metric_params=params or None, algorithm="auto" if tree else "brute"
    )
    index.fit(prepare(X))

    def candidates(block: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        with blas.native_pools().select(user_api="openmp").limit(limits=1):
            distances, found = index.kneighbors(prepare(block), k)
        return found, distances

    return BlockSearch(X, candidates, max(2e7 / max(X.size, X.shape[0]), 128 if tree else 8))
