"""Tables as CSV and TSV that are safe to open in a spreadsheet."""

from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tsnekit.io.columns import as_text

_FORMULA = r"^\s*([=@]|[+-].*[\pL\pN])"
_SIGNED_NUMBER = r"^\s*[+-](\p{Sc}?[\d.,' ]+([eE][+-]?\d+)? ?[%\p{Sc}]?|(?i:inf))$"


def write_delimited(table: pa.Table, file: IO[bytes], sep: str = ",") -> None:
    names = [_defused(pa.array([name])) for name in table.column_names]
    is_number = (pa.types.is_floating, pa.types.is_integer)
    body = [
        entries if any(f(entries.type) for f in is_number) else _defused(as_text(entries))
        for entries in table.columns
    ]
    for columns in (names, body):
        # Arrow quotes either all text or none, so use quotes only if some entry needs them.
        texts = (entries for entries in columns if not any(f(entries.type) for f in is_number))
        quoted = any(pc.any(pc.match_substring_regex(entries, f'["\r\n{sep}]')).as_py() for entries in texts)
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=sep, quoting_style="needed" if quoted else "none"
        )
        pyarrow.csv.write_csv(pa.table(columns, table.column_names), file, options)


def _defused(text: pa.Array) -> pa.Array:
    """An apostrophe goes before each entry that a spreadsheet would run as a formula."""
    runs = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER)
    )
    return pc.if_else(runs, pc.utf8_replace_slice(text, 0, 0, "'"), text)
