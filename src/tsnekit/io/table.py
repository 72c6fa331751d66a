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
    """Settles what a file leaves open. None means that the reader works it out.

    Parameters
    ----------
    sep : str, optional
        The character between the fields of a line of text.
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, default "utf-8-sig"
        The encoding of text. The default is UTF-8, with or without a byte-order mark.
    header : bool, optional
        Whether the first row holds names.
    sheet : str, optional
        A workbook's sheet, by name or by number from 1.
    use : str, optional
        What to read where a file holds several: an array of .npz or .h5ad, a column of vectors, a type of
        10x feature, or a data set of an FCS file by its number from 1.
    metadata : path or binary stream, optional
        A second file with a line for each row, as for the Embedding Projector.
    transpose : bool, optional
        Whether the file's columns are the points to map, as where genes stand in rows.
    plain : bool, default False
        Take the file as it stands: a table even if it looks like gene expression, word vectors or a survey,
        or has tensors or Spark's vectors; a 10x matrix with its empty droplets; an FCS file's first data set.

    Examples
    --------
    >>> import io
    >>> from tsnekit.io.read import read_table
    >>> text = b"town;people\\nUlm;126.329\\nBonn;330.579\\n"
    >>> read_table(io.BytesIO(text), ReadOptions(decimal=",")).columns["people"].numbers
    array([126329., 330579.])
    """

    sep: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    header: bool | None = None
    sheet: str | None = None
    use: str | None = None
    metadata: Source | None = None
    transpose: bool | None = None
    plain: bool = False


Declared = Literal["", "row names", "categories", "dates", "booleans", "lists"]


@dataclass(frozen=True)
class Column:
    """A column as the file has it, beside its reading as numbers."""

    entries: pa.Array | pa.ChunkedArray
    numbers: np.ndarray | None = None
    """NaN where an entry is missing or is a word. None if no entry is a number."""
    word_rows: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    """The rows whose entry is neither a number nor a usual spelling of "missing"."""
    declared: Declared = ""
    """What the file itself says that the column holds."""
    origin: str = ""
    """The part of the file that held the column, if that part only describes the rows: "obs", "metadata"."""
    doubt: str = ""
    """Why `numbers` may be misread. It matters only if the column becomes a feature."""


@dataclass(frozen=True)
class StoredMatrix:
    """Numbers that the file keeps in one piece, with a row for each point: dense, memory-mapped or sparse."""

    key: str
    values: Any
    names: list[str] | None = None
    """The columns' names. For genes, their symbols where the file has them."""
    kind: Literal["array", "vectors", "expression", "counts"] = "array"
    """Both of the last two have genes for columns. Only "counts" says that the values are not normalised."""
    ids: list[str] | None = None
    """The file's own identifiers of the genes, if they are not `names`."""


@dataclass(frozen=True)
class Genes:
    """Expression that is not being mapped. It is large, so a gene is read only to colour by it."""

    names: list[str]
    read: Callable[[list[str]], dict[str, Column]]
    totals: Callable[[], np.ndarray | None] = lambda: None
    """Each cell's total over all these genes, if the values are raw counts."""
    ids: list[str] | None = None
    cells: Callable[[np.ndarray], Any] | None = None
    """Reads all the genes of some rising rows, to name groups by."""


@dataclass(frozen=True)
class Channel:
    """What an FCS file says about one of its parameters."""

    detector: str
    """$PnN."""
    stain: str = ""
    """$PnS."""
    range: float = 0
    """The top of the scale, in the units of the column's numbers."""
    log_floor: float | None = None
    """The lowest value, if the signal went through a logarithmic amplifier ($PnE)."""
    kind: str = ""
    """$PnTYPE of FCS 3.2, such as "Raw Fluorescence"."""
    feature: str = ""
    """$PnFEATURE of FCS 3.2, such as "Area"."""


@dataclass(frozen=True)
class Cytometry:
    """What an FCS file says about its channels."""

    channels: Mapping[str, Channel]
    """By the name of their column."""
    keywords: Mapping[str, str]
    """The text segment, with the keys in upper case."""
    spillover_columns: list[str] = field(default_factory=list)
    spillover: np.ndarray | None = None
    """Row i has the share of dye i's signal that each detector sees."""
    spillover_fault: str = ""
    """Why a matrix that the file has cannot be used."""


@dataclass(frozen=True)
class Table:
    """A file's rows: named columns, and at most one matrix beside them."""

    n_rows: int
    columns: Mapping[str, Column]
    matrix: StoredMatrix | None = None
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
