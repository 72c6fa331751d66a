"""A Dask array to P. Rows travel to their regions, and each region finds its rows' neighbours by itself.

As on one machine, the true neighbours of a sample say how much effort is needed, and what recall was reached,
and the remotest rows of all regions are then searched among themselves.
"""

from operator import itemgetter
from typing import Any, NamedTuple

import dask.array as da
import dask.bag
import numpy as np
from dask.bag.core import groupby_tasks
from dask.delayed import Delayed

from tsnekit.backends.dask.chunks import blocks, rows_within, taken
from tsnekit.backends.dask.regions import Regions
from tsnekit.backends.dask.tasks import as_finished, chunk_bytes, combined, kept, results, task
from tsnekit.graph import effort, outliers
from tsnekit.graph.approximate import Found
from tsnekit.graph.dense import DenseIndex
from tsnekit.graph.metric import Metric
from tsnekit.graph.perplexity import Perplexity, calibrate, conditional_probabilities, kept_neighbors
from tsnekit.graph.records import Affinities, Neighbors, Spotcheck
from tsnekit.graph.rows import SparseRows
from tsnekit.graph.scan import in_order, nearest_in_blocks
from tsnekit.runtime.seeds import some_of

_LEAST_SAMPLE, _SAMPLE_PER_REGION = 16_000, 256  # rows; a region's size is then right to a tenth

Numbered = tuple[np.ndarray, np.ndarray]  # rows' numbers, and their values
Parcel = tuple[int, Numbered, Numbered]  # a region, some of its own rows, and some of its border


class _Searched(NamedTuple):
    """What a region sends back. Distances are in the unit of all regions."""

    own: np.ndarray
    order: np.ndarray
    P: tuple[Any, ...]  # indices, weights and log radii
    nearest: np.ndarray  # the few least distances of each row
    radii: np.ndarray  # the distance to its farthest neighbour
    farthest: np.ndarray
    # Of the spot check's rows and the outliers: their numbers, remoteness (0 for the former) and neighbours.
    whole: tuple[np.ndarray, ...]


