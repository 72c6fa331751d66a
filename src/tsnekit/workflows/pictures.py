"""What of a result goes into its page and its figure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsnekit.io.columns import as_text
from tsnekit.io.table import counted, listed
from tsnekit.prepare.missing import codes_in, has_many_words, without_na
from tsnekit.prepare.names import match_names
from tsnekit.prepare.prepared import Prepared
from tsnekit.prepare.roles import likeliest_label, naming_column
from tsnekit.view.colors import FEW_NUMBERS
from tsnekit.view.page import MOST_FEATURES, Page, page
from tsnekit.workflows.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    carried, features = list(prepared.carried), prepared.named_features
    if only is not None:
        wanted = {*match_names(only, [*carried, *features], "page_columns"), *prepared.color}
        carried, features = ([name for name in names if name in wanted] for names in (carried, features))
    if len(features) > MOST_FEATURES:
        variances = dict(zip(prepared.recipe.columns, prepared.variances(), strict=True))
        ranks = [-np.inf if name in prepared.color else -variances[name] for name in features]
        features = [features[i] for i in np.sort(np.argsort(ranks, kind="stable")[:MOST_FEATURES])]
    return PageContents(carried, features)


def result_page(result: Result, contents: PageContents | None = None) -> Page:
    """The page that `tsnekit embed --html` writes.

    Parameters
    ----------
    result : Result
        From `embed`.
    contents : PageContents, optional
        The columns that it may hold. By default, all carried ones and the 50 features that vary most.

    Returns
    -------
    Page
        It shows in a notebook, and `save(path)` writes it.

    Examples
    --------
    >>> import tsnekit
    >>> from tsnekit.io.columns import table_from_frame
    >>> from tsnekit.prepare.plan import prepare
    >>> from tsnekit.workflows.embed import embed
    >>> frame = pd.DataFrame(tsnekit.datasets.sheet(n=40).X)
    >>> "<h1>A sheet</h1>" in result_page(embed(prepare(table_from_frame(frame)), title="A sheet")).html
    True
    """
    prepared = result.prepared
    contents = contents or page_contents(prepared)
    features = prepared.shown_features(contents.features)
    # A feature that the page holds coarsely need not be offered a second time.
    carried = [name for name in contents.carried if name not in features]
    return page(
        result.coordinates(),
        columns=_shown_columns(result, carried),
        color=color_name(result, contents.carried) or naming_column(prepared.table, contents.carried),
        features=pd.DataFrame({name: shown.values for name, shown in features.items()}),
        title=result.title,
        summary={"Scores": result.scores, "Settings": result.settings},
        background=result.background,
        scales={name: shown.scale for name, shown in (features | prepared.shown_colors).items()},
        numbers=_spelt_numbers(prepared, [name for name in carried if name not in prepared.shown_colors]),
        **result.audited(),
    )


def result_figure(result: Result) -> "Figure":
    from tsnekit.view.figure import plot

    return plot(result.coordinates(), result_color(result), title=result.title, background=result.background)


def refits_figure(result: Result) -> "Figure":
    from tsnekit.view.panels import plot_grid

    return plot_grid(result.refits(), result_color(result), title=result.title)


def result_color(result: Result) -> pd.Series | None:
    """A value for each row of the file, under the name that a legend should have."""
    prepared = result.prepared
    if (name := color_name(result, list(prepared.carried))) is None:
        return None
    if shown := prepared.shown_colors.get(name):
        return pd.Series(shown.values, name=f"{name} ({shown.scale})" if shown.scale else name)
    numbers = pd.Series(_spelt_numbers(prepared, [name]).get(name, []), name=name)
    return numbers if numbers.nunique() > FEW_NUMBERS else _shown_columns(result, [name])[name]


def color_name(result: Result, among: Sequence[str]) -> str | None:
    """The clusters, else the user's first choice, else the likeliest label, else the novelty."""
    prepared, own = result.prepared, next(iter(result.added()), None)
    if result.clusters is not None:
        return own
    if prepared.color:
        return prepared.color[0]
    return likeliest_label(prepared.table, prepared.carried, among) or (
        None if result.novelty is None else own
    )


def _spelt_numbers(prepared: Prepared, names: Sequence[str]) -> Mapping[str, np.ndarray]:
    """The numbers in columns that are kept as text, as the file's reader understood them."""
    columns = {name: prepared.table.columns[name] for name in names if name in prepared.table.columns}
    known = {name: without_na(column, prepared.recipe.na) for name, column in columns.items()}
    return {
        name: column.numbers
        for name, column in known.items()
        if column.numbers is not None
        and pa.types.is_large_string(column.entries.type)
        and not has_many_words(column)
    }


def _shown_columns(result: Result, names: Sequence[str]) -> pd.DataFrame:
    prepared, shown = result.prepared, {}
    for name, entries in result.carried(names).items():
        column = prepared.table.columns.get(name)
        if column is not None and column.numbers is not None and prepared.recipe.na:
            # A code for "missing" would stretch the colour scale.
            entries = pc.if_else(np.isin(column.numbers, codes_in(prepared.recipe.na)), None, entries)
        rescaled = prepared.shown_colors.get(name)
        shown[name] = pd.Series(rescaled.values) if rescaled and rescaled.scale else _series(entries)
    for name, entries in result.added().items():
        shown[name] = _series(entries).astype("category" if pa.types.is_integer(entries.type) else float)
    return pd.DataFrame(shown)


def _series(entries: pa.Array) -> pd.Series:
    if pa.types.is_nested(entries.type) or pa.types.is_decimal(entries.type):
        entries = as_text(entries)
    kinds = {
        pa.large_string(): pd.StringDtype("pyarrow"),
        pa.int64(): pd.Int64Dtype(),
        pa.int32(): pd.Int32Dtype(),
    }
    return entries.to_pandas(types_mapper=kinds.get, date_as_object=False).reset_index(drop=True).rename(None)
