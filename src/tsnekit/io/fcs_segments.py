"""The bytes of an FCS file, versions 2.0 to 3.2: its data sets, their keywords and their events.

The standard is Spidlen et al., "Data File Standard for Flow Cytometry, Version FCS 3.2", Cytometry A (2021).
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import numpy as np

from tsnekit.runtime.memory import require

_HEADER_BYTES = 58
_FLOAT_BITS = {"F": 32, "D": 64}


@dataclass(frozen=True)
class DataSet:
    keywords: dict[str, str]
    """With the keys in upper case, and without empty values."""
    offset: int
    """Where the data set starts in the file. All its other offsets count from here."""
    header_span: tuple[int, int]
    """The first and last byte of the events, as the header has them; zeros in a file over 100 MB."""

    def number(self, key: str, default: float | None = None) -> float:
        try:
            return float(self.keywords[key])
        except (KeyError, ValueError):
            if default is None:
                raise ValueError(f"The keyword {key} is missing, or is no number.") from None
            return default

    @property
    def channels(self) -> range:
        count = int(self.number("$PAR"))
        if not 0 < count <= len(self.keywords):
            raise ValueError(f"$PAR is {count}, which is not the number of channels that the file describes.")
        return range(1, count + 1)

    def data_type(self, channel: int) -> str:
        return self.keywords.get(f"$P{channel}DATATYPE", self.keywords.get("$DATATYPE", "")).upper()


def data_sets(file: IO[bytes]) -> list[DataSet]:
    found = [_data_set(file, 0)]
    # A pointer that leads nowhere, as in files that were cut down to their first data set, ends the list.
    with suppress(ValueError):
        while (step := int(found[-1].number("$NEXTDATA", 0))) > 0:
            found.append(_data_set(file, found[-1].offset + step))
    return found


def read_events(file: IO[bytes], data_set: DataSet) -> list[np.ndarray]:
    """Each channel's numbers as they are stored: unsigned integers or floats."""
    if (mode := data_set.keywords.get("$MODE", "L").upper()) != "L":
        raise ValueError(f"The file holds histograms ($MODE is {mode}), and no single events.")
    if data_set.data_type(1) == "A":
        return _text_events(file, data_set)
    order = _byte_order(data_set)
    widths = [_bytes_per_value(data_set, channel) for channel in data_set.channels]
    events = np.frombuffer(_event_bytes(file, data_set, sum(widths)), np.uint8).reshape(-1, sum(widths))
    columns = []
    for channel, stored in zip(
        data_set.channels, np.split(events, np.cumsum(widths)[:-1], axis=1), strict=True
    ):
        width = stored.shape[1]
        if data_set.data_type(channel) != "I":
            columns.append(stored.view(f"{order}f{width}")[:, 0])
            continue
        if width not in (1, 2, 4, 8):
            stored = np.pad(stored, [(0, 0), (0, 8 - width) if order == "<" else (8 - width, 0)])
        # Bits above the range hold an instrument's own flags.
        top = int(data_set.number(f"$P{channel}R", 0))
        bits = min((top - 1).bit_length(), 8 * width) if top > 1 else 8 * width
        columns.append(stored.view(f"{order}u{stored.shape[1]}")[:, 0] & (1 << bits) - 1)
    return columns


def _data_set(file: IO[bytes], offset: int) -> DataSet:
    file.seek(offset)
    header = file.read(_HEADER_BYTES)
    fields = [header[start : start + 8].strip() or b"0" for start in range(10, 42, 8)]
    if (
        not header.startswith(b"FCS")
        or len(header) < _HEADER_BYTES
        or not re.fullmatch(rb"[-\d]+", b"".join(fields))
    ):
        raise ValueError("The file does not start with an FCS header.")
    text_start, text_end, data_start, data_end = map(int, fields)
    primary = _segment(file, offset + text_start, offset + text_end)
    data_set = DataSet(_keywords(primary), offset, (data_start, data_end))
    start, end = (int(data_set.number(key, 0)) for key in ("$BEGINSTEXT", "$ENDSTEXT"))
    # Some instruments keep XML or a zip where the standard has further keywords.
    if 0 < start < end and (more := _segment(file, offset + start, offset + end))[:1] == primary[:1]:
        return DataSet(_keywords(more) | data_set.keywords, offset, data_set.header_span)
    return data_set


