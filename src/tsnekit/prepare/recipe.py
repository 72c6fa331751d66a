"""How a table becomes features, in a form that can be stored and applied to another table."""

import warnings
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from tsnekit.io.arrays import dense
from tsnekit.io.table import StoredMatrix, Table, counted, listed
from tsnekit.prepare.categories import category_codes
from tsnekit.prepare.cytometry import MarkerTransform
from tsnekit.prepare.expression import Expression, Level, level_of
from tsnekit.prepare.missing import Gaps, codes_in, feature_numbers, without_na
from tsnekit.prepare.names import matrix_names, positions, search
from tsnekit.prepare.scaling import Ranks, ZScores
from tsnekit.runtime.memory import require
from tsnekit.runtime.wording import option

# With this share of the genes gone, shallow counts lose about three points of label accuracy.
MOST_ABSENT_GENES = 0.25


@dataclass(frozen=True)
class Features:
    values: Any
    """A row for each row of the table that has a value: dense, memory-mapped or sparse."""
    measured: Any
    """For every row of the table, the recipe's columns before gaps are filled and before scaling."""
    gaps: Gaps

    @property
    def has_values(self) -> np.ndarray:
        """For each row of the table, whether it is in `values`."""
        return self.gaps.has_values

    @property
    def n_imputed(self) -> np.ndarray:
        """For each row of the table, how many of its entries were filled."""
        return self.gaps.by_row * self.has_values

    def for_all_rows(self, results: np.ndarray) -> np.ndarray:
        """Spreads results for the rows of `values` over the table's rows, with NaN for the others."""
        shape = (len(self.has_values), *results.shape[1:])
        spread = np.full(shape, np.nan, np.result_type(results, np.float32))
        spread[self.has_values] = results
        return spread


