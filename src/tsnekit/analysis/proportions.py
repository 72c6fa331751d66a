"""Whether the sizes of the map's groups, and the distances between them, are the data's."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from tsnekit.analysis.evidence import Evidence
from tsnekit.analysis.findings import Finding, NotApplicable

_LINKS = 8  # mutual neighbours: enough to hold a group together, and too few to reach across a gap
_REAL_LEAK = 0.1  # of its true neighbours, that a real group may have outside it
_DISTORTION = 3.0  # maps of equal groups stay under 1.5, and a reader would not rely on less than twofold


@dataclass(frozen=True)
class Group:
    members: np.ndarray  # places in the sample
    name: str


def real_groups(evidence: Evidence, island: np.ndarray) -> list[Group]:
    """The map's large islands that hold their own true neighbours."""
    nearest, sample, seen = evidence.true_order[:, :5], evidence.sample, evidence.seen_lengths
    is_near = seen <= np.partition(seen, _LINKS, axis=1)[:, _LINKS, None]
    # A sample has gaps that the whole map has not, as along a ring.
    labels = connected_components(is_near & is_near.T | (island[sample, None] == island[sample]), False)[1]
    groups = []
    for label in np.flatnonzero(np.bincount(labels) >= max(_LINKS, len(sample) // 30)):
        members = np.flatnonzero(labels == label)
        if np.mean(labels[nearest[members]] != label) <= _REAL_LEAK:
            central = members[seen[np.ix_(members, members)].sum(axis=1).argmin()]
            groups.append(Group(members, evidence.called(sample[members], sample, sample[central])))
    return groups


def sizes_distorted(evidence: Evidence, groups: list[Group]) -> Finding:
    if len(groups) < 2:
        raise NotApplicable("The map has fewer than two separate groups.")
    true, seen = (
        np.array([_typical(lengths, group, group) for group in groups])
        for lengths in (evidence.true_lengths, evidence.seen_lengths)
    )
    a, b, factor = _most_distorted(true, seen)
    measurement = (
        f"The spread of {groups[a].name} is {true[a] / true[b]:,.1f} times that of "
        f"{groups[b].name} in the data, and {seen[a] / seen[b]:,.1f} times in the map."
    )
    return Finding.of("sizes-distorted", measurement, factor, factor > _DISTORTION)


def distances_distorted(evidence: Evidence, groups: list[Group]) -> Finding:
    if len(groups) < 3:
        raise NotApplicable("The map has fewer than three separate groups.")
    pairs = list(combinations(groups, 2))
    true, seen = (
        _between_centers(lengths, groups) for lengths in (evidence.true_lengths, evidence.seen_lengths)
    )
    a, b, factor = _most_distorted(true, seen)
    first, second = (" and ".join(group.name for group in pairs[pair]) for pair in (a, b))
    measurement = (
        f"In the data, {first} lie {true[a] / true[b]:,.1f} times as far apart as {second}, "
        f"and {seen[a] / seen[b]:,.1f} times in the map."
    )
    return Finding.of("distances-distorted", measurement, factor, factor > _DISTORTION)


def _most_distorted(true: np.ndarray, seen: np.ndarray) -> tuple[int, int, float]:
    """The two lengths whose ratio the map changes most, the longer first, and by what factor."""
    shrinkage = true / seen
    pair = sorted((shrinkage.argmax(), shrinkage.argmin()), key=lambda place: -true[place] * seen[place])
    return int(pair[0]), int(pair[1]), shrinkage.max() / shrinkage.min()


def _typical(lengths: np.ndarray, a: Group, b: Group) -> float:
    """The median distance from a member of one group to a member of the other."""
    between = lengths[np.ix_(a.members, b.members)]
    return float(np.median(between[between > 0])) if between.any() else 1e-30


def _between_centers(lengths: np.ndarray, groups: list[Group]) -> np.ndarray:
    """For each pair of groups, the distance between their members less what their spreads add to it."""
    spreads = [_typical(lengths, group, group) ** 2 / 2 for group in groups]
    pairs = list(combinations(range(len(groups)), 2))
    across = np.square([_typical(lengths, groups[a], groups[b]) for a, b in pairs])
    # The floor serves groups that lie within each other.
    return np.sqrt(np.maximum(across - [spreads[a] + spreads[b] for a, b in pairs], across / 4))
