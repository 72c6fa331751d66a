"""Data from Python as a Table, so that a stored recipe applies to it as to a file."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tsnekit.io.columns import build_table
from tsnekit.io.table import ReadOptions, StoredMatrix, Table
from tsnekit.prepare.names import folded
from tsnekit.prepare.recipe import Recipe


def as_table(X: Any, recipe: Recipe) -> Table:
    """A frame's columns go by name. An array holds the recipe's columns in order, in their own units."""
    if isinstance(X, pd.DataFrame) and all(isinstance(name, int) for name in X.columns):
        X = X.to_numpy()
    if hasattr(X, "columns"):
        # A marker may go by its detector, or by another program's spelling of it.
        wanted = {
            folded(str(name).strip())
            for name in (*(X.columns if recipe.markers else recipe.columns), recipe.matrix or "")
        }
        named = (
            X.items() if isinstance(X, pd.DataFrame) else ((name, X[name].to_numpy()) for name in X.columns)
        )
        columns = [(name, values) for raw, values in named if folded(name := str(raw).strip()) in wanted]
        return build_table(columns, len(X), ReadOptions())
    if not sparse.issparse(X):
        X = np.asarray(X, object if recipe.categories else None)
        X = X if X.dtype.kind in "biuf" or recipe.categories else X.astype(np.float64)
    if X.ndim != 2 or not X.shape[0]:
        raise ValueError(f"X must have rows and columns, but its shape is {X.shape}.")
    if X.shape[1] != (width := recipe.unnamed_width or len(recipe.columns)):
        raise ValueError(
            f"X has {X.shape[1]:,} columns, and the map was made from {width:,}. Give those in order, "
            "or a DataFrame that names them."
        )
    if recipe.matrix is None and not sparse.issparse(X):
        return build_table(zip(recipe.columns, X.T, strict=True), len(X), ReadOptions())
    values = sparse.csr_array(X) if sparse.issparse(X) else X
    return Table(X.shape[0], {}, StoredMatrix("X", values, None if recipe.unnamed_width else recipe.columns))
