"""The stages of a fit that read the data, for data on this machine."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from tsnekit.estimators.limits import require_room
from tsnekit.estimators.reference import Reference, bytes_to_copy, own_copy
from tsnekit.graph import Affinities, calibrate
from tsnekit.graph.distinct import DistinctRows
from tsnekit.graph.neighbors import checked_for_metric, neighbors_of
from tsnekit.graph.principal import Projection
from tsnekit.graph.space import plain_metric
from tsnekit.layout import Settings
from tsnekit.layout.start import large_scale_layout
from tsnekit.runtime import memory


class LocalFit:
    stages_may_overlap = True

    def __init__(self, model: Any, X: Any) -> None:
        self._model = model
        self.rows = self._X = checked_for_metric(X, model.metric)
        validate_data(model, X if hasattr(X, "columns") else self.rows, skip_check_array=True)
        advice = "Save X with numpy.save, and fit on numpy.load(path, mmap_mode='r'), which is not copied."
        memory.require(bytes_to_copy(self.rows), "Keeping a copy of X for new points", advice)

    def require_room(self, n: int, k: int, settings: Settings) -> None:
        """For n distinct rows with k neighbours each."""
        require_room(self.rows, n, k, settings, self._model.metric == "precomputed")

    def reduce(self, distinct: DistinctRows, seed: int) -> Projection | None:
        """From here on, the stages see the distinct rows, after `pca`."""
        model, X = self._model, self.rows
        if model.metric == "precomputed":
            self._X = distinct.take_square(X)
        elif not sparse.issparse(X) and plain_metric(model.metric, model.metric_params or {}):
            self._X = distinct.view(X)
        else:
            self._X = distinct.take(X)
        if not model.pca or model.pca >= X.shape[1]:
            return None
        projection = Projection.fit(self._X, model.pca, seed)
        self._X = projection(self._X)
        return projection

    def affinities(self, k: int, seed: int) -> tuple[Affinities, float]:
        """And the recall of their search."""
        neighbors = neighbors_of(self._X, k, self._model.metric, self._model.metric_params, seed)
        return calibrate(neighbors, self._model.perplexity_), neighbors.recall

    def guide(self, seed: int, held: bool) -> np.ndarray | None:
        return large_scale_layout(self._X, self._model.metric, self._model.n_components, seed, held)

    def reference(self, distinct: DistinctRows, projection: Projection | None) -> Reference:
        return Reference.of(self._model, own_copy(self.rows), projection)
