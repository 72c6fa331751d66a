"""Splits points into small compact cells, by k-means within k-means."""

import numpy as np

from tsnekit.runtime import parallel

_BRANCHES = 32
_ROUNDS = 4
_TRAINING_ROWS_PER_CENTER = 64


def split_into_cells(points: np.ndarray, size: int, seed: int) -> list[np.ndarray]:
    """The rows of each cell, about `size` of them. Cells that follow each other tend to be close."""
    return _split(points, np.arange(len(points), dtype=np.int32), size, np.random.default_rng(seed))


def _split(points: np.ndarray, rows: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    if len(rows) < 2 * size:
        return [rows]
    cells = len(rows) / size
    levels = np.ceil(np.log(cells) / np.log(_BRANCHES))
    branches = max(2, round(cells ** (1 / levels)))
    labels = _k_means(points, rows, branches, rng)
    parts = [part for label in range(branches) if len(part := rows[labels == label])]
    if max(map(len, parts)) > 0.95 * len(rows):  # ties or stray points: force progress
        parts = np.array_split(np.concatenate(parts), 2)
    if max(map(len, parts)) < 2 * size:
        return parts
    jobs = list(zip(parts, rng.spawn(len(parts)), strict=True))
    return [
        cell
        for cells in parallel.each(lambda job: _split(points, job[0], size, job[1]), jobs)
        for cell in cells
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
        return center_scores(points[rows[piece]] - origin, centers).argmin(axis=1)

    return np.concatenate(parallel.each(assign, parallel.pieces(len(rows), 8192)))


def center_scores(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Half the squared distance from each point to each centre, less a constant for each point."""
    scores = points @ centers.T
    return np.subtract(np.einsum("ij,ij->i", centers, centers) / 2, scores, out=scores)
