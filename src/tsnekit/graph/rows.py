"""The sparse form that neighbours and P share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.runtime import parallel
from tsnekit.runtime.gpu import to_host

# A scipy sparse matrix or a 2-D numpy array.
Matrix = Any


@dataclass(frozen=True)
class SparseRows:
    """CSR arrays with fixed types, so that kernels compile once and offsets may pass 2³¹."""

    indptr: np.ndarray  # int64
    indices: np.ndarray  # int32
    values: np.ndarray  # float32

    @classmethod
    def from_table(cls, indices: np.ndarray, values: np.ndarray) -> "SparseRows":
        rows, width = indices.shape
        return cls(
            np.arange(rows + 1, dtype=np.int64) * width, _flat(indices, np.int32), _flat(values, np.float32)
        )

    @classmethod
    def from_csr(cls, matrix: Matrix) -> "SparseRows":
        return cls(
            _flat(matrix.indptr, np.int64), _flat(matrix.indices, np.int32), _flat(matrix.data, np.float32)
        )

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def part(self, rows: slice) -> "SparseRows":
        """A run of rows, which shares its entries with the whole."""
        indptr = self.indptr[rows.start : rows.stop + 1]
        entries = slice(indptr[0], indptr[-1])
        return SparseRows(indptr - indptr[0], self.indices[entries], self.values[entries])

    def take(self, rows: np.ndarray) -> "SparseRows":
        sizes = self.indptr[rows + 1] - self.indptr[rows]
        indptr = np.r_[0, np.cumsum(sizes)]
        entries = np.repeat(self.indptr[rows] - indptr[:-1], sizes) + np.arange(indptr[-1])
        return SparseRows(indptr, self.indices[entries], self.values[entries])

    def table(self) -> tuple[np.ndarray, np.ndarray]:
        """The indices and values of rows that are equally long, uncopied."""
        return self.indices.reshape(len(self), -1), self.values.reshape(len(self), -1)

    def least(self, k: int) -> "SparseRows":
        """At most the k least of each row's values, which must not be negative."""
        sizes = np.diff(self.indptr)
        if sizes.max() <= k:
            return self
        row = np.repeat(np.arange(len(sizes)), sizes)
        # The bits of non-negative floats sort as the floats do.
        ranked = np.argsort((row << 32) | np.abs(self.values).view(np.int32), kind="stable")
        kept = ranked[np.arange(len(row)) - self.indptr[row] < k]
        return SparseRows(np.r_[0, np.cumsum(np.minimum(sizes, k))], self.indices[kept], self.values[kept])

    def on_host(self) -> "SparseRows":
        return SparseRows(to_host(self.indptr), to_host(self.indices), to_host(self.values))

    def row_sums(self) -> np.ndarray:
        sums = np.add.reduceat(np.append(self.values, np.float32(0)), self.indptr[:-1])
        return sums * (np.diff(self.indptr) > 0)

    def to_csr(self) -> sparse.csr_array:
        return sparse.csr_array((self.values, self.indices, self.indptr), shape=(len(self),) * 2, copy=True)

    def pieces(self, entries: int) -> list[slice]:
        """Runs of rows that hold about this many entries each."""
        return parallel.pieces(len(self), entries * len(self) / max(1, len(self.values)))


def _flat(array: np.ndarray, dtype: type) -> np.ndarray:
    return np.require(array, dtype, ["C", "W", "E"]).ravel()
