"""What a fit cannot do with an input of this size, said before the work starts."""

import warnings

import numpy as np
from scipy import sparse

from tsnekit.graph.perplexity import Perplexity, as_perplexities, default_perplexity
from tsnekit.graph.rows import Matrix
from tsnekit.layout import Settings
from tsnekit.runtime import memory

MOST_ROWS_FOR_EXACT_FORCES = 100_000


def usable_perplexity(asked: Perplexity | str, rows: int, distinct: int) -> Perplexity:
    if isinstance(asked, str):
        return default_perplexity(distinct)
    values = as_perplexities(asked)
    if values.max() >= rows:
        raise ValueError(
            f"perplexity ({values.max():g}) must be less than n_samples ({rows}). The largest usable value is "
            f"{rows - 1}; the default, 'auto', would take {default_perplexity(distinct):.3g}."
        )
    if values.max() >= distinct > 1:
        lowered = max(1.0, (distinct - 1) / 3)
        warnings.warn(
            f"Only {distinct} of the {rows} rows are distinct, so perplexity is lowered from {values.max():g} "
            f"to {lowered:.3g}.",
            stacklevel=2,
        )
        values = np.where(values >= distinct, lowered, values)
    return values.tolist() if np.ndim(asked) else float(values[0])


def require_room(X: Matrix, n: int, k: int, settings: Settings, precomputed: bool) -> None:
    """X has n distinct rows, and each will have k neighbours."""
    entries = min(n * k, X.nnz) if precomputed and sparse.issparse(X) else n * k
    if settings.method == "exact":
        advice = "Use method='auto', which keeps only each row's nearest neighbours."
        memory.require(24 * entries, f"method='exact' on {n:,} rows", advice)
    else:
        # The search holds the rows twice as float32. The layout holds P, its transpose and its edges.
        search = 8 * entries + (0 if precomputed else 8 * X.size * n / X.shape[0])
        advice = "Lower the perplexity, reduce wide data with pca=50, or fit a sample."
        memory.require(
            max(search, 22 * entries) + 100 * n, f"A map of {n:,} rows with {k} neighbours each", advice
        )
    if n > MOST_ROWS_FOR_EXACT_FORCES and settings.needs_exact_forces:
        raise ValueError(
            f"These settings compare all pairs at every step, which is limited to {MOST_ROWS_FOR_EXACT_FORCES:,} "
            f"rows, and there are {n:,}. Use method='auto' with the Student kernel in at most three dimensions."
        )
