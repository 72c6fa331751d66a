"""Neighbours to affinities: a Gaussian around each row, as wide as the perplexity asks."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tsnekit.graph.records import LARGEST_VALUE, Affinities, Neighbors, Spotcheck
from tsnekit.graph.rows import SparseRows
from tsnekit.graph.scan import keep_nearest
from tsnekit.runtime import parallel, rules, simd
from tsnekit.runtime.jit import Array, formula, kernel
from tsnekit.runtime.simd import WIDTH

Perplexity = float | Sequence[float] | np.ndarray

PERPLEXITY = rules.AUTO | rules.POSITIVE | rules.instance("a list", list, tuple, np.ndarray)
DEFAULT_PERPLEXITY = 30.0
_WHOLE_ROWS, _MANY_ROWS = 30_000, 500_000  # beyond each, trimming P further costs under 2 % of recall
_TOLERANCE = 1e-4  # of the entropy, in nats
FIRST_GUESS = (-20.0, 1.7, 80.0)  # the log of a row's precision, between its bounds
MOST_TRIALS, MOST_ENERGY = 64, 100  # enough for plain bisection; and where a weight is as good as zero
_FAR = 1e30  # pads a row to whole vectors, and gets no weight


def default_perplexity(rows: int) -> float:
    return min(DEFAULT_PERPLEXITY, max(1.0, (rows - 1) / 3))


def usable_perplexity(
    asked: Perplexity | str, rows: int, distinct: int, stored: int | None = None
) -> Perplexity:
    """What "auto" stands for, or what was asked if there are rows enough.

    `stored` is the most neighbours that a row has, where they are given.
    """
    limit = distinct if stored is None or stored >= distinct - 1 else max(stored, 2)
    lowered = max(1.0, (limit - 1) / 3)
    if isinstance(asked, str):
        return default if (default := default_perplexity(distinct)) < limit else lowered
    values = as_perplexities(asked)
    if values.max() >= rows:
        raise ValueError(
            f"perplexity ({values.max():g}) must be less than n_samples ({rows}). The largest usable value "
            f"is {rows - 1}; the default, 'auto', would take {default_perplexity(distinct):.3g}."
        )
    if values.max() >= limit > 1:
        cause = f"Only {distinct} of the {rows} rows are distinct"
        cause = cause if limit == distinct else f"No row has more than {stored} stored neighbours"
        warnings.warn(
            f"{cause}, so perplexity is lowered from {values.max():g} to {lowered:.3g}.", stacklevel=2
        )
        values = np.where(values >= limit, lowered, values)
    return values.tolist() if np.ndim(asked) else float(values[0])


def neighbor_count(perplexity: Perplexity, rows: int) -> int:
    return int(min(rows - 1, max(1, 3 * np.max(perplexity))))


def as_perplexities(perplexity: Perplexity) -> np.ndarray:
    values = np.atleast_1d(np.asarray(perplexity))
    if (
        values.ndim != 1
        or not values.size
        or values.dtype.kind not in "iuf"
        or not (np.isfinite(values) & (values > 0)).all()
    ):
        raise ValueError(f"perplexity must be a positive number or a list of them, not {perplexity!r}.")
    return values.astype(np.float64)


def calibrate(
    neighbors: Neighbors,
    perplexity: Perplexity = DEFAULT_PERPLEXITY,
    *,
    kept: int | None = None,
    n_jobs: int | None = None,
) -> Affinities:
    """Turn each row's distances into conditional probabilities p(j|i).

    Parameters
    ----------
    neighbors : Neighbors
        A row needs more of them than the perplexity, and best has three times as many.
    perplexity : float or list of floats, default=30
        Several give the mean of their probabilities.
    kept : int, optional
        How many of its likeliest neighbours each row keeps. By default all, except after an approximate
        search of over 30,000 rows.
    n_jobs : int, optional
        As in `TSNE`.

    Returns
    -------
    Affinities

    Examples
    --------
    >>> from tsnekit import datasets, graph
    >>> affinities = graph.calibrate(graph.find_neighbors(datasets.blobs(100).X, 30), perplexity=10)
    >>> round(float(affinities.joint().sum()), 6)
    1.0
    """
    with parallel.threads(n_jobs):
        graph, check, n = neighbors.graph, neighbors.spotcheck, len(neighbors.graph)
        found, most = len(graph.values) // n, int(np.diff(graph.indptr).max())
        # With all other rows as neighbours, uniform probabilities are what the largest perplexity means.
        if (largest := as_perplexities(perplexity).max()) >= most + (most in (1, n - 1)) and not kept:
            raise ValueError(
                f"perplexity ({largest:g}) must be less than the {most} neighbours that a row has, or all "
                f"would count the same. Find {3 * largest:.0f}, or lower it to {max(most / 3, 1):.3g}."
            )
        kept = kept or (kept_neighbors(n, found, perplexity) if check else found)
        if kept < found:
            conditional = SparseRows.from_table(
                np.empty((n, kept), np.int32), np.empty((n, kept), np.float32)
            )
        else:
            conditional = replace(graph, values=np.empty_like(graph.values))
        log_radii = np.empty(n, np.float32)

        def calibrate_piece(rows: slice) -> None:
            distances, out = graph.part(rows), conditional.part(rows)
            p = conditional_probabilities(distances, perplexity).values
            squares = np.square(np.minimum(distances.values, LARGEST_VALUE))
            if len(p) == most * len(distances):
                means = np.vecdot(p.reshape(-1, most), squares.reshape(-1, most))
            else:
                means = replace(distances, values=p * squares).row_sums()
            log_radii[rows] = np.log(means + np.float32(1e-35))
            if kept < found:
                indices, flipped = keep_nearest(distances.table()[0], _flipped(p).reshape(-1, found), kept)
                out.indices[:], p = indices.ravel(), _flipped(flipped.ravel())
            out.values[:] = p

        parallel.each(calibrate_piece, graph.pieces(100_000))
        check = check and Spotcheck(check.rows, conditional_probabilities(check.graph, perplexity))
        return Affinities(conditional, neighbors.order, check, log_radii, neighbors.recall)


def _flipped(values: np.ndarray) -> np.ndarray:
    """Non-negative floats in the opposite order, as their bits are. A second flip undoes the first."""
    return (np.finfo(np.float32).max.view(np.int32) - values.view(np.int32)).view(np.float32)


def kept_neighbors(rows: int, found: int, perplexity: Perplexity) -> int:
    """In a large graph, memory goes to the neighbours that hold most of the weight."""
    if rows <= _WHOLE_ROWS:
        return found
    return min(found, math.ceil((2 if rows <= _MANY_ROWS else 1.25) * np.max(perplexity)) + 1)


def conditional_probabilities(distances: SparseRows, perplexity: Perplexity) -> SparseRows:
    entropies = np.log(as_perplexities(perplexity))
    probabilities = np.zeros_like(distances.values)

    def calibrate_piece(rows: slice) -> None:
        indptr = distances.indptr[rows.start : rows.stop + 1]
        scratch = np.empty((2, np.diff(indptr).max() + WIDTH), np.float32)
        for entropy in entropies:
            _calibrate(
                indptr, distances.values, entropy, 1 / len(entropies), scratch[0], scratch[1], probabilities
            )

    parallel.each(calibrate_piece, distances.pieces(100_000))
    return replace(distances, values=probabilities)


@formula
def excess_of(distance: Any, nearest: Any, farthest: Any) -> Any:
    """The squared distance beyond the nearest, from 0 to 1, whatever the scale."""
    reach = (np.float64(farthest) - nearest) * (np.float64(farthest) + nearest)
    return (np.float64(distance) - nearest) * (distance + nearest) * (1 / reach if reach > 0 else 0.0)


@formula
def next_guess(guess: Any, mass: float, first: float, second: float, entropy: float) -> tuple[bool, Any]:
    """Newton's method inside a bracket that only shrinks, from the sums of weight × energy⁰, ¹ and ²."""
    low, log_precision, high = guess
    mean = first / np.float64(mass)
    surplus = math.log(np.float64(mass)) + mean - entropy
    low, high = (log_precision, high) if surplus > 0 else (low, log_precision)
    step = surplus / (second / np.float64(mass) - mean * mean + 1e-9)
    log_precision += -3.0 if step < -3 else 3.0 if step > 3 else step
    settled = not (abs(surplus) > _TOLERANCE and high - low > 1e-3)
    return settled, (low, log_precision if low < log_precision < high else (low + high) / 2, high)


