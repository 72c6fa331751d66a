"""scikit-learn's record of an estimator's columns: their number and their names."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from tsnekit.graph.checks import is_dask


def note_names(estimator: BaseEstimator, X: Any) -> list[str] | None:
    """Before a fit, so that names of mixed types are refused at once."""
    validate_data(estimator, _header(X, 1), skip_check_array=True)
    return estimator.feature_names_in_.tolist() if hasattr(estimator, "feature_names_in_") else None


def check_names(estimator: BaseEstimator, X: Any) -> None:
    validate_data(estimator, _header(X, estimator.n_features_in_), reset=False, skip_check_array=True)


def _header(X: Any, width: int) -> Any:
    """The columns of X, without reading its rows. An array's width is known only once it has been checked."""
    if hasattr(X, "columns"):
        return X._meta if is_dask(X) else X
    return np.empty((0, X.shape[1] if is_dask(X) and X.ndim == 2 and X.shape[1] > 0 else width))
