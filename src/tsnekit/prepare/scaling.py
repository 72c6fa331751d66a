"""Puts features on a common scale: z-scores for measurements, log-normalisation for counts."""

from typing import Any

import numpy as np

from tsnekit.prepare.missing import row_blocks
from tsnekit.prepare.roles import is_whole

N_COMPONENTS = 50
MOST_CELLS_FOR_COMPONENTS = 50_000


def in_mixed_units(values: np.ndarray, named: bool) -> bool:
    """Whether the widest column spreads over twice as far as the narrowest.

    Without names, columns that are all centred (components, embeddings) or mostly share a ceiling (pixels,
    ratings) are taken for an array.
    """
    spreads = values.std(axis=0)
    varies = np.ptp(values, axis=0) > 0
    if not varies.any() or spreads.max() <= 2 * spreads[varies].min():
        return False
    centred = (abs(values.mean(axis=0)) <= spreads).all() and (values.min(axis=0) < 0)[varies].all()
    _, sharing = np.unique(values.max(axis=0)[varies], return_counts=True)
    return named or not (centred or sharing.max() > max(1, varies.sum() / 2))


def are_counts(values: Any) -> bool:
    blocks = (
        (values[rows] for rows in row_blocks(values)) if isinstance(values, np.ndarray) else [values.data]
    )
    return all(block.min(initial=0) >= 0 and is_whole(block) for block in blocks)


def row_totals(counts: Any) -> np.ndarray:
    return np.asarray(counts.sum(axis=1, dtype=np.float64)).ravel()


def log_normalized(counts: Any, depth: float) -> Any:
    """log(1 + count) after scaling each row to the total `depth`; sparse, because counts are mostly zero."""
    from scipy import sparse

    values = sparse.csr_array(counts.astype(np.float32))
    if values.data.min(initial=0) < 0:
        raise ValueError("Some values are negative, so they cannot be normalised as counts.")
    totals = row_totals(values)
    values.data *= np.repeat(depth / np.where(totals > 0, totals, 1), np.diff(values.indptr))
    np.log1p(values.data, out=values.data)
    return values


def principal_axes(counts: Any, depth: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the leading components of the log-normalised counts."""
    from sklearn.decomposition import PCA

    rows = np.sort(np.random.default_rng(0).permutation(counts.shape[0])[:MOST_CELLS_FOR_COMPONENTS])
    pca = PCA(N_COMPONENTS, svd_solver="arpack", random_state=0).fit(log_normalized(counts[rows], depth))
    return pca.mean_, pca.components_
