"""Columns that hold a whole vector in each entry: lists in Parquet, or text such as "[0.1, -0.3]"."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsnekit.io.table import StoredMatrix
from tsnekit.runtime.wording import row

_VECTOR = re.compile(r"(?:array\(|tensor\()?[\[({]+\s*[-+.\d][-+.\deEnaN]*[,\s][-+.\deEnaN,\s]+[\])}]")
_NUMBER_TYPES = (pa.types.is_floating, pa.types.is_integer)


def vector_length(entry: str) -> int:
    """How many numbers an entry of text lists in brackets; 0 for any other text."""
    match = _VECTOR.match(entry.strip())
    return len(match[0].replace(",", " ").strip("[](){} ").split()) if match else 0


def vector_width(entries: pa.Array) -> int:
    """The length that most of the first entries share, if they are lists of numbers; else 0."""
    if _is_list(entries):
        if not any(is_type(entries.type.value_type) for is_type in _NUMBER_TYPES):
            return 0
        lengths = pc.list_value_length(entries.drop_null()[:20]).to_pylist()
    elif pa.types.is_large_string(entries.type):
        filled = entries.filter(pc.greater(pc.binary_length(entries), 4))
        lengths = [vector_length(entry) for entry in filled[:20].to_pylist()]
    else:
        return 0
    return next((n for n in set(lengths) if n > 1 and lengths.count(n) > 0.7 * len(lengths)), 0)


def read_vectors(name: str, entries: pa.Array) -> StoredMatrix:
    """The column as a matrix, with a row of NaN for each empty entry."""
    lists = entries if _is_list(entries) else _split(name, entries)
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
    filled = lengths > 0
    width = int(np.bincount(lengths[filled]).argmax())
    if len(odd := np.flatnonzero(filled & (lengths != width))):
        raise ValueError(
            f"Column {name!r} has a vector of {lengths[odd[0]]} numbers in {row(odd[0])}, "
            f"where the others have {width}."
        )
    values = pc.list_flatten(lists).to_numpy(zero_copy_only=False).reshape(-1, width)
    if not filled.all():
        with_gaps = np.full((len(filled), width), np.nan, np.result_type(values, np.float32))
        with_gaps[filled] = values
        values = with_gaps
    return StoredMatrix(name, values, kind="vectors")


def _split(name: str, text: pa.Array) -> pa.Array:
    if pc.any(pc.match_substring(text, "...")).as_py():
        raise ValueError(
            f"The vectors in column {name!r} were cut short with '...' when the file was written, so most of "
            "their numbers are lost. Save them again as lists, or in Parquet."
        )
    inside = pc.struct_field(pc.extract_regex(text, r"^[^\[({]*[\[({]+\s*(?P<numbers>[^\])}]+)"), 0)
    spaced = pc.ascii_trim_whitespace(pc.replace_substring(inside, ",", " "))
    try:
        return pc.ascii_split_whitespace(spaced).cast(pa.large_list(pa.float64()))
    except pa.ArrowInvalid as error:
        raise ValueError(f"A vector in column {name!r} holds something other than numbers. {error}") from None


def _is_list(entries: pa.Array) -> bool:
    return isinstance(entries.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
