"""What an estimator cannot do with an input of this size or shape, said before the work starts."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from tsnekit.graph.checks import checked
from tsnekit.graph.perplexity import Perplexity, as_perplexities, default_perplexity, kept_neighbors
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
            f"perplexity ({values.max():g}) must be less than n_samples ({rows}). The largest usable value "
            f"is {rows - 1}; the default, 'auto', would take {default_perplexity(distinct):.3g}."
        )
    if values.max() >= distinct > 1:
        lowered = max(1.0, (distinct - 1) / 3)
        warnings.warn(
            f"Only {distinct} of the {rows} rows are distinct, so perplexity is lowered from "
            f"{values.max():g} to {lowered:.3g}.",
            stacklevel=2,
        )
        values = np.where(values >= distinct, lowered, values)
    return values.tolist() if np.ndim(asked) else float(values[0])


def checked_like_fitted(
    model: Any, X: Any, metric: Any = "euclidean", check: Callable[..., Matrix] | None = None
) -> Matrix:
    """New rows, with the columns that the model was fitted on. `check` stands in for `checked`."""
    if has_names := hasattr(X, "columns"):
        validate_data(model, X, reset=False, skip_check_array=True)
    check = check or partial(checked, distances=metric == "precomputed", allow_nan=metric == "nan_euclidean")
    data = check(X, min_rows=1)
    if metric == "precomputed" and data.shape[1] != model.n_features_in_:
        raise ValueError(
            f"X has {data.shape[1]} features, but TSNE is expecting {model.n_features_in_} features as "
            "input: the distances from each new row to all fitted rows."
        )
    return data if has_names else validate_data(model, data, reset=False, skip_check_array=True)


def require_room(X: Matrix, n: int, k: int, settings: Settings, precomputed: bool) -> None:
    """X has n distinct rows, and each will have k neighbours."""
    entries = min(n * k, X.nnz) if precomputed and sparse.issparse(X) else n * k
    if settings.method == "exact":
        advice = "Use method='auto', which keeps only each row's nearest neighbours."
        memory.require(24 * entries, f"method='exact' on {n:,} rows", advice)
    else:
        # The search holds the rows twice as float32 (of wide ones, a projection), and its neighbours. Then
        # P is made beside those, and the layout holds P, its transpose and its edges.
        width = 0 if precomputed else X.size / X.shape[0] * 4 if sparse.issparse(X) else min(X.shape[1], 384)
        kept = entries * kept_neighbors(n, k, k / 3) / k
        needed = max(8 * entries + 8 * width * n, 8 * entries + 8 * kept, 24 * kept) + 100 * n
        advice = (
            "Lower the perplexity, reduce wide data with pca=50, fit a sample and place the rest with "
            "transform, or use a Dask cluster."
        )
        memory.require(needed, f"A map of {n:,} rows with {k} neighbours each", advice)
    if settings.needs_exact_forces:
        require_few_pairs(n, "Use method='auto' with the Student kernel in at most three dimensions.")


def require_few_pairs(n: int, advice: str) -> None:
    if n > MOST_ROWS_FOR_EXACT_FORCES:
        raise ValueError(
            f"These settings compare all pairs at every step, which is limited to "
            f"{MOST_ROWS_FOR_EXACT_FORCES:,} rows, and there are {n:,}. {advice}"
        )
