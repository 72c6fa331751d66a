"""Which groups, and which of them lying side by side, all maps of the same data agree on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tsnekit.graph.connected import linked_labels
from tsnekit.io.table import listed

_MOST_GROUPS = 100
_SAMPLE, _OF_EACH = 20_000, 40  # rows in all, and at least of each group
_LINKS, _PROBES = 8, 40
_TOGETHER = 0.75  # of its rows' neighbours in a map are its own, and as many of its rows are in one piece


@dataclass(frozen=True)
class Held:
    """By the groups' numbers."""

    names: list[str]
    groups: list[int]
    adjacencies: list[tuple[int, int]]  # side by side in this map, and in all others
    chance_adjacencies: list[tuple[int, int]]  # in this map, and not in all others

    @classmethod
    def of(cls, maps: Sequence[np.ndarray], labels: np.ndarray, names: list[str], seed: int) -> "Held":
        """The first map is the user's. A row that another lacks is NaN there."""
        sizes, count = np.bincount(labels), min(len(names), _MOST_GROUPS)
        chance = np.maximum(_SAMPLE / len(labels), _OF_EACH / np.maximum(sizes, 1))
        is_sampled = np.random.default_rng(seed).random(len(labels)) < chance[labels]
        together, gaps = [], []
        for Y in maps:
            rows = np.flatnonzero(is_sampled & np.isfinite(Y[:, 0]))
            together.append(_are_together(Y[rows], labels[rows], count))
            gaps.append(_gaps(Y[rows], labels[rows], count))
        # Two groups are adjacent if no third is nearer to both; in a refit, if none lies squarely between.
        own = _are_adjacent(gaps[0], np.maximum)
        everywhere = np.all([_are_adjacent(gap, np.hypot) for gap in gaps], axis=0)
        pairs = [(int(a), int(b)) for a, b in np.argwhere(np.triu(own, 1))]
        kept, lost = ([pair for pair in pairs if everywhere[pair] == side] for side in (True, False))
        return cls(names[:count], np.flatnonzero(np.all(together, axis=0)).tolist(), kept, lost)

    def sentences(self) -> dict[str, str]:
        """By their headings."""
        quoted = [f"“{name}”" for name in self.names]
        broken = [name for group, name in enumerate(quoted) if group not in self.groups]
        parts = {
            "Groups that held in all refits": [quoted[group] for group in self.groups] or ["none"],
            "Groups that split or mixed in some": broken,
            "Side by side in all refits": [f"{quoted[a]} and {quoted[b]}" for a, b in self.adjacencies]
            or ["none"],
            "Side by side only by chance": [
                f"{quoted[a]} and {quoted[b]}" for a, b in self.chance_adjacencies
            ],
        }
        return {heading: listed(items, 30) for heading, items in parts.items() if items}


def _are_together(Y: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    n, sizes = len(Y), np.bincount(labels, minlength=count)
    near = KDTree(Y).query(Y, np.arange(2, min(_LINKS + 1, n) + 1))[1]
    is_own = labels[near] == labels[:, None]
    rows, places = np.nonzero(is_own)
    piece = linked_labels(rows, near[rows, places], n)
    largest = np.zeros(len(sizes))
    np.maximum.at(largest, labels, np.bincount(piece)[piece])
    own = np.bincount(labels[rows], minlength=len(sizes))
    return (
        (own >= _TOGETHER * sizes * np.minimum(near.shape[1], sizes - 1)) & (largest >= _TOGETHER * sizes)
    )[:count]


def _are_adjacent(gaps: np.ndarray, detour: np.ufunc) -> np.ndarray:
    """In a refit, groups that touch always are."""
    widths, between = np.diag(gaps), gaps * (1 - np.eye(len(gaps)))
    touch = between <= np.minimum.outer(widths, widths)
    return touch * (detour is np.hypot) | (between <= detour(between[:, None], between[None]).min(axis=2))


def _gaps(Y: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Between the groups' facing sides, and on the diagonal each one's width."""
    members = [np.flatnonzero(labels == group) for group in range(count)]
    places = [
        rows[np.arange(_PROBES) * len(rows) // _PROBES] if len(rows) else [0] * _PROBES for rows in members
    ]
    probes = Y[np.array(places)]
    gaps = np.empty((count, count))
    for group, own in enumerate(probes):
        lengths = np.linalg.norm(probes[:, :, None] - own, axis=3)
        gaps[group] = np.quantile(lengths.min(axis=2), 0.15, axis=1)  # so that a few strays close no gap
        gaps[group, group] = np.median(lengths[group])
    return np.maximum(gaps, gaps.T)
