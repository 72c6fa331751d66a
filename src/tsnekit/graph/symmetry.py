"""Affinities to the edges that the layout walks: symmetric, thinned and renumbered in one pass."""

import threading
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from tsnekit.graph.records import Affinities
from tsnekit.graph.rows import SparseRows
from tsnekit.runtime import parallel, progress
from tsnekit.runtime.jit import Array, kernel
from tsnekit.runtime.simd import WIDTH

SAMPLED_EDGES = 200_000  # they give the weight at which to cut, to a percent
NEGLIGIBLE = 1e-20  # a lighter edge would bring slow subnormal numbers into the forces
_BLOCK_ENTRIES = 400_000  # a block's attraction then takes far longer than handing it to a thread
_FITS_IN_CACHE = 20_000  # points, below which their numbering does not matter


@dataclass(frozen=True)
class EdgeBlock:
    """The edges of a run of points. On the CPU, edges of weight zero pad each point's to whole vectors."""

    points: slice
    graph: SparseRows

    @classmethod
    def with_totals(
        cls, points: slice, thin: SparseRows, weights: np.ndarray
    ) -> tuple["EdgeBlock", np.ndarray]:
        """`weights` are those of all the points' edges, before thinning."""
        p_log_p = weights @ np.log(np.maximum(weights, np.float32(1e-30)))
        return cls(points, thin), np.array(
            [float(total) for total in (thin.values.sum(), weights.sum(), p_log_p)]
        )


@dataclass(frozen=True)
class Edges:
    blocks: list[EdgeBlock]
    order: np.ndarray  # point i is row order[i]
    weight_scale: float  # times this, the weights sum to the number of points
    entropy: float  # of the whole P, before thinning

    @classmethod
    def of(cls, blocks_with_totals: list[tuple[EdgeBlock, np.ndarray]], order: np.ndarray) -> "Edges":
        blocks, totals = zip(*blocks_with_totals, strict=True)
        kept, whole, p_log_p = np.sum(totals, axis=0)
        return cls(list(blocks), order, len(order) / kept, np.log(whole) - p_log_p / whole)


def lightest_kept(sample: np.ndarray, kept_mass: float) -> np.float32:
    """The weight from which on a sample of edges holds `kept_mass`."""
    if kept_mass >= 1 or not len(sample):
        return np.float32(0)
    weights = np.sort(sample)
    mass = np.cumsum(weights, dtype=np.float64)
    return weights[np.searchsorted(mass, (1 - kept_mass) * mass[-1])]


