"""What of a result goes into its page and its figure."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsnekit.io.columns import as_text
from tsnekit.io.table import counted, listed, unique_names
from tsnekit.prepare.missing import codes_in, has_many_words, without_na
from tsnekit.prepare.names import match_names
from tsnekit.prepare.prepared import Prepared
from tsnekit.prepare.roles import likeliest_label, naming_column
from tsnekit.view.colors import BLENDED, FEW_NUMBERS, MOST_GROUPS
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
    shown = result.naming.shown if result.naming else None
    contents = contents or page_contents(prepared, None if shown is None else sorted(shown))
    color, regions = color_name(result, contents.carried), _regions(result, contents.carried)
    if color in (None, _distinct_name(result)) and not (result.groups and result.groups.is_named.any()):
        color = naming_column(prepared.table, contents.carried) or color
    features = prepared.shown_features(contents.features)
    # A feature that the page holds coarsely need not be offered a second time.
    carried = [name for name in contents.carried if name not in features]
    return page(
        result.coordinates(),
        columns=_shown_columns(result, carried, color),
        color=color,
        regions=regions,
        features=pd.DataFrame({name: shown.values for name, shown in features.items()}),
        title=result.title,
        summary={
            **_group_sections(result),
            "Scores": result.scores,
            "Settings": _shown_settings(result, shown),
        },
        background=result.background,
        scales={name: shown.scale for name, shown in (features | prepared.shown_colors).items()},
        numbers=_spelt_numbers(prepared, [name for name in carried if name not in prepared.shown_colors]),
        **result.audited(),
    )


def result_figure(result: Result) -> "Figure":
    from tsnekit.view.figure import plot

    color, regions = result_color(result), _regions(result, list(result.prepared.carried))
    return plot(
        result.coordinates(), color, title=result.title, background=result.background, regions=regions
    )


def profile_figure(result: Result) -> "Figure":
    from tsnekit.analysis.groups.record import leading_effects
    from tsnekit.view.heat_map import heat_map

    assert result.groups
    effects, features = leading_effects(result.groups)
    names = [
        f"{name} ({size:,})" for name, size in zip(result.groups.names, result.groups.sizes, strict=True)
    ]
    return heat_map(effects, names[: len(effects)], features, result.title)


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
    return numbers if numbers.nunique() > FEW_NUMBERS else _shown_columns(result, [name], name)[name]


def color_name(result: Result, among: Sequence[str]) -> str | None:
    """k-means, else the user's first choice, the groups if asked for, the likeliest label, or our own."""
    prepared, own, groups = result.prepared, list(result.added()), result.groups
    if result.clusters is not None and not result.has_names:
        return own[0]
    if prepared.color:
        return prepared.color[0]
    if groups and result.has_names and (groups.is_distinct.any() or groups.is_named.any()):
        return own[1]
    predicted = [
        name for name, given in zip(own[1:], result.predicted, strict=False) if given.endswith("_predicted")
    ]
    label = (
        result.naming.label(among)
        if result.naming
        else likeliest_label(prepared.table, prepared.carried, among)
    )
    if names := predicted or ([label] if label else []) or own[:1] * (result.novelty is not None):
        return names[0]
    return _distinct_name(result) if groups and groups.is_distinct.any() else None


def _shown_settings(result: Result, shown: set[str] | None) -> dict[str, str]:
    """The account of the scaling names columns, so it is left out if any of those may not show."""
    scaling = result.settings.get("Scaling", "")
    hidden = [] if shown is None else [name for name in result.prepared.named_features if name not in shown]
    tells = any(name in scaling and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", scaling) for name in hidden)
    return {name: text for name, text in result.settings.items() if not (tells and name == "Scaling")}


def _distinct_name(result: Result) -> str:
    """That of the column which holds the distinct groups."""
    taken = [*result.prepared.carried, *result.prepared.named_features]
    return unique_names([*taken, "distinct group" if "group" in taken else "group"])[-1]


def _regions(result: Result, among: Sequence[str]) -> np.ndarray | None:
    groups = result.groups
    if groups is None or color_name(result, among) not in (None, _distinct_name(result)):
        return None
    regions = np.full(result.prepared.table.n_rows, None)
    regions[result.prepared.features.has_values] = groups.regions
    return regions


def _group_sections(result: Result) -> dict[str, dict[str, str]]:
    from tsnekit.analysis.groups.record import facts

    groups, held = result.groups, result.report and result.report.held
    sections = {"Refits": held.sentences()} if held else {}
    if groups and result.naming and (groups.is_distinct.any() or groups.is_named.any()):
        texts = facts(groups, result.naming.shown_labels())[:MOST_GROUPS]
        sections["Groups"] = {f"{group}. {groups.names[group]}": text for group, text in enumerate(texts)}
    return sections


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


def _shown_columns(result: Result, names: Sequence[str], color: str | None) -> pd.DataFrame:
    prepared, shown = result.prepared, {}
    for name, entries in result.carried(names).items():
        column = prepared.table.columns.get(name)
        if column is not None and column.numbers is not None and prepared.recipe.na:
            # A code for "missing" would stretch the colour scale.
            entries = pc.if_else(np.isin(column.numbers, codes_in(prepared.recipe.na)), None, entries)
        rescaled = prepared.shown_colors.get(name)
        shown[name] = pd.Series(rescaled.values) if rescaled and rescaled.scale else _series(entries)
    for name, entries in result.added().items():
        shown[name] = _series(entries).astype(float if pa.types.is_floating(entries.type) else "category")
    if groups := result.groups:
        if result.has_names:  # in the order of their numbers, so that both have the same colours
            name = list(result.added())[1]
            shown[name] = shown[name].cat.set_categories(groups.names)
        if color == _distinct_name(result):
            texts = [
                name if shows else BLENDED
                for name, shows in zip(groups.names, groups.is_distinct, strict=True)
            ]
            order = sorted(dict.fromkeys(texts), key=BLENDED.__eq__)
            shown[_distinct_name(result)] = pd.Series(pd.Categorical(result.for_each_row(texts), order))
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
