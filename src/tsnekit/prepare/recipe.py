"""How a table becomes features, in a form that can be stored and applied to another table."""

import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tsnekit.io.table import Table, listed
from tsnekit.prepare.missing import codes_in, count_gaps, feature_numbers, without_na
from tsnekit.prepare.scaling import log_normalized
from tsnekit.prepare.selection import matrix_names
from tsnekit.runtime.memory import require


@dataclass(frozen=True)
class Features:
    values: Any
    """A row for each row of the table that has a value: dense, memory-mapped or sparse."""
    has_values: np.ndarray
    """For each row of the table, whether it is in `values`."""
    n_imputed: np.ndarray
    """For each row of the table, how many of its cells took a median."""

    def for_all_rows(self, results: np.ndarray) -> np.ndarray:
        """Spreads results for the rows of `values` over the table's rows, with NaN for the others."""
        spread = np.full(
            (len(self.has_values), *results.shape[1:]), np.nan, np.result_type(results, np.float32)
        )
        spread[self.has_values] = results
        return spread


@dataclass(frozen=True)
class Recipe:
    """Each field is a JSON value or a numeric array, so `Recipe(**asdict(recipe))` survives any such store.

    The steps run in the order of the fields. None skips a step.
    """

    columns: list[str]
    matrix: str | None = None
    """The key of the matrix that held the columns, which `ReadOptions.use` finds again."""
    unnamed_width: int | None = None
    """How many columns the matrix had, if they are known only by position."""
    na: list[str] = field(default_factory=list)
    spillover_columns: list[str] = field(default_factory=list)
    spillover: np.ndarray | None = None
    cofactor: float | None = None
    medians: np.ndarray | None = None
    depth: float | None = None
    center: np.ndarray | None = None
    spread: np.ndarray | None = None
    components: np.ndarray | None = None

    def apply(self, table: Table) -> Features:
        """The features of `table`, whose columns are matched by name."""
        measured = self.measure(table)
        return self.scale(self.fill(measured, count_gaps(measured, self.columns)[0]))

    def measure(self, table: Table) -> Any:
        """The chosen columns in their own units, with NaN for gaps. A whole matrix is passed on uncopied."""
        if self.uses_matrix(table):
            return self._from_matrix(table)
        # A cytometer's file knows best how its own channels spill over.
        own = table.cytometry if table.cytometry and table.cytometry.spillover is not None else self
        spillover = own.spillover if self.cofactor else None
        if spillover is None:
            values = self._from_columns(table, self.columns)
        else:
            names = list(dict.fromkeys([*self.columns, *own.spillover_columns]))
            values = self._from_columns(table, names)
            spilt = [names.index(name) for name in own.spillover_columns]
            # Row by row, because the rounding of a matrix product depends on its size.
            values[:, spilt] = (np.ascontiguousarray(values[:, spilt])[:, None] @ np.linalg.inv(spillover))[
                :, 0
            ]
            values = values[:, : len(self.columns)]
        return np.arcsinh(values / self.cofactor) if self.cofactor else values

    def uses_matrix(self, table: Table) -> bool:
        return table.matrix is not None and (self.matrix is not None or self.columns[0] not in table.columns)

    def fill(self, measured: Any, gaps_by_row: np.ndarray) -> Features:
        """Medians for the gaps; rows that are nothing but gaps are set aside."""
        has_values = gaps_by_row < len(self.columns)
        if not has_values.any():
            raise ValueError("No row has a value in the columns that the map was made from.")
        if gaps_by_row.any():
            require(1.3 * measured.nbytes, "Filling the missing cells", "Fill them in the file first.")
            measured = np.asarray(measured[has_values])
            np.copyto(measured, 0 if self.medians is None else self.medians, where=np.isnan(measured))
        return Features(measured, has_values, gaps_by_row * has_values)

    def scale(self, features: Features) -> Features:
        values = features.values
        if self.depth is not None:
            values = log_normalized(values, self.depth)
        if self.components is not None:
            assert self.center is not None
            # Without BLAS, whose rounding would differ once the recipe has been saved and loaded.
            values = values @ self.components.T - np.multiply(self.components, self.center, order="C").sum(1)
        elif self.spread is not None:
            require(8 * values.shape[0] * values.shape[1], "Scaling the features", "Give --scale none.")
            values = np.asarray(values - self.center)
            values /= self.spread
        return Features(values, features.has_values, features.n_imputed)

    def _from_columns(self, table: Table, names: list[str]) -> np.ndarray:
        found = columns_named(names, table)
        numbers = [feature_numbers(name, without_na(table.columns[name], self.na)) for name in found]
        return np.array(numbers).T

    def _from_matrix(self, table: Table) -> Any:
        assert table.matrix is not None
        values, present = table.matrix.values, matrix_names(table.matrix)
        if table.matrix.names is None and len(present) != (width := self.unnamed_width or len(self.columns)):
            raise ValueError(f"The rows have {len(present):,} numbers each, where {width:,} are expected.")
        if present != self.columns:
            values = values[:, _positions(self.columns, present)]
        if codes := codes_in(self.na):
            if not isinstance(values, np.ndarray):
                raise ValueError("--na cannot be used with a sparse matrix.")
            values = values.astype(np.result_type(values, np.float32))
            values[np.isin(values, np.array(codes, values.dtype))] = np.nan
        return values


def columns_named(names: list[str], table: Table) -> list[str]:
    """The table's own spelling of each name."""
    present = list(table.columns)
    return [present[i] for i in _positions(names, present)]


def folded(name: str) -> str:
    """A name without its letter case, and with one spelling for accents and full-width signs."""
    return unicodedata.normalize("NFKC", name).casefold()


def _positions(names: list[str], present: list[str]) -> list[int]:
    exact = {name: i for i, name in enumerate(present)}
    loose = {folded(name): i for name, i in exact.items()}
    found = [exact.get(name, loose.get(folded(name), -1)) for name in names]
    if absent := [name for name, i in zip(names, found, strict=True) if i < 0]:
        unused = np.delete(np.array(present, object), [i for i in found if i >= 0])
        others = f". Its other columns are: {listed(unused, 14)}" if len(unused) else ""
        raise ValueError(f"The table lacks columns that the map was made from: {listed(absent)}{others}")
    return found
