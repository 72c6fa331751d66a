"""Prepares a file of new rows as the rows of a saved map were."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tsnekit.io.table import Table, counted, listed
from tsnekit.prepare.missing import refuse_missing_codes
from tsnekit.prepare.names import aliases, match_names, matrix_names, search
from tsnekit.prepare.prepared import Prepared
from tsnekit.prepare.recipe import Recipe
from tsnekit.prepare.roles import Role, Roles
from tsnekit.prepare.selection import Choices, select, with_genes
from tsnekit.runtime.wording import option


def prepare_like(recipe: Recipe, table: Table, choices: Choices, added: Sequence[str] = ()) -> Prepared:
    """All other columns are carried. `added` names those to come, which `choices.color` may name too."""
    if not table.has_header and table.matrix is None and recipe.columns[0] not in table.columns:
        raise ValueError(
            "The map's columns go by name, and this file seems to have no header, or no rows under it. "
            f"If its first row holds names, give {option('header', True)}."
        )
    recipe = replace(recipe, na=[*recipe.na, *choices.na]).suited_to(table)
    features = recipe.apply(table)
    gaps = features.gaps
    if gaps.by_row.any() and recipe.medians is None:
        name = recipe.columns[gaps.by_column.argmax()]
        raise ValueError(f"Column {name!r} has missing entries, and this map has no rule to fill them.")
    if gaps.mostly_missing.any():
        warnings.warn(
            f"Most new rows lack {listed(np.array(recipe.columns)[gaps.mostly_missing])}. What fills "
            "the gaps may move them to other groups.",
            stacklevel=2,
        )
    if table.matrix is None and not table.cytometry:
        refuse_missing_codes(recipe.columns, recipe.numbers(features.measured), choices.keep_values)

    numeric = [name for name in recipe.columns if name not in recipe.categories]
    spelt = recipe.markers.columns_in(table) if recipe.markers else numeric
    mapped = set() if recipe.uses_matrix(table) else set(search(spelt, list(table.columns)))
    texts = set(search(list(recipe.categories), list(table.columns)))
    carried: Roles = {
        name: Role.MAPPED if place in texts else Role.NOT_IN_MAP
        for place, name in enumerate(table.columns)
        if place not in mapped
    }
    table, genes = with_genes(table, choices.color, added)
    carried |= genes
    known = list(dict.fromkeys([*carried, *numeric, *matrix_names(table.matrix), *added]))
    color = match_names(choices.color, known, "color", aliases(table))
    carried |= {name: Role.COLOR for name in color if name not in (*carried, *numeric, *added)}
    return Prepared(table, recipe, features, carried, color, choices=choices)


def plain_recipe(names: Sequence[str] | None, width: int, table: Table) -> Recipe:
    """For a map that was fitted in Python: its columns as they stand, by name if it knows their names."""
    if names is not None:
        return Recipe(list(names))
    names = matrix_names(table.matrix) or list(table.columns)
    if len(names) != width:
        names = select(table, Choices()).features
    if len(names) != width:
        raise ValueError(
            f"The map was made from {counted(width, 'column')} without names, and the file has "
            f"{counted(len(names), 'feature')}."
        )
    if matrix := table.matrix:
        return Recipe(names, matrix.key, None if matrix.names else matrix.values.shape[1])
    return Recipe(names)
