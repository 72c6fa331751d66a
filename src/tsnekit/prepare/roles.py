"""Decides what each column of a table is: a measurement, or else why it is only carried along."""

import re
import warnings
from collections.abc import Mapping, Sequence
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsnekit.io.columns import as_text
from tsnekit.io.table import ROW_NAME, Column, StoredMatrix, Table
from tsnekit.prepare import signs
from tsnekit.prepare.cytometry import channel_roles
from tsnekit.prepare.missing import describe_words, has_many_words
from tsnekit.prepare.names import matrix_names, words
from tsnekit.prepare.series import numbered_series
from tsnekit.runtime.wording import option

_MOST_GROUPS = 40  # a legend of more is not worth showing unasked


class Role(StrEnum):
    """Why a column is carried, in the words that the user reads."""

    ROW_NAMES = "row names"
    ROW_NUMBERS = "row numbers"
    IDENTIFIERS = "identifiers"
    LABELS = "labels"
    DATES = "dates"
    DATE_PARTS = "parts of dates"
    EARLIER_MAP = "an earlier map"
    SHORT_LISTS = "short lists"
    TEXT = "text"
    EMPTY = "empty"
    MIXED = "numbers mixed with words"
    MOSTLY_MISSING = "more than half missing"
    BESIDE_SERIES = "beside the series"
    BESIDE_MATRIX = "beside the matrix"
    GENES = "genes to colour by"
    NOT_CHOSEN = "not chosen"
    EXCLUDED = "excluded"
    COLOR = "colour"
    MAPPED = "mapped too"
    NOT_IN_MAP = "not in the map"


Roles = dict[str, Role | str]
"""By column. A plain string is the file's own account, such as "obs" or "scatter", and is only ever shown."""

_DECLARED = {
    "row names": Role.ROW_NAMES,
    "categories": Role.LABELS,
    "booleans": Role.LABELS,
    "dates": Role.DATES,
    "lists": Role.SHORT_LISTS,
}


def column_roles(columns: Mapping[str, Column], table: Table) -> Roles:
    """The role of each of these columns of the table that is no measurement."""
    roles, numeric = numeric_columns(columns)
    if table.cytometry:
        return roles | {name: role for name, role in channel_roles(table).items() if role}
    return roles | (_named_roles(numeric, columns) if table.has_header else _unnamed_roles(numeric))


def numeric_columns(columns: Mapping[str, Column]) -> tuple[Roles, dict[str, np.ndarray]]:
    """The roles that show without a look at names or numbers, and the numbers of all other columns."""
    roles: Roles = {}
    numeric = {}
    for name, column in columns.items():
        values = np.empty(0) if column.numbers is None else column.numbers[np.isfinite(column.numbers)]
        if role := _stated_role(column) or _wordy_role(name, column, len(values)):
            roles[name] = role
        else:
            numeric[name] = values
    return roles, numeric


def roles_beside_matrix(table: Table) -> Roles:
    return {name: _stated_role(column) or Role.BESIDE_MATRIX for name, column in table.columns.items()}


def matrix_roles(matrix: StoredMatrix) -> Roles:
    """An array often keeps its row numbers, as the first or the last column."""
    if matrix.kind != "array" or not isinstance(matrix.values, np.ndarray) or matrix.values.shape[1] < 3:
        return {}
    ends = {matrix_names(matrix)[i]: matrix.values[:, i] for i in (0, -1)}
    # A glance at the first rows spares reading a memory-mapped file.
    whole = {
        name: values.astype(float) for name, values in ends.items() if signs.is_whole(values[:100] + 0.0)
    }
    return {name: Role.ROW_NUMBERS for name, values in whole.items() if signs.counts_rows(values)}


