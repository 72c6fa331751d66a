"""The loops of the approximate search on the CPU: each point looks in the lists with the nearest centres."""

from functools import cached_property

import numpy as np

from tsnekit.graph.approximate import Found
from tsnekit.graph.effort import LIST_SIZE, NEAREST
from tsnekit.graph.kmeans import center_scores, centers_of, nearest_centers, settled, split_into_lists
from tsnekit.graph.outliers import ANCHOR, merged
from tsnekit.graph.principal import Projection
from tsnekit.graph.rows import Matrix
from tsnekit.graph.scan import SQUARES, Tiles, in_order, keep_nearest, nearest_in_blocks, squared_distances
from tsnekit.graph.space import Space
from tsnekit.runtime import parallel, progress

_SHORTLIST = 4  # a row chooses its lists among this many times as many, the nearest to its own list
_SETTLE_ROWS = 100_000  # from here on, better lists save more than they cost
_QUERIES_PER_PIECE = 256  # enough to share the tiles that they load
_WIDE = 200  # columns, from which a projection saves more than ranking again costs
_PROJECTED_WIDTHS = (64, 96, 128, 192, 256, 384)


class InvertedLists:
    def __init__(self, points: np.ndarray, space: Space, seed: int) -> None:
        members = split_into_lists(points, LIST_SIZE, seed)
        self._members = settled(points, members) if len(points) >= _SETTLE_ROWS else members
        self._points, self._space, self.count = points, space, len(self._members)
        self._centers, self._tiles = centers_of(points, self._members), Tiles.pack(points, self._members)
        self.list_of = np.empty(len(points), np.int32)
        sizes = [len(rows) for rows in self._members]
        self.list_of[np.concatenate(self._members)] = np.repeat(np.arange(self.count), sizes)

    def candidates(self, k: int) -> int:
        return k

    def probes_needed(self, rows: np.ndarray, true: np.ndarray) -> np.ndarray:
        def ranks(points: np.ndarray, wanted: np.ndarray) -> np.ndarray:
            pairs = zip(center_scores(points, self._centers), wanted, strict=True)
            return np.array([np.sort(scores).searchsorted(scores[lists], "right") for scores, lists in pairs])

        def needed_by(some: slice) -> np.ndarray:
            wanted, homes = self.list_of[true[some]], self._centers[self.list_of[rows[some]]]
            return np.maximum(ranks(self._points[rows[some]], wanted), ranks(homes, wanted) / _SHORTLIST)

        return np.concatenate(parallel.each(needed_by, parallel.pieces(len(rows), 2**20 / self.count)))

    def graph(self, k: int, probes: int, asking: int, remote: np.ndarray) -> tuple[Found, np.ndarray]:
        shortlists = nearest_centers(self._centers, _SHORTLIST * probes)
        indices, distances = np.empty((asking, k), np.int32), np.empty((asking, k), np.float32)
        members = [rows[rows < asking] for rows in self._members]

        def search_from(home: int) -> None:
            rows, lists = members[home], shortlists[home]
            queries, visits = self._points[rows], None
            if probes < len(lists):
                scores = self._scores(queries, lists)
                visits = (scores <= np.partition(scores, probes - 1, axis=1)[:, probes - 1, None]).T
            found = self._nearest(queries, self.candidates(k), rows, lists, visits)
            indices[rows], raw = self._best(rows, found, k)
            distances[rows] = self._space.distances(raw)

        progress.each("Neighbours", search_from, [home for home, rows in enumerate(members) if len(rows)])
        if len(remote):  # the lists that are nearest to such a row need not be near its own
            found = self._probe(self._points[remote], self.candidates(k), probes, remote)[0]
            near, raw = self._best(remote, found, k)
            own, more = (indices[remote], distances[remote]), (near, self._space.distances(raw))
            indices[remote], distances[remote] = merged(own, more)
        return (indices, distances), np.concatenate(members)

    def query(
        self, points: np.ndarray, k: int, probes: int, skip: np.ndarray
    ) -> tuple[Found, np.ndarray, np.ndarray]:
        (indices, raw), probed, squared = self._probe(points, k, probes, skip)
        anchor = min(ANCHOR, probes) - 1
        return (indices, self._space.distances(raw)), np.sqrt(squared[:, anchor]), probed[:, anchor]

    def _probe(
        self, points: np.ndarray, k: int, probes: int, skip: np.ndarray
    ) -> tuple[Found, np.ndarray, np.ndarray]:
        """Among the nearest of all lists. Also those lists, and the squared distances to their centres.

        Every product here is the scan's own, since BLAS would round a row by its place in the batch.
        """
        pieces = parallel.pieces(len(points), _QUERIES_PER_PIECE)
        nearest = parallel.each(
            lambda rows: in_order(*self._center_tiles.nearest(points[rows], probes, SQUARES)), pieces
        )
        probed, squared = map(np.concatenate, zip(*nearest, strict=True))
        by_home = probed[:, 0].argsort()  # close rows share their lists, which then come from the cache
        indices, distances = np.empty((len(points), k), np.int32), np.empty((len(points), k), np.float32)

        def search(piece: slice) -> None:
            rows = by_home[piece]
            # Each row's nearest two lists come first, to set a tight bound early.
            rounds = np.zeros((2, self.count, len(rows)), bool)
            rounds[(np.arange(probes) > 1).astype(int), probed[rows], np.arange(len(rows))[:, None]] = True
            turn, lists = np.nonzero(rounds.any(axis=2))
            indices[rows], distances[rows] = self._nearest(
                points[rows], k, skip[rows], lists, rounds[turn, lists]
            )

        parallel.each(search, pieces)
        return (indices, distances), probed, squared

    def reaches(self) -> tuple[np.ndarray, np.ndarray]:
        around, rank = nearest_centers(self._centers, _SHORTLIST * ANCHOR), min(ANCHOR, self.count) - 1
        reach, anchor = np.empty(len(self.list_of), np.float32), np.empty_like(self.list_of)

        def measure(home: int) -> None:
            rows, lists = self._members[home], around[home]
            points = self._points[rows]
            anchor[rows] = lists[self._scores(points, lists).argpartition(rank, axis=1)[:, rank]]
            gaps = points - self._centers[anchor[rows]]
            reach[rows] = np.sqrt(np.vecdot(gaps, gaps))

        parallel.each(measure, range(self.count))
        return reach, anchor

    @cached_property
    def _center_tiles(self) -> Tiles:
        return Tiles.of(self._centers)

    def _scores(self, points: np.ndarray, lists: np.ndarray) -> np.ndarray:
        origin = self._centers[lists[0]]  # products cancel far from the origin
        return center_scores(points - origin, self._centers[lists] - origin)

    def _nearest(
        self, queries: np.ndarray, k: int, skip: np.ndarray, lists: np.ndarray, visits: np.ndarray | None
    ) -> Found:
        norm = self._space.norm
        found, raw = self._tiles.nearest(queries, k, norm, skip=skip, lists=lists, visits=visits)
        if (short := np.isinf(raw).any(axis=1)).any():  # its lists held too few points
            found[short], raw[short] = self._tiles.nearest(queries[short], k, norm, skip=skip[short])
        return found, raw

    def _best(self, rows: np.ndarray, found: Found, k: int) -> Found:
        return found


