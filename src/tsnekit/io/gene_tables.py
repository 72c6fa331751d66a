"""Gene expression in a table, with the genes in its rows or in its columns.

Names say whether a table is expression. Whole numbers alone never do.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy.sparse

from tsnekit.io.arrays import dense, holds_counts
from tsnekit.io.columns import as_text, side_columns
from tsnekit.io.gene_names import (
    FEWEST_GENES,
    GENE_HEADING,
    MOST_LABELS,
    are_barcodes,
    are_genes,
    are_spelt_like_genes,
    label_names,
    symbol_in,
)
from tsnekit.io.table import ROW_NAME, Column, ReadOptions, StoredMatrix, Table, listed, unique_names
from tsnekit.runtime.wording import option

GeneAxis = Literal["rows", "columns"]

_FEATURE_COUNTS = {"geneid", "chr", "start", "end", "strand", "length"}
_COMPONENT = re.compile(r"(pc|dim\w*|comp\w*|emb\w*|latent|factor)[-_. ]?\d+", re.I)
# HTSeq and STAR count the reads that belong to no gene in rows like these.
_NO_GENE = re.compile(r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)")
_MANY_SAMPLES = 30  # A table of facts about genes has fewer numeric columns.
_FEWEST_ANTIBODIES = 10  # A table of facts about cells has fewer columns of whole numbers.
_SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Block:
    """A table as its numbers in one piece, and its other columns."""

    values: Any
    names: list[str]
    others: Mapping[str, Column]


def may_be_expression(names: list[str], others: Mapping[str, Column]) -> bool:
    """A first look, at the names alone."""
    lists = [names, *(_texts(column, _SAMPLE_ROWS) for column in list(others.values())[:MOST_LABELS])]
    tests = (are_genes, are_spelt_like_genes, are_barcodes)
    return any(map(GENE_HEADING.fullmatch, others)) or any(test(texts) for texts in lists for test in tests)


def strays_among_counts(values: Any) -> np.ndarray:
    """The places of a few columns that cannot be counts where the rest are, such as a score for each cell."""
    sample = np.nan_to_num(dense(values[:: values.shape[0] // _SAMPLE_ROWS + 1]))
    is_stray = ((sample < 0) | (sample != np.rint(sample))).any(axis=0)
    n_counted = np.count_nonzero(~is_stray & sample.any(axis=0))
    are_few = 0 < is_stray.sum() <= min(MOST_LABELS, n_counted / 3)
    # In a merged study, some samples' counts may be estimates.
    return np.flatnonzero(is_stray & (are_few and not _are_alike(sample)))


def gene_axis(block: Block, options: ReadOptions) -> GeneAxis | None:
    """Where the genes of an expression table stand; None for any other table."""
    values = block.values[:: block.values.shape[0] // _SAMPLE_ROWS + 1]
    values = np.nan_to_num(dense(values))
    row_names = {
        name: _texts(column, _SAMPLE_ROWS) for name, column in list(block.others.items())[:MOST_LABELS]
    }
    if options.transpose is not True:
        if are_genes(block.names) or (are_spelt_like_genes(block.names) and _are_gene_counts(values)):
            return "columns"
        is_counted = len(block.names) >= _FEWEST_ANTIBODIES and holds_counts(values)
        # Beside a column of genes, runs of bases are guides or probes.
        is_screen = any(map(GENE_HEADING.fullmatch, row_names))
        if is_counted and not is_screen and any(map(are_barcodes, row_names.values())):
            return "columns"
    if options.transpose is False:
        return None
    if _is_feature_counts(block) or are_barcodes(block.names):
        return "rows"
    unnamed = row_names.get(ROW_NAME, [])
    if has_genes_in_rows(block):
        is_wide = len(block.names) >= _MANY_SAMPLES
        if options.transpose or _are_alike(values) or (is_wide and values.min() >= 0):
            return "rows"
        # Signed values may be scaled expression, or an embedding of the genes.
        if not is_wide or all(map(_COMPONENT.fullmatch, block.names)):
            return None
    elif not (are_spelt_like_genes(unnamed) and _are_gene_counts(values.T)):
        return None
    if options.transpose:
        return "rows"
    raise ValueError(
        f"The rows look like genes, and the columns may be cells or samples ({listed(block.names[:3])}). "
        f"Give {option('transpose', True)} to map them, or {option('transpose', False)} to map the genes."
    )


def has_genes_in_rows(block: Block) -> bool:
    return _gene_columns(block) != []


def expression_table(block: Block, axis: GeneAxis, options: ReadOptions, notes: tuple[str, ...]) -> Table:
    kind: Any = "counts" if _is_feature_counts(block) else "expression"
    ids = None
    if axis == "rows":
        block, ids, skipped = _turned(block)
        note = (
            f"Genes stand in rows, so the columns are mapped. ({option('transpose', False)} maps the rows.)"
        )
        notes += (note,) * (options.transpose is None)
        notes += (f"Skipped what describes the genes: {listed(skipped)}",) * bool(skipped)
    else:
        notes += (
            f"The names say that this is gene expression. ({option('plain', True)} reads a plain table.)",
        )
    symbols = unique_names(map(symbol_in, block.names))
    ids = ids or (None if symbols == block.names else block.names)
    matrix = StoredMatrix("the table", _compact(block.values), symbols, kind, ids)
    return Table(block.values.shape[0], block.others, matrix, notes=notes)


def _turned(block: Block) -> tuple[Block, list[str] | None, list[str]]:
    """With the genes in columns. Also their identifiers, and the numeric columns that were left out."""
    headings = _gene_columns(block) or list(block.others)[:1]
    lists = [_texts(block.others[name]) for name in headings]
    lists = lists or [[f"gene{i + 1}" for i in range(block.values.shape[0])]]
    symbols = max(lists, key=are_spelt_like_genes)
    # The first rows may describe the cells, with the number of a cluster or a plate.
    labels = label_names(symbols).intersection(symbols[:MOST_LABELS])
    rows = [(name, dense(block.values[[i]])[0]) for i, name in enumerate(symbols) if name in labels]
    heading = "barcode" if are_barcodes(block.names) else "sample"
    columns = side_columns([(heading, block.names), *rows], "from the header")

    kept = [i for i, name in enumerate(lists[0]) if not _NO_GENE.fullmatch(name) and symbols[i] not in labels]
    values = block.values if len(kept) == len(symbols) else block.values[kept]
    names = unique_names(symbols[i] or lists[0][i] for i in kept)
    ids = next((unique_names(other[i] for i in kept) for other in lists if other is not symbols), None)
    skipped = [name for name, c in block.others.items() if c.numbers is not None and name not in headings]
    return Block(values.T, names, columns), ids, skipped


def _texts(column: Column, most: int | None = None) -> list[str]:
    entries = column.entries if most is None else column.entries[:: len(column.entries) // most + 1]
    return as_text(entries).fill_null("").to_pylist()


def _gene_columns(block: Block) -> list[str]:
    """Those of the first columns that have a gene in each row, with few repeats."""
    found = []
    for name, column in list(block.others.items())[:MOST_LABELS]:
        texts = _texts(column)
        is_named = GENE_HEADING.fullmatch(name) and (len(texts) >= FEWEST_GENES or _is_feature_counts(block))
        if (is_named or are_genes(texts)) and len(set(texts)) > len(texts) / 2:
            found.append(name)
    return found


def _is_feature_counts(block: Block) -> bool:
    return set(map(str.lower, block.others)) >= _FEATURE_COUNTS


def _are_gene_counts(values: np.ndarray) -> bool:
    """Counts with zeros, whose columns differ manifold in their means, unlike a questionnaire's answers."""
    rare, common = np.percentile(values.mean(axis=0), [10, 90])
    return holds_counts(values) and bool(common > 5 * rare and (values == 0).mean() > 0.05)


def _are_alike(values: np.ndarray) -> bool:
    """Whether the columns are amounts of the same genes in several samples, and not facts about the genes."""
    values = values[:, values.std(axis=0) > 0]  # A library may have failed.
    if values.shape[1] < 3:
        return False
    means = abs(values).mean(axis=0)
    logs = np.arcsinh(10 * values / means)
    if not (usual := logs.mean(axis=1)).std():
        return False
    agreement = np.corrcoef(logs.T, usual)[-1, :-1]
    return bool(np.median(agreement) > 0.7 and agreement.min() > 0.3 and means.max() < 50 * np.median(means))


def _compact(values: Any) -> Any:
    """Sparse if that is smaller. Gaps need a dense matrix, in which they can be filled."""
    stored = values.data if scipy.sparse.issparse(values) else values
    if np.count_nonzero(stored) < values.shape[0] * values.shape[1] / 2 and not np.isnan(stored).any():
        return scipy.sparse.csr_array(values)
    return np.ascontiguousarray(dense(values))