def symmetrize(affinities: Affinities, kept_mass: float = 1.0, title: str | None = "Affinities") -> Edges:
    """The heaviest edges of P that together hold `kept_mass` of it."""
    outgoing, n = affinities.conditional, len(affinities)
    order = _numbering(affinities)
    number = np.empty(n, np.int32)
    number[order] = np.arange(n)
    incoming = _transpose(outgoing, order, number)
    sizes = np.diff(outgoing.indptr)[order] + np.diff(incoming.indptr)

    scratch = threading.local()

    def merge(points: np.ndarray) -> SparseRows:
        if not hasattr(scratch, "seen_at"):
            scratch.seen_at = np.zeros(n, np.int32)
        indptr, indices, weights = _room(len(points), sizes[points].sum())
        _merge(
            points, order, number,
            outgoing.indptr, outgoing.indices, outgoing.values,
            incoming.indptr, incoming.indices, incoming.values,
            scratch.seen_at, indptr, indices, weights,
        )  # fmt: skip
        return SparseRows(indptr, indices[: indptr[-1]], weights[: indptr[-1]])

    sample = np.arange(0, n if kept_mass < 1 else 0, int(sizes.sum()) // SAMPLED_EDGES + 1)
    cut = lightest_kept(merge(sample).values, kept_mass)

    def build(points: slice) -> tuple[EdgeBlock, np.ndarray]:
        full = merge(np.arange(points.start, points.stop))
        indptr, indices, weights = _room(len(full), len(full.values) + WIDTH * len(full))
        _thin(full.indptr, full.indices, full.values, cut, points.start, indptr, indices, weights)
        thin = SparseRows(indptr, indices[: indptr[-1]].copy(), weights[: indptr[-1]].copy())
        return EdgeBlock.with_totals(points, thin, full.values)

    return Edges.of(progress.each(title, build, outgoing.pieces(_BLOCK_ENTRIES)), order)


def _room(rows: int, entries: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.zeros(rows + 1, np.int64), np.empty(entries, np.int32), np.empty(entries, np.float32)


def _numbering(affinities: Affinities) -> np.ndarray:
    if affinities.order is not None:
        return affinities.order.astype(np.int32)
    if len(affinities) <= _FITS_IN_CACHE:
        return np.arange(len(affinities), dtype=np.int32)
    return reverse_cuthill_mckee(affinities.conditional.to_csr(), symmetric_mode=True).astype(np.int32)


def _transpose(graph: SparseRows, order: np.ndarray, number: np.ndarray) -> SparseRows:
    """Each point's incoming edges, in the new numbering and in rising order, however the work is shared."""
    n = len(graph)
    shares = parallel.pieces(n, -(-n // min(parallel.thread_count(), 4)))
    cursors = np.zeros((len(shares), n), np.int64)
    sources, weights = np.empty_like(graph.indices), np.empty_like(graph.values)

    def sweep(write: bool) -> None:
        # In rounds, since a whole share of a large graph would keep Ctrl-C waiting.
        rounds = len(graph.values) // 2**24 + 1

        def visit(job: tuple[int, int]) -> None:
            share, turn = job
            start, size = shares[share].start, shares[share].stop - shares[share].start
            _scatter(
                start + size * turn // rounds, start + size * (turn + 1) // rounds, order, number,
                graph.indptr, graph.indices, graph.values, write, cursors[share], sources, weights,
            )  # fmt: skip

        for turn in range(rounds):
            parallel.each(visit, [(share, turn) for share in range(len(shares))])

    sweep(write=False)
    indptr = np.r_[0, np.cumsum(cursors.sum(axis=0))]
    cursors[:] = indptr[:-1] + np.cumsum(cursors, axis=0) - cursors
    sweep(write=True)
    return SparseRows(indptr, sources, weights)


@kernel
def _scatter(
    first: int, last: int, order: Array, number: Array, indptr: Array, indices: Array, values: Array,
    write: bool, cursors: Array, sources: Array, weights: Array,
) -> None:  # fmt: skip
    for point in range(first, last):
        row = order[point]
        for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            target = np.uint32(number[np.uint32(indices[edge])])
            place = np.uint64(cursors[target])
            cursors[target] += 1
            if write:
                sources[place], weights[place] = point, values[edge]


@kernel
def _merge(
    points: Array, order: Array, number: Array, out_indptr: Array, out_indices: Array, out_values: Array,
    in_indptr: Array, in_indices: Array, in_values: Array, seen_at: Array, indptr: Array, indices: Array,
    weights: Array,
) -> None:  # fmt: skip
    """Each point's outgoing edges plus its incoming ones.

    `seen_at` is one past a partner's latest place. It starts and ends as zeros.
    """
    size = np.uint64(0)
    for i in range(len(points)):
        point, first = points[i], size
        for edge in range(np.uint64(out_indptr[order[point]]), np.uint64(out_indptr[order[point] + 1])):
            partner = number[np.uint32(out_indices[edge])]
            indices[size], weights[size] = partner, out_values[edge]
            size += np.uint64(1)
            seen_at[np.uint32(partner)] = size
        for edge in range(np.uint64(in_indptr[point]), np.uint64(in_indptr[point + 1])):
            partner = in_indices[edge]
            seen = np.uint64(seen_at[np.uint32(partner)])
            # Written without a branch, which would be a coin toss.
            mutual = np.uint64(seen > first)
            indices[size], weights[size] = partner, 0
            weights[size - mutual * (size + np.uint64(1) - seen)] += in_values[edge]
            size += np.uint64(1) - mutual
        indptr[i + 1] = size
    for edge in range(size):
        seen_at[np.uint32(indices[edge])] = 0


@kernel
def _thin(
    full_indptr: Array, full_indices: Array, full_weights: Array, cut: np.float32, first_point: int,
    indptr: Array, indices: Array, weights: Array,
) -> None:  # fmt: skip
    size = np.uint64(0)
    for i in range(len(indptr) - 1):
        start, stop, first, limit = np.uint64(full_indptr[i]), np.uint64(full_indptr[i + 1]), size, cut
        for _ in range(2):
            size = first
            for edge in range(start, stop):
                indices[size], weights[size] = full_indices[edge], full_weights[edge]
                size += np.uint64((full_weights[edge] >= limit) & (full_weights[edge] > NEGLIGIBLE))
            if size > first:
                break
            limit = np.float32(0)  # all of this point's edges are light; without them it would drift away
        while size % np.uint64(WIDTH):
            indices[size], weights[size] = first_point + i, 0
            size += np.uint64(1)
        indptr[i + 1] = size
