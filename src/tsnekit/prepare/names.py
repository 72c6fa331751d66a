"""Columns' names: the words in them, and how a user's or a saved map's names find them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

import numpy as np

from tsnekit.io.table import StoredMatrix, Table, listed
from tsnekit.prepare.cytometry import marker_aliases
from tsnekit.runtime.wording import option

_MOST_LISTED = 25


def words(name: str) -> str:
    """A name in lower-case words: "cellID_2" gives "cell id 2"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def folded(name: str) -> str:
    """A name without its letter case, and with one spelling for accents and full-width signs."""
    return unicodedata.normalize("NFKC", name).casefold()


def matrix_names(matrix: StoredMatrix | None) -> list[str]:
    if matrix is None:
        return []
    return matrix.names or [f"column{i + 1}" for i in range(matrix.values.shape[1])]


def aliases(table: Table) -> list[tuple[str, str]]:
    """Each name beside another that it answers to: a marker's detector, or a gene's identifier."""
    pairs = marker_aliases(table)
    for genes in (table.matrix, table.genes):
        if genes and genes.names and genes.ids:
            pairs += zip(genes.names, genes.ids, strict=True)
    return pairs


def match_names(
    patterns: Sequence[str], names: Sequence[str], given_as: str, others: Iterable[tuple[str, str]] = ()
) -> list[str]:
    """The names that the patterns stand for. An exact name wins over other case, a list or a wildcard.

    `given_as` is the option that held the patterns, and `others` has pairs as from `aliases`.
    """
    known = set(names)
    spellings = [*zip(names, names, strict=True), *(pair for pair in others if pair[0] in known)]

    def find(pattern: str) -> list[str]:
        if pattern in known:
            return [pattern]
        lower = pattern.strip().casefold()
        if found := [name for name, spelling in spellings if spelling.casefold() == lower]:
            return found
        if "," in pattern:
            return [name for part in pattern.split(",") if part.strip() for name in find(part.strip())]
        wildcard = lower.replace("[", "[[]")
        if found := [name for name, spelling in spellings if fnmatchcase(spelling.casefold(), wildcard)]:
            return found
        close = get_close_matches(pattern, names) if len(names) > _MOST_LISTED else []
        hint = f"The closest are: {listed(close)}" if close else f"There are: {listed(names, _MOST_LISTED)}"
        raise ValueError(f"{option(given_as)}: no column is named {pattern!r}. {hint}")

    return list(dict.fromkeys(name for pattern in patterns if pattern for name in find(pattern)))


def search(names: Sequence[str], present: Sequence[str], ids: Sequence[str] | None = None) -> np.ndarray:
    """Where each name stands in `present` or in their `ids`, in any letter case; -1 if nowhere."""
    exact = {name: i for spellings in (present, ids or ()) for i, name in enumerate(spellings)}
    loose = {folded(name): i for name, i in exact.items()}
    return np.array([exact.get(name, loose.get(folded(name), -1)) for name in names])


def positions(names: Sequence[str], present: Sequence[str], ids: Sequence[str] | None = None) -> np.ndarray:
    """As `search`, for names that must all be there."""
    found = search(names, present, ids)
    if absent := [name for name, i in zip(names, found, strict=True) if i < 0]:
        unused = np.delete(np.array(present, object), found[found >= 0])
        others = f". Its other columns are: {listed(unused, 14)}" if len(unused) else ""
        raise ValueError(f"The table lacks columns that the map was made from: {listed(absent)}{others}")
    return found
