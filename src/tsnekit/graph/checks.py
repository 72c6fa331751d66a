"""Brings a user's data into one of two forms, or says what is wrong with it."""

from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.graph.metric import EUCLIDEAN, Metric
from tsnekit.graph.rows import Matrix
from tsnekit.runtime import parallel

MAX_ROWS = 2**31 - 1


def is_dask(X: Any) -> bool:
    return type(X).__module__.startswith("dask.")


def _holds_text_or_dates(frame: Any, name: Any, dtype: Any) -> bool:
    """For the column types of pandas, which have a `kind`, and of polars."""
    kind = getattr(dtype, "kind", None) or (
        "M" if dtype.is_temporal() else "f" if dtype.is_numeric() else "O"
    )
    return kind in "mM" or (kind == "O" and any(isinstance(value, str) for value in frame[name][:1000]))


def as_numbers(X: Any, name: str = "X") -> Matrix:
    """A numeric array or a canonical CSR matrix. X is not changed, nor an array copied."""
    if is_dask(X):
        raise ValueError(
            "Only TSNE reads Dask input in chunks. Here, pass X.compute() if it fits, or a sample."
        )
    for column, dtype in zip(getattr(X, "columns", ()), getattr(X, "dtypes", ()), strict=False):
        if _holds_text_or_dates(X, column, dtype):
            raise ValueError(f"Column {column!r} holds text or dates. Leave it out, or turn it into numbers.")
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    elif np.ma.is_masked(X):
        X = X.astype(np.result_type(X, np.float32)).filled(np.nan)
    elif (values := np.asarray(X)).dtype != object:
        X = values
    else:  # pandas has a missing value of its own, which numpy cannot read as a number
        X = X.to_numpy(np.float64, na_value=np.nan) if hasattr(X, "iloc") else values.astype(np.float64)
    if X.dtype.kind not in "biuf":
        cause = "Complex data not supported. " * (X.dtype.kind == "c")
        raise ValueError(f"{cause}{name} must hold real numbers, not {X.dtype}.")
    return X


def require_shape(shape: tuple[int, ...], min_rows: int, name: str = "X") -> None:
    """In the words that programs written for scikit-learn expect."""
    if len(shape) != 2:
        raise ValueError(f"Expected a 2-D array, but {name} has the shape {shape}. Reshape your data.")
    for count, least, what in ((shape[0], min_rows, "sample"), (shape[1], 1, "feature")):
        if count < least:
            raise ValueError(
                f"{name} has {count} {what}(s) (shape={shape}) while a minimum of {least} is required."
            )
    if shape[0] > MAX_ROWS:
        raise ValueError(f"{name} has {shape[0]:,} rows, and the limit is {MAX_ROWS:,}. Fit a sample.")


def checked_for_metric(X: Any, metric: Metric) -> Matrix:
    """`checked`, for rows that will be compared with each other."""
    X = checked(X, metric)
    if metric.is_precomputed and X.shape[0] != X.shape[1]:
        raise ValueError(f"X should be a square distance matrix, not of shape {X.shape}.")
    if metric.is_precomputed and not sparse.issparse(X) and X[0].any() != X[:, 0].any():
        raise ValueError("Only one triangle of the distance matrix is filled. Pass X + X.T.")
    if metric.is_precomputed and _are_similarities(X):
        raise ValueError(
            "These look like similarities, not distances: by them, a row is farther from itself than from "
            "most others. Turn them into distances, as by 1 − similarity, with zeros on the diagonal."
        )
    return X


def _are_similarities(X: Matrix) -> bool:
    rows = np.arange(0, X.shape[0], X.shape[0] // 64 + 1)
    some = X[rows]
    counts = np.maximum(np.diff(some.indptr), 1) if sparse.issparse(X) else X.shape[1]
    return bool(np.mean(X.diagonal()[rows] > some.sum(axis=1, dtype=np.float64) / counts) > 0.5)


def checked(
    X: Any, metric: Metric = EUCLIDEAN, *, min_rows: int = 2, first_row: int = 0, name: str = "X"
) -> Matrix:
    """`as_numbers`, in rows and columns, and with only such values as the metric allows."""
    given, X = X, as_numbers(X, name)
    require_shape(X.shape, min_rows, name)

    def first_fault(rows: slice) -> tuple[int, int] | None:
        block = X[rows]
        values = block.data if sparse.issparse(X) else block
        fine = ~np.isinf(values) if metric.allows_nan else np.isfinite(values)
        if metric.is_precomputed:
            fine &= values >= 0
        if fine.all():
            return None
        at = fine.ravel().argmin()
        row, column = (c[at] for c in block.tocoo().coords) if sparse.issparse(X) else divmod(at, X.shape[1])
        return rows.start + int(row), int(column)

    for fault in parallel.each(first_fault, parallel.pieces(X.shape[0], 2**20 * X.shape[0] / max(X.size, 1))):
        if fault:
            value, (row, column) = X[fault], fault
            title = f" ({list(given.columns)[column]!r})" if hasattr(given, "columns") else ""
            where = f"row {first_row + row}, column {column}{title}, counting from 0"
            if np.isfinite(value):
                raise ValueError(f"Negative values in data: the distance in {where}, is {value}.")
            what = "NaN" if np.isnan(value) else "infinity"
            raise ValueError(f"{name} contains {what} in {where}. Fill it or drop the row.")
    return X
