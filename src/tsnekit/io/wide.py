"""Expression tables with thousands of columns, read piece by piece into a sparse matrix.

This is only a short cut. Any table that is not perfectly regular is left to the reader of delimited text.
"""

import re
from itertools import chain

import numpy as np
import scipy.sparse

from tsnekit.io.columns import build_table
from tsnekit.io.delimited import SEPARATORS, split_rows
from tsnekit.io.gene_names import MOST_LABELS, label_names
from tsnekit.io.gene_tables import (
    Block,
    expression_table,
    gene_axis,
    may_be_expression,
    strays_among_counts,
)
from tsnekit.io.number_lines import PIECE, parse_lines
from tsnekit.io.numbers import WORD, entry_kinds
from tsnekit.io.streams import open_text
from tsnekit.io.table import ROW_NAME, Column, ReadOptions, Source, Table, unique_names
from tsnekit.runtime.memory import require
from tsnekit.runtime.wording import option

_FEWEST_COLUMNS = 500  # Below this, a column at a time is about as fast.


def read_wide_expression(source: Source, options: ReadOptions) -> Table | None:
    if options.header is False or options.decimal == ",":
        return None
    with open_text(source, options.encoding) as file:
        lines = (line for line in file if line.strip() and not line.startswith("#"))
        header, first = next(lines, ""), next(lines, "")
        sep = options.sep or max(SEPARATORS, key=first.count)
        if first.count(sep) < _FEWEST_COLUMNS or sep == ";" or (split := _names(header, first, sep)) is None:
            return None
        label_headings, names = split
        field = rf'(?:"((?:[^"]|"")*)"|([^"{re.escape(sep)}]*)){re.escape(sep)}'
        start = re.compile(field * len(label_headings))
        labels: list[list[str]] = []
        pieces: list[scipy.sparse.csr_array] = []
        for piece in chain([[first, *file.readlines(PIECE)]], iter(lambda: file.readlines(PIECE), [])):
            rests = []
            for line in filter(str.strip, piece):
                if not (found := start.match(line)) or line.count(sep, found.end()) != len(names) - 1:
                    return None
                texts = found.groups("")
                labels.append(
                    [(a or b).replace('""', '"') for a, b in zip(texts[::2], texts[1::2], strict=True)]
                )
                rests.append(line[found.end() :].rstrip("\n"))
            if not pieces and not may_be_expression(names, _columns(label_headings, labels)):
                return None
            if options.use:
                raise ValueError(f"{option('use', options.use)}: the file is one table, without such a part.")
            if not rests:
                continue
            if (values := parse_lines(rests, sep, len(names))) is None:
                return None
            if not pieces and len(strays_among_counts(values)):
                return None
            pieces.append(_sparse(values))
            require(16 * sum(part.nnz for part in pieces), "Reading this table", "Save it as .h5ad.")
    block = Block(scipy.sparse.vstack(pieces, "csr"), names, _columns(label_headings, labels))
    axis = gene_axis(block, options)
    return axis and expression_table(block, axis, options, ())


def _names(header: str, first: str, sep: str) -> tuple[list[str], list[str]] | None:
    """The names of the leading columns of labels, and of the numbers after them."""
    (_, names), (_, fields) = next(split_rows(header, sep)), next(split_rows(first, sep))
    names = [""] * (len(fields) == len(names) + 1) + [" ".join(name.split()) for name in names]
    if len(names) != len(fields) or not all(names[1:]) or (entry_kinds(names[-MOST_LABELS:]) != WORD).any():
        return None
    names = unique_names([names[0] or ROW_NAME, *names[1:]])
    labels = label_names(names)
    is_label = (entry_kinds(fields[:MOST_LABELS]) == WORD) | [name in labels for name in names[:MOST_LABELS]]
    count = int(np.argmin(is_label))
    return None if labels.intersection(names[count:]) else (names[:count], names[count:])


def _columns(headings: list[str], rows: list[list[str]]) -> dict[str, Column]:
    named = zip(headings, map(list, zip(*rows, strict=True)), strict=True)
    return dict(build_table(named, len(rows), ReadOptions()).columns)


def _sparse(values: np.ndarray) -> scipy.sparse.csr_array:
    """Several times as fast as SciPy's own way, which goes through pairs of coordinates."""
    places = np.flatnonzero(values != 0)
    starts = np.searchsorted(places, np.arange(len(values) + 1) * values.shape[1]).astype(np.int32)
    columns = (places % values.shape[1]).astype(np.int32)
    return scipy.sparse.csr_array((values.ravel()[places], columns, starts), values.shape)
