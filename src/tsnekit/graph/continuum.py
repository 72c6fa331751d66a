"""Tells curves, trees and sheets from groups and clouds, by how a walk along the graph spreads."""

import numpy as np

from tsnekit.graph.rows import SparseRows
from tsnekit.runtime import parallel
from tsnekit.runtime.jit import Array, kernel

_EDGES = 15  # of each row, on average: fewer leave gaps in a curve, and more make the hops too long to count
_WALKS = 24  # with the share below, finds a continuum that holds a fifth of the rows nine times in ten
_MOST_REACHED = 4000  # enough to see past the thickness of a noisy curve
_LEAST_HOPS = 9  # half of a group, or of the digits' ten that touch, is reached in fewer
# Of all that a walk reaches. A hop adds under 0.1 on a sheet, and over 0.13 when it breaks into a new group.
_LARGEST_HOP = 0.12
_NARROWEST = 0.2  # of its widest hop so far: a walk that dwindles to less is leaving a group, not a branch
_MOST_DIMENSIONS = 2.2  # a sheet measures up to 2.1, and a solid 2.3 or more
_LEAST_SHARE = 1 / 8  # one or two walks may be long by chance


def has_continuum(conditional: SparseRows) -> bool:
    """Whether a good part of the rows lie on something long that a map can show without tearing it."""
    rows = np.random.default_rng(0).integers(len(conditional), size=_WALKS)
    return bool(np.mean(intrinsic_dimensions(conditional, rows) <= _MOST_DIMENSIONS) >= _LEAST_SHARE)


def intrinsic_dimensions(conditional: SparseRows, rows: np.ndarray) -> np.ndarray:
    """For each of these rows, the power of the hops by which the number of rows within reach grows.

    It is about 1 on a curve or a tree and 2 on a sheet, also if they are noisy. It is infinite where the walk
    ends after a few hops or spreads in bursts, as in a cloud or among groups.
    """
    n = len(conditional)
    sample = conditional.take(np.arange(0, n, n // 200 + 1))
    weights = np.sort(sample.values)[-_EDGES * len(sample) :]
    lightest = max(weights[0] if len(weights) else np.float32(0), np.finfo(np.float32).tiny)
    # A walk that has reached half of all rows too early need not go on.
    hopeless = min(_MOST_REACHED, n) // 2

    def dimension(row: int) -> float:
        reached = np.zeros(min(n, _MOST_REACHED) + 1, np.int64)
        hops = _walk(
            row, conditional.indptr, conditional.indices, conditional.values, lightest, hopeless,
            np.zeros(n, np.uint8), np.empty(n + 1, np.int32), reached,
        )  # fmt: skip
        reached = reached[: hops + 1]
        halfway = np.searchsorted(reached, reached[-1] / 2)
        added = np.diff(reached)
        if halfway < _LEAST_HOPS or added.max() > _LARGEST_HOP * reached[-1]:
            return np.inf
        if (added < _NARROWEST * np.maximum.accumulate(added))[:halfway].any():
            return np.inf
        return float(np.log(reached[halfway] / reached[halfway // 2]) / np.log(halfway / (halfway // 2)))

    return np.array(parallel.each(dimension, rows.tolist()))


@kernel
def _walk(
    row: int, indptr: Array, indices: Array, values: Array, lightest: float, hopeless: int, seen: Array,
    queue: Array, reached: Array,
) -> int:  # fmt: skip
    """Breadth first. `reached` gets the number of rows within each number of hops; the last is returned."""
    queue[0], seen[row], reached[0] = row, 1, 1
    done, size, hops = 0, 1, 0
    while done < size < (hopeless if hops < _LEAST_HOPS else _MOST_REACHED):
        for at in range(done, size):
            for edge in range(np.uint64(indptr[queue[at]]), np.uint64(indptr[queue[at] + 1])):
                # Written without a branch, which would be a coin toss.
                other = np.uint32(indices[edge])
                is_new = np.uint8(values[edge] >= lightest) & (seen[other] ^ np.uint8(1))
                queue[np.uint64(size)] = other
                seen[other] |= is_new
                size += is_new
        done, hops = reached[hops], hops + 1
        reached[hops] = size
    return hops
