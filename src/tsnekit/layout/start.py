"""Layouts to start from. Each has any scale; the optimiser sets its own."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from tsnekit.graph.metric import COSINE, EUCLIDEAN, Metric
from tsnekit.graph.principal import Projection, leading_axes, used_columns
from tsnekit.graph.records import Affinities
from tsnekit.graph.rows import Matrix
from tsnekit.graph.space import Space
from tsnekit.runtime.gpu import to_host
from tsnekit.runtime.seeds import some_of

# A row is an outlier beyond this many times the distance that holds nine rows in ten. A map that is held to
# the layout is meant to show its outliers.
_OUTLYING, _OUTLYING_IF_HELD = 8, 200
_SAMPLE_ENTRIES, _LEAST_SAMPLE = 2**20, 2000  # enough for the first few components
_SPARSE_SAMPLE = 20_000  # rows, each of which shows few of the columns
_DENSE_SPECTRUM_ROWS = 500  # up to here, all eigenvectors come quicker than a few by iteration
_LANDMARKS = 600  # likewise enough for the first few axes
_HELD_COLUMNS = 40  # with 10, MNIST's distances come out in a worse order; more cost memory
_FARTHEST_START = 5  # in roots of the number of rows, as which a finished map's radius grows


def large_scale_layout(
    X: Matrix, metric: Metric, dimensions: int, seed: int, held: bool
) -> np.ndarray | None:
    """PCA where there are coordinates. For dense distances, classical MDS if the map is `held` to it.

    A map that is held also needs the distances between far rows, so its layout has more columns.
    Outliers are drawn in, so that they cannot take over an axis. For angles, only the rows' directions count.
    """
    metric, dimensions = metric.stored_as(X), _columns(dimensions, held)
    if metric.is_precomputed:
        return classical_mds(X, dimensions, seed)[0] if held and not metric.is_graph else None
    if metric.is_sparse:
        return _sparse_pca(X, dimensions, seed, metric.by_angle, _OUTLYING_IF_HELD if held else _OUTLYING)
    if metric.allows_nan:
        X = np.where(np.isnan(X), np.ma.masked_invalid(X).mean(axis=0).filled(0), X)
    return pca_of(X, metric, dimensions, seed, held)(X)


def _columns(dimensions: int, held: bool) -> int:
    return max(dimensions, _HELD_COLUMNS) if held else dimensions


def classical_mds(distances: np.ndarray, dimensions: int, seed: int) -> tuple[np.ndarray, float]:
    """Of some landmarks, with the other rows placed by their distances to those; and the variance kept."""
    landmarks = np.random.default_rng(seed).permutation(len(distances))[:_LANDMARKS]
    squared = distances[:, landmarks].astype(np.float64)
    squared = np.square(squared / (squared.max() or 1))
    products = (squared[landmarks].mean(axis=0) - squared) / 2
    products -= products.mean(axis=1, keepdims=True)
    vectors, values = leading_axes(products[landmarks], dimensions, seed, rounds=3)
    scales = (values > 1e-9 * values[0]) / np.sqrt(np.maximum(values, 1e-300))
    return products @ (vectors * scales), min(1.0, values.sum() / (np.trace(products[landmarks]) or np.inf))


def pca_of(
    X: np.ndarray, metric: Metric, dimensions: int, seed: int, held: bool
) -> Callable[[np.ndarray], np.ndarray]:
    """`large_scale_layout` as a function of any dense rows like these."""
    space = Space.fit(X, COSINE if metric.by_angle else EUCLIDEAN)
    stride = len(X) // max(_SAMPLE_ENTRIES // X.shape[1], _LEAST_SAMPLE) + 1
    sample = space.points(to_host(X[np.random.default_rng(seed).permutation(len(X))[::stride]]))
    middle = np.median(sample[:256], axis=0)
    sample = sample - middle
    limit = (_OUTLYING_IF_HELD if held else _OUTLYING) * _usual_length(sample)
    projection = Projection.fit(_drawn_in(sample, limit), _columns(dimensions, held), seed)
    return lambda rows: _drawn_in(
        space.project(rows, projection.axes) - (middle + projection.center) @ projection.axes, limit
    )


def _drawn_in(points: np.ndarray, limit: float) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points, dtype=np.float64))[:, None]
    return points / np.maximum(lengths / limit, 1)


def _sparse_pca(X: Matrix, dimensions: int, seed: int, by_angle: bool, outlying: float) -> np.ndarray:
    X = sparse.csr_array(X)
    values = np.divide(X.data, float(np.abs(X.data).max(initial=0)) or 1, dtype=np.float64)
    X = used_columns(sparse.csr_array((values, X.indices, X.indptr), X.shape))[1]
    lengths = np.sqrt(X.power(2) @ np.ones(X.shape[1]))
    limit = outlying * np.quantile(lengths, 0.9) or np.inf
    X.data /= np.repeat(
        np.maximum(lengths, 1e-150) if by_angle else np.maximum(lengths / limit, 1), np.diff(X.indptr)
    )
    # The spare components hold the mean, which a truncated SVD leaves in.
    reduced = Projection.fit(X[some_of(X.shape[0], _SPARSE_SAMPLE, seed)], dimensions + 3, seed)(X)
    return Projection.fit(reduced, dimensions, seed)(reduced)


def spectral_start(affinities: Affinities, dimensions: int, seed: int) -> np.ndarray:
    """The slowest modes of a random walk on P.

    The walk sometimes jumps to any point. Otherwise each small island would take an axis for itself.
    """
    from scipy.sparse.linalg import aslinearoperator, lobpcg

    n, conditional = len(affinities), affinities.conditional.to_csr()
    degrees = conditional.sum(axis=0) + conditional.sum(axis=1)
    scaling = sparse.diags_array((degrees + 0.1 * degrees.mean()) ** -0.5)
    # As a matrix, the walk would take more memory than all the rest of a fit.
    either_way, ends = (
        aslinearoperator(conditional) + aslinearoperator(conditional.T),
        aslinearoperator(scaling),
    )
    walk, count = ends @ either_way @ ends, min(dimensions + 1, n)
    if n <= max(_DENSE_SPECTRUM_ROWS, 10 * count):
        modes = linalg.eigh(walk @ np.eye(n), subset_by_index=(n - count, n - 1))[1][:, ::-1]
    else:
        guess = np.random.default_rng(seed).standard_normal((n, count + 1), np.float32)
        # A start need not have converged.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            modes = lobpcg(walk, guess, maxiter=60, tol=1e-3)[1][:, :count]
    # With several islands the constant mode is a mix of the first few; centring removes it wherever it is.
    modes = scaling @ modes
    modes = _drawn_in(modes, _OUTLYING * _usual_length(modes))
    return Projection.fit(modes, dimensions, seed)(modes)


def tether_layout(layout: np.ndarray, held: bool) -> np.ndarray:
    """Centred, with a root mean square radius of one.

    A tether that will let go must not drag outliers far away, since they would not find their way back.
    """
    layout = layout - layout.mean(axis=0)
    if not held:
        layout = _drawn_in(layout, 2 * _usual_length(layout))
        layout -= layout.mean(axis=0)
    return layout / (np.sqrt(np.square(layout).sum() / len(layout)) or 1)


def _usual_length(points: np.ndarray) -> float:
    """The distance from the origin that holds nine points in ten."""
    sample = points[:: len(points) // 20_000 + 1].astype(np.float64)
    return float(np.quantile(np.linalg.norm(sample, axis=1), 0.9)) or np.inf


def usable_start(start: np.ndarray, size: float | None, seed: int) -> np.ndarray:
    """A user's start, with no flat axis. With `size`, a huge one is shrunk to that."""
    spreads = start.std(axis=0)
    if size and np.abs(start).max() > _FARTHEST_START * (10 + len(start) ** 0.5):
        start = start - np.median(start, axis=0)
        start = size * _drawn_in(start / _usual_length(start), _OUTLYING)
    jitter = np.random.default_rng(seed).standard_normal(start.shape) if not spreads.all() else 0
    return np.where(spreads > 0, start, 1e-4 * jitter)


def in_dimensions(layout: np.ndarray, dimensions: int, seed: int) -> np.ndarray:
    """Centred, with a standard deviation of one along the first axis, and no two points in one place.

    Points that start together, or all on a line, feel the same forces and could stay so for ever.
    """
    start, layout = np.zeros((len(layout), dimensions)), layout[:, :dimensions].astype(np.float64)
    start[:, : layout.shape[1]] = layout - layout.mean(axis=0)
    start /= start[:, 0].std() or 1
    start += 1e-4 * np.random.default_rng(seed).standard_normal(start.shape, np.float32)
    return start
