"""Brings a user's data into one of two forms, or says what is wrong with it."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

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
    return kind in "mM" or (kind == "O" and any(isinstance(cell, str) for cell in frame[name][:1000]))


def checked(
    X: Any, *, min_rows: int = 2, distances: bool = False, allow_nan: bool = False, first_row: int = 0
) -> Matrix:
    """A dense numeric array or a canonical CSR matrix, all finite. X is not changed, nor an array copied."""
    if is_dask(X):
        raise ValueError(
            "Only TSNE reads Dask input in chunks. Here, pass X.compute() if it fits, or a sample."
        )
    given = X
    for name, dtype in zip(getattr(X, "columns", ()), getattr(X, "dtypes", ()), strict=False):
        if _holds_text_or_dates(X, name, dtype):
            raise ValueError(f"Column {name!r} holds text or dates. Leave it out, or turn it into numbers.")
    if np.ma.is_masked(X):
        X = X.astype(np.result_type(X, np.float32)).filled(np.nan)
    X = check_array(
        X, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=min_rows, input_name="X"
    )
    if X.shape[0] > MAX_ROWS:
        raise ValueError(f"X has {X.shape[0]:,} rows, and the limit is {MAX_ROWS:,}.")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold numbers, not {X.dtype}.")
    if sparse.issparse(X):
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        X = sparse.csr_array(X)

    def first_fault(rows: slice) -> tuple[int, int] | None:
        block = X[rows]
        values = block.data if sparse.issparse(X) else block
        fine = ~np.isinf(values) if allow_nan else np.isfinite(values)
        if distances:
            fine &= values >= 0
        if fine.all():
            return None
        at = fine.ravel().argmin()
        row, column = (c[at] for c in block.tocoo().coords) if sparse.issparse(X) else divmod(at, X.shape[1])
        return rows.start + int(row), int(column)

    for fault in parallel.each(first_fault, parallel.pieces(X.shape[0], 2**20 * X.shape[0] / max(X.size, 1))):
        if fault:
            value, (row, column) = X[fault], fault
            name = f" ({list(given.columns)[column]!r})" if hasattr(given, "columns") else ""
            where = f"row {first_row + row}, column {column}{name}, counting from 0"
            if np.isfinite(value):
                raise ValueError(f"Negative values in data: the distance in {where}, is {value}.")
            raise ValueError(
                f"X contains {'NaN' if np.isnan(value) else 'infinity'} in {where}. Fill it or drop the row."
            )
    return X
