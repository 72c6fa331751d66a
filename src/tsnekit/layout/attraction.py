"""Sums along the edges of P: their pull, and their part of the objective."""

import numpy as np

from tsnekit.graph.rows import SparseRows
from tsnekit.graph.symmetry import EdgeBlock
from tsnekit.layout.similarity import Similarity, axes_of, damping
from tsnekit.runtime import parallel, simd
from tsnekit.runtime.jit import Array, Axes, kernel
from tsnekit.runtime.simd import WIDTH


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
        here = simd.point(Y, i, axes)
        force, springs = simd.zeros(axes, WIDTH), simd.zeros(1, WIDTH)
        edge, stop = indptr[row], indptr[row + np.uint64(1)]
        while edge < stop:
            offset = here - simd.gather(Y, indices, edge, axes)
            spring = simd.load(weights, edge, WIDTH) * damping(simd.fold(offset * offset), scale)
            force += spring * offset
            springs += spring
            edge += WIDTH
        simd.set_point(pull, i, simd.sums(force))
        stiffness[i] = simd.sums(springs)[0]


def mean_stretch(graph: SparseRows, rows: np.ndarray, Y: np.ndarray, similarity: Similarity) -> float:
    """The weighted mean of −log w over the edges. The graph's row i is the map's `rows[i]`."""

    def total(some: slice) -> tuple[float, float]:
        indptr = graph.indptr[some.start : some.stop + 1]
        weights = graph.values[indptr[0] : indptr[-1]]
        squared = np.empty_like(weights)
        _squared_lengths(indptr, graph.indices, rows[some], Y, axes_of(Y), squared)
        return float(weights @ similarity.minus_log(squared)), float(weights.sum())

    stretch, mass = np.sum(parallel.each(total, graph.pieces(100_000)), axis=0)
    return float(stretch / mass)


@kernel
def _squared_lengths(
    indptr: Array, indices: Array, rows: Array, Y: Array, axes: Axes, squared: Array,
) -> None:  # fmt: skip
    first = np.uint64(indptr[0])
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for edge in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            total = np.float32(0)
            for axis in range(len(axes)):
                offset = Y[row, axis] - Y[np.uint32(indices[edge]), axis]
                total += offset * offset
            squared[edge - first] = total
