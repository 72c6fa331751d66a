"""`TSNE` on Dask input. Importing this module imports Dask."""

import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from tsnekit.distributed import chunks
from tsnekit.distributed.affinities import affinities_of
from tsnekit.distributed.principal import fit_projection, projected
from tsnekit.distributed.start import guide_of
from tsnekit.distributed.tasks import chunk_bytes, cluster_client, task
from tsnekit.estimators.limits import require_room
from tsnekit.estimators.reference import Reference
from tsnekit.graph import Affinities
from tsnekit.graph.checks import MAX_ROWS, checked
from tsnekit.graph.distinct import DistinctRows
from tsnekit.graph.principal import Projection
from tsnekit.graph.rows import Matrix
from tsnekit.graph.space import plain_metric
from tsnekit.layout import Settings
from tsnekit.runtime import memory

_LEAST_KEPT_ROWS, _MOST_KEPT_ROWS = 10_000, 200_000


class ClusterFit:
    """The stages of one fit that read the data. On the client, `rows` holds only their fingerprints."""

    stages_may_overlap = False  # a second thread that waited for the cluster would not hear Ctrl-C

    def __init__(self, model: Any, X: Any) -> None:
        metric = plain_metric(model.metric, model.metric_params or {})
        if metric is None:
            raise ValueError(
                f"Dask input cannot be searched with metric={model.metric!r}, only with euclidean, "
                "sqeuclidean, cosine, correlation, manhattan or chebyshev."
            )
        self._model, self._metric = model, metric
        self._given = self._X = chunks.in_even_chunks(chunks.as_array(X))
        if len(self._X) > MAX_ROWS:
            raise ValueError(f"X has {len(self._X):,} rows, and the limit is {MAX_ROWS:,}. Fit a sample.")
        validate_data(model, _header(X), skip_check_array=True)
        memory.require(80 * len(self._X), f"Finding the repeats in {len(self._X):,} rows", "Fit a sample.")
        if cluster_client() is None:
            searched = len(self._X) * 8 * model.pca if model.pca else self._X.nbytes
            advice = "Start a dask.distributed.Client, whose workers can spill to disk."
            memory.require(3 * searched, "Searching X in this process", advice)
        self.rows = chunks.checked_fingerprints(self._X)

    def require_room(self, n: int, k: int, settings: Settings) -> None:
        require_room(self.rows, n, k, settings, precomputed=False)

    def reduce(self, distinct: DistinctRows, seed: int) -> Projection | None:
        """From here on, the stages see the distinct rows, after `pca`."""
        self._X, components = chunks.without_repeats(self._X, distinct), self._model.pca
        if not components or components >= self._X.shape[1]:
            return None
        projection = fit_projection(self._X, components, seed)
        self._X = projected(self._X, projection)
        return projection

    def affinities(self, k: int, seed: int) -> tuple[Affinities, float]:
        return affinities_of(self._X, k, self._metric, self._model.perplexity_, seed)

    def guide(self, seed: int, held: bool) -> np.ndarray:
        return guide_of(self._X, self._metric, self._model.n_components, seed, held)

    def reference(self, distinct: DistinctRows, projection: Projection | None) -> "SampledReference":
        X, whole = self._given, Reference.of(self._model, None, projection)
        count = np.clip(chunks.rows_within(chunk_bytes(), X), _LEAST_KEPT_ROWS, _MOST_KEPT_ROWS)
        rows = distinct.first[chunks.random_rows(len(distinct.first), count, seed=0)]
        sample = chunks.stacked([chunks.taken(X, rows)], [len(rows)], X.shape[1:], X.dtype)
        return SampledReference(**vars(replace(whole, data=sample)), rows=rows, fingerprints=self.rows)


@dataclass(frozen=True, eq=False)
class SampledReference(Reference):
    """`data` is only a sample, read on first use. The other fitted rows are known by their fingerprints."""

    rows: np.ndarray
    fingerprints: np.ndarray

    def place(self, X: Matrix) -> np.ndarray:
        theirs, (keys, by_key) = chunks.fingerprints(X), self._index
        equal = by_key[np.searchsorted(keys, theirs.view(np.uint64)[:, 0]).clip(max=len(keys) - 1)]
        Y, is_new = self.embedding[equal], (self.fingerprints[equal] != theirs).any(axis=1)
        if is_new.any():
            Y[is_new] = self._sample.place(X[is_new])
        return Y

    def novelty(self, X: Matrix) -> np.ndarray:
        return self._sample.novelty(X)

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.fingerprints.view(np.uint64)[:, 0], return_index=True)

    @cached_property
    def _sample(self) -> Reference:
        data = np.asarray(self.data)
        if not np.array_equal(chunks.fingerprints(data), self.fingerprints[self.rows]):
            raise ValueError("The Dask array that this map was fitted on has changed since. Fit it again.")
        shared = {field.name: getattr(self, field.name) for field in fields(Reference)}
        return replace(Reference(**shared), data=data, embedding=self.embedding[self.rows])


def lazily(model: Any, method: str, X: Any) -> Any:
    """`place` or `novelty` of each chunk of X, as a Dask array."""
    is_frame = hasattr(X, "columns")
    X = X if is_frame else chunks.as_array(X)
    if model.recipe_ is None and model.metric != "precomputed":
        validate_data(model, _header(X), reset=False, skip_check_array=True)
    shape = model.embedding_.shape[1:] if method == "place" else ()
    dtype = np.float32 if shape else np.float64
    sizes = [np.nan] * X.npartitions if is_frame else X.chunks[0]
    starts = np.cumsum([0, *sizes])

    def answer(model: Any, block: Any, number: int, start: float) -> np.ndarray:
        if not len(block):
            return np.empty((0, *shape), dtype)
        if start > 0 and model.recipe_ is None and model.metric != "nan_euclidean":
            checked(block, min_rows=1, first_row=int(start))
        try:
            return model._for_new_rows(method, block).astype(dtype)
        except ValueError as error:
            raise ValueError(f"In chunk {number}: {error}") from error

    shared, parts = on_workers(model), X.to_delayed() if is_frame else X.to_delayed().ravel()
    tasks = [task(answer, shared, part, number, starts[number]) for number, part in enumerate(parts)]
    return chunks.stacked(tasks, sizes, shape, dtype)


def on_workers(model: Any) -> Any:
    """The fit as it is now, as one task. So each worker gets it once, and builds its search once."""
    model = copy.copy(model).set_params(verbose=0, callback=None)
    reference = model.reference_
    model.reference_, model.embedding_ = replace(reference, data=None), reference.embedding

    def with_data(model: Any, data: Matrix) -> Any:
        model = copy.copy(model)
        model.reference_ = replace(model.reference_, data=data)
        return model

    return task(partial(with_data, model), reference.data)


def _header(X: Any) -> Any:
    """The columns of X, without rows."""
    return X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
