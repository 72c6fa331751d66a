"""The kernel under every dense search: compare queries with tiles of points, and keep the nearest.

Distances are sums over coordinate differences. Unlike |x|² + |y|² − 2x·y they cannot cancel, and one loop
serves three norms.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tsnekit.graph.shortlist import TILE, Buffers, finish, list_visitors, offer
from tsnekit.runtime import parallel, simd
from tsnekit.runtime.jit import Array, formula, kernel

SQUARES, ABSOLUTES, LARGEST = range(3)

_BATCH = 4  # queries; against a tile, they fill the vector registers of AVX2


def places_of(lists: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The row in each place of the lists' tiles, or −1, and each list's first tile."""
    sizes = np.array([len(members) for members in lists])
    first = np.r_[0, np.cumsum(-(-sizes // TILE))]
    rows = np.full(first[-1] * TILE, -1, np.int32)
    shifts = first[:-1] * TILE - (np.cumsum(sizes) - sizes)
    rows[np.arange(sizes.sum()) + np.repeat(shifts, sizes)] = np.concatenate(lists)
    return rows, first


@dataclass(frozen=True)
class Tiles:
    """Points grouped by list, sixteen to a tile, one coordinate after another."""

    coordinates: np.ndarray  # (tiles, width, TILE); infinite in empty places
    rows: np.ndarray  # (tiles × TILE,): the row in each place
    first: np.ndarray  # (lists + 1,): each list's first tile

    @classmethod
    def pack(cls, points: np.ndarray, lists: list[np.ndarray]) -> "Tiles":
        rows, first = places_of(lists)
        by_tile = rows.reshape(-1, TILE)
        coordinates = simd.aligned_empty((len(by_tile), points.shape[1], TILE))

        def fill(tiles: slice) -> None:
            block = points[by_tile[tiles]]
            block[by_tile[tiles] < 0] = np.inf
            coordinates[tiles] = block.transpose(0, 2, 1)

        parallel.each(fill, parallel.pieces(len(by_tile), 2**14 / points.shape[1]))
        return cls(coordinates, rows, first)

    @classmethod
    def of(cls, points: np.ndarray) -> "Tiles":
        """In lists so short that a whole piece of queries meets each while it is in the cache."""
        tiles = cls.pack(points, [np.arange(len(points))])
        count, width, _ = tiles.coordinates.shape
        return replace(tiles, first=np.r_[np.arange(0, count, max(1, 256 // width)), count])

    def nearest(
        self,
        queries: np.ndarray,
        k: int,
        norm: int,
        *,
        skip: np.ndarray | None = None,
        lists: np.ndarray | None = None,
        visits: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each query's k nearest rows and their raw distances, in no order.

        Query q ignores row `skip[q]`, and looks in `lists[c]` if `visits[c, q]`; by default, everywhere.
        Near lists should come first. Places that stay empty hold the distance infinity.
        """
        count, buffers = len(queries), Buffers.empty(len(queries), k)
        skip = np.full(count, -1) if skip is None else skip
        lists = np.arange(len(self.first) - 1) if lists is None else lists
        visits = np.ones((len(lists), count), bool) if visits is None else visits
        _scan(
            np.concatenate([queries, queries[:1]]), self.coordinates, self.rows, self.first[lists],
            self.first[lists + 1], np.ascontiguousarray(visits), norm, k, np.empty(count + _BATCH, np.uint64),
            np.empty(_BATCH * TILE, np.float32), *buffers,
        )  # fmt: skip
        finish(skip.astype(np.int32), k, buffers.found, buffers.distances, buffers.filled)
        return buffers.found[:count, :k], buffers.distances[:count, :k]


@formula
def column_of(queries: Array, batch: tuple[Any, ...], axis: int) -> Any:
    return queries[batch[0], axis], queries[batch[1], axis], queries[batch[2], axis], queries[batch[3], axis]


@kernel
def _scan(
    queries: Array, tiles: Array, rows: Array, starts: Array, stops: Array, visits: Array, norm: int, k: int,
    visitors: Array, block: Array, found: Array, distances: Array, limits: Array, filled: Array,
) -> None:  # fmt: skip
    width = queries.shape[1]
    for turn in range(len(starts)):
        for at in range(0, list_visitors(visits, turn, visitors), _BATCH):
            batch = visitors[at], visitors[at + 1], visitors[at + 2], visitors[at + 3]
            for tile in range(starts[turn], stops[turn]):
                total, place, axis = simd.zeros(_BATCH, TILE), tile * width * TILE, np.uint64(0)
                # A stride that the compiler cannot see stops it unrolling these loops, which spills the sums.
                stop, stride = place + width * TILE, tiles.shape[2]
                while norm == SQUARES and place < stop:
                    total = simd.add_squared_gaps(
                        total, simd.load(tiles, place, TILE), column_of(queries, batch, axis)
                    )
                    place, axis = place + stride, axis + np.uint64(1)
                while norm == ABSOLUTES and place < stop:
                    gap = simd.load(tiles, place, TILE) - column_of(queries, batch, axis)
                    total, place, axis = total + abs(gap), place + stride, axis + np.uint64(1)
                while place < stop:
                    gap = simd.load(tiles, place, TILE) - column_of(queries, batch, axis)
                    total, place, axis = simd.greater(total, abs(gap)), place + stride, axis + np.uint64(1)
                offer(total, rows, tile, visitors, at, k, block, found, distances, limits, filled)


def in_order(found: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row of both tables, nearest first."""
    # The bits of non-negative floats sort as the floats do, and one sort of integers is far quicker than
    # argsort and two gathers.
    keys = distances.astype(np.float32, copy=False).view(np.int32).astype(np.int64)
    keys <<= 32
    keys |= found.astype(np.int32, copy=False).view(np.uint32)
    keys.sort(axis=1)
    return keys.astype(np.int32), (keys >> 32).astype(np.int32).view(np.float32)


def keep_nearest(found: np.ndarray, distances: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The k least of each row, in no order."""
    count, size = found.shape
    names, values = (np.empty((count, size + -size % TILE), dtype) for dtype in (np.int32, np.float32))
    names[:, :size], values[:, :size] = found, distances
    finish(np.full(count, -1, np.int32), k, names, values, np.full(count, size))
    return names[:, :k], values[:, :k]


def nearest_in_blocks(
    points_of: Callable[[slice], np.ndarray],
    shape: tuple[int, ...],
    queries: np.ndarray,
    k: int,
    norm: int,
    skip: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`Tiles.nearest` for a few queries among points that are read a block at a time."""

    def search(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        tiles = Tiles.of(points_of(rows))
        found, raw = tiles.nearest(queries, k, norm, skip=skip - rows.start)
        return found + rows.start, raw

    blocks = parallel.pieces(shape[0], min(2**21 / shape[1], shape[0] / 2 + 1))
    best: list[tuple[np.ndarray, np.ndarray]] = []
    for some in parallel.pieces(len(blocks), 16):
        found, raw = map(np.hstack, zip(*best, *parallel.each(search, blocks[some]), strict=True))
        best = [keep_nearest(found, raw, k)]
    return best[0]


# For some rows: an array that holds them, their places, and the factor that makes each place a point.
Reader = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


def squared_distances(queries: np.ndarray, read: Reader, candidates: np.ndarray) -> np.ndarray:
    """From each query to each of its candidates. Points must have at least TILE columns.

    A query may have more than the array that is read, if the points are zero there.
    """
    out = np.empty(candidates.shape, np.float32)
    points, places, factors = read(np.ascontiguousarray(candidates))
    _squared_distances(queries, points, places, factors, LAST_OF[points.shape[1] % TILE], out)
    return out


LAST_OF = np.tri(TILE, k=-1, dtype=np.float32)[:, ::-1].copy()  # row i has ones in its last i places


@kernel
def _squared_distances(
    queries: Array, points: Array, places: Array, factors: Array, overlap: Array, out: Array
) -> None:  # fmt: skip
    for query in range(len(places)):
        for pair in range(places.shape[1]):
            place = np.uint32(places[query, pair])
            a, b = np.int64(place) * points.shape[1], query * queries.shape[1]
            out[query, pair] = squared_gap(points, a, factors[place], queries, b, overlap)


@formula
def squared_gap(points: Array, a: int, factor: Any, queries: Array, b: int, overlap: Array) -> Any:
    """Between `factor` times the point at `points.flat[a]`, and the one at `queries.flat[b]`."""
    last = points.shape[1] - TILE
    # The last, partial vector comes first, read so that it ends with the row.
    gap = factor * simd.load(points, a + last, TILE) - simd.load(queries, b + last, TILE)
    total, other = gap * gap * simd.load(overlap, 0, TILE), simd.zeros(1, TILE)
    for axis in range(0, last + 1, TILE):
        gap = factor * simd.load(points, a + axis, TILE) - simd.load(queries, b + axis, TILE)
        total, other = other + gap * gap, total  # two sums in turn, so that neither waits
    return simd.sums(total + other)[0]