class ProjectedLists(InvertedLists):
    """Finds candidates in a projection of wide rows, and ranks them again in all columns."""

    def __init__(self, projected: np.ndarray, X: Matrix, space: Space, seed: int, axes: np.ndarray) -> None:
        super().__init__(projected, space, seed)
        self._X, self._axes, self._read = X, axes, space.reader(X)

    def candidates(self, k: int) -> int:
        return _with_spares(k)

    def reaches(self) -> tuple[np.ndarray, np.ndarray]:
        """With what the projection leaves out, since that is where a rare group differs."""
        reach, anchor = super().reaches()
        center = self._space.points(self._X[:: len(reach) // 256 + 1]).mean(axis=0)

        def add_the_rest(rows: slice) -> None:
            whole, seen = self._space.points(self._X[rows]) - center, self._points[rows] - center @ self._axes
            rest = np.maximum(np.vecdot(whole, whole) - np.vecdot(seen, seen), 0)
            reach[rows] = np.hypot(reach[rows], np.sqrt(rest))

        parallel.each(add_the_rest, parallel.pieces(len(reach), 2**17 / len(center)))
        return reach, anchor

    def _best(self, rows: np.ndarray, found: Found, k: int) -> Found:
        return keep_nearest(found[0], squared_distances(self._read, rows, found[0]), k)


def _with_spares(k: int) -> int:
    return k + max(k // 2, 40)


def projected_lists(
    X: Matrix, space: Space, rows: np.ndarray, true: np.ndarray, seed: int
) -> ProjectedLists | None:
    """For wide data, in the narrowest projection whose candidates hold these rows' true neighbours."""
    (n, width), k = X.shape, _with_spares(true.shape[1])
    if width < _WIDE or space.norm != SQUARES:
        return None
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
