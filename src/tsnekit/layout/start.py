"""Layouts to start from. Each has any scale; the optimiser sets its own."""

import warnings
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import lobpcg

from tsnekit.graph.principal import Projection
from tsnekit.graph.records import Affinities
from tsnekit.graph.rows import Matrix
from tsnekit.graph.space import Space

_WILD = 8  # times the distance from the centre that holds nine rows in ten
_SAMPLE_CELLS, _LEAST_SAMPLE = 2**20, 2000
_DENSE_SPECTRUM_ROWS = 500


def random_start(rows: int, dimensions: int, rng: np.random.RandomState) -> np.ndarray:
    return rng.standard_normal((rows, dimensions))


def large_scale_layout(X: Matrix, metric: Any, dimensions: int, seed: int, held: bool) -> np.ndarray | None:
    """PCA where there are coordinates. Without, None, unless the map will be `held` to it: then classical MDS."""
    if metric == "precomputed":
        return None
    if metric == "nan_euclidean" and not sparse.issparse(X):
        return None
    return pca_start(X, dimensions, seed, by_angle=metric in ("cosine", "correlation"))


def pca_start(X: Matrix, dimensions: int, seed: int, by_angle: bool = False) -> np.ndarray:
    """The first principal components, with wild rows drawn in so that they cannot take an axis for themselves.

    With `by_angle`, the components are those of the rows' directions.
    """
    if sparse.issparse(X):
        return _sparse_pca(X, dimensions, seed, by_angle)
    space = Space.fit(X, "cosine" if by_angle else "euclidean")
    stride = len(X) // max(_SAMPLE_CELLS // X.shape[1], _LEAST_SAMPLE) + 1
    sample = space.points(X[np.random.default_rng(seed).permutation(len(X))[::stride]])
    limit = _WILD * np.quantile(np.linalg.norm(sample, axis=1), 0.9) or np.inf
    projection = Projection.fit(drawn_in(sample, limit), dimensions, seed)
    return drawn_in(space.project(X, projection.axes) - projection.center @ projection.axes, limit)


def drawn_in(points: np.ndarray, limit: float) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points, dtype=np.float64))[:, None]
    return points / np.maximum(lengths / limit, 1)


def _sparse_pca(X: Matrix, dimensions: int, seed: int, by_angle: bool) -> np.ndarray:
    X = X.astype(np.float64) / (np.abs(X.data).max(initial=0) or 1)
    lengths = np.sqrt(X.power(2).sum(axis=1))
    limit = _WILD * np.quantile(lengths, 0.9) or np.inf
    X = (
        sparse.diags_array(1 / (np.maximum(lengths, 1e-150) if by_angle else np.maximum(lengths / limit, 1)))
        @ X
    )
    # The spare components hold the mean, which a truncated SVD leaves in.
    reduced = Projection.fit(X, dimensions + 3, seed)(X)
    return Projection.fit(reduced, dimensions, seed)(reduced)


def spectral_start(affinities: Affinities, dimensions: int, seed: int) -> np.ndarray:
    """The slowest modes of a random walk on P.

    The walk sometimes jumps to any point. Otherwise each small island would take an axis for itself.
    """
    n, P = len(affinities), affinities.joint().astype(np.float32)
    degrees = P.sum(axis=1)
    scaling = sparse.diags_array((degrees + 0.1 * degrees.mean()) ** -0.5)
    walk, count = scaling @ P @ scaling, min(dimensions + 1, n)
    if n <= max(_DENSE_SPECTRUM_ROWS, 10 * count):
        modes = linalg.eigh(walk.toarray(), subset_by_index=(n - count, n - 1))[1][:, ::-1]
    else:
        guess = np.random.default_rng(seed).standard_normal((n, count + 1), np.float32)
        with warnings.catch_warnings(
            action="ignore", category=UserWarning
        ):  # a start need not have converged
            modes = lobpcg(walk, guess, maxiter=60, tol=1e-3)[1][:, :count]
    # With several islands the constant mode is a mix of the first few; centring removes it wherever it is.
    modes = scaling @ modes
    modes = drawn_in(modes, _WILD * np.quantile(np.linalg.norm(modes, axis=1), 0.9) or np.inf)
    return Projection.fit(modes, dimensions, seed)(modes)


def in_dimensions(layout: np.ndarray, dimensions: int, seed: int) -> np.ndarray:
    """Centred, with a standard deviation of one along the first axis, and no two points in one place.

    Points that start together, or all on a line, feel the same forces and could stay so for ever.
    """
    start = np.zeros((len(layout), dimensions))
    start[:, : layout.shape[1]] = layout - layout.mean(axis=0)
    start /= start[:, 0].std() or 1
    return start + 1e-4 * np.random.default_rng(seed).standard_normal(start.shape)
