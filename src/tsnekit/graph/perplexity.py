"""Neighbours to affinities: a Gaussian around each row, as wide as the perplexity asks."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np

from tsnekit.graph.records import LARGEST_VALUE, Affinities, Neighbors, Spotcheck
from tsnekit.graph.rows import SparseRows
from tsnekit.graph.scan import keep_nearest
from tsnekit.runtime import lanes, parallel
from tsnekit.runtime.jit import Array, formula, kernel
from tsnekit.runtime.lanes import WIDTH

Perplexity = float | Sequence[float] | np.ndarray

DEFAULT_PERPLEXITY = 30.0
_WHOLE_ROWS, _MANY_ROWS = 30_000, 500_000
_TOLERANCE = 1e-4  # of the entropy, in nats
FIRST_GUESS = (-20.0, 1.7, 80.0)  # the log of a row's precision, between its bounds
MOST_TRIALS, MOST_ENERGY = 64, 100
_FAR = 1e30  # pads a row to whole vectors, and gets no weight


def default_perplexity(rows: int) -> float:
    return min(DEFAULT_PERPLEXITY, max(1.0, (rows - 1) / 3))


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
    """Each row's probabilities of picking its neighbours. Several perplexities give the mean of theirs.

    After an approximate search of over 30,000 rows, each row keeps only its likeliest picks. `kept` sets
    their number, for a graph that is part of a larger one.
    """
    with parallel.threads(n_jobs):
        graph, check, n = neighbors.graph, neighbors.spotcheck, len(neighbors.graph)
        found = len(graph.values) // n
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
            weighted = replace(distances, values=p * np.square(np.minimum(distances.values, LARGEST_VALUE)))
            log_radii[rows] = np.log(weighted.row_sums() + np.float32(1e-35))
            if kept < found:
                indices, negated = keep_nearest(
                    distances.indices.reshape(-1, found), -p.reshape(-1, found), kept
                )
                out.indices[:], p = indices.ravel(), -negated.ravel()
            out.values[:] = p

        parallel.each(calibrate_piece, graph.pieces(100_000))
        check = check and Spotcheck(check.rows, conditional_probabilities(check.graph, perplexity))
        return Affinities(conditional, neighbors.order, check, log_radii)


def kept_neighbors(rows: int, found: int, perplexity: Perplexity) -> int:
    """In a large graph, memory goes to the picks that hold most of the weight."""
    if rows <= _WHOLE_ROWS:
        return found
    return min(found, math.ceil((2 if rows <= _MANY_ROWS else 1.25) * np.max(perplexity)) + 1)


@singledispatch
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
        lanes.store(excess, size, lanes.zeros(1, WIDTH) + _FAR)

        guess, total = FIRST_GUESS, np.float32(1)
        for _ in range(MOST_TRIALS):
            precision = math.exp(guess[1])
            mass = first = second = lanes.zeros(1, WIDTH)
            for at in range(0, np.int64(size), WIDTH):
                energy = lanes.lesser(lanes.load(excess, at, WIDTH) * precision, MOST_ENERGY)
                weight = math.exp(0 - energy)
                lanes.store(weights, at, weight)
                mass, first = mass + weight, first + weight * energy
                second += weight * energy * energy
            total = lanes.sums(mass)[0]
            settled, guess = next_guess(guess, total, lanes.sums(first)[0], lanes.sums(second)[0], entropy)
            if settled:
                break
        factor = np.float32(share / total)
        for j in range(size):
            probabilities[start + j] += weights[j] * factor
