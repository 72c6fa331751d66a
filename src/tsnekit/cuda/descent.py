"""The loops of a step on the card, except the repulsion. The step's rules are the CPU's own formulas.

A thread works out one coordinate of a force, so a map of any dimension needs no memory for each thread.
"""

from typing import Any

import cupy
import numpy as np

from tsnekit.cuda.affinities import CardRows
from tsnekit.cuda.launch import card_kernel, items
from tsnekit.graph.symmetry import EdgeBlock
from tsnekit.layout.attraction import attract
from tsnekit.layout.divergence import mean_stretch
from tsnekit.layout.extent import moments_of
from tsnekit.layout.forces import Forces
from tsnekit.layout.optimizers import State, move_point, move_points
from tsnekit.layout.similarity import Similarity, axes_of, damping, stretch_of
from tsnekit.runtime.jit import Array, Axes, formula

_PARTIAL_SUMS = 8192


@formula
def squared_gap(A: Array, i: int, B: Array, j: int, axes: Axes) -> Any:
    total = np.float32(0)
    for axis in range(len(axes)):
        total += (A[i, axis] - B[j, axis]) ** 2
    return total


@formula
def pull_on(
    A: Array, i: int, axis: int, Y: Array, partners: Array, weights: Array, axes: Axes, scale: float
) -> tuple[Any, Any]:  # fmt: skip
    """Σⱼ p u (aᵢ − yⱼ) along one axis, and Σⱼ p u."""
    force = springs = np.float32(0)
    for edge in range(len(partners)):
        j = partners[edge]
        spring = weights[edge] * damping(squared_gap(A, i, Y, j, axes), scale)
        force, springs = force + spring * (A[i, axis] - Y[j, axis]), springs + spring
    return force, springs


@formula
def stretch_at(
    A: Array, i: int, Y: Array, partners: Array, weights: Array, axes: Axes, scale: float, power: float
) -> Any:  # fmt: skip
    """Σⱼ p (−log w)"""
    total = np.float32(0)
    for edge in range(len(partners)):
        total += weights[edge] * stretch_of(squared_gap(A, i, Y, partners[edge], axes), scale, power)
    return total


@attract.register(cupy.ndarray)
def _attract_on_card(
    Y: Array, block: EdgeBlock, similarity: Similarity, pull: Array, stiffness: Array
) -> None:
    graph = block.graph
    _attract(
        len(graph) * Y.shape[1], graph.indptr, graph.indices, graph.values, block.points.start, Y, axes_of(Y),
        similarity.scale, pull, stiffness,
    )  # fmt: skip


@card_kernel
def _attract(
    count: int, indptr: Array, indices: Array, weights: Array, first: int, Y: Array, axes: Axes, scale: float,
    pull: Array, stiffness: Array,
) -> None:  # fmt: skip
    for item in items(count):
        row, axis = item // len(axes), item % len(axes)
        i, start, stop = first + row, indptr[row], indptr[row + 1]
        pull[i, axis], springs = pull_on(Y, i, axis, Y, indices[start:stop], weights[start:stop], axes, scale)
        if axis == 0:
            stiffness[i] = springs


@move_points.register(cupy.ndarray)
def _move_points(moved: Array, state: State, forces: Forces, layout: Array, numbers: np.ndarray) -> float:
    squared = cupy.empty(len(moved), np.float32)
    _move(
        len(moved), state.Y, axes_of(moved), forces.pull, forces.stiffness, forces.push, layout,
        cupy.asarray(numbers), state.velocity, state.gains, moved, squared,
    )  # fmt: skip
    return float(squared.sum())


@card_kernel
def _move(
    count: int, Y: Array, axes: Axes, pull: Array, stiffness: Array, push: Array, layout: Array,
    numbers: Array, velocity: Array, gains: Array, moved: Array, squared: Array,
) -> None:  # fmt: skip
    for i in items(count):
        squared[i] = move_point(i, Y, axes, pull, stiffness, push, layout, numbers, velocity, gains, moved)


@moments_of.register(cupy.ndarray)
def _moments_of(Y: Array) -> np.ndarray:
    partial = cupy.empty((4, Y.shape[1], min(len(Y), _PARTIAL_SUMS)))
    _partial_moments(partial.size // 4, Y, partial)
    (minus_low, high), (mean, square) = partial[:2].max(axis=2).get(), partial[2:].sum(axis=2).get() / len(Y)
    with np.errstate(all="ignore"):  # the map may have blown up
        return np.array([-minus_low, high + minus_low, mean, square - mean * mean])


@card_kernel
def _partial_moments(count: int, Y: Array, partial: Array) -> None:
    for item in items(count):
        part, axis = item // Y.shape[1], item % Y.shape[1]
        low, high, total, squares = np.inf, -np.inf, 0.0, 0.0
        for i in range(part, len(Y), partial.shape[2]):
            y = np.float64(Y[i, axis])
            low, high, total, squares = min(low, y), max(high, y), total + y, squares + y * y
        partial[0, axis, part], partial[1, axis, part] = -low, high
        partial[2, axis, part], partial[3, axis, part] = total, squares


@mean_stretch.register(CardRows)
def _mean_stretch(graph: CardRows, rows: Array, Y: Array, similarity: Similarity) -> float:
    sums = cupy.empty(len(graph), np.float32)
    _stretch(
        len(graph), Y[rows], Y, *graph.table(), axes_of(Y), similarity.scale, similarity.power, sums
    )  # fmt: skip
    return float(sums.sum()) / float(graph.values.sum())


@card_kernel
def _stretch(
    count: int, A: Array, Y: Array, indices: Array, p: Array, axes: Axes, scale: float, power: float,
    sums: Array,
) -> None:  # fmt: skip
    for i in items(count):
        sums[i] = stretch_at(A, i, Y, indices[i], p[i], axes, scale, power)
