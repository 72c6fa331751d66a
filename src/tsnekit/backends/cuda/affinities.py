"""From neighbours to the edges of P, on the GPU."""

import math
from dataclasses import replace

import cupy
import numpy as np

from tsnekit.backends.cuda.launch import gpu_kernel, items
from tsnekit.graph import perplexity as widths
from tsnekit.graph.perplexity import FIRST_GUESS, MOST_ENERGY, MOST_TRIALS, Perplexity, excess_of, next_guess
from tsnekit.graph.records import Affinities, Neighbors, Spotcheck
from tsnekit.graph.rows import SparseRows
from tsnekit.graph.symmetry import NEGLIGIBLE, SAMPLED_EDGES, EdgeBlock, Edges, lightest_kept
from tsnekit.runtime import progress
from tsnekit.runtime.jit import Array

_ENTRIES_PER_BLOCK = 2**25  # a few gigabytes of scratch memory


class GpuRows(SparseRows):
    """On the GPU, where all rows have the same length and the nearest entry first."""

    @classmethod
    def from_table(cls, indices: Array, values: Array) -> "GpuRows":
        return cls(cupy.arange(len(indices) + 1) * indices.shape[1], indices.ravel(), values.ravel())

    def take(self, rows: Array) -> "GpuRows":
        return self.from_table(*(part[rows] for part in self.table()))


def calibrate(neighbors: Neighbors, perplexity: Perplexity) -> Affinities:
    """`graph.calibrate`, for the GPU's own search."""
    conditional, check = conditional_probabilities(neighbors.graph, perplexity), neighbors.spotcheck
    if check:
        indices, p = conditional.table()
        kept = widths.kept_neighbors(len(p), p.shape[1], perplexity)
        conditional = GpuRows.from_table(indices[:, :kept], p[:, :kept])
        check = Spotcheck(check.rows, conditional_probabilities(check.graph, perplexity))
    return Affinities(conditional, neighbors.order, check, recall=neighbors.recall)


def conditional_probabilities(distances: SparseRows, perplexity: Perplexity) -> SparseRows:
    entropies, table = np.log(widths.as_perplexities(perplexity)), distances.table()[1]
    p = cupy.zeros_like(table)
    for rows in distances.pieces(_ENTRIES_PER_BLOCK):
        excess = cupy.empty((table.shape[1], rows.stop - rows.start), np.float32)
        for entropy in entropies:
            _calibrate(excess.shape[1], table[rows], entropy, 1 / len(entropies), excess, p[rows])
    return replace(distances, values=p.ravel())


@gpu_kernel
def _calibrate(count: int, distances: Array, entropy: float, share: float, excess: Array, p: Array) -> None:
    for row in items(count):
        size = distances.shape[1]
        for j in range(size):
            excess[j, row] = excess_of(distances[row, j], distances[row, 0], distances[row, size - 1])
        guess, precision, mass = FIRST_GUESS, np.float32(0), np.float32(1)
        for _ in range(MOST_TRIALS):
            precision = np.float32(math.exp(guess[1]))
            mass = first = second = np.float32(0)
            for j in range(size):
                energy = min(excess[j, row] * precision, np.float32(MOST_ENERGY))
                weight = np.float32(math.exp(-energy))
                mass, first, second = (
                    mass + weight,
                    first + weight * energy,
                    second + weight * energy * energy,
                )
            settled, guess = next_guess(guess, mass, first, second, entropy)
            if settled:
                break
        factor = np.float32(share / mass)
        for j in range(size):
            p[row, j] += factor * np.float32(math.exp(-excess[j, row] * precision))


def symmetrize(affinities: Affinities, kept_mass: float = 1.0) -> Edges:
    order: Array = affinities.order
    n = len(affinities)
    number = cupy.empty_like(order)
    number[order] = cupy.arange(n, dtype=np.int32)
    outgoing = affinities.conditional.take(order)
    targets, width = number[outgoing.indices], len(outgoing.values) // n

    def merge(points: slice) -> tuple[Array, Array]:
        """The points' edges, as point × 2³² + partner in rising order, and their weights."""
        out = cupy.arange(points.start * width, points.stop * width)
        into = cupy.flatnonzero((targets >= points.start) & (targets < points.stop))
        pairs = cupy.concatenate(
            [out // width << 32 | targets[out], targets[into].astype(np.int64) << 32 | into // width]
        )
        ranked = cupy.argsort(pairs)
        pairs, weights = pairs[ranked], outgoing.values[cupy.concatenate([out, into])[ranked]]
        is_first = cupy.ones(len(pairs), bool)
        is_first[1:] = pairs[1:] != pairs[:-1]
        weights[:-1] += weights[1:] * ~is_first[1:]  # an edge between mutual neighbours is there twice
        return pairs[is_first], weights[is_first]

    pieces = outgoing.pieces(_ENTRIES_PER_BLOCK)
    merged = progress.each("Affinities", merge, pieces)
    stride = 2 * len(targets) // SAMPLED_EDGES + 1
    cut = lightest_kept(np.concatenate([weights[::stride].get() for _, weights in merged]), kept_mass)

    def thin(points: slice) -> tuple[EdgeBlock, np.ndarray]:
        (pairs, weights), count = merged.pop(0), points.stop - points.start
        sources, heavy = (pairs >> 32) - points.start, weights >= cut
        is_held = cupy.zeros(count, bool)  # a point with only light edges keeps them, or it would drift away
        is_held[sources[heavy]] = True
        kept = cupy.flatnonzero((heavy | ~is_held[sources]) & (weights > NEGLIGIBLE))
        indptr = cupy.searchsorted(sources[kept], cupy.arange(count + 1))
        graph = SparseRows(indptr, (pairs[kept] & 0xFFFFFFFF).astype(np.int32), weights[kept])
        return EdgeBlock.with_totals(points, graph, weights)

    return Edges.of([thin(points) for points in pieces], order)
