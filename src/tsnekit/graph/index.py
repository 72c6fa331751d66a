"""The one way to find neighbours: for a fit, new points, scores and the page."""

from typing import Protocol

import numpy as np

from tsnekit.graph.dense import DenseIndex
from tsnekit.graph.exact import ExactIndex
from tsnekit.graph.metric import Metric
from tsnekit.graph.records import Neighbors
from tsnekit.graph.rows import Matrix, SparseRows


class Index(Protocol):
    @property
    def unit(self) -> float:
        """Distances come as multiples of this."""

    def knn_graph(self, k: int, exact: bool = False) -> Neighbors:
        """Each indexed row's k nearest others."""

    def query(self, X: Matrix, k: int, skip: np.ndarray | None = None, exact: bool = False) -> SparseRows:
        """The k nearest indexed rows to each row of X, leaving out row `skip[i]` for row i.

        Unless it is `exact`, a row's answer has the same bits whatever other rows come with it.
        """


def build_index(X: Matrix, metric: Metric, seed: int = 0, measured: int | None = None) -> Index:
    """Of a checked dense array or CSR matrix. The work is done when it is first asked.

    With `measured`, an approximate graph may give the distances beyond so many neighbours to about a percent.
    """
    metric = metric.on(X)
    if metric.can_scan:
        return DenseIndex(X, metric, seed, measured=measured)
    if metric.uses_sparse_products or metric.sees_bits_in(X):
        from tsnekit.graph.overlap_index import OverlapIndex  # whose many kernels take time to declare

        return OverlapIndex(X, metric, seed)
    return ExactIndex(X, metric)
