"""Repulsion on a grid, in one or two dimensions.

The push on a point is a constant times the slope of one potential, φ(y) = Σⱼ w(y − yⱼ), and Z = Σᵢ φ(yᵢ) − n.
Unit charges go onto the grid by cubic B-splines, and the slope comes back by the same splines.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsnekit.layout.convolution import potential_of
from tsnekit.layout.extent import Extent
from tsnekit.layout.similarity import Similarity
from tsnekit.runtime import parallel, simd
from tsnekit.runtime.jit import Array, formula, kernel

_SPACING = 0.55  # the widest at which maps end with the KL that exact forces give
_LEAST_NODES = 24  # across a small map, which gets a finer grid
_POINTS_PER_PIECE = 32_768  # fewer take less time than handing them to a thread

# The weights of a point's four nodes along an axis. Row k holds the coefficients of t^k.
SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]], np.float32) / np.float32(6)


@dataclass(frozen=True)
class Grid:
    spacing: float
    shape: tuple[int, int]
    frame: tuple[np.float32, ...]  # the corner, and the nodes in a unit
    baseline: float  # taken from every w
    per_slope: np.float32  # turns the potential's slope from node to node into the push

    @classmethod
    def over(cls, extent: Extent, similarity: Similarity, fineness: int = 1) -> "Grid":
        """Spacings come in octaves, so that the kernel's spectrum is rarely made anew."""
        # A line can afford a finer grid.
        widest = _SPACING / fineness * math.sqrt(min(similarity.dof, 1)) * len(extent.sides) / 2
        octaves = min(0, math.floor(math.log2(max(extent.span, 1e-6) / (_LEAST_NODES * widest))))
        spacing, scale = widest * 2.0**octaves, float(similarity.scale)
        rows, columns = (int(side / spacing) + 5 for side in (*extent.sides, 0)[:2])
        frame = (*map(np.float32, (*extent.low, 0)[:2]), np.float32(1 / spacing))
        # In a tiny map every w is nearly one, and float32 would lose the differences that make the slope.
        baseline = 1.0 if extent.span**2 * scale < 1 else 0.0
        return cls(
            spacing, (rows, columns), frame, baseline, np.float32(-0.5 / (scale * similarity.power * spacing))
        )


def repel_by_grid(Y: np.ndarray, extent: Extent, similarity: Similarity, push: np.ndarray) -> float:
    grid = Grid.over(extent, similarity)
    if Y.shape[1] == 2:
        return _repel_in_plane(Y, grid, similarity, push)
    flat_push = np.empty((len(Y), 2), np.float32)
    total = _repel_in_plane(np.hstack([Y, np.zeros_like(Y)]), grid, similarity, flat_push)
    push[:] = flat_push[:, :1]
    return total


def _repel_in_plane(Y: np.ndarray, grid: Grid, similarity: Similarity, push: np.ndarray) -> float:
    n, charges = len(Y), np.zeros(grid.shape, np.float32)
    for points in parallel.pieces(n, 2**22):
        _spread(Y[points], grid.frame, SPLINE, charges)
    potential = potential_of(charges, grid.spacing, similarity, grid.baseline)

    def read(points: slice) -> float:
        return _read_slopes(Y[points], grid.frame, SPLINE, potential, grid.per_slope, push[points])

    return sum(parallel.each(read, parallel.pieces(n, _POINTS_PER_PIECE))) + grid.baseline * n * n - n


@formula
def _locate(coordinate: float, low: float, nodes_per_unit: float, spline: Array) -> Any:
    """The first of a point's four nodes along an axis, their weights, and the weights' slopes."""
    place = (coordinate - low) * nodes_per_unit
    node = np.int32(place)
    t = simd.zeros(1, 4) + (place - np.float32(node))
    linear, square, cube = simd.load(spline, 4, 4), simd.load(spline, 8, 4), simd.load(spline, 12, 4)
    weights = ((cube * t + square) * t + linear) * t + simd.load(spline, 0, 4)
    return node, weights, (3 * cube * t + 2 * square) * t + linear


@kernel
def _spread(Y: Array, frame: tuple[Any, ...], spline: Array, charges: Array) -> None:
    stride = charges.shape[1]
    for i in range(len(Y)):
        row, down, _ = _locate(Y[i, 0], frame[0], frame[2], spline)
        column, across, _ = _locate(Y[i, 1], frame[1], frame[2], spline)
        at = row * stride + column
        patch = simd.load_rows(charges, at, stride, (0, 0, 0, 0), 4)
        simd.store_rows(charges, at, stride, patch + across * simd.entries(down))


@kernel
def _read_slopes(
    Y: Array, frame: tuple[Any, ...], spline: Array, potential: Array, per_slope: float, push: Array,
) -> float:  # fmt: skip
    stride, total = potential.shape[1], 0.0
    for i in range(len(Y)):
        row, down, down_slope = _locate(Y[i, 0], frame[0], frame[2], spline)
        column, across, across_slope = _locate(Y[i, 1], frame[1], frame[2], spline)
        patch = simd.load_rows(potential, row * stride + column, stride, (0, 0, 0, 0), 4)
        line = simd.fold(patch * simd.entries(down))
        push[i, 0] = per_slope * simd.sums(simd.fold(patch * simd.entries(down_slope)) * across)[0]
        push[i, 1] = per_slope * simd.sums(line * across_slope)[0]
        total += simd.sums(line * across)[0]
    return total
