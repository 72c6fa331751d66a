"""Whether the map keeps distances, known factors, or the shape of another map."""

import math
from typing import Any, NamedTuple

import numpy as np

from tsnekit.graph.metric import Metric
from tsnekit.quality.estimate import SampleSize, Score, sample_rows
from tsnekit.quality.points import MappedData, Points, checked_map
from tsnekit.runtime import memory, parallel

_PAIRED_ROWS = 2000  # they give a correlation to about 0.01


class Fidelity(NamedTuple):
    """The result of `distance_fidelity`.

    Attributes
    ----------
    near, far : Score
        The correlation of distances for the nearer and the farther half of the pairs in the data.

    Examples
    --------
    >>> from tsnekit import datasets, quality
    >>> sheet = datasets.sheet(noise=0)
    >>> round(quality.distance_fidelity(sheet.X, sheet.factors).far, 3)
    1.0
    """

    near: Score
    far: Score


def distance_fidelity(
    X: Any,
    Y: Any,
    *,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    sample_size: SampleSize = "auto",
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Fidelity:
    """How well distances in the map follow those in the data.

    Give the true factors as X where they are known.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (rows, features)
        The data, or its distances with `metric="precomputed"`. Equal rows count once.
    Y : array of shape (rows, dimensions)
        The map.
    metric, metric_params, n_jobs
        As in `TSNE`.
    sample_size : int, "auto" or None, default="auto"
        How many rows to score. "auto" uses all up to 5,000, and above that a sample. None uses all.
    random_state : int, Generator or None, default=0
        Draws the sample.

    Returns
    -------
    Fidelity
        Pearson's correlation for the nearer half of the pairs, and for the farther half.

    Examples
    --------
    >>> from tsnekit import datasets, quality
    >>> sheet = datasets.sheet(noise=0)
    >>> near, far = quality.distance_fidelity(sheet.X, sheet.factors)
    >>> round(near, 3), round(far, 3)
    (1.0, 1.0)
    """
    with parallel.threads(n_jobs):
        mapped, rng = (
            MappedData.of(X, Y, Metric.of(metric, metric_params)),
            np.random.default_rng(random_state),
        )
        if len(mapped) < 4:
            raise ValueError(f"There are too few distinct rows for this score: {len(mapped)}.")
        rows = rng.permutation(sample_rows(len(mapped), sample_size, _PAIRED_ROWS, rng))
        memory.require(40 * len(rows) ** 2, f"All pairs of {len(rows):,} rows", "Lower sample_size.")
        true, seen = (points.among(rows) for points in (mapped.data, mapped.map))
        pairs = ~np.eye(len(rows), dtype=bool)
        near = true <= np.median(true[np.triu(pairs)])
        unseen = 1 - len(rows) / len(mapped)
        return Fidelity(*(_correlation(true, seen, half & pairs, unseen) for half in (near, ~near)))


def _correlation(a: np.ndarray, b: np.ndarray, chosen: np.ndarray, unseen: float) -> Score:
    """Pairs that share a row are not independent, so the error comes from each row's influence."""
    a, b, counts = a[chosen], b[chosen], chosen.sum(axis=1)
    if not (len(a) and np.ptp(a) and np.ptp(b)):
        return Score(0)
    a, b = ((values - values.mean()) / values.std() for values in (a, b))
    r = a @ b / len(a)
    influence = np.bincount(np.repeat(np.arange(len(counts)), counts), a * b - r * (a * a + b * b) / 2)
    return Score(r, 2 * np.linalg.norm(influence) / len(a) * math.sqrt(unseen))


def factor_r2(factors: Any, Y: Any) -> Score:
    """The share of known factors' variance that a quadratic function of the map explains.

    Parameters
    ----------
    factors : array of shape (rows, factors)
        The hidden coordinates that made each row.
    Y : array of shape (rows, dimensions)
        The map.

    Returns
    -------
    Score
        From 0 to 1, fitted and scored on all rows.

    Examples
    --------
    >>> from tsnekit import datasets, quality
    >>> sheet = datasets.sheet(noise=0)
    >>> round(quality.factor_r2(sheet.factors, sheet.factors[:, 0]), 1)  # one factor of two
    0.5
    """
    factors = Points(checked_map(factors, name="The table of factors")).coordinates(slice(None))
    Y = _standard(checked_map(Y, len(factors)))
    if not np.ptp(factors, axis=0).any():
        raise ValueError("The factors do not vary, so there is nothing to explain.")
    linear = np.c_[np.ones(len(Y)), Y / np.maximum(Y.std(axis=0), 1e-100)]
    first, second = np.triu_indices(linear.shape[1])
    terms = linear[:, first] * linear[:, second]
    residuals = factors - terms @ np.linalg.lstsq(terms, factors)[0]
    return Score(1 - np.square(residuals).sum() / (len(factors) * factors.var(axis=0).sum()))


def procrustes(A: Any, B: Any) -> Score:
    """How two maps differ beyond turning, mirroring, shifting and scaling.

    Parameters
    ----------
    A, B : arrays of shape (rows, dimensions)
        Two maps of the same rows.

    Returns
    -------
    Score
        0 if they do not differ, and at most 1.

    Examples
    --------
    >>> import numpy as np
    >>> from tsnekit import quality
    >>> triangle = np.array([[1.0, 1.0], [3.0, 1.0], [1.0, 2.0]])
    >>> round(quality.procrustes(triangle, 5 - 3 * triangle), 6)
    0.0
    """
    A = _standard(checked_map(A))
    singular_values = np.linalg.svdvals(A.T @ _standard(checked_map(B, len(A), "The second map")))
    return Score(max(0, 1 - singular_values.sum() ** 2))


def align(Y: Any, reference: Any) -> np.ndarray:
    """Turn, mirror, shift and scale a map to lie over another.

    Parameters
    ----------
    Y : array of shape (rows, dimensions)
        The map to move.
    reference : array of shape (rows, dimensions)
        A map of the same rows.

    Returns
    -------
    array
        Y, with the reference's centre and size.

    Examples
    --------
    >>> import numpy as np
    >>> from tsnekit import quality
    >>> triangle = np.array([[1.0, 1.0], [3.0, 1.0], [1.0, 2.0]])
    >>> np.allclose(quality.align(5 - 3 * triangle, triangle), triangle)
    True
    """
    reference = checked_map(reference, name="The reference").astype(np.float64)
    Y, center = _standard(checked_map(Y, len(reference))), reference.mean(axis=0)
    left, _, right = np.linalg.svd(Y.T @ _standard(reference), full_matrices=False)
    return Y @ left @ right * np.linalg.norm(reference - center) + center


def _standard(Y: np.ndarray) -> np.ndarray:
    """Centred, with a norm of one."""
    Y = Points(Y).coordinates(slice(None))
    Y -= Y.mean(axis=0)
    return Y / (np.linalg.norm(Y) or 1)
