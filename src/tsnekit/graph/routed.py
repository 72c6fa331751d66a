"""The approximate search of bits and sparse rows.

A projection says in which lists a row should look. What it meets there is measured in all columns.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.graph.approximate import Found, Reaches
from tsnekit.graph.effort import LIST_SIZE
from tsnekit.graph.kmeans import center_scores, centers_of, settled, split_into_lists
from tsnekit.graph.outliers import ANCHOR
from tsnekit.graph.overlap import Rows, Scan
from tsnekit.graph.principal import leading_axes
from tsnekit.graph.scan import SQUARES, Tiles, in_order
from tsnekit.runtime import parallel, progress
from tsnekit.runtime.seeds import some_of

_AXES = 63  # with the length that they leave out, a point is four whole vectors
_TRAINING_ROWS = 4000  # as for the projection of wide dense rows
_AXIS_STEPS = 2**10  # to a length of one: fine enough to choose lists, and sums of them stay exact in float32
_MOST_QUERIES = 8192  # in a piece, whose candidates should stay in the cache
# The cosine assumed between what the projection leaves out of two neighbours. At 0.5, Euclidean documents
# need ten times the probes, while cosines and bits hardly care.
_AGREEMENT = 0.25
_PIECE_WORK = 1.5e9  # cycles between two chances for Ctrl-C


def _pieces(count: int, work: float) -> list[slice]:
    """Of queries that take so many cycles each. The more come together, the more share each list's setup."""
    return parallel.pieces(count, min(np.clip(_PIECE_WORK / work, 100, _MOST_QUERIES), max(count / 16, 200)))


def in_pieces(search: Callable[[slice], Found], count: int, work: float, title: str | None = None) -> Found:
    found, distances = map(
        np.concatenate, zip(*progress.each(title, search, _pieces(count, work)), strict=True)
    )
    return found, distances


def nearest_of_all(
    rows: Rows, scan: Scan, queries: Any, k: int, skip: Any, title: str | None = None
) -> Found:
    skip = np.full(len(queries), -1) if skip is None else skip
    work = len(rows) * rows.work
    return in_pieces(lambda some: scan.everywhere(queries[some], k, skip[some]), len(queries), work, title)


