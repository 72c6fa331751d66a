"""What the checks look at. Each part is found once, and only if a check asks for it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from tsnekit.analysis.findings import NotApplicable
from tsnekit.graph.distinct import row_hashes
from tsnekit.pipeline.fit import fit
from tsnekit.pipeline.labels import Labels
from tsnekit.pipeline.record import Fit
from tsnekit.pipeline.settings import FitSettings, Job
from tsnekit.quality.estimate import ALL_ROWS_UP_TO
from tsnekit.quality.points import MappedData, Points
from tsnekit.runtime.gpu import to_host
from tsnekit.runtime.seeds import some_of

NEIGHBORS = 10
_MOST = 0.7  # of a group have a name, and of those with that name are in the group, if it is to be called so
_LEAST_ROWS = 20  # fewer have no shape to check


@dataclass(frozen=True)
class Run:
    """How a t-SNE map was made, by us or by scikit-learn."""

    settings: FitSettings
    kl_divergence: float
    steps: int
    outcome: str | None = None  # scikit-learn does not tell
    device: str = "cpu"
    fit: Fit | None = None

    @classmethod
    def of_fit(cls, result: Fit, device: str = "cpu") -> "Run":
        return cls(result.settings, result.kl_divergence, result.steps, result.outcome, device, result)

    @classmethod
    def of_estimator(cls, estimator: Any) -> "Run | None":
        if isinstance(result := getattr(estimator, "reference_", None), Fit):
            return cls.of_fit(result, estimator.device)
        if not hasattr(estimator, "kl_divergence_"):
            return None
        given = estimator.get_params(deep=False)
        settings = FitSettings(
            **{f.name: given[f.name] for f in fields(FitSettings) if f.name in given}, separation=0
        )
        return cls(settings, float(estimator.kl_divergence_), estimator.n_iter_ + 1)


@dataclass(frozen=True)
class Evidence:
    X: Any  # as the caller gave it
    mapped: MappedData
    known_run: Run | None  # None for a bare map
    seed: int
    row_names: np.ndarray  # for each row of X
    namings: Sequence[Labels] = ()  # what the user calls groups of rows, the most familiar first

    def called(self, members: np.ndarray, among: np.ndarray, central: int) -> str:
        """A phrase for these distinct rows, which are part of the sample `among`."""
        first, part = self.mapped.distinct.first, None
        for naming in self.namings:
            own, everyone = (
                np.bincount(naming.codes[first[rows]] + 1, minlength=len(naming.names) + 1)[1:]
                for rows in (members, among)
            )
            if own.max(initial=0) >= _MOST * len(members):
                name = " ".join(naming.names[own.argmax()].split())
                phrase = f"the {name}" if name.endswith(" cells") else f"the group “{name}”"
                if own.max() >= _MOST * everyone[own.argmax()]:
                    return phrase
                part = part or f"the part of {phrase} around {self.name(central)}"
        return part or f"the group around {self.name(central)}"

    def name(self, distinct_row: int) -> str:
        return f"row {self.row_names[self.mapped.distinct.first[distinct_row]]}"

    @property
    def run(self) -> Run:
        if self.known_run is None:
            raise NotApplicable("It needs the fitted t-SNE model, not only its map.")
        return self.known_run

    @property
    def whole_map(self) -> np.ndarray:
        return self.mapped.map.X[self.mapped.distinct.inverse]

    @property
    def perplexities(self) -> np.ndarray:
        return self.run.settings.scales

    def refit(self, X: Any, **changes: Any) -> Fit:
        """A fit like the run's, but for the changes."""
        with warnings.catch_warnings(action="ignore"):  # the first fit has given them already
            return fit(X, replace(self.run.settings, **changes), Job(device=self.run.device))

    def require_rows(self) -> None:
        if len(self.mapped) < _LEAST_ROWS:
            raise NotApplicable(f"It needs {_LEAST_ROWS} distinct rows.")

    def rows(self, most: int) -> np.ndarray:
        """A seeded sample of the distinct rows."""
        self.require_rows()
        return some_of(len(self.mapped), most, np.random.default_rng(self.seed))

    @property
    def data(self) -> Points:
        """The data, for a check that needs distances beyond the nearest."""
        if self.mapped.data.metric.is_graph:
            raise NotApplicable("It needs all distances, and a sparse graph holds only the nearest.")
        return self.mapped.data

    @cached_property
    def true_neighbors(self) -> np.ndarray:
        """Each distinct row's nearest in the data, nearest first; −1 for none. Our fits keep them."""
        n, k = len(self.mapped), min(NEIGHBORS, len(self.mapped) - 1)
        result = self.known_run and self.known_run.fit
        if result and result.nearest and result.projection is None and self._is_of(result):
            found = result.nearest.graph.table()[0]
            if len(found) == n and found.shape[1] >= k:
                return found[:, :k]
        return self.mapped.data.nearest(np.arange(n), k, exact=n <= ALL_ROWS_UP_TO)

    def _is_of(self, result: Fit) -> bool:
        """Whether X is the fitted data, and not, say, the same rows before their scaling."""
        rows, fitted = some_of(len(self.mapped), 64, self.seed), result.data.values
        if self.mapped.data.metric.is_precomputed or fitted.shape[1] != self.mapped.data.X.shape[1]:
            return False
        theirs = to_host(fitted[self.mapped.distinct.first[rows]])
        return np.array_equal(row_hashes(theirs), row_hashes(self.mapped.data.X[rows]))

    @cached_property
    def map_neighbors(self) -> np.ndarray:
        return self.mapped.map.nearest(np.arange(len(self.mapped)), min(NEIGHBORS, len(self.mapped) - 1))

    @cached_property
    def sample(self) -> np.ndarray:
        """The rows among which all distances are compared. It grows with the cost of a fit."""
        return self.rows(int(np.clip(len(self.mapped) / 8, 180, 1000)))

    @cached_property
    def true_lengths(self) -> np.ndarray:
        return self.data.lengths(self.data.among(self.sample))

    @cached_property
    def seen_lengths(self) -> np.ndarray:
        return self.mapped.map.among(self.sample)

    @cached_property
    def true_order(self) -> np.ndarray:
        """For each row of the sample, the others from nearest to farthest in the data."""
        return (self.true_lengths - np.eye(len(self.sample))).argsort(axis=1)[:, 1:]