@kernel
def _calibrate(
    indptr: Array, distances: Array, entropy: float, share: float, excess: Array, weights: Array,
    probabilities: Array,
) -> None:  # fmt: skip
    for row in range(len(indptr) - 1):
        start, size = np.uint64(indptr[row]), np.uint64(indptr[row + 1] - indptr[row])
        nearest, farthest = np.float32(np.inf), np.float32(0)
        for j in range(size):
            distance = distances[start + j]
            nearest = distance if distance < nearest else nearest
            farthest = distance if distance > farthest else farthest
        for j in range(size):
            excess[j] = excess_of(distances[start + j], nearest, farthest)
        simd.store(excess, size, simd.zeros(1, WIDTH) + _FAR)

        guess, total = FIRST_GUESS, np.float32(1)
        for _ in range(MOST_TRIALS):
            precision = math.exp(guess[1])
            mass = first = second = simd.zeros(1, WIDTH)
            for at in range(0, np.int64(size), WIDTH):
                energy = simd.lesser(simd.load(excess, at, WIDTH) * precision, MOST_ENERGY)
                weight = math.exp(0 - energy)
                simd.store(weights, at, weight)
                mass, first = mass + weight, first + weight * energy
                second += weight * energy * energy
            total = simd.sums(mass)[0]
            settled, guess = next_guess(guess, total, simd.sums(first)[0], simd.sums(second)[0], entropy)
            if settled:
                break
        factor = np.float32(share / total)
        for j in range(size):
            probabilities[start + j] += weights[j] * factor
