"""A smaller graph of the same shape, whose points each stand for a bundle of close rows."""

from dataclasses import dataclass

import numpy as np

from tsnekit.graph.rows import SparseRows
from tsnekit.runtime.jit import Array, kernel

_FAINT = np.float32(0.05)  # of a row's heaviest edge: an edge this light may cross to another group
_LEAST_TOTAL = 1e-3  # a bundle whose edges weigh less stands alone, and they are not scaled up to one


@dataclass(frozen=True)
class Coarse:
    conditional: SparseRows
    leaders: np.ndarray  # the row around which each bundle formed
    bundle_of: np.ndarray  # each row


def coarsen(conditional: SparseRows, size: int, seed: int) -> Coarse:
    """Bundle about `size` rows at a time. A bundle has the edges of all its rows, scaled to sum to one."""
    n, graph = len(conditional), (conditional.indptr, conditional.indices, conditional.values)
    bundle_of, leaders = np.full(n, -1, np.int32), np.empty(n, np.int64)
    order = np.random.default_rng(seed).permutation(n)
    count = _bundle(order, *graph, np.empty(size, np.int32), np.empty(size, np.float32), bundle_of, leaders)
    # In the order of the rows, which may keep neighbours close in memory.
    ranked = np.argsort(leaders[:count])
    leaders, bundle_of = leaders[ranked], np.argsort(ranked).astype(np.int32)[bundle_of]

    members, room = np.argsort(bundle_of, kind="stable"), len(conditional.values)
    indptr, indices, values = np.zeros(count + 1, np.int64), np.empty(room, np.int32), np.empty(room, "f4")
    _merge_edges(members, bundle_of, *graph, np.full(count, -1, np.int64), indptr, indices, values)
    merged = SparseRows(indptr, indices[: indptr[-1]].copy(), values[: indptr[-1]].copy())
    merged.values[:] /= np.repeat(np.maximum(merged.row_sums(), np.float32(_LEAST_TOTAL)), np.diff(indptr))
    return Coarse(merged, leaders, bundle_of)


@kernel
def _bundle(
    order: Array, indptr: Array, indices: Array, values: Array, likely: Array, weights: Array,
    bundle_of: Array, leaders: Array,
) -> int:  # fmt: skip
    """A row whose likely neighbours are mostly free leads a bundle of them. Any other joins the nearest."""
    count, most = 0, len(likely) - 1
    for row in order:
        if bundle_of[row] >= 0:
            continue
        found = 0
        for edge in range(indptr[row], indptr[row + 1]):
            if found < most or values[edge] > weights[most - 1]:
                at = found
                while at and weights[at - 1] < values[edge]:
                    likely[at], weights[at] = likely[at - 1], weights[at - 1]
                    at -= 1
                likely[at], weights[at], found = indices[edge], values[edge], min(found + 1, most)
        free, taken, nearest = 0.0, 0.0, -1
        for at in range(found):
            if bundle_of[likely[at]] < 0:
                free += weights[at]
            else:
                taken += weights[at]
                nearest = bundle_of[likely[at]] if nearest < 0 else nearest
        if free < taken:
            bundle_of[row] = nearest
            continue
        bundle_of[row], leaders[count] = count, row
        for at in range(found):
            if bundle_of[likely[at]] < 0 and weights[at] > _FAINT * weights[0]:
                bundle_of[likely[at]] = count
        count += 1
    return count


@kernel
def _merge_edges(
    members: Array, bundle_of: Array, row_indptr: Array, row_indices: Array, row_values: Array,
    place_of: Array, indptr: Array, indices: Array, values: Array,
) -> None:  # fmt: skip
    """Sum the edges from each bundle to each other one. `members` are in the order of their bundles."""
    size = 0
    for row in members:
        bundle = bundle_of[row]
        for edge in range(np.uint64(row_indptr[row]), np.uint64(row_indptr[row + 1])):
            other = bundle_of[np.uint32(row_indices[edge])]
            if other == bundle:
                continue
            if place_of[other] < indptr[bundle]:
                place_of[other], indices[size], values[size] = size, other, 0
                size += 1
            values[place_of[other]] += row_values[edge]
        indptr[bundle + 1] = size
