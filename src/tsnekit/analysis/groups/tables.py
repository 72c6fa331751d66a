"""A table's features and carried columns, as descriptors and labels."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from tsnekit.analysis.groups.descriptors import Descriptors, Kind
from tsnekit.analysis.groups.words import words_of
from tsnekit.io.columns import as_text, table_from_frame
from tsnekit.io.table import ROW_NAME, Column
from tsnekit.pipeline.labels import Labels
from tsnekit.prepare.categories import is_text, spelt
from tsnekit.prepare.expression import Expression, Level, level_of, row_totals, usual_depth
from tsnekit.prepare.names import folded
from tsnekit.prepare.prepared import Prepared
from tsnekit.prepare.roles import Role

_MOST_CATEGORIES = 100
_LOOKED_AT = 2000  # rows, to tell categories from prose
_LOGS = "log-normalised"
_NOT_TRAITS = (Role.ROW_NAMES, Role.ROW_NUMBERS, Role.IDENTIFIERS, Role.DATES, Role.DATE_PARTS, Role.EXCLUDED)
_USUAL_GENES = 2000  # that a cell has counts of


def labels_of(column: Column, rows: np.ndarray, na: Sequence[str] = ()) -> Labels:
    """Spellings that differ in letter case or outer spaces are one label, which is spelt like the first."""
    text = as_text(column.entries).take(rows).fill_null("")
    codes, keys = spelt(Column(text), na)
    first: dict[str, str] = {"": ""}
    spellings = pc.unique(text).to_pylist()
    return Labels.merged(
        codes, [first.setdefault(k, s.strip()) for k, s in zip(keys, spellings, strict=True)]
    )


def descriptors_of(
    prepared: Prepared, allowed: Collection[str] | None, carried: Collection[str]
) -> list[Descriptors]:
    """From the features that are `allowed`, by default all, and from these carried columns."""
    table, recipe, rows = prepared.table, prepared.recipe, np.flatnonzero(prepared.features.has_values)
    found = [_genes_beside(prepared, rows) if allowed is None else None]
    found = found if found[0] else [_features(prepared, rows, allowed)]
    texts = [name for name in recipe.categories if allowed is None or name in allowed]
    texts += [
        n for n in carried if n != ROW_NAME and prepared.carried[n] not in _NOT_TRAITS and n not in texts
    ]
    found += [_text(name, table.columns[name], rows, recipe.na) for name in texts if name in table.columns]
    return [source for source in found if source]


def descriptors_of_frame(frame: Any, kind: Kind) -> list[Descriptors]:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        is_table = hasattr(frame, "columns")
        frame = pd.DataFrame(
            {name: list(frame[name]) for name in frame.columns} if is_table else {"text": list(frame)}
        )
    if all(isinstance(name, int) for name in frame.columns):
        return []
    columns, rows = table_from_frame(frame).columns, np.arange(len(frame))
    found = {name: _text(name, column, rows, ()) for name, column in columns.items() if name != ROW_NAME}
    numbers = {n: columns[n].numbers for n in found if not (is_text(columns[n]) or columns[n].declared)}
    numbers = {name: values for name, values in numbers.items() if values is not None}
    matrix = (
        [Descriptors.of_matrix(kind, np.array(list(numbers.values())).T, list(numbers))] if numbers else []
    )
    return matrix + [source for source in found.values() if source]


def _text(name: str, column: Column, rows: np.ndarray, na: Sequence[str]) -> Descriptors | None:
    """Categories or prose. A column that names its rows, with a word for each, is neither."""
    if (
        not (is_text(column) or column.declared in ("categories", "booleans"))
        or column.declared == "row names"
    ):
        return None
    some = as_text(column.entries.take(rows[:: len(rows) // _LOOKED_AT + 1])).drop_null()
    if len(some) < 2:
        return None
    n_distinct, n_words = len(pc.unique(some)), pc.mean(pc.count_substring(some, " ")).as_py() + 1
    if n_distinct <= min(_MOST_CATEGORIES, len(some) / 4) and n_words < 6:
        return Descriptors.of_labels(name, labels_of(column, rows, na))
    return words_of(name, as_text(column.entries).take(rows)) if n_words >= 2 else None


def _features(prepared: Prepared, rows: np.ndarray, allowed: Collection[str] | None) -> Descriptors | None:
    recipe, measured = prepared.recipe, prepared.measured
    wanted = set(prepared.named_features) if allowed is None else set(prepared.named_features) & set(allowed)
    places = [place for place, name in enumerate(recipe.columns) if name in wanted]
    names, matrix = [recipe.columns[place] for place in places], prepared.table.matrix
    if not places or (matrix and matrix.kind == "vectors"):
        return None
    steps = recipe.scaling if isinstance(recipe.scaling, Expression) else None

    def read(some: np.ndarray) -> tuple[Any, list[str]]:
        values = measured[rows[some]]
        if steps and steps.level is not Level.SCALED:
            values = steps.logs(values if sparse.issparse(values) else np.nan_to_num(values))
        return values[:, places] if len(places) < values.shape[1] else values, names

    width = measured.size / measured.shape[0]
    if steps:
        return Descriptors(Kind.GENES, read, width, scale=_LOGS if steps.depth else "")
    if recipe.markers:
        return Descriptors(Kind.MARKERS, read, width, scale=recipe.markers.scale_name(names[0]))
    if sparse.issparse(measured):
        return Descriptors(Kind.WORDS, read, width)
    are_markers = sum(folded(name).startswith("cd") and name[2:3].isdigit() for name in names) >= 3
    return Descriptors(Kind.MARKERS if are_markers else Kind.NUMBERS, read, width)


def _genes_beside(prepared: Prepared, rows: np.ndarray) -> Descriptors | None:
    """For a map that was made from components, or from scaled values."""
    genes, steps = prepared.table.genes, prepared.recipe.scaling
    if (
        genes is None
        or genes.cells is None
        or (isinstance(steps, Expression) and steps.level is not Level.SCALED)
    ):
        return None
    cells = genes.cells

    def read(some: np.ndarray) -> tuple[Any, list[str]]:
        values = cells(rows[some])
        if (level := level_of(values)) in (Level.COUNTS, Level.NORMALIZED):
            values = Expression(level, usual_depth(row_totals(values), values.shape[1])).logs(values)
        return values, genes.names

    return Descriptors(Kind.GENES, read, min(len(genes.names), _USUAL_GENES), scale=_LOGS)
