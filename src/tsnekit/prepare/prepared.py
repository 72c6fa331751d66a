"""A table with its features, and how both are shown to the table's owner."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from tsnekit.io.arrays import dense
from tsnekit.io.table import Table, counted, listed
from tsnekit.prepare.cytometry import channel_roles, choose_transform
from tsnekit.prepare.expression import Expression, Level, level_of, row_totals, usual_depth
from tsnekit.prepare.marker_names import markers_among
from tsnekit.prepare.names import matrix_names
from tsnekit.prepare.recipe import Features, Recipe
from tsnekit.prepare.roles import Role, Roles
from tsnekit.prepare.scaling import ZScores
from tsnekit.prepare.selection import Choices

_LOGS = "log-normalised"


class Shown(NamedTuple):
    """A value for each row of the table, and the name of their scale if that is not the file's own."""

    values: np.ndarray
    scale: str = ""


@dataclass(frozen=True)
class Prepared:
    table: Table
    recipe: Recipe
    features: Features
    carried: Roles
    """Each column that the output holds, with the reason."""
    color: list[str] = field(default_factory=list)
    metric: str = "euclidean"
    reason: str = ""
    """Why the features are scaled as they are. Empty where a saved map has decided."""
    choices: Choices = field(default_factory=Choices)

    @property
    def measured(self) -> Any:
        return self.features.measured

    @property
    def scaling(self) -> str:
        markers, scaling = self.recipe.markers, self.recipe.scaling
        steps = [
            *(markers.steps() if markers else []),
            *(scaling.steps(self.recipe.columns) if scaling else []),
        ]
        return f"{', '.join(steps) or 'none'} ({self.reason})"

    @property
    def notes(self) -> tuple[str, ...]:
        """A line on each choice."""
        recipe, features = self.recipe, self.features
        source = (
            f" of {self.table.matrix.key}" if self.table.matrix and recipe.uses_matrix(self.table) else ""
        )
        names = "" if recipe.unnamed_width else f": {listed(recipe.columns, 14)}"
        notes = [f"Features: {counted(len(recipe.columns), 'column')}{source}{names}"]
        if recipe.categories:
            sizes = (f"{name} ({len(categories)})" for name, categories in recipe.categories.items())
            notes.append(
                f"Encoded by category, each with the weight of one numeric column: {listed(sizes, 14)}"
            )
        notes += [f"Carried ({role}): {listed(names, 14)}" for role, names in by_role(self.carried).items()]
        if n_rows := np.count_nonzero(features.n_imputed):
            notes.append(
                f"Missing: the column's median{' (in text, no category)' * bool(recipe.categories)} fills "
                f"{counted(features.n_imputed.sum(), 'gap')} in {counted(n_rows, 'row')}, marked as imputed."
            )
        if n_rows := np.count_nonzero(~features.has_values):
            notes.append(
                f"Not mapped: {counted(n_rows, 'row')} without any value, kept with empty coordinates."
            )
        return (*notes, *[f"Scaling: {self.scaling}. Distance: {self.metric}."] * bool(self.reason))

    @property
    def named_features(self) -> list[str]:
        """The numeric features that a reader can tell apart."""
        recipe = self.recipe
        return [] if recipe.unnamed_width else [n for n in recipe.columns if n not in recipe.categories]

    def shown_features(self, names: Sequence[str]) -> dict[str, Shown]:
        """Features as an analyst reads them: in their own units, markers transformed, counts as logs."""
        place = {name: i for i, name in enumerate(self.recipe.columns)}
        values = self.measured[:, [place[name] for name in names]]
        return {name: self._shown(name, column) for name, column in zip(names, dense(values).T, strict=True)}

    @cached_property
    def shown_colors(self) -> dict[str, Shown]:
        """The colours that are not drawn as the file has them: features, and other markers and genes."""
        table, choices = self.table, self.choices
        mapped = set(self.recipe.columns) - self.recipe.categories.keys()
        shown = self.shown_features([name for name in self.color if name in mapped])
        others = [name for name in self.color if name not in mapped and name in self.carried]
        if table.cytometry and (markers := [n for n in others if channel_roles(table).get(n) == ""]):
            # Cofactors are checked against the markers that are transformed, so all take part.
            named = [*(name for name in self.recipe.columns if name in table.cytometry.channels), *markers]
            steps = choose_transform(
                table, named, choices.cofactor, choices.compensate, choices.scale != "none"
            )
            columns = steps.apply(table, partial(self.recipe.read, table)).T[-len(markers) :]
            shown |= {n: Shown(c, steps.scale_name(n)) for n, c in zip(markers, columns, strict=True)}
        if table.matrix and (unmapped := [name for name in others if name not in table.columns]):
            totals = row_totals(table.matrix.values) if isinstance(self.recipe.scaling, Expression) else None
            shown |= {name: self._gene(self.matrix_column(name), totals) for name in unmapped}
        if table.genes and (genes := [name for name in others if self.carried[name] is Role.GENES]):
            values = np.column_stack([table.columns[name].numbers for name in genes])  # type: ignore[misc]
            scale = _LOGS if level_of(values) is Level.LOGS else ""
            if (totals := table.genes.totals()) is not None:
                counts = Expression(Level.COUNTS, usual_depth(totals, len(table.genes.names)))
                values, scale = dense(counts.logs(values, totals)), _LOGS
            shown |= {name: Shown(column, scale) for name, column in zip(genes, values.T, strict=True)}
        return shown

    def matrix_column(self, name: str) -> np.ndarray:
        matrix = self.table.matrix
        assert matrix
        column = dense(matrix.values[:, [matrix_names(matrix).index(name)]]).ravel()
        return column.astype(np.result_type(column, np.float32))

    def variances(self) -> np.ndarray:
        """Of each of the recipe's columns as it enters the map, on a sample of rows."""
        steps = self.recipe.scaling
        if steps is not None and not isinstance(steps, Expression):
            return np.ones(len(self.recipe.columns))
        sample = self.recipe.fill(self.measured[:: self.table.n_rows // 5000 + 1]).values.astype(np.float32)
        sample = steps.logs(sample) if steps else sample
        variances = (sample * sample).mean(axis=0) - sample.mean(axis=0) ** 2
        if steps and steps.genes is not None:
            variances[np.setdiff1d(range(len(variances)), steps.genes)] = 0
        return variances

    def _shown(self, name: str, column: np.ndarray) -> Shown:
        if markers := self.recipe.markers:
            return Shown(column, markers.scale_name(name))
        if cofactor := self._cofactors.get(name):
            return Shown(np.arcsinh(column / cofactor), "arcsinh")
        return self._gene(column)

    @cached_property
    def _cofactors(self) -> dict[str, float]:
        """Of a table's markers or panel of genes. Other amounts are shown in their own units."""
        recipe, matrix = self.recipe, self.table.matrix
        if not isinstance(recipe.scaling, ZScores) or recipe.scaling.cofactors is None:
            return {}
        is_panel = recipe.matrix and matrix and matrix.kind == "expression"
        markers = set(recipe.columns) if is_panel else markers_among(recipe.columns)
        return {n: c for n, c in zip(recipe.columns, recipe.scaling.cofactors, strict=False) if n in markers}

    def _gene(self, column: np.ndarray, totals: np.ndarray | None = None) -> Shown:
        """A column of the matrix on the scale of the map, if they are expression."""
        if not isinstance(steps := self.recipe.scaling, Expression):
            return Shown(column)
        return Shown(
            dense(steps.logs(column[:, None], self._totals if totals is None else totals)).ravel(), _LOGS
        )

    @cached_property
    def _totals(self) -> np.ndarray:
        gaps = self.features.gaps
        return np.nansum(self.measured, axis=1) if gaps.by_row.any() else row_totals(self.measured)


def by_role(carried: Roles) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name, role in carried.items():
        groups[role].append(name)
    return groups
