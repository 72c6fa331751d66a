"""New points into a fixed map, on the GPU. The cost and the descent are those of `layout.placement`."""

import math
from dataclasses import dataclass

import cupy
import numpy as np

from tsnekit.backends.cuda.descent import extent, pull_on, stretch_at
from tsnekit.backends.cuda.launch import gpu_kernel, items
from tsnekit.backends.cuda.repulsion import GridField, PairField, grid_if_quicker
from tsnekit.graph.rows import SparseRows
from tsnekit.layout.extent import Extent
from tsnekit.layout.placement import MOST_STEPS, SETTLED, bounds_around, is_worth_trying, next_rate
from tsnekit.layout.similarity import Similarity, axes_of
from tsnekit.runtime.jit import Array, Axes


@dataclass(frozen=True)
class GpuMap:
    Y: Array
    similarity: Similarity
    field: GridField | PairField
    bounds: Array


def fixed_map(Y: Array, similarity: Similarity) -> GpuMap:
    bounds = bounds_around(extent(Y))
    grid = grid_if_quicker(len(Y), Extent.of(bounds), similarity, fineness=2)  # it is made only once
    field = GridField.of(Y, grid, similarity) if grid else PairField(Y, similarity)
    return GpuMap(Y, similarity, field, cupy.asarray(bounds))


def place(conditional: SparseRows, fixed: GpuMap, exaggeration: float = 1.0) -> np.ndarray:
    (indices, p), Y, count = conditional.table(), fixed.Y, len(conditional)
    shape = axes_of(Y), fixed.similarity.scale, fixed.similarity.power
    springs = p * np.float32(max(exaggeration, 1))

    def cost_and_step(at: Array) -> tuple[Array, Array]:
        cost, step = cupy.empty(count, np.float32), cupy.empty_like(at)
        fixed.field.read(at, cost, step)
        _cost_and_step(count, at, Y, indices, springs, *shape, cost, step)
        return cost, step

    central = cupy.empty(count, np.int32)
    _most_central(count, Y, indices, p, *shape, central)
    here, rate = Y[central], cupy.ones((count, 1), np.float32)
    cost, step = cost_and_step(here)
    for _ in range(MOST_STEPS):
        going = cupy.square(step * rate).sum(axis=1, keepdims=True) > SETTLED**2
        if not going.any():
            break
        there = here + step * rate
        going &= ((there >= fixed.bounds[0]) & (there <= fixed.bounds[1])).all(axis=1, keepdims=True)
        there = cupy.where(going, there, here)  # the grid ends at the bounds
        new_cost, new_step = cost_and_step(there)
        better = going & (new_cost < cost)[:, None]
        rate = cupy.where(better, next_rate(rate, True), next_rate(rate, False))
        here, step = cupy.where(better, there, here), cupy.where(better, new_step, step)
        cost = cupy.where(better[:, 0], new_cost, cost)
    return here.get()


@gpu_kernel
def _most_central(
    count: int, Y: Array, indices: Array, p: Array, axes: Axes, scale: float, power: float, central: Array
) -> None:  # fmt: skip
    for i in items(count):
        central[i], least = indices[i, 0], np.float32(np.inf)
        for j in range(p.shape[1]):
            if is_worth_trying(p[i, j], p.shape[1]):
                stretch = stretch_at(Y, indices[i, j], Y, indices[i], p[i], axes, scale, power)
                if stretch < least:
                    central[i], least = indices[i, j], stretch


@gpu_kernel
def _cost_and_step(
    count: int, at: Array, Y: Array, indices: Array, p: Array, axes: Axes, scale: float, power: float,
    cost: Array, step: Array,
) -> None:  # fmt: skip
    """`cost` and `step` come in as the potential and the push."""
    for i in items(count):
        # Far from all points, the grid's error can pass the potential. No step may end there.
        potential = cost[i] if cost[i] > np.float32(0) else np.float32(np.inf)
        cost[i] = stretch_at(at, i, Y, indices[i], p[i], axes, scale, power) + math.log(potential)
        for axis in range(len(axes)):
            pull, springs = pull_on(at, i, axis, Y, indices[i], p[i], axes, scale)
            step[i, axis] = (step[i, axis] / potential - pull) / springs
