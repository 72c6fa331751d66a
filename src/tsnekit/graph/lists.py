"""The loops of the approximate search on the CPU: each point looks in the lists with the nearest centres."""

from functools import cached_property
from typing import Any

import numpy as np

from tsnekit.graph import codes
from tsnekit.graph.approximate import Found, Reaches
from tsnekit.graph.effort import LIST_SIZE, NEAREST
from tsnekit.graph.kmeans import center_scores, centers_of, nearest_centers, settled, split_into_lists
from tsnekit.graph.mutual import SHARE_RETURNED, tell_each_other
from tsnekit.graph.outliers import ANCHOR
from tsnekit.graph.principal import Projection
from tsnekit.graph.rows import Matrix
from tsnekit.graph.scan import SQUARES, Tiles, in_order, keep_nearest, nearest_in_blocks, squared_distances
from tsnekit.graph.shortlist import TILE, bracket
from tsnekit.graph.space import Space
from tsnekit.runtime import parallel, progress, simd
from tsnekit.runtime.jit import Array, formula, kernel

_SHORTLIST = 4  # a row chooses its lists among this many times as many, the nearest to its own list
_SETTLE_ROWS = 15_000  # from here on, better lists save more than they cost
_QUERIES_PER_PIECE = 256  # enough to share the tiles that they load
_MUTUAL_WORK = 3000  # probes × columns, from which letting rows tell each other saves more than it costs
_PROJECTED_WIDTHS = (64, 96, 128, 192, 256, 384)


