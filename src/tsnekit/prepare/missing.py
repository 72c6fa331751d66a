"""Missing entries: the words and codes that stand for them, and where they are."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsnekit.io.table import Column, counted, listed
from tsnekit.runtime.wording import option, row

_BLOCK_VALUES = 1 << 22


def codes_in(na: Sequence[str]) -> list[float]:
    """Those of the user's spellings of "missing" that are numbers."""
    codes = []
    for text in na:
        with suppress(ValueError):
            codes.append(float(text.replace(",", ".").replace("−", "-")))
    return codes


def without_na(column: Column, na: Sequence[str]) -> Column:
    """The column with the entries that `na` spells counted as missing."""
    if not na or column.numbers is None:
        return column
    numbers = np.where(
        np.isin(column.numbers, np.array(codes_in(na), column.numbers.dtype)), np.nan, column.numbers
    )
    rows = column.word_rows
    if len(rows):
        spellings = pa.array([text.strip().lower() for text in na])
        rows = rows[~np.asarray(pc.is_in(pc.utf8_lower(column.entries.take(rows)), spellings))]
    return replace(column, numbers=numbers, word_rows=rows)


def has_many_words(column: Column) -> bool:
    return len(column.word_rows) > max(1, len(column.entries) / 20)


def _first_word(column: Column) -> str:
    return repr(column.entries[column.word_rows[0]].as_py()[:40])


def describe_words(name: str, column: Column) -> str:
    rows = column.word_rows
    others = f" and words in {counted(len(rows) - 1, 'more row')}" * (len(rows) > 1)
    return f"Column {name!r} is numeric but has {_first_word(column)} in {row(rows[0])}{others}"


def feature_numbers(name: str, column: Column) -> np.ndarray:
    """The numbers of a feature. A rare word counts as missing; a garbled number is refused."""
    if column.numbers is None:
        example = f" ({row(column.word_rows[0])} has {_first_word(column)})" if len(column.word_rows) else ""
        raise ValueError(f"Column {name!r} holds no numbers{example}, so it cannot be a feature.")
    if column.doubt:
        raise ValueError(column.doubt)
    if len(rows := column.word_rows):
        garbled = rows[np.asarray(pc.match_substring_regex(column.entries.take(rows), r"\pN|(?i)^.?inf|∞"))]
        if len(garbled) or has_many_words(column):
            problem = describe_words(name, replace(column, word_rows=garbled) if len(garbled) else column)
            raise ValueError(
                f"{problem}. Mend it, count it as missing with {option('na')}, or use {option('exclude')}."
            )
        warnings.warn(f"{describe_words(name, column)}: counted as missing.", stacklevel=2)
    return column.numbers


def refuse_missing_codes(names: Sequence[str], numbers: np.ndarray, keep: Sequence[str]) -> None:
    """Stops at a value such as -200 that recurs far outside the other values of several columns."""
    columns = {name: c for name, c in zip(names, numbers.T, strict=False) if not np.isnan(c).all()}
    far: dict[float, list[str]] = defaultdict(list)
    for name, values in columns.items():
        for extreme in {np.nanmin(values), np.nanmax(values)} - {0, *codes_in(keep)}:
            if np.count_nonzero(values == extreme) > 1 and _remoteness(values, extreme) > 1:
                far[float(extreme)].append(name)
    for code, holding in far.items():
        holders = [values for values in columns.values() if (values == code).any()]
        # 255 is far from the rest in a few dim pixels, but ordinary in most.
        ordinary = sum(_remoteness(values, code) < 0.05 for values in holders)
        if len(holding) > ordinary and (len(holding) > 1 or re.fullmatch(r"-99+", f"{code:.0f}")):
            times = sum(np.count_nonzero(values == code) for values in holders)
            text = f"{code:.10g}"
            raise ValueError(
                f"{text} looks like a code for a missing value: it stands {times:,} times, far "
                f"outside the rest of {listed(holding)}. Give {option('na', [text])} if it is one, "
                f"or {option('keep_values', [text])} if not."
            )


def _remoteness(values: np.ndarray, value: float) -> float:
    """How far `value` lies outside the other values, in units of their range."""
    rest = values[np.isfinite(values) & (values != value)]
    if len(np.unique(rest[:: len(rest) // 1000 + 1])) < 4:
        return 0.5  # Too few values to have a range: neither far nor ordinary.
    low, high = rest.min(), rest.max()
    return max(low - value, value - high) / (high - low)


def row_blocks(values: Any) -> Iterator[slice]:
    step = max(1, _BLOCK_VALUES // max(1, values.shape[1]))
    return (slice(start, start + step) for start in range(0, values.shape[0], step))


@dataclass(frozen=True)
class Gaps:
    """The number of missing entries in each row and in each column."""

    by_row: np.ndarray
    by_column: np.ndarray

    @classmethod
    def of(cls, values: Any, names: Sequence[str]) -> "Gaps":
        """Refuses infinities."""
        by_row, by_column = np.zeros(values.shape[0], np.int32), np.zeros(values.shape[1], np.int64)
        if not isinstance(values, np.ndarray):
            if not np.isfinite(values.data).all():
                place = np.searchsorted(values.indptr, np.argmin(np.isfinite(values.data)), "right") - 1
                raise ValueError(f"The sparse matrix has a missing or infinite value in {row(int(place))}.")
        elif values.dtype.kind == "f":
            for rows in row_blocks(values):
                if np.isfinite(block := values[rows]).all():
                    continue
                if len(infinite := np.argwhere(np.isinf(block))):
                    place, column = infinite[0]
                    raise ValueError(
                        f"Column {names[column]!r} is infinite in {row(rows.start + place)}. Mend it, "
                        f"or count it as missing with {option('na', [str(block[place, column])])}."
                    )
                by_row[rows] = np.isnan(block).sum(axis=1)
                by_column += np.isnan(block).sum(axis=0)
        return cls(by_row, by_column)

    @property
    def has_values(self) -> np.ndarray:
        return self.by_row < len(self.by_column)

    @property
    def mostly_missing(self) -> np.ndarray:
        """For each column, whether over half of the rows that have any value lack it."""
        n_empty = np.count_nonzero(~self.has_values)
        return self.by_column - n_empty > (len(self.by_row) - n_empty) / 2


def column_medians(values: np.ndarray, has_gaps: np.ndarray) -> np.ndarray:
    """Exact where a column has gaps to fill. The rest serve only later files, and come from a sample."""
    medians = np.median(values[:: values.size // (_BLOCK_VALUES // 4) + 1].astype(np.float64), axis=0)
    for column in np.flatnonzero(has_gaps):
        medians[column] = np.nanmedian(values[:, column])
    return medians