class RoutedLists:
    def __init__(self, rows: Rows, seed: int) -> None:
        self._rows, self._axes = rows, _axes_of(rows[some_of(len(rows), _TRAINING_ROWS, seed)], seed)
        self._points = points = self._projected(rows)
        members = settled(points, split_into_lists(points, LIST_SIZE, seed))
        self.count, self._centers, self._scan = len(members), centers_of(points, members), rows.scan(members)
        self._center_tiles, self.order = Tiles.of(self._centers), np.concatenate(members)
        self.list_of = np.empty(len(rows), np.int32)
        self.list_of[self.order] = np.repeat(np.arange(self.count), [len(some) for some in members])

    def candidates(self, k: int) -> int:
        return k

    def probes_needed(self, rows: np.ndarray, true: np.ndarray, for_graph: bool) -> np.ndarray:
        ranks = center_scores(_asking(self._points[rows]), self._centers).argsort(axis=1).argsort(axis=1)
        return 1 + np.take_along_axis(ranks, self.list_of[true], axis=1)

    def graph(self, k: int, probes: int, asking: int) -> tuple[Found, np.ndarray, Reaches]:
        skip = np.arange(asking)
        found, reaches = self._probe(self._rows, self._points, self.order, k, probes, skip, "Neighbours")
        return found, self.order, reaches

    def anywhere(self, rows: np.ndarray, k: int, probes: int) -> Found:
        """Nothing new: `graph` chose among all lists."""
        return np.empty((len(rows), 0), np.int32), np.empty((len(rows), 0), np.float32)

    def everywhere(self, rows: np.ndarray, k: int) -> Found:
        return in_order(*nearest_of_all(self._rows, self._scan, self._rows[rows], k, rows))

    def query(self, points: Rows, k: int, probes: int, skip: np.ndarray) -> tuple[Found, Reaches]:
        projected = self._projected(points)
        return self._probe(points, projected, self._nearest_lists(projected, 1)[1].argsort(), k, probes, skip)

    def reaches(self) -> Reaches:
        return self._nearest_lists(self._points, ANCHOR)

    def _projected(self, rows: Rows) -> np.ndarray:
        """The last coordinate is the length that the others leave out, where a rare group differs."""
        points = np.empty((len(rows), self._axes.shape[1] + 1), np.float32)

        def project(some: slice) -> None:
            block = rows[some]
            seen = block.leading() @ self._axes / _AXIS_STEPS
            rest = np.sqrt(np.maximum(block.sizes - np.square(seen).sum(axis=1), 0))
            is_relative = rows.divisor[1] > 0
            points[some] = np.c_[seen, rest] / np.sqrt(np.maximum(block.sizes * is_relative, 1))[:, None]

        parallel.each(project, parallel.pieces(len(rows), 2**13 / self._rows.work))
        return points

    def _nearest_centers(self, points: np.ndarray, count: int) -> tuple[np.ndarray, Reaches]:
        """By the scan, since BLAS would round a row by its place in the batch."""
        lists, squared = in_order(
            *self._center_tiles.nearest(_asking(points), min(count, self.count), SQUARES)
        )
        anchor = min(ANCHOR, lists.shape[1]) - 1
        return lists, (np.hypot(np.sqrt(squared[:, anchor]), points[:, -1]), lists[:, anchor])

    def _nearest_lists(self, points: np.ndarray, rank: int) -> Reaches:
        return in_pieces(
            lambda some: self._nearest_centers(points[some], rank)[1], len(points), self._centers.size
        )

    def _probe(
        self, queries: Rows, points: np.ndarray, order: np.ndarray, k: int, probes: int, skip: np.ndarray,
        title: str | None = None,
    ) -> tuple[Found, Reaches]:  # fmt: skip
        """`order` has close queries together, since they share their lists."""
        indices, distances = np.empty((len(order), k), np.int32), np.empty((len(order), k), np.float32)
        reach, anchor = np.empty(len(order), np.float32), np.empty(len(order), np.int32)

        def search(piece: slice) -> None:
            some = order[piece]
            probed, (reach[some], anchor[some]) = self._nearest_centers(points[some], probes)
            # Each row's nearest two lists come first, to set a tight bound early.
            rounds = np.zeros((2, self.count, len(some)), bool)
            rounds[(np.arange(probed.shape[1]) > 1).astype(int), probed, np.arange(len(some))[:, None]] = True
            turn, lists = np.nonzero(rounds.any(axis=2))
            found = self._nearest(queries[some], k, skip[some], lists, rounds[turn, lists])
            indices[some], distances[some] = found
            if len(short := some[np.isinf(found[1]).any(axis=1)]):  # their lists held too few rows
                indices[short], distances[short] = self._scan.everywhere(queries[short], k, skip[short])

        progress.each(title, search, _pieces(len(order), self._work(k, probes)))
        return (indices, distances), (reach, anchor)

    def _work(self, k: int, probes: int) -> float:
        return probes * LIST_SIZE * self._rows.work

    def _nearest(
        self, queries: Any, k: int, skip: np.ndarray, lists: np.ndarray, visits: np.ndarray
    ) -> Found:
        return self._scan.nearest(queries, k, skip, lists, visits)


def _axes_of(rows: Rows, seed: int) -> np.ndarray:
    """In whole steps, so that products with bits are exact, and the same in any batch."""
    directions = sparse.diags_array(np.float32(1 / np.sqrt(np.maximum(rows.sizes, 1e-30)))) @ rows.leading()
    return np.rint(_AXIS_STEPS * leading_axes(directions, _AXES, seed, rounds=1)[0]).astype(np.float32)


def _asking(points: np.ndarray) -> np.ndarray:
    """Lists whose rows have little outside the projection are near to all rows, and so are preferred."""
    return np.c_[points[:, :-1], np.float32(_AGREEMENT) * points[:, -1]]
