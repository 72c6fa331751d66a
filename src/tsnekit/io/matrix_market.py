"""Matrix Market files, with the lists of barcodes and genes that lie beside them."""

import io
import re
from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import Path
from typing import Any

import scipy.io
import scipy.sparse
from threadpoolctl import threadpool_limits

from tsnekit.io.arrays import as_matrix, holds_counts
from tsnekit.io.cell_ranger import FeatureList, counts_table
from tsnekit.io.columns import side_columns
from tsnekit.io.delimited import split_rows
from tsnekit.io.folders import companions
from tsnekit.io.streams import open_binary, read_text
from tsnekit.io.table import ReadOptions, Source, StoredMatrix, Table
from tsnekit.runtime import parallel
from tsnekit.runtime.memory import require
from tsnekit.runtime.wording import option

_BYTES_PER_VALUE = 32  # Its row, column and value as parsed, and then once more in the sparse matrix.
_HEADING = re.compile(r"x?|v1|.*(barcodes?|wells|ids?|names?|symbols?)|(cell|gene|feature)s?", re.I)
_SYMBOL = re.compile(r".*(name|symbol)s?", re.I)

Rows = list[list[str]]


def read_matrix_market(source: Source, options: ReadOptions) -> Table:
    values = _read_values(source)
    paths = companions(source) if isinstance(source, Path) else (None, None)
    barcodes, genes = (_read_list(path, options.encoding) if path else None for path in paths)
    cells_in_columns = options.transpose
    if cells_in_columns is None:
        cells_in_columns = _has_cells_in_columns(values, barcodes, genes)
    values = scipy.sparse.csr_array(values.T if cells_in_columns else values)
    notes = [f"Names come from {' and '.join(path.name for path in paths if path)}."] * any(paths)
    if options.transpose is None and not any(paths):
        notes.append(
            "Without lists of barcodes and genes beside it, the matrix is read as Cell Ranger writes it, "
            f"with a cell in each column. ({option('transpose', False)} maps its rows.)"
        )
    if not any(paths):
        kind = "counts" if holds_counts(values) and cells_in_columns else "array"
        return Table(values.shape[0], {}, StoredMatrix("the file", values, None, kind), notes=tuple(notes))  # type: ignore[arg-type]

    columns = {}
    if barcodes and paths[0]:
        header, rows = _fitted(barcodes, values.shape[0], paths[0], "cells")
        names = ["barcode", *(header[1:] or (f"column{i + 1}" for i in range(1, len(rows[0]))))]
        columns = side_columns(zip(names, map(list, zip(*rows, strict=True)), strict=False), "barcodes")
    features = _features(*_fitted(genes, values.shape[1], paths[1], "genes")) if genes and paths[1] else None
    table = counts_table(values, columns, features, options)
    return replace(table, notes=(*notes, *table.notes))


def _read_values(source: Source) -> Any:
    with open_binary(source) as file:
        start = len(BOM_UTF8) * (file.read(len(BOM_UTF8)) == BOM_UTF8)
        file.seek(start)
        head = file.read(1 << 20)
        if not head.startswith(b"%%MatrixMarket"):
            raise ValueError("The file does not start with %%MatrixMarket.")
        n_values = scipy.io.mminfo(io.BytesIO(head))[2]
        require(_BYTES_PER_VALUE * n_values, "Reading this matrix", "Save fewer cells, or read them as .h5.")
        file.seek(start)
        with threadpool_limits(parallel.thread_count(), user_api="scipy"):
            values = scipy.io.mmread(file, spmatrix=False)
    values = scipy.sparse.coo_array(as_matrix(values, "The matrix"))
    values.data = values.data.astype("float32")  # The matrix's own astype would sort all its coordinates.
    return values


def _read_list(path: Path, encoding: str) -> Rows:
    text = read_text(path, encoding)
    first = text.partition("\n")[0]
    sep = next((sep for sep in "\t,;" if sep in first), " " if first.startswith('"') else "\t")
    rows = [fields for _, fields in split_rows(text, sep) if fields]
    width = max(map(len, rows), default=0)
    # R leaves no place in the header for its row names.
    return [
        [""] * (width - len(row)) + row if i == 0 else row + [""] * (width - len(row))
        for i, row in enumerate(rows)
    ]


def _length(rows: Rows) -> int:
    return len(rows) - bool(_HEADING.fullmatch(rows[0][0]))


def _has_cells_in_columns(values: Any, barcodes: Rows | None, genes: Rows | None) -> bool:
    n_rows, n_columns = values.shape
    if barcodes:
        return _length(barcodes) == n_columns or _length(barcodes) != n_rows
    if genes:
        return _length(genes) == n_rows or _length(genes) != n_columns
    if not holds_counts(values):
        raise ValueError(
            f"The matrix is {n_rows:,} × {n_columns:,}, and nothing says which way round it is. Give "
            f"{option('transpose', True)} to map its columns, or {option('transpose', False)} to map its "
            "rows."
        )
    return True


def _fitted(rows: Rows, count: int, path: Path, what: str) -> tuple[list[str], Rows]:
    """The header, if there is one, and a row for each cell or gene."""
    if _length(rows) != count and len(rows) != count:
        raise ValueError(f"The matrix has {count:,} {what}, and {path.name} has {_length(rows):,}.")
    header, rows = (rows[0], rows[1:]) if len(rows) > count else ([], rows)
    # R and pandas write the numbers of the rows first.
    if len(rows[0]) > 1 and rows[0][0] in ("0", "1") and all(row[0].isdigit() for row in rows):
        return header[1:], [row[1:] for row in rows]
    return header, rows


def _features(header: list[str], rows: Rows) -> FeatureList:
    """Cell Ranger's columns are the identifier, the symbol and, since version 3, the type."""
    fields = [list(column) for column in zip(*rows, strict=True)]
    if header:
        symbols = next(
            (f for name, f in zip(header, fields, strict=True) if _SYMBOL.fullmatch(name)), fields[0]
        )
        return FeatureList(fields[0], symbols, None)
    has_types = len(fields) > 2 and all(" " in kind or kind in ("Peaks", "Custom") for kind in set(fields[2]))
    has_symbols = len(fields) > 1 and not fields[1][0].isdigit()
    return FeatureList(fields[0], fields[has_symbols], fields[2] if has_types else None)
