"""Columns of text as features: a 0 or 1 for each category.

Two rows of different categories then lie √2 apart, as two random rows do in a z-scored column. So a column of
text weighs as much as one of numbers, however many categories it has, and a rare category gets no more.
"""

import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsnekit.io.columns import as_text
from tsnekit.io.table import Column, counted, listed
from tsnekit.prepare.names import folded
from tsnekit.runtime.wording import option

MOST_CATEGORIES = 100  # enough for the states of a country or the makes of cars; rarer ones are pooled
NO_CATEGORY = -1
_BLANKS = ("", "na", "n/a", "nan", "null", "<na>", "#n/a", "?", "-")  # but "none" is an answer


def is_text(column: Column) -> bool:
    if column.numbers is None:
        return column.declared == "categories" or pa.types.is_large_string(column.entries.type)
    return len(column.word_rows) >= max(1, int(np.isfinite(column.numbers).sum()))


def categories_of(name: str, column: Column, na: Sequence[str]) -> list[str]:
    """The most frequent categories, in the order of the alphabet."""
    entries, spellings = spelt(column, na)
    counts: Counter[str] = Counter()
    for spelling, count in zip(spellings, np.bincount(entries), strict=True):
        counts[spelling] += count
    del counts[""]
    kept = dict(counts.most_common(MOST_CATEGORIES))
    if sum(count for count in kept.values() if count > 1) < counts.total() / 2:
        raise ValueError(
            f"Column {name!r} holds {len(counts):,} different texts, so it names rows and does not group "
            f"them. Leave it out of {option('columns')}, or give {option('exclude', [name])}."
        )
    return sorted(kept)


def category_codes(name: str, column: Column, categories: list[str], na: Sequence[str]) -> np.ndarray:
    """Each row's place among the categories, NO_CATEGORY for any other text, and NaN for a gap."""
    entries, spellings = spelt(column, na)
    places = {category: place for place, category in enumerate(categories)} | {"": np.nan}
    codes = np.array([places.get(spelling, NO_CATEGORY) for spelling in spellings], float)[entries]
    if len(categories) < MOST_CATEGORIES and (is_new := codes == NO_CATEGORY).any():
        warnings.warn(
            f"Column {name!r} has categories that the map has not seen, in {counted(is_new.sum(), 'row')}: "
            f"{listed(spellings[np.unique(entries[is_new])])}. They count as equally far from all others.",
            stacklevel=2,
        )
    return codes


def spelt(column: Column, na: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among the distinct entries, and those in one letter case, with "" for a gap."""
    text = as_text(column.entries).fill_null("")
    distinct = pc.unique(text)
    blanks = {*_BLANKS, *(folded(word.strip()) for word in na)}
    spellings = (folded(" ".join(entry.split())) for entry in distinct.to_pylist())
    return (
        np.asarray(pc.index_in(text, distinct), np.intp),
        np.array(["" if spelling in blanks else spelling for spelling in spellings], object),
    )
