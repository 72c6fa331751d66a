"""Exact cosine and Euclidean neighbours of sparse rows, through an inverted index."""

import numpy as np
from scipy import sparse

from tsnekit.graph.records import to_units, typical_size
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.runtime.jit import kernel

SPARSE_METRICS = ("cosine", "euclidean")

# A column that this share of the rows use costs less in a dense matrix product than in the index.
_COMMON = 0.04
_MOST_COMMON_CELLS = 2**25


class SparseDistances:
    """Distances from any sparse rows to the fitted ones, a block at a time."""

    def __init__(self, X: Matrix, metric: str, stable: bool = False) -> None:
        """With `stable`, no BLAS product is used, since its rounding depends on the size of the block."""
        self._cosine = metric == "cosine"
        self.unit = 1.0 if self._cosine else typical_size(X.data)
        rows = self._scaled(X)
        use = np.bincount(rows.indices, minlength=X.shape[1])
        common = np.argsort(-use, kind="stable")[
            : 0 if stable else min((use > _COMMON * X.shape[0]).sum(), _MOST_COMMON_CELLS // X.shape[0])
        ]
        self._common, self._dense = common, rows[:, common].toarray()
        self._lengths = rows.power(2).sum(axis=1)
        rows.data[np.isin(rows.indices, common)] = 0
        rows.eliminate_zeros()
        self._columns = SparseRows.from_csr(rows.tocsc())

    def _scaled(self, X: Matrix) -> sparse.csr_array:
        rows = sparse.csr_array(X, dtype=np.float64, copy=True)
        rows.data = to_units(rows.data, typical_size(rows.data) if self._cosine else self.unit).astype(
            np.float64
        )
        if self._cosine:
            lengths = np.sqrt(rows.power(2).sum(axis=1))
            rows.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(rows.indptr))
        return rows

    def __call__(self, X: Matrix) -> np.ndarray:
        rows = self._scaled(X)
        products = rows[:, self._common].toarray() @ self._dense.T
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
def _add_products(indptr, indices, values, column_indptr, column_rows, column_values, products):
    for row in range(len(products)):
        for cell in range(indptr[row], indptr[row + 1]):
            column, value = indices[cell], np.float64(values[cell])
            for other in range(np.uint64(column_indptr[column]), np.uint64(column_indptr[column + 1])):
                products[row, np.uint32(column_rows[other])] += value * column_values[other]
