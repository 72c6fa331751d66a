"""Two near rows need find each other only one way, since each can tell the other."""

import numpy as np

from tsnekit.graph.effort import NEAREST
from tsnekit.graph.shortlist import TILE, bracket
from tsnekit.runtime import parallel
from tsnekit.runtime.jit import Array, kernel

# Of a row's ten nearest, about this share have it among their own 90, in texts and in images.
SHARE_RETURNED = 0.85
_TOLD = 3 * NEAREST // 2  # a row hears only of those who would be among its nearest so many


def tell_each_other(found: np.ndarray, distances: np.ndarray, order: np.ndarray) -> None:
    """Put into each row's table the near rows that have it in theirs. `order` has close rows together."""
    k, bounds = found.shape[1], np.empty(len(found), np.float32)
    pieces = parallel.pieces(len(found), 2**18 / k)
    parallel.each(
        lambda rows: _bounds(
            distances[rows], min(_TOLD, k), np.full(k + TILE, np.inf, np.float32), bounds[rows]
        ),
        pieces,
    )

    def unknown(some: slice) -> np.ndarray:
        news = np.empty((some.stop - some.start) * k, np.int64)
        return news[: _unknown(order[some], found, distances, bounds, news)].copy()

    # All are listed before any is put in, so that the result does not depend on the threads.
    places = np.concatenate(parallel.each(unknown, pieces))
    hearers, tellers, gaps = found.ravel()[places], places // k, distances.ravel()[places]
    parallel.each(
        lambda rows: _put(rows.start, rows.stop, hearers, tellers, gaps, found, distances),
        parallel.pieces(len(found), len(found) / parallel.thread_count()),
    )


@kernel
def _bounds(distances: Array, count: int, row: Array, bounds: Array) -> None:
    for i in range(len(bounds)):
        for place in range(np.uint64(distances.shape[1])):
            row[place] = distances[i, place]
        bounds[i] = bracket(row, 0, distances.shape[1], count, count + 3)[1]


@kernel
def _unknown(rows: Array, found: Array, distances: Array, bounds: Array, news: Array) -> int:
    count, k = 0, found.shape[1]
    for row in rows:
        for place in range(k):
            other = np.uint32(found[row, place])
            if distances[row, place] < bounds[other]:
                is_known = False
                for theirs in range(np.uint64(k)):
                    is_known |= found[other, theirs] == row
                news[count] = np.int64(row) * k + place
                count += not is_known
    return count


@kernel
def _put(
    first: int, last: int, hearers: Array, tellers: Array, gaps: Array, found: Array, distances: Array
) -> None:
    for i in range(len(hearers)):
        row = hearers[i]
        if first <= row < last:
            farthest, most = 0, np.float32(0)
            for place in range(found.shape[1]):
                if distances[row, np.uint64(place)] > most:
                    farthest, most = place, distances[row, np.uint64(place)]
            if gaps[i] < most:
                found[row, farthest], distances[row, farthest] = tellers[i], gaps[i]
