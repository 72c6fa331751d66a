"""Tells a gap between groups from a cut through a continuum.

A border is compared with a seam: a cut that is made on purpose through the middle of a group. If about as
many links cross the border as cross a seam, the border is only another such cut.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from tsnekit.analysis.groups.communities import renumbered, sums_between
from tsnekit.pipeline.nearest import Nearest

# Transitivity, the share of a row's neighbours' neighbours that are its own, is about 0.72 on a curve, 0.58
# on a sheet and under 0.5 in more dimensions. The fewer there are, the thinner the borders that chance
# leaves. These bounds lie under the thickest border that each part of noise, a sheet or a ring has.
_TRANSITIVITY, _THICK = (0.45, 0.57, 0.64), (0.45, 0.1, 0.0)
# All of a group's borders over its seam. Parts of one cloud have about 2 or more, and kinds of digit under 1.
_LEAKY = 1.3
_MOST_OUTSIDE = 0.35  # of a distinct group's links; a clump of outliers has more, though few are mutual
# An island's inner borders over its seams, where two normal clouds lie under 3 deviations apart, and a curve.
_NO_DIP = (1.3, 0.4)
_BEYOND_OWN = 1.4  # times the distance to a row's farthest fellow, where the clumps of noise have other rows
_STRAY = 2.0  # times a group's usual reach; the links across the gaps that chance leaves are shorter
_FRINGE = 0.05  # of its rows; a few clumps of outliers make up less
_ISOLATED = 0.05  # an island's outer borders over its inner ones
_MOST_JOINED = 0.8  # of the rows: a continuum that holds more is the data itself, and its regions are kept
_FEW_ROWS = 45  # three neighbourhoods
_SMOOTHINGS = 10  # more make a seam little shorter
_PROBES = 40  # rows of each group, which give its transitivity to about 0.01


@dataclass(frozen=True)
class Borders:
    labels: np.ndarray
    crossings: sparse.csr_array  # the mutual links between each two groups
    seams: np.ndarray
    transitivity: np.ndarray
    blends: sparse.csr_array  # for each group, the thickness of its borders that are no gaps

    @classmethod
    def of(cls, nearest: Nearest, labels: np.ndarray) -> "Borders":
        indices = nearest.indices
        counted, mutual = _counted_links(nearest, labels)
        links, crossings = (_across(sums_between(labels, indices, kind)) for kind in (counted, mutual))
        crossings = (crossings + crossings.T) / 2
        seams, transitivity = _seams(labels, indices, mutual), _transitivity(labels, indices)

        a, b = (links + links.T).nonzero()
        crossed = crossings[a, b] if len(a) else np.empty(0)
        thickness = crossed / np.sqrt(seams[a] * seams[b])
        blends = thickness >= np.interp(np.minimum(transitivity[a], transitivity[b]), _TRANSITIVITY, _THICK)
        # A group that leaks on all sides blends into those to which most of its links go.
        leaks = crossings.sum(axis=1) >= _LEAKY * seams
        counted &= np.arange(indices.shape[1]) < (np.bincount(labels) - 1)[labels, None]
        outside = np.bincount(labels, (counted & (labels[indices] != labels[:, None])).sum(axis=1))
        leaks |= outside > _MOST_OUTSIDE * np.bincount(labels, counted.sum(axis=1))
        if len(a):
            blends |= leaks[a] & (links[a, b] >= links.max(axis=1).toarray().ravel()[a] / 2)
        # Nor is a group distinct if more than a fringe blends into it, or if all other rows do.
        sizes = np.bincount(labels)
        fringe = np.bincount(b[blends], sizes[a[blends]], len(sizes))
        is_fringed = (fringe > _FRINGE * sizes) | (fringe + sizes == len(labels))
        blends |= is_fringed[a] & np.isin(
            b.astype(np.int64) << 32 | a, (a.astype(np.int64) << 32 | b)[blends]
        )
        found = sparse.csr_array((thickness[blends] + 1e-6, (a[blends], b[blends])), links.shape)
        return cls(labels, crossings, seams, transitivity, found)

    def blends_into(self) -> list[list[int]]:
        """For each group, the thickest border first."""
        blends = self.blends
        spans = map(slice, blends.indptr[:-1], blends.indptr[1:])
        return [blends.indices[s][np.argsort(-blends.data[s], kind="stable")].tolist() for s in spans]

    def with_islands_whole(self) -> np.ndarray:
        """The labels, with the parts of each plain island joined: any method cuts a large blob in pieces."""
        count, island = connected_components(self.blends, directed=False)
        sizes, crossings = np.bincount(self.labels), self.crossings.tocoo()
        is_inner = island[crossings.row] == island[crossings.col]
        inner, outer = (
            np.bincount(island[crossings.row], crossings.data * s, count) for s in (is_inner, ~is_inner)
        )
        rows = np.bincount(island, sizes)
        transitivity = np.bincount(island, sizes * self.transitivity) / rows
        has_dips = inner < np.interp(transitivity, _TRANSITIVITY[1:], _NO_DIP) * np.bincount(
            island, self.seams
        )
        is_apart = (outer <= _ISOLATED * inner) & (rows <= _MOST_JOINED * len(self.labels))
        # In an island with dips, a part may still be too small for its own dip to be more than chance.
        part = np.arange(len(sizes))
        for group in np.flatnonzero(
            (sizes < _FEW_ROWS) & is_apart[island] & (np.diff(self.blends.indptr) > 0)
        ):
            borders = self.blends[[group]].toarray()[0] * (sizes >= _FEW_ROWS)
            part[group] = borders.argmax() if borders.max() >= _THICK[0] else group
        return renumbered(np.where((is_apart & ~has_dips)[island], island, count + part))[self.labels]


def _counted_links(nearest: Nearest, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which links are more than a row's want of nearer ones, and which of those run both ways."""
    indices, lengths, sizes = nearest.indices, nearest.lengths, np.bincount(labels)
    # A small group has no room for all its rows' neighbours, and would otherwise always seem to leak.
    room = np.clip(sizes - 1, 1, indices.shape[1])[labels]
    reach = np.minimum(_BEYOND_OWN * lengths[np.arange(len(labels)), room - 1], lengths[:, -1]) * (1 + 1e-5)
    # Strays in the gap between two blobs link up, but from much farther than rows do within them.
    usual = np.median(reach[_probes(labels)], axis=1)[labels]
    counted = nearest.is_link & (lengths <= reach[:, None])
    counted &= lengths <= _STRAY * np.maximum(usual[:, None], usual[indices])
    return counted, counted & (lengths <= reach[indices])


