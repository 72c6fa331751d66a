"""The loops of the neighbour search on the GPU, with one level of k-means lists."""

import math
from collections.abc import Callable
from functools import cached_property

import cupy
import numpy as np

from tsnekit.backends.cuda.affinities import GpuRows
from tsnekit.backends.cuda.launch import gpu_kernel, items
from tsnekit.backends.cuda.scan import Tiles, grouped, rows_of, squared_distances_of
from tsnekit.graph.approximate import Found, ListIndex, Lists, Reaches, Scanner
from tsnekit.graph.effort import LIST_SIZE, most_probes
from tsnekit.graph.metric import Metric
from tsnekit.graph.outliers import ANCHOR
from tsnekit.graph.records import Neighbors
from tsnekit.graph.rows import SparseRows
from tsnekit.graph.space import Space
from tsnekit.runtime import parallel, progress
from tsnekit.runtime.jit import Array

# These follow from counts of operations, and have not been tuned on a GPU.
_EXACT_WORK = 2e10  # rows² × columns
_ROUNDS, _TRAINING_ROWS_PER_LIST = 5, 32
_MOST_COMPARED = 100_000
ENTRIES_PER_BLOCK = 2**26


class GpuIndex(ListIndex):
    """Where float32 cannot see inside a group that lies far out, the search is repeated in float64."""

    most_compared = _MOST_COMPARED
    table = staticmethod(GpuRows.from_table)
    _precision: type = np.float32

    def __init__(self, X: Array, metric: Metric, seed: int = 0) -> None:
        super().__init__(X, metric, seed)
        self._has_more_digits = X.dtype == np.float64 and self._precision == np.float32

    def knn_graph(self, k: int, exact: bool = False) -> Neighbors:
        neighbors = super().knn_graph(k, exact)
        if not len(self._blurred(self._X, neighbors.graph)):
            return neighbors
        del neighbors
        return self._sharper.knn_graph(k, exact)

    def query(self, X: Array, k: int, skip: np.ndarray | None = None, exact: bool = False) -> SparseRows:
        graph = super().query(X, k, skip, exact)
        if len(rows := self._blurred(X, graph)):
            again = self._sharper.query(X[rows], k, None if skip is None else skip[rows], exact)
            for whole, part in zip(graph.table(), again.table(), strict=True):
                whole[rows] = part
        return graph

    def _blurred(self, X: Array, graph: SparseRows) -> np.ndarray:
        if not self._has_more_digits:
            return np.empty(0, int)
        return cupy.flatnonzero(self.space.is_blurred(self._as_points(X), graph.table()[1][:, -1])).get()

    @cached_property
    def _sharper(self) -> "GpuIndex":
        return _Float64Index(self._X, self.space.metric, self._seed)

    def _as_points(self, X: Array) -> Array:
        return self.space.points(X, self._precision)

    def _is_small(self, k: int) -> bool:
        return len(self._X) <= 20 * k or len(self._X) * self._points.size <= _EXACT_WORK

    def _scanner(self, points: Array) -> Scanner:
        tiles, space = Tiles.pack(points), self.space

        def scan(queries: Array, k: int, skip: Array, title: str | None = None) -> Found:
            skip, order = _skipped(skip, len(queries)), cupy.arange(len(queries))
            return _in_blocks(
                lambda rows: tiles.nearest(queries[rows], k, skip[rows]), order, k, queries, space, title
            )

        return scan

    def _new_lists(self) -> Lists:
        return GpuLists(self._points, self.space, self._seed)

    def _exact_graph(self, k: int) -> tuple[Found, Array]:
        return super()._exact_graph(k)[0], cupy.arange(len(self._X), dtype=np.int32)


class _Float64Index(GpuIndex):
    _precision = np.float64


