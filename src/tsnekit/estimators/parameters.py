"""What each parameter of `TSNE` may be."""

from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from tsnekit.graph.search import BOOLEAN_METRICS
from tsnekit.layout import Settings
from tsnekit.layout.repulsion import METHODS
from tsnekit.layout.similarity import KERNELS

_POSITIVE = Interval(Real, 0, None, closed="neither")
_SHARE = Interval(Real, 0, 1, closed="both")
_COUNT = Interval(Integral, 1, None, closed="left")
_NOT_FOR_PCA = ("precomputed", "nan_euclidean", "hamming", "haversine", *BOOLEAN_METRICS)

CONSTRAINTS: dict[str, list[Any]] = {
    "n_components": [_COUNT],
    "perplexity": [StrOptions({"auto"}), _POSITIVE, list, tuple, np.ndarray],
    "early_exaggeration": [Interval(Real, 1, None, closed="left")],
    "learning_rate": [StrOptions({"auto"}), _POSITIVE],
    "max_iter": [_COUNT],
    "n_iter_without_progress": [Interval(Integral, -1, None, closed="left")],
    "min_grad_norm": [Interval(Real, 0, None, closed="left")],
    "metric": [str, callable],
    "metric_params": [dict, None],
    "init": [StrOptions({"pca", "spectral", "random"}), "array-like"],
    "verbose": ["verbose"],
    "random_state": ["random_state"],
    "method": [StrOptions(set(METHODS))],
    "angle": [_SHARE],
    "n_jobs": [None, Integral],
    "optimizer": [StrOptions({"auto", "classic"})],
    "kernel": [StrOptions(set(KERNELS))],
    "dof": [StrOptions({"auto"}), _POSITIVE],
    "exaggeration": [_POSITIVE],
    "global_weight": [_SHARE],
    "density_weight": [_SHARE],
    "pca": [None, _COUNT],
    "device": [StrOptions({"cpu", "cuda"})],
    "callback": [None, callable],
    "checkpoint": [None, str, PathLike],
}

# These say how a fit is run, and not what map it aims for.
OF_THE_RUN = ("device", "callback", "checkpoint", "verbose", "n_jobs")


def shaping_parameters(model: Any) -> dict[str, Any]:
    return {name: value for name, value in model.get_params(deep=False).items() if name not in OF_THE_RUN}


def checked_settings(model: Any) -> Settings:
    """Check a model's parameters, alone and together, and pick out those of the layout."""
    model._validate_params()
    if model.pca and model.metric in _NOT_FOR_PCA:
        raise ValueError(
            f"pca needs complete coordinates on a plain scale, which metric={model.metric!r} does not have."
        )
    return settings_among(vars(model))


def settings_among(parameters: Mapping[str, Any]) -> Settings:
    return Settings(**{field.name: parameters[field.name] for field in fields(Settings)})
