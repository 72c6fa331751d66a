"""Coordinates made ready to draw: checked, with equal rows found, and with a place for each group's label."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from tsnekit.runtime import parallel


@dataclass(frozen=True)
class DrawnPoints:
    """The rows of a map that have a place."""

    n_rows: int  # of the whole map, placed or not
    n_axes: int  # of the map; `positions` gives a 1-D map a second axis
    rows: np.ndarray
    positions: np.ndarray
    marker: np.ndarray  # equal rows share a number


def coordinates(Y: ArrayLike, name: str) -> np.ndarray:
    """Return `Y` as a matrix of floats with one to three columns."""
    try:
        matrix = np.asarray(Y, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold the coordinates of a map, as numbers: {error}") from None
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2 or not 1 <= matrix.shape[1] <= 3:
        raise ValueError(
            f"{name} must have 1, 2 or 3 columns of coordinates, but its shape is {matrix.shape}."
        )
    if (np.abs(matrix) > np.finfo(np.float32).max).any():
        raise ValueError(f"{name} holds infinite or huge coordinates, which cannot be drawn.")
    return matrix


def points_of(Y: ArrayLike, name: str = "Y", *, at_most: int | None = None) -> DrawnPoints:
    """Find the placed rows of a map, or a seeded sample of `at_most` of them."""
    matrix = coordinates(Y, name)
    rows = np.flatnonzero(~np.isnan(matrix).any(axis=1))
    if not len(rows):
        raise ValueError(f"{name} has no row with coordinates, so there is nothing to draw.")
    random = np.random.default_rng(0)
    if at_most is not None and len(rows) > at_most:
        rows = np.sort(random.choice(rows, at_most, replace=False))
    positions = matrix[rows]
    marker = pd.DataFrame(positions).groupby(list(range(matrix.shape[1])), sort=False).ngroup().to_numpy()
    if matrix.shape[1] == 1:
        # On a bare line the points would hide each other.
        height = np.ptp(positions) / 12
        positions = np.column_stack([positions, random.uniform(-height, height, len(rows))[marker]])
    return DrawnPoints(len(matrix), matrix.shape[1], rows, positions, marker)


def background_of(background: ArrayLike, points: DrawnPoints, *, at_most: int) -> DrawnPoints:
    """Return the points of an older map that is to lie under `points`."""
    older = points_of(background, "background", at_most=at_most)
    if older.n_axes != points.n_axes:
        raise ValueError(f"background has {older.n_axes} columns of coordinates, but Y has {points.n_axes}.")
    return older


class Anchor(NamedTuple):
    """Where a group's label goes: a point in the middle of its densest part, and that part's radius."""

    point: int
    radius: float


def label_anchors(positions: np.ndarray, group: np.ndarray, n_groups: int) -> dict[int, Anchor]:
    """Give each group an anchor, largest first.

    A group that is mixed with others gets none: its label would claim a region that is not its own.
    """
    order = np.random.default_rng(0).permutation(len(group))
    shuffled, crowd = group[order], order[:20_000]
    crowd_positions = positions[crowd]
    sizes = np.bincount(group, minlength=n_groups)[:n_groups]

    def anchor_of(one: int) -> Anchor | None:
        members = order[shuffled == one][:400]
        n_near = (len(members) + 1) // 2
        near = np.sort(cdist(positions[members], positions[members]), axis=1)[:, :n_near]
        center = near.sum(axis=1).argmin()
        core = near[center, n_near // 2]  # holds a quarter of the group, so half of a disc's radius
        inside = crowd[cdist(positions[members[[center]]], crowd_positions)[0] <= core]
        chance = sizes[one] / len(group)
        is_own = np.count_nonzero(group[inside] == one) >= len(inside) * (chance + 0.4 * (1 - chance))
        return Anchor(int(members[center]), float(2 * core)) if is_own else None

    present = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
    anchors = zip(present, parallel.each(anchor_of, present), strict=True)
    return {one: anchor for one, anchor in anchors if anchor is not None}
