"""Finds the sparse rows that share rare columns, such as the documents with the same unusual words.

No projection sees such columns, but their postings, the rows that have them, are short.
"""

from functools import partial
from typing import Any

import numpy as np

from tsnekit.graph import effort
from tsnekit.graph.approximate import Found
from tsnekit.graph.entries import EntryRows, EntryScan
from tsnekit.graph.routed import RoutedLists
from tsnekit.graph.rows import SparseRows
from tsnekit.graph.scan import in_order
from tsnekit.graph.shortlist import TILE, buffer_size, trim_to_nearest
from tsnekit.runtime import instructions, parallel, simd
from tsnekit.runtime.jit import Array, formula, kernel
from tsnekit.runtime.prefetch import prefetch

# A row's choices of effort: the postings that it reads, and the rows among them that it measures. The largest
# take about as long as the most lists that it may probe.
_BUDGETS, _COUNTS = [int(1000 * 2 ** (step / 2)) for step in range(15)], (32, 64, 96, 128, 192, 256, 384)
_FIRST_POSTINGS = 8  # for each row to be proposed: enough for a limit that few of the other rows pass
# In the cycles of `Rows.work`: reading a posting, and measuring a row for each cycle that a scan would take.
_POSTING_WORK, _MEASURING_WORK = 6, 30


class PostedLists(RoutedLists):
    """Shares the effort between lists and postings in the way that meets the goal soonest on the sample."""

    _rows: EntryRows
    _scan: EntryScan

    def __init__(self, rows: EntryRows, seed: int, most_compared: int) -> None:
        _, self._postings = parallel.run([partial(super().__init__, rows, seed), partial(Postings, rows)])
        self._most_compared = most_compared
        self._budgets: dict[int, tuple[int, int]] = {}

    def probes_needed(self, rows: np.ndarray, true: np.ndarray, for_graph: bool) -> np.ndarray:
        in_lists, queries = super().probes_needed(rows, true, for_graph), self._rows[rows]
        n, k, work = len(self._rows), true.shape[1], self._rows.work
        most = effort.most_probes(self._most_compared, n, self.count, k)

        def cost(needed: np.ndarray, in_postings: float) -> tuple[int, float]:
            """Meeting the goal comes first, and then the time."""
            probes = effort.enough_probes(needed, n, self.count, k)
            return max(probes - most, 0), in_postings + probes * n / self.count * work

        # Even where the sample needs none, some postings are read: they lead to the rest of a rare group.
        best, least, last_read = in_lists, (n, np.inf), -1
        for budget in _BUDGETS:
            (found, gaps), read = self._postings.proposals(queries, rows, budget, _COUNTS[-1])
            reading = _POSTING_WORK * read / len(rows)
            if (0, reading + _MEASURING_WORK * work * _COUNTS[0]) > least:
                break
            if read > last_read:
                ranks, last_read = _places_in(in_order(found, gaps)[0], true), read
                for count in _COUNTS:
                    needed = np.where(ranks < count, 0, in_lists)
                    if (own := cost(needed, reading + _MEASURING_WORK * work * count)) < least:
                        best, least, self._budgets[k] = needed, own, (budget, count)
        return best

    def _work(self, k: int, probes: int) -> float:
        budget, count = self._budgets[k]
        return (
            super()._work(k, probes)
            + _POSTING_WORK * budget
            + _MEASURING_WORK * self._rows.work * (k + count)
        )

    def _nearest(
        self, queries: EntryRows, k: int, skip: np.ndarray, lists: np.ndarray, visits: np.ndarray
    ) -> Found:
        proposed = self._postings.proposals(queries, skip, *self._budgets[k])[0][0]
        return self._scan.nearest(queries, k, skip, lists, visits, proposed)


