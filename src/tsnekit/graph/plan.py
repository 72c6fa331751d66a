"""How much effort an approximate search needs, worked out from the true neighbours of a sample."""

from dataclasses import dataclass

import numpy as np

from tsnekit.graph.cells import center_scores, centers_of, nearest_cells, settled, split_into_cells
from tsnekit.graph.principal import Projection
from tsnekit.graph.rows import Matrix
from tsnekit.graph.scan import SQUARES, nearest_in_blocks
from tsnekit.graph.space import Space
from tsnekit.runtime import parallel

_SAMPLE_ERROR = 0.02  # the effort aims this far above the goal
_CELL = 160
_SHORTLIST = 4  # a point picks its cells among this many times as many, the nearest to its own cell
_MOST_COMPARED = 20_000  # for each point. Data without structure would need all, and quadratic time.
_SETTLE_ROWS = 100_000  # from here on, better cells save more than they cost
_WIDE = 200
_GUIDE_WIDTHS = (64, 96, 128, 192, 256, 384)


def recall_goal(rows: int) -> float:
    """The share of the ten nearest to find. In a huge input, the eleventh nearest is all but as near."""
    return 0.95 if rows <= 3_000_000 else 0.9


@dataclass(frozen=True)
class Plan:
    guide: np.ndarray  # the points in which candidates are found: all columns, or a projection
    candidates: int
    cells: list[np.ndarray]
    centers: np.ndarray
    probes: int

    @classmethod
    def of_all_cells(cls, guide: np.ndarray, candidates: int, seed: int) -> "Plan":
        cells = split_into_cells(guide, _CELL, seed)
        if len(guide) >= _SETTLE_ROWS:
            cells = settled(guide, cells)
        return cls(guide, candidates, cells, centers_of(guide, cells), len(cells))

    @property
    def most_probes(self) -> int:
        share = max(_MOST_COMPARED, 30 * self.candidates) / len(self.guide)
        return int(min(share, 1) * len(self.cells))

    def shortlists(self) -> np.ndarray:
        """For each cell, those that its points may probe, nearest first."""
        return nearest_cells(self.centers, _SHORTLIST * self.probes)

    def visits(self, queries: np.ndarray, shortlist: np.ndarray) -> np.ndarray | None:
        """For each cell of their shortlist, which of one cell's points look in it. None for all."""
        if self.probes >= len(shortlist):
            return None
        origin = self.centers[shortlist[0]]
        scores = center_scores(queries - origin, self.centers[shortlist] - origin)
        return (scores <= np.partition(scores, self.probes - 1, axis=1)[:, self.probes - 1, None]).T

    def probes_needed(self, rows: np.ndarray, true: np.ndarray) -> int:
        """How many cells these rows must probe to meet their true neighbours, given nearest first."""
        n, count = len(self.guide), len(self.cells)
        cell_of = np.empty(n, np.int32)
        cell_of[np.concatenate(self.cells)] = np.repeat(np.arange(count), [len(cell) for cell in self.cells])

        def ranks(points: np.ndarray, wanted: np.ndarray) -> np.ndarray:
            scores = center_scores(points, self.centers)
            return np.array(
                [
                    np.sort(row).searchsorted(row[cells], "right")
                    for row, cells in zip(scores, wanted, strict=True)
                ]
            )

        def needed_by(some: slice) -> np.ndarray:
            wanted, homes = cell_of[true[some]], self.centers[cell_of[rows[some]]]
            return np.maximum(ranks(self.guide[rows[some]], wanted), ranks(homes, wanted) / _SHORTLIST)

        needed = np.concatenate(parallel.each(needed_by, parallel.pieces(len(rows), 2**20 / count)))
        return enough_probes(needed, n, count, self.candidates)


def enough_probes(needed: np.ndarray, rows: int, cells: int, candidates: int) -> int:
    """`needed` holds the probes that it takes to meet each true neighbour of a sample, nearest first."""
    ten = np.quantile(needed[:, :10], recall_goal(rows) + _SAMPLE_ERROR)
    # All k hold the rest of P's mass, and may miss twice as many.
    every = np.quantile(needed, 2 * recall_goal(rows) - 1)
    return int(np.ceil(max(ten, every, 6, 8 * candidates * cells / rows)))


def narrow_guide(
    X: Matrix, space: Space, rows: np.ndarray, true: np.ndarray, seed: int
) -> tuple[np.ndarray, int] | None:
    """For wide data, the narrowest projection whose nearest few hold the true neighbours, and how few."""
    (n, width), k = X.shape, true.shape[1]
    if width < _WIDE or space.norm != SQUARES:
        return None
    widths = [guide for guide in _GUIDE_WIDTHS if guide <= width // 2]
    axes = Projection.fit(space.points(X[:: n // 4000 + 1]), widths[-1], seed, rough=width > 1000).axes
    candidates = k + max(k // 2, 40)
    for guide_width in widths:
        guide = space.project(X, axes[:, :guide_width])
        found, _ = nearest_in_blocks(guide.__getitem__, guide.shape, guide[rows], candidates, SQUARES, rows)
        held = (true[:, :, None] == found[:, None]).any(axis=2)
        if held[:, :10].mean() >= 0.99 and held.mean() >= 0.9:
            return guide, candidates
    return None
