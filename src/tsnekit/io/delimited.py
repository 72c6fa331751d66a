"""CSV, TSV and their kin."""

import csv
import gzip
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from tsnekit.io.grid import HEAD_COLUMNS, HEAD_ROWS, find_layout, grid_table, is_filled, usual_width
from tsnekit.io.numbers import NUMBER, cell_kinds
from tsnekit.io.table import ReadOptions, Source, Table, counted
from tsnekit.io.vectors import vector_length
from tsnekit.runtime.memory import require

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces", ",": "commas"}
"""Commas come last and so lose ties, because they also stand inside numbers."""

_BYTES_PER_CHARACTER = 6  # The text, its cells, their numbers and the features, all held at once.

Row = tuple[int, list[str]]
"""The line on which a row starts, counted from 1, and its cells."""


def read_delimited(source: Source, options: ReadOptions) -> Table:
    text = read_text(source, options.encoding)
    declared = re.match(r'"?sep=(.)"?.*', text, re.I)
    if declared:
        text = text[declared.end() :]
    sep = options.sep or (declared[1] if declared else _find_separator(text))
    text = _without_comma_padding(text, sep)
    head = _head(text, sep)
    if not head:
        raise ValueError("The file is empty.")
    rows = [cells for _, cells in head]
    if usual_width(rows) == 1:
        _refuse_wrapped(*head[len(head) // 2])
    layout = find_layout(rows, options.header)
    if layout.names and layout.names[0] == "#" and len(layout.names) > usual_width(rows):
        layout = replace(layout, names=layout.names[1:])  # The header that numpy.savetxt writes.
    cells: list[pa.Array] = []
    if layout.first_row < len(head):
        first_line = head[layout.first_row][0]
        width = max(usual_width(rows[layout.first_row :]), len(layout.names or ()))
        body = text[sum(map(len, islice(_lines(text), first_line - 1))) :]
        if not (cells := _parse_regular(body, sep, width)):
            cells, footnotes = _parse_irregular(body, sep, width, first_line)
            if footnotes:
                note = f"Skipped {counted(footnotes, 'line')} of text below the table."
                layout = replace(layout, notes=(*layout.notes, note))
    if sep not in ",\t":
        layout = replace(
            layout, notes=(f"Fields are separated by {SEPARATORS.get(sep, sep)}.", *layout.notes)
        )
    # Semicolons are mostly used where 1.234 means more than a thousand.
    return grid_table(layout, cells, options, plain_points=sep != ";")


def read_text(source: Source, encoding: str) -> str:
    """The file's text, unzipped, with every line ending in "\\n"."""
    advice = "Save the table as Parquet or .npy, which need less."
    if isinstance(source, Path):
        require(source.stat().st_size * _BYTES_PER_CHARACTER, "Reading this file", advice)
    data = source.read_bytes() if isinstance(source, Path) else source.read()
    if data.startswith(b"\x1f\x8b"):
        unzipped = io.BytesIO()
        with gzip.open(io.BytesIO(data)) as file:
            while unzipped.write(file.read(1 << 26)):
                require(unzipped.tell() * (_BYTES_PER_CHARACTER - 1), "Unzipping this file", advice)
        data = unzipped.getvalue()
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except UnicodeError:
        raise ValueError(
            f"The file is not {encoding.removesuffix('-sig')} text. Name its encoding, such as --encoding "
            "cp1252 (Excel on Windows) or --encoding utf-16 (Excel's Unicode text)."
        ) from None


def split_rows(text: str, sep: str, first_line: int = 1, **dialect: bool | int) -> Iterator[Row]:
    csv.field_size_limit(2**31 - 1)  # A cell may hold a document.
    reader = csv.reader(_lines(text), delimiter=sep, skipinitialspace=True, **dialect)  # type: ignore[arg-type]
    line = first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error:
        raise ValueError(
            f"Line {line} has a quotation mark that is not closed where its field ends."
        ) from None


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def _head(text: str, sep: str, n_rows: int = HEAD_ROWS) -> list[Row]:
    return list(islice((row for row in split_rows(text, sep) if is_filled(row[1])), n_rows))


def _find_separator(text: str) -> str:
    """The separator that uncovers the most numbers in rows of equal length."""
    sample = "".join(islice(_lines(text[: 1 << 22]), 2 * HEAD_ROWS))

    def score(sep: str) -> tuple[int, bool]:
        rows = [cells for _, cells in _head(sample, sep)] if sep in sample else []
        if not rows or (width := usual_width(rows)) == 1:
            return (0, True) if sep == "," else (-1, False)
        cells = [cell for row in rows if len(row) == width for cell in row[:HEAD_COLUMNS]]
        numbers = (cell_kinds(cells) == NUMBER).sum() + sum(map(vector_length, cells))
        return numbers * max(width, HEAD_COLUMNS), sep != " "

    return max(SEPARATORS, key=score)


def _without_comma_padding(text: str, sep: str) -> str:
    """Undoes a round trip through a spreadsheet that split the lines at commas and padded them with more."""
    if sep == ",":
        return text
    lines = [line.rstrip("\n") for line in islice(_lines(text), HEAD_ROWS)]
    padded = len({line.count(",") for line in lines}) == 1 and any(line.endswith(",") for line in lines)
    return "\n".join(line.rstrip(",") for line in text.split("\n")) if padded else text


def _refuse_wrapped(line: int, cells: list[str]) -> None:
    if not vector_length(cells[0]) and cell_kinds(cells)[0] != NUMBER and re.search(r"[,;\t].*\d", cells[0]):
        raise ValueError(
            f"Line {line} reads as a single field: {cells[0][:40]!r}. Either whole lines are wrapped in "
            "quotes, as when a spreadsheet saves a file that it opened as one column, or --sep is wrong. "
            "Export the table again, or remove the outer quotes."
        )


def _parse_regular(body: str, sep: str, width: int) -> list[pa.Array]:
    """The columns by Arrow's fast parser, or none if some line needs a closer look."""
    quoted = '"' in body
    if not sep.isascii() or (quoted and f'{sep} "' in body[: 1 << 16]):
        return []
    names = [str(i) for i in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=min(max(1 << 23, width << 16), 1 << 30)),
            pyarrow.csv.ParseOptions(delimiter=sep, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return []
    # Arrow lets a stray quotation mark swallow the lines after it.
    n_lines = body.count("\n") + (not body.endswith("\n")) if quoted else table.num_rows
    return table.columns if table.num_rows == n_lines else []


def _parse_irregular(body: str, sep: str, width: int, first_line: int) -> tuple[list[pa.Array], int]:
    """The columns, and the number of footnotes below them. Refuses a line whose cells may be out of place."""
    try:
        rows = list(split_rows(body, sep, first_line, strict=True))
    except ValueError:
        if sep != "\t":
            raise
        rows = list(split_rows(body, sep, first_line, quoting=csv.QUOTE_NONE))
    rows = [(line, cells) for line, cells in rows if len(cells) == width or is_filled(cells)]
    footnotes = 0
    while width > 1 and len(rows) > 1 and len(last := rows[-1][1]) == 1 and not re.match(r"[-+.\d]", last[0]):
        if last[0].count(sep) >= width - 1:
            break
        rows.pop()
        footnotes += 1
    full = [cells[:width] for _, cells in rows if len(cells) >= width][:HEAD_ROWS]
    # Some programs leave out empty cells at the end of a line. That is safe only after the last number.
    needed = width
    while needed > 1 and NUMBER not in cell_kinds([cells[needed - 1] for cells in full]):
        needed -= 1
    for line, cells in rows:
        if len(cells) == 1 < width:
            _refuse_wrapped(line, cells)
        if len(cells) < needed or is_filled(cells[width:]):
            raise ValueError(
                f"Line {line} has {counted(len(cells), 'field')} where the table has {width}. Mend that "
                f"line, or give --sep if fields are not separated by {SEPARATORS.get(sep, sep)}."
            )
    columns = zip(*((cells + [""] * width)[:width] for _, cells in rows), strict=True)
    return [pa.array(column, pa.large_string()) for column in columns], footnotes
