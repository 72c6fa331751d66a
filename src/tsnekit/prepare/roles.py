"""Tells measurements from the other numeric columns: row numbers, identifiers, labels and dates."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsnekit.io.table import ROW_NAME, Column

# These match a name as `words` spells it.
_THING = (
    r"(sample|subject|patient|participant|respondent|row|record|case|serial|user|customer|order|item|obs)"
)
_IDENTIFIER = re.compile(
    rf"(.* )?(id|uid|uuid|code|barcode|zip|zipcode|postcode|phone|sku|mrn|isbn|fips)( \d+)?|id .*"
    r"|(?!.*(acid|lipid|fluid|solid|liquid|humid|paid|valid|thyroid|hybrid|rapid|\bbid|\bmid)$).*id"
    rf"|{_THING}( ?(id|no|nr|num|number|index|idx))?|index|idx|no|nr|unnamed \d+"
)
_NUMBERING = re.compile(r"(.* )?(no|nr|num|number|key|account)")
_LABEL = re.compile(
    r"\b(cell|class|sub|true)?(label|class|cluster|target|group|category|type|batch|digit|species|outcome"
    r"|leiden|louvain)(s|es|no|nr|num)?\b|^y (true|pred|train|test)$"
)
_QUANTITY = re.compile(r"\b(n|num|number of|count|size|total|mean|per)\b")
_DATE = re.compile(r"(?!.*\b(diff|delta|days|since)\b).*\b(date|datetime|timestamp)\b")
_MOMENT = re.compile(r"(.* )?(at|time|ts|epoch|utc|created|updated)")
_EARLIER_MAP = re.compile(r"(x )?(t ?sne|umap) ?([0-3xyz])")


def words(name: str) -> str:
    """A name in lower-case words: "cellID_2" gives "cell id 2"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def named_like_label(name: str) -> bool:
    return bool(_LABEL.search(words(name))) and not _QUANTITY.search(words(name))


def role_of(name: str, column: Column, values: np.ndarray, is_first: bool) -> str:
    """What a numeric column is, or "" for a measurement. `values` are its numbers without the gaps."""
    spelt = words(name)
    if name == ROW_NAME:
        return "row names"
    if _EARLIER_MAP.fullmatch(spelt):
        return "an earlier map"
    if _DATE.match(spelt) or (spelt == "time" and (np.diff(values) >= 0).all()):
        return "dates"
    if _MOMENT.fullmatch(spelt) and values.min() > 5e8 and values.max() < 2.5e9:  # seconds since 1970
        return "dates"
    if spelt == "id" or spelt.endswith(" id"):
        return "identifiers"
    if not is_whole(values):
        return ""
    if counts_rows(values):
        return "row numbers"
    if _IDENTIFIER.fullmatch(spelt) or _has_leading_zeros(column):
        return "identifiers"
    if named_like_label(name):
        return "labels"
    if _are_dates(spelt, values):
        return "dates"
    distinct = len(values) >= 20 and len(np.unique(values)) == len(values)
    # Further right, and with wide gaps, rising numbers are a measurement by which the table was sorted.
    rising = (is_first or np.ptp(values) < 3 * len(values)) and (np.diff(values) > 0).all()
    if distinct and (_NUMBERING.fullmatch(spelt) or rising or values.min() >= 1e11):
        return "identifiers"
    return ""


def is_whole(values: np.ndarray) -> bool:
    return all((part == np.rint(part)).all() for part in (values[:100], values))


def counts_rows(values: np.ndarray) -> bool:
    """Whether these are 1, 2, 3 and so on from any start; in a long column, also shuffled."""
    if len(values) < 3 or np.ptp(values) != len(values) - 1:
        return False
    return bool((np.diff(np.sort(values) if len(values) >= 20 else values) == 1).all())


def has_few_codes(values: np.ndarray) -> bool:
    return is_whole(values) and len(np.unique(values)) <= min(50, len(values) / 3)


def number_with_unit(column: Column) -> str | None:
    """An example, if a column of text is really measurements such as "39.1 mm"."""
    cells = set(column.entries.take(column.word_rows[:200]).to_pylist())
    matching = sorted(cell for cell in cells if re.fullmatch(r"-?\d+([.,]\d+ ?| )[^\d]{1,8}", cell))
    return matching[0] if len(matching) > max(5, 0.9 * len(cells)) else None


def _has_leading_zeros(column: Column) -> bool:
    is_text = pa.types.is_large_string(column.entries.type)
    return is_text and bool(pc.any(pc.match_substring_regex(column.entries[:1000], r"^0\d+$")).as_py())


def _are_dates(spelt: str, values: np.ndarray) -> bool:
    """Years, or days written as 20240131."""
    if "year" in spelt.split():
        return bool(((values >= 1500) & (values <= 2200)).all())
    return bool(((values // 10_000 >= 1900) & (values // 10_000 <= 2100)).all()) and bool(
        (np.isin(values // 100 % 100, range(1, 13)) & np.isin(values % 100, range(1, 32))).all()
    )
