"""Columns with a vector in each entry: lists, tensors, Spark's vectors, or text like "[0.1, -3]"."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsnekit.io.table import StoredMatrix
from tsnekit.runtime.wording import row

_VECTOR = re.compile(r"(?:array\(|tensor\()?[\[({]+\s*[-+.\d][-+.\deEnaN]*[,\s][-+.\deEnaN,\s]+[\])}]")
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
_DENSE = 1  # Spark's "type" of a vector. A sparse one has 0.


def vector_length(entry: str) -> int:
    """How many numbers an entry of text lists in brackets; 0 for any other text."""
    match = _VECTOR.match(entry.strip().replace('"', "").replace("'", ""))
    return len(match[0].replace(",", " ").strip("[](){} ").split()) if match else 0


def vector_width(entries: pa.Array) -> int:
    """The length that most of the first entries share, if they are lists of numbers; else 0."""
    if _holds_texts(entries.type):  # Not a slice, whose cast would visit all the other entries too.
        entries = _unquoted(entries.take(np.flatnonzero(entries.is_valid())[:20]))
    if _is_from_spark(entries):
        head = entries.drop_null()[:20].to_pylist()
        lengths = [len(vector["values"]) if vector["type"] == _DENSE else vector["size"] for vector in head]
    elif _holds_numbers(entries.type):
        first = np.flatnonzero(entries.is_valid())[:20]
        lengths = _as_lists(entries[: first[-1] + 1 if len(first) else 0])[0][first].tolist()
    elif pa.types.is_large_string(entries.type):
        filled = entries.filter(pc.greater(pc.binary_length(entries), 4))
        lengths = [vector_length(entry) for entry in filled[:20].to_pylist()]
    else:
        return 0
    return next((n for n in set(lengths) if n > 1 and lengths.count(n) > 0.7 * len(lengths)), 0)


def is_plainly_listed(entries: pa.Array) -> bool:
    """Whether a column of vectors has flat lists of numbers, or their text without quotation marks."""
    if pa.types.is_large_string(kind := entries.type):
        return not pc.any(pc.match_substring_regex(entries[:20], r"""^\W*["']""")).as_py()
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type))


def read_vectors(name: str, entries: pa.Array) -> StoredMatrix:
    """The column as a matrix, with a row of NaN for each empty entry."""
    if _is_from_spark(entries):
        if pc.any(pc.not_equal(pc.struct_field(entries, "type"), _DENSE)).as_py():
            return StoredMatrix(name, _sparse_from_spark(name, entries), kind="vectors")
        entries = pc.struct_field(entries, "values")
    if _holds_texts(entries.type) and not _holds_numbers((entries := _unquoted(entries)).type):
        raise ValueError(f"A vector in column {name!r} holds something other than numbers.")
    lengths, numbers = _as_lists(entries if _holds_numbers(entries.type) else _split(name, entries))
    filled = lengths > 0
    width = _common_width(name, lengths, filled)
    values = numbers.to_numpy(zero_copy_only=False).reshape(-1, width)
    if not filled.all():
        with_gaps = np.full((len(filled), width), np.nan, np.result_type(values, np.float32))
        with_gaps[filled] = values
        values = with_gaps
    return StoredMatrix(name, values, kind="vectors")


def _common_width(name: str, lengths: np.ndarray, among: np.ndarray) -> int:
    width = int(np.quantile(lengths[among], 0.5, method="lower"))
    if len(odd := np.flatnonzero(among & (lengths != width))):
        raise ValueError(
            f"Column {name!r} has a vector of {lengths[odd[0]]} numbers in {row(odd[0])}, "
            f"where the others have {width}."
        )
    return width


def _split(name: str, text: pa.Array) -> pa.Array:
    if pc.any(pc.match_substring(text, "...")).as_py():
        raise ValueError(
            f"The vectors in column {name!r} were cut short with '...' when the file was written, so most of "
            "their numbers are lost. Save them again as lists, or in Parquet."
        )
    inside = pc.struct_field(pc.extract_regex(text, r"^[^\[({]*[\[({]+\s*(?P<numbers>[^\])}]+)"), 0)
    for mark in ",\"'":
        inside = pc.replace_substring(inside, mark, " ")
    spaced = pc.ascii_trim_whitespace(inside)
    try:
        return pc.ascii_split_whitespace(spaced).cast(pa.large_list(pa.float64()))
    except pa.ArrowInvalid as error:
        raise ValueError(f"A vector in column {name!r} holds something other than numbers. {error}") from None


def _holds_texts(kind: pa.DataType) -> bool:
    return isinstance(kind, _LISTS) and kind.value_type in (pa.string(), pa.large_string())


def _unquoted(entries: pa.Array) -> pa.Array:
    """Lists of text as lists of numbers, if that is all that they spell."""
    try:
        return entries.cast(pa.large_list(pa.float64()))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return entries


def _holds_numbers(kind: pa.DataType) -> bool:
    """Whether this is a type of lists of numbers, at any depth and under any extension type."""
    kind = getattr(kind, "storage_type", kind)
    if not isinstance(kind, _LISTS):
        return False
    inner = kind.value_type
    return pa.types.is_floating(inner) or pa.types.is_integer(inner) or _holds_numbers(inner)


def _as_lists(entries: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """How many numbers each entry has, and all of them in a row. A tensor is flattened."""
    if hasattr(entries.type, "storage_type"):
        chunks = [chunk.storage for chunk in getattr(entries, "chunks", [entries])]
        entries = pa.chunked_array(chunks, entries.type.storage_type)
    lengths, items = np.asarray(pc.list_value_length(entries).fill_null(0)), pc.list_flatten(entries)
    if not _holds_numbers(items.type):
        return lengths, items
    inner, numbers = _as_lists(items)
    return np.diff(np.r_[0, np.cumsum(inner)][np.r_[0, np.cumsum(lengths)]]), numbers


def _is_from_spark(entries: pa.Array) -> bool:
    names = [field.name for field in entries.type] if pa.types.is_struct(entries.type) else []
    return names == ["type", "size", "indices", "values"]


def _sparse_from_spark(name: str, entries: pa.Array) -> Any:
    """Spark stores each vector in whichever way is shorter, so a column may mix both."""
    import scipy.sparse

    lengths, numbers = _as_lists(pc.struct_field(entries, "values"))
    is_dense = np.asarray(pc.struct_field(entries, "type").fill_null(_DENSE)) == _DENSE
    sizes = np.where(is_dense, lengths, np.asarray(pc.struct_field(entries, "size").fill_null(0)))
    width = _common_width(name, sizes, np.ones(len(sizes), bool))
    starts = np.r_[0, np.cumsum(lengths)]
    places = np.arange(len(numbers)) - np.repeat(starts[:-1], lengths)
    places[np.repeat(~is_dense, lengths)] = _as_lists(pc.struct_field(entries, "indices"))[1]
    values = scipy.sparse.csr_array((np.asarray(numbers), places, starts), (len(sizes), width))
    values.check_format()
    return values
