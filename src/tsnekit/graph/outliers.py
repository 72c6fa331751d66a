"""Keeps rare groups together.

A rare state that cuts across common types is spread over many lists, whose members never probe each other.
But its rows lie far from every list's centre. So the remotest rows are also searched among themselves.
"""

import math
from typing import Any

import numpy as np

from tsnekit.runtime.gpu import library_of

# A row's reach is its distance to this nearest centre. Nearer ones could be of its own group, up to 500 rows.
ANCHOR = 5
# Counts of outliers, in roots of the number of rows, so that all their pairs cost the same for each row: 25
# comparisons where nothing stands out, and at most 1,600.
_FEWEST, _MOST = 5, 40
_REMOTE = 1.4  # planted groups that are just apart from MNIST have 1.5 or more, and its own rows up to 1.5
CHECKED = 64  # rows, in the check that no rare group was missed
_LOST = 1.1  # a neighbour this much farther than the true one is of another group, not a near miss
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


def suspects(radii: np.ndarray, neighbors_radii: np.ndarray) -> np.ndarray:
    """Rows for the check: those whose found neighbours are far, for where they lie. The worst count most.

    This owes nothing to `remotest`, so it also sees the groups that were overlooked there.
    """
    ratios = radii / np.maximum(neighbors_radii, np.float32(1e-20))
    count = min(len(ratios), _FEWEST * math.isqrt(len(ratios)))
    worst = np.argpartition(-ratios, count - 1)[:count]
    ranks = np.geomspace(CHECKED / 4, count + CHECKED / 4 - 1, CHECKED) - CHECKED / 4
    return np.unique(worst[np.argsort(-ratios[worst], kind="stable")][ranks.astype(int)])


def outlier_recall(found: np.ndarray, true: np.ndarray) -> float:
    """The share of the suspects' nearest few that were found, or a row about as near. Tables of distances."""
    found, true = (np.sort(distances, axis=1)[:, :OWN] for distances in (found, true))
    return float((found <= _LOST * true).mean())
