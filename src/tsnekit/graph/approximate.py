"""Nearest neighbours of dense rows under a plain norm: exact when small, else in the nearest k-means lists.

This is the method, on any device. `dense.py` and the GPU's search supply its loops.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from tsnekit.graph import effort, outliers
from tsnekit.graph.metric import Metric
from tsnekit.graph.outliers import ROUNDS
from tsnekit.graph.records import Neighbors, Spotcheck
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.graph.space import Space
from tsnekit.runtime import parallel
from tsnekit.runtime.gpu import library_of, to_host
from tsnekit.runtime.seeds import some_of

Found = tuple[Any, Any]  # a table of rows, and one of their distances
Reaches = tuple[np.ndarray, np.ndarray]  # the distance to the `outliers.ANCHOR`-th nearest centre, and which
Scanner = Callable[..., Found]  # exact, from points, k, a row for each to skip, and perhaps a bar's title


class Lists(Protocol):
    """Points grouped around k-means centres."""

    count: int
    list_of: np.ndarray

    def candidates(self, k: int) -> int:
        """How many rows a search gathers, to end with k."""

    def probes_needed(self, rows: np.ndarray, true: np.ndarray, for_graph: bool) -> np.ndarray:
        """How many lists each of these rows must probe to meet each of its true neighbours."""

    def graph(self, k: int, probes: int, asking: int) -> tuple[Found, Any, Reaches]:
        """The neighbours of the first `asking` rows; those rows, list after list; and all rows' reaches."""

    def anywhere(self, rows: np.ndarray, k: int, probes: int) -> Found:
        """For rows whose nearest lists may be far from their own, where `graph` need not have looked."""

    def everywhere(self, rows: np.ndarray, k: int) -> Found:
        """The true neighbours of a few rows, nearest first."""

    def query(self, points: Any, k: int, probes: int, skip: Any) -> tuple[Found, Reaches]: ...

    def reaches(self) -> Reaches: ...


@dataclass(frozen=True)
class Outliers:
    rows: np.ndarray
    remoteness: np.ndarray
    usual_reach: np.ndarray  # for each list
    scanner: Scanner

    def added_to(self, found: Found, places: np.ndarray, points: Any, skip: Any) -> None:
        """Let the rows at these places of `found`, which are these points, look among the outliers too."""
        if len(places):
            library = library_of(points)
            near, distances = self.scanner(points, min(found[0].shape[1] + 1, len(self.rows)), None)
            near = library.asarray(self.rows, np.int32)[near]
            distances = library.where(near == library.asarray(skip)[:, None], np.float32(np.inf), distances)
            merge_into(found, places, (near, distances))


def merge_into(found: Found, places: np.ndarray, more: Found) -> None:
    def merge(some: slice) -> None:
        rows = places[some]
        own, new = (found[0][rows], found[1][rows]), (more[0][some], more[1][some])
        found[0][rows], found[1][rows] = outliers.merged(own, new)

    parallel.each(merge, parallel.pieces(len(places), 2**16 / found[0].shape[1]))


