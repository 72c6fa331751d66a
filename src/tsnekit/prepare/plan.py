"""Writes the recipe for a table as a careful analyst would, with a line for each choice."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.io.arrays import dense
from tsnekit.io.table import StoredMatrix, Table, listed
from tsnekit.prepare import scaling
from tsnekit.prepare.categories import NO_CATEGORY, categories_of, is_text
from tsnekit.prepare.channels import is_mass
from tsnekit.prepare.cytometry import choose_transform
from tsnekit.prepare.expression import LARGEST_LOG, N_COMPONENTS, Expression, Level, level_of
from tsnekit.prepare.missing import Gaps, column_medians, refuse_missing_codes, without_na
from tsnekit.prepare.prepared import Prepared, by_role
from tsnekit.prepare.recipe import Features, Recipe
from tsnekit.prepare.roles import Role
from tsnekit.prepare.scaling import Ranks, ZScores
from tsnekit.prepare.selection import Choices, Selection, select, with_genes
from tsnekit.prepare.series import are_components, numbered_series
from tsnekit.runtime.memory import require
from tsnekit.runtime.wording import option

_PANEL = 200  # fewer columns of processed expression are a chosen panel, and each one counts
_ARRAY_RATIO = 20  # an array is usually meant as it stands, so only a far wider column gets it scaled

_FOR_BITS = ("jaccard", "tanimoto", "dice", "hamming")  # scaling would turn every zero into a set bit


def prepare(table: Table, choices: Choices | None = None, metric: str | None = None) -> Prepared:
    """Choose a table's features, fill their gaps and put them on one scale, as `tsnekit embed` does.

    Parameters
    ----------
    table : Table
        From `read_table`, or from `table_from_frame` for a DataFrame.
    choices : Choices, optional
        The columns to map, exclude or colour by, their scale, and what counts as missing.
    metric : str, optional
        The distance that the map will use. By default vectors and documents get cosine, the rest Euclidean.

    Returns
    -------
    Prepared
        `features.values` is the matrix to map, `carried` names the other columns with the reason, `notes`
        has a line on each choice, and `recipe.apply` does the same to another table.

    Examples
    --------
    >>> import pandas as pd
    >>> from tsnekit.io.columns import table_from_frame
    >>> frame = pd.DataFrame({"id": [7, 3, 9], "length": [39.1, 46.5, 50.0], "mass": [3750, 5200, 4100]})
    >>> prepared = prepare(table_from_frame(frame))
    >>> print(*prepared.notes, sep="\\n")
    Features: 2 columns: length, mass
    Carried (identifiers): id
    Scaling: z-scores (mixed units). Distance: euclidean.
    >>> prepared.features.values.round(1).tolist()
    [[-1.1, -0.8], [0.2, 1.1], [0.9, -0.3]]
    """
    choices = choices or Choices()
    as_they_stand = metric in ("precomputed", "haversine")
    if (as_they_stand or metric in _FOR_BITS) and choices.scale == "auto":
        choices = replace(choices, scale="none")
    if table.n_rows < 2:
        raise ValueError(f"A map needs at least 2 rows, and the file has {table.n_rows}.")
    if not table.cytometry and (choices.cofactor or not choices.compensate):
        given = option("cofactor") if choices.cofactor else option("compensate", False)
        raise ValueError(f"{given} is for the channels of an FCS file, which this is not.")
    table, genes = with_genes(table, choices.color)
    selection = select(table, choices, as_they_stand)
    recipe, selection, filled = measured_and_filled(table, selection, choices, first_recipe)
    recipe, why = _with_scaling(recipe, filled.values, table, choices)
    by_angle = recipe.matrix and table.matrix and _is_compared_by_angle(table.matrix)
    carried = selection.carried | dict.fromkeys(recipe.categories, Role.MAPPED) | genes
    metric = metric or ("cosine" if by_angle else "euclidean")
    return Prepared(table, recipe, recipe.scale(filled), carried, selection.color, metric, why, choices)


def _is_compared_by_angle(matrix: StoredMatrix) -> bool:
    """Vectors, and documents, whose lengths would else decide the map: sparse rows with a vocabulary."""
    is_documents = matrix.kind == "array" and bool(matrix.names) and sparse.issparse(matrix.values)
    return matrix.kind == "vectors" or is_documents


def measured_and_filled(
    table: Table, selection: Selection, choices: Choices, begin: Callable[..., Recipe]
) -> tuple[Recipe, Selection, Features]:
    """All that comes before scaling. Columns with too many gaps move to the carried ones."""
    recipe = begin(table, selection, choices)
    measured = recipe.measure(table)
    gaps = Gaps.of(measured, recipe.columns)
    too_sparse = gaps.by_column == table.n_rows if choices.columns else gaps.mostly_missing
    if too_sparse.any():
        names = np.array(recipe.columns, dtype=object)
        carried = selection.carried | dict.fromkeys(names[too_sparse], Role.MOSTLY_MISSING)
        selection = replace(selection, features=list(names[~too_sparse]), carried=carried)
        recipe, measured = begin(table, selection, choices), measured[:, ~too_sparse]
        gaps = Gaps.of(measured, recipe.columns)
    if (n_usable := np.count_nonzero(gaps.has_values)) < 2:
        raise ValueError(f"A map needs at least 2 rows with values, and the file has {n_usable}.")
    if not selection.in_matrix and not table.cytometry:
        refuse_missing_codes(recipe.columns, recipe.numbers(measured), choices.keep_values)
    if isinstance(measured, np.ndarray):
        medians = column_medians(measured, gaps.by_column > 0)
        medians[len(medians) - len(recipe.categories) :] = NO_CATEGORY
        recipe = replace(recipe, medians=medians)
    return recipe, selection, recipe.fill(measured, gaps)


def first_recipe(table: Table, selection: Selection, choices: Choices) -> Recipe:
    """The steps that measure."""
    names, na = selection.features, list(choices.na)
    if not names:
        found = "; ".join(f"{role}: {listed(names, 4)}" for role, names in by_role(selection.carried).items())
        raise ValueError(
            f"No column is left to map ({found or 'there are none'}). Choose some with {option('columns')}, "
            f"or check {option('sep')} and {option('decimal')}."
        )
    if selection.in_matrix and (matrix := table.matrix):
        return Recipe(names, matrix.key, None if matrix.names else matrix.values.shape[1], na)
    if table.cytometry:
        if others := [name for name in names if name not in table.cytometry.channels]:
            raise ValueError(f"{option('columns')} names {listed(others)}, but only channels can be mapped.")
        markers = choose_transform(
            table, names, choices.cofactor, choices.compensate, choices.scale != "none"
        )
        return Recipe(names, na=na, markers=markers)
    texts = [name for name in names if choices.columns and is_text(without_na(table.columns[name], na))]
    categories = {name: categories_of(name, table.columns[name], na) for name in texts}
    return Recipe([*(name for name in names if name not in categories), *texts], na=na, categories=categories)


def _with_scaling(recipe: Recipe, values: Any, table: Table, choices: Choices) -> tuple[Recipe, str]:
    """The whole recipe, and the reason for its scaling."""
    numbers, why = recipe.numbers(values), "as asked"
    step: ZScores | Ranks | Expression | None = None
    if not numbers.shape[1]:
        why = "there are no numbers"
    elif choices.scale == "auto":
        step, why = _usual_scaling(recipe, numbers, table)
    elif choices.scale == "counts":
        if recipe.categories:
            raise ValueError(f"{option('scale', 'counts')} cannot take text: {listed(recipe.categories)}.")
        step = Expression.fit(numbers, _level(recipe, numbers, table), normalize=True)
    elif choices.scale != "none":
        if not isinstance(numbers, np.ndarray):
            raise ValueError(
                f"{option('scale', choices.scale)} would make the sparse matrix dense. "
                f"Give {option('scale', 'none')} or {option('scale', 'counts')}."
            )
        step = Ranks.of(numbers) if choices.scale == "rank" else ZScores.plain(numbers)
    weight = 1.0
    if recipe.categories and step is None and numbers.shape[1]:
        weight = float(np.sqrt(numbers.var(axis=0).mean())) or 1.0
    return replace(recipe, scaling=step, category_weight=weight), why


def _usual_scaling(recipe: Recipe, values: Any, table: Table) -> tuple[ZScores | Expression | None, str]:
    if table.cytometry:
        return None, "mass cytometry" if is_mass(table.cytometry) else "flow cytometry"
    if recipe.matrix and table.matrix:
        if table.matrix.kind in ("expression", "counts"):
            return _expression_scaling(values, _level(recipe, values, table))
        if table.matrix.kind == "vectors":
            return None, "vectors"
        is_measured = isinstance(values, np.ndarray) and not are_components(recipe.columns)
        if not is_measured or scaling.are_one_array(values, _ARRAY_RATIO):
            return None, "an array"
    elif not table.has_header or numbered_series(recipe.columns) == [recipe.columns]:
        are_meant = are_components(recipe.columns)
        if not are_meant and scaling.are_skewed_amounts(values):
            return ZScores.robust(values), "skewed amounts"
        if are_meant or scaling.are_one_array(values):
            return None, "a numbered series" if table.has_header else "the columns share a scale"
    elif not scaling.differ_in_spread(values):
        if not scaling.have_far_values(values):
            return None, "the columns share a scale"
        return ZScores.robust(values), "some values lie far out"
    require(10 * values.size, "Scaling the features", f"Give {option('scale', 'none')}.")
    return ZScores.robust(values), "mixed units"


def _expression_scaling(values: Any, level: Level) -> tuple[ZScores | Expression | None, str]:
    if level is not Level.COUNTS and values.shape[1] <= _PANEL:
        # Concentrations and intensities span decades, so the most abundant would decide the map.
        if values.max() > LARGEST_LOG:
            return ZScores.robust(dense(values)), "a panel on a linear scale"
        return None, "a panel on a log-like scale"
    if level is Level.SCALED or (level is Level.LOGS and values.shape[0] <= N_COMPONENTS):
        return None, level
    return Expression.fit(values, level, normalize=level is not Level.LOGS), level


def _level(recipe: Recipe, values: Any, table: Table) -> Level:
    is_stated = recipe.matrix and table.matrix and table.matrix.kind == "counts"
    return Level.COUNTS if is_stated else level_of(values)
