"""Closes vast empty stretches of .xlsx sheets before they are read.

The reader allocates the whole rectangle that a sheet's entries span, so one stray space in the last row
costs a gigabyte, and one in the far corner ends the process.
"""

import io
import re
import zipfile
from functools import partial
from itertools import accumulate, pairwise
from string import ascii_uppercase

from tsnekit.io.streams import open_binary
from tsnekit.io.table import Source

_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_ENTRY = re.compile(rb'(<(?:\w+:)?c [^>]*?\br="|<(?:\w+:)?c r=")([A-Z]+)(\d+)"')
_ROW = re.compile(rb'(<(?:\w+:)?row (?:[^>]*? )?r=")(\d+)"')
_WIDEST_GAP = 100  # Any wider gap means no more than this one.
_HARMLESS_AREA = 1_000_000


def without_gaps(source: Source) -> Source:
    """The workbook itself, unless a sheet spans far more than it holds."""
    with open_binary(source) as file:
        if not zipfile.is_zipfile(file):
            return source
        with zipfile.ZipFile(file) as book:
            hollow = [member for member in book.infolist() if _is_hollow(book, member)]
            if not hollow:
                return source
            with zipfile.ZipFile(closed := io.BytesIO(), "w") as copy:
                for member in book.infolist():
                    data = book.read(member)
                    copy.writestr(member.filename, _closed(data) if member in hollow else data)
    closed.seek(0)
    return closed


def _is_hollow(book: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
        return False
    with book.open(member) as sheet:
        corner = _DIMENSION.search(sheet.read(1 << 14))
    # An entry takes more than one byte of XML, so such a sheet is mostly empty.
    return bool(corner and _number(corner[1]) * int(corner[2]) > max(_HARMLESS_AREA, member.file_size))


def _closed(sheet: bytes) -> bytes:
    entries = _ENTRY.findall(sheet)
    rows = _renumbered({int(row) for *_, row in entries + _ROW.findall(sheet)})
    columns = _renumbered({_number(letters) for letters in {letters for _, letters, _ in entries}})
    sheet = _ROW.sub(lambda found: b'%s%d"' % (found[1], rows[int(found[2])]), sheet)
    sheet = _DIMENSION.sub(lambda found: found[0].partition(b'"')[0] + b'"A1"', sheet)
    return _ENTRY.sub(partial(_moved, rows, columns), sheet)


def _moved(rows: dict[int, int], columns: dict[int, int], found: re.Match[bytes]) -> bytes:
    number, letters = columns[_number(found[2])], ""
    while number:
        number, place = divmod(number - 1, 26)
        letters = ascii_uppercase[place] + letters
    return b'%s%s%d"' % (found[1], letters.encode(), rows[int(found[3])])


def _renumbered(used: set[int]) -> dict[int, int]:
    steps = (min(after - before, _WIDEST_GAP) for before, after in pairwise([0, *sorted(used)]))
    return dict(zip(sorted(used), accumulate(steps), strict=True))


def _number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
