"""The loops of a step on the GPU, except the repulsion. The step's rules are the CPU's own formulas.

A thread works out one coordinate of a force, so a map of any dimension needs no memory for each thread.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
import numpy as np

from tsnekit.backends.cuda.launch import gpu_kernel, items
from tsnekit.graph.rows import SparseRows
from tsnekit.graph.symmetry import EdgeBlock
from tsnekit.layout.extent import Extent
from tsnekit.layout.moves import adaptive_move, anchor_terms, classic_move
from tsnekit.layout.similarity import Similarity, axes_of, damping, stretch_of
from tsnekit.runtime.jit import Array, Axes, formula

_PARTIAL_SUMS = 8192  # threads enough to keep memory busy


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


def attract(Y: Array, block: EdgeBlock, similarity: Similarity, pull: Array, stiffness: Array) -> None:
    graph = block.graph
    _attract(
        len(graph) * Y.shape[1], graph.indptr, graph.indices, graph.values, block.points.start, Y, axes_of(Y),
        similarity.scale, pull, stiffness,
    )  # fmt: skip


@gpu_kernel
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


def _move(loop: Callable[..., None], *arrays: Array) -> float:
    *of_points, numbers = arrays
    squared = cupy.empty(len(arrays[0]), np.float32)
    loop(len(squared), axes_of(arrays[0]), *of_points, cupy.asarray(numbers), squared)
    return float(squared.sum())


@gpu_kernel
def _adaptive(
    count: int, axes: Axes, moved: Array, Y: Array, pull: Array, push: Array, layout: Array, anchors: Array,
    grips: Array, velocity: Array, stiffness: Array, numbers: Array, squared: Array,
) -> None:  # fmt: skip
    for i in items(count):
        squared[i] = adaptive_move(
            i, axes, moved, Y, pull, push, layout, anchors, grips, velocity, stiffness, numbers
        )


@gpu_kernel
def _classic(
    count: int, axes: Axes, moved: Array, Y: Array, pull: Array, push: Array, layout: Array, anchors: Array,
    grips: Array, velocity: Array, gains: Array, numbers: Array, squared: Array,
) -> None:  # fmt: skip
    for i in items(count):
        squared[i] = classic_move(
            i, axes, moved, Y, pull, push, layout, anchors, grips, velocity, gains, numbers
        )


move_adaptively, move_classically = partial(_move, _adaptive), partial(_move, _classic)


def anchor_sums(Y: Array, pull: Array, anchors: Array, grips: Array, numbers: np.ndarray) -> np.ndarray:
    terms = cupy.empty((3, len(Y)), np.float32)
    _anchor_terms(len(Y), axes_of(Y), Y, pull, anchors, grips, cupy.asarray(numbers), terms)
    return terms.sum(axis=1, dtype=np.float64).get()


@gpu_kernel
def _anchor_terms(
    count: int, axes: Axes, Y: Array, pull: Array, anchors: Array, grips: Array, numbers: Array, terms: Array
) -> None:
    for i in items(count):
        terms[0, i], terms[1, i], terms[2, i] = anchor_terms(i, axes, Y, pull, anchors, grips, numbers)


def extent(Y: Array) -> Extent:
    parts = cupy.empty((4, Y.shape[1], min(len(Y), _PARTIAL_SUMS)))
    _partial_moments(parts.size // 4, Y, parts)
    (minus_low, high), (mean, square) = parts[:2].max(axis=2).get(), parts[2:].sum(axis=2).get() / len(Y)
    with np.errstate(all="ignore"):  # the map may have blown up
        return Extent.from_moments(-minus_low, high + minus_low, mean, square - mean * mean)


@gpu_kernel
def _partial_moments(count: int, Y: Array, parts: Array) -> None:
    for item in items(count):
        part, axis = item // Y.shape[1], item % Y.shape[1]
        low, high, total, squares = np.inf, -np.inf, 0.0, 0.0
        for i in range(part, len(Y), parts.shape[2]):
            y = np.float64(Y[i, axis])
            low, high, total, squares = min(low, y), max(high, y), total + y, squares + y * y
        parts[0, axis, part], parts[1, axis, part] = -low, high
        parts[2, axis, part], parts[3, axis, part] = total, squares


def mean_stretch(graph: SparseRows, rows: Array, Y: Array, similarity: Similarity) -> float:
    sums = cupy.empty(len(graph), np.float32)
    _stretch(
        len(graph), Y[rows], Y, *graph.table(), axes_of(Y), similarity.scale, similarity.power, sums
    )  # fmt: skip
    return float(sums.sum()) / float(graph.values.sum())


@gpu_kernel
def _stretch(
    count: int, A: Array, Y: Array, indices: Array, p: Array, axes: Axes, scale: float, power: float,
    sums: Array,
) -> None:  # fmt: skip
    for i in items(count):
        sums[i] = stretch_at(A, i, Y, indices[i], p[i], axes, scale, power)