def affinities_of(X: da.Array, k: int, metric: Metric, perplexity: Perplexity, seed: int) -> Affinities:
    """P of distinct rows."""
    n, size = len(X), region_rows(X, k)
    X, count = X.rechunk((size, -1), method="tasks"), -(-n // size)
    # Half a region's share of the sample is more than k rows, so every row will find k neighbours.
    rows = some_of(n, max(min(_LEAST_SAMPLE, size), count * max(_SAMPLE_PER_REGION, 2 * k + 2)), seed)
    places = some_of(len(rows), effort.SAMPLE, seed)
    sample, checked_rows = taken(X, rows), rows[places]
    regions, queries = kept(task(Regions.fit, sample, metric, count, seed), task(np.take, sample, places, 0))

    true = _true_neighbors(X, regions, queries, checked_rows, k)
    if count > 1:  # a single region has no border
        neighbors, inverse = np.unique(true[0], return_inverse=True)
        around = task(np.take, taken(X, neighbors, _regions_around, regions), inverse.reshape(-1, k), 0)
        homes = task(np.take, task(_regions_around, queries, regions), 0, 1)
        (regions,) = kept(task(Regions.narrowed, regions, homes, around, n))

    width = kept_neighbors(n, k, perplexity)
    P = np.empty((n, width), np.int32), np.empty((n, width), np.float32), np.empty(n, np.float32)
    nearest, radii = np.empty((n, min(k, outliers.OWN)), np.float32), np.empty(n, np.float32)
    farthest, orders, wholes = np.empty(n, np.int32), {}, {}
    searches = [
        task(_search, arrivals, regions, k, width, perplexity, seed, checked_rows)
        for arrivals in _exchanged(X, regions)
    ]
    for number, part in as_finished("Neighbours", searches):
        if part:
            orders[number], wholes[number] = part.order, part.whole
            for array, values in zip((*P, nearest, radii, farthest), (*part.P, *part[3:6]), strict=True):
                array[part.own] = values

    columns = [np.concatenate(column) for column in zip(*wholes.values(), strict=True)]
    rows, remoteness, indices, distances = (column[columns[0].argsort()] for column in columns)
    if count > 1:
        at = outliers.remotest(remoteness, n, k)
        among = task(_among_themselves, taken(X, rows[at]), regions, min(k, len(at) - 1), seed)
        ((near, gaps),) = results("Outliers", [among])
        indices[at], distances[at] = mended = outliers.merged(
            (indices[at], distances[at]), (rows[at][near], gaps)
        )
        again = calibrate(Neighbors(SparseRows.from_table(*mended)), perplexity, kept=width)
        nearest[rows[at]], radii[rows[at]] = mended[1][:, : outliers.OWN], mended[1][:, -1]
        for array, values in zip(P, _arrays(again), strict=True):
            array[rows[at]] = values

    suspects = outliers.suspects(radii, radii[farthest], nearest.__getitem__)
    theirs = _true_neighbors(X, regions, taken(X, suspects), suspects, nearest.shape[1])[1]
    recall = min(
        effort.recall_of(distances[rows.searchsorted(checked_rows)], true[1]),
        outliers.outlier_recall(nearest[suspects], theirs),
    )
    order = np.concatenate([orders[number] for number in sorted(orders)])
    check = Spotcheck(checked_rows, conditional_probabilities(SparseRows.from_table(*true), perplexity))
    return Affinities(SparseRows.from_table(*P[:2]), order, check, P[2], recall)


def _arrays(P: Affinities) -> tuple[Any, ...]:
    return *P.conditional.table(), P.log_radii


def region_rows(X: da.Array, k: int) -> int:
    """A region's own rows fill a quarter of a chunk at most, and their graph a whole one."""
    return max(20 * k, min(rows_within(chunk_bytes() / 4, X), chunk_bytes() // (12 * k)))


def _true_neighbors(X: da.Array, regions: Delayed, queries: Delayed, rows: np.ndarray, k: int) -> Found:
    def in_block(block: np.ndarray, start: int, regions: Regions, queries: np.ndarray) -> Found:
        space = regions.space
        found, raw = nearest_in_blocks(
            lambda some: space.points(block[some]),
            block.shape,
            space.points(queries),
            k,
            space.norm,
            rows - start,
        )
        return in_order(found + start, space.distances(raw))

    def nearest_of(tables: list[Found]) -> Found:
        found, distances = in_order(*map(np.hstack, zip(*tables, strict=True)))
        return found[:, :k], distances[:, :k]

    tasks = [task(in_block, *block, regions, queries) for block in blocks(X)]
    return results("Spot check", [combined(nearest_of, tasks)])[0]


def _among_themselves(X: np.ndarray, regions: Regions, k: int, seed: int) -> Found:
    found = DenseIndex(X, regions.space.metric, seed).knn_graph(k, exact=True)
    near, distances = found.graph.table()
    return near, distances * np.float32(found.unit / regions.space.unit)


def _regions_around(X: np.ndarray, regions: Regions) -> np.ndarray:
    return regions.nearest(X)


def _exchanged(X: da.Array, regions: Delayed) -> list[Delayed]:
    """The parcels by region. Dask passes them on in stages, so tasks do not grow as chunks × regions."""

    def route(block: np.ndarray, start: int, regions: Regions) -> list[Parcel]:
        def pack(rows: np.ndarray) -> Numbered:
            return (rows + start).astype(np.int32), block[rows]

        return [(region, pack(own), pack(border)) for region, own, border in regions.members(block)]

    parcels = dask.bag.from_delayed([task(route, *block, regions) for block in blocks(X)])
    # Bag.groupby would hash the regions, and give several to one task and none to another.
    return groupby_tasks(parcels, itemgetter(0), hash=int).to_delayed()


def _search(
    arrivals: list[tuple[int, list[Parcel]]],
    regions: Regions,
    k: int,
    width: int,
    perplexity: Perplexity,
    seed: int,
    checked_rows: np.ndarray,
) -> _Searched | None:
    if not arrivals:  # the exchange may have more ends than there are regions
        return None
    ((_, parcels),) = arrivals
    _, at_home, border = zip(*parcels, strict=True)
    rows, X = map(np.concatenate, zip(*at_home, *border, strict=True))
    own = rows[: sum(len(numbers) for numbers, _ in at_home)]
    index = DenseIndex(X, regions.space.metric, seed, asking=len(own))
    found = index.knn_graph(k)
    near, distances = in_order(*found.graph.table())
    near, distances = rows[near], distances * np.float32(found.unit / regions.space.unit)
    P = calibrate(Neighbors(SparseRows.from_table(near, distances)), perplexity, kept=width)

    remoteness, remote = np.zeros(len(rows), np.float32), index.outliers(k)
    remoteness[remote.rows] = remote.remoteness
    sent = np.flatnonzero((remoteness[: len(own)] > 0) | np.isin(own, checked_rows))
    whole = own[sent], remoteness[sent], near[sent], distances[sent]
    order = own if found.order is None else own[found.order]
    return _Searched(
        own, order, _arrays(P), distances[:, : outliers.OWN].copy(),
        distances[:, -1].copy(), near[:, -1].copy(), whole,
    )  # fmt: skip