@dataclass(frozen=True)
class Recipe:
    """The steps run in the order of the fields. None skips a step."""

    columns: list[str]
    matrix: str | None = None
    """The key of the matrix that held the columns, which `ReadOptions.use` finds again."""
    unnamed_width: int | None = None
    """How many columns the matrix had, if they are known only by position."""
    na: list[str] = field(default_factory=list)
    markers: MarkerTransform | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)
    """The columns of text, which stand last, with their categories."""
    medians: np.ndarray | None = None
    """They fill the gaps. A column of text has NO_CATEGORY."""
    scaling: ZScores | Ranks | Expression | None = None
    category_weight: float = 1.0
    """The usual spread of the scaled numbers, which each column of text is to match."""

    def apply(self, table: Table, may_be_empty: bool = False) -> Features:
        """The features of another table, whose columns are matched by name."""
        recipe = self.suited_to(table)
        features = recipe.fill(recipe.measure(table))
        if not (may_be_empty or features.has_values.any()):
            raise ValueError("No row has a value in the columns that the map was made from.")
        if isinstance(self.scaling, Expression):
            _require_level(self.scaling.level, features.values, table.matrix)
        return recipe.scale(features)

    def suited_to(self, table: Table) -> "Recipe":
        """The recipe without the genes that the table lacks, if those are few."""
        if (
            not isinstance(steps := self.scaling, Expression)
            or steps.components is None
            or self.unnamed_width
        ):
            return self
        matrix = table.matrix if self.uses_matrix(table) else None
        if matrix and matrix.names is None:
            return self
        names, ids = (matrix_names(matrix), matrix.ids) if matrix else (list(table.columns), None)
        if (present := search(self.columns, names, ids) >= 0).all():
            return self
        columns, used = (
            np.array(self.columns, object),
            present if steps.genes is None else present[steps.genes],
        )
        lack = f"The file lacks {counted((~present).sum(), 'gene')} of the map's {len(present):,}"
        if steps.genes is not None:
            lack += f", among them {(~used).sum():,} of its {len(used):,} variable genes"
        lack += f" ({1 - used.mean():.0%}): {listed(columns[~present])}."
        if 1 - used.mean() > MOST_ABSENT_GENES:
            raise ValueError(
                f"{lack} At most {MOST_ABSENT_GENES:.0%} may be absent. Give a file whose genes are not "
                f"filtered, and are named like the map's. It has: {listed(names, 4)}"
            )
        warnings.warn(f"{lack} They count as average; up to {MOST_ABSENT_GENES:.0%} may.", stacklevel=2)
        medians = None if self.medians is None else self.medians[present]
        return replace(self, columns=list(columns[present]), medians=medians, scaling=steps.among(present))

    def uses_matrix(self, table: Table) -> bool:
        return table.matrix is not None and (self.matrix is not None or self.columns[0] not in table.columns)

    def measure(self, table: Table) -> Any:
        """The chosen columns in their own units, with NaN for gaps. A whole matrix is passed on uncopied."""
        if table.matrix and self.uses_matrix(table):
            return self._from_matrix(table.matrix)
        read = partial(self.read, table)
        return self.markers.apply(table, read) if self.markers else read(self.columns)

    def fill(self, measured: Any, gaps: Gaps | None = None) -> Features:
        """Fills the gaps. Rows that are nothing but gaps are set aside."""
        values, gaps = measured, gaps or Gaps.of(measured, self.columns)
        if gaps.by_row.any():
            require(1.3 * measured.nbytes, "Filling the missing entries", "Fill them in the file first.")
            values = np.asarray(measured[gaps.has_values])
            np.copyto(values, 0 if self.medians is None else self.medians, where=np.isnan(values))
        return Features(values, measured, gaps)

    def scale(self, features: Features) -> Features:
        values = self.numbers(features.values)
        if not isinstance(self.scaling, Expression | None) or self.categories:
            width = values.shape[1] + sum(map(len, self.categories.values()))
            require(10 * values.shape[0] * width, "Scaling the features", f"Give {option('scale', 'none')}.")
            values = dense(values)
        if self.scaling:
            values = self.scaling.apply(values)
        if self.categories:
            codes = zip(features.values.T[values.shape[1] :], self.categories.values(), strict=True)
            flags = [code[:, None] == np.arange(len(categories)) for code, categories in codes]
            values = np.hstack([values, np.hstack(flags) * self.category_weight])
        return replace(features, values=values)

    def numbers(self, values: Any) -> Any:
        """Without the columns of text."""
        return values[:, : -len(self.categories)] if self.categories else values

    def read(self, table: Table, names: list[str]) -> np.ndarray:
        """Columns as numbers, and those of text as the codes of their categories."""
        columns, numbers = list(table.columns.items()), []
        for name, place in zip(names, positions(names, list(table.columns)), strict=True):
            spelling, column = columns[place]
            if name in self.categories:
                numbers.append(category_codes(spelling, column, self.categories[name], self.na))
            else:
                numbers.append(feature_numbers(spelling, without_na(column, self.na)))
        return np.array(numbers).T

    def _from_matrix(self, matrix: StoredMatrix) -> Any:
        values, present = matrix.values, matrix_names(matrix)
        if matrix.names is None and len(present) != (width := self.unnamed_width or len(self.columns)):
            raise ValueError(f"The rows have {len(present):,} numbers each, where {width:,} are expected.")
        if present != self.columns:
            values = values[:, positions(self.columns, present, matrix.ids)]
        if codes := codes_in(self.na):
            if not isinstance(values, np.ndarray):
                raise ValueError(f"{option('na')} cannot be used with a sparse matrix.")
            values = values.astype(np.result_type(values, np.float32))
            values[np.isin(values, np.array(codes, values.dtype))] = np.nan
        return values


def _require_level(fitted: Level | None, values: Any, matrix: StoredMatrix | None) -> None:
    """Counts and their normalised form come to the same. Logarithms do not, and would land anywhere."""
    if fitted is None or not values.size:
        return
    found = Level.COUNTS if matrix and matrix.kind == "counts" else level_of(values)
    if found != fitted and {found, fitted} != {Level.COUNTS, Level.NORMALIZED}:
        raise ValueError(
            f"The map was made from {fitted}, and these values look like {found}. Give {fitted}: in an "
            f".h5ad, {option('use')} chooses a layer, or raw."
        )
