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
        self.unit = 1.0 if self._cosine else typical_size(X.data)
        rows = self._scaled(X)
        self._lengths, self._columns = rows.power(2).sum(axis=1), SparseRows.from_csr(rows.tocsc())

    def _scaled(self, X: Matrix) -> sparse.csr_array:
        rows = sparse.csr_array(X, dtype=np.float64, copy=True)
        rows.data = to_units(rows.data, typical_size(rows.data) if self._cosine else self.unit).astype(
            np.float64
        )
        if self._cosine:
            lengths = np.sqrt(rows.power(2).sum(axis=1))
            rows.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(rows.indptr))
        rows.data = rows.data.astype(np.float32).astype(np.float64)  # as the index holds them
        return rows

    def __call__(self, X: Matrix) -> np.ndarray:
        rows = self._scaled(X)
        products = np.zeros((X.shape[0], len(self._lengths)))
        queries, columns = SparseRows.from_csr(rows), self._columns
        _add_products(
            queries.indptr,
            queries.indices,
            queries.values,
            columns.indptr,
            columns.indices,
            columns.values,
            products,
        )
        if self._cosine:
            return np.subtract(1, products, out=products)
        products *= -2
        products += self._lengths
        products += rows.power(2).sum(axis=1)[:, None]
        return np.sqrt(np.maximum(products, 0, out=products), out=products)


@kernel
def _add_products(
    indptr: Array, indices: Array, values: Array, column_indptr: Array, column_rows: Array,
    column_values: Array, products: Array,
) -> None:  # fmt: skip
    for row in range(len(products)):
        for cell in range(indptr[row], indptr[row + 1]):
            column, value = indices[cell], np.float64(values[cell])
            for other in range(np.uint64(column_indptr[column]), np.uint64(column_indptr[column + 1])):
                products[row, np.uint32(column_rows[other])] += value * column_values[other]
