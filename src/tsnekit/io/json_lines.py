"""JSON Lines, with a record or a vector on each line, and JSON that is one list of them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tsnekit.io.columns import build_table, to_arrow
from tsnekit.io.streams import read_text
from tsnekit.io.table import ReadOptions, Source, Table


def read_json_lines(source: Source, options: ReadOptions) -> Table:
    text = read_text(source, options.encoding).strip()
    if not text:
        raise ValueError("The file is empty.")
    # Arrow fails where there are no records, a field's type changes, or a line must be named in an error.
    with suppress(pa.ArrowInvalid):
        blocks = pyarrow.json.ReadOptions(block_size=1 << 24)  # A block must hold the longest line.
        data = pyarrow.json.read_json(pa.BufferReader(text.encode()), blocks)
        data.validate(full=True)  # Arrow loses a null that opens the first list.
        if data.num_rows > 1:
            return build_table(_fields(zip(data.column_names, data.columns, strict=True)), len(data), options)
    frame = pd.json_normalize([r if isinstance(r, dict) else {"vector": r} for r in _records(text)])
    return build_table(
        _fields((str(name), to_arrow(values)) for name, values in frame.items()), len(frame), options
    )


def _fields(named: Iterable[tuple[str, pa.Array]]) -> Iterator[tuple[str, pa.Array]]:
    """Nested records as columns, also where a service wraps each in a list of its own."""
    for name, entries in named:
        kind = entries.type
        if pa.types.is_struct(kind):
            yield from _fields(
                zip((f"{name}.{field.name}" for field in kind), entries.flatten(), strict=True)
            )
        elif pa.types.is_list(kind) and pa.types.is_struct(kind.value_type) and _has_one_each(entries):
            yield from _fields([(name, pc.list_element(entries, 0))])
        else:
            yield name, entries


def _has_one_each(lists: pa.Array) -> bool:
    return bool(pc.all(pc.equal(pc.list_value_length(lists), 1)).as_py())


def _records(text: str) -> list[Any]:
    decoder, records, place = json.JSONDecoder(), [], 0
    try:
        while place < len(text):
            record, place = decoder.raw_decode(text, place)
            records.append(record)
            while text[place : place + 1].isspace():
                place += 1
    except json.JSONDecodeError as error:
        raise ValueError(f"Line {error.lineno} is not JSON: {error.msg}.") from None
    if len(records) == 1 and isinstance(records[0], dict):  # A service's answer has its records under a key.
        lists = [v for v in records[0].values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        records = lists if len(lists) == 1 else records
    return records[0] if len(records) == 1 and isinstance(records[0], list) else records
