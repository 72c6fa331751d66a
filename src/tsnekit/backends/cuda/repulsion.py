"""The potential φ(a) = Σⱼ w(a − yⱼ) of a map and its push, on the GPU: by pairs, or in 2-D by a grid."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cupy
import numpy as np

from tsnekit.backends.cuda.descent import squared_gap
from tsnekit.backends.cuda.launch import add_at, gpu_kernel, items
from tsnekit.layout.convolution import kernel_spectrum
from tsnekit.layout.extent import Extent
from tsnekit.layout.grid import SPLINE, Grid
from tsnekit.layout.repulsion import LEAST_GRID_TOTAL, Repulsion
from tsnekit.layout.similarity import Similarity, axes_of, damping
from tsnekit.runtime import parallel
from tsnekit.runtime.jit import Array, Axes, formula

# These follow from counts of operations, and have not been tuned on a GPU.
_MOST_FOR_PAIRS = 5000
_PAIRS_PER_LAUNCH = 2**36
_MOST_NODES = 2**24
_WHOLE_CHARGE = np.float32(2**30)  # in fixed point; the charge of 2³¹ points still fits 64 bits


def repel(Y: Array, repulsion: Repulsion, extent: Extent, push: Array) -> float:
    n, potential = len(Y), cupy.empty(len(Y), np.float32)
    if grid := grid_if_quicker(n, extent, repulsion.similarity, repulsion.method):
        GridField.of(Y, grid, repulsion.similarity).read(Y, potential, push)
        if (total := float(potential.sum()) - n) >= LEAST_GRID_TOTAL * n:
            return total
    PairField(Y, repulsion.similarity).read(Y, potential, push)
    return float(potential.sum())


def grid_if_quicker(
    n: int, extent: Extent, similarity: Similarity, method: str = "auto", fineness: int = 1
) -> Grid | None:
    if len(extent.sides) != 2 or method == "exact" or (method == "auto" and n <= _MOST_FOR_PAIRS):
        return None
    grid = Grid.over(extent, similarity, fineness)
    if max(grid.shape) ** 2 <= max(_MOST_NODES, 16 * n):
        return grid
    return grid_if_quicker(n, extent, similarity, method) if fineness > 1 else None


@dataclass(frozen=True)
class PairField:
    Y: Array
    similarity: Similarity

    def read(self, at: Array, potential: Array, push: Array) -> None:
        """Fill in both for each place. Where the places are the map itself, a point leaves itself out."""
        for rows in parallel.pieces(len(at), _PAIRS_PER_LAUNCH / self.Y.size):
            _sum_pairs(
                at[rows].size, at, rows.start, self.Y, at is self.Y, axes_of(at), self.similarity.scale,
                self.similarity.power, potential, push,
            )  # fmt: skip


@gpu_kernel
def _sum_pairs(
    count: int, at: Array, first: int, Y: Array, is_map: bool, axes: Axes, scale: float, power: float,
    potential: Array, push: Array,
) -> None:  # fmt: skip
    for item in items(count):
        i, axis = first + item // len(axes), item % len(axes)
        force = total = np.float32(0)
        for j in range(len(Y)):
            if not (is_map and j == i):
                u = damping(squared_gap(at, i, Y, j, axes), scale)
                w = u if power == np.float32(1) else u**power
                force, total = force + w * u * (at[i, axis] - Y[j, axis]), total + w
        push[i, axis] = force
        if axis == 0:
            potential[i] = total


@dataclass(frozen=True)
class GridField:
    grid: Grid
    coefficients: Array
    offset: np.float32  # what the grid's baseline took from the potential

    @classmethod
    def of(cls, Y: Array, grid: Grid, similarity: Similarity) -> "GridField":
        # Few sizes, so that FFT plans and the kernel's spectrum serve many steps.
        octave = 2 ** math.ceil(math.log2(least := 2 * max(grid.shape) + 6))
        padded = (octave * 3 // 4 if octave * 3 // 4 >= least else octave,) * 2
        charges = cupy.zeros(grid.shape, np.int64)
        _spread(len(Y), Y, grid.frame, charges)
        waves = cupy.fft.rfft2(charges.astype(np.float32) / _WHOLE_CHARGE, padded)
        waves *= _spectrum(cupy.cuda.Device().id, padded, grid.spacing, similarity, grid.baseline)
        return cls(
            grid, cupy.ascontiguousarray(cupy.fft.irfft2(waves, padded)), np.float32(grid.baseline * len(Y))
        )

    def read(self, at: Array, potential: Array, push: Array) -> None:
        """The places must lie within the grid's extent."""
        _read(
            len(at), at, self.grid.frame, self.coefficients, self.grid.per_slope, self.offset, potential, push
        )


@lru_cache(maxsize=2)
def _spectrum(
    device: int, padded: tuple[int, int], spacing: float, similarity: Similarity, baseline: float
) -> Array:
    return kernel_spectrum(padded, spacing, similarity, baseline, 0.0, None, cupy)


@formula
def _locate(coordinate: float, low: float, nodes_per_unit: float) -> tuple[Any, Any]:
    place = (coordinate - low) * nodes_per_unit
    return np.int32(place), place - np.float32(np.int32(place))


@formula
def _spline(node: int, t: float) -> tuple[Any, Any]:
    """The weight of one of a point's four nodes, and its slope."""
    linear, square, cube = SPLINE[1, node], SPLINE[2, node], SPLINE[3, node]
    slope = (np.float32(3) * cube * t + np.float32(2) * square) * t + linear
    return ((cube * t + square) * t + linear) * t + SPLINE[0, node], slope


@gpu_kernel
def _spread(count: int, Y: Array, frame: tuple[Any, ...], charges: Array) -> None:
    for i in items(count):
        row, s = _locate(Y[i, 0], frame[0], frame[2])
        column, t = _locate(Y[i, 1], frame[1], frame[2])
        for a in range(4):
            for b in range(4):
                weight = _spline(a, s)[0] * _spline(b, t)[0]
                add_at(charges, (row + a, column + b), np.int64(weight * _WHOLE_CHARGE))


@gpu_kernel
def _read(
    count: int, at: Array, frame: tuple[Any, ...], coefficients: Array, per_slope: float, offset: float,
    potential: Array, push: Array,
) -> None:  # fmt: skip
    for i in items(count):
        row, s = _locate(at[i, 0], frame[0], frame[2])
        column, t = _locate(at[i, 1], frame[1], frame[2])
        total = downward = sideways = np.float32(0)
        for a in range(4):
            for b in range(4):
                (down, down_slope), (across, across_slope) = _spline(a, s), _spline(b, t)
                value = coefficients[row + a, column + b]
                total += value * down * across
                downward, sideways = (
                    downward + value * down_slope * across,
                    sideways + value * down * across_slope,
                )
        potential[i], push[i, 0], push[i, 1] = total + offset, per_slope * downward, per_slope * sideways
