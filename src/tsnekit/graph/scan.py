"""The kernel under every dense search: compare queries with tiles of points, and keep the nearest.

Distances are sums over coordinate differences. Unlike |x|² + |y|² − 2x·y they cannot cancel, and one loop
serves three norms.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tsnekit.runtime import parallel, simd
from tsnekit.runtime.jit import Array, formula, kernel

SQUARES, ABSOLUTES, LARGEST = range(3)

# Four queries against sixteen points fill the vector registers of AVX2, and one 64-bit mask.
TILE = 16
_BATCH = 4


@dataclass(frozen=True)
class Tiles:
    """Points grouped by list, sixteen to a tile, one coordinate after another."""

    coordinates: np.ndarray  # (tiles, width, TILE); infinite in empty places
    rows: np.ndarray  # (tiles × TILE,): the row in each place
    first: np.ndarray  # (lists + 1,): each list's first tile

    @classmethod
    def pack(cls, points: np.ndarray, lists: list[np.ndarray]) -> "Tiles":
        first = np.cumsum([0] + [-(-len(members) // TILE) for members in lists])
        rows = np.full(first[-1] * TILE, -1, np.int32)
        for members, tile in zip(lists, first, strict=False):
            rows[tile * TILE : tile * TILE + len(members)] = members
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
        count, capacity = len(queries), buffer_size(k)
        skip = np.full(count, -1) if skip is None else skip
        lists = np.arange(len(self.first) - 1) if lists is None else lists
        visits = np.ones((len(lists), count), bool) if visits is None else visits
        # The spare last row takes the places of a batch that is not full.
        found = np.empty((count + 1, capacity), np.int32)
        distances = simd.aligned_empty((count + 1, capacity))
        limits = np.full(count + 1, np.inf, np.float32)
        limits[-1] = -1
        _scan(
            np.concatenate([queries, queries[:1]]),
            skip.astype(np.int32),
            self.coordinates,
            self.rows,
            self.first[lists],
            self.first[lists + 1],
            np.ascontiguousarray(visits),
            norm,
            k,
            found,
            distances,
            limits,
            np.zeros(count + 1, np.uint64),
            np.empty(count + _BATCH, np.uint64),
            np.empty(_BATCH * TILE, np.float32),
        )
        return found[:count, :k], distances[:count, :k]


def buffer_size(k: int) -> int:
    """Of the candidates that a query gathers between two trimmings."""
    return (2 * k // TILE + 2) * TILE


@formula
def _column(queries: Array, batch: tuple[Any, ...], axis: int) -> Any:
    return queries[batch[0], axis], queries[batch[1], axis], queries[batch[2], axis], queries[batch[3], axis]


@kernel
def _scan(
    queries: Array, skip: Array, tiles: Array, rows: Array, starts: Array, stops: Array, visits: Array,
    norm: int, k: int, found: Array, distances: Array, limits: Array, filled: Array, visitors: Array,
    block: Array,
) -> None:  # fmt: skip
    count, width, capacity = len(skip), queries.shape[1], found.shape[1]
    for turn in range(len(starts)):
        present = 0
        for query in range(count):
            visitors[present] = query
            present += visits[turn, query]
        for spare in range(_BATCH):
            visitors[present + spare] = count
        for at in range(0, present, _BATCH):
            batch = visitors[at], visitors[at + 1], visitors[at + 2], visitors[at + 3]
            for tile in range(starts[turn], stops[turn]):
                total, place, axis = simd.zeros(_BATCH, TILE), tile * width * TILE, np.uint64(0)
                # A stride that the compiler cannot see stops it unrolling these loops, which spills the sums.
                stop, stride = place + width * TILE, tiles.shape[2]
                while norm == SQUARES and place < stop:
                    total = simd.add_squared_gaps(
                        total, simd.load(tiles, place, TILE), _column(queries, batch, axis)
                    )
                    place, axis = place + stride, axis + np.uint64(1)
                while norm == ABSOLUTES and place < stop:
                    gap = simd.load(tiles, place, TILE) - _column(queries, batch, axis)
                    total, place, axis = total + abs(gap), place + stride, axis + np.uint64(1)
                while place < stop:
                    gap = simd.load(tiles, place, TILE) - _column(queries, batch, axis)
                    total, place, axis = simd.greater(total, abs(gap)), place + stride, axis + np.uint64(1)
                hits = simd.below(
                    total, (limits[batch[0]], limits[batch[1]], limits[batch[2]], limits[batch[3]])
                )
                simd.store(block, 0, total)
                while hits:
                    bit = simd.lowest_bit(hits)
                    hits &= hits - 1
                    hit = visitors[np.uint64(at) + bit // np.uint64(TILE)]
                    row, slot = rows[np.uint64(tile * TILE) + bit % np.uint64(TILE)], filled[hit]
                    found[hit, slot], distances[hit, slot] = row, block[bit]
                    filled[hit] = slot = slot + np.uint64(row != skip[hit])
                    if slot == np.uint64(capacity):
                        filled[hit], limits[hit] = trim_to_nearest(
                            found, distances, np.int64(hit), capacity, k, k + k // 8
                        )
    for query in range(count):
        size = np.int64(filled[query])
        for empty in range(size, capacity):
            distances[query, empty] = np.inf
        if size > k:
            trim_to_nearest(found, distances, query, size, k, k)


@kernel
def trim_to_nearest(
    found: Array, distances: Array, query: int, size: int, least: int, most: int,
) -> tuple[Any, Any]:  # fmt: skip
    """Move between `least` and `most` of a query's nearest to the front; return how many, and their bound.

    Bisection for the bound counts in vectors, where a heap would mispredict a branch at every level.
    """
    base = query * distances.shape[1]
    smallest = simd.load(distances, base, TILE)
    largest = simd.zeros(1, TILE) + distances[query, size - 1]
    for at in range(base, base + size - TILE + 1, TILE):
        values = simd.load(distances, at, TILE)
        smallest, largest = simd.lesser(smallest, values), simd.greater(largest, values)
    floor, ceiling = simd.minima(smallest)[0], simd.maxima(largest)[0]
    for place in range(size - size % TILE, size):
        floor, ceiling = min(floor, distances[query, place]), max(ceiling, distances[query, place])

    # The bits of non-negative floats sort as the floats do, so this takes 31 rounds at worst.
    low, high = np.int64(np.float32(floor).view(np.int32)), np.float32(ceiling).view(np.int32) + 1
    under_low, under_high = 0, size
    while under_high > most and high - low > 1:
        middle, under = (low + high) >> 1, 0
        bound = np.int32(middle).view(np.float32)
        for at in range(base, base + size, TILE):
            under += simd.count_bits(simd.below(simd.load(distances, at, TILE), bound))
        enough = under >= least
        low, under_low = (low, under_low) if enough else (middle, under)
        high, under_high = (middle, under) if enough else (high, under_high)

    sure, bound = np.int32(low).view(np.float32), np.int32(high).view(np.float32)
    kept, room, owner = np.uint64(0), most - under_low, np.uint64(query)
    for place in range(size):
        distance = distances[owner, np.uint64(place)]
        found[owner, kept], distances[owner, kept] = found[owner, np.uint64(place)], distance
        if under_high > most:  # ties at the bound: the first ones stay
            tied = (distance >= sure) & (distance < bound) & (room > 0)
            room -= tied
            kept += np.uint64((distance < sure) | tied)
        else:
            kept += np.uint64(distance < bound)
    return kept, sure if under_high > most else bound


def in_order(found: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row of both tables, nearest first."""
    # The bits of non-negative floats sort as the floats do, and one sort of integers is far quicker than
    # argsort and two gathers.
    keys = distances.astype(np.float32, copy=False).view(np.int32).astype(np.int64)
    keys <<= 32
    keys |= found.astype(np.int32, copy=False).view(np.uint32)
    keys.sort(axis=1)
    return keys.astype(np.int32), (keys >> 32).astype(np.int32).view(np.float32)


