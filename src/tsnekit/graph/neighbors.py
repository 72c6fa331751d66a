"""Data to neighbours."""

from typing import Any

import numpy as np

from tsnekit.graph.checks import checked_for_metric
from tsnekit.graph.dense import is_worth_projecting
from tsnekit.graph.index import build_index
from tsnekit.graph.metric import Metric
from tsnekit.graph.records import Neighbors
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.graph.scan import in_order, keep_nearest
from tsnekit.runtime import memory, parallel, rules
from tsnekit.runtime.seeds import draw_seed

_WIDEST_HELD = 384  # columns of a projection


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
    """Find each row's nearest other rows.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
        With `metric="precomputed"`, the distances, dense or sparse.
    n_neighbors : int, default=90
        How many for each row, or all the others if there are fewer. Three times the perplexity is usual.
    metric, metric_params, random_state, n_jobs
        As in `TSNE`.
    exact : bool, default=False
        Compare all pairs. Otherwise, large inputs get an approximate search.

    Returns
    -------
    Neighbors
        Its `recall` says how well the search did.

    Examples
    --------
    >>> from tsnekit import graph
    >>> graph.find_neighbors([[0.0], [1.0], [5.0]], 1).to_sparse().toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 4., 0.]])
    """
    rules.check({"n_neighbors": rules.COUNT}, {"n_neighbors": n_neighbors})
    with parallel.threads(n_jobs):
        measure = Metric.of(metric, metric_params)
        X = checked_for_metric(X, measure)
        n, k = X.shape[0], min(n_neighbors, X.shape[0] - 1)
        what = f"Finding {k:,} neighbours for each of {n:,} rows"
        memory.require(search_bytes(X, measure, n, k), what, "Ask for fewer, or search a sample.")
        return build_index(X, measure, draw_seed(random_state)).knn_graph(k, exact)


def nearest_of(neighbors: Neighbors, k: int) -> Neighbors:
    """Each row's first k, nearest first. All rows must have as many neighbours as each other."""
    indices, distances = neighbors.graph.table()
    near, gaps = np.empty_like(indices[:, :k]), np.empty_like(distances[:, :k])

    def keep(rows: slice) -> None:
        near[rows], gaps[rows] = in_order(*keep_nearest(indices[rows], distances[rows], near.shape[1]))

    parallel.each(keep, neighbors.graph.pieces(50_000))
    return Neighbors(SparseRows.from_table(near, gaps), neighbors.unit, neighbors.recall, neighbors.order)


def graph_entries(X: Matrix, metric: Metric, n: int, k: int) -> int:
    return min(n * k, X.nnz) if metric.stored_as(X).is_graph else n * k


def search_bytes(X: Matrix, metric: Metric, n: int, k: int) -> float:
    """A search among n of X's rows holds its neighbours, and the rows twice as float32."""
    metric = metric.stored_as(X)
    held = min(X.shape[1], _WIDEST_HELD) if is_worth_projecting(n, X.shape[1]) else X.shape[1]
    width = X.size / X.shape[0] * 4 if metric.is_sparse else held
    return 8 * graph_entries(X, metric, n, k) + 8 * width * n * (not metric.is_precomputed)
