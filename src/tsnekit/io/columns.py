"""Builds a Table from named columns of any type, whichever format they came from."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tsnekit.io.numbers import parse_columns
from tsnekit.io.table import ROW_NAME, Column, Declared, ReadOptions, Table, listed, unique_names
from tsnekit.io.vectors import is_plainly_listed, read_vectors, vector_width
from tsnekit.runtime.wording import option

_SHORT_LIST = 4  # An interval, a place, a colour or a box is seldom an embedding.
_NAMED_LIKE_VECTORS = re.compile("emb|vec|feat|latent", re.I)


def table_from_frame(frame: pd.DataFrame, options: ReadOptions | None = None) -> Table:
    """A DataFrame as a Table."""
    return build_table(frame_columns(frame), len(frame), options or ReadOptions())


def frame_columns(frame: pd.DataFrame) -> list[tuple[str, Any]]:
    """A DataFrame's columns, after its index unless that only counts the rows."""
    counts = isinstance(frame.index, pd.RangeIndex)
    index = [] if counts else [(str(frame.index.name or ROW_NAME), frame.index.to_flat_index().astype(str))]
    return [*index, *((str(name), values) for name, values in frame.items())]


def build_table(
    named: Iterable[tuple[str, Any]],
    n_rows: int,
    options: ReadOptions,
    plain_points: bool = True,
    declared: Mapping[str, Declared] | None = None,
) -> Table:
    """A Table of these columns. A column of vectors, if there is one, becomes its matrix.

    `declared` has what the file says of its columns beyond their types.
    """
    entries = _arrow_columns(named)
    widths = {name: width for name, values in entries.items() if (width := vector_width(values))}
    if options.plain:  # Maps and checkpoints of version 1 were made from the columns beside other vectors.
        widths = {
            n: width for n, width in widths.items() if n == options.use or is_plainly_listed(entries[n])
        }
    plain = {name: values for name, values in entries.items() if name not in widths}
    columns = _read_columns(plain, options.decimal, plain_points)
    columns |= {
        name: replace(columns[name], declared=what)
        for name, what in (declared or {}).items()
        if name in columns
    }
    if sum(column.numbers is not None and not column.declared for column in columns.values()) > 1:
        columns |= {
            name: Column(entries[name], declared="lists")
            for name, width in widths.items()
            if width <= _SHORT_LIST and name != options.use and not _NAMED_LIKE_VECTORS.search(name)
        }
    vectors = [name for name in widths if name not in columns]
    if options.use is not None and options.use not in vectors:
        raise ValueError(
            f"{option('use', options.use)}: no such column of vectors (found: {listed(vectors) or 'none'}). "
            f"To choose plain columns, give {option('columns')}."
        )
    if options.use is None and len(vectors) > 1:
        raise ValueError(
            f"There are several columns of vectors: {listed(vectors)}. Choose one with {option('use')}."
        )
    key = options.use or next(iter(vectors), None)
    matrix = None if key is None else read_vectors(key, entries[key])
    return Table(n_rows, {name: columns[name] for name in entries if name in columns}, matrix)


def side_columns(named: Iterable[tuple[str, Any]], origin: str) -> dict[str, Column]:
    """Columns that describe the rows of a matrix."""
    columns = _read_columns(_arrow_columns(named), None, plain_points=True)
    return {name: replace(column, origin=origin) for name, column in columns.items()}


def as_text(entries: pa.Array) -> pa.Array:
    """Entries of any type as text."""
    try:
        return entries.cast(pa.large_string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.array(
            [None if entry is None else str(entry) for entry in entries.to_pylist()], pa.large_string()
        )


def _arrow_columns(named: Iterable[tuple[str, Any]]) -> dict[str, pa.Array]:
    pairs = list(named)
    names = unique_names(name for name, _ in pairs)
    return {name: to_arrow(values) for name, (_, values) in zip(names, pairs, strict=True)}


def to_arrow(values: Any) -> pa.Array:
    if isinstance(values, np.ndarray):
        values = values.astype(np.float32 if values.dtype == np.float16 else values.dtype.newbyteorder("="))
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        try:
            values = pa.array(values, from_pandas=True)
        except pa.ArrowException:  # Objects of several types.
            values = pa.array([None if pd.isna(value) is True else str(value) for value in values])
    if values.type in (pa.string(), pa.string_view(), pa.binary()):
        values = as_text(values)
    return values


def _read_columns(
    entries: Mapping[str, pa.Array], decimal: str | None, plain_points: bool
) -> dict[str, Column]:
    texts = {name: values for name, values in entries.items() if pa.types.is_large_string(values.type)}
    parsed = parse_columns(texts, decimal, plain_points)
    return {name: parsed.get(name) or _typed_column(values) for name, values in entries.items()}


def _typed_column(entries: pa.Array) -> Column:
    kind = entries.type
    if pa.types.is_temporal(kind):
        return Column(entries, declared="dates")
    if pa.types.is_dictionary(kind):
        return Column(entries, declared="categories")
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        precision = pa.float32() if kind in (pa.float16(), pa.float32()) else pa.float64()
        return Column(entries, entries.cast(precision, safe=False).to_numpy(zero_copy_only=False))
    if pa.types.is_null(kind):
        return Column(entries, np.full(len(entries), np.nan))
    if pa.types.is_boolean(kind):
        return Column(entries, entries.cast(pa.float32()).to_numpy(zero_copy_only=False), declared="booleans")
    return Column(entries)
