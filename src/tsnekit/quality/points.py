"""Rows under a metric. The data and the map are both seen this way, so a score can swap their roles."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.metrics import pairwise_distances
from sklearn.utils import check_array

from tsnekit.graph.distinct import DistinctRows, distinct_rows
from tsnekit.graph.inverted import SPARSE_METRICS, SparseDistances
from tsnekit.graph.neighbors import checked_for_metric, neighbors_of
from tsnekit.graph.records import typical_size
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.graph.search import Search, for_scikit_learn, search_for, with_default_scales
from tsnekit.graph.space import plain_metric
from tsnekit.runtime import parallel

_TREE_WIDTH = 4
_ANGLES = ("cosine", "correlation")


class Points:
    def __init__(self, X: Matrix, metric: Any = "euclidean", params: dict[str, Any] | None = None) -> None:
        plain = plain_metric(metric, params or {})
        self.X, self.metric = X, plain or metric
        self.params = {} if plain else with_default_scales(X, metric, params or {})

    def __len__(self) -> int:
        return self.X.shape[0]

    def take(self, rows: np.ndarray) -> "Points":
        X = self.X[np.ix_(rows, rows)] if self.metric == "precomputed" else self.X[rows]
        return Points(X, self.metric, self.params)

    @property
    def is_graph(self) -> bool:
        """Whether only the distances between neighbours are known."""
        return self.metric == "precomputed" and sparse.issparse(self.X)

    @property
    def is_squared(self) -> bool:
        """Whether the metric grows as the square of a length."""
        return self.metric in (*_ANGLES, "sqeuclidean")

    @property
    def query_cost(self) -> int:
        """Roughly the multiplications it takes to find one row's neighbours."""
        return len(self) * 16 if self.metric == "precomputed" else max(self.X.size, len(self) * 16)

    def nearest(self, rows: np.ndarray, k: int, exact: bool = True) -> np.ndarray:
        """The k nearest other rows of each of `rows`, nearest first; −1 where a graph stores fewer."""
        if self.metric == "euclidean" and not sparse.issparse(self.X) and self.X.shape[1] <= _TREE_WIDTH:
            found = self._tree.query(self._tree.data[rows], k + 1, workers=parallel.thread_count())[1]
            other = found != rows[:, None]
            other[other.all(axis=1), -1] = False  # among points in one place, a row need not find itself
            return found[other].reshape(-1, k)
        graph = self.neighbors(rows, k, exact)
        stored = np.arange(k) < np.diff(graph.indptr)[:, None]
        found, distances = np.full(stored.shape, -1, np.int32), np.full(stored.shape, np.inf, np.float32)
        found[stored], distances[stored] = graph.indices, graph.values
        return np.take_along_axis(found, distances.argsort(axis=1, kind="stable"), axis=1)

    def neighbors(self, rows: np.ndarray, k: int, exact: bool = True) -> SparseRows:
        """The same rows in no order, with their distances in some fixed unit."""
        if self.is_graph or not exact:
            return neighbors_of(self.X, k, self.metric, self.params, seed=0).graph.take(rows)
        return self._search.query(self.X if len(rows) == len(self) else self.X[rows], k, rows)

    def distances_to(self, columns: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function from rows to their float64 distances to `columns`, in some fixed unit."""
        X = self.X
        if self.is_graph:
            raise ValueError("This score needs all distances, and a sparse graph holds only the nearest.")
        if self.metric == "precomputed":
            return lambda rows: X[np.ix_(rows, columns)].astype(np.float64)
        if sparse.issparse(X) and self.metric in SPARSE_METRICS:
            index = SparseDistances(X[columns], self.metric)
            return lambda rows: index(X[rows]) * index.unit
        if sparse.issparse(X) or self.metric not in ("euclidean", "sqeuclidean", *_ANGLES):
            prepare = for_scikit_learn(X, self.metric)
            targets = prepare(X[columns])
            return lambda rows: pairwise_distances(prepare(X[rows]), targets, self.metric, **self.params)
        points = self.coordinates(columns)
        if self.metric in _ANGLES:
            return lambda rows: np.maximum(1 - self.coordinates(rows) @ points.T, 0)
        # With these two more columns, one product gives |a|² − 2 a·b + |b|².
        targets = np.c_[-2 * points, np.ones(len(points)), np.square(points).sum(axis=1)]

        def distances(rows: np.ndarray) -> np.ndarray:
            block = self.coordinates(rows)
            squared = np.c_[block, np.square(block).sum(axis=1), np.ones(len(block))] @ targets.T
            np.abs(squared, out=squared)
            return squared if self.is_squared else np.sqrt(squared, out=squared)

        return distances

    def among(self, rows: np.ndarray) -> np.ndarray:
        """The square matrix of distances."""
        distances = self.distances_to(rows)(rows)
        np.fill_diagonal(distances, 0)
        return distances

    def lengths(self, distances: np.ndarray) -> np.ndarray:
        """The distances on a scale where twice as far is twice as much."""
        return np.sqrt(np.maximum(distances, 0)) if self.is_squared else distances

    def coordinates(self, rows: np.ndarray | slice) -> np.ndarray:
        """Dense rows as float64 of ordinary size, near the origin; for angles, at unit length."""
        center, unit = self._frame
        block = np.subtract(self.X[rows], center, dtype=np.float64) / unit
        if self.metric == "correlation":
            block -= block.mean(axis=1, keepdims=True)
        if self.metric in _ANGLES:
            block /= np.maximum(np.linalg.norm(block, axis=1, keepdims=True), 1e-150)
        return block

    @cached_property
    def _frame(self) -> tuple[np.ndarray | float, float]:
        sample = self.X[:: len(self) // 256 + 1].astype(np.float64)
        center = 0.0 if self.metric in _ANGLES else np.median(sample, axis=0)
        return center, typical_size(sample - center)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.coordinates(slice(None)), balanced_tree=False, compact_nodes=False)

    @cached_property
    def _search(self) -> Search:
        return search_for(self.X, self.metric, self.params)


@dataclass(frozen=True)
class Mapping:
    """Data and its map, with each distinct row of the data once."""

    data: Points
    map: Points
    distinct: DistinctRows

    @classmethod
    def of(cls, X: Any, Y: Any, metric: Any = "euclidean", params: dict[str, Any] | None = None) -> "Mapping":
        data, distinct = distinct_points(X, metric, params)
        return cls(data, Points(distinct.take(checked_map(Y, len(distinct.inverse)))), distinct)

    def __len__(self) -> int:
        return len(self.data)


def distinct_points(X: Any, metric: Any, params: dict[str, Any] | None = None) -> tuple[Points, DistinctRows]:
    X = checked_for_metric(X, metric)
    distinct = distinct_rows(X, distances=metric == "precomputed")
    X = distinct.take_square(X) if metric == "precomputed" else distinct.take(X)
    return Points(X, metric, params), distinct


def checked_map(Y: Any, rows: int | None = None, name: str = "The map") -> np.ndarray:
    """A finite table of numbers, with this many rows. A single column may come as a flat array."""
    Y = check_array(Y, dtype=[np.float64, np.float32], ensure_all_finite=False, ensure_2d=False)
    Y = Y.reshape(len(Y), -1)
    if rows is not None and len(Y) != rows:
        raise ValueError(f"{name} has {len(Y):,} rows where {rows:,} are needed, one for each row.")
    if not np.isfinite(Y).all():
        row, column = np.argwhere(~np.isfinite(Y))[0]
        what = "NaN" if np.isnan(Y[row, column]) else "infinity"
        raise ValueError(f"{name} contains {what} in row {row}, column {column}, counting from 0.")
    return Y
