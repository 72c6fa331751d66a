"""Signs, in a numeric column's name and values, that it is no measurement. `roles` weighs them.

Names come as `names.words` spells them, and values without their gaps.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsnekit.io.table import Column

_THING = (
    r"(sample|subject|patient|participant|respondent|row|record|case|serial|user|customer|order|item|obs)"
)
_IDENTIFIER = re.compile(
    r"(.* )?(id|uid|uuid|code|barcode|zip|zipcode|postcode|phone|sku|mrn|isbn|fips)( \d+)?|id .*"
    rf"|{_THING}( ?(id|no|nr|num|number|index|idx))?|(cell|event|spot) ?(index|idx)"
    r"|id(no|nr|num|code)|index|idx|no|nr|unnamed \d+"
)
# "movieid" is an identifier, and these are words.
_WORD_IN_ID = re.compile(
    r".*((?<!vide)(?<!phot)(?<!ge)(?<!rep)oid|acid|lipid|fluid|solid|liquid|humid|paid|valid|hybrid|rapid"
    r"|covid|plasmid|capsid|chromatid|spermatid|plastid|aphid|orchid|pyramid|turbid|morbid|rigid|timid|vivid"
    r"|afraid|medicaid|splendid|stupid|squid|[^b]laid|(chlor|brom|fluor|sulf|ox|pept|glycer|amm?)id"
    r"|\b(bid|mid|aid|kid|grid|arid|said|did|raid|lid|skid))"
)
_NUMBERING = re.compile(r"(.* )?(no|nr|num|number|key|account)")
_LABEL = re.compile(
    r"\b(cell|class|sub|true)?(label|class|cluster|target|group|category|type|batch|digit|species|outcome"
    r"|leiden|louvain)(s|es|no|nr|num)?\b|^y (true|pred|train|test)$"
)
_QUANTITY = re.compile(r"\b(n|num|number of|count|size|total|mean|per)\b")
_DATE = re.compile(r"(?!.*\b(diff|delta|days|since)\b).*\b(date|datetime|timestamp)\b")
_MOMENT = re.compile(r"(.* )?(at|time|ts|epoch|utc|created|updated)")
_BEGINNING = re.compile(
    r"birth|born|buil[dt]|\bblt|construct|founded|establish|manufactur|remod|renovat|vintage"
)
_EARLIER_MAP = re.compile(r"(x )?(t ?sne|umap) ?([0-3xyz])")
# A part of a date by its names, with its last value.
_DATE_PARTS = {
    "day|dom|mday|day ?of ?(the )?month": 31,
    "yday|doy|day ?of ?(the )?year": 366,
    "month|mnth|month ?of ?(the )?year": 12,
    "week ?day|wday|dow|day ?of ?(the )?week": 7,
}


def is_whole(values: np.ndarray) -> bool:
    return all((part == np.rint(part)).all() for part in (values[:100], values))


def counts_rows(values: np.ndarray) -> bool:
    """Whether these are 1, 2, 3 and so on from any start; in a long column, also shuffled."""
    if len(values) < 3 or np.ptp(values) != len(values) - 1 or not is_whole(values):
        return False
    return bool((np.diff(np.sort(values) if len(values) >= 20 else values) == 1).all())


def has_few_codes(values: np.ndarray) -> bool:
    return is_whole(values) and len(np.unique(values)) <= min(50, len(values) / 3)


def are_one_hot(columns: list[np.ndarray]) -> bool:
    """Whether these spell out one category, with a 1 in at most one of them for each row."""
    flags = all(np.isin(values, (0, 1)).all() for values in columns)
    return flags and sum(values.sum() for values in columns) <= max(map(len, columns))


def named_like_map(name: str) -> bool:
    return bool(_EARLIER_MAP.fullmatch(name))


def named_like_label(name: str) -> bool:
    return bool(_LABEL.search(name)) and not _QUANTITY.search(name)


def are_identifiers(name: str, values: np.ndarray) -> bool:
    ends_in_id = name.endswith("id") and not _WORD_IN_ID.fullmatch(name) and values.max() > 1
    return bool(_IDENTIFIER.fullmatch(name) or ends_in_id)


def has_leading_zeros(column: Column) -> bool:
    is_text = pa.types.is_large_string(column.entries.type)
    return is_text and bool(pc.any(pc.match_substring_regex(column.entries[:1000], r"^0\d+$")).as_py())


def are_serial_numbers(name: str, values: np.ndarray, is_first: bool) -> bool:
    if len(values) < 20 or len(np.unique(values)) < len(values):
        return False
    # Further right, and with wide gaps, rising numbers are a measurement by which the table was sorted.
    rising = (is_first or np.ptp(values) < 3 * len(values)) and (np.diff(values) > 0).all()
    return bool(_NUMBERING.fullmatch(name) or rising or values.min() >= 1e11)


def are_moments(name: str, values: np.ndarray) -> bool:
    """Dates by their name, a clock that only runs on, or seconds since 1970."""
    if _DATE.match(name) or (name == "time" and (np.diff(values) >= 0).all()):
        return True
    return bool(_MOMENT.fullmatch(name)) and _within(values, 5e8, 2.5e9)


def are_years(name: str, values: np.ndarray) -> bool:
    return bool({"year", "yr"} & {*name.split()}) and _within(values, 1500, 2200)


def tells_age(name: str) -> bool:
    """The year of a birth or a building describes the person or the house, and not the record."""
    return bool(_BEGINNING.search(name))


def are_packed_days(values: np.ndarray) -> bool:
    """Such as 20240131."""
    months, days = values // 100 % 100, values % 100
    return _within(values // 10_000, 1900, 2100) and _within(months, 1, 12) and _within(days, 1, 31)


def are_date_parts(name: str, values: np.ndarray) -> bool:
    """Days of the month or week, or months. Within a longer name, they must also fill the calendar."""
    for part, last in _DATE_PARTS.items():
        if re.fullmatch(part, name):
            return _within(values, 0 if last == 7 else 1, last)
        if re.search(rf"(?<!per )(?<!\ba )\b({part})\b", name) and _within(values, 1, last):
            is_even = 0.35 < values.mean() / (last + 1) < 0.65
            if is_even and values.min() == 1 and values.max() > 0.92 * last:
                return True
    return False


def number_with_unit(column: Column) -> str | None:
    """An example, if a column of text is really measurements such as "39.1 mm"."""
    entries = set(column.entries.take(column.word_rows[:200]).to_pylist())
    matching = sorted(entry for entry in entries if re.fullmatch(r"-?\d+([.,]\d+ ?| )[^\d]{1,8}", entry))
    return matching[0] if len(matching) > max(5, 0.9 * len(entries)) else None


def _within(values: np.ndarray, low: float, high: float) -> bool:
    return bool(low <= values.min() and values.max() <= high)