class InvertedLists:
    def __init__(self, points: np.ndarray, space: Space, seed: int, measured: int | None = None) -> None:
        """With `measured`, the graph has exact distances to only so many, and the rest as bytes give them."""
        members = split_into_lists(points, LIST_SIZE, seed)
        self._members = settled(points, members) if len(points) >= _SETTLE_ROWS else members
        self._points, self._space, self.count = points, space, len(self._members)
        self._centers = centers_of(points, self._members)
        self.list_of = np.empty(len(points), np.int32)
        sizes = [len(rows) for rows in self._members]
        self.list_of[np.concatenate(self._members)] = np.repeat(np.arange(self.count), sizes)
        self._mutual_probes = max(_MUTUAL_WORK // points.shape[1], 8)
        self._codes, self._measured = None, measured
        if space.norm == SQUARES and points.shape[1] >= codes.LEAST_WIDTH:
            self._codes = codes.CodeTiles.pack(points, self._members, self._centers)
        else:
            _ = self._tiles  # now, while all threads can help

    def candidates(self, k: int) -> int:
        return k

    def probes_needed(self, rows: np.ndarray, true: np.ndarray, for_graph: bool) -> np.ndarray:
        def ranks(points: np.ndarray, wanted: np.ndarray) -> np.ndarray:
            rank = np.empty((len(points), self.count), np.int32)
            np.put_along_axis(rank, center_scores(points, self._centers).argsort(axis=1), counting, axis=1)
            return np.take_along_axis(rank, wanted, axis=1)

        def needed_by(some: slice) -> np.ndarray:
            wanted, homes = self.list_of[true[some]], self._centers[self.list_of[rows[some]]]
            needed = np.maximum(ranks(self._points[rows[some]], wanted), ranks(homes, wanted) / _SHORTLIST)
            if (
                true.shape[1] >= 6 * NEAREST
                and for_graph
                and (hard := np.nonzero(needed[:, :NEAREST] > self._mutual_probes))[0].size
            ):
                hard = tuple(
                    axis[np.arange(len(axis)) * SHARE_RETURNED % 1 < SHARE_RETURNED] for axis in hard
                )
                back = ranks(self._points[true[some][hard]], self.list_of[rows[some]][hard[0], None])[:, 0]
                needed[hard] = np.clip(back, self._mutual_probes, needed[hard])
            return needed

        counting, pieces = 1 + np.arange(self.count), parallel.pieces(len(rows), min(2**20 / self.count, 100))
        return np.concatenate(parallel.each(needed_by, pieces))

    def graph(self, k: int, probes: int, asking: int) -> tuple[Found, np.ndarray, Reaches]:
        indices, distances = np.empty((asking, k), np.int32), np.empty((asking, k), np.float32)
        shortlists, reaches = nearest_centers(self._centers, _SHORTLIST * probes), self._no_reaches()

        def search_from(home: int) -> np.ndarray:
            rows, lists = self._members[home], shortlists[home]
            queries = self._points[rows]
            visits = self._choose(rows, queries, lists, probes, reaches)
            if asking < len(self.list_of):
                rows, queries, visits = rows[own := rows < asking], queries[own], visits[:, own]
            if len(rows):
                indices[rows], distances[rows] = self._best(
                    rows, self._nearest(queries, k, rows, lists, visits, self._measured), k
                )
            return rows

        order = np.concatenate(progress.each("Neighbours", search_from, range(self.count)))
        if self._mutual_probes <= probes < self.count and asking == len(self.list_of):
            tell_each_other(indices, distances, order)
        return (indices, distances), order, self._in_full(reaches)

    def anywhere(self, rows: np.ndarray, k: int, probes: int) -> Found:
        return self._probe(self._points[rows], k, probes, rows, rows)[0]

    def everywhere(self, rows: np.ndarray, k: int) -> Found:
        """With spare candidates, for the neighbours that bytes would misplace."""
        lists = np.arange(self.count)

        def search(some: slice) -> Found:
            own, visits = rows[some], np.ones((self.count, some.stop - some.start), bool)
            found = self._nearest(
                self._points[own], min(_with_spares(k), len(self.list_of) - 1), own, lists, visits
            )
            return in_order(*found)

        size = min(len(rows) / 2, max(2e10 / self._points.size, 8))  # some tenths of a second at most
        near, raw = map(
            np.concatenate, zip(*parallel.each(search, parallel.pieces(len(rows), size)), strict=True)
        )
        return near[:, :k].copy(), self._space.distances(raw[:, :k].copy())

    def query(self, points: np.ndarray, k: int, probes: int, skip: np.ndarray) -> tuple[Found, Reaches]:
        return self._probe(points, k, probes, skip, skip)

    def reaches(self) -> Reaches:
        around, reaches = nearest_centers(self._centers, _SHORTLIST * ANCHOR), self._no_reaches()

        def measure(home: int) -> None:
            self._choose(rows := self._members[home], self._points[rows], around[home], ANCHOR, reaches)

        parallel.each(measure, range(self.count))
        return self._in_full(reaches)

    def _no_reaches(self) -> Reaches:
        return np.empty(len(self.list_of), np.float32), np.empty_like(self.list_of)

    def _in_full(self, reaches: Reaches) -> Reaches:
        return reaches

    def _choose(
        self, rows: np.ndarray, points: np.ndarray, lists: np.ndarray, probes: int, reaches: Reaches
    ) -> np.ndarray:
        """For each of the lists, which of one list's rows look in it. Their reaches are noted on the way."""
        centers = self._centers[lists]
        # Products cancel far from the origin.
        offsets, centers = points - centers[0], centers - centers[0]
        visits, squared = np.empty((len(lists), len(rows)), bool), np.empty(len(lists) + TILE, np.float32)
        _choose(
            offsets @ centers.T,
            offsets,
            centers,
            probes,
            rows,
            lists,
            squared,
            squared.copy(),
            visits,
            *reaches,
        )
        return visits

    def _probe(
        self, points: np.ndarray, k: int, probes: int, skip: np.ndarray, rows: np.ndarray
    ) -> tuple[Found, Reaches]:
        """In the nearest of all lists. `rows` are those of the points, if they are indexed ones.

        Every product here is a scan's own, since BLAS would round a row by its place in the batch.
        """
        pieces, centers = parallel.pieces(len(points), _QUERIES_PER_PIECE), self._center_tiles
        nearest = parallel.each(
            lambda some: in_order(*centers.nearest(points[some], probes, SQUARES)), pieces
        )
        probed, squared = map(np.concatenate, zip(*nearest, strict=True))
        by_home = probed[:, 0].argsort()  # close rows share their lists, which then come from the cache
        indices, distances = np.empty((len(points), k), np.int32), np.empty((len(points), k), np.float32)

        def search(piece: slice) -> None:
            some = by_home[piece]
            # Each row's nearest two lists come first, to set a tight bound early.
            rounds = np.zeros((2, self.count, len(some)), bool)
            rounds[(np.arange(probes) > 1).astype(int), probed[some], np.arange(len(some))[:, None]] = True
            turn, lists = np.nonzero(rounds.any(axis=2))
            found = self._nearest(points[some], k, skip[some], lists, rounds[turn, lists])
            indices[some], distances[some] = self._best(rows[some], found, k)

        parallel.each(search, pieces)
        anchor = min(ANCHOR, probes) - 1
        return (indices, distances), (np.sqrt(squared[:, anchor]), probed[:, anchor])

    @cached_property
    def _center_tiles(self) -> Tiles:
        return Tiles.of(self._centers)

    @cached_property
    def _tiles(self) -> Tiles:
        return Tiles.pack(self._points, self._members)

    def _nearest(
        self,
        queries: np.ndarray,
        k: int,
        skip: np.ndarray,
        lists: np.ndarray,
        visits: np.ndarray,
        measured: int | None = None,
    ) -> Found:
        """The candidates for k neighbours, with their raw distances."""
        count = self.candidates(k)
        if self._codes is None:
            found, raw = self._in_floats(queries, count, skip, lists, visits)
        else:
            found, raw = self._codes.nearest(queries, count, skip, lists, np.ascontiguousarray(visits))
            if len(again := codes.measure_again(queries, self._points, found, raw, measured or count)):
                found[again], raw[again] = self._in_floats(
                    queries[again], count, skip[again], lists, visits[:, again]
                )
        return found, raw

    def _in_floats(
        self, queries: np.ndarray, k: int, skip: np.ndarray, lists: np.ndarray, visits: np.ndarray
    ) -> Found:
        norm = self._space.norm
        found, raw = self._tiles.nearest(queries, k, norm, skip=skip, lists=lists, visits=visits)
        if len(short := np.flatnonzero(np.isinf(raw[:, -1]))):  # its lists held too few points
            found[short], raw[short] = self._tiles.nearest(queries[short], k, norm, skip=skip[short])
        return found, raw

    def _best(self, rows: np.ndarray, found: Found, k: int) -> Found:
        return found[0], self._space.distances(found[1])


@kernel
def _choose(
    products: Array, offsets: Array, centers: Array, probes: int, rows: Array, lists: Array, theirs: Array,
    squared: Array, visits: Array, reach: Array, anchor: Array,
) -> None:  # fmt: skip
    count, width = len(centers), centers.shape[1]
    for place in range(count):
        theirs[place] = _squared_length(centers, place, width)
    for place in range(count, len(squared)):
        squared[place] = np.inf
    for i in range(len(rows)):
        own = _squared_length(offsets, i, width)
        for place in range(np.uint64(count)):
            squared[place] = max(own + theirs[place] - np.float32(2) * products[i, place], np.float32(0))
        bound = bracket(squared, 0, count, probes, probes)[1] if probes < count else np.float32(np.inf)
        for place in range(np.uint64(count)):
            visits[place, i] = squared[place] < bound
        low, high, _, _ = bracket(squared, 0, count, min(ANCHOR, count), min(ANCHOR, count))
        best = np.int64(0)
        for at in range(0, count, TILE):
            values = simd.load(squared, at, TILE)
            between = simd.below(values, high) & ~simd.below(values, low)
            best = at + np.int64(simd.lowest_bit(between)) if between else best
        reach[rows[i]], anchor[rows[i]] = np.sqrt(squared[best]), lists[best]


@formula
def _squared_length(points: Array, row: int, width: int) -> Any:
    whole, total = width - width % TILE, simd.zeros(1, TILE)
    for axis in range(0, whole, TILE):
        values = simd.load(points, row * width + axis, TILE)
        total += values * values
    squared = simd.sums(total)[0]
    for axis in range(whole, width):
        squared += points[row, axis] * points[row, axis]
    return squared


class ProjectedLists(InvertedLists):
    """Finds candidates in a projection of wide rows, and ranks them again in all columns."""

    def __init__(self, projected: np.ndarray, X: Matrix, space: Space, seed: int, axes: np.ndarray) -> None:
        super().__init__(projected, space, seed)
        self._X, self._axes, self._read = X, axes, space.reader(X)

    def candidates(self, k: int) -> int:
        return _with_spares(k)

    def _in_full(self, reaches: Reaches) -> Reaches:
        """With what the projection leaves out, since that is where a rare group differs."""
        reach, center = reaches[0], self._space.points(self._X[:: len(self._X) // 256 + 1]).mean(axis=0)

        def add_the_rest(rows: slice) -> None:
            whole, seen = self._space.points(self._X[rows]) - center, self._points[rows] - center @ self._axes
            rest = np.maximum(np.vecdot(whole, whole) - np.vecdot(seen, seen), 0)
            reach[rows] = np.hypot(reach[rows], np.sqrt(rest))

        parallel.each(add_the_rest, parallel.pieces(len(reach), 2**17 / len(center)))
        return reaches

    def _best(self, rows: np.ndarray, found: Found, k: int) -> Found:
        def measure(some: slice) -> np.ndarray:
            return squared_distances(self._space.points(self._X[rows[some]]), self._read, found[0][some])

        # A few rows at a time, since their candidates may have to be copied.
        raw = [measure(some) for some in parallel.pieces(len(rows), 2**23 / (k * self._X.shape[1]))]
        return super()._best(rows, keep_nearest(found[0], np.concatenate(raw), k), k)


def _with_spares(k: int) -> int:
    return k + max(k // 2, 40)


def projected_lists(
    X: Matrix, space: Space, rows: np.ndarray, true: np.ndarray, seed: int
) -> ProjectedLists | None:
    """In the narrowest projection whose candidates hold these rows' true neighbours, if there is one."""
    (n, width), k = X.shape, _with_spares(true.shape[1])
    widths = [narrow for narrow in _PROJECTED_WIDTHS if narrow <= width // 2]
    all_axes = Projection.fit(space.points(X[:: n // 4000 + 1]), widths[-1], seed, rough=width > 1000).axes
    for narrow in widths:
        axes = all_axes[:, :narrow].astype(np.float32)
        points = space.project(X, axes)
        found, _ = nearest_in_blocks(points.__getitem__, points.shape, points[rows], k, SQUARES, rows)
        held = (true[:, :, None] == found[:, None]).any(axis=2)
        # The projection may use up a fifth of the misses that the search is allowed among the nearest.
        if held[:, :NEAREST].mean() >= 0.99 and held.mean() >= 0.9:
            return ProjectedLists(points, X, space, seed, axes)
    return None
