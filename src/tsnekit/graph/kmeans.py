"""Splits points into short, compact lists, by k-means within k-means."""

import numpy as np

from tsnekit.graph.scan import SQUARES, Tiles, column_of, in_order
from tsnekit.graph.shortlist import TILE
from tsnekit.runtime import parallel, simd
from tsnekit.runtime.jit import Array, kernel

_BRANCHES = 32  # a million rows then need three levels, and each level costs less than a probe
_CHOICES = 48  # of nearby centres, for a row that settles
# Better centres than these give cost more to find than they save in probes.
_ROUNDS, _TRAINING_ROWS_PER_CENTER = 4, 64
_ENTRIES_PER_PIECE = 2**19  # about a millisecond of work


def split_into_lists(points: np.ndarray, size: int, seed: int) -> list[np.ndarray]:
    """The rows of each list, about `size` of them. Lists that follow each other tend to be close."""
    return _split(points, np.arange(len(points), dtype=np.int32), size, np.random.default_rng(seed))


def _split(points: np.ndarray, rows: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    if len(rows) < 2 * size:
        return [rows]
    lists = len(rows) / size
    levels = np.ceil(np.log(lists) / np.log(_BRANCHES))
    branches = max(2, round(lists ** (1 / levels)))
    parts = _grouped(rows, _k_means(points, rows, branches, rng))
    if max(map(len, parts)) > 0.95 * len(rows):  # ties or stray points: force progress
        parts = np.array_split(np.concatenate(parts), 2)
    if max(map(len, parts)) < 2 * size:
        return parts
    seeds = rng.integers(2**63, size=len(parts))

    def split(part: int) -> list[np.ndarray]:
        is_short = len(parts[part]) < 2 * size
        return (
            [parts[part]]
            if is_short
            else _split(points, parts[part], size, np.random.default_rng(seeds[part]))
        )

    return [members for lists in parallel.each(split, range(len(parts))) for members in lists]


def _grouped(rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The rows of each label that has any."""
    is_narrow, ends = labels.max() < 2**16, np.cumsum(np.bincount(labels)).tolist()
    rows = rows[(labels.astype(np.uint16) if is_narrow else labels).argsort(kind="stable")]  # by radix, if so
    return [rows[start:end] for start, end in zip([0, *ends], ends, strict=False) if end > start]


def _k_means(points: np.ndarray, rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    training = rng.choice(rows, min(len(rows), count * _TRAINING_ROWS_PER_CENTER), replace=False)
    centers, choices, labels = points[training[:count]], np.arange(count, dtype=np.int32), np.empty_like(rows)
    _train(points, training, centers, choices, _scratch(points, count), np.empty(centers.shape), labels)

    def assign(some: slice) -> None:
        _assign(points, rows[some], centers, choices, _scratch(points, count), labels[some])

    parallel.each(assign, parallel.pieces(len(rows), _ENTRIES_PER_PIECE / points.shape[1]))
    return labels


def _scratch(points: np.ndarray, count: int) -> np.ndarray:
    return np.full((-(-count // TILE), points.shape[1], TILE), np.inf, np.float32)


@kernel
def _assign(points: Array, rows: Array, centers: Array, choices: Array, tiles: Array, labels: Array) -> None:
    """For each row, the nearest of the centres that `choices` names."""
    width, last = points.shape[1], len(rows) - 1
    for place in range(len(choices)):
        for axis in range(np.uint64(width)):
            tiles[np.uint64(place // TILE), axis, np.uint64(place % TILE)] = centers[
                np.uint32(choices[place]), axis
            ]
    for at in range(0, len(rows), 4):
        a, b, c, d = at, min(at + 1, last), min(at + 2, last), min(at + 3, last)
        batch = np.uint64(rows[a]), np.uint64(rows[b]), np.uint64(rows[c]), np.uint64(rows[d])
        least = simd.zeros(4, 1) + np.inf
        labels[a] = labels[b] = labels[c] = labels[d] = choices[0]
        for tile in range(len(tiles)):
            total = simd.zeros(4, TILE)
            for axis in range(np.uint64(width)):
                coordinates = simd.load(tiles, (tile * width + np.int64(axis)) * tiles.shape[2], TILE)
                total = simd.add_squared_gaps(total, coordinates, column_of(points, batch, axis))
            least = simd.lesser(least, simd.minima(total))
            # Nothing lies under the least, so those that are not above it are equal to it.
            best = ~simd.below(0 - total, simd.sums(0 - least))
            for member in range(min(4, last + 1 - at)):
                winners = best >> TILE * member & 0xFFFF
                if winners:
                    nearest = tile * TILE + np.int64(simd.lowest_bit(winners))
                    labels[at + member] = choices[min(nearest, len(choices) - 1)]


@kernel
def _train(
    points: Array, rows: Array, centers: Array, choices: Array, tiles: Array, sums: Array, labels: Array
) -> None:  # fmt: skip
    for _ in range(_ROUNDS):
        _assign(points, rows, centers, choices, tiles, labels)
        for center in range(len(centers)):
            count = 0
            for i in range(len(rows)):
                if labels[i] == center:
                    for axis in range(np.uint64(points.shape[1])):
                        sums[center, axis] = points[np.uint32(rows[i]), axis] + (
                            sums[center, axis] if count else 0
                        )
                    count += 1
            for axis in range(points.shape[1] if count else 0):
                centers[center, axis] = sums[center, axis] / count


def center_scores(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Half the squared distance from each point to each centre, less a constant for each point."""
    scores = points @ centers.T
    return np.subtract(np.einsum("ij,ij->i", centers, centers) / 2, scores, out=scores)


def _in_pieces(points: np.ndarray, lists: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, list[slice]]:
    """All lists' rows, where each list starts among them, and runs of lists for the threads."""
    starts = np.cumsum([0, *map(len, lists)])
    return (
        np.concatenate(lists),
        starts,
        parallel.pieces(len(lists), _ENTRIES_PER_PIECE * len(lists) / points.size),
    )


def centers_of(points: np.ndarray, lists: list[np.ndarray]) -> np.ndarray:
    (rows, starts, pieces), sums = _in_pieces(points, lists), np.zeros((len(lists), points.shape[1]))
    parallel.each(lambda some: _add_up(points, rows, starts[some.start :], sums[some]), pieces)
    return (sums / np.diff(starts)[:, None]).astype(np.float32)


@kernel
def _add_up(points: Array, rows: Array, starts: Array, sums: Array) -> None:
    for home in range(len(sums)):
        for row in rows[starts[home] : starts[home + 1]]:
            for axis in range(np.uint64(points.shape[1])):
                sums[home, axis] += points[np.uint32(row), axis]


def nearest_centers(centers: np.ndarray, count: int) -> np.ndarray:
    """For each list, the `count` nearest (or all), nearest first."""
    tiles, count = Tiles.of(centers), min(count, len(centers))

    def search(some: slice) -> np.ndarray:
        return in_order(*tiles.nearest(centers[some], count, SQUARES))[0]

    return np.concatenate(parallel.each(search, parallel.pieces(len(centers), 128)))


def settled(points: np.ndarray, lists: list[np.ndarray]) -> list[np.ndarray]:
    """One round of k-means over all lists, which mends the borders that the splits above them drew."""
    centers, (rows, starts, pieces) = centers_of(points, lists), _in_pieces(points, lists)
    choices, labels = nearest_centers(centers, _CHOICES), np.empty_like(rows)

    def move(some: slice) -> None:
        tiles = _scratch(points, choices.shape[1])
        _settle(points, rows, starts[some.start :], centers, choices[some], tiles, labels)

    parallel.each(move, pieces)
    # Lists with the same centre would all go to one, and a huge list would stall the search.
    return [
        part
        for members in _grouped(rows, labels)
        for part in (np.array_split(members, len(members) // 1000 + 1) if len(members) >= 1000 else [members])
    ]


@kernel
def _settle(
    points: Array, rows: Array, starts: Array, centers: Array, choices: Array, tiles: Array, labels: Array
) -> None:  # fmt: skip
    for home in range(len(choices)):
        start, stop = starts[home], starts[home + 1]
        _assign(points, rows[start:stop], centers, choices[home], tiles, labels[start:stop])
