"""A finished map, and its table: one row for each row of the file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tsnekit.io.table import unique_names
from tsnekit.prepare.expression import Expression
from tsnekit.prepare.prepared import Prepared

if TYPE_CHECKING:
    from tsnekit.analysis.groups.record import Groups
    from tsnekit.analysis.report import Report
    from tsnekit.pipeline.record import Fit
    from tsnekit.workflows.groups import Naming


@dataclass(frozen=True)
class Result:
    title: str
    prepared: Prepared
    fit: "Fit | None"
    embedding: np.ndarray
    """A position for each row of `prepared.features.values`."""
    clusters: np.ndarray | None
    settings: Mapping[str, str]
    scores: Mapping[str, str]
    report: "Report | None" = None
    novelty: np.ndarray | None = None
    background: np.ndarray | None = None
    """The map in which these rows were placed."""
    n_distinct: int | None = None
    groups: "Groups | None" = None
    """Of the same rows as `embedding`. They are the `clusters`, if those were asked for."""
    naming: "Naming | None" = None
    has_names: bool = False
    """Whether the table names its clusters."""
    predicted: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For placed rows, the columns that `TSNE.predict_labels` gives, for each row of the file."""

    def coordinates(self) -> np.ndarray:
        """A position for each row of the file; NaN for a row without values."""
        return self._for_all_rows(self.embedding)

    def lines(self) -> list[str]:
        """For the terminal: the scores, and a word on equal rows."""
        scores = " ".join(f"{name}: {score}." for name, score in self.scores.items())
        n_rows = len(self.embedding)
        # A few repeats are usual, and the fit itself warns if all rows are equal.
        if self.n_distinct is None or not 1 < self.n_distinct <= 0.95 * n_rows:
            return [scores]
        return [
            f"Only {self.n_distinct:,} of the {n_rows:,} rows differ. Equal rows share one point.",
            scores,
        ]

    def group_lines(self) -> list[str]:
        """For the terminal: each group, unless they were not asked for and have nothing to say."""
        from tsnekit.analysis.groups.record import summary

        groups = self.groups
        if groups is None or self.naming is None:
            return []
        is_telling = self.clusters is not None or groups.is_distinct.any() or groups.is_named.any()
        return summary(groups, self.naming.shown_labels())[: None if is_telling else 1]

    def for_each_row(self, of_groups: Sequence[str | None]) -> np.ndarray:
        """Spreads a text for each group over the rows of the file."""
        assert self.groups
        codes = np.nan_to_num(self._for_all_rows(self.groups.labels), nan=-1).astype(np.intp)
        return np.array([*of_groups, None], object)[codes]

    def refits(self) -> dict[str, np.ndarray]:
        """The maps of a full audit, with rows as in `coordinates`."""
        return {name: self._for_all_rows(Y) for name, Y in self.report.maps.items()} if self.report else {}

    def audited(self) -> dict[str, Any]:
        """What the page shows of the audit, with rows as in `coordinates`."""
        if self.report is None:
            return {}
        has_values, true = self.prepared.features.has_values, self.report.neighbors
        neighbors = np.full((len(has_values), true.shape[1]), -1, np.int32)
        neighbors[has_values] = np.r_[np.flatnonzero(has_values), -1][true]
        reliability = self._for_all_rows(self.report.reliability)
        return {
            "findings": self.report.findings,
            "skipped": self.report.skipped,
            "reliability": reliability,
            "neighbors": neighbors,
        }

    def carried(self, names: Sequence[str] | None = None) -> dict[str, pa.Array]:
        """The carried columns, or some of them, as the file has them."""
        prepared, columns = self.prepared, self.prepared.table.columns
        return {
            name: columns[name].entries
            if name in columns
            else pa.array(prepared.matrix_column(name), from_pandas=True)
            for name in prepared.carried
            if names is None or name in names
        }

    def arrays(self) -> dict[str, np.ndarray]:
        """For AnnData's obsm: the map, and the components of expression that it was made from."""
        arrays, scaling = {"X_tsne": self.coordinates()}, self.prepared.recipe.scaling
        if isinstance(scaling, Expression) and scaling.components is not None:
            arrays["X_pca"] = self._for_all_rows(self.prepared.features.values)
        return arrays

    def added(self) -> dict[str, pa.Array]:
        """Our own columns, novelty or clusters first, under names that the carried ones leave free."""
        features = self.prepared.features
        added = {}
        if self.novelty is not None:
            added["novelty"] = self._for_all_rows(self.novelty)
        if self.clusters is not None:
            added["cluster"] = self._for_all_rows(self.clusters)
        if self.groups and self.has_names:
            added["cluster_name"] = self.for_each_row(self.groups.names)
        added |= self.predicted
        if features.n_imputed.any():
            added["imputed"] = np.where(features.has_values, features.n_imputed, np.nan)
        columns = {
            name: pa.array(values, pa.large_string() if values.dtype == object else None, from_pandas=True)
            for name, values in added.items()
        }
        columns |= {
            name: columns[name].cast(pa.int32()) for name in ("cluster", "imputed") if name in columns
        }
        names = unique_names([*self.prepared.carried, *columns])[len(self.prepared.carried) :]
        return dict(zip(names, columns.values(), strict=True))

    def table(self) -> pa.Table:
        """Carried columns, coordinates, then our own. An older tsne0 in the file becomes tsne0_2."""
        axes = {f"tsne{i}": pa.array(axis, from_pandas=True) for i, axis in enumerate(self.coordinates().T)}
        carried = self.carried()
        names = unique_names([*axes, *carried])[len(axes) :]
        return pa.table(dict(zip(names, carried.values(), strict=True)) | axes | self.added())

    def _for_all_rows(self, values: np.ndarray) -> np.ndarray:
        return self.prepared.features.for_all_rows(values)
