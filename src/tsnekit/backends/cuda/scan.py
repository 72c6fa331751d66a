"""The kernel under the GPU's search: a thread compares its query with a run of tiles, and keeps a heap.

A candidate is one integer, with the bits of its squared distance above its row. Candidates then sort by
distance and never tie, so the nearest k do not depend on the order in which they were met.
"""

from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np

from tsnekit.backends.cuda.launch import gpu_kernel, items
from tsnekit.runtime import parallel
from tsnekit.runtime.jit import Array, formula

_TILE = 8
_EMPTY = int(np.float32(np.inf).view(np.int32)) << 32
_BUSY_THREADS = 2**16
_WORK_PER_LAUNCH = 2**40  # coordinate differences between two chances for Ctrl-C


def rows_of(candidates: Array) -> Array:
    return (candidates & 0xFFFFFFFF).astype(np.int32)


def squared_distances_of(candidates: Array) -> Array:
    return (candidates >> 32).astype(np.int32).view(np.float32)


@dataclass(frozen=True)
class Tiles:
    """Points grouped by list, eight to a tile, one coordinate after another."""

    coordinates: Array  # (tiles, width, 8); infinite in empty places
    rows: Array  # (tiles, 8)
    first: Array  # (lists + 1,): each list's first tile

    @classmethod
    def pack(cls, points: Array, list_of: Array | None = None, lists: int = 1) -> "Tiles":
        n, width = points.shape
        list_of = cupy.zeros(n, np.int32) if list_of is None else list_of
        order, starts = grouped(list_of, lists)
        first = cupy.zeros(lists + 1, np.int64)
        first[1:] = cupy.cumsum((cupy.diff(starts) + _TILE - 1) // _TILE)
        places, count = cupy.arange(n) + (first * _TILE - starts)[list_of[order]], int(first[-1])
        tiles = cls(
            cupy.full((count, width, _TILE), np.inf, points.dtype),
            cupy.zeros((count, _TILE), np.int32),
            first,
        )
        _fill(n, points, order, places, tiles.coordinates, tiles.rows)
        return tiles

    def nearest(self, queries: Array, k: int, skip: Array | None = None) -> Array:
        """Each query's k nearest candidates, nearest first. Query q ignores row `skip[q]`."""
        skip, tiles = cupy.full(len(queries), -1, np.int32) if skip is None else skip, len(self.rows)

        def search(some: slice) -> Array:
            # A few queries would leave most of the GPU idle, so several threads share each one's tiles.
            count = some.stop - some.start
            shares = max(1, min(_BUSY_THREADS // count, tiles * _TILE // (8 * k)))
            threads = cupy.arange(shares * count)
            share, asking = threads // count, threads % count + some.start
            heaps = cupy.full((count * shares, k), _EMPTY, np.int64)
            self._scan(
                queries, asking, skip, tiles * share // shares, tiles * (share + 1) // shares,
                threads % count * shares + share, heaps,
            )  # fmt: skip
            return _sorted(heaps.reshape(count, shares * k))[:, :k]

        pieces = parallel.pieces(len(queries), _WORK_PER_LAUNCH / self.coordinates.size)
        return cupy.concatenate([search(some) for some in pieces])

    def nearest_in(self, lists: Array, queries: Array, k: int, skip: Array) -> Array:
        """The same, where query q looks only in `lists[q]`, unless they hold too few points."""
        heaps = cupy.full((len(queries), k), _EMPTY, np.int64)
        for turn in range(lists.shape[1]):
            # Threads that run together then read the same tiles, which the GPU loads once for them all.
            asking = cupy.argsort(lists[:, turn])
            visited = lists[:, turn][asking]
            self._scan(queries, asking, skip, self.first[visited], self.first[visited + 1], asking, heaps)
        found = _sorted(heaps)
        if len(short := cupy.flatnonzero(found[:, -1] == _EMPTY)):
            found[short] = self.nearest(queries[short], k, skip[short])
        return found

    def _scan(
        self, queries: Array, asking: Array, skip: Array, starts: Array, stops: Array, heap_of: Array,
        heaps: Array,
    ) -> None:  # fmt: skip
        columns = cupy.ascontiguousarray(queries[asking].T)
        _scan(len(asking), columns, skip[asking], starts, stops, self.coordinates, self.rows, heap_of, heaps)


def grouped(labels: Array, count: int) -> tuple[Array, Array]:
    """The rows in order of their label, and where each label starts among them."""
    order = cupy.argsort(labels)
    return order, cupy.searchsorted(labels[order], cupy.arange(count + 1, dtype=labels.dtype))


def _sorted(heaps: Array) -> Array:
    return cupy.sort(heaps, axis=1) if heaps.shape[1] > 1 else heaps


@gpu_kernel
def _fill(count: int, points: Array, order: Array, places: Array, coordinates: Array, rows: Array) -> None:
    for i in items(count):
        tile, lane = places[i] // _TILE, places[i] % _TILE
        rows[tile, lane] = order[i]
        for axis in range(points.shape[1]):
            coordinates[tile, axis, lane] = points[order[i], axis]


@formula
def _squared_gaps(tile: Array, queries: Array, thread: int) -> tuple[Any, ...]:
    """Written out, so that the eight sums stay in registers."""
    a = b = c = d = e = f = g = h = np.float32(0)
    for axis in range(len(tile)):
        x, q = tile[axis], queries[axis, thread]
        a, b, c, d = a + (x[0] - q) ** 2, b + (x[1] - q) ** 2, c + (x[2] - q) ** 2, d + (x[3] - q) ** 2
        e, f, g, h = e + (x[4] - q) ** 2, f + (x[5] - q) ** 2, g + (x[6] - q) ** 2, h + (x[7] - q) ** 2
    return a, b, c, d, e, f, g, h


@formula
def _replace_farthest(heap: Array, candidate: int) -> None:
    place, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap) and heap[child + 1] > heap[child]:
            child += 1
        if heap[child] < candidate:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = candidate


@gpu_kernel
def _scan(
    count: int, queries: Array, skip: Array, starts: Array, stops: Array, tiles: Array, rows: Array,
    heap_of: Array, heaps: Array,
) -> None:  # fmt: skip
    for thread in items(count):
        heap, own = heaps[heap_of[thread]], skip[thread]
        farthest = heap[0]
        for tile in range(starts[thread], stops[thread]):
            squared = _squared_gaps(tiles[tile], queries, thread)
            for lane in range(_TILE):
                candidate = np.int64(np.float32(squared[lane]).view(np.int32)) << 32 | rows[tile, lane]
                if candidate < farthest and rows[tile, lane] != own:
                    _replace_farthest(heap, candidate)
                    farthest = heap[0]
