"""The scan of sparse rows: some of a list's rows are spread into a table, and queries pass over it.

Each entry of a query then meets 64 rows in a few instructions, and no other column is visited.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from tsnekit.graph.approximate import Found
from tsnekit.graph.metric import Metric
from tsnekit.graph.overlap import BATCH, Divisor, Rows, Scan, distance, divisor_of, tile_distances
from tsnekit.graph.products import SparseSpace, arrays_of, nearest_by_columns
from tsnekit.graph.rows import Matrix
from tsnekit.graph.scan import keep_nearest
from tsnekit.graph.shortlist import TILE, Buffers, finish, list_visitors, offer
from tsnekit.runtime import parallel, simd
from tsnekit.runtime.jit import Array, formula, kernel
from tsnekit.runtime.prefetch import prefetch

_FOUR = (0, 0, 0, 0)
_SPREAD = len(_FOUR) * TILE  # rows in the table: two sums of this width fill the registers of AVX2
_LEADING = 4096  # columns in a projection. Rows that share rarer ones find each other through the postings
_AHEAD = 4  # rows, whose reading takes about as long as memory takes to answer
_RESOLUTION = 1e-5  # float32 blurs squared gaps under this share of a row's size


def entry_reader(X: Matrix, metric: Metric) -> tuple[Callable[[Matrix], "EntryRows"], float]:
    """A function from rows like X's to `EntryRows`, and the unit of their distances."""
    X = sparse.csr_array(X)
    space, counts = SparseSpace(X, metric), np.bincount(X.indices, minlength=X.shape[1])
    used = np.flatnonzero(counts)
    numbers = np.full(X.shape[1], len(used), np.int32)
    numbers[used[np.argsort(-counts[used], kind="stable")]] = np.arange(len(used))
    divisor, width = divisor_of(metric.name, X.shape[1]), len(used) + 1

    def convert(block: Matrix) -> tuple[sparse.csr_array, np.ndarray]:
        rows, sizes = space.points(block)
        rows = sparse.csr_array((rows.data, numbers[rows.indices], rows.indptr), (len(sizes), width))
        rows.sort_indices()
        return rows, sizes

    def read(X: Matrix) -> EntryRows:
        pieces = parallel.pieces(X.shape[0], 2**18 * X.shape[0] / max(X.size, 1))
        blocks, sizes = zip(*parallel.each(lambda rows: convert(X[rows]), pieces), strict=True)
        return EntryRows(sparse.vstack(blocks, "csr"), np.concatenate(sizes), divisor)

    return read, space.unit


@dataclass(frozen=True)
class EntryRows(Rows):
    """Columns are numbered from the commonest down. The last stands for all that no indexed row has."""

    matrix: sparse.csr_array
    sizes: np.ndarray
    divisor: Divisor

    def __getitem__(self, rows: slice | np.ndarray) -> "EntryRows":
        return replace(self, matrix=self.matrix[rows], sizes=self.sizes[rows])

    @property
    def work(self) -> float:
        return 1 + self.matrix.nnz / len(self) / 6

    def leading(self) -> sparse.csr_array:
        return self.matrix[:, :_LEADING]

    def scan(self, lists: list[np.ndarray]) -> "EntryScan":
        return EntryScan(self, lists)

    @cached_property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return arrays_of(self.matrix, self.sizes)

    @cached_property
    def columns(self) -> tuple[np.ndarray, ...]:
        """`arrays` by column."""
        return arrays_of(self.matrix.tocsc(), self.sizes)


class EntryScan(Scan):
    def __init__(self, rows: EntryRows, lists: list[np.ndarray]) -> None:
        super().__init__(rows, lists)
        entries = np.diff(rows.matrix.indptr)[self.places].reshape(-1, TILE).sum(axis=1)
        self._rows, self._most_slots = rows, min(len(_FOUR) * int(entries.max()), rows.matrix.shape[1]) + 1

    def nearest(
        self,
        queries: EntryRows,
        k: int,
        skip: np.ndarray,
        lists: np.ndarray,
        visits: np.ndarray,
        proposed: np.ndarray | None = None,
    ) -> Found:
        """In the lists, and among the rows `proposed` for each query, where −1 stands for none."""
        count, buffers, rows = len(queries), Buffers.empty(len(queries), k), self._rows
        indptr, indices, values, sizes = queries.arrays
        _scan(
            (np.r_[indptr, indptr[-1]], indices, values), np.r_[sizes, 0].astype(np.float32), rows.arrays,
            self.sizes, self.places, self.first[lists], self.first[lists + 1], visits, rows.divisor, k,
            np.zeros(rows.matrix.shape[1], np.uint32), simd.aligned_empty((self._most_slots, _SPREAD)),
            simd.aligned_empty((BATCH, _SPREAD)), np.empty(count + BATCH, np.uint64),
            np.empty(BATCH * TILE, np.float32), *buffers,
        )  # fmt: skip
        finish(skip.astype(np.int32), k, buffers.found, buffers.distances, buffers.filled)
        found = np.where(np.isinf(buffers.distances[:count, :k]), -1, buffers.found[:count, :k])
        found, gaps = self._measured(queries, found if proposed is None else np.c_[found, proposed], k)
        is_relative = rows.divisor[1] > 0  # of bits, whose products are whole numbers
        blurred = gaps.max(axis=1) * rows.divisor[0] < _RESOLUTION * sizes
        if not is_relative and blurred.any():
            some = queries[blurred]
            near = nearest_by_columns(some.arrays, rows.columns, min(k + 1, len(rows)))[0]
            near[near == skip[blurred, None]] = -1
            found[blurred], gaps[blurred] = self._measured(some, near, k)
        return found, gaps

    def _measured(self, queries: EntryRows, found: np.ndarray, k: int) -> Found:
        rows, found, gaps = self._rows, np.ascontiguousarray(found), np.empty(found.shape, np.float32)
        spread, met = np.zeros(rows.matrix.shape[1], np.float32), np.zeros(len(rows), bool)
        _measure(queries.arrays, rows.arrays, rows.divisor, found, found.ravel(), spread, met, gaps)
        return keep_nearest(found, gaps, k)


