"""Cosine and Euclidean distances between sparse rows, from products that visit only shared columns."""

import numpy as np
from scipy import sparse

from tsnekit.graph.metric import Metric
from tsnekit.graph.records import to_units, typical_size
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.graph.selection import buffer_size, trim_to_nearest
from tsnekit.runtime.jit import Array, formula, kernel


class SparseDistances:
    """Distances from any sparse rows to the fitted ones, a block at a time."""

    def __init__(self, X: Matrix, metric: Metric) -> None:
        self._cosine = metric.by_angle
        # |a|² − 2a·b + |b|² cancels far from the origin. Only a column without zeros can lie there.
        full = np.flatnonzero(np.bincount(X.indices) == X.shape[0])[: 0 if self._cosine else None]
        center = np.median(X[:: X.shape[0] // 256 + 1][:, full].toarray().astype(np.float64), axis=0)
        self._center = sparse.csr_array((center, full, [0, len(full)]), (1, X.shape[1]))
        centered = self._centered(X)
        self.unit = 1.0 if self._cosine else typical_size(centered.data)
        rows = self._scaled(centered)
        self._lengths, self._columns = self._squared_lengths(rows), SparseRows.from_csr(rows.tocsc())

    def _centered(self, X: Matrix) -> sparse.csr_array:
        rows = sparse.csr_array(X, dtype=np.float64, copy=True)
        return rows - self._center[np.zeros(X.shape[0], int)] if self._center.nnz else rows

    def _scaled(self, rows: sparse.csr_array) -> sparse.csr_array:
        if self._cosine:  # twice, since the squares of extreme values would overflow
            rows = _divided(rows, abs(rows).max(axis=1).toarray().ravel())
            rows = _divided(rows, np.sqrt(rows.power(2).sum(axis=1)))
        rows.data = to_units(rows.data, self.unit).astype(np.float64)  # rounded as the index holds them
        return rows

    def _squared_lengths(self, rows: sparse.csr_array) -> np.ndarray:
        squared = rows.power(2).sum(axis=1)
        return np.where(squared > 0, squared, 1) if self._cosine else squared  # no direction: at right angles

    def __call__(self, X: Matrix) -> np.ndarray:
        squared = np.empty((X.shape[0], len(self._lengths)))
        _to_all(*self._arguments(X), squared)
        return self._distances(squared)

    def nearest(self, X: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's k nearest fitted rows and their distances, in no order."""
        shape = X.shape[0], buffer_size(k)
        found, squared = np.empty(shape, np.int32), np.full(shape, np.inf, np.float32)
        _to_nearest(*self._arguments(X), k, np.empty_like(self._lengths), found, squared)
        return found[:, :k], self._distances(squared[:, :k].astype(np.float64))

    def _arguments(self, X: Matrix) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        rows = self._scaled(self._centered(X))
        queries = *vars(SparseRows.from_csr(rows)).values(), self._squared_lengths(rows)
        return queries, (*vars(self._columns).values(), self._lengths)

    def _distances(self, squared: np.ndarray) -> np.ndarray:
        np.maximum(squared, 0, out=squared)
        return squared / 2 if self._cosine else np.sqrt(squared)


def _divided(rows: sparse.csr_array, sizes: np.ndarray) -> sparse.csr_array:
    rows.data /= np.repeat(np.where(sizes > 0, sizes, 1), np.diff(rows.indptr))
    return rows


@formula
def _squared_gaps(queries: Array, row: int, index: Array, squared: Array) -> None:
    """From one query to all fitted rows. Both come as CSR arrays and squared lengths, the index by column."""
    indptr, indices, values, own_lengths = queries
    column_indptr, column_rows, column_values, lengths = index
    own = own_lengths[row]
    for other in range(np.uint64(len(lengths))):
        squared[other] = own + lengths[other]
    for entry in range(indptr[row], indptr[row + 1]):
        column, value = indices[entry], 2 * np.float64(values[entry])
        for other in range(np.uint64(column_indptr[column]), np.uint64(column_indptr[column + 1])):
            squared[np.uint32(column_rows[other])] -= value * column_values[other]


@kernel
def _to_all(queries: Array, index: Array, squared: Array) -> None:
    for row in range(len(squared)):
        _squared_gaps(queries, row, index, squared[row])


@kernel
def _to_nearest(queries: Array, index: Array, k: int, to_all: Array, found: Array, squared: Array) -> None:
    for row in range(len(found)):
        _squared_gaps(queries, row, index, to_all)
        size, limit = np.int64(0), np.inf
        for other in range(np.uint64(len(to_all))):
            if to_all[other] < limit:
                found[row, size], squared[row, size] = other, max(to_all[other], 0.0)
                size += 1
                if size == found.shape[1]:
                    kept, bound = trim_to_nearest(found, squared, row, size, k, k + k // 8)
                    size, limit = np.int64(kept), np.float64(bound)
        squared[row, size:] = np.inf
        if size > k:
            trim_to_nearest(found, squared, row, size, k, k)
