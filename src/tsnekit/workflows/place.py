"""From a file of new rows to their places in a saved map."""

import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from tsnekit.io.read import read_table
from tsnekit.io.table import ReadOptions, Source, Table, counted, listed
from tsnekit.pipeline import place as placing
from tsnekit.pipeline.record import Fit
from tsnekit.pipeline.settings import Job
from tsnekit.prepare.missing import count_gaps, mostly_missing, refuse_missing_codes
from tsnekit.prepare.plan import Prepared, describe_carried, describe_features, describe_gaps
from tsnekit.prepare.recipe import Recipe, columns_named
from tsnekit.prepare.selection import Choices, match_names, matrix_names, select, with_genes
from tsnekit.workflows.result import Result

STRANGE = 2.0  # a novelty that about one ordinary row in a hundred reaches
_USUAL_STRANGERS = 0.05


def read_new_rows(source: Source, options: ReadOptions, fit: Fit) -> Table:
    """Where the file has several arrays, the one that the map was made from."""
    key = fit.recipe and fit.recipe.matrix
    if key and options.use is None and isinstance(source, Path):
        if key.startswith("X_") and source.suffix.lower() == ".h5ad":
            raise ValueError(
                f"The map was made from {key}, and each file's own {key} has other axes. If both files share "
                f"one projection, give --use {key}. Otherwise make the map from counts, with --use X."
            )
        with suppress(ValueError):  # a file without that name may still have one array
            return read_table(source, replace(options, use=key))
    return read_table(source, options)


def prepare_like(fit: Fit, table: Table, choices: Choices) -> Prepared:
    """The features of the new rows, made as the fitted ones were. All other columns are carried."""
    recipe = fit.recipe or _plain_recipe(fit, table)
    recipe = replace(recipe, na=[*recipe.na, *choices.na])
    if not table.has_header and table.matrix is None and recipe.columns[0] not in table.columns:
        raise ValueError(
            "The map's columns go by name, and this file seems to have no header, or no rows under it. "
            "If its first row holds names, give --header."
        )
    table = with_genes(table, choices.color, ["novelty"])
    measured = recipe.measure(table)
    by_row, by_column = count_gaps(measured, recipe.columns)
    if by_row.any() and recipe.medians is None:
        raise ValueError(
            f"Column {recipe.columns[by_column.argmax()]!r} has missing cells, and this map has no "
            "rule to fill them."
        )
    features = recipe.scale(recipe.fill(measured, by_row))
    if len(too_sparse := np.flatnonzero(mostly_missing(by_row, by_column))):
        warnings.warn(
            f"Most new rows lack {listed(recipe.columns[i] for i in too_sparse)}. The fitted median stands "
            "in, which may move them to other groups.",
            stacklevel=2,
        )
    if table.matrix is None and not table.cytometry:
        columns = zip(recipe.columns, measured.T, by_column, strict=True)
        refuse_missing_codes(
            {name: values for name, values, gaps in columns if gaps < table.n_rows}, choices.keep_values
        )

    in_matrix = recipe.uses_matrix(table)
    mapped = set() if in_matrix else set(columns_named(recipe.columns, table))
    carried = {name: "not in the map" for name in table.columns if name not in mapped}
    color = match_names(choices.color, [*carried, *recipe.columns, "novelty"], "--color")
    source = replace(recipe, matrix=table.matrix.key) if table.matrix else recipe
    notes = (
        f"Features: {describe_features(source, in_matrix)}",
        *describe_carried(carried),
        *describe_gaps(features),
    )
    return Prepared(
        table, recipe, features, measured, carried, color, fit.settings.metric, "as in the map", notes
    )


def place(fit: Fit, prepared: Prepared, job: Job, *, title: str) -> Result:
    X = prepared.features.values
    Y = placing.place(fit, X, job, is_prepared=True)
    novelty = placing.novelty(fit, X, job, is_prepared=True).astype(np.float32)
    strangers = np.count_nonzero(novelty > STRANGE)
    if strangers > _USUAL_STRANGERS * len(Y):
        warnings.warn(
            f"Novelty is above {STRANGE:g} in {counted(strangers, 'row')} of {len(Y):,}. Such a row is "
            "far from all fitted rows, whichever group it lands in.",
            stacklevel=2,
        )
    settings = {
        "New rows": f"{len(Y):,}",
        "Fitted rows": f"{len(fit.embedding):,}",
        "Metric": fit.settings.metric,
    }
    scores = {
        "Median novelty": f"{np.median(novelty):.2f}",
        f"Rows with novelty above {STRANGE:g}": f"{strangers:,}",
    }
    return Result(title, prepared, fit, Y, None, settings, scores, novelty=novelty, background=fit.embedding)


def _plain_recipe(fit: Fit, table: Table) -> Recipe:
    """For a map that was fitted in Python: its columns as they stand, by name if it knows their names."""
    if fit.feature_names:
        return Recipe(fit.feature_names)
    width = fit.data.values.shape[1]
    names = matrix_names(table.matrix) or list(table.columns)
    if len(names) != width:
        names = select(table, Choices()).features
    if len(names) != width:
        raise ValueError(
            f"The map was made from {counted(width, 'column')} without names, and the file "
            f"has {counted(len(names), 'feature')}."
        )
    return Recipe(names, matrix=table.matrix.key if table.matrix else None)
