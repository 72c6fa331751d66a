"""Data whose structure is known: delivery routes, blobs, and the cases that fool readers of a map."""

from dataclasses import dataclass
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

__all__ = [
    "ROUTE_COLUMNS",
    "Dataset",
    "blobs",
    "digits",
    "gaussian_noise",
    "routes",
    "sheet",
    "unequal_distances",
    "unequal_spreads",
]

ROUTE_COLUMNS = (
    *("distance", "stops", "load"),  # size
    *("delay", "tight_windows", "express_share"),  # time pressure
    *("congestion", "waiting", "detours"),  # traffic
    *("returns", "failed_deliveries", "complaints"),  # exceptions
)
_MODEL_SEED = 2  # fixes how factors become figures, so that `random_state` draws only the routes


@dataclass(frozen=True)
class Dataset:
    """Rows, and what is known of them.

    Attributes
    ----------
    X : array of shape (rows, features)
        The data.
    labels : array or None
        Each row's group; for routes, whether it is a special trip.
    factors : array or None
        The hidden coordinates that made each row.

    Examples
    --------
    >>> from tsnekit import datasets
    >>> data = datasets.blobs(6)
    >>> data.X.shape, data.color.tolist()
    ((6, 10), [0, 0, 1, 1, 2, 2])
    """

    X: np.ndarray
    labels: np.ndarray | None = None
    factors: np.ndarray | None = None

    @property
    def color(self) -> np.ndarray | None:
        """What to colour a map by: the groups if there are several, else the first factor."""
        if self.factors is None or (self.labels is not None and self.labels.any()):
            return self.labels
        return self.factors[:, 0]


def routes(
    n: int = 300,
    *,
    n_factors: int = 2,
    curvature: float = 1.0,
    noise: float = 0.25,
    special: float = 0.0,
    random_state: Any = 0,
) -> Dataset:
    """Twelve standardised figures (`ROUTE_COLUMNS`) of delivery routes, made from a few hidden factors.

    Each group of three figures follows one factor. The model is the one that Sebastian Hanisch describes for
    his t-SNE demo.

    Parameters
    ----------
    n : int, default=300
        The number of rows.
    n_factors : int, default=2
        From 1 to 4.
    curvature : float, default=1
        The weight of the factors' sines, cosines, squares and products. At 0 the figures are linear.
    noise : float, default=0.25
        The standard deviation of each figure's own error.
    special : float, default=0
        The share of special trips, whose second factor is ten times as large.
    random_state : int, Generator or None, default=0
        Draws the rows.

    Returns
    -------
    Dataset
        With `factors`, and `labels` that mark the special trips.

    Examples
    --------
    >>> from tsnekit import datasets
    >>> data = datasets.routes(200, special=0.05)
    >>> data.X.shape, int(data.labels.sum())
    ((200, 12), 10)
    """
    rng = _generator(n, random_state)
    if n_factors not in (1, 2, 3, 4):
        raise ValueError(f"n_factors must be 1, 2, 3 or 4, not {n_factors!r}.")
    if not (0 <= special <= 1 and 0 <= noise < np.inf and 0 <= curvature < np.inf):
        raise ValueError("special must lie between 0 and 1, and noise and curvature must not be negative.")
    factors, errors = rng.standard_normal((n, 4))[:, :n_factors], rng.standard_normal((n, 12))
    is_special = rng.permutation(n) < round(special * n)
    factors[is_special, min(1, n_factors - 1)] *= 10 * rng.choice([-1, 1], is_special.sum())

    model = np.random.default_rng(_MODEL_SEED)
    follows = np.arange(12) // 3 % n_factors == np.arange(n_factors)[:, None]
    loadings = np.where(follows, model.uniform(0.7, 1.1, 12), model.normal(0, 0.12, follows.shape))
    products = [a * b for a, b in combinations(factors.T, 2)]
    bends = 0.6 * np.column_stack([np.sin(1.5 * factors), np.cos(1.5 * factors), factors**2, *products])
    X = factors @ loadings + curvature * bends @ model.standard_normal((bends.shape[1], 12)) + noise * errors
    return Dataset((X - X.mean(axis=0)) / X.std(axis=0, ddof=1), is_special, factors)


