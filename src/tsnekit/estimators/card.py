"""`TSNE(device="cuda")`. The GPU libraries load only once the settings are known to be covered."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from tsnekit.estimators.limits import checked_like_fitted, require_few_pairs
from tsnekit.estimators.local import LocalFit
from tsnekit.estimators.reference import Reference
from tsnekit.graph import Affinities
from tsnekit.graph.checks import is_dask
from tsnekit.graph.distinct import DistinctRows
from tsnekit.graph.perplexity import kept_neighbors
from tsnekit.graph.principal import Projection
from tsnekit.graph.space import plain_metric
from tsnekit.layout import Settings
from tsnekit.runtime.card import is_on_card, is_tensor


def session_for(device: str, parameters: Mapping[str, Any], *inputs: Any) -> AbstractContextManager[None]:
    """The device, for a fit or for new points."""
    if device == "cpu":
        return nullcontext()
    if device != "cuda":
        raise ValueError(f"device must be 'cpu' or 'cuda', not {device!r}.")
    metric, init, method = parameters["metric"], parameters["init"], parameters["method"]
    not_covered = {
        f"metric={metric!r}": plain_metric(metric, parameters["metric_params"] or {})
        not in ("euclidean", "cosine"),
        f"kernel={parameters['kernel']!r}": parameters["kernel"] != "student",
        "method='barnes_hut'": method == "barnes_hut",
        "method='fft' in one dimension": method == "fft" and parameters["n_components"] == 1,
        "init='spectral'": isinstance(init, str) and init == "spectral",
        **{name: parameters.get(name) for name in ("density_weight", "pca", "checkpoint")},
        "Dask input": any(map(is_dask, inputs)),
        "sparse data": any(map(sparse.issparse, inputs)),
    }
    if asked := [name for name, is_asked in not_covered.items() if is_asked]:
        raise ValueError(f"device='cuda' does not cover {', '.join(asked)}. Use device='cpu'.")
    from tsnekit.cuda.launch import session

    return session()


def for_new_rows(model: Any, method: str, X: Any) -> Any:
    with session_for(model.device, model.reference_.parameters, X, model.reference_.data):
        from tsnekit.cuda.data import checked_copy

        data = checked_like_fitted(model, X, check=checked_copy)
        return in_form_of(X, getattr(model.reference_.beside(data), method)(data))


def in_form_of(X: Any, result: np.ndarray) -> Any:
    """On the card if X is: a tensor for a tensor, else a CuPy array."""
    if not is_on_card(X):
        return result
    array = import_module("cupy").asarray(result)
    return import_module("torch").from_dlpack(array) if is_tensor(X) else array


class CardFit(LocalFit):
    """`rows` is the fit's own copy of X, on the card."""

    stages_may_overlap = False

    def __init__(self, model: Any, X: Any) -> None:
        from tsnekit.cuda.data import checked_copy

        self._model = model
        self.rows = self._X = checked_copy(X)
        validate_data(model, X if hasattr(X, "columns") else self.rows, skip_check_array=True)

    def require_room(self, n: int, k: int, settings: Settings) -> None:
        from tsnekit.cuda.launch import require_memory
        from tsnekit.cuda.search import ENTRIES_PER_BLOCK

        if settings.needs_exact_forces or settings.n_components != 2:
            require_few_pairs(n, "On the card, larger maps need two dimensions and method='auto'.")
        # The search holds the points twice, and their neighbours. Then P is made, renumbered and merged.
        kept, width = kept_neighbors(n, k, k / 3), self.rows.shape[1]
        held = max(8 * width + 8 * k, 12 * k + 8 * kept, 44 * kept) + 100
        require_memory(n * held + 80 * min(n * k, ENTRIES_PER_BLOCK), f"a map of {n:,} rows")

    def reduce(self, distinct: DistinctRows, seed: int) -> None:
        self._X = distinct.take(self.rows)

    def affinities(self, k: int, seed: int) -> tuple[Affinities, float]:
        from tsnekit.cuda.affinities import calibrate
        from tsnekit.cuda.search import CardSearch

        metric = plain_metric(self._model.metric, self._model.metric_params or {})
        neighbors = CardSearch(self._X, str(metric), seed).neighbors(k)
        return calibrate(neighbors, self._model.perplexity_), neighbors.recall

    def reference(self, distinct: DistinctRows, projection: Projection | None) -> Reference:
        return Reference.of(self._model, self.rows, projection)
