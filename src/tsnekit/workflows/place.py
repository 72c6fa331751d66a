"""From a file of new rows to their places in a saved map."""

import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from tsnekit.io.read import read_table
from tsnekit.io.streams import rereadable
from tsnekit.io.table import ReadOptions, Source, Table, counted
from tsnekit.pipeline import place as placing
from tsnekit.pipeline.predict import STRANGE, UNKNOWN, as_columns, column_names
from tsnekit.pipeline.record import Fit
from tsnekit.pipeline.settings import Job
from tsnekit.prepare.expression import Expression
from tsnekit.prepare.names import search
from tsnekit.prepare.new_rows import plain_recipe, prepare_like
from tsnekit.prepare.prepared import Prepared
from tsnekit.prepare.selection import Choices
from tsnekit.runtime.wording import option
from tsnekit.workflows.result import Result

_USUAL_STRANGERS = 0.05
_WHOLE_FILE = ("the array", "the file", "the table")  # keys of a matrix that is all there is


def read_new_rows(source: Source, options: ReadOptions, fit: Fit) -> Table:
    """As the map's own file was read. Where there are several arrays, the one that it was made from."""
    if fit.recipe is None:
        return read_table(source, options)
    key, is_expression = fit.recipe.matrix, isinstance(fit.recipe.scaling, Expression)
    if markers := fit.recipe.markers:  # only version 1 did not record the detectors
        return read_table(source, replace(options, plain=options.plain or markers.detectors is None))
    if key is None and not (is_expression or options.transpose):
        return _read_plain_table(rereadable(source), options, fit.recipe.columns[0])
    if key is None or options.use is not None or not isinstance(source, Path):
        return read_table(source, options)
    is_h5ad = source.suffix.lower() == ".h5ad"
    if is_h5ad and (key.startswith("X_") or "pca" in key.lower()) and not is_expression:
        raise ValueError(
            f"The map was made from {key}, and each file's own {key} has other axes. If both files share "
            f"one projection, give {option('use', key)}. Otherwise make the map from counts, with "
            f"{option('use', 'X')}."
        )
    # Expression in an .h5ad is in X, unless the map's came from a layer that this file has too.
    for use in [key] * (key not in _WHOLE_FILE) + ["X"] * (is_h5ad and is_expression):
        with suppress(ValueError):  # a file without that name may still have one array
            return read_table(source, replace(options, use=use))
    return read_table(source, options)


def _read_plain_table(source: Source, options: ReadOptions, column: str) -> Table:
    """A plain table stays one, whatever its names look like. Yet a survey keeps its own header."""
    with suppress(ValueError):
        table = read_table(source, options)
        if table.matrix is None and search([column], list(table.columns))[0] >= 0:
            return table
    if not isinstance(source, Path):
        source.seek(0)
    return read_table(source, replace(options, plain=True))


def prepare_new_rows(fit: Fit, table: Table, choices: Choices) -> Prepared:
    recipe = fit.recipe or plain_recipe(fit.feature_names, fit.data.values.shape[1], table)
    return prepare_like(recipe, table, choices, added=["novelty", *column_names(fit)])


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
    predicted = {}
    if column_names(fit):
        answers = placing.predict(fit, X, job, is_prepared=True)
        predicted = as_columns(fit, prepared.features.for_all_rows(answers))
        for name in fit.labels:
            scores[f"Rows whose {name} is {UNKNOWN}"] = f"{(predicted[f'{name}_confidence'] == 0).sum():,}"
    return Result(
        title,
        prepared,
        fit,
        Y,
        None,
        settings,
        scores,
        novelty=novelty,
        background=fit.embedding,
        predicted=predicted,
    )
