"""A column as its distinct values and a code per row, which is how it is coloured and stored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tsnekit.io.numbers import parse_columns


@dataclass(frozen=True)
class CodedColumn:
    codes: np.ndarray  # into `levels`; -1 where the entry is missing
    levels: pd.Index
    declared: bool = False  # the user made it categorical, and chose the order
    numbers: np.ndarray | None = None  # for each level, if the reader of its file has told them

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]


def one_per_row(values: Any, n_rows: int, name: str) -> pd.Series:
    """Return any sequence as a Series, after checking that it has a value for each row of the map."""
    if not isinstance(values, pd.Series | pd.Categorical | pd.Index | list | tuple):
        array = np.asarray(values)
        if array.ndim == 0 or array.size != len(array):
            raise ValueError(f"{name} must hold one value for each row of Y, but its shape is {array.shape}.")
        label = getattr(values, "name", None)
        values = pd.Series(array.ravel().astype(array.dtype.newbyteorder("=")), name=label or None)
    if len(values) != n_rows:
        raise ValueError(f"{name} has {len(values):,} values, but Y has {n_rows:,} rows.")
    return pd.Series(values)


def column_of(values: pd.Series, numbers: np.ndarray | None = None) -> CodedColumn:
    """Keep every value as it is. Empty text counts as missing. `numbers` are those that its rows spell."""
    declared = isinstance(values.dtype, pd.CategoricalDtype)
    if values.dtype == object and pd.api.types.infer_dtype(values) != "string":
        values = values.map(_hashable, na_action="ignore")
    elif values.dtype == np.float16:  # pandas has no index of this type
        values = values.astype(np.float32)
    codes, found = pd.factorize(values, sort=declared)
    levels = pd.Index(np.asarray(found)) if declared else found
    if (
        pd.api.types.is_string_dtype(levels.dtype)
        and (is_empty := np.asarray(levels == "", dtype=bool)).any()
    ):
        empty = is_empty.argmax()
        codes, levels = np.where(codes == empty, -1, codes - (codes > empty)), levels.delete(empty)
    if numbers is None:
        return CodedColumn(codes, levels, declared)
    by_level = np.empty(len(levels) + 1)
    by_level[codes] = numbers
    return CodedColumn(codes, levels, declared, by_level[:-1])


def _hashable(entry: Any) -> Any:
    if isinstance(entry, bytes):
        return entry.decode(errors="replace")
    return entry if pd.api.types.is_scalar(entry) else str(entry)


def coarse_column(values: np.ndarray, steps: int) -> CodedColumn:
    """Replace numbers by the rounded means of at most `2 * steps` bins.

    Half the edges are quantiles, which resolve the bulk, and half are evenly spaced, which resolve the tails.
    """
    known = np.isfinite(values)
    numbers = values[known]
    codes = np.full(len(values), -1, dtype=np.int16)
    if not len(numbers):
        return CodedColumn(codes, pd.Index([], dtype=float))
    sample = np.sort(numbers[:: len(numbers) // 10_000 + 1])
    quantiles = sample[np.arange(steps) * len(sample) // steps]
    edges = np.union1d(quantiles, np.linspace(numbers.min(), numbers.max(), steps))
    bins = np.searchsorted(edges, numbers, side="right") - 1
    means = np.bincount(bins, numbers) / np.maximum(sizes := np.bincount(bins), 1)
    spread = quantiles[3 * steps // 4] - quantiles[steps // 4] or np.ptp(edges) or abs(edges[0]) or 1
    levels, level_of = np.unique(rounded(means[sizes > 0], spread), return_inverse=True)
    codes[known] = level_of[np.cumsum(sizes > 0) - 1][bins]
    return CodedColumn(codes, pd.Index(levels))


def rounded(numbers: np.ndarray, spread: float) -> np.ndarray:
    """Keep the digits that matter beside `spread`: three of its own."""
    decimals = 2 - int(np.floor(np.log10(spread)))
    return np.array([round(number, decimals) for number in numbers.tolist()]) + 0.0  # no negative zero


def texts(levels: pd.Index) -> list[str]:
    """Write values as a person would: 3 and not 3.0, a date without its midnight."""
    # pandas would take several times as long over the two usual kinds.
    if levels.dtype == np.float64:
        written = list(map(repr, levels.tolist()))
    elif isinstance(levels.dtype, pd.StringDtype):
        written = levels.to_numpy(object).tolist()
    else:
        written = levels.astype(str).tolist()
    return [text.removesuffix(".0") for text in written] if levels.dtype.kind == "f" else written


def numbers_in(levels: pd.Index) -> np.ndarray | None:
    """Read values as numbers or dates, if nearly all are. The others become NaN or NaT."""
    if isinstance(levels, pd.DatetimeIndex):
        return levels.tz_localize(None).to_numpy()
    if levels.dtype.kind in "iuf":
        return levels.to_numpy(dtype=np.float64)
    if len(levels) < 2:
        return None
    for read in (_read_numbers, _read_dates):
        # A look at the first values spares parsing a million words. One stray word, such as NA, is allowed.
        head = read(texts(levels[:500]))
        if pd.isna(head).sum() <= max(1, len(head) // 10):
            return read(texts(levels))
    return None


def _read_numbers(words: list[str]) -> np.ndarray:
    numbers = parse_columns({"": pa.array(words, pa.string())}, decimal=None, plain_points=True)[""].numbers
    return np.full(len(words), np.nan) if numbers is None else numbers


def _read_dates(words: list[str]) -> np.ndarray:
    # Only year-month-day: 03/04/2020 could be either of two days.
    entries = pd.Series(words, dtype="string[pyarrow]")
    dates = entries.where(entries.str.match(r"\d{4}[-/]\d\d[-/]\d\d"))
    return pd.to_datetime(dates, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None).to_numpy()
