"""Finds new rows among fitted ones. A row's answer has the same bits whatever other rows come with it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.graph.dense import DenseSearch
from tsnekit.graph.distinct import distinct_rows, row_hashes, rows_equal
from tsnekit.graph.neighbors import nearest_entries
from tsnekit.graph.principal import Projection
from tsnekit.graph.probing import ProbingSearch
from tsnekit.graph.records import to_units, typical_size
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.graph.search import search_for

_EXACT_ROWS = 10_000


class Lookup:
    """X and the queries are checked data. Answers count in X's distinct rows, and in a unit of their own."""

    def __init__(
        self, X: Matrix, k: int, metric: Any, params: dict[str, Any] | None, projection: Projection | None
    ) -> None:
        self._X, self._projection, self._precomputed = X, projection, metric == "precomputed"
        self.distinct = distinct_rows(X, distances=self._precomputed)
        hashes = self.distinct.take(row_hashes(self._as_key(X)))
        self._by_hash = hashes.argsort(kind="stable")
        self._hashes = hashes[self._by_hash]

        self._query: Callable[[Matrix, int, np.ndarray | None], SparseRows]
        if self._precomputed:
            self._unit = typical_size(X.data if sparse.issparse(X) else X[:16])
            self._query = self._nearest_given
            return
        points = self.distinct.take(X)
        search = search_for(projection(points) if projection else points, metric, params, stable=True)
        if isinstance(search, DenseSearch) and len(hashes) > max(_EXACT_ROWS, 50 * k):
            self._query = ProbingSearch(search, k).query
        else:
            self._query = search.query

    def equal_rows(self, X: Matrix) -> np.ndarray:
        """For each row, the fitted one with the same values, or −1."""
        hashes = row_hashes(self._as_key(X))
        places = np.searchsorted(self._hashes, hashes).clip(max=len(self._hashes) - 1)
        equal = np.where(self._hashes[places] == hashes, self._by_hash[places], -1)
        if len(rows := np.flatnonzero(equal >= 0)):
            fitted = self._X[self.distinct.first[equal[rows]]]
            same = rows_equal(self._as_key(self._in_fitted_form(X[rows])), self._as_key(fitted))
            equal[rows[~same]] = -1
        return equal

    def nearest(self, X: Matrix, k: int, skip: np.ndarray | None = None) -> SparseRows:
        """The distances from each row to its k nearest fitted rows, leaving out row `skip[i]` for row i."""
        if self._precomputed:
            return self._query(X, k, skip)
        X, projection = self._in_fitted_form(X), self._projection
        if projection and sparse.issparse(X):
            X = projection(X)
        elif projection:  # row by row, because the rounding of a matrix product depends on its size
            centered = np.subtract(X, projection.center, dtype=np.float64, order="C")
            X = (centered[:, None] @ projection.axes)[:, 0]
        return self._query(X, k, skip)

    def nearest_to_fitted(self, rows: np.ndarray, k: int) -> SparseRows:
        return self.nearest(self._X[self.distinct.first[rows]], k, skip=rows)

    def _as_key(self, X: Matrix) -> Matrix:
        """In a graph, a stored zero is the nearest of neighbours, and tells one row from another."""
        if not (self._precomputed and sparse.issparse(X) and sparse.issparse(self._X)):
            return X
        return sparse.csr_array((np.where(X.data == 0, -1.0, X.data), X.indices, X.indptr), X.shape)

    def _in_fitted_form(self, X: Matrix) -> Matrix:
        if sparse.issparse(X) == sparse.issparse(self._X):
            return X
        return (
            X.toarray() if sparse.issparse(X) else sparse.csr_array(X.astype(np.result_type(X, np.float32)))
        )

    def _nearest_given(self, distances: Matrix, k: int, skip: np.ndarray | None) -> SparseRows:
        if not sparse.issparse(distances):
            block = to_units(self.distinct.take(distances.T).T, self._unit)
            if skip is not None:
                block[np.arange(len(block)), skip] = np.inf
            best = block.argpartition(k - 1, axis=1)[:, :k]
            return SparseRows.from_table(best, np.take_along_axis(block, best, axis=1))
        entries = distances.tocoo()
        row, column = entries.row, self.distinct.inverse[entries.col]
        # One entry for each distinct fitted row.
        kept = np.unique(row.astype(np.int64) << 32 | column, return_index=True)[1]
        kept = kept if skip is None else kept[column[kept] != skip[row[kept]]]
        indptr = np.searchsorted(row[kept], np.arange(distances.shape[0] + 1))
        near = nearest_entries(
            SparseRows(indptr, column[kept].astype(np.int32), to_units(entries.data[kept], self._unit)), k
        )
        # Trimming sorts all rows by distance, or none, and sums depend on their order.
        shape = distances.shape[0], len(self._hashes)
        return SparseRows.from_csr(
            sparse.csr_array((near.values, near.indices, near.indptr), shape).sorted_indices()
        )
