"""Exact cosine and Euclidean neighbours of sparse rows, through an inverted index."""

import numpy as np
from scipy import sparse

from tsnekit.graph.records import to_units, typical_size
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.runtime.jit import Array, kernel

SPARSE_METRICS = ("cosine", "euclidean")


class SparseDistances:
    """Distances from any sparse rows to the fitted ones, a block at a time."""

    def __init__(self, X: Matrix, metric: str) -> None:
        self._cosine = metric == "cosine"
        # |a|² − 2a·b + |b|² cancels far from the origin. Only a column without zeros can lie there.
        full = np.flatnonzero(np.bincount(X.indices) == X.shape[0])[: 0 if self._cosine else None]
        center = np.median(X[:: X.shape[0] // 256 + 1][:, full].toarray().astype(np.float64), axis=0)
        self._center = sparse.csr_array((center, full, [0, len(full)]), (1, X.shape[1]))
        self.unit = 1.0 if self._cosine else typical_size(self._centered(X).data)
        rows = self._scaled(X)
        self._lengths, self._columns = self._squared_lengths(rows), SparseRows.from_csr(rows.tocsc())

    def _centered(self, X: Matrix) -> sparse.csr_array:
        rows = sparse.csr_array(X, dtype=np.float64, copy=True)
        return rows - self._center[np.zeros(X.shape[0], int)] if self._center.nnz else rows

    def _scaled(self, X: Matrix) -> sparse.csr_array:
        rows = self._centered(X)
        if self._cosine:  # twice, since the squares of extreme values would overflow
            rows = _divided(rows, abs(rows).max(axis=1).toarray().ravel())
            rows = _divided(rows, np.sqrt(rows.power(2).sum(axis=1)))
        rows.data = to_units(rows.data, self.unit).astype(np.float64)  # rounded as the index holds them
        return rows

    def _squared_lengths(self, rows: sparse.csr_array) -> np.ndarray:
        squared = rows.power(2).sum(axis=1)
        return np.where(squared > 0, squared, 1) if self._cosine else squared  # no direction: at right angles

    def __call__(self, X: Matrix) -> np.ndarray:
        rows = self._scaled(X)
        squared = np.add.outer(self._squared_lengths(rows), self._lengths)
        queries, columns = SparseRows.from_csr(rows), self._columns
        _subtract_products(
            queries.indptr, queries.indices, queries.values, columns.indptr, columns.indices, columns.values,
            squared,
        )  # fmt: skip
        if self._cosine:
            return np.multiply(squared, 0.5, out=squared)
        return np.sqrt(np.maximum(squared, 0, out=squared), out=squared)


def _divided(rows: sparse.csr_array, sizes: np.ndarray) -> sparse.csr_array:
    rows.data /= np.repeat(np.where(sizes > 0, sizes, 1), np.diff(rows.indptr))
    return rows


@kernel
def _subtract_products(
    indptr: Array, indices: Array, values: Array, column_indptr: Array, column_rows: Array,
    column_values: Array, squared: Array,
) -> None:  # fmt: skip
    for row in range(len(squared)):
        for cell in range(indptr[row], indptr[row + 1]):
            column, value = indices[cell], 2 * np.float64(values[cell])
            for other in range(np.uint64(column_indptr[column]), np.uint64(column_indptr[column + 1])):
                squared[row, np.uint32(column_rows[other])] -= value * column_values[other]
