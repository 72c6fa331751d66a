"""Finds equal rows, so that each is fitted once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.graph.metric import Metric
from tsnekit.graph.rows import Matrix
from tsnekit.runtime import memory, parallel
from tsnekit.runtime.gpu import to_host
from tsnekit.runtime.jit import Array, formula, kernel


@dataclass(frozen=True)
class DistinctRows:
    first: np.ndarray  # the first copy of each distinct row, rising
    inverse: np.ndarray  # for every row, its place in `first`

    @property
    def has_repeats(self) -> bool:
        return len(self.first) < len(self.inverse)

    def take(self, array: Matrix) -> Matrix:
        return array[self.first] if self.has_repeats else array

    def of_data(self, X: Matrix, metric: Metric, lazily: bool = False) -> Matrix:
        """`lazily` is for readers that ask for a block at a time, as the dense search does."""
        if not self.has_repeats:
            return X
        if not metric.is_precomputed:
            return _ChosenRows(X, self.first) if lazily and metric.stored_as(X).can_scan else X[self.first]
        needed = len(self.first) ** 2 * X.itemsize
        memory.require(
            needed, "The distances between the distinct rows", "Pass a sparse graph of nearest neighbours."
        )
        return X[np.ix_(self.first, self.first)]


class _ChosenRows:
    def __init__(self, X: np.ndarray, rows: np.ndarray) -> None:
        self._X, self._rows = X, rows
        self.shape, self.size, self.dtype = (len(rows), X.shape[1]), len(rows) * X.shape[1], X.dtype

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return self._X[self._rows[rows]]


def distinct_rows(X: Matrix, metric: Metric, hashes: np.ndarray | None = None) -> DistinctRows:
    """Group the rows of a dense array or a canonical CSR matrix by their values."""
    own = np.arange(X.shape[0])
    if metric.stored_as(X).is_graph:  # two points with the same few neighbours need not be one point
        return DistinctRows(own, own)
    hashes = row_hashes(X) if hashes is None else hashes
    ranked = np.sort(hashes)
    if (ranked[1:] != ranked[:-1]).all():
        return DistinctRows(own, own)
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    original = first[group]
    copies = np.flatnonzero(original != own)
    for piece in parallel.pieces(len(copies), 2**20 / _entries_per_row(X)):
        rows = copies[piece]
        collided = rows[~rows_equal(X[rows], X[original[rows]])]
        original[collided] = collided
    is_first = original == own
    return DistinctRows(np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[original])


def rows_equal(a: Matrix, b: Matrix) -> np.ndarray:
    differ = a != b
    if not sparse.issparse(differ):
        differ &= (a == a) | (b == b)  # two gaps are alike
    return np.asarray(to_host(differ.sum(axis=1))).ravel() == 0


def row_hashes(X: Matrix) -> np.ndarray:
    """64 bits for each row that depend on its values alone, not on their type or storage."""
    hashes, salts = np.empty(X.shape[0], np.uint64), column_salts(X.shape[1])

    def hash_piece(rows: slice) -> None:
        block = X[rows]
        # Adding zero turns −0.0 into 0.0.
        values = np.add(block.data if sparse.issparse(X) else block, 0.0, dtype=np.float64, order="C")
        bits = values.ravel().view(np.uint64)
        if sparse.issparse(X):
            _hash(bits, salts[block.indices], block.indptr.astype(np.int64), False, hashes[rows])
        else:
            _hash(bits, salts, np.arange(len(block) + 1, dtype=np.int64) * X.shape[1], True, hashes[rows])

    parallel.each(hash_piece, parallel.pieces(len(hashes), 2**17 / _entries_per_row(X)))
    return hashes


def fingerprints(X: np.ndarray) -> np.ndarray:
    """128 bits that stand for each row, for rows that are too far apart in memory to be compared."""
    return np.column_stack([row_hashes(X), row_hashes(X[:, ::-1])]).view(np.uint32)


def column_salts(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**63, size=count, dtype=np.uint64) * 2 + 1


@formula
def entry_hash(bits: Any, salt: Any) -> Any:
    mixed = (bits ^ (bits >> np.uint64(32))) * salt
    return (mixed ^ (mixed >> np.uint64(29))) * salt


def _entries_per_row(X: Matrix) -> float:
    return max(1.0, X.size / X.shape[0])


@kernel
def _hash(bits: Array, salts: Array, indptr: Array, salts_restart: bool, hashes: Array) -> None:
    """A sum over the entries, to which a zero adds nothing."""
    for row in range(len(hashes)):
        total, shift = np.uint64(0), indptr[row] if salts_restart else 0
        for entry in range(indptr[row], indptr[row + 1]):
            total += entry_hash(bits[np.uint64(entry)], salts[np.uint64(entry - shift)])
        hashes[row] = total
