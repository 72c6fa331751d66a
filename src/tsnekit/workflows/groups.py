"""The groups of a file's map: their names in the file's own words, and what a saved map keeps of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tsnekit.analysis.groups.find import groups_as_given, groups_in, named
from tsnekit.analysis.groups.record import Groups
from tsnekit.analysis.groups.tables import descriptors_of, labels_of
from tsnekit.pipeline.labels import Labels
from tsnekit.pipeline.nearest import Nearest
from tsnekit.pipeline.record import Fit
from tsnekit.prepare.names import match_names
from tsnekit.prepare.prepared import Prepared
from tsnekit.prepare.roles import likeliest_label
from tsnekit.runtime.seeds import draw_seed
from tsnekit.runtime.wording import option

NAMES_AS_SHOWN = "cluster_name"  # among the labels to keep, it lets a saved map hold the names' words


@dataclass(frozen=True)
class Naming:
    """What of a table may speak of its groups."""

    prepared: Prepared
    kept: list[str]
    """The columns that a saved map is to keep as labels."""
    shown: set[str] | None
    """The only columns that may show, if the user has said."""
    keeps_names: bool = False

    @classmethod
    def of(
        cls, prepared: Prepared, labels: Sequence[str] = (), page_columns: Sequence[str] | None = None
    ) -> "Naming":
        columns = [name for name in prepared.carried if name in prepared.table.columns]
        mapped = [name for name in prepared.named_features if name in prepared.table.columns]
        kept = match_names(labels, list(dict.fromkeys([*columns, NAMES_AS_SHOWN, *mapped])), "labels")
        if features := [name for name in kept if name in mapped and name not in columns]:
            raise ValueError(
                f"{option('labels')}: {features[0]!r} is one of the features. "
                f"Give {option('exclude', features[:1])} too."
            )
        shown = None
        if page_columns is not None:
            known = [*prepared.carried, *prepared.named_features]
            shown = {*match_names(page_columns, known, "page_columns"), *prepared.color}
        naming = cls(prepared, [name for name in kept if name in columns], shown, NAMES_AS_SHOWN in kept)
        if empty := [name for name in naming.kept if not naming.labels(name).names]:
            raise ValueError(f"{option('labels')}: no mapped row has a value in {empty[0]!r}.")
        return naming

    @property
    def carried(self) -> list[str]:
        return [name for name in self.prepared.carried if self.shown is None or name in self.shown]

    def label(self, among: Sequence[str] | None = None) -> str | None:
        """The user's first, else the colour if that has classes, else the likeliest."""
        table, roles = self.prepared.table, self.prepared.carried
        among = list(roles) if among is None else among
        kept, colors = (
            [name for name in names if name in among] for names in (self.kept, self.prepared.color)
        )
        return (
            next(iter(kept), None)
            or likeliest_label(table, roles, colors)
            or likeliest_label(table, roles, among)
        )

    def labels(self, name: str) -> Labels:
        rows = np.flatnonzero(self.prepared.features.has_values)
        return labels_of(self.prepared.table.columns[name], rows, self.prepared.recipe.na)

    def shown_labels(self) -> Labels | None:
        return None if (name := self.label(self.carried)) is None else self.labels(name)

    def groups(self, fit: Fit, clusters: np.ndarray | None = None) -> Groups:
        """The label stays out of the names, since each group's make-up by it stands beside them."""
        nearest, seed, label = Nearest.of_fit(fit), _seed(fit), self.label(self.carried)
        found = groups_in(nearest, seed) if clusters is None else groups_as_given(nearest, clusters)
        columns = [name for name in self.carried if name != label]
        return named(found, descriptors_of(self.prepared, self.shown, columns), seed)

    def annotated(self, fit: Fit, groups: Groups | None) -> Fit:
        """The fit as it may be saved: without a word from a carried column that was not asked for."""
        if groups is not None and not self.keeps_names:
            own = {"", *self.kept, *self.prepared.recipe.categories}
            if any(traits.column not in own for traits in groups.traits):
                columns = [
                    name for name in self.carried if name in self.kept and name != self.label(self.carried)
                ]
                groups = named(groups, descriptors_of(self.prepared, self.shown, columns), _seed(fit))
        kept = None if groups is None else Labels(groups.labels, groups.names)
        result = replace(fit, groups=kept, labels={name: self.labels(name) for name in self.kept})
        if "nearest" in fit.built:
            result.built["nearest"] = fit.built["nearest"]
        return result


def _seed(fit: Fit) -> int:
    return draw_seed(fit.asked.random_state)
