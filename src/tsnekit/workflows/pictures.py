"""What of a result goes into its page and its figure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsnekit.io.columns import as_text
from tsnekit.io.table import ROW_NAME, Column, counted, listed
from tsnekit.prepare.missing import codes_in
from tsnekit.prepare.plan import Prepared
from tsnekit.prepare.roles import named_like_label, words
from tsnekit.prepare.scaling import log_normalized
from tsnekit.prepare.selection import match_names
from tsnekit.view.page import MOST_FEATURES, Page, page
from tsnekit.workflows.result import Result, dense

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_GROUPS = 40
"""A column with more distinct values is not chosen as the colour unasked."""


@dataclass(frozen=True)
class PageContents:
    """The columns of the user's data that a page will hold."""

    carried: list[str]
    features: list[str]

    def describe(self, audited: bool = False) -> str:
        parts = ["the map"]
        if self.carried:
            parts.append(f"the carried columns ({listed(self.carried, 20)})")
        if self.features:
            parts.append(f"{counted(len(self.features), 'feature')}, coarsely ({listed(self.features)})")
        if audited:
            parts.append("the audit, with each row's true neighbours")
        return f"The page holds {'; '.join(parts)}."


def page_contents(prepared: Prepared, only: Sequence[str] | None = None) -> PageContents:
    """All carried columns and the named features that vary most, or those of them that `only` matches."""
    recipe = prepared.recipe
    carried, features = list(prepared.carried), [] if recipe.unnamed_width else recipe.columns
    if only is not None:
        wanted = {*match_names(only, [*carried, *features], "--page-columns"), *prepared.color}
        carried, features = ([name for name in names if name in wanted] for names in (carried, features))
    if len(features) > MOST_FEATURES:
        place = {name: i for i, name in enumerate(recipe.columns)}
        variances = _variances(prepared)[[place[name] for name in features]]
        features = [features[i] for i in np.sort(np.argsort(-variances, kind="stable")[:MOST_FEATURES])]
    return PageContents(carried, features)


def result_page(result: Result, contents: PageContents | None = None) -> Page:
    contents = contents or page_contents(result.prepared)
    columns = _shown_columns(result, contents.carried)
    return page(
        result.coordinates(),
        columns=columns,
        color=color_name(result, contents.carried) or _naming_column(result.prepared, contents.carried),
        features=_feature_values(result.prepared, contents.features),
        title=result.title,
        summary={"Scores": result.scores, "Settings": result.settings},
        background=result.background,
        **result.audited(),
    )


def result_figure(result: Result) -> "Figure":
    from tsnekit.view.figure import plot

    return plot(result.coordinates(), result_color(result), title=result.title, background=result.background)


def refits_figure(result: Result) -> "Figure":
    from tsnekit.view.panels import plot_grid

    return plot_grid(result.refits(), result_color(result), title=result.title)


def result_color(result: Result) -> pd.Series | None:
    name = color_name(result, list(result.prepared.carried))
    if name in result.prepared.recipe.columns:
        return _feature_values(result.prepared, [name])[name]
    return None if name is None else _shown_columns(result, [name])[name]


def color_name(result: Result, among: Sequence[str]) -> str | None:
    """The clusters, else the user's first choice, else the carried column that looks most like a label."""
    if result.clusters is not None:
        return next(iter(result.added()))
    if result.prepared.color:
        return result.prepared.color[0]
    ranks = {}
    for name in among:
        column = result.prepared.table.columns.get(name)
        if column is None or result.prepared.carried[name] in ("dates", "more than half missing"):
            continue
        n_groups = pc.count_distinct(as_text(column.entries[:: len(column.entries) // 20_000 + 1])).as_py()
        is_label = named_like_label(name) or bool(re.fullmatch(r"y( name)?|.*celltype", words(name)))
        if 1 < n_groups <= min(MOST_GROUPS, len(column.entries) / 2):
            ranks[name] = (is_label, column.numbers is None)
    return max(
        ranks, key=ranks.__getitem__, default=None if result.novelty is None else next(iter(result.added()))
    )


def _naming_column(prepared: Prepared, among: Sequence[str]) -> str | None:
    """The words or sentences that vectors stand for. A page writes such a column beside the points."""
    table = prepared.table
    if table.matrix is None or table.matrix.kind != "vectors":
        return None
    for name in among:
        column = table.columns.get(name)
        if column is None or name == ROW_NAME or "id" in words(name).split() or not _is_text(column):
            continue
        if pc.count_distinct(column.entries, mode="all").as_py() == table.n_rows:
            return name
    return None


def _is_text(column: Column) -> bool:
    return pa.types.is_large_string(column.entries.type) and len(column.word_rows) > len(column.entries) / 2


def _shown_columns(result: Result, names: Sequence[str]) -> pd.DataFrame:
    prepared = result.prepared
    shown = {}
    for name, cells in result.carried().items():
        if name not in names:
            continue
        column = prepared.table.columns.get(name)
        if column is not None and column.numbers is not None and prepared.recipe.na:
            # A code for "missing" would stretch the colour scale.
            cells = pc.if_else(np.isin(column.numbers, codes_in(prepared.recipe.na)), None, cells)
        shown[name] = _series(cells)
    for name, cells in result.added().items():
        shown[name] = _series(cells).astype("category" if pa.types.is_integer(cells.type) else float)
    return pd.DataFrame(shown)


def _series(cells: pa.Array) -> pd.Series:
    if pa.types.is_nested(cells.type) or pa.types.is_decimal(cells.type):
        cells = as_text(cells)
    kinds = {
        pa.large_string(): pd.StringDtype("pyarrow"),
        pa.int64(): pd.Int64Dtype(),
        pa.int32(): pd.Int32Dtype(),
    }
    return cells.to_pandas(types_mapper=kinds.get, date_as_object=False).reset_index(drop=True).rename(None)


def _feature_values(prepared: Prepared, names: Sequence[str]) -> pd.DataFrame:
    """Features as an analyst reads them: in their own units, and counts log-normalised."""
    recipe, values = prepared.recipe, prepared.measured
    if names and recipe.depth is not None:
        values = log_normalized(values, recipe.depth)
    return pd.DataFrame(dense(values[:, [recipe.columns.index(name) for name in names]]), columns=list(names))


def _variances(prepared: Prepared) -> np.ndarray:
    """Of each feature as it enters the map, on a sample of rows."""
    recipe = prepared.recipe
    if recipe.spread is not None:
        return np.ones(len(recipe.columns))
    sample = prepared.measured[:: prepared.table.n_rows // 5000 + 1].astype(np.float32)
    if recipe.depth is not None:
        sample = log_normalized(sample, recipe.depth)
    if isinstance(sample, np.ndarray) and recipe.medians is not None:
        sample = np.where(np.isnan(sample), recipe.medians, sample)
    return (sample * sample).mean(axis=0) - sample.mean(axis=0) ** 2
