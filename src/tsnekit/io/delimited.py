"""CSV, TSV and their kin."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from tsnekit.io.numbers import NUMBER, entry_kinds
from tsnekit.io.outline import HEAD_COLUMNS, HEAD_ROWS, find_outline, is_filled, outlined_table, usual_width
from tsnekit.io.streams import read_text
from tsnekit.io.table import ReadOptions, Source, Table, counted
from tsnekit.io.vectors import vector_length
from tsnekit.runtime.wording import option

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", " ": "spaces", ",": "commas"}
"""Commas come last and so lose ties, because they also stand inside numbers."""

# Headers that say where their table starts, and with which separator. featureCounts quotes a command above
# its own and lists exons between semicolons below it; GEO's series matrix has rows of facts above.
_KNOWN_HEADER = re.compile(r'^"?(?:geneid(?="?."?chr"?."?start\b)|id_ref)"?([\t,;| ])', re.I | re.M)

Row = tuple[int, list[str]]
"""The line on which a row starts, counted from 1, and its entries."""


def read_delimited(source: Source, options: ReadOptions) -> Table:
    text = read_text(source, options.encoding)
    declared = re.match(r'"?sep=(.)"?.*', text, re.I)
    if declared:
        text = text[declared.end() :]
    elif not options.plain and (declared := _KNOWN_HEADER.search(text, 0, 1 << 22)):
        # Empty lines stand in for those above, so that the others keep their numbers.
        text = "\n" * text.count("\n", 0, declared.start()) + text[declared.start() :]
    sep = options.sep or (declared[1] if declared else _find_separator(text))
    text = _without_comma_padding(text, sep)
    head = _head(text, sep)
    if not head:
        raise ValueError("The file is empty.")
    rows = [entries for _, entries in head]
    if usual_width(rows) == 1:
        _refuse_wrapped(*head[len(head) // 2])
    outline = find_outline(rows, options)
    if outline.names and outline.names[0] == "#" and len(outline.names) > usual_width(rows):
        outline = replace(outline, names=outline.names[1:])  # The header that numpy.savetxt writes.
    entries: list[pa.Array] = []
    if outline.first_row < len(head):
        first_line = head[outline.first_row][0]
        width = max(usual_width(rows[outline.first_row :]), len(outline.names or ()))
        body = text[sum(map(len, islice(_lines(text), first_line - 1))) :]
        if not (entries := _parse_regular(body, sep, width)):
            entries, footnotes = _parse_irregular(body, sep, width, first_line)
            if footnotes:
                note = f"Skipped {counted(footnotes, 'line')} of text below the table."
                outline = replace(outline, notes=(*outline.notes, note))
    if sep not in ",\t":
        outline = replace(
            outline, notes=(f"Fields are separated by {SEPARATORS.get(sep, sep)}.", *outline.notes)
        )
    # Semicolons are mostly used where 1.234 means more than a thousand.
    return outlined_table(outline, entries, options, plain_points=sep != ";")


def split_rows(text: str, sep: str, first_line: int = 1, **dialect: bool | int) -> Iterator[Row]:
    csv.field_size_limit(2**31 - 1)  # An entry may hold a document.
    reader = csv.reader(_lines(text), delimiter=sep, skipinitialspace=True, **dialect)  # type: ignore[arg-type]
    line = first_line
    try:
        for entries in reader:
            yield line, entries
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
        rows = [entries for _, entries in _head(sample, sep)] if sep in sample else []
        if not rows or (width := usual_width(rows)) == 1:
            return (0, True) if sep == "," else (-1, False)
        entries = [entry for row in rows if len(row) == width for entry in row[:HEAD_COLUMNS]]
        numbers = (entry_kinds(entries) == NUMBER).sum() + sum(map(vector_length, entries))
        return numbers * max(width, HEAD_COLUMNS), sep != " "

    return max(SEPARATORS, key=score)


def _without_comma_padding(text: str, sep: str) -> str:
    """Undoes a round trip through a spreadsheet that split the lines at commas and padded them with more."""
    if sep == ",":
        return text
    lines = [line.rstrip("\n") for line in islice(_lines(text), HEAD_ROWS)]
    padded = len({line.count(",") for line in lines}) == 1 and any(line.endswith(",") for line in lines)
    return "\n".join(line.rstrip(",") for line in text.split("\n")) if padded else text


def _refuse_wrapped(line: int, entries: list[str]) -> None:
    if (
        not vector_length(entries[0])
        and entry_kinds(entries)[0] != NUMBER
        and re.search(r"[,;\t].*\d", entries[0])
    ):
        raise ValueError(
            f"Line {line} reads as a single field: {entries[0][:40]!r}. Either whole lines are wrapped in "
            "quotes, as when a spreadsheet saves a file that it opened as one column, or "
            f"{option('sep')} is wrong. Export the table again, or remove the outer quotes."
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
    """The columns, and the number of footnotes below them. Refuses a line whose fields may be astray."""
    try:
        rows = list(split_rows(body, sep, first_line, strict=True))
    except ValueError:
        if sep != "\t":
            raise
        rows = list(split_rows(body, sep, first_line, quoting=csv.QUOTE_NONE))
    rows = [(line, entries) for line, entries in rows if len(entries) == width or is_filled(entries)]
    footnotes = 0
    while width > 1 and len(rows) > 1 and len(last := rows[-1][1]) == 1 and not re.match(r"[-+.\d]", last[0]):
        if last[0].count(sep) >= width - 1:
            break
        rows.pop()
        footnotes += 1
    full = [entries[:width] for _, entries in rows if len(entries) >= width][:HEAD_ROWS]
    # Some programs leave out empty entries at the end of a line. That is safe only after the last number.
    needed = width
    while needed > 1 and NUMBER not in entry_kinds([entries[needed - 1] for entries in full]):
        needed -= 1
    for line, entries in rows:
        if len(entries) == 1 < width:
            _refuse_wrapped(line, entries)
        if len(entries) < needed or is_filled(entries[width:]):
            raise ValueError(
                f"Line {line} has {counted(len(entries), 'field')} where the table has {width}. Mend that "
                f"line, or give {option('sep')} if fields are not separated by {SEPARATORS.get(sep, sep)}."
            )
    columns = zip(*((entries + [""] * width)[:width] for _, entries in rows), strict=True)
    return [pa.array(column, pa.large_string()) for column in columns], footnotes
