"""The pull along the edges of P."""

from functools import singledispatch

import numpy as np

from tsnekit.graph.symmetry import EdgeBlock
from tsnekit.layout.similarity import Similarity, axes_of, damping
from tsnekit.runtime import lanes
from tsnekit.runtime.jit import Array, Axes, kernel
from tsnekit.runtime.lanes import WIDTH


@singledispatch
def attract(
    Y: np.ndarray, block: EdgeBlock, similarity: Similarity, pull: np.ndarray, stiffness: np.ndarray
) -> None:
    """For the block's points, `pull` = Σⱼ p u (yᵢ − yⱼ) and `stiffness` = Σⱼ p u."""
    graph = block.graph
    _attract(
        graph.indptr, graph.indices, graph.values, block.points.start, Y, axes_of(Y), similarity.scale, pull,
        stiffness,
    )  # fmt: skip


@kernel
def _attract(
    indptr: Array, indices: Array, weights: Array, first: int, Y: Array, axes: Axes, scale: float,
    pull: Array, stiffness: Array,
) -> None:  # fmt: skip
    for row in range(np.uint64(len(indptr) - 1)):
        i = np.uint64(first) + row
        here = lanes.point(Y, i, axes)
        force, springs = lanes.zeros(axes, WIDTH), lanes.zeros(1, WIDTH)
        edge, stop = indptr[row], indptr[row + np.uint64(1)]
        while edge < stop:
            offset = here - lanes.gather(Y, indices, edge, axes)
            spring = lanes.load(weights, edge, WIDTH) * damping(lanes.fold(offset * offset), scale)
            force += spring * offset
            springs += spring
            edge += WIDTH
        lanes.set_point(pull, i, lanes.sums(force))
        stiffness[i] = lanes.sums(springs)[0]
