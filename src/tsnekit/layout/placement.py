"""New points into a map that stays as it is.

Each point minimises its own KL(p‖q), where p is over its neighbours and qⱼ = wⱼ / φ, with φ = Σⱼ wⱼ over the
whole map. Up to a constant, that is Σⱼ pⱼ (−log wⱼ) + log φ. No term involves another new point.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsnekit.graph.rows import SparseRows
from tsnekit.layout.extent import Extent
from tsnekit.layout.similarity import Similarity, axes_of, damping, similarity_of, stretch_of
from tsnekit.layout.tree import build_tree, sources_around
from tsnekit.runtime import parallel, simd
from tsnekit.runtime.jit import formula, kernel
from tsnekit.runtime.simd import WIDTH

Array = np.ndarray
Point = tuple[float, ...]

MOST_STEPS = 60  # most points settle in a dozen
SETTLED = 3e-3  # a step this short ends the descent
_REACH = 1.0  # how far a point moves before the tree is walked again
_POINTS_PER_PIECE = 500  # a few milliseconds of work


@dataclass(frozen=True)
class FixedMap:
    Y: np.ndarray
    similarity: Similarity
    tree: tuple[np.ndarray, ...]
    bounds: np.ndarray


def bounds_around(extent: Extent) -> np.ndarray:
    """The least and greatest coordinates of a new point. Outside a small map, its cost can fall for ever."""
    margin = 1 + 0.02 * extent.span
    return np.array([extent.low - margin, extent.low + extent.sides + margin], np.float32)


def fixed_map(Y: np.ndarray, similarity: Similarity) -> FixedMap:
    Y = np.array(Y, np.float32, order="C")
    return FixedMap(Y, similarity, build_tree(Y, extent := Extent.of(Y))[:3], bounds_around(extent))


def place(
    conditional: SparseRows, fixed: FixedMap, exaggeration: float = 1.0, angle: float = 0.35
) -> np.ndarray:
    """A position for each row of `conditional`, which holds its p(j|i) over the map's points.

    Every row needs an entry. An `exaggeration` under 1 counts as 1, or the cost would fall without end
    away from the map.
    """
    (n, dimensions), similarity = fixed.Y.shape, fixed.similarity
    placed = np.empty((len(conditional), dimensions), np.float32)
    numbers = np.array(
        [similarity.scale, similarity.power, max(exaggeration, 1), *similarity.opening(angle)], "f4"
    )

    def weighted_points(count: int) -> tuple[np.ndarray, np.ndarray]:
        return np.empty((dimensions, count + WIDTH), np.float32), np.empty(count + WIDTH, np.float32)

    def settle(rows: slice) -> None:
        indptr = conditional.indptr[rows.start : rows.stop + 1]
        _place(
            indptr, conditional.indices, conditional.values, fixed.Y, axes_of(fixed.Y), *fixed.tree, numbers,
            fixed.bounds, np.empty(128, np.int64), *weighted_points(np.diff(indptr).max()),
            *weighted_points(n), placed[rows],
        )  # fmt: skip

    parallel.each(settle, parallel.pieces(len(placed), _POINTS_PER_PIECE))
    return placed


@formula
def is_worth_trying(p: float, k: int) -> Any:
    """Whether one of k neighbours is heavy enough to be tried as the start."""
    return p * np.float32(4 * k) >= np.float32(1)


@formula
def next_rate(rate: Any, improved: bool) -> Any:
    """A rate of 1 steps to where the neighbours' springs would balance the push as it stands."""
    return rate * np.float32(1.5 if improved else 0.3)