class ListIndex(ABC):
    most_compared: int  # for each row, at most
    table: Callable[[Any, Any], SparseRows]

    def __init__(self, X: Matrix, metric: Metric, seed: int = 0, asking: int | None = None) -> None:
        """With `asking`, `knn_graph` answers only for that many first rows. The rest can be found."""
        self._metric, self._X, self._seed, self._asking = metric, X, seed, asking or len(X)
        self._tunings: dict[int, tuple[int, Outliers]] = {}
        self._last_outliers: Outliers | None = None

    @cached_property
    def space(self) -> Space:
        return Space.fit(self._X, self._metric)

    @property
    def unit(self) -> float:
        return self.space.unit

    def knn_graph(self, k: int, exact: bool = False) -> Neighbors:
        if exact or self._is_small(k):
            found, order = self._exact_graph(k)
            return Neighbors(self.table(*found), self.unit, order=order)
        rows, true = self._sample(k)
        lists = self._lists_for_graph(rows, to_host(true[0]))
        probes, most = self._probes(lists, rows, true, for_graph=self._asking == len(self._X))
        while True:
            found, order, reaches = lists.graph(k, probes, self._asking)
            self._last_outliers = remote = self._outliers(k, lists, reaches)
            if len(asking := remote.rows[remote.rows < self._asking]):
                merge_into(found, asking, lists.anywhere(asking, k, probes))
                remote.added_to(found, asking, self._points_of(asking), asking)
            recall = effort.recall_of(to_host(found[1][rows]), to_host(true[1]))
            if recall >= effort.recall_goal(len(self._X)) or probes >= most:
                break
            del found
            probes = min(most, 2 * probes)
        recall = min(self._outlier_recall(found), effort.recall_of(to_host(found[1][rows]), to_host(true[1])))
        check = Spotcheck(library_of(order).asarray(rows), self.table(*true))
        return Neighbors(self.table(*found), self.unit, recall, order, check)

    def query(self, X: Matrix, k: int, skip: np.ndarray | None = None, exact: bool = False) -> SparseRows:
        points, skip = self._as_points(X), np.full(len(X), -1) if skip is None else skip
        if exact or self._is_small(k):
            return self.table(*self._scanner_of_all(points, k, skip))
        if k not in self._tunings:  # by the indexed rows alone, so that no query affects another
            probes = self._probes(self._lists, *self._sample(k))[0]
            self._tunings[k] = probes, self._outliers(k, self._lists, self._lists.reaches())
        probes, remote = self._tunings[k]
        found, (reach, anchor) = self._lists.query(points, k, probes, skip)
        places = np.flatnonzero(reach / remote.usual_reach[anchor] >= remote.remoteness.min())
        remote.added_to(found, places, points[places], skip[places])
        return self.table(*found)

    def outliers(self, k: int) -> Outliers:
        return self._last_outliers or self._outliers(k, self._lists, self._lists.reaches())

    def _outliers(self, k: int, lists: Lists, reaches: Reaches) -> Outliers:
        reach, anchor = reaches
        usual = outliers.usual_reach(reach, lists.list_of, lists.count)
        remoteness = reach / usual[anchor]
        rows = outliers.remotest(remoteness, len(reach), k)
        return Outliers(rows, remoteness[rows], usual, self._scanner(self._points_of(rows)))

    def _sample(self, k: int) -> tuple[np.ndarray, Found]:
        rows = some_of(self._asking, effort.SAMPLE, self._seed)
        return rows, self._true_neighbors(rows, k)

    def _probes(
        self, lists: Lists, rows: np.ndarray, true: Found, for_graph: bool = False
    ) -> tuple[int, int]:
        """How many lists to probe, and the most that may be."""
        shape = len(self._X), lists.count, lists.candidates(true[0].shape[1])
        most = effort.most_probes(self.most_compared, *shape)
        return min(
            effort.enough_probes(lists.probes_needed(rows, to_host(true[0]), for_graph), *shape), most
        ), most

    def _outlier_recall(self, found: Found, rounds: int = ROUNDS) -> float:
        near, distances = found
        library = library_of(near)
        # Any neighbour could be of the row's own rare group, but the farthest is the least likely to be.
        farthest = distances.argmax(axis=1)[:, None]
        radii, others = (to_host(library.take_along_axis(a, farthest, 1))[:, 0] for a in (distances, near))
        theirs = np.where(others < len(radii), radii[others % len(radii)], radii)
        rows = outliers.suspects(radii, theirs, lambda some: to_host(distances[some]))
        true = self._true_neighbors(rows, near.shape[1])
        recall = outliers.outlier_recall(to_host(distances[rows]), to_host(true[1]))
        merge_into(found, rows, true)
        # What was checked is mended, so another round tells whether those were all.
        return recall if recall >= outliers.CLEAN or rounds == 1 else self._outlier_recall(found, rounds - 1)

    def _as_points(self, X: Matrix) -> Any:
        return self.space.points(X)

    def _points_of(self, rows: slice | np.ndarray) -> Any:
        return self._as_points(self._X[rows])

    @cached_property
    def _points(self) -> Any:
        """All rows in the space. The graph of wide data, which may not fit in memory, does without."""
        return self._as_points(self._X)

    @cached_property
    def _scanner_of_all(self) -> Scanner:
        return self._scanner(self._points)

    @cached_property
    def _lists(self) -> Lists:
        return self._new_lists()

    def _lists_for_graph(self, rows: np.ndarray, true: np.ndarray) -> Lists:
        return self._lists

    @abstractmethod
    def _is_small(self, k: int) -> bool:
        """Whether comparing all pairs is quicker than setting up the lists."""

    @abstractmethod
    def _scanner(self, points: Any) -> Scanner: ...

    @abstractmethod
    def _new_lists(self) -> Lists: ...

    def _exact_graph(self, k: int) -> tuple[Found, Any]:
        """And an order of the rows, if the search has found one."""
        return self._scanner_of_all(
            self._points[: self._asking], k, np.arange(self._asking), "Neighbours"
        ), None

    def _true_neighbors(self, rows: np.ndarray, k: int) -> Found:
        return self._lists.everywhere(rows, k)
