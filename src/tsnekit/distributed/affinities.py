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
from tsnekit.graph.dense import DenseSearch
from tsnekit.graph.perplexity import Perplexity, calibrate, conditional_probabilities, kept_neighbors
from tsnekit.graph.records import Affinities, Spotcheck
from tsnekit.graph.rows import SparseRows
from tsnekit.graph.scan import nearest_in_blocks

_SPOTCHECK = 400
_LEAST_SAMPLE, _SAMPLE_PER_REGION = 16_000, 256

Rows = tuple[np.ndarray, np.ndarray]  # numbers and values
Parcel = tuple[int, Rows, Rows]  # a region, some of its own rows, and some of its border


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
    if count > 1:  # a single region has no border
        neighbors, inverse = np.unique(true, return_inverse=True)
        around = task(np.take, taken(X, neighbors, _regions_around, regions), inverse.reshape(true.shape), 0)
        homes = task(np.take, task(_regions_around, queries, regions), 0, 1)
        (regions,) = kept(task(Regions.narrowed, regions, homes, around))

    width, bounds = kept_neighbors(n, k, perplexity), true_distances[:, :10].max(axis=1)
    indices, weights = np.empty((n, width), np.int32), np.empty((n, width), np.float32)
    log_radii, orders, hits = np.empty(n, np.float32), {}, 0
    searches = [
        task(_search, arrivals, regions, k, width, perplexity, seed, checked_rows, bounds)
        for arrivals in _exchanged(X, regions)
    ]
    for number, found in as_finished("Neighbours", searches):
        if found:
            own, orders[number], own_hits, *values = found
            indices[own], weights[own], log_radii[own] = values
            hits += own_hits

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
        def pack(rows: np.ndarray) -> Rows:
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
    bounds: np.ndarray,
) -> tuple | None:
    """A region's own rows, their order, how many of the spot check's nearest they found, and their P."""
    if not arrivals:  # the exchange may have more ends than there are regions
        return None
    ((_, parcels),) = arrivals
    _, at_home, border = zip(*parcels, strict=True)
    rows, X = map(np.concatenate, zip(*at_home, *border, strict=True))
    own = rows[: sum(len(numbers) for numbers, _ in at_home)]
    found = DenseSearch(X, regions.space.metric, asking=len(own)).neighbors(k, seed)
    to_common_unit = found.unit / regions.space.unit

    _, here, there = np.intersect1d(own, checked_rows, return_indices=True)
    nearest = np.sort(found.graph.values.reshape(-1, k)[here], axis=1)[:, :10].astype(np.float64)
    # By distance, so that one of several equally near rows is as good as another.
    hits = np.count_nonzero(nearest * to_common_unit <= bounds[there, None] * (1 + 1e-4))

    P = calibrate(found, perplexity, kept=width)
    indices, weights = rows[P.conditional.indices].reshape(-1, width), P.conditional.values.reshape(-1, width)
    return own, own[P.order], hits, indices, weights, P.log_radii + 2 * np.log(to_common_unit)
