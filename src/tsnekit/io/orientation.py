"""Turns a table so that its rows are the points to map."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import scipy.sparse

from tsnekit.io.columns import as_text, build_table, side_columns
from tsnekit.io.gene_names import label_names
from tsnekit.io.gene_tables import (
    Block,
    expression_table,
    gene_axis,
    has_genes_in_rows,
    may_be_expression,
    strays_among_counts,
)
from tsnekit.io.table import ROW_NAME, Column, ReadOptions, StoredMatrix, Table, unique_names
from tsnekit.runtime.wording import option, row


def oriented(table: Table, options: ReadOptions) -> Table:
    if table.cytometry and options.transpose:
        raise ValueError(f"{option('transpose', True)} does not apply to cytometry, whose rows are events.")
    if table.cytometry:
        return table
    if table.matrix:
        return _transposed_matrix(table, table.matrix) if options.transpose else table
    if not options.plain and (found := _as_expression(table, options)):
        return found
    return _transposed_columns(table, options) if options.transpose else table


def _as_expression(table: Table, options: ReadOptions) -> Table | None:
    labels = label_names(list(table.columns))
    numeric = {name: c for name, c in table.columns.items() if _is_numeric(c) and name not in labels}
    others = {name: column for name, column in table.columns.items() if name not in numeric}
    if len(numeric) < 2 or not may_be_expression(list(numeric), others):
        return None
    values = np.array([column.numbers for column in numeric.values()], np.float32).T
    if len(strays := strays_among_counts(values)):
        numeric = {name: column for i, (name, column) in enumerate(numeric.items()) if i not in strays}
        others = {name: column for name, column in table.columns.items() if name not in numeric}
        values = np.delete(values, strays, axis=1)
    block = Block(values, list(numeric), others)
    if (axis := gene_axis(block, options)) is None:
        if options.transpose is None and has_genes_in_rows(block):
            note = f"The rows are genes, and they are mapped. ({option('transpose', True)} maps the columns.)"
            return replace(table, notes=(*table.notes, note))
        return None

    # Below the cells' names, rows of words may give their types or batches.
    words = np.bincount(np.concatenate([c.word_rows for c in numeric.values()]), minlength=table.n_rows)
    is_label = (words > len(numeric) / 2) & (axis == "rows")
    for name, column in numeric.items():
        if column.doubt:
            raise ValueError(column.doubt)
        if len(odd := column.word_rows[~is_label[column.word_rows]]):
            raise ValueError(
                f"Column {name!r} has {column.entries[odd[0]].as_py()[:40]!r} in {row(odd[0])}, among gene "
                f"expression. Mend it, or give {option('plain', True)}."
            )
    kept = {name: Column(column.entries.filter(~is_label), column.numbers) for name, column in others.items()}
    block = Block(values[~is_label], block.names, kept) if is_label.any() else block
    result = expression_table(block, axis, options, table.notes)
    headings = _row_names(others, table.n_rows)
    rows = [(headings[i], [c.entries[i].as_py() for c in numeric.values()]) for i in np.flatnonzero(is_label)]
    return replace(result, columns={**result.columns, **side_columns(rows, "from the header")})


def _is_numeric(column: Column) -> bool:
    return (
        column.numbers is not None and not column.declared and len(column.word_rows) < len(column.entries) / 2
    )


def _row_names(columns: dict[str, Column], n_rows: int) -> list[str]:
    """The entries of the first column, or else positions."""
    first = next(iter(columns.values()), None)
    texts = [None] * n_rows if first is None else as_text(first.entries).to_pylist()
    return unique_names(text or f"column{i + 1}" for i, text in enumerate(texts))


def _transposed_columns(table: Table, options: ReadOptions) -> Table:
    """The first column, if it holds names, becomes the header, and the header the first column."""
    columns = dict(table.columns)
    name, first = next(iter(columns.items()))
    is_named = not _is_numeric(first) or name == ROW_NAME or name in label_names([name])
    names = _row_names({name: columns.pop(name)} if is_named else {}, table.n_rows)
    columns = {name: column for name, column in columns.items() if _is_numeric(column)} or columns
    texts = (as_text(column.entries) for column in columns.values())
    entries = pa.concat_arrays([chunk for text in texts for chunk in getattr(text, "chunks", [text])])
    starts = np.arange(len(columns)) * table.n_rows
    named = [(ROW_NAME, list(columns))] * table.has_header
    named += [(name, entries.take(starts + i)) for i, name in enumerate(names)]
    return replace(build_table(named, len(columns), options), has_header=is_named, notes=table.notes)


def _transposed_matrix(table: Table, matrix: StoredMatrix) -> Table:
    values = (
        scipy.sparse.csr_array(matrix.values.T) if scipy.sparse.issparse(matrix.values) else matrix.values.T
    )
    texts = {name: c for name, c in table.columns.items() if c.numbers is None and not c.declared}
    names = _row_names(texts, table.n_rows) if texts else None
    columns = side_columns([(ROW_NAME, matrix.names)] if matrix.names else [], "from the header")
    return Table(
        values.shape[0], columns, StoredMatrix(matrix.key, values, names, matrix.kind), notes=table.notes
    )
