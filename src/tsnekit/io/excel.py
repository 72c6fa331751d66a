"""Excel and OpenDocument workbooks."""

import datetime
from dataclasses import replace
from typing import Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tsnekit.io.outline import HEAD_ROWS, find_outline, is_filled, outlined_table
from tsnekit.io.streams import open_binary
from tsnekit.io.table import ReadOptions, Source, Table, listed
from tsnekit.io.xlsx_gaps import without_gaps
from tsnekit.runtime.wording import option


def read_excel(source: Source, options: ReadOptions) -> Table:
    with open_binary(without_gaps(source)) as file, CalamineWorkbook.from_object(file) as book:
        name, values = _choose_sheet(book, options.sheet)
        others = [other for other in book.sheet_names if other != name]
    rows = [[_as_shown(value) for value in row] for row in values]
    filled = [i for i, row in enumerate(rows) if is_filled(row)]
    if not filled:
        raise ValueError(f"Sheet {name!r} is empty.")
    outline = find_outline([rows[i] for i in filled[:HEAD_ROWS]], options)
    if others and options.sheet is None:
        note = f"Reading sheet {name!r}. ({option('sheet')} chooses another: {listed(others)}.)"
        outline = replace(outline, notes=(note, *outline.notes))
    body = rows[filled[outline.first_row] : filled[-1] + 1] if outline.first_row < len(filled) else []
    entries = [pa.array(column, pa.large_string()) for column in zip(*body, strict=True)]
    return outlined_table(outline, entries, options, plain_points=True)


def _choose_sheet(book: CalamineWorkbook, wanted: str | None) -> tuple[str, list[list[Any]]]:
    """The sheet with that name or number, or else the first visible one with several rows of numbers."""
    names = book.sheet_names
    if wanted is not None:
        known = {str(i + 1): name for i, name in enumerate(names)} | {name.casefold(): name for name in names}
        if (name := known.get(wanted.casefold())) is None:
            raise ValueError(
                f"{option('sheet', wanted)}: no such sheet. The workbook has: {listed(names, 20)}"
            )
        return name, _values(book, name)
    for sheet in book.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
            rows = _values(book, sheet.name)
            if sum(sum(type(value) in (int, float) for value in row) > 1 for row in rows[:HEAD_ROWS]) > 2:
                return sheet.name, rows
    return names[0], _values(book, names[0])


def _values(book: CalamineWorkbook, sheet: str) -> list[list[Any]]:
    return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python()


def _as_shown(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)
