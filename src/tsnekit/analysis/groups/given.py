"""What Python's callers give, as neighbours and descriptors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.analysis.groups.descriptors import Descriptors, Kind
from tsnekit.graph.checks import checked_for_metric
from tsnekit.graph.metric import Metric
from tsnekit.pipeline.nearest import Nearest
from tsnekit.pipeline.record import Fit
from tsnekit.runtime.gpu import to_host

_KINDS = [kind.value for kind in Kind if kind is not Kind.CATEGORIES]


def nearest_of(data: Any, metric: Any) -> Nearest:
    if (fit := _fit_of(data)) is None:
        distance = Metric.of(metric or "euclidean")
        return Nearest.of_data(checked_for_metric(to_host(data), distance), distance)
    if metric not in (None, fit.settings.metric):
        raise ValueError(f"The model was fitted with metric={fit.settings.metric!r}, not {metric!r}.")
    return Nearest.of_fit(fit)


def descriptors_given(
    data: Any, describe: Any, names: Sequence[str] | None, kind: str | None, n_rows: int
) -> list[Descriptors]:
    if kind not in (None, *_KINDS):
        raise ValueError(f"kind={kind!r} is none of {', '.join(_KINDS)}.")
    if describe is None:
        fit = _fit_of(data)
        describe = to_host(fit.data.values if fit else data)
        names = fit.feature_names if fit and names is None else names
        if names is None and not hasattr(describe, "columns"):
            return []
    if hasattr(describe, "var_names"):
        describe, names, kind = describe.X, describe.var_names if names is None else names, kind or "genes"
    if (count := describe.shape[0] if hasattr(describe, "shape") else len(describe)) != n_rows:
        raise ValueError(f"describe has {count:,} rows, and the data has {n_rows:,}.")
    is_matrix = (
        sparse.issparse(describe) or np.ndim(describe if hasattr(describe, "ndim") else describe[:1]) == 2
    )
    if names is None and (hasattr(describe, "columns") or not is_matrix):
        from tsnekit.analysis.groups.tables import descriptors_of_frame  # it loads pyarrow

        return descriptors_of_frame(describe, Kind(kind or "numbers"))
    values = sparse.csr_array(describe) if sparse.issparse(describe) else np.asarray(describe)
    if names is None or values.ndim != 2 or len(names) != values.shape[1]:
        raise ValueError(f"feature_names must name each column of the matrix, whose shape is {values.shape}.")
    chosen = Kind(kind or ("words" if sparse.issparse(values) else "numbers"))
    return [Descriptors.of_matrix(chosen, values, list(map(str, names)))]


def _fit_of(data: Any) -> Fit | None:
    if isinstance(fit := getattr(data, "reference_", data), Fit):
        return fit
    if hasattr(data, "fit"):
        raise ValueError(f"Give the data, or a fitted tsnekit.TSNE, not this {type(data).__name__}.")
    return None
