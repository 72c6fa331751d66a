"""A recipe as the keys of a saved map, and back. docs/saved-format.md describes them."""

from typing import Any

import numpy as np

from tsnekit.prepare.cytometry import MarkerTransform
from tsnekit.prepare.expression import Expression, Level
from tsnekit.prepare.recipe import Recipe
from tsnekit.prepare.scaling import Ranks, ZScores

_LEVELS = {"counts": Level.COUNTS, "normalized": Level.NORMALIZED, "logs": Level.LOGS, None: None}


def to_stored(recipe: Recipe) -> dict[str, Any]:
    """JSON values and arrays, under the keys of the newest version."""
    return {
        "columns": recipe.columns,
        "matrix": recipe.matrix,
        "unnamed_width": recipe.unnamed_width,
        "na": recipe.na,
        "markers": recipe.markers and _stored_markers(recipe.markers),
        "categories": list(recipe.categories.values()),
        "category_weight": recipe.category_weight,
        "medians": recipe.medians,
        "scaling": recipe.scaling and _stored_scaling(recipe.scaling),
    }


def from_stored(stored: dict[str, Any], width: int, version: int) -> Recipe:
    """The recipe of a map whose data has `width` columns. Raises ValueError or KeyError if it is damaged."""
    stored = _from_version1(stored) if version == 1 else stored
    columns, categories = _names(stored["columns"]), [_names(names) for names in stored["categories"]]
    n_numeric = len(columns) - len(categories)
    scaling = stored["scaling"] and _scaling(stored["scaling"], n_numeric)
    components = scaling.components if isinstance(scaling, Expression) else None
    if width != (n_numeric if components is None else len(components)) + sum(map(len, categories)):
        raise ValueError("the recipe's columns do not match the data")
    return Recipe(
        columns=columns,
        matrix=stored["matrix"],
        unnamed_width=stored["unnamed_width"],
        na=_names(stored["na"]),
        markers=stored["markers"] and _markers(stored["markers"], columns),
        categories=dict(zip(columns[n_numeric:], categories, strict=True)),
        category_weight=float(_numbers(stored, "category_weight")),
        medians=_numbers(stored, "medians", len(columns)),
        scaling=scaling,
    )


def _stored_markers(step: MarkerTransform) -> dict[str, Any]:
    return {
        "compensate": step.compensate,
        "spillover_columns": step.spillover_columns,
        "spillover": step.spillover,
        "cofactors": step.cofactors,
        # In pairs, because a user's name must not become a key of the file.
        "detectors": step.detectors and list(step.detectors.items()),
        "came_transformed": step.came_transformed,
        "log_amplified": step.log_amplified,
    }


def _markers(stored: dict[str, Any], columns: list[str]) -> MarkerTransform:
    spilt = _names(stored["spillover_columns"])
    detectors = stored["detectors"] and dict(map(_names, stored["detectors"]))
    if detectors is not None and not {*columns, *spilt} <= detectors.keys():
        raise ValueError("the recipe lacks a channel's detector")
    return MarkerTransform(
        markers=columns,
        compensate=bool(stored["compensate"]),
        spillover_columns=spilt,
        spillover=_numbers(stored, "spillover", len(spilt), len(spilt)),
        cofactors=_numbers(stored, "cofactors", len(columns)),
        detectors=detectors,
        came_transformed=bool(stored["came_transformed"]),
        log_amplified=_names(stored["log_amplified"]),
    )


def _stored_scaling(step: ZScores | Ranks | Expression) -> dict[str, Any]:
    if isinstance(step, Ranks):
        return {"kind": "rank", "levels": step.levels, "scores": step.scores}
    if isinstance(step, ZScores):
        scores = {"center": step.center, "spread": step.spread}
        return {"kind": "zscore", "cofactors": step.cofactors, **scores, "limit": step.limit}
    return {
        "kind": "expression",
        "level": {level: key for key, level in _LEVELS.items()}[step.level],
        "depth": step.depth,
        "shares": step.shares,
        "genes": step.genes,
        "ceilings": step.ceilings,
        "center": step.center,
        "components": step.components,
    }


def _scaling(stored: dict[str, Any], count: int) -> ZScores | Ranks | Expression:
    if stored["kind"] == "rank":
        shapes = [np.shape(levels) for levels in stored["levels"]]
        if len(shapes) != count or shapes != [(np.size(scores),) for scores in stored["scores"]]:
            raise ValueError("the recipe's ranks do not match its columns")
        return Ranks(stored["levels"], stored["scores"])
    if (stored["center"] is None) != (
        stored["spread" if stored["kind"] == "zscore" else "components"] is None
    ):
        raise ValueError("the recipe's scaling is incomplete")
    if stored["kind"] == "zscore":
        center, spread, cofactors = (
            _numbers(stored, key, count) for key in ("center", "spread", "cofactors")
        )
        return ZScores(center, spread, cofactors, _numbers(stored, "limit"))
    if stored["kind"] != "expression":
        raise ValueError(f"its scaling is {stored['kind']!r}, which may come from a newer tsnekit")
    genes, n_used = stored["genes"], count
    if genes is not None:
        if genes.ndim != 1 or genes.dtype.kind != "i" or not np.isin(genes, range(count)).all():
            raise ValueError("the recipe's genes are not among its columns")
        n_used = len(genes)
    return Expression(
        level=_LEVELS[stored["level"]],
        depth=_numbers(stored, "depth"),
        shares=_numbers(stored, "shares", count),
        genes=genes,
        ceilings=_numbers(stored, "ceilings", n_used),
        center=_numbers(stored, "center", n_used),
        components=_numbers(stored, "components", *np.shape(stored["components"])[:1], n_used),
    )


def _from_version1(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had one flat list of steps, and knew neither text, ranks nor variable genes."""
    markers = scaling = None
    if _numbers(old, "cofactor"):
        channels = (old["columns"], old["spillover_columns"], old["spillover"], old["cofactor"])
        markers = _stored_markers(MarkerTransform.of_version1(*channels))
    if old["depth"] is not None:
        # The depth was the median total, so it shows whether the fitted values were whole.
        scaling = {"kind": "expression", "level": "counts" if _numbers(old, "depth") % 0.5 == 0 else None}
    elif old["spread"] is not None or old["center"] is not None:
        scaling = {"kind": "zscore"}
    if scaling:
        scaling |= old | dict.fromkeys(("shares", "genes", "ceilings", "cofactors", "limit"))
    steps = {"markers": markers, "scaling": scaling}
    return old | steps | {"categories": [], "category_weight": 1.0}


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
