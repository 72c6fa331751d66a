"""Builds a Table from named columns of any type, whichever format they came from."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tsnekit.io.numbers import parse_columns
from tsnekit.io.table import ROW_NAME, Column, ReadOptions, Table, listed, unique_names
from tsnekit.io.vectors import read_vectors, vector_width

_SHORT_LIST = 4  # An interval, a place, a colour or a box is seldom an embedding.
_NAMED_LIKE_VECTORS = re.compile("emb|vec|feat|latent", re.I)


def table_from_frame(frame: pd.DataFrame, options: ReadOptions | None = None) -> Table:
    """A DataFrame as a Table."""
    return build_table(frame_cells(frame), len(frame), options or ReadOptions())


def frame_cells(frame: pd.DataFrame) -> list[tuple[str, Any]]:
    """A DataFrame's columns, after its index unless that only counts the rows."""
    counts = isinstance(frame.index, pd.RangeIndex)
    index = [] if counts else [(str(frame.index.name or ROW_NAME), frame.index.to_flat_index().astype(str))]
    return [*index, *((str(name), values) for name, values in frame.items())]


def build_table(
    named: Iterable[tuple[str, Any]],
    n_rows: int,
    options: ReadOptions,
    plain_points: bool = True,
    roles: Mapping[str, str] | None = None,
) -> Table:
    """A Table of these columns. A column of vectors, if there is one, becomes its matrix.

    `roles` names the columns that the file itself declares to be no measurements.
    """
    cells = _arrow_columns(named)
    widths = {name: width for name, values in cells.items() if (width := vector_width(values))}
    plain = {name: values for name, values in cells.items() if name not in widths}
    columns = _read_columns(plain, options.decimal, plain_points)
    columns |= {
        name: replace(columns[name], role=role) for name, role in (roles or {}).items() if name in columns
    }
    if sum(column.numbers is not None and not column.role for column in columns.values()) > 1:
        columns |= {
            name: Column(cells[name], role="short lists")
            for name, width in widths.items()
            if width <= _SHORT_LIST and name != options.use and not _NAMED_LIKE_VECTORS.search(name)
        }
    vectors = [name for name in widths if name not in columns]
    if options.use is not None and options.use not in vectors:
        raise ValueError(
            f"--use {options.use}: no such column of vectors (found: {listed(vectors) or 'none'}). "
            "To choose plain columns, give --columns."
        )
    if options.use is None and len(vectors) > 1:
        raise ValueError(f"There are several columns of vectors: {listed(vectors)}. Choose one with --use.")
    key = options.use or next(iter(vectors), None)
    matrix = None if key is None else read_vectors(key, cells[key])
    return Table(n_rows, {name: columns[name] for name in cells if name in columns}, matrix)


def side_columns(named: Iterable[tuple[str, Any]], role: str) -> dict[str, Column]:
    """Columns that describe the rows of a matrix."""
    columns = _read_columns(_arrow_columns(named), None, plain_points=True)
    return {name: replace(column, role=role) for name, column in columns.items()}


def as_text(cells: pa.Array) -> pa.Array:
    """Cells of any type as text."""
    try:
        return cells.cast(pa.large_string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.array(
            [None if cell is None else str(cell) for cell in cells.to_pylist()], pa.large_string()
        )


def _arrow_columns(named: Iterable[tuple[str, Any]]) -> dict[str, pa.Array]:
    pairs = list(named)
    names = unique_names(name for name, _ in pairs)
    return {name: _to_arrow(values) for name, (_, values) in zip(names, pairs, strict=True)}


def _to_arrow(values: Any) -> pa.Array:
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
    cells: Mapping[str, pa.Array], decimal: str | None, plain_points: bool
) -> dict[str, Column]:
    texts = {name: values for name, values in cells.items() if pa.types.is_large_string(values.type)}
    parsed = parse_columns(texts, decimal, plain_points)
    return {name: parsed.get(name) or _typed_column(values) for name, values in cells.items()}


def _typed_column(cells: pa.Array) -> Column:
    kind = cells.type
    if pa.types.is_temporal(kind):
        return Column(cells, role="dates")
    if pa.types.is_dictionary(kind):
        return Column(cells, role="labels")
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        precision = pa.float32() if kind in (pa.float16(), pa.float32()) else pa.float64()
        return Column(cells, cells.cast(precision, safe=False).to_numpy(zero_copy_only=False))
    if pa.types.is_null(kind):
        return Column(cells, np.full(len(cells), np.nan))
    if pa.types.is_boolean(kind):
        return Column(cells, cells.cast(pa.float32()).to_numpy(zero_copy_only=False), role="labels")
    return Column(cells)
