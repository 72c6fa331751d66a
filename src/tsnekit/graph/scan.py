"""The kernel under every dense search: compare queries with tiles of points, and keep the nearest.

Distances are sums over coordinate differences. Unlike |x|² + |y|² − 2x·y they cannot cancel, and one loop
serves three norms.
"""

from dataclasses import dataclass, replace

import numpy as np

from tsnekit.runtime import lanes, parallel
from tsnekit.runtime.jit import formula, kernel

SQUARES, ABSOLUTES, LARGEST = range(3)

# Four queries against sixteen points fill the vector registers of AVX2, and one 64-bit mask.
TILE = 16
_BATCH = 4


@dataclass(frozen=True)
class Tiles:
    """Points grouped by cell, sixteen to a tile, one coordinate after another."""

    coordinates: np.ndarray  # (tiles, width, TILE); infinite in empty places
    rows: np.ndarray  # (tiles × TILE,): the row in each place
    first: np.ndarray  # (cells + 1,): each cell's first tile

    @classmethod
    def pack(cls, points: np.ndarray, cells: list[np.ndarray]) -> "Tiles":
        first = np.cumsum([0] + [-(-len(cell) // TILE) for cell in cells])
        rows = np.full(first[-1] * TILE, -1, np.int32)
        for cell, tile in zip(cells, first, strict=False):
            rows[tile * TILE : tile * TILE + len(cell)] = cell
        by_tile = rows.reshape(-1, TILE)
        coordinates = np.empty((len(by_tile), points.shape[1], TILE), np.float32)

        def fill(tiles: slice) -> None:
            block = points[by_tile[tiles]]
            block[by_tile[tiles] < 0] = np.inf
            coordinates[tiles] = block.transpose(0, 2, 1)

        parallel.each(fill, parallel.pieces(len(by_tile), 2**13 / points.shape[1]))
        return cls(coordinates, rows, first)

    def in_cache_sized_cells(self) -> "Tiles":
        """The same tiles, cut so that a whole piece of queries meets each part while it is in the cache."""
        count, width, _ = self.coordinates.shape
        return replace(self, first=np.r_[np.arange(0, count, max(1, 256 // width)), count])

    def nearest(
        self,
        queries: np.ndarray,
        k: int,
        norm: int,
        *,
        skip: np.ndarray | None = None,
        cells: np.ndarray | None = None,
        visits: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each query's k nearest rows and their raw distances, in no order.

        Query q ignores row `skip[q]`, and looks in `cells[c]` if `visits[c, q]`; by default, everywhere.
        Near cells should come first. Places that stay empty hold the distance infinity.
        """
        count, capacity = len(queries), (2 * k // TILE + 2) * TILE
        skip = np.full(count, -1) if skip is None else skip
        cells = np.arange(len(self.first) - 1) if cells is None else cells
        visits = np.ones((len(cells), count), bool) if visits is None else visits
        # The spare last row takes the places of a batch that is not full.
        found = np.empty((count + 1, capacity), np.int32)
        distances = np.empty((count + 1, capacity), np.float32)
        limits = np.full(count + 1, np.inf, np.float32)
        limits[-1] = -1
        _scan(
            np.concatenate([queries, queries[:1]]),
            skip.astype(np.int32),
            self.coordinates,
            self.rows,
            self.first[cells],
            self.first[cells + 1],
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


@formula
def _column(queries, batch, axis):
    return queries[batch[0], axis], queries[batch[1], axis], queries[batch[2], axis], queries[batch[3], axis]


@kernel
def _scan(
    queries,
    skip,
    tiles,
    rows,
    starts,
    stops,
    visits,
    norm,
    k,
    found,
    distances,
    limits,
    filled,
    visitors,
    block,
):
    count, width, capacity = len(skip), queries.shape[1], found.shape[1]
    for cell in range(len(starts)):
        present = 0
        for query in range(count):
            visitors[present] = query
            present += visits[cell, query]
        for spare in range(_BATCH):
            visitors[present + spare] = count
        for at in range(0, present, _BATCH):
            batch = visitors[at], visitors[at + 1], visitors[at + 2], visitors[at + 3]
            for tile in range(starts[cell], stops[cell]):
                total, base = lanes.zeros(_BATCH, TILE), tile * width * TILE
                if norm == SQUARES:
                    for axis in range(width):
                        gap = lanes.load(tiles, base + axis * TILE, TILE) - _column(queries, batch, axis)
                        total += gap * gap
                else:
                    for axis in range(width):
                        gap = abs(lanes.load(tiles, base + axis * TILE, TILE) - _column(queries, batch, axis))
                        total = total + gap if norm == ABSOLUTES else lanes.greater(total, gap)
                hits = lanes.below(
                    total, (limits[batch[0]], limits[batch[1]], limits[batch[2]], limits[batch[3]])
                )
                lanes.store(block, 0, total)
                while hits:
                    bit = lanes.lowest_bit(hits)
                    hits &= hits - 1
                    hit = visitors[np.uint64(at) + bit // np.uint64(TILE)]
                    row, place = rows[np.uint64(tile * TILE) + bit % np.uint64(TILE)], filled[hit]
                    found[hit, place], distances[hit, place] = row, block[bit]
                    filled[hit] = place = place + np.uint64(row != skip[hit])
                    if place == np.uint64(capacity):
                        filled[hit], limits[hit] = _keep_nearest(
                            found, distances, np.int64(hit), capacity, k, k + k // 8
                        )
    for query in range(count):
        size = np.int64(filled[query])
        for empty in range(size, capacity):
            distances[query, empty] = np.inf
        if size > k:
            _keep_nearest(found, distances, query, size, k, k)


@kernel
def _keep_nearest(found, distances, query, size, least, most):
    """Move between `least` and `most` of a query's nearest to the front; return how many, and their bound.

    Bisection for the bound counts in vectors, where a heap would mispredict a branch at every level.
    """
    base = query * distances.shape[1]
    smallest = lanes.load(distances, base, TILE)
    largest = lanes.zeros(1, TILE) + distances[query, size - 1]
    for at in range(base, base + size - TILE + 1, TILE):
        values = lanes.load(distances, at, TILE)
        smallest, largest = lanes.lesser(smallest, values), lanes.greater(largest, values)
    floor, ceiling = lanes.minima(smallest)[0], lanes.maxima(largest)[0]
    for place in range(size - size % TILE, size):
        floor, ceiling = min(floor, distances[query, place]), max(ceiling, distances[query, place])

    # The bits of non-negative floats sort as the floats do, so this takes 31 rounds at worst.
    low, high = np.int64(np.float32(floor).view(np.int32)), np.float32(ceiling).view(np.int32) + 1
    under_low, under_high = 0, size
    while under_high > most and high - low > 1:
        middle, under = (low + high) >> 1, 0
        bound = np.int32(middle).view(np.float32)
        for at in range(base, base + size, TILE):
            under += lanes.count_bits(lanes.below(lanes.load(distances, at, TILE), bound))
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


@kernel
def squared_distances(points, queries, candidates, order, out):
    """`out[q, c]` = |points[queries[q]] − points[candidates[q, c]]|², in the given order of flat places."""
    width, step = points.shape[1], 32
    for place in order:
        q, c = divmod(place, candidates.shape[1])
        i, j, total = np.int64(queries[q]), np.int64(candidates[q, c]), lanes.zeros(1, step)
        for axis in range(0, width - step + 1, step):
            gap = lanes.load(points, i * width + axis, step) - lanes.load(points, j * width + axis, step)
            total += gap * gap
        squared = lanes.sums(total)[0]
        for axis in range(width - width % step, width):
            squared += (points[i, axis] - points[j, axis]) ** 2
        out[q, c] = squared
