"""The text format of GloVe, word2vec and fastText: on each line a word, then its numbers.

It knows no quoting. A word may be any text, even with spaces, so the numbers are counted from the right.
"""

import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa

from tsnekit.io.number_lines import PIECE, parse_lines
from tsnekit.io.numbers import WORD, entry_kinds
from tsnekit.io.streams import line_ending, open_text
from tsnekit.io.table import Column, ReadOptions, Source, StoredMatrix, Table
from tsnekit.runtime.memory import require
from tsnekit.runtime.wording import option

_HEAD_LINES = 200
_FEWEST_DIMENSIONS = 10  # Without word2vec's first line, a narrower table is more likely measurements.
_SIZES = re.compile(r"\s*(\d+)\s+(\d+)\s*")
_FRACTION = re.compile(r"-?\d+\.\d{3,}(e[-+]?\d+)?", re.I)


def holds_word_vectors(source: Source, options: ReadOptions) -> bool:
    if options.sep not in (None, " ", "\t") or options.decimal == ",":
        return False
    with open_text(source, options.encoding, line_ending(source, options.encoding)) as file:
        stated, lines = _head(file)
    if len(lines) < 2 or (width := _usual_width(lines)) < 2:
        return False
    try:
        words, values = _parse(lines, width, 1)
    except ValueError:
        return False
    if stated:
        return stated[1] == width
    return not options.header and _are_words(words) and _are_embeddings(values)


def read_word_vectors(source: Source, options: ReadOptions) -> Table:
    ending = line_ending(source, options.encoding)
    with open_text(source, options.encoding, ending) as file:
        stated, head = _head(file)
    if not head or not (width := stated[1] if stated else _usual_width(head)):
        raise ValueError("The file holds no words with numbers after them.")
    words: list[str] = []
    pieces: list[np.ndarray] = []
    advice = "Keep only the first lines, which have the commonest words."
    require(8 * width * (stated[0] if stated else 0), "Reading these vectors", advice)
    with open_text(source, options.encoding, ending) as file:
        line = 1
        while lines := file.readlines(PIECE):
            if stated and line == 1:
                lines[next(i for i, text in enumerate(lines) if text.strip())] = ""
            new, values = _parse(lines, width, line)
            words += new
            pieces.append(values)
            line += len(lines)
            require(4 * width * len(words), "Reading these vectors", advice)
    notes = [f"Word vectors. ({option('plain', True)} reads a table.)"] * (not stated)
    if stated and stated[0] != len(words):
        notes.append(f"The first line announces {stated[0]:,} words, and the file has {len(words):,}.")
    return _table(pa.array(words, pa.large_string()), np.concatenate(pieces), notes)


def as_word_vectors(table: Table) -> Table | None:
    """The same format after a trip through a spreadsheet, which gave it another separator."""
    if table.has_header or table.matrix or len(table.columns) <= _FEWEST_DIMENSIONS:
        return None
    first, *others = table.columns.values()
    if any(column.numbers is None or len(column.word_rows) or column.doubt for column in others):
        return None
    if not _are_words(first.entries[:_HEAD_LINES].to_pylist()):
        return None
    values = np.column_stack([np.asarray(column.numbers, np.float32) for column in others])
    if not _are_embeddings(values[:_HEAD_LINES]):
        return None
    note = f"Word vectors. ({option('plain', True)} reads a table.)"
    return replace(_table(first.entries, values, []), notes=(*table.notes, note))


def _table(words: pa.Array, values: np.ndarray, notes: list[str]) -> Table:
    # Here "1990" and "null" are words like any other.
    column = Column(words, word_rows=np.arange(len(words)))
    matrix = StoredMatrix("the file", values, kind="vectors")
    return Table(len(words), {"word": column}, matrix, notes=tuple(notes))


def _head(file: IO[str]) -> tuple[tuple[int, int] | None, list[str]]:
    """The numbers of words and dimensions, if the first line has them, and the lines after it."""
    lines = [line for line in islice(file, _HEAD_LINES) if line.strip()]
    sizes = _SIZES.fullmatch(lines[0]) if lines else None
    return ((int(sizes[1]), int(sizes[2])), lines[1:]) if sizes else (None, lines)


def _spaced(line: str) -> str:
    return line.rstrip(" \t\r\n").replace("\t", " ")


def _usual_width(lines: list[str]) -> int:
    return Counter(_spaced(line).count(" ") for line in lines).most_common(1)[0][0]


def _parse(lines: list[str], width: int, first_line: int) -> tuple[list[str], np.ndarray]:
    words, numbers, places = [], [], []
    for place, line in enumerate(map(_spaced, lines), first_line):
        if not line:
            continue
        *parts, rest = line.split(" ", max(0, line.count(" ") - width + 1))
        if not parts or (len(parts) > 1 and _FRACTION.fullmatch(parts[-1])):
            raise ValueError(f"Line {place} has {line.count(' ')} numbers, where the others have {width}.")
        words.append(" ".join(parts))
        numbers.append(rest)
        places.append(place)
    if (values := parse_lines(numbers, " ", width) if numbers else np.empty((0, width), np.float32)) is None:
        odd = next(
            at for at, rest in zip(places, numbers, strict=True) if parse_lines([rest], " ", width) is None
        )
        raise ValueError(f"Line {odd} has something other than {width} numbers after its word.")
    return words, values


def _are_words(words: list[str]) -> bool:
    return bool((entry_kinds(words) == WORD).mean() > 0.5) and len(set(words)) > 0.9 * len(words)


def _are_embeddings(values: np.ndarray) -> bool:
    """Learnt dimensions have both signs and spread alike, unlike measurements or principal components."""
    if values.shape[1] < _FEWEST_DIMENSIONS or not np.isfinite(values).all():
        return False
    narrow, wide = np.percentile(values.std(axis=0), [10, 90])
    return bool(0.25 < (values < 0).mean() < 0.75 and wide < 3 * narrow and (values % 1 != 0).mean() > 0.9)
