"""Keeps the nearest of the candidates that a scan meets.

Each query gathers those under its limit in a buffer. When that is full, bisection finds a lower limit that
keeps enough. It counts in vectors, where a heap would mispredict a branch at every level.
"""

from typing import Any, NamedTuple

import numpy as np

from tsnekit.runtime import instructions, simd
from tsnekit.runtime.jit import Array, formula, kernel

TILE = 16  # points that a scan meets at once: with four queries, they fill one 64-bit mask


def buffer_size(k: int) -> int:
    """Of the candidates that a query gathers between two trimmings, and the tile that may come on top."""
    return (2 * k // TILE + 3) * TILE


class Buffers(NamedTuple):
    """A row for each query, and a spare last one that takes the places of a batch that is not full."""

    found: np.ndarray
    distances: np.ndarray
    limits: np.ndarray
    filled: np.ndarray

    @classmethod
    def empty(cls, count: int, k: int) -> "Buffers":
        shape, limits = (count + 1, buffer_size(k)), np.full(count + 1, np.inf, np.float32)
        limits[-1] = -1
        return cls(
            np.empty(shape, np.int32), np.empty(shape, np.float32), limits, np.zeros(count + 1, np.int64)
        )


@formula
def list_visitors(visits: Array, turn: int, visitors: Array) -> int:
    """The queries that look in this turn's list, followed by the spare row. Returns how many."""
    count, present = visits.shape[1], 0
    for query in range(count):
        visitors[present] = query
        present += visits[turn, query]
    for spare in range(len(visitors) - count):
        visitors[present + spare] = count
    return present


@formula
def offer(
    squared: Any, rows: Array, tile: int, visitors: Array, at: int, k: int, block: Array, found: Array,
    distances: Array, limits: Array, filled: Array,
) -> None:  # fmt: skip
    """Hand four visitors, from `visitors[at]` on, their distances to a tile's rows."""
    first, one = np.uint64(at), np.uint64(1)
    a, b = visitors[first], visitors[first + one]
    c, d = visitors[first + one + one], visitors[first + one + one + one]
    hits = simd.below(squared, (limits[a], limits[b], limits[c], limits[d]))
    if not hits:
        return
    simd.store(block, 0, squared)
    names, capacity = simd.load(rows, tile * TILE, TILE), found.shape[1]
    while hits:
        shift = np.int64(simd.lowest_bit(hits)) & -TILE
        mask, hits = hits >> shift & 0xFFFF, hits & ~(0xFFFF << shift)
        query = visitors[first + np.uint64(shift >> 4)]
        size = filled[query]
        place = np.int64(query) * capacity + size
        instructions.store_chosen(distances, place, simd.load(block, shift, TILE), mask)
        instructions.store_chosen(found, place, names, mask)
        filled[query] = size = size + simd.count_bits(mask)
        if size > capacity - TILE:  # one more than k, since the row to skip may be among them
            filled[query], limits[query] = trim_to_nearest(
                found, distances, np.int64(query), size, k + 1, k + 1 + k // 8
            )


@kernel
def finish(skip: Array, k: int, found: Array, distances: Array, filled: Array) -> None:
    """Leave each query's k nearest in front, without row `skip[query]`. Empty places are infinitely far."""
    for query in range(len(skip)):
        size, own = filled[query], -1
        for place in range(size):
            own = max(own, place if found[query, np.uint64(place)] == skip[query] else -1)
        if own >= 0:
            size -= 1
            found[query, own], distances[query, own] = found[query, size], distances[query, size]
        for empty in range(size, k):
            found[query, empty], distances[query, empty] = 0, np.inf
        if size > k:
            trim_to_nearest(found, distances, query, size, k, k)


@formula
def bracket(values: Array, base: int, size: int, least: int, most: int) -> tuple[Any, Any, int, int]:
    """Two bounds on `values.flat[base : base + size]`, and how many lie under each.

    Fewer than `least` are under the first. Under the second are from `least` to `most`, or more if they are
    tied. The values must not be negative, and infinities must follow them to a whole tile.
    """
    floor, ceiling = simd.zeros(1, TILE) + np.inf, simd.zeros(1, TILE) + simd.load(values, base, TILE)
    for at in range(base, base + size, TILE):
        floor = simd.lesser(floor, simd.load(values, at, TILE))
        ceiling = simd.greater(ceiling, simd.load(values, max(min(at, base + size - TILE), base), TILE))
    # The bits of non-negative floats sort as the floats do, so this takes 31 rounds at worst.
    low = np.int64(np.float32(simd.minima(floor)[0]).view(np.int32))
    high = np.int64(np.float32(simd.maxima(ceiling)[0]).view(np.int32)) + 1
    under_low, under_high = 0, size
    while under_high > most and high - low > 1:
        middle, under = (low + high) >> 1, 0
        bound = np.int32(middle).view(np.float32)
        for at in range(base, base + size, TILE):
            under += simd.count_bits(simd.below(simd.load(values, at, TILE), bound))
        enough = under >= least
        low, under_low = (low, under_low) if enough else (middle, under)
        high, under_high = (middle, under) if enough else (high, under_high)
    return np.int32(low).view(np.float32), np.int32(high).view(np.float32), under_low, under_high


@kernel
def trim_to_nearest(
    found: Array, distances: Array, query: int, size: int, least: int, most: int,
) -> tuple[int, Any]:  # fmt: skip
    """Move between `least` and `most` of a query's nearest to the front; return how many, and their bound.

    Its row must have room for a whole number of tiles.
    """
    base = query * distances.shape[1]
    for empty in range(size, size + -size % TILE):
        distances[query, np.uint64(empty)] = np.inf
    sure, bound, under_sure, under_bound = bracket(distances, base, size, least, most)
    kept, room = base, most - under_sure
    for at in range(base, base + size, TILE):
        values, names = simd.load(distances, at, TILE), simd.load(found, at, TILE)
        mask = simd.below(values, bound)
        if under_bound > most:  # ties at the bound: the first ones stay
            tied = mask & ~simd.below(values, sure)
            while tied and room:
                tied, room = tied & (tied - 1), room - 1
            mask &= ~tied
        instructions.store_chosen(distances, kept, values, mask)
        instructions.store_chosen(found, kept, names, mask)
        kept += simd.count_bits(mask)
    return kept - base, sure if under_bound > most else bound
