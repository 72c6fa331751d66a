"""What every reader returns, and the options that every reader takes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
import pyarrow as pa

Source = Path | IO[bytes]

ROW_NAME = "row_name"
"""The name given to a column of row names that has none: R's row names, a pandas index."""


@dataclass(frozen=True)
class ReadOptions:
    """Settles what a file leaves open. None means that the reader works it out."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    header: bool | None = None
    sheet: str | None = None
    use: str | None = None
    metadata: Source | None = None


@dataclass(frozen=True)
class Column:
    """A column as the file has it, beside its reading as numbers."""

    cells: pa.Array | pa.ChunkedArray
    numbers: np.ndarray | None = None
    """NaN where a cell is missing or is a word. None if no cell is a number."""
    word_rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    """The rows whose cell is neither a number nor a usual spelling of "missing"."""
    role: str = ""
    """Set where the format itself says that this is no measurement, such as "row names"."""
    doubt: str = ""
    """Why `numbers` may be misread. It matters only if the column becomes a feature."""


@dataclass(frozen=True)
class Matrix:
    """A block of numbers that the file keeps in one piece: dense, memory-mapped or sparse."""

    key: str
    values: Any
    names: list[str] | None = None
    kind: Literal["array", "vectors", "expression"] = "array"


@dataclass(frozen=True)
class Genes:
    """Expression that is not being mapped. It is large, so a gene is read only to colour by it."""

    names: list[str]
    read: Callable[[list[str]], dict[str, Column]]


@dataclass(frozen=True)
class Cytometry:
    """What an FCS file says about its channels."""

    mass: bool
    detectors: Mapping[str, str]
    """Each column's detector name ($PnN)."""
    spillover_columns: list[str]
    spillover: np.ndarray | None


@dataclass(frozen=True)
class Table:
    """A file's rows: named columns, and at most one matrix beside them."""

    n_rows: int
    columns: Mapping[str, Column]
    matrix: Matrix | None = None
    cytometry: Cytometry | None = None
    has_header: bool = True
    notes: tuple[str, ...] = ()
    """What the reader worked out, one line each."""
    genes: Genes | None = None

    def describe(self, name: str) -> list[str]:
        return [f"Read {counted(self.n_rows, 'row')} from {name}.", *self.notes]


def unique_names(names: Iterable[str]) -> list[str]:
    """The names in order, with repeats numbered: a, a_2, a_3."""
    wanted = list(names)
    taken = set(wanted)
    copies: dict[str, int] = {}
    result = []
    for name in wanted:
        new = name
        while name in copies and new in taken:
            copies[name] += 1
            new = f"{name}_{copies[name]}"
        copies.setdefault(name, 1)
        taken.add(new)
        result.append(new)
    return result


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names for a message, with the middle of a long list left out."""
    texts = [str(name) for name in names]
    if len(texts) > most:
        return f"{', '.join(texts[: most - 2])}, ..., {texts[-1]}"
    return ", ".join(texts)


def counted(n: int | np.integer, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"
