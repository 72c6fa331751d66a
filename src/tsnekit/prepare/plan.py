"""Writes the recipe for a table as a careful analyst would, with a line for each choice."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tsnekit.io.table import Table, counted, listed
from tsnekit.prepare import scaling
from tsnekit.prepare.cytometry import is_mass
from tsnekit.prepare.missing import column_medians, count_gaps, mostly_missing, refuse_missing_codes
from tsnekit.prepare.recipe import Features, Recipe
from tsnekit.prepare.selection import Choices, Selection, by_reason, select, with_genes

MASS_COFACTOR = 5.0
FLOW_COFACTOR = 150.0


@dataclass(frozen=True)
class Prepared:
    table: Table
    recipe: Recipe
    features: Features
    measured: Any
    """`recipe.measure(table)`: the features before gaps are filled and before scaling."""
    carried: dict[str, str]
    """Each carried column, with the reason."""
    color: list[str]
    metric: str
    scaling: str
    notes: tuple[str, ...]


def prepare(table: Table, choices: Choices | None = None, metric: str | None = None) -> Prepared:
    """The features of a table. Unless `metric` is given, vectors get cosine and the rest Euclidean."""
    choices = choices or Choices()
    if metric in ("precomputed", "haversine") and choices.scale == "auto":
        choices = replace(choices, scale="none")
    if table.n_rows < 2:
        raise ValueError(f"A map needs at least 2 rows, and the file has {table.n_rows}.")
    table = with_genes(table, choices.color)
    selection = select(table, choices)
    carried = dict(selection.carried)
    recipe = _first_recipe(table, selection, choices)
    measured = recipe.measure(table)
    by_row, by_column = count_gaps(measured, recipe.columns)

    too_sparse = by_column == table.n_rows if choices.columns else mostly_missing(by_row, by_column)
    if too_sparse.any():
        names = np.array(recipe.columns, dtype=object)
        carried |= dict.fromkeys(names[too_sparse], "more than half missing")
        recipe = _first_recipe(
            table, replace(selection, features=list(names[~too_sparse]), carried=carried), choices
        )
        measured = measured[:, ~too_sparse]
        by_row, by_column = count_gaps(measured, recipe.columns)
    if (n_usable := np.count_nonzero(by_row < len(recipe.columns))) < 2:
        raise ValueError(f"A map needs at least 2 rows with values, and the file has {n_usable}.")
    if not selection.in_matrix and not table.cytometry:
        refuse_missing_codes(dict(zip(recipe.columns, measured.T, strict=True)), choices.keep_values)

    if isinstance(measured, np.ndarray):
        recipe = replace(recipe, medians=column_medians(measured, by_column > 0))
    filled = recipe.fill(measured, by_row)
    recipe, how = _with_scaling(recipe, filled.values, table, selection, choices)
    is_vectors = selection.in_matrix and table.matrix is not None and table.matrix.kind == "vectors"
    metric = metric or ("cosine" if is_vectors else "euclidean")
    notes = [
        f"Features: {describe_features(recipe, selection.in_matrix)}",
        *describe_carried(carried),
        *describe_gaps(filled),
        f"Scaling: {how}. Distance: {metric}.",
    ]
    return Prepared(
        table, recipe, recipe.scale(filled), measured, carried, selection.color, metric, how, tuple(notes)
    )


def _first_recipe(table: Table, selection: Selection, choices: Choices) -> Recipe:
    """The steps that need no statistics of the data."""
    if not selection.features:
        found = "; ".join(
            f"{reason}: {listed(names, 4)}" for reason, names in by_reason(selection.carried).items()
        )
        raise ValueError(
            f"No column is left to map ({found or 'there are none'}). Choose some with --columns, "
            "or check --sep and --decimal."
        )
    recipe = Recipe(selection.features, na=list(choices.na))
    if selection.in_matrix and (matrix := table.matrix):
        return replace(
            recipe, matrix=matrix.key, unnamed_width=None if matrix.names else matrix.values.shape[1]
        )
    if (cytometry := table.cytometry) and choices.scale != "none":
        return replace(
            recipe,
            spillover_columns=cytometry.spillover_columns,
            spillover=cytometry.spillover,
            cofactor=MASS_COFACTOR if is_mass(cytometry) else FLOW_COFACTOR,
        )
    return recipe


def _with_scaling(
    recipe: Recipe, values: Any, table: Table, selection: Selection, choices: Choices
) -> tuple[Recipe, str]:
    scale, why = choices.scale, "as asked"
    if scale == "auto":
        scale, why = _usual_scale(values, table, selection)
    steps = ["the file's compensation"] * (recipe.spillover is not None)
    if recipe.cofactor:
        steps.append(f"arcsinh with cofactor {recipe.cofactor:g}")
    if scale == "zscore":
        if not isinstance(values, np.ndarray):
            raise ValueError(
                "--scale zscore would make the sparse matrix dense. Give --scale none or counts."
            )
        varies = values.max(axis=0) > values.min(axis=0)
        spread = np.where(varies, values.std(axis=0, ddof=1, dtype=np.float64), 1)
        recipe = replace(recipe, center=values.mean(axis=0, dtype=np.float64), spread=spread)
        steps.append("z-scores")
    if scale == "counts":
        totals = scaling.row_totals(values)
        depth = float(np.median(totals[totals > 0])) if (totals > 0).any() else 1.0
        recipe = replace(recipe, depth=depth)
        steps += [f"depth normalisation to {depth:,.0f}", "log1p"]
        if min(values.shape) > scaling.N_COMPONENTS:
            center, components = scaling.principal_axes(values, depth)
            recipe = replace(recipe, center=center, components=components)
            steps.append(f"{scaling.N_COMPONENTS} principal components")
    return recipe, f"{', '.join(steps) or 'none'} ({why})"


def _usual_scale(values: Any, table: Table, selection: Selection) -> tuple[Any, str]:
    if table.cytometry:
        return "none", "mass cytometry" if is_mass(table.cytometry) else "flow cytometry"
    if selection.in_matrix and table.matrix:
        raw = table.matrix.kind == "expression" and scaling.are_counts(values)
        if raw:
            return "counts", "raw counts"
        return "none", "vectors" if table.matrix.kind == "vectors" else "an array"
    if selection.is_series:
        return "none", "a numbered series"
    if scaling.in_mixed_units(values, named=table.has_header):
        return "zscore", "mixed units"
    return "none", "the columns share a scale"


def describe_features(recipe: Recipe, in_matrix: bool) -> str:
    columns = counted(len(recipe.columns), "column")
    if recipe.unnamed_width:
        return f"{columns} of {recipe.matrix}"
    return f"{columns}{f' of {recipe.matrix}' if in_matrix else ''}: {listed(recipe.columns, 14)}"


def describe_carried(carried: dict[str, str]) -> list[str]:
    return [f"Carried ({reason}): {listed(names, 14)}" for reason, names in by_reason(carried).items()]


def describe_gaps(features: Features) -> list[str]:
    notes = []
    if n_rows := np.count_nonzero(features.n_imputed):
        cells = counted(features.n_imputed.sum(), "cell")
        notes.append(
            f"Missing: the column's median fills {cells} in {counted(n_rows, 'row')}, marked as imputed."
        )
    if n_rows := np.count_nonzero(~features.has_values):
        notes.append(f"Not mapped: {counted(n_rows, 'row')} without any value, kept with empty coordinates.")
    return notes
