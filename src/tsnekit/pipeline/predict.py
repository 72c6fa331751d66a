"""The groups and labels of new rows, from their nearest fitted rows in the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.graph.lookup import Lookup
from tsnekit.graph.rows import Matrix
from tsnekit.pipeline.labels import NO_LABEL
from tsnekit.pipeline.nearest import as_tables
from tsnekit.pipeline.record import Fit
from tsnekit.pipeline.votes import VOTERS, Calibration, votes, winners
from tsnekit.runtime import parallel
from tsnekit.runtime.seeds import some_of

STRANGE = 2.0  # a novelty that about one ordinary row in a hundred reaches
UNKNOWN = "unknown"
_CALIBRATING_ROWS = 5000  # they give an accuracy to about one point
_MOST_NEIGHBORS = 300  # where few rows have a label
_EXPLAINING = 10  # neighbours


@dataclass(frozen=True)
class _Neighborhoods:
    indices: np.ndarray
    is_link: np.ndarray
    unexplained: np.ndarray


class Predictor:
    """Its answers are numbers: a column for the group, then the code and the confidence of each label."""

    def __init__(self, fit: Fit, lookup: Lookup) -> None:
        self._fit, self._lookup, distinct = fit, lookup, lookup.distinct
        self._groups = fit.groups and fit.groups.shares(distinct)
        self._shares = [labels.shares(distinct) for labels in fit.labels.values()]
        labelled = [np.flatnonzero(np.diff(shares.indptr)) for shares in self._shares]
        n, fewest = len(distinct.first), min(map(len, labelled), default=len(distinct.first))
        self._k = min(max(1, n - 1), _MOST_NEIGHBORS, VOTERS * n // max(1, fewest))
        self._radii = None
        if fit.settings.distance.name in ("euclidean", "cosine") and self._shares:
            X = fit.data.values
            self._center = np.asarray(
                self._points(X[distinct.first[some_of(n, 5000, 0)]]).mean(axis=0)
            ).ravel()
            blocks = parallel.pieces(n, 2**20 * X.shape[0] / max(1, X.size))
            self._radii = np.concatenate(
                parallel.each(lambda rows: self._from_center(X[distinct.first[rows]]), blocks)
            )
        self._calibrations = list(map(self._calibration, self._shares, labelled))

    def __call__(self, X: Matrix, novelty: np.ndarray) -> np.ndarray:
        near, answers = self._neighborhoods(X), np.full((X.shape[0], 1 + 2 * len(self._shares)), np.nan)
        if self._fit.groups is not None:
            equal = self._lookup.equal_rows(X)
            voted = winners(votes(self._groups, near.indices, near.is_link))[0]
            answers[:, 0] = np.where(
                equal < 0, voted, self._fit.groups.codes[self._lookup.distinct.first[equal]]
            )
        for place, (shares, calibration) in enumerate(zip(self._shares, self._calibrations, strict=True)):
            codes, support = winners(votes(shares, near.indices, near.is_link))
            confidence = calibration.confidence(support, near.unexplained) * (
                novelty <= STRANGE ** (1 + self._fit.settings.distance.is_squared)
            )
            answers[:, 1 + 2 * place] = np.where(confidence > 0, codes, NO_LABEL)
            answers[:, 2 + 2 * place] = confidence
        return answers

    def _calibration(self, shares: sparse.csr_array, labelled: np.ndarray) -> Calibration:
        rows = labelled[some_of(len(labelled), _CALIBRATING_ROWS, 0)]
        if len(self._lookup.distinct.first) == 1:
            return Calibration(np.ones(1), np.array([shares.max()]), np.ones(2))
        near = self._neighborhoods(self._fit.data.values[self._lookup.distinct.first[rows]], rows)
        codes, support = winners(votes(shares, near.indices, near.is_link))
        return Calibration.of(support, shares[rows, codes] * (codes != NO_LABEL), near.unexplained)

    def _neighborhoods(self, X: Matrix, skip: np.ndarray | None = None) -> _Neighborhoods:
        indices, distances = as_tables(self._lookup.nearest(X, self._k, skip).on_host(), self._k, -1)
        is_link, indices = indices >= 0, indices.clip(0)
        if self._radii is None:
            return _Neighborhoods(indices, is_link, np.zeros(len(indices)))
        # One less the cosine of the angle between a row and its neighbours, as seen from the average row.
        gaps = distances[:, :_EXPLAINING] * np.float64(self._lookup.unit)
        squares = 2 * gaps if self._fit.settings.distance.by_angle else gaps**2
        own, theirs = self._from_center(X)[:, None], self._radii[indices[:, :_EXPLAINING]]
        unexplained = (squares - (own - theirs) ** 2) / np.maximum(2 * own * theirs, np.finfo(float).tiny)
        return _Neighborhoods(indices, is_link, unexplained.clip(0, 2).mean(axis=1))

    def _points(self, X: Matrix) -> Matrix:
        """Where the distances are Euclidean."""
        X = self._lookup.as_indexed(X).astype(np.float64)
        if not self._fit.settings.distance.by_angle:
            return X
        lengths = np.sqrt((X * X).sum(axis=1))
        return sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ X

    def _from_center(self, X: Matrix) -> np.ndarray:
        X, center = self._points(X), self._center
        if sparse.issparse(X):
            return np.sqrt(((X * X).sum(axis=1) - 2 * (X @ center) + center @ center).clip(0))
        return np.linalg.norm(X - center, axis=1)


def column_names(fit: Fit) -> list[str]:
    return list(as_columns(fit, np.empty((0, 1 + 2 * len(fit.labels)))))


def as_columns(fit: Fit, answers: np.ndarray) -> dict[str, Any]:
    """A `Predictor`'s answers under their names. A row without values has NaN, or None."""
    columns: dict[str, Any] = {}
    codes = np.nan_to_num(answers, nan=NO_LABEL).astype(np.intp).T
    if fit.groups is not None:
        columns["cluster"] = np.where(codes[0] == NO_LABEL, np.nan, codes[0])
        columns["cluster_name"] = fit.groups.spelt(codes[0])
    for place, (name, labels) in enumerate(fit.labels.items()):
        confidence = answers[:, 2 + 2 * place]
        spelt = labels.spelt(codes[1 + 2 * place], UNKNOWN)
        columns[f"{name}_predicted"] = np.where(np.isnan(confidence), np.array(None), spelt)
        columns[f"{name}_confidence"] = confidence.round(3)
    return columns
