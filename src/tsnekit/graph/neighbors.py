"""Data to neighbours."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from tsnekit.graph.checks import checked
from tsnekit.graph.records import Neighbors
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.graph.search import search_for
from tsnekit.runtime import parallel


def find_neighbors(
    X: Any,
    n_neighbors: int = 90,
    *,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    exact: bool = False,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Neighbors:
    """Each row's nearest other rows.

    Large dense inputs get an approximate search unless `exact` is set; the result's `recall` says how well
    it did. With `metric="precomputed"`, X holds distances, dense or sparse.
    """
    with parallel.threads(n_jobs):
        X = checked_for_metric(X, metric)
        if n_neighbors < 1:
            raise ValueError(f"n_neighbors must be at least 1, not {n_neighbors}.")
        return neighbors_of(
            X, min(n_neighbors, X.shape[0] - 1), metric, metric_params, draw_seed(random_state), exact
        )


def checked_for_metric(X: Any, metric: Any) -> Matrix:
    X = checked(X, distances=metric == "precomputed", allow_nan=metric == "nan_euclidean")
    if metric == "precomputed" and X.shape[0] != X.shape[1]:
        raise ValueError(f"X should be a square distance matrix, not of shape {X.shape}.")
    if metric == "precomputed" and not sparse.issparse(X) and X[0].any() != X[:, 0].any():
        raise ValueError("Only one triangle of the distance matrix is filled. Pass X + X.T.")
    return X


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def neighbors_of(
    X: Matrix, k: int, metric: Any, params: dict[str, Any] | None, seed: int, exact: bool = False
) -> Neighbors:
    """`find_neighbors` for checked data."""
    if metric == "precomputed" and sparse.issparse(X):
        neighbors = Neighbors.from_sparse(X)
        if not len(neighbors.graph.values):
            raise ValueError("The sparse distance matrix stores no distance between two rows.")
        return replace(neighbors, graph=nearest_entries(neighbors.graph, k))
    return search_for(X, metric, params).neighbors(k, seed, exact)


def nearest_entries(distances: SparseRows, k: int) -> SparseRows:
    """At most k entries of each row."""
    sizes = np.diff(distances.indptr)
    if sizes.max() <= k:
        return distances
    row = np.repeat(np.arange(len(sizes)), sizes)
    # The bits of non-negative floats sort as the floats do.
    ranked = np.argsort((row << 32) | np.abs(distances.values).view(np.int32), kind="stable")
    kept = ranked[np.arange(len(row)) - distances.indptr[row] < k]
    return SparseRows(
        np.r_[0, np.cumsum(np.minimum(sizes, k))], distances.indices[kept], distances.values[kept]
    )