def _places_in(table: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted row stands in the same line of the table; past its end if it is not there."""
    width, lines = table.shape[1], np.arange(len(table))[:, None] << 32
    order = table.argsort(axis=1)
    keys = (lines + np.take_along_axis(table, order, axis=1)).ravel()
    at = keys.searchsorted(lines + wanted).clip(max=len(keys) - 1)
    return np.where(keys[at] == lines + wanted, order.ravel()[at], width)


class Postings:
    """For each column, the rows that have it, and its value in each when that row has unit length."""

    def __init__(self, rows: EntryRows) -> None:
        columns = SparseRows.from_csr(rows.matrix.tocsc())
        np.multiply(columns.values, _inverse_lengths(rows)[columns.indices], out=columns.values)
        self._index = columns.indptr, np.pad(columns.indices, (0, TILE)), columns.values
        self._all_rows = np.arange(len(rows) + -len(rows) % TILE, dtype=np.int32)

    def proposals(self, queries: EntryRows, skip: np.ndarray, budget: int, count: int) -> tuple[Found, int]:
        """The `count` rows at the least angles in each query's rarest columns, or −1; and postings read."""
        found, gaps = np.empty((len(queries), count), np.int32), np.empty((len(queries), count), np.float32)
        cosines, size = simd.aligned_empty(self._all_rows.shape), (1, buffer_size(count))
        cosines[:] = 0
        read = _propose(
            queries.arrays, _inverse_lengths(queries), self._index, self._all_rows, skip.astype(np.int32),
            budget, cosines, np.zeros(budget + TILE, np.float32), np.empty(size, np.int32),
            np.empty(size, np.float32), found, gaps,
        )  # fmt: skip
        return (found, gaps), read


def _inverse_lengths(rows: EntryRows) -> np.ndarray:
    return (1 / np.sqrt(np.maximum(rows.sizes, 1e-60))).astype(np.float32)


@formula
def _gather(
    cosines: Array, length: int, rows: Array, start: int, count: int, best: Array, gaps: Array, size: Any,
    limit: Any,
) -> tuple[Any, Any]:  # fmt: skip
    """Add the rows from `start` on to the best, if their cosines are high enough, and clear the cosines."""
    for at in range(0, length, TILE):
        some = simd.greater(1 - simd.load(cosines, at, TILE), 0)
        simd.store(cosines, at, simd.zeros(1, TILE))
        hits = simd.below(some, limit)
        if hits:
            instructions.store_chosen(gaps, size, some, hits)
            instructions.store_chosen(best, size, simd.load(rows, start + at, TILE), hits)
            size += simd.count_bits(hits)
            if size > best.shape[1] - TILE:
                kept, bound = trim_to_nearest(best, gaps, np.int64(0), size, count, count + count // 8)
                size, limit = np.int64(kept), np.float32(bound)
    return size, limit


@kernel
def _propose(
    queries: Array, scales: Array, index: Array, all_rows: Array, skip: Array, budget: int, cosines: Array,
    taken: Array, best: Array, gaps: Array, found: Array, found_gaps: Array,
) -> int:  # fmt: skip
    indptr, indices, values, _ = queries
    starts, rows, theirs = index
    read, count = 0, found.shape[1]
    for query in range(len(found)):
        first, left = indptr[query + 1], budget
        for entry in range(indptr[query], first):
            prefetch(rows, starts[indices[entry]])
            prefetch(theirs, starts[indices[entry]])
        while first > indptr[query] and starts[indices[first - 1] + 1] - starts[indices[first - 1]] <= left:
            first -= 1
            column, value = indices[first], values[first] * scales[query]
            left -= starts[column + 1] - starts[column]
            for posting in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
                cosines[np.uint32(rows[posting])] += value * theirs[posting]
        read += budget - left
        if skip[query] >= 0:
            cosines[skip[query]] = 0
        size, limit, unseen = np.int64(0), np.float32(1), budget - left
        # The rarest columns hold most of the best rows, and so set a tight limit. Then a pass in vectors over
        # all rows may be quicker than one over the other postings.
        for entry in range(indptr[query + 1] - 1, first - 1, -1):
            if budget - left - unseen > _FIRST_POSTINGS * count and unseen * TILE > len(cosines):
                size, limit = _gather(cosines, len(cosines), all_rows, 0, count, best, gaps, size, limit)
                break
            start, length = starts[indices[entry]], starts[indices[entry] + 1] - starts[indices[entry]]
            for place in range(np.uint64(length)):  # a row that comes again then has nothing
                row = np.uint32(rows[np.uint64(start) + place])
                taken[place], cosines[row] = cosines[row], 0
            size, limit = _gather(taken, length, rows, start, count, best, gaps, size, limit)
            unseen -= length
        if size > count:
            trim_to_nearest(best, gaps, np.int64(0), size, count, count)
        for place in range(count):
            found[query, place] = best[0, place] if place < size else -1
            found_gaps[query, place] = gaps[0, place] if place < size else np.inf
    return read
