"""Data from Python as a Table, so that a stored recipe applies to it as to a file."""

from typing import Any

import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from tsnekit.io.columns import build_table
from tsnekit.io.table import ReadOptions, StoredMatrix, Table
from tsnekit.prepare.recipe import Recipe, folded


def as_table(X: Any, recipe: Recipe) -> Table:
    """A frame's columns go by name. An array holds the recipe's columns in order, in their own units."""
    if isinstance(X, pd.DataFrame) and all(isinstance(name, int) for name in X.columns):
        X = X.to_numpy()
    if hasattr(X, "columns"):
        wanted = {folded(name) for name in (*recipe.columns, *recipe.spillover_columns, recipe.matrix or "")}
        named = (
            X.items() if isinstance(X, pd.DataFrame) else ((name, X[name].to_numpy()) for name in X.columns)
        )
        cells = [(name, values) for raw, values in named if folded(name := str(raw).strip()) in wanted]
        return build_table(cells, len(X), ReadOptions())
    X = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    if X.shape[1] != (width := recipe.unnamed_width or len(recipe.columns)):
        raise ValueError(
            f"X has {X.shape[1]:,} columns, and the map was made from {width:,}. Give those in order, "
            "or a DataFrame that names them."
        )
    if recipe.matrix is None and not sparse.issparse(X):
        return build_table(zip(recipe.columns, X.T, strict=True), len(X), ReadOptions())
    values = sparse.csr_array(X) if sparse.issparse(X) else X
    return Table(X.shape[0], {}, StoredMatrix("X", values, None if recipe.unnamed_width else recipe.columns))
