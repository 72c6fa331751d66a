"""New rows in a finished map: their places, and how strange they are."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.backends.protocol import Backend
from tsnekit.graph.checks import is_dask
from tsnekit.graph.distinct import fingerprints
from tsnekit.graph.lookup import Lookup
from tsnekit.graph.perplexity import neighbor_count
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.pipeline.nearest import as_tables
from tsnekit.pipeline.predict import Predictor
from tsnekit.pipeline.record import Fit
from tsnekit.pipeline.settings import Job
from tsnekit.runtime import parallel, progress
from tsnekit.runtime.gpu import to_host

_NOVELTY_NEIGHBORS = 10  # enough to even out chance, and few enough to stay within a small group
_TWIN = 1e-3  # of the distance to the second nearest; in two dimensions, chance does that once in a million
_ENTRIES_PER_BLOCK = 2**22  # some tens of megabytes of rows and neighbours


def place(fit: Fit, X: Any, job: Job, *, is_prepared: bool = False) -> Any:
    """A position for each row of X. Unless X `is_prepared`, the fit's recipe first makes its features."""
    return _for_new_rows(_Reference.place, fit, X, job, is_prepared, fit.embedding[:0])


def novelty(fit: Fit, X: Any, job: Job, *, is_prepared: bool = False) -> Any:
    """Each row's mean distance to its nearest fitted rows, over the mean of the same figure for them."""
    return _for_new_rows(_Reference.novelty, fit, X, job, is_prepared, np.empty(0))


def predict(fit: Fit, X: Any, job: Job, *, is_prepared: bool = False) -> np.ndarray:
    """Each row's group and labels, as numbers that `pipeline.predict.as_columns` spells out."""
    like = np.empty((0, 1 + 2 * len(fit.labels)))
    answers = _for_new_rows(
        _Reference.predict, fit, to_host(X), replace(job, device="cpu"), is_prepared, like
    )
    return np.asarray(answers)


def _for_new_rows(question: Any, fit: Fit, X: Any, job: Job, is_prepared: bool, like: np.ndarray) -> Any:
    fitted = fit.data.values
    cpu_only = (
        fit.settings.cpu_only() + ["Dask input"] * is_dask(fitted) + ["sparse data"] * sparse.issparse(fitted)
    )
    with job.running(X, cpu_only) as backend:
        return backend.map_rows(partial(_answer, question, backend, is_prepared), fit, X, like)


def _answer(
    question: Any, backend: Backend, is_prepared: bool, fit: Fit, X: Any, first_row: int
) -> np.ndarray:
    if fit.recipe is not None and not is_prepared:
        from tsnekit.prepare.frames import as_table  # it loads pandas and pyarrow

        features = fit.recipe.apply(as_table(X, fit.recipe))
        return features.for_all_rows(_answer(question, backend, True, fit, features.values, 0))
    metric, width = fit.settings.distance, fit.data.values.shape[1]
    X = backend.checked(X, metric, first_row)
    if X.shape[1] != width:
        meaning = ": the distances from each new row to all fitted rows" * metric.is_precomputed
        raise ValueError(
            f"X has {X.shape[1]} features, but TSNE is expecting {width} features as input{meaning}."
        )
    if backend.loops not in fit.built:
        fit.built[backend.loops] = _Reference(fit, backend)
    return question(fit.built[backend.loops], X)