def blobs(
    n: int = 300,
    *,
    centers: int | ArrayLike = 3,
    spreads: ArrayLike = 1.0,
    n_features: int = 10,
    distance: float = 20.0,
    random_state: Any = 0,
) -> Dataset:
    """Gaussian groups of equal count.

    Parameters
    ----------
    n : int, default=300
        The number of rows.
    centers : int or array of shape (groups, columns), default=3
        The number of groups, or their centres, which are padded with zeros to `n_features`.
    spreads : float or array, default=1
        The standard deviation of all groups, or of each.
    n_features : int, default=10
        The number of columns, unless the centres need more.
    distance : float, default=20
        Between any two centres, if `centers` is a number.
    random_state : int, Generator or None, default=0
        Draws the rows.

    Returns
    -------
    Dataset
        With each row's group in `labels`.

    Examples
    --------
    >>> from tsnekit import datasets
    >>> datasets.blobs(4, centers=2).labels.tolist()
    [0, 0, 1, 1]
    """
    rng = _generator(n, random_state)
    places = np.eye(int(centers)) * distance / np.sqrt(2) if isinstance(centers, Integral) else centers
    places = np.atleast_2d(np.asarray(places, float))
    places = np.pad(places, [(0, 0), (0, max(0, n_features - places.shape[1]))])
    if np.size(spreads) not in (1, len(places)) or not len(places):
        raise ValueError(
            f"Give at least one centre, and one spread or one for each of {len(places)} centres."
        )
    labels = np.arange(n) * len(places) // n
    scatter = np.broadcast_to(spreads, len(places))[labels, None] * rng.standard_normal((n, places.shape[1]))
    return Dataset(places[labels] + scatter, labels)


def unequal_spreads(n: int = 300, *, ratio: float = 10.0, random_state: Any = 0) -> Dataset:
    """A tight group and a wide one. A map draws them alike.

    Parameters
    ----------
    n : int, default=300
        The number of rows.
    ratio : float, default=10
        How many times as wide the second group is.
    random_state : int, Generator or None, default=0
        Draws the rows.

    Returns
    -------
    Dataset
        Ten columns, with each row's group in `labels`.

    Examples
    --------
    >>> from tsnekit import datasets
    >>> data = datasets.unequal_spreads()
    >>> [round(data.X[data.labels == group].std(axis=0).mean()) for group in (0, 1)]
    [1, 10]
    """
    return blobs(n, centers=2, spreads=[1, ratio], distance=10 * (1 + ratio), random_state=random_state)


def unequal_distances(n: int = 300, *, ratio: float = 10.0, random_state: Any = 0) -> Dataset:
    """Two near groups and a far one.

    Parameters
    ----------
    n : int, default=300
        The number of rows.
    ratio : float, default=10
        How many times as far the third group is from the others as they are from each other.
    random_state : int, Generator or None, default=0
        Draws the rows.

    Returns
    -------
    Dataset
        Ten columns, with each row's group in `labels`.

    Examples
    --------
    >>> from tsnekit import datasets
    >>> datasets.unequal_distances(90, ratio=5).X.shape
    (90, 10)
    """
    if not ratio >= 0.5:
        raise ValueError(f"ratio must be at least 0.5, which puts the third group midway, not {ratio}.")
    centers = 20 * np.array([[-0.5, 0], [0.5, 0], [0, np.sqrt(ratio**2 - 0.25)]])
    return blobs(n, centers=centers, random_state=random_state)


def gaussian_noise(n: int = 300, *, n_features: int = 10, random_state: Any = 0) -> Dataset:
    """One cloud without groups. A low perplexity breaks it into islands.

    Parameters
    ----------
    n : int, default=300
        The number of rows.
    n_features : int, default=10
        The number of columns.
    random_state : int, Generator or None, default=0
        Draws the rows.

    Returns
    -------
    Dataset
        Without labels or factors.

    Examples
    --------
    >>> from tsnekit import datasets
    >>> datasets.gaussian_noise(50, n_features=100).X.shape
    (50, 100)
    """
    return Dataset(_generator(n, random_state).standard_normal((n, n_features)))


def sheet(n: int = 300, *, n_features: int = 20, noise: float = 0.01, random_state: Any = 0) -> Dataset:
    """A flat square of side 2, turned at random in many dimensions. PCA shows it as it is.

    Parameters
    ----------
    n : int, default=300
        The number of rows.
    n_features : int, default=20
        The number of columns.
    noise : float, default=0.01
        The standard deviation of each column's own error.
    random_state : int, Generator or None, default=0
        Draws the rows.

    Returns
    -------
    Dataset
        With each row's place on the square in `factors`.

    Examples
    --------
    >>> from tsnekit import datasets
    >>> data = datasets.sheet()
    >>> data.X.shape, data.factors.shape
    ((300, 20), (300, 2))
    """
    rng = _generator(n, random_state)
    factors, axes = rng.uniform(-1, 1, (n, 2)), np.linalg.qr(rng.standard_normal((n_features, 2)))[0]
    return Dataset(factors @ axes.T + noise * rng.standard_normal((n, n_features)), factors=factors)


def digits() -> Dataset:
    """scikit-learn's copy of the UCI handwritten digits, by E. Alpaydin and C. Kaynak.

    Returns
    -------
    Dataset
        Pictures of 8 × 8 pixels, with the digit in `labels`.

    Examples
    --------
    >>> from tsnekit import datasets
    >>> datasets.digits().X.shape
    (1797, 64)
    """
    from sklearn.datasets import load_digits

    return Dataset(*load_digits(return_X_y=True))


def _generator(n: int, random_state: Any) -> np.random.Generator:
    if not (isinstance(n, Integral) and n >= 2):
        raise ValueError(f"n must be a whole number of at least 2, not {n!r}.")
    return np.random.default_rng(random_state)
