"""Whether the gaps that a reader sees in the map are gaps in the data."""

import numpy as np
from scipy.spatial import KDTree

from tsnekit.analysis.evidence import Evidence
from tsnekit.analysis.findings import Finding
from tsnekit.graph.connected import linked_labels

_VISIBLE = 0.008  # of the map's width: a narrower gap is under five pixels of a figure, and reads as grain
_GRAIN = 0.02  # of the width: where points fill the plane, t-SNE leaves gaps this wide between its clumps
_FILLED = 0.7  # of the quarters of a coarse box hold points; along a curve half do
_TRUE_NEIGHBORS = 15
_FALSE_LEAK = 0.2  # false islands lose 0.3 to 0.8 of their true neighbours, and default maps under 0.1
_LEAST_PIECE, _LEAST_SHARE = 10, 0.002  # rows, and of all rows; a smaller island reads as a speck
# The links across a tear, over those across a middle, by how often a neighbour's neighbour is a neighbour. In
# many dimensions that is seldom, and links cross even between kinds of digit or cell. In one or two it is
# usual, and a gap that a few links cross is no wider than chance leaves between rows.
_TRANSITIVITY, _THICK = (0.45, 0.6), (0.4, 0.04)
_TORN_SHARE = 0.25  # of the rows; some subtypes blend in most real data, which is no news


def islands_of(evidence: Evidence, visible: float = _VISIBLE) -> np.ndarray:
    """A label for each point, shared by those that near points, or gaps too narrow to see, join."""
    evidence.require_rows()
    Y, n = evidence.mapped.map.X, len(evidence.mapped)
    # Clumps smaller than the perplexity are the grain of any t-SNE map, and do not read as islands.
    links = 5 if evidence.known_run is None else int(np.clip(evidence.perplexities.min(), 3, 8))
    held = evidence.map_neighbors[:, :links]
    clump = linked_labels(np.repeat(np.arange(n), held.shape[1]), held.ravel(), n)
    # One point stands for all in a box of half that width, which bounds the pairs that are tried.
    gap = visible * np.ptp(Y, axis=0).max() or 1.0
    boxes = ((Y - Y.min(axis=0)) * (2 / gap)).astype(np.int64)
    keys = boxes[:, :7] @ 512 ** np.arange(min(Y.shape[1], 7))
    _, first, box = np.unique(keys, return_index=True, return_inverse=True)
    a, b = first[KDTree(Y[first]).query_pairs(gap, output_type="ndarray").T]
    return linked_labels(clump[np.r_[a, first[box]]], np.r_[clump[b], clump], clump.max() + 1)[clump]


def false_clusters(evidence: Evidence, island: np.ndarray) -> Finding:
    rows, count = evidence.rows(400), island.max() + 1
    if count == 1:
        return Finding.of("false-clusters", "The map is one piece.", 0.0, False)
    true = evidence.mapped.data.nearest(rows, min(_TRUE_NEIGHBORS, len(island) // 4))
    # Only as many neighbours count as the island has room for, or every small real group would seem false.
    counted = (true >= 0) & (np.arange(true.shape[1]) < np.bincount(island)[island[rows], None] - 1)
    outside = counted & (island[true] != island[rows, None])
    leak = float(np.mean(outside.sum(axis=1) / np.maximum(counted.sum(axis=1), 1)))
    measurement = f"{leak:.0%} of true neighbours lie on another of the map's {count:,} islands."
    return Finding.of("false-clusters", measurement, leak, leak > _FALSE_LEAK)


def torn_continuum(evidence: Evidence, island: np.ndarray) -> Finding:
    finding = _tears(evidence, island)
    if finding.fired and _fills_the_plane(evidence.mapped.map.X):
        return _tears(evidence, islands_of(evidence, _GRAIN))
    return finding


def _fills_the_plane(Y: np.ndarray) -> bool:
    boxes = ((Y[:, :2] - Y[:, :2].min(axis=0)) / (_GRAIN * np.ptp(Y, axis=0).max())).astype(np.int64)
    fine, coarse = (len(np.unique(boxes // side @ 64 ** np.arange(boxes.shape[1]))) for side in (1, 2))
    return fine > _FILLED * 4 * coarse


def _tears(evidence: Evidence, island: np.ndarray) -> Finding:
    """A gap is a tear if true neighbours cross it almost as they cross the middles of its two islands."""
    sizes, n = np.bincount(island), len(island)
    large = np.flatnonzero(sizes >= max(_LEAST_PIECE, _LEAST_SHARE * n))
    if len(large) < 2:
        return Finding.of("torn-continuum", "The map has no two large islands.", 0.0, False)
    piece = np.full(len(sizes), len(large))
    piece[large] = np.arange(len(large))
    piece, count = piece[island], len(large) + 1
    Y, true, some = evidence.mapped.map.X, evidence.true_neighbors, evidence.rows(400)
    true, half = np.where(true < 0, np.arange(n)[:, None], true), _halves(Y, piece, count)
    part = 2 * piece + half
    ends, place = np.nonzero(part[:, None] != part[true])
    others = true[ends, place]
    # A gap that chance left in the data is drawn no wider than links are anywhere.
    usual = np.median(np.linalg.norm(Y[some] - Y[true[some, -1]], axis=1))
    counted = (piece[ends] == piece[others]) | (np.linalg.norm(Y[ends] - Y[others], axis=1) > 2.5 * usual)
    links = np.bincount(piece[ends] * count + piece[others], counted, count**2).reshape(count, count)
    links = links[:-1, :-1]
    middles = np.diag(links) / 2
    # Links must run both ways: a small group's rows have their far neighbours elsewhere, but are nobody's.
    thickness = np.minimum(links, links.T) / np.maximum(np.sqrt(np.outer(middles, middles)), 1)
    near = true[some]
    transitivity = (true[near][..., None] == near[:, None, None]).any(axis=3).mean() / (1 - 1 / true.shape[1])
    a, b = np.nonzero(np.triu(thickness, 1) >= np.interp(transitivity, _TRANSITIVITY, _THICK))
    if not len(a):
        return Finding.of(
            "torn-continuum", f"No gap between the {len(large)} large islands is a tear.", 0.0, False
        )
    whole = linked_labels(a, b, len(large))
    rows, parts = np.bincount(whole, sizes[large]), np.bincount(whole)
    # The largest part of each whole is where it should be.
    largest = np.zeros(len(rows))
    np.maximum.at(largest, whole, sizes[large])
    share, worst = (rows - largest).sum() / n, (rows - largest).argmax()
    first, second = (
        evidence.called(members := np.flatnonzero(piece == one), np.arange(n), members[0])
        for one in np.flatnonzero(whole == worst)[np.argsort(-sizes[large][whole == worst])[:2]]
    )
    measurement = (
        f"{share:.0%} of the rows are torn off. The {parts[worst]} islands that include {first} and "
        f"{second} are one piece in the data."
    )
    return Finding.of("torn-continuum", measurement, share, share >= _TORN_SHARE)


def _halves(Y: np.ndarray, piece: np.ndarray, count: int) -> np.ndarray:
    """On which side of its piece's middle each point lies, along the piece's longest axis."""
    half = np.zeros(len(Y), bool)
    for rows in np.split(piece.argsort(kind="stable"), np.cumsum(np.bincount(piece))[:-1])[: count - 1]:
        offsets = Y[rows] - Y[rows].mean(axis=0, dtype=np.float64)
        along = offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
        half[rows] = along > np.median(along)
    return half
