"""The features that release 0.1 made of a table, for a checkpoint that it wrote.

Such a checkpoint holds only a hash of its features, so they must be made again to the bit. These are the
rules that have changed since. They serve nothing else, and must stay as they are.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from tsnekit.io.table import Column, Cytometry, Table
from tsnekit.prepare import signs
from tsnekit.prepare.cytometry import MarkerTransform
from tsnekit.prepare.expression import Expression, Level, level_of, row_totals, usual_depth
from tsnekit.prepare.missing import without_na
from tsnekit.prepare.names import aliases, match_names, matrix_names, words
from tsnekit.prepare.plan import first_recipe, measured_and_filled
from tsnekit.prepare.prepared import Prepared
from tsnekit.prepare.recipe import Recipe
from tsnekit.prepare.roles import Role, numeric_columns
from tsnekit.prepare.scaling import ZScores
from tsnekit.prepare.selection import Choices, Selection, select, with_genes
from tsnekit.prepare.series import numbered_series
from tsnekit.runtime import blas

_IDENTIFIER = re.compile(
    r"(.* )?(id|uid|uuid|code|barcode|zip|zipcode|postcode|phone|sku|mrn|isbn|fips)( \d+)?|id .*"
    r"|(?!.*(acid|lipid|fluid|solid|liquid|humid|paid|valid|thyroid|hybrid|rapid|\bbid|\bmid)$).*id"
    r"|(sample|subject|patient|participant|respondent|row|record|case|serial|user|customer|order|item|obs)"
    r"( ?(id|no|nr|num|number|index|idx))?|index|idx|no|nr|unnamed \d+"
)
_ISOTOPE = re.compile(r"\(?[A-Z][a-z]?\d{2,3}\)?D[id]$")
_NO_MARKER = re.compile(
    r"(?i)(hdr-.*|time.*|(event|cell)[ _]?(length|#|count|num.*|id)|center|offset|width|residual|amplitude"
    r"|(pulse|trigger).*width|bead_?dist|bc_.*|mahalanobis.*|(sample|file) ?_?(id|num.*)"
    r"|(opt-?)?(t-?sne|umap).*)$|([vbu]?(fsc?|ssc?)\d?)\b"
)
_CONTROL = re.compile(r"(?i)dna|bead|bckg|background|cisplatin|viab|live|dead|barcod|\bbc\d*\b|\beq\b")


def prepare_as_version1(table: Table, choices: Choices, metric: str | None) -> Prepared:
    """As `prepare`, for a table that was read with `plain=True`."""
    table, genes = with_genes(table, choices.color)
    selection = _selection(table, choices)
    recipe, selection, filled = measured_and_filled(table, selection, choices, _first_recipe)
    kind = table.matrix.kind if selection.in_matrix and table.matrix else None
    scale, values = choices.scale, filled.values
    if scale == "auto" and metric not in ("precomputed", "haversine") and not table.cytometry:
        if kind in ("expression", "counts") and level_of(values) is Level.COUNTS:
            scale = "counts"
        elif not kind and _in_mixed_units(values, recipe.columns, table.has_header):
            scale = "zscore"
    if scale in ("zscore", "counts"):
        recipe = replace(recipe, scaling=ZScores.plain(values) if scale == "zscore" else _components(values))
    why = "as in the release that wrote the checkpoint"
    metric = metric or ("cosine" if kind == "vectors" else "euclidean")
    carried = selection.carried | genes
    return Prepared(table, recipe, recipe.scale(filled), carried, selection.color, metric, why, choices)


def _selection(table: Table, choices: Choices) -> Selection:
    today = select(table, choices, as_they_stand=True)
    excluded = match_names(choices.exclude, [*table.columns, *matrix_names(table.matrix)], "", aliases(table))
    colored = [name for name in today.color if name not in choices.columns]
    barred = {*excluded, *colored}
    if today.in_matrix or choices.columns:
        features = [name for name in today.features if name not in barred]
    else:
        columns = {name: without_na(c, choices.na) for name, c in table.columns.items() if name not in barred}
        numeric = numeric_columns(columns)[1]
        if table.cytometry:
            features = [name for name in _markers(table.cytometry) if name in numeric]
        elif table.has_header:
            features = _measurements(numeric, columns)
        else:
            features = select(table, replace(choices, exclude=list(barred))).features
    others = (name for name in (*table.columns, *colored) if name not in features)
    carried = {
        name: Role.COLOR if name in colored else today.carried.get(name, Role.NOT_CHOSEN) for name in others
    }
    return replace(today, features=features, carried=carried)


def _measurements(numeric: dict[str, np.ndarray], columns: dict[str, Column]) -> list[str]:
    def is_carried(name: str, values: np.ndarray, is_first: bool) -> bool:
        spelt = words(name)
        if spelt == "row name" or signs.named_like_map(spelt) or signs.are_moments(spelt, values):
            return True
        is_date = signs.are_years(spelt, values) if "year" in spelt.split() else signs.are_packed_days(values)
        return spelt.split()[-1:] == ["id"] or (
            signs.is_whole(values)
            and (
                signs.counts_rows(values)
                or bool(_IDENTIFIER.fullmatch(spelt))
                or signs.has_leading_zeros(columns[name])
                or signs.named_like_label(spelt)
                or is_date
                or signs.are_serial_numbers(spelt, values, is_first)
            )
        )

    in_series = {name for series in numbered_series(list(numeric)) for name in series}
    names = [n for i, n in enumerate(numeric) if n in in_series or not is_carried(n, numeric[n], i == 0)]
    if "y" in names and "x" not in columns and signs.has_few_codes(numeric["y"]):
        names.remove("y")
    in_series = {name for series in numbered_series(names) for name in series}
    return [name for name in names if name in in_series or not in_series]


def _is_mass(file: Cytometry) -> bool:
    named = re.search("cytof|helios|dvs", file.keywords.get("$CYT", ""), re.I)
    return bool(named) or any(_ISOTOPE.search(channel.detector) for channel in file.channels.values())


def _markers(file: Cytometry) -> list[str]:
    mass, detectors = _is_mass(file), [channel.detector for channel in file.channels.values()]
    bare = r"^(\d{2,3}[A-Z][a-z]?|[A-Z][a-z]?\d{2,3}(Di)?)$"
    targets = [re.sub(bare, "", channel.stain) for channel in file.channels.values()]
    has_panel = mass and any(t and _ISOTOPE.search(d) for t, d in zip(targets, detectors, strict=True))
    return [
        name
        for name, detector, target in zip(file.channels, detectors, targets, strict=True)
        if not _NO_MARKER.match(detector)
        and not (detector.endswith(("-H", "-W")) and f"{detector[:-2]}-A" in detectors)
        and not (mass and _CONTROL.search(f"{detector} {target}".replace("_", " ")))
        and not (has_panel and not target and _ISOTOPE.match(detector))
    ]


def _first_recipe(table: Table, selection: Selection, choices: Choices) -> Recipe:
    if not (file := table.cytometry) or not selection.features:
        return first_recipe(table, selection, choices)
    channels = (selection.features, file.spillover_columns, file.spillover, 5.0 if _is_mass(file) else 150.0)
    markers = None if choices.scale == "none" else MarkerTransform.of_version1(*channels)
    return Recipe(selection.features, na=list(choices.na), markers=markers)


def _in_mixed_units(values: np.ndarray, names: list[str], named: bool) -> bool:
    spreads, varies = values.std(axis=0), np.ptp(values, axis=0) > 0
    if not varies.any() or spreads.max() <= 2 * spreads[varies].min():
        return False
    if named:
        return numbered_series(names) != [names]
    centred = (abs(values.mean(axis=0)) <= spreads).all() and (values.min(axis=0) < 0)[varies].all()
    sharing = np.unique(values.max(axis=0)[varies], return_counts=True)[1]
    return not (centred or sharing.max() > max(1, varies.sum() / 2))


def _components(counts: Any) -> Expression:
    from sklearn.decomposition import PCA

    level = Level.COUNTS if level_of(counts) is Level.COUNTS else None
    steps = Expression(level, usual_depth(row_totals(counts), n_genes=0))
    if min(counts.shape) <= 50:
        return steps
    cells = np.sort(np.random.default_rng(0).permutation(counts.shape[0])[:50_000])
    with blas.single_threaded.lifted():  # the bits depend on the threads, and 0.1 did not limit them
        pca = PCA(50, svd_solver="arpack", random_state=0).fit(steps.logs(counts[cells]))
    return replace(steps, center=pca.mean_, components=pca.components_)
