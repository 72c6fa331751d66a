"""Finds the table among rows of text, below any title and above any totals. Serves CSV and Excel."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsnekit.io.columns import build_table
from tsnekit.io.numbers import BLANK, NUMBER, WORD, entry_kinds, uses_decimal_commas
from tsnekit.io.survey import find_survey
from tsnekit.io.table import ROW_NAME, ReadOptions, Table, counted, listed
from tsnekit.io.vectors import vector_length
from tsnekit.runtime.wording import option

HEAD_ROWS = 200
"""The outline is worked out from this many filled rows, and from at most `HEAD_COLUMNS` of their entries."""
HEAD_COLUMNS = 200

_SUMMARY_LABEL = re.compile(r"(grand |sub)?(totale?s?|sum|summe|suma|somme|gesamt|mean|average|avg)\b", re.I)
_STATISTIC = re.compile(r"(s\.?[de]\.?m?|std|st\.? ?dev|median|min(imum)?|max(imum)?|count|n)\W*$", re.I)


@dataclass(frozen=True)
class Outline:
    names: list[str] | None
    first_row: int
    notes: tuple[str, ...]
    survey_columns: tuple[int, ...] = ()
    """The places of the columns that a survey tool filled by itself."""


def is_filled(row: list[str]) -> bool:
    return any(entry.strip() for entry in row)


def usual_width(rows: list[list[str]]) -> int:
    """The commonest number of entries in the later rows, which are past any title."""
    return Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]


def find_outline(rows: list[list[str]], options: ReadOptions) -> Outline:
    """Where the names and the data stand among the first filled rows."""
    header = options.header
    if header is not False and not options.plain and (survey := find_survey(rows)):
        skipped = counted(survey.first_row - survey.names_at - 1, "further header row")
        note = f"A Qualtrics survey: skipped {skipped}. ({option('plain', True)} reads a plain table.)"
        return Outline(rows[survey.names_at], survey.first_row, (note,), survey.own_columns)
    kinds = _kinds(rows)
    body = kinds[len(rows) // 2 :]
    numeric = (body == NUMBER).sum(axis=0) > (body == WORD).sum(axis=0)
    if not numeric.any():
        return Outline(None, 0, ()) if header is False else Outline(rows[0], 1, ())
    numbers = (kinds[:, numeric] == NUMBER).sum(axis=1)
    words = (kinds[:, numeric] == WORD).sum(axis=1)
    filled = (kinds != BLANK).sum(axis=1)
    is_data = numbers > np.median(numbers[len(rows) // 2 :]) / 2
    # An instrument's settings, above a full row of names, may hold numbers too.
    for i in np.flatnonzero(words[: len(rows) // 2] == numeric.sum()):
        if len({rows[i][j] for j in np.flatnonzero(numeric)}) == words[i] > 2:
            is_data[:i] &= header is False
            break
    start = int(np.argmax(is_data))
    width = (body != BLANK).any(axis=0).sum()
    wordy = [i for i in range(start) if words[i] and filled[i] >= max(min(2, width), width / 2)]

    names_at = None
    if header is not False and wordy:
        names_at = max(wordy, key=lambda i: (_name_count(rows[i]), i))
    elif header or (header is None and _are_numbered_names(rows[start:], kinds[start:], numeric)):
        names_at = start
    if names_at is None:
        first_row = top = next((i for i in range(start) if filled[i] > 1 and not words[i]), start)
        notes = [f"No header: the first row is data. ({option('header', True)} reads it as names.)"]
    else:
        top, first_row = names_at, names_at + 1
        notes = [
            f"The first row holds numbers, but reads as names. ({option('header', False)} reads it as data.)"
        ]
        notes = notes if names_at == start else []
        while first_row < start and _are_units(rows[first_row], kinds[first_row], numeric):
            notes.append(f"Skipped a row of units below the header: {listed(filter(None, rows[first_row]))}")
            first_row += 1
    if top:
        notes.insert(0, f"Skipped {counted(top, 'line')} above the table.")
    return Outline(None if names_at is None else rows[names_at], first_row, tuple(notes))


def outlined_table(
    outline: Outline, entries: list[pa.Array], options: ReadOptions, plain_points: bool
) -> Table:
    """The Table of the data rows, given as one array of text for each column."""
    if not entries or not len(entries[0]):
        raise ValueError("The file has a header but no rows of data.")
    filled = [
        np.asarray(pc.binary_length(column)).astype(bool) & ~np.asarray(pc.utf8_is_space(column))
        for column in entries
    ]
    names = _column_names(outline.names, entries, [bool(mask.any()) for mask in filled])
    named = [(name, column) for name, column in zip(names, entries, strict=True) if name]
    table = build_table(named, len(entries[0]), options, plain_points)
    notes = list(outline.notes)
    if any(uses_decimal_commas(column) for column in list(table.columns.values())[:HEAD_COLUMNS]):
        notes.append("Numbers have decimal commas.")

    keep = np.logical_or.reduce(filled)
    rows = np.flatnonzero(keep)
    if len(rows) and not any(len(column.word_rows) for column in table.columns.values()):
        # With nothing but numbers in the table, a row is known by its position alone.
        keep[rows[0] : rows[-1]] = True
    if not keep.all():
        notes.append(f"Skipped {counted(np.sum(~keep), 'empty row')}.")
    if len(repeats := _header_repeats(outline.names, entries)):
        keep[repeats] = False
        notes.append(f"Skipped {counted(len(repeats), 'repeat')} of the header.")
    if footnotes := _count_footnotes(rows, filled):
        rows = rows[:-footnotes]
        keep[rows[-1] + 1 :] = False
        notes.append(f"Skipped {counted(footnotes, 'line')} of text below the table.")
    if summary := _summary_rows(table, rows):
        keep[rows[-len(summary) - 1] + 1 :] = False
        notes.append(f"Skipped the summary below the table: {listed(summary)}")
    if not keep.all():
        kept = [(name, column.filter(keep)) for name, column in named]
        table = build_table(kept, int(keep.sum()), options, plain_points)
    own = {names[i] for i in outline.survey_columns if i < len(names)}
    columns = {
        name: replace(column, origin="survey metadata") if name in own else column
        for name, column in table.columns.items()
    }
    return replace(table, columns=columns, has_header=outline.names is not None, notes=tuple(notes))


def _kinds(rows: list[list[str]]) -> np.ndarray:
    """The kind of each entry; a vector counts as a number."""
    width = min(max(map(len, rows)), HEAD_COLUMNS)
    entries = [entry for row in rows for entry in (row[:width] + [""] * width)[:width]]
    kinds = entry_kinds(entries)
    kinds[[i for i in np.flatnonzero(kinds == WORD) if vector_length(entries[i])]] = NUMBER
    return kinds.reshape(len(rows), width)


def _name_count(row: list[str]) -> int:
    """A header has more distinct names than the group names above it, or the units below."""
    return len({entry for entry in map(str.strip, row) if entry and entry[0] not in "[("})


def _are_units(row: list[str], kinds: np.ndarray, numeric: np.ndarray) -> bool:
    """Words where numbers should be. But a named row that says "failed" throughout is data."""
    words = {
        entry
        for entry, kind, wanted in zip(row, kinds, numeric, strict=False)
        if wanted and (kind == WORD or entry == "-")
    }
    named = (kinds[~numeric] == WORD).any()
    return NUMBER not in kinds[numeric] and len(words) > (1 if named else 0)


def _are_numbered_names(rows: list[list[str]], kinds: np.ndarray, numeric: np.ndarray) -> bool:
    """Whether the first row is a header such as 0, 1, 2, or years, or wavelengths."""

    def numbers_in(i: int) -> np.ndarray:
        entries = [re.sub(r"[^\d.,-]", "", rows[i][j]) for j in np.flatnonzero(kinds[i] == NUMBER)]
        return np.array([float(c.replace(",", ".")) for c in entries if re.fullmatch(r"-?\d+([.,]\d+)?", c)])

    def is_ordered(values: np.ndarray) -> bool:
        return len(values) > 1 and abs(np.sign(np.diff(values)).sum()) == len(values) - 1

    if (kinds[0][numeric] == WORD).any() and (kinds[0][numeric] == NUMBER).sum() < 2:
        return True
    first = numbers_in(0)
    if len(rows) < 2 or not is_ordered(first):
        return False
    others = [numbers_in(i) for i in range(1, min(len(rows), 20))]
    whole_above_fractions = (first % 1 == 0).all() and np.mean(np.concatenate([*others, [0]]) % 1 != 0) > 0.6
    even = len(first) > 2 and np.allclose(np.diff(first), first[1] - first[0])
    return bool(
        (kinds[0][numeric] == WORD).any()
        or (kinds[0, 0] == BLANK and (kinds[1:, 0] != BLANK).all())
        or (whole_above_fractions and (len(first) > 2 or first[0] == 0))
        or ((even or len(first) >= 8) and not any(map(is_ordered, others)))
    )


def _column_names(header: list[str] | None, entries: list[pa.Array], filled: list[bool]) -> list[str]:
    """A name for each column, or "" for one with neither name nor values."""
    if header is None:
        # Empty columns count too, or one that is empty in a later file would pass its name to the next.
        return [f"column{n}" if has_values else "" for n, has_values in enumerate(filled, 1)]
    names = [" ".join(name.split()) for name in header]
    names[0] = names[0].removeprefix("# ")
    if len(names) < len(entries) and any(filled[len(names) :]):
        if len(names) + 1 < len(entries) or pc.count_distinct(entries[0]).as_py() < len(entries[0]):
            raise ValueError(
                f"The header has {len(names)} names, but the rows have {len(entries)} fields. Give "
                f"{option('sep')} if the separator was mistaken; if it is also the decimal mark, save the "
                "file with another."
            )
        names.insert(0, "")  # R leaves no place in the header for its row names.
    names = (names + [""] * len(entries))[: len(entries)]
    first = filled.index(True) if any(filled) else 0
    return [
        name or ("" if not filled[i] else ROW_NAME if i == first else f"column{i + 1}")
        for i, name in enumerate(names)
    ]


def _header_repeats(names: list[str] | None, entries: list[pa.Array]) -> np.ndarray:
    """Where files were joined end to end. The first name is passed over: it may have a byte-order mark."""
    if names is None or WORD not in entry_kinds(names[1:HEAD_COLUMNS]):
        return np.empty(0, np.intp)
    rows = np.flatnonzero(pc.equal(entries[1], names[1])) if len(entries) > 1 else np.empty(0, np.intp)
    for name, column in zip(names[2:HEAD_COLUMNS], entries[2:], strict=False):
        if len(rows):
            rows = rows[np.asarray(pc.equal(column.take(rows), name))]
    return rows


def _count_footnotes(rows: np.ndarray, filled: list[np.ndarray]) -> int:
    """The filled `rows` at the end that follow an empty one and have only a first entry, as in a sheet."""
    others = np.flatnonzero(np.any([mask for mask in filled if mask.any()][1:], axis=0))
    return int(np.sum(rows > others[-1])) if len(others) and others[-1] + 1 not in rows else 0


def _summary_rows(table: Table, rows: np.ndarray) -> list[str]:
    """The labels of the last rows, if they are named like totals and do hold a column's sum or mean."""
    labels: list[str] = []
    first_columns = list(table.columns.values())[:3]
    for row in rows[:1:-1]:
        texts = (column.entries[row].as_py() for column in first_columns)
        if not (label := next((t for t in texts if _SUMMARY_LABEL.match(t) or _STATISTIC.match(t)), None)):
            break
        labels.insert(0, label)
    if any(map(_SUMMARY_LABEL.match, labels)):
        for column in table.columns.values():
            if column.numbers is None:
                continue
            above, below = np.split(column.numbers[rows], [-len(labels)])
            above = above[np.isfinite(above)]
            varies = (above != above[:1]).any()  # In a constant column, every row holds the mean.
            if varies and np.isclose(below[:, None], [above.sum(), above.mean()], rtol=1e-3).any():
                return labels
    return []