def keep_nearest(found: np.ndarray, raw: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    best = raw.argpartition(k - 1, axis=1)[:, :k]
    return np.take_along_axis(found, best, axis=1), np.take_along_axis(raw, best, axis=1)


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


# For some rows: an array that holds them, their places in it, and a factor that makes each a point.
Reader = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


def squared_distances(read: Reader, rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """From each of `rows` to each of its candidates. Points must have at least TILE columns."""
    # In order of candidate, each wide row is read once and serves all who ask for it.
    keys = np.sort(candidates.ravel().astype(np.int64) << 32 | np.arange(candidates.size))
    others, places = keys >> 32, keys & 0xFFFFFFFF
    starts = np.r_[np.flatnonzero(np.diff(others, prepend=-1)), len(keys)]
    own, queries, out = read(rows), places // candidates.shape[1], np.empty(candidates.size, np.float32)
    width = own[0].shape[1]
    overlap = np.float32(np.arange(TILE) >= TILE - width % TILE)
    for some in parallel.pieces(len(starts) - 1, 2**18 / width):
        bounds = starts[some.start : some.stop + 1]
        _squared_distances(*read(others[bounds[:-1]]), bounds, *own, queries, places, overlap, out)
    return out.reshape(candidates.shape)


@kernel
def _squared_distances(
    points: Array, slots: Array, factors: Array, bounds: Array, own_points: Array, own_slots: Array,
    own_factors: Array, queries: Array, places: Array, overlap: Array, out: Array,
) -> None:  # fmt: skip
    width = points.shape[1]
    for other in range(len(slots)):
        for pair in range(bounds[other], bounds[other + 1]):
            a, b = slots[other] * width, own_slots[queries[pair]] * width
            # Both points over the second one's factor, so that a gap is a single multiply-add.
            factor = own_factors[queries[pair]]
            ratio = factors[other] / factor
            # The last, partial vector comes first, read so that it ends with the row.
            gap = ratio * simd.load(points, a + width - TILE, TILE) - simd.load(
                own_points, b + width - TILE, TILE
            )
            total = gap * gap * simd.load(overlap, 0, TILE)
            for axis in range(0, width - TILE + 1, TILE):
                gap = ratio * simd.load(points, a + axis, TILE) - simd.load(own_points, b + axis, TILE)
                total += gap * gap
            out[places[pair]] = simd.sums(total)[0] * factor * factor
