"""Keeps rare groups together.

A rare state that cuts across common types is spread over many lists, whose members never probe each other.
But its rows lie far from every list's centre. So the remotest rows are also searched among themselves.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tsnekit.runtime.gpu import library_of

# A row's reach is its distance to this nearest centre. Nearer ones could be of its own group, up to 500 rows.
ANCHOR = 5
# Counts of outliers, in roots of the number of rows, so that all their pairs cost the same for each row: 25
# comparisons where nothing stands out, and at most 1,600.
_FEWEST, _MOST = 5, 40
_REMOTE = 1.4  # a group that is apart has about twice the usual reach, and few ordinary rows have this
_CHECKED = 64  # rows, in the check that no rare group was missed
CLEAN, ROUNDS = 0.98, 3  # more than one lost row calls for another check, up to a tenth of the search's cost
_LOST = 1.25  # near misses in MNIST and cytometry are up to this much farther than the true neighbour
OWN = 4  # the neighbours that the smallest group offers


def usual_reach(reach: np.ndarray, list_of: np.ndarray, lists: int) -> np.ndarray:
    """The geometric mean in each list, which a few outliers do not sway."""
    logs = np.bincount(list_of, np.log(np.maximum(reach, np.float32(1e-30))), lists)
    return np.exp(logs / np.maximum(np.bincount(list_of, minlength=lists), 1))


def remotest(remoteness: np.ndarray, rows: int, k: int) -> np.ndarray:
    """The places, rising, of those among `rows` rows that are searched among themselves.

    Remoteness is a row's reach over the usual one at its anchor, since densities differ.
    """
    root = math.isqrt(rows)
    count = max(min(int(np.sum(remoteness > _REMOTE)), _MOST * root), _FEWEST * root, k + 1)
    return np.sort(np.argpartition(-remoteness, min(count, len(remoteness)) - 1)[:count])


def merged(a: tuple[Any, Any], b: tuple[Any, Any]) -> tuple[Any, Any]:
    """The nearest of two tables of rows and distances: as many as the first has, each once, nearest first."""
    library, low = library_of(a[0]), 0xFFFFFFFF
    rows, distances = (library.concatenate(pair, axis=1) for pair in zip(a, b, strict=True))
    # The bits of non-negative floats sort as the floats do.
    keys = library.sort(rows.astype(np.int64) << 32 | distances.astype(np.float32).view(np.int32), axis=1)
    repeated = keys[:, 1:] >> 32 == keys[:, :-1] >> 32
    keys = (keys & low) << 32 | keys >> 32
    keys[:, 1:] = library.where(repeated, np.iinfo(np.int64).max, keys[:, 1:])
    keys = library.sort(keys, axis=1)[:, : a[0].shape[1]]
    return (keys & low).astype(np.int32), (keys >> 32).astype(np.int32).view(np.float32)


def suspects(
    radii: np.ndarray, neighbors_radii: np.ndarray, distances_of: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Rows for the check: those for which even the nearest few that were found are far, for where they lie.

    A radius is the distance to a row's farthest neighbour, and the second ones are that neighbour's. This
    owes nothing to `remotest`, so it also sees the groups that were overlooked there.
    """
    usual = np.maximum(neighbors_radii, np.float32(1e-20))
    count = min(len(radii), _FEWEST * math.isqrt(len(radii)))
    wide = np.argpartition(-radii / usual, count - 1)[:count]
    ratios = np.sort(distances_of(wide), axis=1)[:, :OWN][:, -1] / usual[wide]
    # The worst are all checked, and of the rest ever fewer.
    ranks = np.geomspace(_CHECKED / 4, count + _CHECKED / 4 - 1, _CHECKED) - _CHECKED / 4
    return np.unique(wide[np.argsort(-ratios, kind="stable")][ranks.astype(int)])


def outlier_recall(found: np.ndarray, true: np.ndarray) -> float:
    """The share of the suspects' nearest few that were found, or a row about as near. Tables of distances."""
    found, true = (np.sort(distances, axis=1)[:, :OWN] for distances in (found, true))
    return float((found <= _LOST * true).mean())