def _across(sums: sparse.csr_array) -> sparse.csr_array:
    return sums - sparse.diags_array(sums.diagonal(), format="csr")


def _seams(labels: np.ndarray, indices: np.ndarray, mutual: np.ndarray) -> np.ndarray:
    """For each group, the mutual links that a cut through its middle third typically crosses; at least 1."""
    (n, k), own = indices.shape, np.arange(len(labels), dtype=np.int32)
    is_inside, sizes = labels[indices] == labels[:, None], np.bincount(labels)
    starts = np.cumsum(sizes) - sizes
    # Rows are ranked by their steps from one on the group's edge. An added row leads to that of each group.
    edge = np.argsort(labels.astype(np.int64) * (k + 1) + is_inside.sum(axis=1), kind="stable")[starts]
    ends = np.concatenate([np.where(is_inside, indices, own[:, None]).ravel(), edge], dtype=np.int32)
    graph = sparse.csr_array(
        (np.ones(len(ends)), ends, np.r_[np.arange(n + 1) * k, len(ends)]), (n + 1, n + 1)
    )
    steps = np.full(n + 1, n)
    reached = breadth_first_order(graph, n, directed=False, return_predecessors=False)
    steps[reached] = np.arange(len(reached))

    def ranks(values: np.ndarray) -> np.ndarray:
        result = np.zeros(n + 1, np.int32)
        result[np.argsort(labels * (n + 2.0) + values[:n], kind="stable")] = own
        return result

    # Smoothing the ranks shortens the cut, as the search for communities has shortened the borders.
    smooth = ranks(steps).astype(np.float64)
    for _ in range(_SMOOTHINGS):
        smooth = (smooth + graph @ smooth * (2 / k)) / 3
    place = ranks(smooth)
    rising = (np.sign(place[indices] - place[:n, None]) * (mutual & is_inside)).sum(axis=1)
    # A mutual link is listed at both ends: the first opens it, and the second closes it.
    opened = np.bincount(place[:n], rising, n)
    crossed = np.cumsum(opened)
    crossed -= np.repeat((crossed - opened)[starts], sizes)
    middles = (
        crossed[start + size // 3 : start + 2 * size // 3 + 1]
        for start, size in zip(starts, sizes, strict=True)
    )
    return np.maximum([np.median(middle) for middle in middles], 1)


def _transitivity(labels: np.ndarray, indices: np.ndarray) -> np.ndarray:
    k = indices.shape[1]
    shared = [(indices[near][..., None] == near[:, None, None]).sum() for near in indices[_probes(labels)]]
    return np.array(shared) / (_PROBES * k * max(k - 1, 1))


def _probes(labels: np.ndarray) -> np.ndarray:
    """For each group, some of its rows, evenly spread."""
    sizes = np.bincount(labels)
    places = (np.cumsum(sizes) - sizes)[:, None] + np.arange(_PROBES) * sizes[:, None] // _PROBES
    return labels.argsort(kind="stable")[places]
