"""A Dask array to P. Rows travel to their regions, and each region finds its rows' neighbours by itself.

As on one machine, the true neighbours of a sample say how much effort is needed, and what recall was reached.
"""

from operator import itemgetter

import dask.array as da
import dask.bag
import numpy as np
from dask.bag.core import groupby_tasks
from dask.delayed import Delayed

from tsnekit.distributed.chunks import blocks, random_rows, rows_within, taken
from tsnekit.distributed.regions import Regions
from tsnekit.distributed.tasks import as_finished, chunk_bytes, combined, kept, results, task
from tsnekit.graph.cells import split_into_cells
from tsnekit.graph.dense import DenseSearch
from tsnekit.graph.perplexity import Perplexity, calibrate, conditional_probabilities, kept_neighbors
from tsnekit.graph.probing import ProbingSearch
from tsnekit.graph.records import Affinities, Neighbors, Spotcheck
from tsnekit.graph.rows import SparseRows
from tsnekit.graph.scan import nearest_in_blocks
from tsnekit.runtime import parallel

_SPOTCHECK = 400
_LEAST_SAMPLE, _SAMPLE_PER_REGION = 16_000, 256
_EXACT_ROWS = 8000
_ROWS_THAT_SHARE_CACHE = 160
_QUERIES_AT_ONCE = 16_384

# A region, and some of its rows: their numbers, their values, and whether this is their home.
Parcel = tuple[int, np.ndarray, np.ndarray, np.ndarray]


def affinities_of(
    X: da.Array, k: int, metric: str, perplexity: Perplexity, seed: int
) -> tuple[Affinities, float]:
    """P of distinct rows, and the share of their ten nearest that the search found."""
    n, size = len(X), region_rows(X, k)
    X, count = X.rechunk((size, -1), method="tasks"), -(-n // size)
    # Half a region's share of the sample is more than k rows, so every row will find k neighbours.
    rows = random_rows(n, max(min(_LEAST_SAMPLE, size), count * max(_SAMPLE_PER_REGION, 2 * k + 2)), seed)
    places = random_rows(len(rows), _SPOTCHECK, seed)
    sample, checked_rows = taken(X, rows), rows[places]
    regions, queries = kept(task(Regions.fit, sample, metric, count, seed), task(np.take, sample, places, 0))

    exact = [task(_exact, *block, regions, queries, checked_rows, k) for block in blocks(X)]
    ((true, true_distances),) = results("Spot check", [combined(_nearest_of, exact)])
    if count > 1:
        neighbors, inverse = np.unique(true, return_inverse=True)
        around = task(np.take, taken(X, neighbors, _regions_around, regions), inverse.reshape(true.shape), 0)
        (regions,) = kept(
            task(Regions.narrowed, regions, task(_regions_around, queries, regions)[:, 0], around)
        )

    width, bounds = kept_neighbors(n, k, perplexity), true_distances[:, :10].max(axis=1)
    indices, weights = np.empty((n, width), np.int32), np.empty((n, width), np.float32)
    log_radii, orders, hits = np.empty(n, np.float32), {}, 0
    searches = [
        task(_search, arrivals, regions, k, width, perplexity, checked_rows, bounds)
        for arrivals in _exchanged(X, regions)
    ]
    for number, found in as_finished("Neighbours", searches):
        if found:
            own, indices[own], weights[own], log_radii[own], own_hits = found
            orders[number], hits = own, hits + own_hits

    order = np.concatenate([orders[number] for number in sorted(orders)])
    check = Spotcheck(
        checked_rows, conditional_probabilities(SparseRows.from_table(true, true_distances), perplexity)
    )
    return Affinities(SparseRows.from_table(indices, weights), order, check, log_radii), hits / true[
        :, :10
    ].size


def region_rows(X: da.Array, k: int) -> int:
    """A region's own rows fill a quarter of a chunk at most, and their graph a whole one."""
    return max(20 * k, min(rows_within(chunk_bytes() / 4, X), chunk_bytes() // (12 * k)))


def _exact(
    block: np.ndarray, start: int, regions: Regions, queries: np.ndarray, rows: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    space = regions.space
    found, raw = nearest_in_blocks(
        lambda some: space.points(block[some]),
        block.shape,
        space.points(queries),
        k,
        space.norm,
        rows - start,
    )
    return _nearest_of([(found + start, space.distances(raw))])


def _nearest_of(candidates: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The best of several lists of k candidates, nearest first."""
    found, distances = map(np.hstack, zip(*candidates, strict=True))
    best = distances.argsort(axis=1, kind="stable")[:, : candidates[0][0].shape[1]]
    return np.take_along_axis(found, best, axis=1), np.take_along_axis(distances, best, axis=1)


def _regions_around(X: np.ndarray, regions: Regions) -> np.ndarray:
    return regions.nearest(X)


def _exchanged(X: da.Array, regions: Delayed) -> list[Delayed]:
    """The parcels by region. Dask passes them on in stages, so tasks do not grow as chunks × regions."""

    def route(block: np.ndarray, start: int, regions: Regions) -> list[Parcel]:
        return [
            (region, (rows + start).astype(np.int32), block[rows], at_home)
            for region, rows, at_home in regions.members(block)
        ]

    parcels = dask.bag.from_delayed([task(route, *block, regions) for block in blocks(X)])
    # Bag.groupby would hash the regions, and give several to one task and none to another.
    return groupby_tasks(parcels, itemgetter(0), hash=int).to_delayed()


def _search(
    arrivals: list[tuple[int, list[Parcel]]],
    regions: Regions,
    k: int,
    width: int,
    perplexity: Perplexity,
    checked_rows: np.ndarray,
    bounds: np.ndarray,
) -> tuple | None:
    """A region's own rows, their part of P, and how many of the spot check's ten nearest they found."""
    if not arrivals:  # the exchange may have more ends than there are regions
        return None
    ((_, parcels),) = arrivals
    rows, X, at_home = (np.concatenate([parcel[field] for parcel in parcels]) for field in (1, 2, 3))
    exact, own = DenseSearch(X, regions.space.metric), np.flatnonzero(at_home)
    own = own[np.concatenate(split_into_cells(exact.points[own], _ROWS_THAT_SHARE_CACHE, seed=0))]
    search = ProbingSearch(exact, k) if len(X) > max(_EXACT_ROWS, 50 * k) else exact
    to_common_unit = exact.unit / regions.space.unit

    def find(some: np.ndarray) -> tuple:
        graph = search.query(X[some], k, some)
        _, here, there = np.intersect1d(rows[some], checked_rows, return_indices=True)
        nearest = np.sort(graph.values.reshape(-1, k)[here], axis=1)[:, :10].astype(np.float64)
        # By distance, so that one of several equally near rows is as good as another.
        hits = nearest * to_common_unit <= bounds[there, None] * (1 + 1e-4)
        P = calibrate(Neighbors(graph), perplexity, kept=width)
        indices, weights = rows[P.conditional.indices], P.conditional.values
        return indices.reshape(-1, width), weights.reshape(-1, width), P.log_radii, hits

    found = [find(own[piece]) for piece in parallel.pieces(len(own), _QUERIES_AT_ONCE)]
    indices, weights, log_radii, hits = map(np.concatenate, zip(*found, strict=True))
    return rows[own], indices, weights, log_radii + 2 * np.log(to_common_unit), int(hits.sum())
