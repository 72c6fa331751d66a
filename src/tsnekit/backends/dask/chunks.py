"""A Dask array as chunks of whole rows: checked, sampled, and rid of its repeats."""

from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from tsnekit.backends.dask.tasks import chunk_bytes, results, task
from tsnekit.graph.checks import checked
from tsnekit.graph.distinct import DistinctRows, fingerprints


def as_array(X: Any) -> da.Array:
    """A Dask array or DataFrame as an array whose chunks hold whole rows. Nothing is computed."""
    if hasattr(X, "columns"):
        is_mixed = X._meta.to_numpy().dtype == object and all(dtype.kind in "biuf" for dtype in X.dtypes)
        X = (X.astype(np.float64) if is_mixed else X).to_dask_array()
    if not isinstance(X, da.Array) or X.ndim != 2 or not X.shape[1] > 0:
        raise ValueError(f"X must have rows, and a known number of columns, but it is {X!r}.")
    if not isinstance(X._meta, np.ndarray) or X.dtype.kind not in "biuf":
        raise ValueError(
            f"The chunks of X must be dense arrays of numbers, not {type(X._meta).__name__} of {X.dtype}."
        )
    return X.rechunk({1: -1}, method="tasks")


def in_even_chunks(X: da.Array) -> da.Array:
    """The same chunks, however the caller cut the rows, and small enough for a task to make a few copies."""
    if np.isnan(X.shape[0]):
        X = X.copy().compute_chunk_sizes()
    if X.shape[0] < 2:
        raise ValueError(f"A map needs at least 2 rows, and X has {X.shape[0]}.")
    return X.rechunk((rows_within(chunk_bytes() / 4, X), -1), method="tasks")


def rows_within(n_bytes: float, X: da.Array) -> int:
    """A row counts as float32 or wider, and with the few numbers that every stage keeps for it."""
    return max(1, int(n_bytes / (X.shape[1] * max(X.dtype.itemsize, 4) + 64)))


def blocks(X: da.Array) -> list[tuple[Delayed, Any]]:
    """Each chunk, and the number of its first row."""
    return list(
        zip(X.to_delayed(optimize_graph=False).ravel(), np.cumsum([0, *X.chunks[0]]).tolist(), strict=False)
    )


def stacked(tasks: Sequence[Delayed], sizes: Sequence[Any], shape: tuple[int, ...], dtype: Any) -> da.Array:
    """The array whose chunks these tasks make. `shape` is that of one row."""
    chunks = zip(tasks, sizes, strict=True)
    return da.concatenate([da.from_delayed(chunk, (size, *shape), dtype) for chunk, size in chunks])


def checked_fingerprints(X: da.Array) -> np.ndarray:
    """Refuses NaN and infinity, in the same pass."""

    def check(block: np.ndarray, start: int) -> np.ndarray:
        return fingerprints(checked(block, min_rows=1, first_row=start))

    return np.concatenate(results("Checking", [task(check, *block) for block in blocks(X)]))


def without_repeats(X: da.Array, distinct: DistinctRows) -> da.Array:
    if not distinct.has_repeats:
        return X
    is_first = np.zeros(len(X), bool)
    is_first[distinct.first] = True

    def keep(block: np.ndarray, bits: np.ndarray) -> np.ndarray:
        return block[np.unpackbits(bits, count=len(block)).view(bool)]

    masks = np.split(is_first, np.cumsum(X.chunks[0])[:-1])
    kept = [task(keep, block, np.packbits(mask)) for (block, _), mask in zip(blocks(X), masks, strict=True)]
    return stacked(kept, [int(mask.sum()) for mask in masks], X.shape[1:], X.dtype)


def by_chunk(rows: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    """Rising row numbers, as places in each of the chunks."""
    starts = np.cumsum([0, *sizes[:-1]])
    shares = np.split(rows, np.searchsorted(rows, starts[1:]))
    return [share - start for share, start in zip(shares, starts, strict=True)]


def taken(
    X: da.Array, rows: np.ndarray, then: Callable[..., np.ndarray] = np.asarray, *extra: Any
) -> Delayed:
    """`then(X[rows], *extra)` for rising rows, made chunk by chunk."""
    shares = zip(blocks(X), by_chunk(rows, X.chunks[0]), strict=True)
    return task(
        np.concatenate, [task(_take, block, at, then, *extra) for (block, _), at in shares if len(at)]
    )


def _take(block: np.ndarray, places: np.ndarray, then: Callable[..., np.ndarray], *extra: Any) -> np.ndarray:
    return then(block[places], *extra)
