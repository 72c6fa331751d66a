"""Neighbours of new dense rows among many fitted ones, from the cells nearest to each row.

The cells and the number of probes come from the fitted rows alone, and every product is the scan's own. So a
row's answer has the same bits in any batch.
"""

import numpy as np

from tsnekit.graph.cells import split_into_cells
from tsnekit.graph.dense import DenseSearch
from tsnekit.graph.rows import SparseRows
from tsnekit.graph.scan import Tiles
from tsnekit.runtime import parallel

_AIM = 0.97  # the share of the ten nearest to find
_AIM_ALL = 0.85  # of all k
_SAMPLE = 200
_CELL = 160
_QUERIES_PER_PIECE = 256


class ProbingSearch:
    def __init__(self, exact: DenseSearch, k: int) -> None:
        """Tuned for k neighbours."""
        self.space, points = exact.space, exact.points
        cells = split_into_cells(points, _CELL, seed=0)
        centers = np.array([points[cell].mean(axis=0) for cell in cells])
        self._tiles, self._centers = Tiles.pack(points, cells), Tiles.pack(centers, [np.arange(len(cells))])
        self._cell_count = len(cells)

        cell_of = np.empty(len(points), np.int32)
        cell_of[np.concatenate(cells)] = np.repeat(np.arange(len(cells)), [len(cell) for cell in cells])
        rows = np.random.default_rng(0).choice(len(points), _SAMPLE)

        def probes_needed(some: np.ndarray) -> np.ndarray:
            true = _in_order(*self._tiles.nearest(points[some], k, self.space.norm, skip=some))
            rank = self._nearest_cells(points[some], len(cells)).argsort(axis=1) + 1
            return np.take_along_axis(rank, cell_of[true], axis=1)

        needed = np.concatenate(parallel.each(probes_needed, np.array_split(rows, 4)))
        self.probes = int(
            max(np.quantile(needed[:, :10], _AIM), np.quantile(needed, _AIM_ALL), min(6, len(cells)))
        )

    def query(self, X: np.ndarray, k: int, skip: np.ndarray | None = None) -> SparseRows:
        """About the k nearest fitted rows to each row of X, leaving out row `skip[i]` for row i."""
        queries, norm = self.space.points(X), self.space.norm
        skipped = np.full(len(X), -1) if skip is None else skip
        pieces = parallel.pieces(len(X), _QUERIES_PER_PIECE)
        probed = np.concatenate(
            parallel.each(lambda rows: self._nearest_cells(queries[rows], self.probes), pieces)
        )
        by_home = probed[:, 0].argsort()  # close rows share their cells, which then come from the cache
        indices, distances = np.empty((len(X), k), np.int32), np.empty((len(X), k), np.float32)

        def search(piece: slice) -> None:
            rows = by_home[piece]
            # Each row's nearest few cells come first, to set a tight bound early.
            rounds = np.zeros((2, self._cell_count, len(rows)), bool)
            rounds[(np.arange(self.probes) > 1).astype(int), probed[rows], np.arange(len(rows))[:, None]] = (
                True
            )
            turn, cells = np.nonzero(rounds.any(axis=2))
            found, raw = self._tiles.nearest(
                queries[rows], k, norm, skip=skipped[rows], cells=cells, visits=rounds[turn, cells]
            )
            if (short := np.isinf(raw).any(axis=1)).any():  # its cells held too few points
                found[short], raw[short] = self._tiles.nearest(
                    queries[rows[short]], k, norm, skip=skipped[rows[short]]
                )
            indices[rows], distances[rows] = found, self.space.distances(raw)

        parallel.each(search, pieces)
        return SparseRows.from_table(indices, distances)

    def _nearest_cells(self, queries: np.ndarray, count: int) -> np.ndarray:
        return _in_order(*self._centers.nearest(queries, count, self.space.norm))


def _in_order(found: np.ndarray, distances: np.ndarray) -> np.ndarray:
    return np.take_along_axis(found, distances.argsort(axis=1), axis=1)
