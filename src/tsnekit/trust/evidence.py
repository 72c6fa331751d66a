"""What the checks look at. Each part is found once, and only if a check asks for it."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tsnekit.estimators.tsne import TSNE
from tsnekit.quality.estimate import some_of
from tsnekit.quality.points import Mapping, Points
from tsnekit.trust.findings import NotApplicable

_LEAST_ROWS = 20


@dataclass(frozen=True)
class Evidence:
    X: Any  # as the caller gave it
    mapping: Mapping
    fitted: Any  # the t-SNE model, or None for a bare map
    seed: int
    row_names: np.ndarray  # for each row of X

    def name(self, distinct_row: int) -> str:
        return f"row {self.row_names[self.mapping.distinct.first[distinct_row]]}"

    @property
    def model(self) -> Any:
        if self.fitted is None:
            raise NotApplicable("It needs the fitted t-SNE model, not only its map.")
        return self.fitted

    @property
    def perplexities(self) -> np.ndarray:
        return np.atleast_1d(getattr(self.model, "perplexity_", self.model.perplexity))

    def refit(self, X: Any, **changes: Any) -> TSNE:
        """A fit like the model's, but for the changes."""
        params = (
            self.model.get_params(deep=False) | {"callback": None, "checkpoint": None, "verbose": 0} | changes
        )
        with warnings.catch_warnings(action="ignore"):  # the first fit has given them already
            return TSNE(**params).fit(X)

    def rows(self, most: int) -> np.ndarray:
        """A seeded sample of the distinct rows."""
        if len(self.mapping) < _LEAST_ROWS:
            raise NotApplicable(f"It needs {_LEAST_ROWS} distinct rows.")
        return some_of(len(self.mapping), most, np.random.default_rng(self.seed))

    @property
    def data(self) -> Points:
        """The data, for a check that needs distances beyond the nearest."""
        if self.mapping.data.is_graph:
            raise NotApplicable("It needs all distances, and a sparse graph holds only the nearest.")
        return self.mapping.data

    @cached_property
    def sample(self) -> np.ndarray:
        """The rows among which all distances are compared. It grows with the cost of a fit."""
        return self.rows(int(np.clip(len(self.mapping) / 8, 180, 1000)))

    @cached_property
    def true_lengths(self) -> np.ndarray:
        return self.data.lengths(self.data.among(self.sample))

    @cached_property
    def seen_lengths(self) -> np.ndarray:
        return self.mapping.map.among(self.sample)

    @cached_property
    def true_order(self) -> np.ndarray:
        """For each row of the sample, the others from nearest to farthest in the data."""
        return (self.true_lengths - np.eye(len(self.sample))).argsort(axis=1)[:, 1:]
