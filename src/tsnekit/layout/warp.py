"""The two repairs that bend a finished map like a rubber sheet, so that neighbours stay neighbours.

Some points serve as landmarks. Each pair of them is joined by a spring that keeps their offset, and is far
stiffer if they are close. The other points follow their nearest landmarks.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from tsnekit.runtime import parallel

_LANDMARKS = 800  # a group of a hundredth of the rows gets a few, and the solve takes milliseconds
_FOLLOWED = 8  # with fewer landmarks to a point, the map creases
_FALLOFF = (
    4  # of a spring's stiffness with distance; with less, a large group is flattened by a small one beside it
)
_WEAKEST = 1e-9  # of the springs, so that the solve stays within float64 however far a group lies
_POINTS_PER_PIECE = 20_000

_WIDEST = np.log(10)  # a region is drawn at most this much larger or smaller than the usual one
_NEIGHBORS = 15  # give a radius in the map; about as many as hold the weight of a row's edges
_MAKING_ROOM = 5  # rounds; with fewer, a wide group in the middle grows over the others
_KEPT_SIZE = 0.1  # the tightest regions keep their size, since new points would not fit into smaller ones

# At a strength of 1: the pull toward the data's distances, over the sheet's stiffness. Twice as much folds
# MNIST.
_EVEN_PULL = 0.04
_ROUNDS = 30  # of majorisation; the order has ceased to rise by then
# In many dimensions even close rows are far apart. Counting from this quantile keeps that from inflating
# groups.
_NEAR = 0.02
_FARTHEST = 4  # times the distance that holds nine pairs in ten: one outlier must not pull the map apart


def resize_by_density(Y: np.ndarray, log_radii: np.ndarray, weight: float, seed: int) -> np.ndarray:
    """Scale each region by its rows' radius in the data over that in the map, to the power `weight`.

    `log_radii` are the logs of the squared radii of Narayan, Berger and Cho's den-SNE.
    """
    sheet = Sheet.over(Y, seed)
    too_small = log_radii / 2 - _log_radii_in_map(Y)
    log_scales = weight * np.clip(too_small - np.median(too_small), -_WIDEST, _WIDEST)
    scales = np.exp(sheet.at_landmarks(log_scales) - np.quantile(log_scales, _KEPT_SIZE))
    springs, stretches = sheet.springs() / np.outer(scales, scales), (scales[:, None] + scales) / 2
    lengths = stretches * cdist(sheet.landmarks, sheet.landmarks) + 1e-6
    for _ in range(_MAKING_ROOM):
        # The constant only fixes the map's middle, on which the springs are silent.
        factors = linalg.lu_factor(_laplacian(springs) + springs.mean())
        places = linalg.lu_solve(factors, _laplacian(springs * stretches) @ sheet.landmarks)
        # Squeezed springs stiffen and stretched ones give way, so that a growing group pushes others aside.
        springs *= np.clip(lengths / (cdist(places, places) + 1e-6), 1 / 3, 3) ** 2
    return sheet.bent(places, scales)


def _log_radii_in_map(Y: np.ndarray) -> np.ndarray:
    tree, k = KDTree(Y), min(_NEIGHBORS + 1, len(Y))
    radii = parallel.each(
        lambda some: tree.query(Y[some], k)[0].mean(axis=1), parallel.pieces(len(Y), _POINTS_PER_PIECE)
    )
    return np.log(np.concatenate(radii) + 1e-12)


def bend_toward_distances(Y: np.ndarray, guide: np.ndarray, strength: float, seed: int) -> np.ndarray:
    """Bring the distances between far parts of the map nearer to those in `guide`, by metric scaling."""
    sheet = Sheet.over(Y, seed)
    places, count = sheet.landmarks, len(sheet.landmarks)
    wanted = cdist(guide[sheet.rows], guide[sheet.rows])
    near, usual = np.quantile(wanted[np.triu_indices(count, 1)], [_NEAR, 0.9])
    wanted = np.maximum(np.minimum(wanted, _FARTHEST * usual) - near, 0)
    if not wanted.any():
        return Y
    wanted *= cdist(places, places).mean() / wanted.mean()

    pull, stiffness = _EVEN_PULL * strength, _laplacian(sheet.springs())
    factors, at_rest = linalg.cho_factor(stiffness + (pull + 1e-9) * np.eye(count)), stiffness @ places
    for _ in range(_ROUNDS):
        aims = _laplacian(wanted / (cdist(places, places) + 1e-9)) @ places / count  # Guttman's transform
        places = linalg.cho_solve(factors, at_rest + pull * aims)
    return sheet.bent(places, np.ones(count))


@dataclass(frozen=True)
class Sheet:
    Y: np.ndarray
    rows: np.ndarray  # the landmarks'
    nearest: np.ndarray  # each point's landmarks
    shares: np.ndarray  # how much it follows each

    @classmethod
    def over(cls, Y: np.ndarray, seed: int) -> "Sheet":
        rows = np.random.default_rng(seed).permutation(len(Y))[:_LANDMARKS]
        tree, k = KDTree(Y[rows]), min(_FOLLOWED, len(rows) - 1)
        nearest, shares = np.empty((len(Y), k), np.int16), np.empty((len(Y), k), np.float32)

        def follow(some: slice) -> None:
            distances, found = tree.query(Y[some], k + 1)
            # A share falls to nothing as its landmark ceases to be among the nearest, so the sheet has no
            # seams.
            relative = distances[:, :k] / (distances[:, k:] + 1e-12)
            weights = (1 - relative) ** 2 / (relative**2 + 0.1) + 1e-12
            nearest[some], shares[some] = found[:, :k], weights / weights.sum(axis=1, keepdims=True)

        parallel.each(follow, parallel.pieces(len(Y), _POINTS_PER_PIECE))
        return cls(Y, rows, nearest, shares)

    @property
    def landmarks(self) -> np.ndarray:
        return self.Y[self.rows].astype(np.float64)

    def springs(self) -> np.ndarray:
        """Between all pairs of landmarks. A landmark's sum to one, on average."""
        distances = cdist(self.landmarks, self.landmarks)
        spacing = np.median(np.partition(distances, 1, axis=1)[:, 1]) or 1
        springs = (1 + distances / spacing) ** -_FALLOFF + _WEAKEST
        np.fill_diagonal(springs, 0)
        return springs / springs.sum(axis=1).mean()

    def at_landmarks(self, values: np.ndarray) -> np.ndarray:
        """The mean of the points' values around each landmark."""
        nearest, count = self.nearest[:, 0], len(self.rows)
        # A landmark counts twice, since one that lies on another may be nearest to no point.
        totals = np.bincount(nearest, values, count) + values[self.rows]
        return totals / (np.bincount(nearest, minlength=count) + 1)

    def bent(self, places: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """The map, with the landmarks moved to `places` and their surroundings scaled."""
        shifts, result = places - scales[:, None] * self.landmarks, np.empty_like(self.Y)

        def bend(some: slice) -> None:
            nearest, shares = self.nearest[some], self.shares[some].astype(np.float64)
            scale = (shares * scales[nearest]).sum(axis=1, keepdims=True)
            result[some] = scale * self.Y[some] + np.einsum("ij,ijk->ik", shares, shifts[nearest])

        parallel.each(bend, parallel.pieces(len(result), _POINTS_PER_PIECE))
        return result


def _laplacian(weights: np.ndarray) -> np.ndarray:
    return np.diag(weights.sum(axis=1)) - weights
