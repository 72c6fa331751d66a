"""Nearest neighbours of dense rows under a plain norm: exact when small, else in the nearest cells.

The approximate search first finds the true neighbours of a sample. They set its effort, and afterwards say
what recall it reached.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from tsnekit.graph.plan import Plan, narrow_guide, recall_goal
from tsnekit.graph.records import Neighbors, Spotcheck
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.graph.scan import SQUARES, Tiles, keep_nearest, nearest_in_blocks, squared_distances
from tsnekit.graph.space import Space
from tsnekit.runtime import parallel, progress

SAMPLE = 400
_EXACT_ROWS, _EXACT_WORK = 4000, 3e9  # exact below either: rows, or rows² × columns
_RESOLUTION = 1e-5  # neighbours nearer than this share of a point's length are blurred by float32
_PIECE_WORK = 2e9  # coordinate differences between two chances for Ctrl-C


class DenseSearch:
    def __init__(self, X: Matrix, metric: str, asking: int | None = None) -> None:
        """With `asking`, `neighbors` answers only for that many first rows. The rest can be found."""
        self.space, self._X, self._asking = Space.fit(X, metric), X, asking or len(X)

    @property
    def unit(self) -> float:
        return self.space.unit

    @cached_property
    def points(self) -> np.ndarray:
        """All rows in the space. A search of wide data, which may not fit in memory, does without."""
        return self.space.points(self._X)

    def query(self, X: np.ndarray, k: int, skip: np.ndarray | None = None) -> SparseRows:
        """The exact k nearest fitted rows to each row of X, leaving out row `skip[i]` for row i."""
        tiles, queries = self._tiles, self.space.points(X)

        def search(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            return tiles.nearest(queries[rows], k, self.space.norm, skip=None if skip is None else skip[rows])

        pieces = parallel.pieces(len(queries), np.clip(_PIECE_WORK / self._X.size, 16, 100))
        found, raw = map(np.concatenate, zip(*parallel.each(search, pieces), strict=True))
        return SparseRows.from_table(found, self.space.distances(raw))

    def neighbors(self, k: int, seed: int, exact: bool = False) -> Neighbors:
        n, width = self._X.shape
        if exact or n <= max(_EXACT_ROWS, 20 * k) or n * n * max(width, 32) <= _EXACT_WORK:
            neighbors = self._search(k, Plan.of_all_cells(self.points, k, seed))
        else:
            neighbors = self._approximate(k, seed)
        if not np.can_cast(self._X.dtype, np.float32):
            self._resolve_tight_groups(neighbors.graph, k, seed, exact)
        return neighbors

    @cached_property
    def _tiles(self) -> Tiles:
        return Tiles.pack(self.points, [np.arange(len(self.points))]).in_cache_sized_cells()

    def _some_points(self, rows: slice | np.ndarray) -> np.ndarray:
        return self.space.points(self._X[rows])

    def _approximate(self, k: int, seed: int) -> Neighbors:
        rows = np.sort(
            np.random.default_rng(seed).choice(self._asking, min(SAMPLE, self._asking), replace=False)
        )
        true, raw = nearest_in_blocks(
            self._some_points, self._X.shape, self._some_points(rows), k, self.space.norm, rows
        )
        spotcheck = Spotcheck(rows, SparseRows.from_table(true, self.space.distances(raw)))
        true = np.take_along_axis(true, raw.argsort(axis=1), axis=1)
        guide, candidates = narrow_guide(self._X, self.space, rows, true, seed) or (self.points, k)
        plan = Plan.of_all_cells(guide, candidates, seed)
        plan = replace(plan, probes=min(plan.most_probes, plan.probes_needed(rows, true)))
        while True:
            neighbors = self._search(k, plan)
            recall = recall_of(neighbors.graph, spotcheck)
            if recall >= recall_goal(len(self._X)) or plan.probes >= plan.most_probes:
                return replace(neighbors, recall=recall, spotcheck=spotcheck)
            del neighbors
            plan = replace(plan, probes=min(plan.most_probes, 2 * plan.probes))

    def _search(self, k: int, plan: Plan) -> Neighbors:
        n, norm = self._asking, self.space.norm
        tiles, shortlists = Tiles.pack(plan.guide, plan.cells), plan.shortlists()
        indices, distances = np.empty((n, k), np.int32), np.empty((n, k), np.float32)
        read = self.space.reader(self._X) if plan.candidates > k else None
        asking = [cell[cell < n] for cell in plan.cells]

        def search_from(home: int) -> None:
            rows, cells = asking[home], shortlists[home]
            queries = plan.guide[rows]
            visits = plan.visits(queries, cells)
            found, raw = tiles.nearest(queries, plan.candidates, norm, skip=rows, cells=cells, visits=visits)
            short = np.flatnonzero(np.isinf(raw).any(axis=1))  # its cells held too few points
            if len(short):
                found[short], raw[short] = tiles.nearest(
                    queries[short], plan.candidates, norm, skip=rows[short]
                )
            if read:  # found in a projection, so ranked again in all columns
                found, raw = keep_nearest(found, squared_distances(read, rows, found), k)
            indices[rows], distances[rows] = found, self.space.distances(raw)

        progress.each("Neighbours", search_from, [home for home, rows in enumerate(asking) if len(rows)])
        return Neighbors(SparseRows.from_table(indices, distances), self.unit, order=np.concatenate(asking))

    def _resolve_tight_groups(self, graph: SparseRows, k: int, seed: int, exact: bool) -> None:
        """Search again, about its own centre, each group too far out for float32 to see inside it."""
        n = len(self._X)
        indices, distances = graph.indices.reshape(-1, k), graph.values.reshape(-1, k)

        def check(rows: slice) -> np.ndarray:
            return is_blurred(self.space, self._some_points(rows), distances[rows].max(axis=1))

        pieces = parallel.pieces(len(graph), 2**19 / self._X.shape[1])
        blurred = np.concatenate([*parallel.each(check, pieces), np.zeros(n - len(graph), bool)])
        rows = np.flatnonzero(blurred)
        if not len(rows):
            return
        links = sparse.coo_array(
            (np.ones(len(rows) * k, bool), (np.repeat(rows, k), indices[rows].ravel())), (n, n)
        )
        labels = connected_components(links, directed=False)[1]
        for label in np.unique(labels[rows]):
            group = np.flatnonzero(labels == label)
            if len(group) < n:
                inner, mend = (
                    DenseSearch(self._X[group], self.space.metric).neighbors(k, seed, exact),
                    blurred[group],
                )
                indices[group[mend]] = group[inner.graph.indices.reshape(-1, k)[mend]]
                distances[group[mend]] = inner.graph.values.reshape(-1, k)[mend] * (inner.unit / self.unit)


def is_blurred(space: Space, points: np.ndarray, farthest: np.ndarray) -> np.ndarray:
    """Which points have their farthest neighbour too near for float32 to tell their neighbours apart."""
    blur = _RESOLUTION * np.sqrt(np.einsum("ij,ij->i", points, points))
    return farthest <= (space.distances(blur * blur) if space.norm == SQUARES else blur)


def recall_of(graph: SparseRows, spotcheck: Spotcheck) -> float:
    """By distance rather than by name, so that one of several equally near rows is as good as another."""
    true = np.sort(spotcheck.graph.values.reshape(len(spotcheck.rows), -1), axis=1)[:, :10]
    found = np.sort(graph.values.reshape(len(graph), -1)[spotcheck.rows], axis=1)[:, :10]
    return float((found <= true[:, -1:] * (1 + 1e-5)).mean())
