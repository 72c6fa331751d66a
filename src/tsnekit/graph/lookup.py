"""Finds new rows among fitted ones. A row's answer has the same bits whatever other rows come with it."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from tsnekit.graph.distinct import distinct_rows, rows_equal
from tsnekit.graph.index import Index
from tsnekit.graph.metric import Metric
from tsnekit.graph.principal import Projection
from tsnekit.graph.rows import Matrix, SparseRows


class Lookup:
    """X and the queries are checked data. Answers count in X's distinct rows, and in a unit of their own."""

    def __init__(
        self,
        X: Matrix,
        metric: Metric,
        projection: Projection | None,
        hashes_of: Callable[[Matrix], np.ndarray],
        index_of: Callable[[Matrix, Metric], Index],
    ) -> None:
        self._X, self._projection, self._hashes_of = X, projection, hashes_of
        self._metric = metric.stored_as(X)
        hashes = hashes_of(self._as_key(X))
        self.distinct = distinct_rows(X, self._metric, hashes)
        hashes = self.distinct.take(hashes)
        self._by_hash = hashes.argsort(kind="stable")
        self._hashes = hashes[self._by_hash]
        # Given distances are read from the queries, so their index needs no copy without the repeats.
        points = X if metric.is_precomputed else self.distinct.take(X)
        self._index = index_of(projection(points) if projection else points, metric)

    def equal_rows(self, X: Matrix) -> np.ndarray:
        """For each row, the fitted one with the same values, or −1."""
        hashes = self._hashes_of(self._as_key(X))
        places = np.searchsorted(self._hashes, hashes).clip(max=len(self._hashes) - 1)
        equal = np.where(self._hashes[places] == hashes, self._by_hash[places], -1)
        if len(rows := np.flatnonzero(equal >= 0)):
            fitted = self._X[self.distinct.first[equal[rows]]]
            same = rows_equal(self._as_key(self._in_fitted_form(X[rows])), self._as_key(fitted))
            equal[rows[~same]] = -1
        return equal

    def nearest(self, X: Matrix, k: int, skip: np.ndarray | None = None) -> SparseRows:
        """The distances from each row to its k nearest fitted rows, leaving out row `skip[i]` for row i."""
        if self._metric.is_precomputed:
            return self._index.query(self._to_distinct_rows(X), k, skip)
        return self._index.query(self.as_indexed(X), k, skip)

    def as_indexed(self, X: Matrix) -> Matrix:
        X = self._in_fitted_form(X)
        return self._projection.row_by_row(X) if self._projection else X

    @property
    def unit(self) -> float:
        return self._index.unit

    def nearest_to_fitted(self, rows: np.ndarray, k: int) -> SparseRows:
        return self.nearest(self._X[self.distinct.first[rows]], k, skip=rows)

    def _as_key(self, X: Matrix) -> Matrix:
        """In a graph, a stored zero is the nearest of neighbours, and tells one row from another."""
        if not (self._metric.is_graph and sparse.issparse(X)):
            return X
        return sparse.csr_array((np.where(X.data == 0, -1.0, X.data), X.indices, X.indptr), X.shape)

    def _in_fitted_form(self, X: Matrix) -> Matrix:
        if sparse.issparse(X) == self._metric.is_sparse:
            return X
        return (
            sparse.csr_array(X.astype(np.result_type(X, np.float32)))
            if self._metric.is_sparse
            else X.toarray()
        )

    def _to_distinct_rows(self, distances: Matrix) -> Matrix:
        """With one column for each distinct fitted row. Of a sparse matrix, any copy's entry serves."""
        if not (sparse.issparse(distances) and self.distinct.has_repeats):
            return self.distinct.take(distances.T).T
        entries, shape = distances.tocoo(), (distances.shape[0], len(self._hashes))
        row, column = entries.row, self.distinct.inverse[entries.col]
        kept = np.unique(row.astype(np.int64) << 32 | column, return_index=True)[1]
        return sparse.csr_array((entries.data[kept], (row[kept], column[kept])), shape)