class _Reference:
    """A fit's rows and map, ready on one device."""

    def __init__(self, fit: Fit, backend: Backend) -> None:
        self._settings, self._loops, self._whole_map = fit.settings, backend.loops, fit.embedding
        self._fit = replace(fit)  # without what is built from it, which would hold this in a circle
        self._data = data = replace(fit.data, values=backend.fetch(fit.data.values))
        self._embedding = fit.embedding if data.sampled_rows is None else fit.embedding[data.sampled_rows]
        if (
            data.fingerprints is not None
            and (fingerprints(data.values) != data.keys[data.sampled_rows]).any()
        ):
            raise ValueError("The Dask array that this map was fitted on has changed since. Fit it again.")
        self._lookup = Lookup(
            data.values, fit.settings.distance, fit.projection, backend.hashes, backend.index
        )
        # Each distinct row's mean distance to its nearest; NaN until a novelty needs it.
        self._spacings = np.full(len(self._lookup.distinct.first), np.nan)

    def place(self, X: Matrix) -> np.ndarray:
        settings, loops = self._settings, self._loops
        k = neighbor_count(settings.scales, len(self._spacings) + 1)

        def place_block(rows: slice) -> np.ndarray:
            Y, new = self._fitted_places(X[rows])
            if len(new):
                distances = self._lookup.nearest(X[rows.start + new], k)
                if len(alone := new[np.diff(to_host(distances.indptr)) == 0]):
                    raise ValueError(
                        f"Row {rows.start + alone[0]} stores no distance to a fitted row, so it has no place."
                    )
                conditional = loops.conditional_probabilities(distances, settings.scales)
                Y[new] = loops.place(conditional, self._fixed_map, settings.exaggeration)
                twins, fitted = _twins(distances.on_host(), settings.distance.is_squared)
                Y[new[twins]] = self._embedding[self._lookup.distinct.first[fitted]]
            return Y

        return self._in_blocks("Placing", place_block, X.shape[0], X)

    def predict(self, X: Matrix) -> np.ndarray:
        def predict_block(rows: slice) -> np.ndarray:
            return self._predictor(X[rows], self.novelty(X[rows], None) if self._fit.labels else np.empty(0))

        return self._in_blocks("Labels", predict_block, X.shape[0], X)

    def novelty(self, X: Matrix, title: str | None = "Novelty") -> np.ndarray:
        lookup, spacings = self._lookup, self._spacings
        k = min(_NOVELTY_NEIGHBORS, len(spacings) - 1)

        def find_spacings(rows: np.ndarray) -> None:
            if len(rows):
                spacings[rows] = self._in_blocks(
                    None,
                    lambda some: _row_means(lookup.nearest_to_fitted(rows[some], k).on_host()),
                    len(rows),
                    self._data.values,
                )

        def scores(near: SparseRows) -> np.ndarray:
            find_spacings(np.unique(near.indices[np.isnan(spacings[near.indices])]))
            own, theirs = _row_means(near), _row_means(near, spacings[near.indices])
            with np.errstate(divide="ignore", invalid="ignore"):
                return np.where(theirs > 0, own / theirs, np.where(own > 0, np.inf, 1))

        def score_block(rows: slice) -> np.ndarray:
            equal = lookup.equal_rows(X[rows])
            is_new = equal < 0
            result = np.where(is_new, np.inf, 1)  # stays so where all fitted rows are equal
            if k and is_new.any():
                result[is_new] = scores(lookup.nearest(X[rows][is_new], k).on_host())
            if k and not is_new.all():
                result[~is_new] = scores(lookup.nearest_to_fitted(equal[~is_new], k).on_host())
            return result

        return self._in_blocks(title, score_block, X.shape[0], X)

    def _fitted_places(self, X: Matrix) -> tuple[np.ndarray, np.ndarray]:
        """A place for each row that is a fitted one, and which rows are not."""
        if self._data.fingerprints is None:
            equal = self._lookup.equal_rows(X)
            return self._embedding[self._lookup.distinct.first[equal]], np.flatnonzero(equal < 0)
        theirs, (keys, by_key) = fingerprints(X), self._by_fingerprint
        equal = by_key[np.searchsorted(keys, theirs.view(np.uint64)[:, 0]).clip(max=len(keys) - 1)]
        return self._whole_map[equal], np.flatnonzero((self._data.fingerprints[equal] != theirs).any(axis=1))

    def _in_blocks(
        self, title: str | None, function: Callable[[slice], np.ndarray], count: int, like: Matrix
    ) -> np.ndarray:
        """Memory holds one block's neighbours, however many rows there are."""
        both_sparse = sparse.issparse(like) and sparse.issparse(self._data.values)
        width = like.nnz / like.shape[0] if both_sparse else like.shape[1]
        blocks = parallel.pieces(count, _ENTRIES_PER_BLOCK / (width + 3 * np.max(self._settings.scales)))
        advance, results = progress.bar(title, len(blocks)), []
        for rows in blocks:
            results.append(function(rows))
            advance()
        return np.concatenate(results)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(replace(self._fit, data=self._data), self._lookup)

    @cached_property
    def _by_fingerprint(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self._data.keys.view(np.uint64)[:, 0], return_index=True)

    @cached_property
    def _fixed_map(self) -> Any:
        Y = self._loops.library.asarray(self._lookup.distinct.take(self._embedding))
        return self._loops.fixed_map(Y, self._settings.similarity)


def _twins(distances: SparseRows, is_squared: bool) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are a fitted one but for rounding, as after an export, and which one each is."""
    indices, nearest = as_tables(distances, 2, -1)
    rows = np.flatnonzero(nearest[:, 0] < _TWIN ** (1 + is_squared) * nearest[:, 1])
    return rows, indices[rows, 0]


def _row_means(graph: SparseRows, values: np.ndarray | None = None) -> np.ndarray:
    """Infinite for a row without entries."""
    sizes = np.diff(graph.indptr)
    rows = np.repeat(np.arange(len(graph)), sizes)
    sums = np.bincount(rows, graph.values if values is None else values, len(graph))
    return np.where(sizes > 0, sums / np.maximum(sizes, 1), np.inf)