@kernel
def _cost_and_step(
    here: Point, neighbors: Array, p: Array, k: int, sources: Array, masses: Array, count: int, numbers: Array
) -> tuple[float, Point]:
    """The cost at a place, and its downhill gradient divided by the curvature of the pull."""
    scale, power, exaggeration = numbers[0], numbers[1], numbers[2]
    pull = push = simd.zeros(here, WIDTH)
    stretch = springs = similarities = simd.zeros(1, WIDTH)
    for at in range(0, k, WIDTH):
        offset = here - simd.load_rows(neighbors, at, neighbors.shape[1], here, WIDTH)
        squared, weight = simd.fold(offset * offset), exaggeration * simd.load(p, at, WIDTH)
        spring = weight * damping(squared, scale)
        stretch += weight * stretch_of(squared, scale, power)
        pull, springs = pull + spring * offset, springs + spring
    for at in range(0, count, WIDTH):
        offset = here - simd.load_rows(sources, at, sources.shape[1], here, WIDTH)
        squared = simd.fold(offset * offset)
        w = simd.load(masses, at, WIDTH) * similarity_of(squared, scale, power)
        push, similarities = push + w * damping(squared, scale) * offset, similarities + w
    potential = simd.sums(similarities)[0] + np.float32(1e-30)
    step = simd.sums((push / potential - pull) / simd.sums(springs)[0])
    return simd.sums(stretch)[0] + math.log(potential), step


@formula
def _most_central(neighbors: Array, p: Array, k: int, axes: Point, scale: float, power: float) -> Point:
    """The neighbour that stretches the springs least. Their mean could lie in the void between two groups."""
    best, least = 0, np.float32(np.inf)
    for candidate in range(k):
        if not is_worth_trying(p[candidate], k):
            continue
        here = simd.sums(simd.load_rows(neighbors, candidate, neighbors.shape[1], axes, 1))
        stretch = simd.zeros(1, WIDTH)
        for at in range(0, k, WIDTH):
            offset = here - simd.load_rows(neighbors, at, neighbors.shape[1], axes, WIDTH)
            stretch += simd.load(p, at, WIDTH) * stretch_of(simd.fold(offset * offset), scale, power)
        if simd.sums(stretch)[0] < least:
            best, least = candidate, simd.sums(stretch)[0]
    return simd.sums(simd.load_rows(neighbors, best, neighbors.shape[1], axes, 1))


@formula
def _squared_gap(a: Point, b: Point) -> float:
    gap = simd.zeros(a, 1) + a - b
    return simd.sums(simd.fold(gap * gap))[0]


@kernel
def _place(
    indptr: Array, indices: Array, values: Array, Y: Array, axes: Point,
    links: Array, shapes: Array, points: Array, numbers: Array, bounds: Array,
    stack: Array, neighbors: Array, p: Array, sources: Array, masses: Array, placed: Array,
) -> None:  # fmt: skip
    for i in range(len(placed)):
        first, k = indptr[i], indptr[i + 1] - indptr[i]
        for j in range(k + WIDTH):  # the last neighbour, without weight, fills the last vector
            p[j] = values[first + j] if j < k else 0
            for axis in range(len(axes)):
                neighbors[axis, j] = Y[indices[first + min(j, k - 1)], axis]

        here = listed_at = step = _most_central(neighbors, p, k, axes, numbers[0], numbers[1])
        rate, cost, count = np.float32(1), np.float32(0), 0
        for _ in range(MOST_STEPS):
            if not count or _squared_gap(here, listed_at) > _REACH**2:
                count = sources_around(
                    here, links, shapes, points, numbers[3], numbers[4], stack, sources, masses
                )
                cost, step = _cost_and_step(here, neighbors, p, k, sources, masses, count, numbers)
                listed_at = here
            there = simd.sums(here + (simd.zeros(axes, 1) + step) * rate)
            if not _squared_gap(here, there) > SETTLED**2:
                break
            new_cost, new_step = _cost_and_step(there, neighbors, p, k, sources, masses, count, numbers)
            better = new_cost < cost
            for axis in range(len(axes)):
                better &= bounds[0, axis] <= there[axis] <= bounds[1, axis]
            rate = next_rate(rate, better)
            if better:
                here, cost, step = there, new_cost, new_step
        simd.set_point(placed, i, here)
