"""The index of bits and of sparse rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from tsnekit.graph.approximate import ListIndex, Lists, Outliers, Reaches, Scanner
from tsnekit.graph.bits import PackedRows, is_worth_packing
from tsnekit.graph.entries import EntryRows, entry_reader
from tsnekit.graph.exact import ExactIndex
from tsnekit.graph.metric import Metric, binary_rows
from tsnekit.graph.overlap import Rows
from tsnekit.graph.postings import PostedLists
from tsnekit.graph.records import Neighbors, Spotcheck
from tsnekit.graph.routed import RoutedLists, nearest_of_all
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.runtime.wording import row

# All pairs take less time than lists and their tuning below either: rows, or the cycles of the scan.
_EXACT_ROWS, _EXACT_WORK = 4000, 1e9
_OUTLIERS = 50  # in roots of the number of rows: 2,500 more comparisons for each row


class OverlapIndex:
    def __init__(self, X: Matrix, metric: Metric, seed: int = 0) -> None:
        self._X, self._metric = X, metric
        self._read: Callable[[Matrix], Any]
        if metric.counts_bits and is_worth_packing(X):
            self._read, self.unit = partial(PackedRows.of, metric=metric), 1.0
        else:
            self._read, self.unit = entry_reader(X, metric)
        self._search = _Search(self._read(X), metric, seed)

    def knn_graph(self, k: int, exact: bool = False) -> Neighbors:
        neighbors = self._search.knn_graph(k, exact)
        if check := neighbors.spotcheck:
            check = Spotcheck(check.rows, self._unsquared(check.graph))
        return replace(neighbors, graph=self._unsquared(neighbors.graph), unit=self.unit, spotcheck=check)

    def query(self, X: Matrix, k: int, skip: np.ndarray | None = None, exact: bool = False) -> SparseRows:
        graph = self._unsquared(self._search.query(self._read(X), k, skip, exact))
        if self._metric.name == "hamming" and len(odd := np.flatnonzero(~binary_rows(X))):
            if self._metric.is_sparse:
                raise ValueError(f"Hamming distances of sparse rows need zeros and ones. See {row(odd[0])}.")
            index, (indices, distances) = self._of_categories, graph.table()
            near, gaps = index.query(X[odd], k, None if skip is None else skip[odd]).table()
            indices[odd], distances[odd] = near, gaps * index.unit
        return graph

    @cached_property
    def _of_categories(self) -> ExactIndex:
        """For new rows with a value that is neither 0 nor 1, and so differs from both."""
        return ExactIndex(self._X, self._metric)

    def _unsquared(self, graph: SparseRows) -> SparseRows:
        if self._metric.name == "euclidean":
            np.sqrt(graph.values, out=graph.values)
        return graph


class _Search(ListIndex):
    most_compared = 100_000  # a pair takes a fifth of the time of one in the usual dense data
    table = staticmethod(SparseRows.from_table)
    unit = 1.0

    def _as_points(self, X: Any) -> Any:
        return X

    def _is_small(self, k: int) -> bool:
        n = len(self._X)
        return n <= max(_EXACT_ROWS, 20 * k) or n * n * self._X.work <= _EXACT_WORK

    def _scanner(self, points: Rows) -> Scanner:
        # Whole tiles, in lists so short that many queries meet each while it is in the cache.
        lists = np.split(np.arange(len(points)), range(256, len(points), 256))
        return partial(nearest_of_all, points, points.scan(lists))

    def _new_lists(self) -> Lists:
        if isinstance(self._X, EntryRows):
            return PostedLists(self._X, self._seed, self.most_compared)
        return RoutedLists(self._X, self._seed)

    def _outliers(self, k: int, lists: Lists, reaches: Reaches) -> Outliers:
        """Packed rows have no postings to lead to the rest of a rare group, but their pairs cost little."""
        n, is_packed = len(self._X), isinstance(self._X, PackedRows)
        return super()._outliers(max(k, is_packed * min(_OUTLIERS * math.isqrt(n), n // 3)), lists, reaches)
