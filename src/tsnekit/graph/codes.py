"""A quicker scan for Euclidean distances: in bytes, of which a processor multiplies four times as many.

Each point is rounded as an offset from the centre of its list, and so is each query that visits the list. The
error is then a percent of the list's own radius, at any scale. The search measures again what it finds here.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tsnekit.graph.scan import LAST_OF, places_of, squared_gap
from tsnekit.graph.shortlist import TILE, Buffers, bracket, finish, list_visitors, offer
from tsnekit.runtime import instructions, parallel, simd
from tsnekit.runtime.instructions import PRODUCT_ROWS
from tsnekit.runtime.jit import Array, formula, kernel

LEAST_WIDTH = TILE  # of narrower points, rounding a query takes as long as it saves

# The first rows of a tile. After these come the points' bytes, four coordinates to a word.
_SQUARED, _STEP, _BIAS, _BYTES = range(4)
_ROUGH = 0.25  # of the squared distances. Bytes that err more may have lost near neighbours
_FOUR = (0, 0, 0, 0)  # rows
_POINT_STEPS, _QUERY_STEPS = 63, 127  # to either side of the centre
_QUERY_ZERO = 128  # a query's bytes are unsigned. A tile's bias takes this back out of the products


@dataclass(frozen=True)
class CodeTiles:
    """Like `scan.Tiles`."""

    codes: np.ndarray  # (tiles, _BYTES + words, TILE), of 32 bits each
    rows: np.ndarray
    first: np.ndarray
    centers: np.ndarray  # padded

    @classmethod
    def pack(cls, points: np.ndarray, lists: list[np.ndarray], centers: np.ndarray) -> "CodeTiles":
        (rows, first), centers = places_of(lists), _padded(centers, 0)
        codes = simd.aligned_empty((first[-1], _BYTES + -(-points.shape[1] // 4), TILE))

        def fill(some: slice) -> None:
            row, words = (
                np.zeros((1, centers.shape[1]), np.float32),
                np.empty(centers.shape[1] // 4, np.int32),
            )
            _pack(
                points, rows, first, some.start, some.stop, centers, row, words, codes, codes.view(np.int32)
            )

        parallel.each(fill, parallel.pieces(len(lists), 2**18 * len(lists) / points.size))
        return cls(codes, rows, first, centers)

    def nearest(
        self, queries: np.ndarray, k: int, skip: np.ndarray, lists: np.ndarray, visits: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        count, buffers = len(queries), Buffers.empty(len(queries), k)
        visitors = np.empty(count + PRODUCT_ROWS, np.uint64)
        words = np.empty(PRODUCT_ROWS * self.centers.shape[1] // 4, np.int32)
        _scan(
            _padded(queries, 1), self.centers, self.codes, self.rows, self.first, lists.astype(np.int64),
            visits, k, visitors, words, np.empty((2 * PRODUCT_ROWS + 1, TILE), np.float32), *buffers,
        )  # fmt: skip
        finish(skip.astype(np.int32), k, buffers.found, buffers.distances, buffers.filled)
        return buffers.found[:count, :k], buffers.distances[:count, :k]


def measure_again(
    queries: np.ndarray, points: np.ndarray, found: np.ndarray, squared: np.ndarray, count: int
) -> np.ndarray:
    """Make each query's `count` least distances exact. Returns the queries for which bytes were too rough.

    That is so within a tight group whose list also holds far points, and where places stayed empty.
    """
    is_rough, row = np.empty(len(found), bool), np.full(found.shape[1] + TILE, np.inf, np.float32)
    _measure_again(queries, points, found, squared, count, LAST_OF[points.shape[1] % TILE], row, is_rough)
    return np.flatnonzero(is_rough)


@kernel
def _measure_again(
    queries: Array, points: Array, found: Array, squared: Array, count: int, overlap: Array, row: Array,
    is_rough: Array,
) -> None:  # fmt: skip
    k, width = found.shape[1], points.shape[1]
    for query in range(len(found)):
        farthest = error = np.float32(0)
        for place in range(np.uint64(k)):
            row[place] = squared[query, place]
        bound = bracket(row, 0, k, count, count + count // 4)[1] if count < k else np.float32(np.inf)
        for at in range(0, k, TILE):
            chosen = simd.below(simd.load(row, at, TILE), bound)
            while chosen:
                near, chosen = at + np.int64(simd.lowest_bit(chosen)), chosen & (chosen - 1)
                start = np.int64(found[query, near]) * width
                exact = squared_gap(points, start, np.float32(1), queries, query * width, overlap)
                error, squared[query, near] = max(error, abs(exact - row[near])), exact
                farthest = max(farthest, exact)
        is_rough[query] = error > _ROUGH * farthest or row[k - 1] == np.inf


def _padded(points: np.ndarray, spare_rows: int) -> np.ndarray:
    """With zeros, to whole vectors."""
    count, width = points.shape
    padded = np.zeros((count + spare_rows, width + -width % TILE), np.float32)
    padded[:count, :width] = points
    return padded


@formula
def _round(
    points: Array, row: int, centers: Array, center: int, steps: int, zero: int, words: Array, at: int
) -> tuple[Any, Any, Any]:  # fmt: skip
    """Write an offset as bytes. Returns a step's length, and the sums of the steps and their squares."""
    width = centers.shape[1]
    a, b = row * width, center * width
    largest = total = squares = simd.zeros(1, TILE)
    for axis in range(0, width, TILE):
        largest = simd.greater(
            largest, abs(simd.load(points, a + axis, TILE) - simd.load(centers, b + axis, TILE))
        )
    step = max(simd.maxima(largest)[0], np.float32(1e-18)) * np.float32(1 / steps)
    per_step = np.float32(1) / step
    for axis in range(0, width, TILE):
        offset = simd.load(points, a + axis, TILE) - simd.load(centers, b + axis, TILE)
        whole = instructions.rounded(offset * per_step)
        instructions.store_bytes(words, at + (axis >> 2), whole + zero)
        total, squares = total + whole, squares + whole * whole
    return step, simd.sums(total)[0], simd.sums(squares)[0]


