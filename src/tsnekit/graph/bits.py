"""Jaccard, Dice and Hamming distances of rows that are packed 32 bits to a word."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tsnekit.graph.approximate import Found
from tsnekit.graph.metric import Metric
from tsnekit.graph.overlap import BATCH, Divisor, Rows, Scan, distance, divisor_of, tile_distances
from tsnekit.graph.rows import Matrix
from tsnekit.graph.shortlist import TILE, Buffers, finish, list_visitors, offer
from tsnekit.runtime import parallel, simd
from tsnekit.runtime.jit import Array, kernel
from tsnekit.runtime.popcount import shared_bits

_MOST_COLUMNS_PER_BIT = 64  # up to here, packed rows take no more memory than sparse ones, and less time


def is_worth_packing(X: Matrix) -> bool:
    count = X.nnz if sparse.issparse(X) else np.count_nonzero(X[:: len(X) // 256 + 1]) * (len(X) // 256 + 1)
    return X.shape[0] * X.shape[1] <= _MOST_COLUMNS_PER_BIT * count


@dataclass(frozen=True)
class PackedRows(Rows):
    words: np.ndarray
    sizes: np.ndarray
    divisor: Divisor

    @classmethod
    def of(cls, X: Matrix, metric: Metric) -> "PackedRows":
        """Any value but zero is a set bit."""
        n, width = X.shape
        words, sizes = np.zeros((n, -(-width // 32)), np.uint32), np.empty(n, np.float32)

        def pack(rows: slice) -> None:
            bits = X[rows].astype(bool)
            packed = np.packbits(bits.toarray() if sparse.issparse(bits) else bits, axis=1)
            words.view(np.uint8)[rows, : packed.shape[1]] = packed
            sizes[rows] = np.bitwise_count(words[rows]).sum(axis=1)

        parallel.each(pack, parallel.pieces(n, 2**20 / width))
        return cls(words, sizes, divisor_of(metric.name, width))

    def __getitem__(self, rows: slice | np.ndarray) -> "PackedRows":
        return PackedRows(self.words[rows], self.sizes[rows], self.divisor)

    @property
    def work(self) -> float:
        return 1 + self.words.shape[1] / 8

    def leading(self) -> np.ndarray:
        return np.unpackbits(self.words.view(np.uint8), axis=1).astype(np.float32)

    def scan(self, lists: list[np.ndarray]) -> Scan:
        return _PackedScan(self, lists)


class _PackedScan(Scan):
    def __init__(self, rows: PackedRows, lists: list[np.ndarray]) -> None:
        super().__init__(rows, lists)
        by_tile = self.places.reshape(-1, TILE)
        self._tiles = simd.aligned_empty((len(by_tile), rows.words.shape[1], TILE)).view(np.uint32)
        self._tiles[:] = rows.words[by_tile].transpose(0, 2, 1)

    def nearest(
        self, queries: PackedRows, k: int, skip: np.ndarray, lists: np.ndarray, visits: np.ndarray
    ) -> Found:
        count, buffers = len(queries), Buffers.empty(len(queries), k)
        padded = queries[np.r_[:count, 0]]
        _scan(
            padded.words, padded.sizes, self._tiles, self.sizes, self.places, self.first[lists],
            self.first[lists + 1], visits, queries.divisor, k, np.empty(count + BATCH, np.uint64),
            np.empty(BATCH * TILE, np.float32), *buffers,
        )  # fmt: skip
        finish(skip.astype(np.int32), k, buffers.found, buffers.distances, buffers.filled)
        return buffers.found[:count, :k], buffers.distances[:count, :k]


@kernel
def _scan(
    queries: Array, own: Array, tiles: Array, theirs: Array, rows: Array, starts: Array, stops: Array,
    visits: Array, divisor: Divisor, k: int, visitors: Array, block: Array, found: Array, distances: Array,
    limits: Array, filled: Array,
) -> None:  # fmt: skip
    words = queries.shape[1]
    for turn in range(len(starts)):
        for at in range(0, list_visitors(visits, turn, visitors), BATCH):
            a, b, c, d = batch = visitors[at], visitors[at + 1], visitors[at + 2], visitors[at + 3]
            firsts = np.int64(a) * words, np.int64(b) * words, np.int64(c) * words, np.int64(d) * words
            for tile in range(starts[turn], stops[turn]):
                shared = shared_bits(tiles, tile * words * TILE, queries, firsts, words)
                gaps = tile_distances(shared, own, batch, theirs, tile, divisor)
                offer(gaps, rows, tile, visitors, at, k, block, found, distances, limits, filled)


def bit_distances_to(targets: Matrix, metric: Metric) -> Callable[[Matrix], np.ndarray]:
    """A function from rows to their float64 distances from the targets."""
    is_dense = is_worth_packing(targets)

    def as_ones(X: Matrix) -> Matrix:
        bits = X.astype(bool)
        if not is_dense:
            return sparse.csr_array(bits, dtype=np.float32)
        return (bits.toarray() if sparse.issparse(bits) else bits).astype(np.float32)

    columns = as_ones(targets).T if is_dense else as_ones(targets).T.tocsr()
    sizes, divisor = columns.sum(axis=0).astype(np.float64), divisor_of(metric.name, targets.shape[1])

    def distances(rows: Matrix) -> np.ndarray:
        ones = as_ones(rows)
        shared = ones @ columns if is_dense else (ones @ columns).toarray()
        return distance(shared, ones.sum(axis=1)[:, None] + sizes, divisor)

    return distances
