"""Cosine and Euclidean distances between sparse rows, from products that visit only shared columns."""

import numpy as np
from scipy import sparse

from tsnekit.graph.metric import Metric
from tsnekit.graph.records import to_units, typical_size
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.graph.shortlist import buffer_size, trim_to_nearest
from tsnekit.runtime.jit import Array, formula, kernel


class SparseSpace:
    """Turns sparse rows into float32 ones of ordinary size, whose products give the metric."""

    def __init__(self, X: Matrix, metric: Metric) -> None:
        self._metric, self.unit, self._center = metric, 1.0, None
        if metric.name == "euclidean":
            # |a|² − 2a·b + |b|² cancels far from the origin. Only a column without zeros can lie there.
            if len(full := np.flatnonzero(np.bincount(X.indices) == X.shape[0])):
                center = np.median(X[:: X.shape[0] // 256 + 1][:, full].toarray().astype(np.float64), axis=0)
                self._center = sparse.csr_array((center, full, [0, len(full)]), (1, X.shape[1]))
            self.unit = typical_size(X.data if self._center is None else self._centered(X).data)

    def points(self, X: Matrix) -> tuple[sparse.csr_array, np.ndarray]:
        """The rows, and their squared lengths."""
        rows = self._centered(X.astype(bool) if self._metric.counts_bits else X)
        if self._metric.by_angle:  # twice, since the squares of extreme values would overflow
            _divide(rows, _by_row(np.maximum, np.abs(rows.data), rows))
            _divide(rows, np.sqrt(_by_row(np.add, np.square(rows.data), rows)))
        rows.data = to_units(rows.data, self.unit)
        squared = _by_row(np.add, np.square(rows.data, dtype=np.float64), rows)
        # A row without a direction is at right angles to all others.
        return rows, np.where(squared > 0, squared, 1) if self._metric.by_angle else squared

    def _centered(self, X: Matrix) -> sparse.csr_array:
        rows = sparse.csr_array(X, dtype=np.float64, copy=True)
        return rows if self._center is None else rows - self._center[np.zeros(X.shape[0], int)]


def _by_row(operation: np.ufunc, values: np.ndarray, rows: sparse.csr_array) -> np.ndarray:
    results, filled = np.zeros(rows.shape[0]), np.diff(rows.indptr) > 0
    results[filled] = operation.reduceat(values, rows.indptr[:-1][filled])
    return results


def _divide(rows: sparse.csr_array, sizes: np.ndarray) -> None:
    rows.data /= np.repeat(np.where(sizes > 0, sizes, 1), np.diff(rows.indptr))


class SparseDistances:
    """Distances from any sparse rows to the fitted ones, a block at a time."""

    def __init__(self, X: Matrix, metric: Metric) -> None:
        self._cosine, self._space = metric.by_angle, SparseSpace(X, metric)
        rows, lengths = self._space.points(X)
        self.unit, self._index = self._space.unit, arrays_of(rows.tocsc(), lengths)

    def __call__(self, X: Matrix) -> np.ndarray:
        squared = np.empty((X.shape[0], len(self._index[-1])))
        _to_all(arrays_of(*self._space.points(X)), self._index, squared)
        np.maximum(squared, 0, out=squared)
        return squared / 2 if self._cosine else np.sqrt(squared)


def arrays_of(matrix: Matrix, lengths: np.ndarray) -> tuple[np.ndarray, ...]:
    """For kernels: the arrays of a CSR or CSC matrix, and its rows' squared lengths."""
    return *vars(SparseRows.from_csr(matrix)).values(), lengths


def nearest_by_columns(
    queries: tuple[np.ndarray, ...], index: tuple[np.ndarray, ...], k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's k nearest rows and their squared distances, summed in float64."""
    shape = len(queries[-1]), buffer_size(k)
    found, squared = np.empty(shape, np.int32), np.full(shape, np.inf, np.float32)
    _to_nearest(queries, index, k, np.empty_like(index[-1]), found, squared)
    return found[:, :k], squared[:, :k]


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
