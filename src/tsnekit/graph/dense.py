"""The index of dense rows on the CPU."""

from collections.abc import Iterator

import numpy as np

from tsnekit.graph.approximate import Found, ListIndex, Lists, Scanner
from tsnekit.graph.connected import linked_labels
from tsnekit.graph.lists import InvertedLists, projected_lists
from tsnekit.graph.metric import Metric
from tsnekit.graph.records import Neighbors
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.graph.scan import SQUARES, Tiles, in_order, nearest_in_blocks
from tsnekit.runtime import parallel, progress

# All pairs take less time than lists and their tuning below either: rows, or rows² × columns.
_EXACT_ROWS, _EXACT_WORK = 4000, 3e9
# A projection is tried from so many columns on, where it saves time, or so many entries, to save memory.
_WIDE, _MANY_ENTRIES = 1000, 2**28
_PIECE_WORK = 2e9  # coordinate differences between two chances for Ctrl-C


def is_worth_projecting(rows: int, columns: int) -> bool:
    return columns >= _WIDE or (columns >= 200 and rows * columns >= _MANY_ENTRIES)


class DenseIndex(ListIndex):
    """A group that lies too far out for float32 to see inside it gets an index about its own centre."""

    most_compared = 20_000  # some four times what real data needs
    table = staticmethod(SparseRows.from_table)

    def __init__(
        self, X: Matrix, metric: Metric, seed: int = 0, asking: int | None = None, measured: int | None = None
    ) -> None:
        super().__init__(X, metric, seed, asking)
        self._measured = measured
        self._has_more_digits = not np.can_cast(X.dtype, np.float32)
        self._groups: dict[int, np.ndarray] = {}
        self._inner: dict[tuple[int, int], DenseIndex] = {}

    def knn_graph(self, k: int, exact: bool = False) -> Neighbors:
        neighbors = super().knn_graph(k, exact)
        if len(blurred := self._blurred(self._X, neighbors.graph)):
            groups = self._linked(neighbors.graph, blurred)
            for _, members, rows in self._by_group(groups, blurred, groups[blurred]):
                inner = DenseIndex(self._X[members], self.space.metric, self._seed)
                found = inner.knn_graph(k, exact).graph.take(members.searchsorted(rows))
                self._replace(neighbors.graph, rows, found, members, inner)
        return neighbors

    def query(self, X: Matrix, k: int, skip: np.ndarray | None = None, exact: bool = False) -> SparseRows:
        graph = super().query(X, k, skip, exact)
        if len(blurred := self._blurred(X, graph)) and k < len(self._X):
            if k not in self._groups:
                own = super().knn_graph(k).graph
                self._groups[k] = self._linked(own, self._blurred(self._X, own))
            groups = self._groups[k]
            homes = groups[in_order(*graph.take(blurred).table())[0][:, 0]]
            for group, members, rows in self._by_group(groups, blurred, homes):
                if len(members) > k:
                    if (k, group) not in self._inner:
                        self._inner[k, group] = DenseIndex(self._X[members], self.space.metric, self._seed)
                    inner, own_place = self._inner[k, group], None
                    if skip is not None:
                        own_place = np.where(
                            np.isin(skip[rows], members), members.searchsorted(skip[rows]), -1
                        )
                    self._replace(graph, rows, inner.query(X[rows], k, own_place, exact), members, inner)
        return graph

    def _blurred(self, X: Matrix, graph: SparseRows) -> np.ndarray:
        if not self._has_more_digits:
            return np.empty(0, int)
        distances = graph.table()[1]

        def check(rows: slice) -> np.ndarray:
            return self.space.is_blurred(self.space.points(X[rows]), distances[rows].max(axis=1))

        return np.flatnonzero(
            np.concatenate(parallel.each(check, parallel.pieces(len(graph), 2**19 / X.shape[1])))
        )

    def _linked(self, graph: SparseRows, rows: np.ndarray) -> np.ndarray:
        """A label for each indexed row, shared by those that these rows link to their neighbours."""
        partners = graph.table()[0][rows]
        return linked_labels(np.repeat(rows, partners.shape[1]), partners.ravel(), len(self._X))

    def _by_group(
        self, groups: np.ndarray, rows: np.ndarray, homes: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each group that is home to some of the rows, its members, and those rows."""
        for group in np.unique(homes):
            if len(members := np.flatnonzero(groups == group)) < len(groups):
                yield group, members, rows[homes == group]

    def _replace(
        self, graph: SparseRows, rows: np.ndarray, found: SparseRows, members: np.ndarray, inner: "DenseIndex"
    ) -> None:
        (indices, distances), (near, gaps) = graph.table(), found.table()
        indices[rows], distances[rows] = members[near], gaps * (inner.unit / self.unit)

    def _is_small(self, k: int) -> bool:
        n, width = self._X.shape
        return n <= max(_EXACT_ROWS, 20 * k) or n * n * max(width, 32) <= _EXACT_WORK

    def _scanner(self, points: np.ndarray) -> Scanner:
        tiles, space = Tiles.of(points), self.space
        piece = np.clip(_PIECE_WORK / points.size, 16, 100)

        def scan(queries: np.ndarray, k: int, skip: np.ndarray | None, title: str | None = None) -> Found:
            def search(rows: slice) -> Found:
                return tiles.nearest(queries[rows], k, space.norm, skip=None if skip is None else skip[rows])

            parts = progress.each(title, search, parallel.pieces(len(queries), piece))
            found, raw = map(np.concatenate, zip(*parts, strict=True))
            return found, space.distances(raw)

        return scan

    def _new_lists(self) -> Lists:
        return InvertedLists(self._points, self.space, self._seed, measured=self._measured)

    @property
    def _may_project(self) -> bool:
        return is_worth_projecting(*self._X.shape) and self.space.norm == SQUARES

    def _lists_for_graph(self, rows: np.ndarray, true: np.ndarray) -> Lists:
        projected = (
            projected_lists(self._X, self.space, rows, true, self._seed) if self._may_project else None
        )
        return projected or self._lists

    def _true_neighbors(self, rows: np.ndarray, k: int) -> Found:
        if not self._may_project:
            return super()._true_neighbors(rows, k)
        queries, norm = self._points_of(rows), self.space.norm
        found, raw = in_order(*nearest_in_blocks(self._points_of, self._X.shape, queries, k, norm, rows))
        return found, self.space.distances(raw)
