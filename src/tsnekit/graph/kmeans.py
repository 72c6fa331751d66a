"""Splits points into small compact lists, by k-means within k-means."""

import numpy as np
from scipy import sparse

from tsnekit.graph.scan import SQUARES, Tiles, in_order
from tsnekit.runtime import parallel

_BRANCHES = 32  # a million rows then need three levels, and each level costs less than a probe
_CHOICES = 48  # of nearby centres, for a row that settles
# Better centres than these give cost more to find than they save in probes.
_ROUNDS, _TRAINING_ROWS_PER_CENTER = 4, 64


def split_into_lists(points: np.ndarray, size: int, seed: int) -> list[np.ndarray]:
    """The rows of each list, about `size` of them. Lists that follow each other tend to be close."""
    return _split(points, np.arange(len(points), dtype=np.int32), size, np.random.default_rng(seed))


def _split(points: np.ndarray, rows: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    if len(rows) < 2 * size:
        return [rows]
    lists = len(rows) / size
    levels = np.ceil(np.log(lists) / np.log(_BRANCHES))
    branches = max(2, round(lists ** (1 / levels)))
    labels = _k_means(points, rows, branches, rng)
    parts = [part for label in range(branches) if len(part := rows[labels == label])]
    if max(map(len, parts)) > 0.95 * len(rows):  # ties or stray points: force progress
        parts = np.array_split(np.concatenate(parts), 2)
    if max(map(len, parts)) < 2 * size:
        return parts
    jobs = list(zip(parts, rng.spawn(len(parts)), strict=True))
    return [
        members
        for lists in parallel.each(lambda job: _split(points, job[0], size, job[1]), jobs)
        for members in lists
    ]


def _k_means(points: np.ndarray, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    training = points[rng.choice(rows, min(len(rows), count * _TRAINING_ROWS_PER_CENTER), replace=False)]
    origin = training[0].copy()  # products cancel far from the origin
    training -= origin
    centers = training[:count]
    for _ in range(_ROUNDS):
        members = (center_scores(training, centers).argmin(axis=1) == np.arange(count)[:, None]).astype(
            np.float32
        )
        centers = members @ training / np.maximum(members.sum(axis=1, keepdims=True), 1)

    def assign(piece: slice) -> np.ndarray:
        block = points[rows[piece]]
        block -= origin
        return center_scores(block, centers).argmin(axis=1)

    return np.concatenate(parallel.each(assign, parallel.pieces(len(rows), 2**17 / len(origin))))


def center_scores(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Half the squared distance from each point to each centre, less a constant for each point."""
    scores = points @ centers.T
    return np.subtract(np.einsum("ij,ij->i", centers, centers) / 2, scores, out=scores)


def centers_of(points: np.ndarray, lists: list[np.ndarray]) -> np.ndarray:
    def means(some: slice) -> np.ndarray:
        sizes = np.array([len(members) for members in lists[some]])
        members = sparse.csr_array(
            (
                np.repeat(np.float32(1) / sizes.astype(np.float32), sizes),
                np.concatenate(lists[some]),
                np.r_[0, np.cumsum(sizes)],
            ),
            (len(sizes), len(points)),
        )
        return members @ points

    return np.concatenate(parallel.each(means, parallel.pieces(len(lists), 256)))


def nearest_centers(centers: np.ndarray, count: int) -> np.ndarray:
    """For each list, the `count` nearest (or all), nearest first."""
    tiles, count = Tiles.of(centers), min(count, len(centers))

    def search(some: slice) -> np.ndarray:
        return in_order(*tiles.nearest(centers[some], count, SQUARES))[0]

    return np.concatenate(parallel.each(search, parallel.pieces(len(centers), 128)))


def settled(points: np.ndarray, lists: list[np.ndarray]) -> list[np.ndarray]:
    """One round of k-means over all lists, which mends the borders that the splits above them drew."""
    centers, labels = centers_of(points, lists), np.empty(len(points), np.int32)
    choices = nearest_centers(centers, _CHOICES)

    def move(home: int) -> None:
        scores = center_scores(points[lists[home]] - centers[home], centers[choices[home]] - centers[home])
        labels[lists[home]] = choices[home, scores.argmin(axis=1)]

    parallel.each(move, range(len(lists)))
    ends = np.cumsum(np.bincount(labels))
    rows = (np.sort(labels.astype(np.int64) << 32 | np.arange(len(points))) & 0xFFFFFFFF).astype(np.int32)
    # Lists with the same centre would all go to one, and a huge list would stall the search.
    return [
        part
        for members in np.split(rows, ends[:-1])
        if len(members)
        for part in np.array_split(members, len(members) // 1000 + 1)
    ]
