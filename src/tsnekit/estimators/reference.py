"""What a fit keeps for new points, and how they are placed and scored against it."""

import copy
import mmap
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.estimators.parameters import settings_among, shaping_parameters
from tsnekit.graph.lookup import Lookup
from tsnekit.graph.perplexity import Perplexity, conditional_probabilities, neighbor_count
from tsnekit.graph.principal import Projection
from tsnekit.graph.rows import Matrix, SparseRows
from tsnekit.layout.placement import FixedMap, fixed_map, place
from tsnekit.runtime import parallel, progress
from tsnekit.runtime.card import is_on_card, library_of, to_card, to_host

_NOVELTY_NEIGHBORS = 10
_CELLS_PER_BLOCK = 2**22


@dataclass(frozen=True, eq=False)
class Reference:
    """A fit as it was made. The search and the tree are built on first use, and are never stored."""

    data: Matrix
    embedding: np.ndarray
    parameters: dict[str, Any]
    perplexity: Perplexity
    projection: Projection | None

    @classmethod
    def of(cls, model: Any, data: Matrix, projection: Projection | None) -> "Reference":
        """Of a fitted model, and data that nobody else can change."""
        parameters = {
            name: value if callable(value) else copy.deepcopy(value)
            for name, value in shaping_parameters(model).items()
        }
        return cls(data, model.embedding_.copy(), parameters, copy.copy(model.perplexity_), projection)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(to_host(getattr(self, field.name)) for field in fields(self))

    def beside(self, X: Matrix) -> "Reference":
        """The same fit, with its data where X is: on the host or on the card."""
        return self if is_on_card(X) == is_on_card(self.data) else self._moved

    def place(self, X: Matrix) -> np.ndarray:
        lookup, fixed = self._lookup, self._fixed_map
        k, exaggeration = neighbor_count(self.perplexity, len(fixed.Y) + 1), self.parameters["exaggeration"]

        def place_block(rows: slice) -> np.ndarray:
            equal = lookup.equal_rows(X[rows])
            Y, new = self.embedding[lookup.distinct.first[equal]], np.flatnonzero(equal < 0)
            if len(new):
                distances = lookup.nearest(X[rows.start + new], k)
                if len(alone := new[np.diff(to_host(distances.indptr)) == 0]):
                    raise ValueError(
                        f"Row {rows.start + alone[0]} stores no distance to a fitted row, so it has no place."
                    )
                Y[new] = place(conditional_probabilities(distances, self.perplexity), fixed, exaggeration)
            return Y

        return self._in_blocks("Placing", place_block, X.shape[0], X)

    def novelty(self, X: Matrix) -> np.ndarray:
        """Each row's mean distance to its nearest fitted rows, over the mean of the same figure for them."""
        lookup, spacings = self._lookup, self._spacings
        k = min(_NOVELTY_NEIGHBORS, len(lookup.distinct.first) - 1)

        def find_spacings(rows: np.ndarray) -> None:
            if len(rows):
                spacings[rows] = self._in_blocks(
                    None,
                    lambda some: _row_means(lookup.nearest_to_fitted(rows[some], k).on_host()),
                    len(rows),
                    self.data,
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

        return self._in_blocks("Novelty", score_block, X.shape[0], X)

    def _in_blocks(
        self, title: str | None, function: Callable[[slice], np.ndarray], count: int, like: Matrix
    ) -> np.ndarray:
        """Memory holds one block's neighbours, however many rows there are."""
        both_sparse = sparse.issparse(like) and sparse.issparse(self.data)
        width = like.nnz / like.shape[0] if both_sparse else like.shape[1]
        blocks = parallel.pieces(count, _CELLS_PER_BLOCK / (width + 3 * np.max(self.perplexity)))
        advance, results = progress.bar(title, len(blocks)), []
        for rows in blocks:
            results.append(function(rows))
            advance()
        return np.concatenate(results)

    @cached_property
    def _moved(self) -> "Reference":
        return replace(self, data=to_host(self.data) if is_on_card(self.data) else to_card(self.data))

    @cached_property
    def _lookup(self) -> Lookup:
        k, parameters = neighbor_count(self.perplexity, len(self.embedding)), self.parameters
        return Lookup(self.data, k, parameters["metric"], parameters["metric_params"], self.projection)

    @cached_property
    def _spacings(self) -> np.ndarray:
        """Each distinct row's mean distance to its nearest; NaN until a novelty needs it."""
        return np.full(len(self._lookup.distinct.first), np.nan)

    @cached_property
    def _fixed_map(self) -> FixedMap:
        Y = library_of(self.data).asarray(self._lookup.distinct.take(self.embedding))
        return fixed_map(Y, settings_among(self.parameters).similarity)


def _row_means(graph: SparseRows, values: np.ndarray | None = None) -> np.ndarray:
    """Infinite for a row without entries."""
    sizes = np.diff(graph.indptr)
    rows = np.repeat(np.arange(len(graph)), sizes)
    sums = np.bincount(rows, graph.values if values is None else values, len(graph))
    return np.where(sizes > 0, sums / np.maximum(sizes, 1), np.inf)


def bytes_to_copy(X: Matrix) -> int:
    """Zero for a file mapped read-only, which cannot change through X and may exceed memory."""
    if sparse.issparse(X):
        return X.data.nbytes + X.indices.nbytes
    owner = X
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return 0 if isinstance(owner, mmap.mmap) and memoryview(owner).readonly else X.nbytes


def own_copy(X: Matrix) -> Matrix:
    if sparse.issparse(X):
        return X.copy()
    if not bytes_to_copy(X):
        return X
    kept = np.empty_like(X)
    parallel.each(lambda rows: np.copyto(kept[rows], X[rows]), parallel.pieces(len(X), 2**22 / X.shape[1]))
    return kept
