"""PCA of a Dask array: the axes of a sample, refined by subspace iteration over all rows."""

import dask.array as da
import numpy as np
from scipy import linalg

from tsnekit.backends.dask.chunks import blocks, rows_within, stacked, taken
from tsnekit.backends.dask.tasks import chunk_bytes, combined, results, task
from tsnekit.graph.principal import Projection
from tsnekit.runtime import parallel
from tsnekit.runtime.seeds import some_of

_PASSES, _SAMPLE = 2, 10_000  # the axes then keep all but a thousandth of the variance that exact ones do


def fit_projection(X: da.Array, components: int, seed: int) -> Projection:
    # Each pass shrinks an axis's error by the ratio of its variance to that of the first axis left out.
    spare = 2 * components + 10
    rows = some_of(len(X), max(2 * spare, min(_SAMPLE, rows_within(chunk_bytes() / 4, X))), seed)
    guess, unit = task(_first_guess, taken(X, rows), spare, seed).compute()
    axes = guess.axes
    for _ in range(_PASSES):
        shared = task(Projection, guess.center, axes)
        (sums,) = results(
            "PCA", [combined(sum, [task(_sums, block, shared, unit) for block, _ in blocks(X)])]
        )
        mean, products = sums[:, 0] / len(X), sums[:, 1:] / len(X)
        axes = linalg.svd(products - np.outer(mean, mean @ axes), full_matrices=False)[0]
    axes *= np.where(np.einsum("ij,ij->j", axes, guess.axes) < 0, -1, 1)
    return Projection(guess.center + unit * mean, np.ascontiguousarray(axes[:, :components]))


def projected(X: da.Array, projection: Projection) -> da.Array:
    """Kept on the workers, since the search reads it several times."""
    shared = task(Projection, projection.center, projection.axes)
    tasks = [task(Projection.__call__, shared, block) for block, _ in blocks(X)]
    return stacked(tasks, X.chunks[0], projection.axes.shape[1:], np.float64).persist()


def _first_guess(sample: np.ndarray, components: int, seed: int) -> tuple[Projection, float]:
    guess = Projection.fit(sample, components, seed)
    return guess, float(np.abs(sample[:512] - guess.center).max()) or 1.0


def _sums(block: np.ndarray, guess: Projection, unit: float) -> np.ndarray:
    """The sum of the centred rows, beside the sum of their products with their own components."""
    total = np.zeros((block.shape[1], 1 + guess.axes.shape[1]))
    for rows in parallel.pieces(len(block), 2**19 / block.shape[1]):
        centered = np.subtract(block[rows], guess.center, dtype=np.float64, order="C") / unit
        total += centered.T @ np.column_stack([np.ones(len(centered)), centered @ guess.axes])
    return total
