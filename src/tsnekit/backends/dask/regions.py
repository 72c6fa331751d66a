"""Splits the data's space into regions that one task can search.

A region is a run of k-means lists. A row's home is the region of its nearest list. The regions of its next
nearest lists get a copy of it, so that rows near a border still meet their neighbours.
"""

from dataclasses import dataclass, replace

import numpy as np

from tsnekit.graph import effort
from tsnekit.graph.kmeans import split_into_lists
from tsnekit.graph.metric import Metric
from tsnekit.graph.scan import Tiles, in_order
from tsnekit.graph.space import Space
from tsnekit.runtime import parallel

_LIST_SIZE = 16  # rows of the sample: short, so that borders can be thin
_DEEPEST = 64  # lists that a row may look through, for regions to be copied to
_MOST_COPIES = 5  # a region's rows with its border, over its own rows
_SHARE_OF_MISSES = 1 / 3  # for the borders. The rest is for the search within a region


@dataclass(frozen=True)
class Regions:
    space: Space
    centers: Tiles
    of_list: np.ndarray
    depths: np.ndarray  # region r takes the rows that have one of its lists among their `depths[r]` nearest

    @classmethod
    def fit(cls, sample: np.ndarray, metric: Metric, count: int, seed: int) -> "Regions":
        """At most `count` regions, each home to half its share of the sample or more, with wide borders."""
        space = Space.fit(sample, metric)
        points = space.points(sample)
        centers = np.array([points[rows].mean(axis=0) for rows in split_into_lists(points, _LIST_SIZE, seed)])
        lists = np.arange(len(centers))
        each_list = cls(space, Tiles.of(centers), lists, lists)
        nearest = each_list.nearest(sample)
        share = len(sample) / count
        of_list = _runs(np.bincount(nearest[:, 0], minlength=len(lists)), share)

        regions, _, ranks = _first_meetings(of_list[nearest])
        arrivals = np.zeros((of_list[-1] + 1, nearest.shape[1]), np.int64)
        np.add.at(arrivals, (regions, ranks), 1)
        depths = (arrivals.cumsum(axis=1) <= _MOST_COPIES * share).sum(axis=1)
        return replace(
            each_list, of_list=of_list, depths=np.maximum(depths, 1) if count > 1 else np.ones(1, int)
        )

    def nearest(self, X: np.ndarray, count: int = _DEEPEST) -> np.ndarray:
        """The regions of each row's nearest lists, nearest first."""
        points, count = self.space.points(X), min(count, len(self.of_list))

        def search(rows: slice) -> np.ndarray:
            return self.of_list[in_order(*self.centers.nearest(points[rows], count, self.space.norm))[0]]

        return np.concatenate(parallel.each(search, parallel.pieces(len(X), 256)))

    def narrowed(self, homes: np.ndarray, around_neighbors: np.ndarray, n: int) -> "Regions":
        """With borders no wider than some rows need, given `nearest` of their true neighbours, in order."""
        meets = around_neighbors == homes[:, None, None]
        needed = np.where(meets.any(axis=2), meets.argmax(axis=2) + 1, _DEEPEST)
        depth = effort.sufficient(needed, n, _SHARE_OF_MISSES)
        return replace(self, depths=np.minimum(self.depths, depth))

    def members(self, X: np.ndarray) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """Each region that takes rows of X, those whose home it is, and those in its border."""
        regions, rows, ranks = _first_meetings(self.nearest(X, int(self.depths.max())))
        taken = np.flatnonzero(ranks < self.depths[regions])
        groups = np.split(taken, np.flatnonzero(np.diff(regions[taken])) + 1)
        return [(int(regions[at[0]]), rows[at[ranks[at] == 0]], rows[at[ranks[at] > 0]]) for at in groups]


def _runs(loads: np.ndarray, share: float) -> np.ndarray:
    """Number runs of lists that each hold about a `share` of the load, and never less than half."""
    run_of, run, held, before, total = np.empty(len(loads), np.int32), 0, 0, 0, loads.sum()
    for place, load in enumerate(loads):
        if before >= (run + 1) * share and min(held, total - before) >= share / 2:
            run, held = run + 1, 0
        run_of[place], held, before = run, held + load, before + load
    return run_of


def _first_meetings(nearest: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of a region and a row that lists it, by region, with the rank at which it first does."""
    rows, ranks = np.nonzero(np.diff(nearest, axis=1, prepend=np.int32(-1)))
    regions = nearest[rows, ranks]
    first = np.unique(regions.astype(np.int64) << 32 | rows, return_index=True)[1]
    return regions[first], rows[first], ranks[first]
