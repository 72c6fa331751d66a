"""Nearest neighbours of dense rows under a plain norm: exact when small, else in the nearest cells.

The approximate search first finds the true neighbours of a sample. They say how many cells must be probed,
and in how few principal components, and afterwards what recall was reached.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from tsnekit.graph.cells import center_scores, split_into_cells
from tsnekit.graph.principal import Projection
from tsnekit.graph.records import Neighbors, Spotcheck
from tsnekit.graph.rows import SparseRows
from tsnekit.graph.scan import SQUARES, Tiles, squared_distances
from tsnekit.graph.space import Space
from tsnekit.runtime import parallel, progress

RECALL = 0.95  # of the ten nearest

_AIM = 0.97  # above RECALL by the sample's error
_AIM_ALL = 0.9  # of all k, which hold the rest of P's mass
_SAMPLE = 400
_CELL = 160
_SHORTLIST = 4  # a point picks its cells among this many times as many, the nearest to its own cell
_EXACT_ROWS, _EXACT_WORK = 4000, 3e9  # exact below either: rows, or rows² × columns
_RESOLUTION = 1e-5  # neighbours nearer than this share of a point's length are blurred by float32
_WIDE = 200
_GUIDE_WIDTHS = (64, 96, 128, 192, 256, 384)
_PIECE_WORK = 2e9  # coordinate differences between two chances for Ctrl-C


@dataclass(frozen=True)
class _Plan:
    guide: np.ndarray  # the points in which candidates are found: all columns, or a projection
    candidates: int  # how many of them are ranked again in all columns
    cells: list[np.ndarray]
    centers: np.ndarray
    probes: int


class DenseSearch:
    def __init__(self, X: np.ndarray, metric: str) -> None:
        self.space = Space.fit(X, metric)
        self.points = self.space.points(X)
        self._X = X

    @property
    def unit(self) -> float:
        return self.space.unit

    def query(self, X: np.ndarray, k: int, skip: np.ndarray | None = None) -> SparseRows:
        """The exact k nearest fitted rows to each row of X, leaving out row `skip[i]` for row i."""
        found, raw = self._exact(self.space.points(X), k, skip)
        return SparseRows.from_table(found, self.space.distances(raw))

    def neighbors(self, k: int, seed: int, exact: bool = False) -> Neighbors:
        neighbors = self._neighbors_in_float32(k, seed, exact)
        self._resolve_tight_groups(neighbors, k, seed, exact)
        return neighbors

    def _resolve_tight_groups(self, neighbors: Neighbors, k: int, seed: int, exact: bool) -> None:
        """Search again, about its own centre, each group that lies too far out for float32 to see inside it."""
        if np.can_cast(self._X.dtype, np.float32):
            return
        n = len(self.points)
        indices, distances = neighbors.graph.indices.reshape(n, k), neighbors.graph.values.reshape(n, k)
        blur = _RESOLUTION * np.sqrt(np.einsum("ij,ij->i", self.points, self.points))
        blur = self.space.distances(blur * blur) if self.space.norm == SQUARES else blur
        suspects = np.flatnonzero(distances[:, 0] <= blur)
        rows = suspects[distances[suspects].max(axis=1, initial=0) <= blur[suspects]]
        if not len(rows):
            return
        links = sparse.coo_array(
            (np.ones(len(rows) * k, bool), (np.repeat(rows, k), indices[rows].ravel())), (n, n)
        )
        labels = connected_components(links, directed=False)[1]
        for label in np.unique(labels[rows]):
            group = np.flatnonzero(labels == label)
            if len(group) < n:
                inner = DenseSearch(self._X[group], self.space.metric).neighbors(k, seed, exact)
                blurred = np.isin(group, rows)
                indices[group[blurred]] = group[inner.graph.indices.reshape(-1, k)[blurred]]
                distances[group[blurred]] = inner.graph.values.reshape(-1, k)[blurred] * (
                    inner.unit / self.unit
                )

    def _neighbors_in_float32(self, k: int, seed: int, exact: bool) -> Neighbors:
        n, width = self.points.shape
        if exact or n <= max(_EXACT_ROWS, 20 * k) or n * n * max(width, 32) <= _EXACT_WORK:
            return self._search(k, self._plan(self.points, k, seed))

        rows = np.sort(np.random.default_rng(seed).choice(n, _SAMPLE, replace=False))
        true, raw = self._exact(self.points[rows], k, rows)
        spotcheck = Spotcheck(rows, SparseRows.from_table(true, self.space.distances(raw)))
        true = np.take_along_axis(true, raw.argsort(axis=1), axis=1)
        plan = self._plan(*self._guide(rows, true, seed), seed)
        # Data without structure would need every cell. The cap keeps the time near linear in n.
        most = min(plan.probes, int(max(20_000 * (n / 1e5) ** 0.25, 30 * k) / n * plan.probes))
        plan = replace(plan, probes=min(most, _probes_needed(plan, rows, true)))
        while True:
            neighbors = self._search(k, plan)
            recall = _recall(neighbors.graph, spotcheck)
            if recall >= RECALL or plan.probes >= most:
                return replace(neighbors, recall=recall, spotcheck=spotcheck)
            del neighbors
            plan = replace(plan, probes=min(most, 2 * plan.probes))

    @cached_property
    def _tiles(self) -> Tiles:
        return Tiles.pack(self.points, [np.arange(len(self.points))])

    def _exact(self, queries: np.ndarray, k: int, skip: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        tiles = self._tiles.in_cache_sized_cells()

        def search(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            return tiles.nearest(queries[rows], k, self.space.norm, skip=None if skip is None else skip[rows])

        size = np.clip(_PIECE_WORK / self.points.size, 16, 100)
        found, raw = zip(*parallel.each(search, parallel.pieces(len(queries), size)), strict=True)
        return np.concatenate(found), np.concatenate(raw)

    def _guide(self, rows: np.ndarray, true: np.ndarray, seed: int) -> tuple[np.ndarray, int]:
        """The narrowest projection whose nearest few hold the sample's true neighbours, and how many that is."""
        (n, width), k = self.points.shape, true.shape[1]
        if width < _WIDE or self.space.norm != SQUARES:
            return self.points, k
        widths = [guide for guide in _GUIDE_WIDTHS if guide <= width // 2]
        axes = Projection.fit(self.points[:: n // 4000 + 1], widths[-1], seed).axes.astype(np.float32)
        blocks, candidates = parallel.pieces(n, 2048), k + max(k // 2, 40)
        for guide_width in widths:
            part = np.ascontiguousarray(axes[:, :guide_width])
            guide = np.concatenate(parallel.each(lambda block, part=part: self.points[block] @ part, blocks))
            tiles = Tiles.pack(guide, [np.arange(n)]).in_cache_sized_cells()
            found = parallel.each(
                lambda some, t=tiles, g=guide: t.nearest(g[some], candidates, SQUARES, skip=some)[0],
                np.array_split(rows, 8),
            )
            held = (true[:, :, None] == np.concatenate(found)[:, None]).any(axis=2)
            if held[:, :10].mean() >= 0.99 and held.mean() >= _AIM_ALL:
                return guide, candidates
        return self.points, k

    def _plan(self, guide: np.ndarray, candidates: int, seed: int) -> _Plan:
        """A plan that probes every cell."""
        cells = split_into_cells(guide, _CELL, seed)
        centers = np.array([guide[cell].mean(axis=0) for cell in cells])
        return _Plan(guide, candidates, cells, centers, len(cells))

    def _search(self, k: int, plan: _Plan) -> Neighbors:
        n = len(self.points)
        tiles = Tiles.pack(plan.guide, plan.cells)
        indices, distances = np.empty((n, k), np.int32), np.empty((n, k), np.float32)

        def search_from(home: int) -> None:
            rows = plan.cells[home]
            queries = plan.guide[rows]
            cells, visits = _visits(plan, home, queries)
            found, raw = tiles.nearest(
                queries, plan.candidates, self.space.norm, skip=rows, cells=cells, visits=visits
            )
            short = np.flatnonzero(np.isinf(raw).any(axis=1))  # its cells held too few points
            if len(short):
                found[short], raw[short] = tiles.nearest(
                    queries[short], plan.candidates, self.space.norm, skip=rows[short]
                )
            if plan.guide is not self.points:
                found, raw = self._rank_again(rows, found, k)
            indices[rows], distances[rows] = found, self.space.distances(raw)

        progress.each("Neighbours", search_from, range(len(plan.cells)))
        return Neighbors(
            SparseRows.from_table(indices, distances), self.unit, order=np.concatenate(plan.cells)
        )

    def _rank_again(self, rows: np.ndarray, candidates: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        raw = squared_distances(self.points, rows, candidates)
        best = raw.argpartition(k - 1, axis=1)[:, :k]
        return np.take_along_axis(candidates, best, axis=1), np.take_along_axis(raw, best, axis=1)


def _visits(plan: _Plan, home: int, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The cells near a home cell, nearest first, and which of its points look in each."""
    offsets = plan.centers - plan.centers[home]
    cells = np.einsum("ij,ij->i", offsets, offsets).argsort()[: _SHORTLIST * plan.probes]
    if plan.probes >= len(cells):
        return cells, None
    scores = center_scores(queries - plan.centers[home], offsets[cells])
    return cells, (scores <= np.partition(scores, plan.probes - 1, axis=1)[:, plan.probes - 1, None]).T


def _probes_needed(plan: _Plan, rows: np.ndarray, true: np.ndarray) -> int:
    """How many cells each point must probe for the sample to meet its true neighbours, nearest first."""
    n, count = len(plan.guide), len(plan.cells)
    cell_of = np.empty(n, np.int32)
    cell_of[np.concatenate(plan.cells)] = np.repeat(np.arange(count), [len(cell) for cell in plan.cells])

    def ranks(points: np.ndarray) -> np.ndarray:
        order = center_scores(points, plan.centers).argsort(axis=1)
        place = np.empty_like(order)
        np.put_along_axis(place, order, np.arange(1, count + 1), axis=1)
        return np.take_along_axis(place, cell_of[true], axis=1)

    from_point, from_home = parallel.each(ranks, [plan.guide[rows], plan.centers[cell_of[rows]]])
    needed = np.maximum(from_point, from_home / _SHORTLIST)
    least = 8 * plan.candidates * count / n
    return int(np.ceil(max(np.quantile(needed[:, :10], _AIM), np.quantile(needed, _AIM_ALL), least, 6)))


def _recall(graph: SparseRows, spotcheck: Spotcheck) -> float:
    """By distance rather than by name, so that one of several equally near rows is as good as another."""
    true = np.sort(spotcheck.graph.values.reshape(len(spotcheck.rows), -1), axis=1)[:, :10]
    found = np.sort(graph.values.reshape(len(graph), -1)[spotcheck.rows], axis=1)[:, :10]
    return float((found <= true[:, -1:] * (1 + 1e-5)).mean())