class GpuLists:
    def __init__(self, points: Array, space: Space, seed: int) -> None:
        # Every point meets every centre, so large inputs get long lists.
        n = len(points)
        self.count = count = math.ceil(n / max(LIST_SIZE, math.sqrt(n) / 4))
        some = np.random.default_rng(seed).choice(n, min(n, count * _TRAINING_ROWS_PER_LIST), replace=False)
        training = points[some]
        centers = training[:count].copy()
        for _ in range(_ROUNDS):
            labels = rows_of(Tiles.pack(centers).nearest(training, 1))[:, 0]
            _move_to_means(centers.size, training, *grouped(labels, count), centers)
        self._points, self._space, self._centers = points, space, Tiles.pack(centers)
        blocks = parallel.pieces(n, ENTRIES_PER_BLOCK / max(points.shape[1], ANCHOR))
        near = cupy.concatenate([self._centers.nearest(points[rows], min(ANCHOR, count)) for rows in blocks])
        self._reaches, self._list_of = _reaches(near), rows_of(near[:, 0])
        self.list_of, self._tiles = self._list_of.get(), Tiles.pack(points, self._list_of, count)

    def candidates(self, k: int) -> int:
        return k

    def probes_needed(self, rows: np.ndarray, true: np.ndarray, for_graph: bool) -> np.ndarray:
        most = most_probes(_MOST_COMPARED, len(self.list_of), self.count, true.shape[1])
        ranks, nearest = (
            np.full((len(rows), self.count), most),
            self._centers.nearest(self._points[rows], most),
        )
        np.put_along_axis(ranks, rows_of(nearest).get(), 1 + np.arange(most), 1)
        return np.take_along_axis(ranks, self.list_of[true], axis=1)

    def graph(self, k: int, probes: int, asking: int) -> tuple[Found, Array, Reaches]:
        order = cupy.argsort(self._list_of).astype(np.int32)

        def search(rows: Array) -> Array:
            queries = self._points[rows]
            return self._tiles.nearest_in(rows_of(self._centers.nearest(queries, probes)), queries, k, rows)

        return _in_blocks(search, order, k, self._points, self._space, "Neighbours"), order, self._reaches

    def anywhere(self, rows: np.ndarray, k: int, probes: int) -> Found:
        """Nothing new, since here every row chooses among all lists."""
        return cupy.empty((len(rows), 0), np.int32), cupy.empty((len(rows), 0), np.float32)

    def everywhere(self, rows: np.ndarray, k: int) -> Found:
        return _found(self._tiles.nearest(self._points[rows], k, _skipped(rows, 0)), self._space)

    def query(self, points: Array, k: int, probes: int, skip: Array) -> tuple[Found, Reaches]:
        skip, reaches = _skipped(skip, 0), []

        def search(rows: Array) -> Array:
            near = self._centers.nearest(points[rows], probes)
            reaches.append(_reaches(near))
            return self._tiles.nearest_in(rows_of(near), points[rows], k, skip[rows])

        found = _in_blocks(search, cupy.arange(len(points)), k, points, self._space)
        reach, anchor = map(np.concatenate, zip(*reaches, strict=True))
        return found, (reach, anchor)

    def reaches(self) -> Reaches:
        return self._reaches


def _reaches(centers: Array) -> Reaches:
    anchors = centers[:, min(ANCHOR, centers.shape[1]) - 1]
    return np.sqrt(squared_distances_of(anchors).get()), rows_of(anchors).get()


def _skipped(skip: Array, count: int) -> Array:
    return cupy.full(count, -1, np.int32) if skip is None else cupy.asarray(skip, np.int32)


def _found(candidates: Array, space: Space) -> Found:
    return rows_of(candidates), space.distances(squared_distances_of(candidates))


def _in_blocks(
    search: Callable[[Array], Array],
    order: Array,
    k: int,
    queries: Array,
    space: Space,
    title: str | None = None,
) -> Found:
    """The candidates that `search` gives for some rows at a time, taken in this order."""
    indices, distances = cupy.empty((len(order), k), np.int32), cupy.empty((len(order), k), np.float32)

    def fill(block: slice) -> None:
        indices[order[block]], distances[order[block]] = _found(search(order[block]), space)

    progress.each(title, fill, parallel.pieces(len(order), ENTRIES_PER_BLOCK / max(k, queries.shape[1])))
    return indices, distances


@gpu_kernel
def _move_to_means(count: int, points: Array, order: Array, starts: Array, centers: Array) -> None:
    for item in items(count):
        label, axis = item // points.shape[1], item % points.shape[1]
        total = 0.0
        for member in range(starts[label], starts[label + 1]):
            total += points[order[member], axis]
        if starts[label + 1] > starts[label]:
            centers[label, axis] = total / (starts[label + 1] - starts[label])
