"""Whether the map's islands exist, and whether their sizes and distances are the data's."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import HDBSCAN

from tsnekit.analysis.evidence import Evidence
from tsnekit.analysis.findings import Finding, NotApplicable

_TRUE_NEIGHBORS = 15
_FALSE_LEAK = 0.2  # false islands lose 0.3 to 0.8 of their true neighbours, and default maps under 0.1
_REAL_LEAK = 0.1
_DISTORTION = 3.0


def false_clusters(evidence: Evidence) -> Finding:
    """Islands are the parts that the map falls into when each point holds on to its few nearest.

    False ones hold about ten points, so they are sought among all points: a sample would dissolve them.
    """
    mapped, rows = evidence.mapped, evidence.rows(400)
    n = len(mapped)
    # Clumps smaller than the perplexity are the grain of any t-SNE map, and do not read as islands.
    links = 5 if evidence.known_run is None else int(np.clip(evidence.perplexities.min(), 3, 8))
    held = mapped.map.nearest(np.arange(n), links).ravel()
    graph = sparse.csr_array((np.ones(n * links, bool), held, np.arange(n + 1) * links), (n, n))
    count, island = connected_components(graph, directed=False)
    if count == 1:
        return Finding.of("false-clusters", "The map is one piece.", 0.0, False)
    true = mapped.data.nearest(rows, min(_TRUE_NEIGHBORS, n // 4))
    # Only as many neighbours count as the island has room for, or every small real group would seem false.
    counted = (true >= 0) & (np.arange(true.shape[1]) < np.bincount(island)[island[rows], None] - 1)
    outside = counted & (island[true] != island[rows, None])
    leak = float(np.mean(outside.sum(axis=1) / np.maximum(counted.sum(axis=1), 1)))
    measurement = f"{leak:.0%} of true neighbours lie on another of the map's {count:,} islands."
    return Finding.of("false-clusters", measurement, leak, leak > _FALSE_LEAK)


@dataclass(frozen=True)
class Group:
    members: np.ndarray  # places in the sample
    name: str


def real_groups(evidence: Evidence) -> list[Group]:
    """The map's large islands that hold their own true neighbours."""
    nearest, sample = evidence.true_order[:, :5], evidence.sample
    clustering = HDBSCAN(min_cluster_size=max(8, len(sample) // 30), metric="precomputed", copy=True)
    labels = clustering.fit_predict(np.minimum(evidence.seen_lengths, evidence.seen_lengths.T))
    groups = []
    for label in range(labels.max() + 1):
        members = np.flatnonzero(labels == label)
        if np.mean(labels[nearest[members]] != label) <= _REAL_LEAK:
            central = members[evidence.seen_lengths[np.ix_(members, members)].sum(axis=1).argmin()]
            groups.append(Group(members, evidence.name(sample[central])))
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
        f"The group around {groups[a].name} is {true[a] / true[b]:,.1f} times as wide as that around "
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
        f"The groups around {first} lie {true[a] / true[b]:,.1f} times as far apart as those around {second} "
        f"in the data, and {seen[a] / seen[b]:,.1f} times in the map."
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
