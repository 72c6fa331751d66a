"""A recipe as the keys of a saved map, and back. docs/saved-format.md describes them."""

from typing import Any

import numpy as np

from tsnekit.prepare.recipe import Recipe


def to_stored(recipe: Recipe) -> dict[str, Any]:
    """JSON values and arrays, under the keys of the newest version."""
    return {
        "columns": recipe.columns,
        "matrix": recipe.matrix,
        "unnamed_width": recipe.unnamed_width,
        "na": recipe.na,
        "spillover_columns": recipe.spillover_columns,
        "spillover": recipe.spillover,
        "cofactor": recipe.cofactor,
        "medians": recipe.medians,
        "depth": recipe.depth,
        "center": recipe.center,
        "spread": recipe.spread,
        "components": recipe.components,
    }


def from_stored(stored: dict[str, Any], width: int, version: int) -> Recipe:
    """The recipe of a map whose data has `width` columns. Raises ValueError or KeyError if it is damaged."""
    columns, spilt = _names(stored["columns"]), _names(stored["spillover_columns"])
    count = len(columns)
    recipe = Recipe(
        columns=columns,
        matrix=stored["matrix"],
        unnamed_width=stored["unnamed_width"],
        na=_names(stored["na"]),
        spillover_columns=spilt,
        spillover=_numbers(stored, "spillover", len(spilt), len(spilt)),
        cofactor=_numbers(stored, "cofactor"),
        medians=_numbers(stored, "medians", count),
        depth=_numbers(stored, "depth"),
        center=_numbers(stored, "center", count),
        spread=_numbers(stored, "spread", count),
        components=_numbers(stored, "components", width, count),
    )
    if recipe.components is None and count != width:
        raise ValueError("the recipe's columns do not match the data")
    if (recipe.components is not None or recipe.spread is not None) != (recipe.center is not None):
        raise ValueError("the recipe's scaling is incomplete")
    return recipe


def _names(names: Any) -> list[str]:
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("names must be text")
    return names


def _numbers(stored: dict[str, Any], key: str, *shape: int) -> Any:
    """As stored, because another precision would move the placed rows."""
    if (value := stored[key]) is None:
        return None
    if np.shape(value) != shape:
        raise ValueError(f"the recipe's {key} has the shape {np.shape(value)}, not {shape}")
    if not np.isfinite(value).all():
        raise ValueError(f"the recipe's {key} is not finite")
    return value
