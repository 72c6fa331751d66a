"""Reads entries of text as numbers, however their decimals, thousands and signs are written."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsnekit.io.table import Column
from tsnekit.runtime import parallel
from tsnekit.runtime.wording import option, row

BLANK, MISSING, NUMBER, WORD = range(4)

_MISSING_SPELLINGS = pa.array(
    [
        *("", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "none", "missing", "\\n"),
        *("-", "--", "–", "—", ".", "?", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
    ]
)
_OTHER_MARK = {".": ",", ",": "."}
_SPELLING = {
    mark: rf"^[+-]?((\d+|[1-9]\d{{0,2}}([{other} ']\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"
    for mark, other in _OTHER_MARK.items()
}
_SAMPLE = 200


def entry_kinds(entries: list[str]) -> np.ndarray:
    """BLANK, MISSING, NUMBER or WORD for each entry, with either decimal mark."""
    text = pc.utf8_trim_whitespace(pa.array(entries, pa.string()))
    plain = _without_ornaments(text)
    number = _matches(plain, _SPELLING["."]) | _matches(plain, _SPELLING[","])
    return np.select([_matches(text, "^$"), _is_missing(text), number], [BLANK, MISSING, NUMBER], WORD)


def parse_columns(
    texts: Mapping[str, pa.Array], decimal: str | None, plain_points: bool
) -> dict[str, Column]:
    """Each column of text with its numbers.

    A column shows its own decimal mark unless all its entries are like 1.234, and then it follows the other
    columns, or else is in doubt. `plain_points` says that in this kind of file a point is usually a decimal.
    """
    texts = {name: _trimmed(text) for name, text in texts.items()}
    whole = {name: _cast(text, pa.int64()) for name, text in texts.items()}
    marks = {name: decimal or _decimal_mark(text) for name, text in texts.items() if whole[name] is None}
    shown = "".join({mark for mark in marks.values() if mark})
    # The marks that stay in doubt, by those that the other columns show.
    doubtful = {"": "," if plain_points else ".,", ".": "", ",": "." if plain_points else ""}.get(shown, ".,")

    def column(name: str) -> Column:
        text = texts[name]
        if (numbers := whole[name]) is not None:
            return Column(text, numbers)
        if mark := marks[name]:
            return Column(text, *_parse(text, mark))
        mark = shown[:1] or "."
        # Beside 955, a 1.360 looks like thousands whatever the other columns say.
        suspect = doubtful + mark * _matches(text, r"^\d{3}$").any().item()
        return Column(text, *_parse(text, mark), doubt=_doubt(name, text, suspect))

    return dict(zip(texts, parallel.each(column, list(texts)), strict=True))


def _trimmed(text: pa.Array) -> pa.Array:
    """Trimming copies every entry, so first look whether any byte could belong to a space."""
    chunks = getattr(text, "chunks", [text])
    # As signed bytes, all of non-ASCII lies below the space too.
    lowest = (np.frombuffer(chunk.buffers()[2] or b"", np.int8).min(initial=127) for chunk in chunks)
    return pc.utf8_trim_whitespace(text) if any(byte <= ord(" ") for byte in lowest) else text


def _doubt(name: str, text: pa.Array, marks: str) -> str:
    if not marks or not len(rows := np.flatnonzero(_matches(text, rf"^[^\pL]*\d[{marks}]\d{{3}}\D*$"))):
        return ""
    return (
        f"Column {name!r} has {text[rows[0]].as_py()!r} in {row(rows[0])}, where the mark may set off "
        f"decimals or thousands. Give the decimal mark: {option('decimal', ',')} or {option('decimal', '.')}"
    )


def uses_decimal_commas(column: Column) -> bool:
    return column.numbers is not None and _decimal_mark(column.entries[:_SAMPLE]) == ","


def _decimal_mark(text: pa.Array) -> str | None:
    """The mark under which more entries are numbers."""
    # Arrow compiles a pattern at each call, which is slow for thousands of columns. A glance mostly does.
    glance = set(text[:50].to_pylist()) - {None}
    points, commas = (sum(map(bool, map(re.compile(_SPELLING[mark]).match, glance))) for mark in ".,")
    if points == commas:
        marked = _without_ornaments(text.filter(pc.match_substring_regex(text, "^[^A-Za-z]*[.,]")))
        points, commas = (_matches(marked, _SPELLING[mark]).sum() for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def _parse(text: pa.Array, mark: str) -> tuple[np.ndarray | None, np.ndarray]:
    no_words = np.empty(0, np.intp)
    # Swapping the marks makes the cast fail on a point among decimal commas, as it should.
    pointed = text if mark == "." else pc.replace_substring(pc.replace_substring(text, ".", "'"), ",", ".")
    if (numbers := _cast(pointed, pa.float64())) is not None:
        return numbers, no_words
    missing = _is_missing(text)
    if (numbers := _cast(pc.if_else(missing, None, pointed), pa.float64())) is not None:
        return numbers, no_words
    plain = _without_ornaments(text)
    is_number = _matches(plain, _SPELLING[mark])
    word_rows = np.flatnonzero(~is_number & ~missing)
    if not is_number.any():
        return None, word_rows
    digits = pc.replace_substring_regex(pc.if_else(is_number, plain, None), rf"[{_OTHER_MARK[mark]} ']", "")
    return _cast(pc.replace_substring(digits, mark, "."), pa.float64()), word_rows


def _cast(text: pa.Array, kind: pa.DataType) -> np.ndarray | None:
    try:
        text[:_SAMPLE].cast(kind)  # A cast that fails still visits every entry, slowly.
        return text.cast(kind).to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
    except pa.ArrowInvalid:
        return None


def _without_ornaments(text: pa.Array) -> pa.Array:
    """Drops currency and per cent signs, and spells full-width digits and negative numbers plainly."""
    plain = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
    plain = pc.replace_substring_regex(plain, r" ?[\p{Sc}%] ?", "")
    return pc.replace_substring_regex(plain, r"^(?:\(([\d., ]+)\)|([\d., ]+)-)$", r"-\1\2")


def _is_missing(text: pa.Array) -> np.ndarray:
    return np.asarray(pc.is_in(pc.utf8_lower(text.fill_null("")), _MISSING_SPELLINGS))


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))
