"""The principal components that PLINK and GCTA write: one or two identifiers, then the components."""

from dataclasses import replace

import numpy as np

from tsnekit.io.delimited import read_delimited
from tsnekit.io.streams import open_text
from tsnekit.io.table import ReadOptions, Source, StoredMatrix, Table
from tsnekit.runtime.wording import row

_IDENTIFIERS = ("FID", "IID", "SID")


def read_eigenvec(source: Source, options: ReadOptions) -> Table:
    with open_text(source, options.encoding) as file:
        has_header = file.read(100).lstrip('#" \n').upper().startswith(_IDENTIFIERS)
    header = has_header if options.header is None else options.header
    table = read_delimited(source, replace(options, header=header))
    if options.plain:
        return table
    names = [name.lstrip("#") for name in table.columns] if header else ["FID", "IID"]
    return _table(table, [name for name in names if name.upper() in _IDENTIFIERS] or names[:1])


def as_eigenvectors(table: Table) -> Table | None:
    """Under another suffix, they show by two identifiers before columns of small signed fractions."""
    columns = list(table.columns.values())
    if table.has_header or table.matrix or len(columns) < 4:
        return None
    if any(c.numbers is not None and (c.numbers % 1 > 0).any() for c in columns[:2]):
        return None
    # An eigenvector has length 1, and is centred.
    are_components = all(
        c.numbers is not None and -1 < c.numbers.min() < 0 < c.numbers.max() < 1 for c in columns[2:]
    )
    pairs = zip(columns[0].entries.to_pylist(), columns[1].entries.to_pylist(), strict=True)
    return _table(table, ["FID", "IID"]) if are_components and len(set(pairs)) == table.n_rows else None


def _table(table: Table, identifiers: list[str]) -> Table:
    """Any labels that the owner added after the components are carried."""
    named = list(table.columns.items())
    carried = {
        name: replace(c, declared="row names") for name, (_, c) in zip(identifiers, named, strict=False)
    }
    components: list[np.ndarray] = []
    for name, column in named[len(identifiers) :]:
        if column.numbers is None or (table.has_header and not name.upper().startswith("PC")):
            carried[name] = column
        elif len(column.word_rows):
            raise ValueError(f"Component {len(components) + 1} has no number in {row(column.word_rows[0])}.")
        else:
            components.append(column.numbers)
    if not components:
        raise ValueError("The file has no components after its identifiers.")
    names = [f"PC{i + 1}" for i in range(len(components))]
    matrix = StoredMatrix("the file", np.column_stack(components), names)
    return Table(table.n_rows, carried, matrix, notes=table.notes)
