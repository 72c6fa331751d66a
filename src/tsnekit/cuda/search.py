"""Nearest neighbours on the card: exact when that is quick, else in the nearest k-means cells."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cupy
import numpy as np

from tsnekit.cuda.affinities import CardRows
from tsnekit.cuda.launch import card_kernel, items
from tsnekit.cuda.scan import Tiles, grouped, rows_of, squared_distances_of
from tsnekit.graph.dense import SAMPLE, is_blurred, recall_of
from tsnekit.graph.plan import enough_probes
from tsnekit.graph.records import Neighbors, Spotcheck
from tsnekit.graph.search import search_for
from tsnekit.graph.space import Space, plain_metric
from tsnekit.runtime import parallel, progress
from tsnekit.runtime.jit import Array

_EXACT_WORK = 2e10  # rows² × columns
_LEAST_CELL = 160
_ROUNDS, _TRAINING_ROWS_PER_CELL = 5, 32
_MOST_COMPARED = 100_000
ENTRIES_PER_BLOCK = 2**26


@dataclass(frozen=True)
class Cells:
    centers: Tiles
    count: int
    cell_of: Array
    tiles: Tiles

    @classmethod
    def of(cls, points: Array, seed: int) -> "Cells":
        # Every point meets every centre, so large inputs get large cells.
        n = len(points)
        count = math.ceil(n / max(_LEAST_CELL, math.sqrt(n) / 4))
        some = np.random.default_rng(seed).choice(n, min(n, count * _TRAINING_ROWS_PER_CELL), replace=False)
        training = points[some]
        centers = training[:count].copy()
        for _ in range(_ROUNDS):
            labels = rows_of(Tiles.pack(centers).nearest(training, 1))[:, 0]
            _move_to_means(centers.size, training, *grouped(labels, count), centers)
        packed = Tiles.pack(centers)
        blocks = parallel.pieces(n, ENTRIES_PER_BLOCK / points.shape[1])
        cell_of = cupy.concatenate([rows_of(packed.nearest(points[rows], 1))[:, 0] for rows in blocks])
        return cls(packed, count, cell_of, Tiles.pack(points, cell_of, count))

    def probes_needed(self, sample: Array, true: Array) -> int:
        """How many cells these points must probe to meet their true neighbours, given nearest first."""
        n, k = len(self.cell_of), true.shape[1]
        most = math.ceil(min(1, max(_MOST_COMPARED, 30 * k) / n) * self.count)
        ranks = np.full((len(sample), self.count), most)
        np.put_along_axis(ranks, rows_of(self.centers.nearest(sample, most)).get(), 1 + np.arange(most), 1)
        needed = np.take_along_axis(ranks, self.cell_of[true].get(), axis=1)
        return min(most, enough_probes(needed, n, self.count, k))


class CardSearch:
    def __init__(self, X: Array, metric: str, seed: int = 0, precision: type = np.float32) -> None:
        self.space, self._X, self._seed, self._precision = Space.fit(X, metric), X, seed, precision
        self._points = self.space.points(X, precision)
        self._tunings: dict[int, tuple[int, Spotcheck]] = {}

    def neighbors(self, k: int) -> Neighbors:
        n, exact = len(self._X), self._is_small(k)
        order = cupy.arange(n) if exact else cupy.argsort(self._cells.cell_of)
        graph = self._search(self._points, k, cupy.arange(n, dtype=np.int32), order, exact, "Neighbours")
        if self._X.dtype != self._precision and self._X.dtype == np.float64:
            farthest = graph.table()[1][:, -1]
            if is_blurred(self.space, self._points, farthest).any():
                del graph
                return CardSearch(self._X, self.space.metric, self._seed, np.float64).neighbors(k)
        check = None if exact else self._tuned(k)[1]
        recall = recall_of(graph, check) if check else 1.0
        return Neighbors(graph, self.space.unit, recall, order.astype(np.int32), check)

    def query(self, X: Array, k: int, skip: np.ndarray | None = None) -> CardRows:
        """About the k nearest fitted rows to each row of X, leaving out row `skip[i]` for row i."""
        skipped = cupy.asarray(np.full(len(X), -1) if skip is None else skip, np.int32)
        return self._search(self.space.points(X), k, skipped, cupy.arange(len(X)), self._is_small(k))

    def _is_small(self, k: int) -> bool:
        return len(self._X) <= 20 * k or len(self._X) * self._points.size <= _EXACT_WORK

    @cached_property
    def _cells(self) -> Cells:
        return Cells.of(self._points, self._seed)

    @cached_property
    def _one_cell(self) -> Tiles:
        return Tiles.pack(self._points)

    def _tuned(self, k: int) -> tuple[int, Spotcheck]:
        """The number of probes, and the sample with exact neighbours that set it."""
        if k not in self._tunings:
            n, rng = len(self._X), np.random.default_rng(self._seed)
            rows = cupy.asarray(np.sort(rng.choice(n, min(SAMPLE, n), replace=False)), np.int32)
            true = self._cells.tiles.nearest(self._points[rows], k, rows)
            graph = CardRows.from_table(rows_of(true), self.space.distances(squared_distances_of(true)))
            probes = self._cells.probes_needed(self._points[rows], rows_of(true))
            self._tunings[k] = probes, Spotcheck(rows, graph)
        return self._tunings[k]

    def _search(
        self, queries: Array, k: int, skip: Array, order: Array, exact: bool, title: str | None = None
    ) -> CardRows:
        indices, distances = cupy.empty((len(order), k), np.int32), cupy.empty((len(order), k), np.float32)

        def search(block: slice) -> None:
            rows = order[block]
            asking = queries[rows]
            if exact:
                found = self._one_cell.nearest(asking, k, skip[rows])
            else:
                probed = rows_of(self._cells.centers.nearest(asking, self._tuned(k)[0]))
                found = self._cells.tiles.nearest_in(probed, asking, k, skip[rows])
            indices[rows], distances[rows] = rows_of(found), self.space.distances(squared_distances_of(found))

        progress.each(
            title, search, parallel.pieces(len(order), ENTRIES_PER_BLOCK / max(k, queries.shape[1]))
        )
        return CardRows.from_table(indices, distances)


@search_for.register(cupy.ndarray)
def _search_for(X: Array, metric: Any, params: dict[str, Any] | None, stable: bool = False) -> Any:
    return CardSearch(X, str(plain_metric(metric, params or {})))


@card_kernel
def _move_to_means(count: int, points: Array, order: Array, starts: Array, centers: Array) -> None:
    for item in items(count):
        cell, axis = item // points.shape[1], item % points.shape[1]
        total = 0.0
        for member in range(starts[cell], starts[cell + 1]):
            total += points[order[member], axis]
        if starts[cell + 1] > starts[cell]:
            centers[cell, axis] = total / (starts[cell + 1] - starts[cell])