def _segment(file: IO[bytes], first: int, last: int) -> bytes:
    size = file.seek(0, 2)
    file.seek(first)
    return file.read(max(0, min(last + 1, size) - first))


def _keywords(segment: bytes) -> dict[str, str]:
    """Inside a value a doubled delimiter stands for itself. Right after a key, it encloses an empty value."""
    if not segment:
        raise ValueError("The file is cut short: it ends before its keywords.")
    try:
        text = segment.decode()
    except UnicodeDecodeError:  # Only FCS 3.1 prescribed UTF-8.
        text = segment.decode("latin-1")
    mark = re.escape(text[0])
    pairs = re.findall(f"([^{mark}]++){mark}((?:[^{mark}]++|{mark}{mark})*+){mark}?", text[1:])
    cleaned = ((key.strip().upper(), value.replace(text[0] * 2, text[0]).strip()) for key, value in pairs)
    return {key: value for key, value in cleaned if value}


def _byte_order(data_set: DataSet) -> str:
    stated = data_set.keywords.get("$BYTEORD", "")
    places = re.findall(r"\d", stated)
    if not places or places not in (sorted(places), sorted(places, reverse=True)):
        raise ValueError(f"$BYTEORD is {stated!r}, which is neither 1,2,3,4 nor 4,3,2,1.")
    return "<" if places == sorted(places) else ">"


def _bytes_per_value(data_set: DataSet, channel: int) -> int:
    kind = data_set.data_type(channel)
    bits = int(data_set.number(f"$P{channel}B", _FLOAT_BITS.get(kind)))
    if bits != _FLOAT_BITS.get(kind) and (kind != "I" or bits not in range(8, 65, 8)):
        raise ValueError(f"Channel {channel} has {bits} bits of type {kind!r}, which cannot be read.")
    return bits // 8


def _spans(data_set: DataSet) -> list[tuple[int, int]]:
    """Where the events start and how many bytes they have, by the header and by the keywords."""
    stated = (int(data_set.number("$BEGINDATA", 0)), int(data_set.number("$ENDDATA", 0)))
    spans = [(first, last + 1 - first) for first, last in (data_set.header_span, stated) if 0 < first <= last]
    if not spans or data_set.number("$TOT", 1) == 0:
        raise ValueError("The file holds no events.")
    return [(data_set.offset + first, length) for first, length in spans]


def _event_bytes(file: IO[bytes], data_set: DataSet, width: int) -> bytes:
    """$TOT decides how many events there are: many instruments pad the segment, or end it one byte off."""
    spans = _spans(data_set)
    count = int(data_set.number("$TOT", spans[0][1] // width))
    needed = count * width
    start, length = min(spans, key=lambda span: abs(span[1] - needed))
    present = min(length + 1, file.seek(0, 2) - start)
    if not 0 < needed <= present:
        raise ValueError(
            f"The file is cut short: $TOT has {count:,} events, and it holds {max(0, present) // width:,}."
        )
    require(needed + 4 * count * len(data_set.channels), "Reading this file", "Export fewer events.")
    file.seek(start)
    return file.read(needed)


def _text_events(file: IO[bytes], data_set: DataSet) -> list[np.ndarray]:
    """Whole numbers in ASCII, either delimited or in fields of $PnB characters."""
    if data_set.keywords.get("$P1B") == "*":
        start, length = _spans(data_set)[0]
        numbers = re.findall(rb"[^\s,]+", _segment(file, start, start + length - 1))
        return list(np.array(numbers).astype(np.uint64).reshape(-1, len(data_set.channels)).T)
    fields = np.dtype([(str(n), f"S{int(data_set.number(f'$P{n}B'))}") for n in data_set.channels])
    events = np.frombuffer(_event_bytes(file, data_set, fields.itemsize), fields)
    return [events[str(n)].astype(np.uint64) for n in data_set.channels]