@kernel
def _pack(
    points: Array, rows: Array, first: Array, start: int, stop: int, centers: Array, row: Array, words: Array,
    floats: Array, integers: Array,
) -> None:  # fmt: skip
    for home in range(start, stop):
        for place in range(first[home] * TILE, first[home + 1] * TILE):
            tile, lane, source = place // TILE, place % TILE, np.uint64(max(rows[place], 0))
            for axis in range(np.uint64(points.shape[1])):
                row[0, axis] = points[source, axis]
            step, total, squares = _round(row, 0, centers, home, _POINT_STEPS, 0, words, 0)
            floats[tile, _SQUARED, lane] = squares * step * step if rows[place] >= 0 else np.inf
            floats[tile, _STEP, lane], integers[tile, _BIAS, lane] = step, -_QUERY_ZERO * np.int64(total)
            for word in range(integers.shape[1] - _BYTES):
                integers[tile, _BYTES + word, lane] = words[word]


@kernel
def _scan(
    queries: Array, centers: Array, codes: Array, rows: Array, first: Array, lists: Array, visits: Array,
    k: int, visitors: Array, words: Array, scratch: Array, found: Array, distances: Array, limits: Array,
    filled: Array,
) -> None:  # fmt: skip
    """|q − p|² = |q|² + |p|² − 2 q·p, of the rounded offsets."""
    products, block, own = scratch[:PRODUCT_ROWS], scratch[PRODUCT_ROWS:-1], scratch[-1]
    stride, size = centers.shape[1] // 4, codes.shape[1] * TILE
    for turn in range(len(lists)):
        home, coming = lists[turn], lists[min(turn + 1, len(lists) - 1)]
        present = list_visitors(visits, turn, visitors)
        # The next list comes from memory meanwhile, a share of it with each tile.
        ahead, end = first[coming] * size, first[coming + 1] * size
        share = (end - ahead) // max(-(-present // PRODUCT_ROWS) * (first[home + 1] - first[home]), 1) + 1
        for at in range(0, present, PRODUCT_ROWS):
            for row in range(PRODUCT_ROWS):
                query = np.int64(visitors[at + row])
                step, _, squares = _round(
                    queries, query, centers, home, _QUERY_STEPS, _QUERY_ZERO, words, row * stride
                )
                own[row], own[PRODUCT_ROWS + row] = squares * step * step, np.float32(-2) * step
            for tile in range(first[home], first[home + 1]):
                start, until = tile * size, min(ahead + share, end)
                while ahead < until:
                    instructions.prefetch(codes, ahead)
                    ahead += TILE
                instructions.byte_products(
                    codes, start + _BIAS * TILE, words, stride, codes.shape[1] - _BYTES, products
                )
                theirs, steps = (
                    simd.load(codes, start + _SQUARED * TILE, TILE),
                    simd.load(codes, start + _STEP * TILE, TILE),
                )
                for half in range(PRODUCT_ROWS // 4):
                    ours, factors = (
                        simd.point(own, half, _FOUR),
                        simd.point(own, PRODUCT_ROWS // 4 + half, _FOUR),
                    )
                    dots = simd.load_rows(products, 4 * half * TILE, TILE, _FOUR, TILE)
                    squared = simd.greater(dots * steps * factors + (theirs + ours), 0)
                    offer(
                        squared,
                        rows,
                        tile,
                        visitors,
                        at + 4 * half,
                        k,
                        block,
                        found,
                        distances,
                        limits,
                        filled,
                    )
