"""Decides which columns are features and which are carried along."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Literal

import numpy as np

from tsnekit.io.table import Column, StoredMatrix, Table, listed
from tsnekit.prepare.cytometry import channel_roles, marker_aliases
from tsnekit.prepare.missing import describe_words, has_many_words, without_na
from tsnekit.prepare.roles import counts_rows, has_few_codes, is_whole, number_with_unit, role_of
from tsnekit.prepare.series import numbered_series

Scale = Literal["auto", "none", "zscore", "counts"]

_MOST_LISTED = 25


@dataclass(frozen=True)
class Choices:
    """What the user says about features. Names may be comma-separated lists, and hold * and ?."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    color: Sequence[str] = ()
    scale: Scale = "auto"
    na: Sequence[str] = ()
    keep_values: Sequence[str] = ()


@dataclass(frozen=True)
class Selection:
    features: list[str]
    in_matrix: bool
    carried: dict[str, str]
    """Each carried column, with the reason."""
    color: list[str]
    is_series: bool = False


def select(table: Table, choices: Choices) -> Selection:
    block = matrix_names(table.matrix)
    known = [*table.columns, *block]
    detectors = marker_aliases(table)
    wanted = match_names(choices.columns, known, "--columns", detectors)
    color = match_names(choices.color, known, "--color", detectors)
    barred = dict.fromkeys(match_names(choices.exclude, known, "--exclude", detectors), "excluded")
    barred |= {name: "colour" for name in color if name not in choices.columns}

    if block and set(wanted) <= set(block):
        features = [name for name in wanted or block if name not in barred]
        carried = {
            name: _declared_role(column) or "beside the vectors" for name, column in table.columns.items()
        }
        return Selection(
            features, True, carried | {name: "colour" for name in color if name not in carried}, color
        )
    if outside := [name for name in wanted if name not in table.columns]:
        raise ValueError(f"--columns mixes columns of the matrix ({listed(outside)}) with those beside it.")

    columns = {name: without_na(column, choices.na) for name, column in table.columns.items()}
    if wanted:
        roles = dict.fromkeys(columns.keys() - set(wanted), "not chosen") | barred
    else:
        roles = _roles({name: c for name, c in columns.items() if name not in barred}, table) | barred
    features = [name for name in wanted or columns if not roles.get(name)]
    carried = {name: roles[name] for name in (*columns, *color) if roles.get(name)}
    is_series = table.has_header and numbered_series(features) == [features]
    return Selection(features, False, carried, color, is_series)


def with_genes(table: Table, color: Sequence[str], also_known: Sequence[str] = ()) -> Table:
    """The table with a column for each gene that `color` names, and that it does not hold yet."""
    if table.genes is None or not color:
        return table
    known = dict.fromkeys([*table.columns, *also_known, *matrix_names(table.matrix)])
    genes = [name for name in table.genes.names if name not in known]
    wanted = [name for name in match_names(color, [*known, *genes], "--color") if name not in known]
    return replace(table, columns={**table.columns, **table.genes.read(wanted)}) if wanted else table


def matrix_names(matrix: StoredMatrix | None) -> list[str]:
    if matrix is None:
        return []
    return matrix.names or [f"column{i + 1}" for i in range(matrix.values.shape[1])]


def match_names(
    patterns: Sequence[str], names: Sequence[str], flag: str, aliases: Iterable[tuple[str, str]] = ()
) -> list[str]:
    """The names that the patterns stand for. An exact name wins over other case, a list or a wildcard."""
    spellings = [*zip(names, names, strict=True), *aliases]

    def find(pattern: str) -> list[str]:
        if pattern in names:
            return [pattern]
        folded = pattern.strip().casefold()
        if found := [name for name, spelling in spellings if spelling.casefold() == folded]:
            return found
        if "," in pattern:
            return [name for part in pattern.split(",") if part.strip() for name in find(part.strip())]
        literal_brackets = folded.replace("[", "[[]")
        if found := [
            name for name, spelling in spellings if fnmatchcase(spelling.casefold(), literal_brackets)
        ]:
            return found
        close = get_close_matches(pattern, names) if len(names) > _MOST_LISTED else []
        others = f"The closest are: {listed(close)}" if close else f"There are: {listed(names, _MOST_LISTED)}"
        raise ValueError(f"{flag}: no column is named {pattern!r}. {others}")

    return list(dict.fromkeys(name for pattern in patterns if pattern for name in find(pattern)))


def by_reason(carried: dict[str, str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name, reason in carried.items():
        groups[reason].append(name)
    return groups


def _declared_role(column: Column) -> str:
    roles = {"categories": "labels", "booleans": "labels", "lists": "short lists"}
    return column.origin or roles.get(column.declared, column.declared)


def _roles(columns: dict[str, Column], table: Table) -> dict[str, str]:
    """Why each column is no feature; "" for those that are."""
    roles, numeric = {}, {}
    for name, column in columns.items():
        values = np.empty(0) if column.numbers is None else column.numbers[np.isfinite(column.numbers)]
        if role := _declared_role(column):
            roles[name] = role
        elif len(values) <= len(column.word_rows):
            roles[name] = "text" if column.numbers is None or len(column.word_rows) else "empty"
            if example := number_with_unit(column):
                warnings.warn(
                    f"Column {name!r} has units in its cells, as in {example!r}: carried, not mapped.",
                    stacklevel=2,
                )
        elif has_many_words(column):
            roles[name] = "numbers mixed with words"
            warnings.warn(
                f"{describe_words(name, column)}: carried, not mapped. (--na counts a word as missing.)",
                stacklevel=2,
            )
        else:
            numeric[name] = values
    if table.cytometry:
        return roles | {name: role for name, role in channel_roles(table).items() if role}
    if not table.has_header:
        return roles | _unnamed_roles(numeric)

    in_series = {name for series in numbered_series(list(numeric)) for name in series}
    found = {
        name: role_of(name, columns[name], values, is_first=place == 0)
        for place, (name, values) in enumerate(numeric.items())
        if name not in in_series
    }
    if "y" in numeric and "x" not in columns and has_few_codes(numeric["y"]):
        found["y"] = "labels"
    measured = [name for name in numeric if not found.get(name)]
    if in_series := {name for series in numbered_series(measured) for name in series}:
        found |= {name: "beside the series" for name in measured if name not in in_series}
    return roles | found


def _unnamed_roles(numeric: dict[str, np.ndarray]) -> dict[str, str]:
    """Without names, only row numbers show, and a first or last column of codes beside fractions."""
    names = list(numeric)
    roles = {name: "row numbers" for name in names[:1] if counts_rows(numeric[name])}
    whole = [name for name in names if name not in roles and is_whole(numeric[name])]
    if len(names) > 2 and whole in (names[:1], names[-1:]) and has_few_codes(numeric[whole[0]]):
        roles[whole[0]] = "labels"
    return roles
