"""JSON Lines, with a record or a vector on each line, and JSON that is one list of them."""

import json
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.json

from tsnekit.io.columns import build_table
from tsnekit.io.streams import read_text
from tsnekit.io.table import ReadOptions, Source, Table


def read_json_lines(source: Source, options: ReadOptions) -> Table:
    text = read_text(source, options.encoding).strip()
    if not text:
        raise ValueError("The file is empty.")
    try:
        # A block must hold the longest line.
        blocks = pyarrow.json.ReadOptions(block_size=1 << 24)
        data = pyarrow.json.read_json(pa.BufferReader(text.encode()), blocks)
        data.validate(full=True)  # Arrow loses a null that opens the first list.
    except pa.ArrowInvalid:  # Not records, or a field whose type changes, or a line to be named in an error.
        frame = pd.json_normalize([r if isinstance(r, dict) else {"vector": r} for r in _records(text)])
        return build_table(((str(name), values) for name, values in frame.items()), len(frame), options)
    while any(pa.types.is_struct(kind) for kind in data.schema.types):
        data = data.flatten()
    return build_table(zip(data.column_names, data.columns, strict=True), data.num_rows, options)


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
    return records[0] if len(records) == 1 and isinstance(records[0], list) else records
