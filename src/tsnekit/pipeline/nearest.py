"""Each row's nearest few in the data: the fit's own where it has kept them, and otherwise searched for."""

from dataclasses import dataclass

import numpy as np

from tsnekit.graph.checks import is_dask
from tsnekit.graph.distinct import DistinctRows, distinct_rows
from tsnekit.graph.index import build_index
from tsnekit.graph.metric import Metric
from tsnekit.graph.principal import Projection
from tsnekit.graph.records import Neighbors
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.pipeline.fit import KEPT_NEAREST
from tsnekit.pipeline.record import Fit
from tsnekit.runtime.gpu import to_host

_CACHED_ROWS = 100_000  # the links of so few fit the cache in any order


@dataclass(frozen=True)
class Nearest:
    """Tables with a row for each distinct row, nearest first. A row with too few lists itself."""

    distinct: DistinctRows
    indices: np.ndarray
    lengths: np.ndarray  # distances in `unit`; under cosine and the like, their square roots
    unit: float = 1.0
    is_squared: bool = False
    order: np.ndarray | None = None  # a numbering that keeps neighbours close in memory

    @classmethod
    def of_fit(cls, fit: Fit) -> "Nearest":
        if "nearest" not in fit.built:
            fit.built["nearest"] = cls._of_fit(fit)
        return fit.built["nearest"]

    @classmethod
    def _of_fit(cls, fit: Fit) -> "Nearest":
        if is_dask(fit.data.values):
            raise ValueError("A map of Dask input does not keep its neighbours. Fit a sample in memory.")
        X, metric = to_host(fit.data.values), fit.settings.distance
        return cls.of_data(X, metric, projection=fit.projection, known=fit.nearest)

    @classmethod
    def of_data(
        cls,
        X: Matrix,
        metric: Metric,
        *,
        projection: Projection | None = None,
        known: Neighbors | None = None,
    ) -> "Nearest":
        distinct = distinct_rows(X, metric)
        n = len(distinct.first)
        if n == 1:
            return cls(distinct, np.zeros((1, 1), np.int32), np.zeros((1, 1), np.float32))
        k = min(KEPT_NEAREST, n - 1)
        if known is not None and len(known.graph.indices) == n * k:
            indices, distances = known.graph.table()
        else:
            points = distinct.of_data(X, metric, lazily=True)
            # The search is surer of the first neighbours when it looks for more.
            index = build_index(projection(points) if projection else points, metric)
            known = index.knn_graph(min(2 * k, n - 1))
            indices, distances = as_tables(known.graph, k, np.arange(n))
        lengths = np.sqrt(np.abs(distances)) if metric.is_squared else distances
        return cls(distinct, indices, lengths, known.unit, metric.is_squared, known.order)

    def in_order(self) -> "Nearest":
        """Renumbered by `order`, so that a pass over the links stays in the processor's cache."""
        if self.order is None or len(self) <= _CACHED_ROWS:
            return self
        number = np.empty(len(self), np.int32)
        number[self.order] = np.arange(len(self))
        distinct = DistinctRows(self.distinct.first[self.order], number[self.distinct.inverse])
        return Nearest(
            distinct, number[self.indices[self.order]], self.lengths[self.order], self.unit, self.is_squared
        )

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def is_link(self) -> np.ndarray:
        return self.indices != np.arange(len(self))[:, None]


def as_tables(graph: SparseRows, k: int, filler: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's k nearest, in order. Where it has fewer, `filler` follows, as far away as the last."""
    sizes = np.diff(graph.indptr)
    if (sizes == sizes[0]).all() and sizes[0] >= k:
        indices, distances = graph.table()
    else:
        graph = graph.least(k)
        is_held = np.arange(k) < sizes[:, None]
        indices, distances = np.empty(is_held.shape, np.int32), np.zeros(is_held.shape, np.float32)
        indices[:] = np.reshape(filler, (-1, 1))
        indices[is_held], distances[is_held] = graph.indices, graph.values
        distances = np.where(is_held, distances, distances.max(axis=1, keepdims=True))
    if 4 * k < distances.shape[1]:  # cheaper than sorting them all
        order = distances.argpartition(k, axis=1)[:, :k]
        indices, distances = np.take_along_axis(indices, order, 1), np.take_along_axis(distances, order, 1)
    order = distances.argsort(axis=1, kind="stable")[:, :k]
    return np.take_along_axis(indices, order, 1), np.take_along_axis(distances, order, 1)
