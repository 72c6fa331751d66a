"""Rows under a metric. The data and the map are both seen this way, so a score can swap their roles."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from tsnekit.graph.bits import bit_distances_to
from tsnekit.graph.checks import as_numbers, checked, checked_for_metric
from tsnekit.graph.distinct import DistinctRows, distinct_rows
from tsnekit.graph.exact import pairwise_to
from tsnekit.graph.index import Index, build_index
from tsnekit.graph.metric import EUCLIDEAN, Metric
from tsnekit.graph.products import SparseDistances
from tsnekit.graph.records import typical_size
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.graph.scan import SQUARES, in_order
from tsnekit.runtime import parallel

_TREE_WIDTH = 4  # up to so many columns, as in any map, a k-d tree beats the scan


class Points:
    def __init__(self, X: Matrix, metric: Metric = EUCLIDEAN) -> None:
        self.X, self.metric = X, metric.on(X)

    def __len__(self) -> int:
        return self.X.shape[0]

    def take(self, rows: np.ndarray) -> "Points":
        return Points(self.X[np.ix_(rows, rows)] if self.metric.is_precomputed else self.X[rows], self.metric)

    @property
    def query_cost(self) -> int:
        """Roughly the multiplications it takes to find one row's neighbours."""
        return len(self) * 16 if self.metric.is_precomputed else max(self.X.size, len(self) * 16)

    def nearest(self, rows: np.ndarray, k: int, exact: bool = True) -> np.ndarray:
        """The k nearest other rows of each of `rows`, nearest first; −1 where a graph stores fewer."""
        if self.metric == EUCLIDEAN and self.X.shape[1] <= _TREE_WIDTH:
            found = self._tree.query(self._tree.data[rows], k + 1, workers=parallel.thread_count())[1]
            other = found != rows[:, None]
            other[other.all(axis=1), -1] = False  # among points in one place, a row need not find itself
            return found[other].reshape(-1, k)
        graph = self.neighbors(rows, k, exact)
        stored = np.arange(k) < np.diff(graph.indptr)[:, None]
        found, distances = np.full(stored.shape, -1, np.int32), np.full(stored.shape, np.inf, np.float32)
        found[stored], distances[stored] = graph.indices, graph.values
        return in_order(found, distances)[0]

    def neighbors(self, rows: np.ndarray, k: int, exact: bool = True) -> SparseRows:
        """The same rows in no order, with their distances in some fixed unit."""
        if self.metric.is_graph or not exact:
            return self._index.knn_graph(k).graph.take(rows)
        return self._index.query(self.X if len(rows) == len(self) else self.X[rows], k, rows, exact=True)

    def distances_to(self, columns: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function from rows to their float64 distances to `columns`, in some fixed unit."""
        X, metric = self.X, self.metric
        if metric.is_graph:
            raise ValueError("This score needs all distances, and a sparse graph holds only the nearest.")
        if metric.is_precomputed:
            return lambda rows: X[np.ix_(rows, columns)].astype(np.float64)
        if self._has_bits:
            to_columns = bit_distances_to(X[columns], metric)
            return lambda rows: to_columns(X[rows])
        if metric.uses_sparse_products:
            products = SparseDistances(X[columns], metric)
            return lambda rows: products(X[rows]) * products.unit
        if not (metric.can_scan and metric.norm == SQUARES):
            pairwise = pairwise_to(X[columns], X, metric)
            return lambda rows: pairwise(X[rows])
        points = self.coordinates(columns)
        if self.metric.by_angle:
            return lambda rows: np.maximum(1 - self.coordinates(rows) @ points.T, 0)
        # With these two more columns, one product gives |a|² − 2 a·b + |b|².
        targets = np.c_[-2 * points, np.ones(len(points)), np.square(points).sum(axis=1)]

        def distances(rows: np.ndarray) -> np.ndarray:
            block = self.coordinates(rows)
            squared = np.c_[block, np.square(block).sum(axis=1), np.ones(len(block))] @ targets.T
            np.abs(squared, out=squared)
            return squared if self.metric.is_squared else np.sqrt(squared, out=squared)

        return distances

    def among(self, rows: np.ndarray) -> np.ndarray:
        """The square matrix of distances."""
        distances = self.distances_to(rows)(rows)
        np.fill_diagonal(distances, 0)
        return distances

    def lengths(self, distances: np.ndarray) -> np.ndarray:
        """The distances on a scale where twice as far is twice as much."""
        return np.sqrt(np.maximum(distances, 0)) if self.metric.is_squared else distances

    def coordinates(self, rows: np.ndarray | slice) -> np.ndarray:
        """Dense rows as float64 of ordinary size, near the origin; for angles, at unit length."""
        center, unit = self._frame
        block = np.subtract(self.X[rows], center, dtype=np.float64) / unit
        if self.metric.name == "correlation":
            block -= block.mean(axis=1, keepdims=True)
        if self.metric.by_angle:
            block /= np.maximum(np.linalg.norm(block, axis=1, keepdims=True), 1e-150)
        return block

    @cached_property
    def _has_bits(self) -> bool:
        return self.metric.sees_bits_in(self.X)

    @cached_property
    def _frame(self) -> tuple[np.ndarray | float, float]:
        sample = self.X[:: len(self) // 256 + 1].astype(np.float64)
        center = 0.0 if self.metric.by_angle else np.median(sample, axis=0)
        return center, typical_size(sample - center)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.coordinates(slice(None)), balanced_tree=False, compact_nodes=False)

    @cached_property
    def _index(self) -> Index:
        return build_index(self.X, self.metric)


@dataclass(frozen=True)
class MappedData:
    """Data and its map, with each distinct row of the data once."""

    data: Points
    map: Points
    distinct: DistinctRows
    given: Any  # the data as it came, with its repeats

    @classmethod
    def of(cls, X: Any, Y: Any, metric: Metric = EUCLIDEAN) -> "MappedData":
        data, distinct = distinct_points(X, metric)
        return cls(data, Points(distinct.take(checked_map(Y, len(distinct.inverse)))), distinct, X)

    def __len__(self) -> int:
        return len(self.data)


def distinct_points(X: Any, metric: Metric) -> tuple[Points, DistinctRows]:
    X = checked_for_metric(X, metric)
    distinct = distinct_rows(X, metric)
    return Points(distinct.of_data(X, metric), metric), distinct


def checked_map(Y: Any, rows: int | None = None, name: str = "The map") -> np.ndarray:
    """A finite table of floats, with this many rows. A single column may come as a flat array."""
    Y = as_numbers(Y, name)
    Y = checked(Y[:, None] if Y.ndim == 1 else Y, min_rows=1, name=name)
    if rows is not None and Y.shape[0] != rows:
        raise ValueError(f"{name} has {Y.shape[0]:,} rows where {rows:,} are needed, one for each row.")
    return np.asarray(Y, np.float32 if Y.dtype == np.float32 else np.float64)
