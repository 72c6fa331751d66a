"""A second file that describes the rows, as in the Embedding Projector's pairs."""

from dataclasses import replace

import numpy as np

from tsnekit.io.columns import side_columns
from tsnekit.io.delimited import split_rows
from tsnekit.io.streams import line_ending, name_of, read_text
from tsnekit.io.table import ROW_NAME, Source, StoredMatrix, Table, unique_names


def with_metadata(table: Table, source: Source, encoding: str) -> Table:
    """The table with the metadata's columns. Bare rows of numbers become vectors."""
    if ".csv" in name_of(source).lower():
        text = read_text(source, encoding)
        sep = max(",;\t", key=text.partition("\n")[0].count)
        rows = [entries for _, entries in split_rows(text, sep, strict=True)]
    else:  # The Projector knows no quoting: a quotation mark is a token like any other.
        lines = read_text(source, encoding, newline="").split(line_ending(source, encoding))
        rows = [line.split("\t") if line else [] for line in (line.removesuffix("\r") for line in lines)]
        rows = rows if rows[-1] else rows[:-1]
    while len(rows) > table.n_rows and not rows[-1]:
        rows.pop()
    width = max([1, *map(len, rows)])
    rows = [entries + [""] * (width - len(entries)) for entries in rows]
    # The Projector's rule: several columns have a header, and a single column has none.
    if len(rows) == table.n_rows + 1:
        names = [name.strip() or ROW_NAME for name in rows.pop(0)]
    elif len(rows) == table.n_rows and width == 1:
        names = ["label"]
    else:
        raise ValueError(
            f"The metadata has {len(rows):,} lines for {table.n_rows:,} rows. It needs one line for each "
            "row, below a header if it has several columns."
        )
    numbers = [c.numbers for c in table.columns.values() if c.numbers is not None and not len(c.word_rows)]
    if not table.has_header and numbers and len(numbers) == len(table.columns):
        table = replace(
            table, columns={}, matrix=StoredMatrix("the file", np.column_stack(numbers), kind="vectors")
        )
    names = unique_names([*table.columns, *names])[len(table.columns) :]
    added = side_columns(zip(names, map(list, zip(*rows, strict=True)), strict=True), "metadata")
    return replace(table, columns={**table.columns, **added})