@formula
def _fetch_ahead(index: Array, rows: Array, place: int) -> None:
    """Where a later row starts, and the first entries of an earlier one. The processor sees to the rest."""
    indptr, indices, values, sizes = index
    later, sooner = rows[min(place + 2 * _AHEAD, len(rows) - 1)], rows[min(place + _AHEAD, len(rows) - 1)]
    prefetch(indptr, later)
    prefetch(sizes, later)
    start = indptr[max(sooner, 0)]
    for entry in range(start, start + 5 * TILE, TILE):
        prefetch(indices, entry)
        prefetch(values, entry)


@formula
def _spread(index: Array, rows: Array, start: int, stop: int, slots: Array, table: Array) -> None:
    """Give each column of the rows in these places a slot, which is a row of the table. Slot 0 has zeros."""
    indptr, indices, values, _ = index
    used, zeros = 1, simd.zeros(_FOUR, TILE)
    simd.store(table, 0, zeros)
    for place in range(start, stop):
        _fetch_ahead(index, rows, place)
        if rows[place] >= 0:
            for entry in range(np.uint64(indptr[rows[place]]), np.uint64(indptr[rows[place] + 1])):
                column = np.uint32(indices[entry])
                if not slots[column]:
                    simd.store(table, used * _SPREAD, zeros)
                    slots[column], used = used, used + 1
                table[slots[column], np.uint64(place - start)] = values[entry]


@formula
def _free_slots(index: Array, rows: Array, start: int, stop: int, slots: Array) -> None:
    indptr, indices, _, _ = index
    for place in range(start, stop):
        if rows[place] >= 0:
            for entry in range(np.uint64(indptr[rows[place]]), np.uint64(indptr[rows[place] + 1])):
                slots[np.uint32(indices[entry])] = 0


@kernel
def _scan(
    queries: Array, own: Array, index: Array, theirs: Array, rows: Array, starts: Array, stops: Array,
    visits: Array, divisor: Divisor, k: int, slots: Array, table: Array, products: Array, visitors: Array,
    block: Array, found: Array, distances: Array, limits: Array, filled: Array,
) -> None:  # fmt: skip
    indptr, indices, values = queries
    for turn in range(len(starts)):
        present = list_visitors(visits, turn, visitors)
        for first in range(starts[turn], stops[turn], len(_FOUR)):
            last = min(first + len(_FOUR), stops[turn])
            _spread(index, rows, first * TILE, last * TILE, slots, table)
            for at in range(0, present, BATCH):
                for turn_in_batch in range(BATCH):
                    query = np.int64(visitors[at + turn_in_batch])
                    total = other = simd.zeros(_FOUR, TILE)
                    for entry in range(np.uint64(indptr[query]), np.uint64(indptr[query + 1])):
                        slot = np.int64(slots[np.uint32(indices[entry])])
                        column = simd.load_rows(table, slot * _SPREAD, TILE, _FOUR, TILE)
                        total, other = other + column * values[entry], total  # in turn, so neither waits
                    simd.store(products, turn_in_batch * _SPREAD, total + other)
                batch = visitors[at], visitors[at + 1], visitors[at + 2], visitors[at + 3]
                for tile in range(first, last):
                    shared = simd.load_rows(products, (tile - first) * TILE, _SPREAD, _FOUR, TILE)
                    gaps = tile_distances(shared, own, batch, theirs, tile, divisor)
                    offer(gaps, rows, tile, visitors, at, k, block, found, distances, limits, filled)
            _free_slots(index, rows, first * TILE, last * TILE, slots)


@kernel
def _measure(
    queries: Array, index: Array, divisor: Divisor, found: Array, in_turn: Array, spread: Array, met: Array,
    gaps: Array,
) -> None:  # fmt: skip
    """In float64, since the gap between near rows cancels. A row that comes again is infinitely far."""
    own_indptr, own_indices, own_values, own = queries
    indptr, indices, values, theirs = index
    for query in range(len(found)):
        for entry in range(own_indptr[query], own_indptr[query + 1]):
            spread[own_indices[entry]] = own_values[entry]
        for place in range(found.shape[1]):
            _fetch_ahead(index, in_turn, query * found.shape[1] + place)
            row, gaps[query, place] = found[query, place], np.inf
            if row >= 0 and not met[row]:
                total = other = 0.0
                for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                    total, other = (
                        other + np.float64(values[entry]) * spread[np.uint32(indices[entry])],
                        total,
                    )
                met[row] = True
                gaps[query, place] = max(distance(total + other, own[query] + theirs[row], divisor), 0.0)
        for place in range(found.shape[1]):
            met[found[query, place]] = False
        for entry in range(own_indptr[query], own_indptr[query + 1]):
            spread[own_indices[entry]] = 0