def likeliest_label(table: Table, roles: Roles, among: Sequence[str]) -> str | None:
    """The carried column that would best colour the map."""
    ranks = {}
    for name in among:
        column = table.columns.get(name)
        if column is None or roles[name] in (Role.DATES, Role.DATE_PARTS, Role.MOSTLY_MISSING):
            continue
        n_groups = pc.count_distinct(as_text(column.entries[:: table.n_rows // 20_000 + 1])).as_py()
        if 1 < n_groups <= min(_MOST_GROUPS, table.n_rows / 2):
            spelt = words(name)
            is_label = signs.named_like_label(spelt) or bool(re.fullmatch(r"y( name)?|.*celltype", spelt))
            ranks[name] = (is_label, column.numbers is None)
    return max(ranks, key=ranks.__getitem__, default=None)


def naming_column(table: Table, among: Sequence[str]) -> str | None:
    """The words or sentences that vectors stand for."""
    for name in among if table.matrix and table.matrix.kind == "vectors" else ():
        column = table.columns.get(name)
        if column is None or name == ROW_NAME or "id" in words(name).split():
            continue
        is_text = pa.types.is_large_string(column.entries.type) and len(column.word_rows) > table.n_rows / 2
        if is_text and pc.count_distinct(column.entries, mode="all").as_py() == table.n_rows:
            return name
    return None


def _stated_role(column: Column) -> Role | str | None:
    return column.origin or _DECLARED.get(column.declared)


def _wordy_role(name: str, column: Column, n_numbers: int) -> Role | None:
    if n_numbers <= len(column.word_rows):
        if example := signs.number_with_unit(column):
            warnings.warn(
                f"Column {name!r} has units in its entries, as in {example!r}: carried, not mapped.",
                stacklevel=2,
            )
        return Role.TEXT if column.numbers is None or len(column.word_rows) else Role.EMPTY
    if has_many_words(column):
        advice = f"({option('na')} counts a word as missing.)"
        warnings.warn(f"{describe_words(name, column)}: carried, not mapped. {advice}", stacklevel=2)
        return Role.MIXED
    return None


def _named_roles(numeric: Mapping[str, np.ndarray], columns: Mapping[str, Column]) -> Roles:
    in_series = {name for series in numbered_series(list(numeric)) for name in series}
    roles: Roles = {
        name: role
        for place, (name, values) in enumerate(numeric.items())
        if name not in in_series and (role := _numeric_role(name, columns[name], values, place == 0))
    }
    if "y" in numeric and "x" not in columns and signs.has_few_codes(numeric["y"]):
        roles["y"] = Role.LABELS
    measured = [name for name in numeric if name not in roles]
    arrays = [s for s in numbered_series(measured) if not signs.are_one_hot([numeric[name] for name in s])]
    if in_series := {name for series in arrays for name in series}:
        roles |= {name: Role.BESIDE_SERIES for name in measured if name not in in_series}
    return roles


def _numeric_role(name: str, column: Column, values: np.ndarray, is_first: bool) -> Role | None:
    spelt = words(name)
    if name == ROW_NAME:
        return Role.ROW_NAMES
    if signs.named_like_map(spelt):
        return Role.EARLIER_MAP
    if signs.are_moments(spelt, values):
        return Role.DATES
    if spelt == "id" or spelt.endswith(" id"):
        return Role.IDENTIFIERS
    if not signs.is_whole(values):
        return None
    if signs.counts_rows(values):
        return Role.ROW_NUMBERS
    if signs.are_identifiers(spelt, values) or signs.has_leading_zeros(column):
        return Role.IDENTIFIERS
    if signs.named_like_label(spelt):
        return Role.LABELS
    if signs.are_years(spelt, values):
        return None if signs.tells_age(spelt) else Role.DATES
    if signs.are_packed_days(values):
        return Role.DATES
    if signs.are_serial_numbers(spelt, values, is_first):
        return Role.IDENTIFIERS
    return Role.DATE_PARTS if signs.are_date_parts(spelt, values) else None


def _unnamed_roles(numeric: Mapping[str, np.ndarray]) -> Roles:
    """Without names, only row numbers show, and a first or last column of codes beside fractions."""
    names = list(numeric)
    roles: Roles = {name: Role.ROW_NUMBERS for name in names[:1] if signs.counts_rows(numeric[name])}
    whole = [name for name in names if name not in roles and signs.is_whole(numeric[name])]
    if len(names) > 2 and whole in (names[:1], names[-1:]) and signs.has_few_codes(numeric[whole[0]]):
        roles[whole[0]] = Role.LABELS
    return roles
