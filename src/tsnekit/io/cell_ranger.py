"""Cell Ranger's .h5 files, and what they share with its folders: types of feature, and empty droplets."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse

from tsnekit.io.arrays import holds_counts
from tsnekit.io.columns import side_columns
from tsnekit.io.orientation import oriented
from tsnekit.io.table import Column, Genes, ReadOptions, Source, StoredMatrix, Table, listed, unique_names
from tsnekit.runtime.extras import import_extra
from tsnekit.runtime.memory import require
from tsnekit.runtime.wording import option

_GENES = "Gene Expression"
# Cell Ranger's first rule for calling cells: a tenth of the total at the 99th percentile of 3,000 cells.
_RANK_OF_FULL_CELL, _SHARE_OF_FULL_CELL = 30, 0.1
# No filtered matrix has most of its barcodes below both this many counts and this share of a full cell's.
_EMPTY_TOTAL, _EMPTY_SHARE = 100, 0.01


@dataclass(frozen=True)
class FeatureList:
    ids: list[str]
    symbols: list[str]
    types: list[str] | None


def read_h5(source: Source, options: ReadOptions) -> Table:
    h5py = import_extra("h5py", "Reading .h5")
    with h5py.File(source, "r") as file:
        if "obs" in file and "var" in file:
            from tsnekit.io.h5ad import read_h5ad

            return oriented(read_h5ad(source, options), options)
        # Before version 3, each genome had a group of its own.
        groups = [name for name in file if f"{name}/indptr" in file and f"{name}/barcodes" in file]
        if not groups:
            raise ValueError("The file is neither a 10x feature-barcode matrix nor AnnData.")
        if len(groups) > 1 and options.use not in groups:
            raise ValueError(
                f"The file has several genomes. Choose one with {option('use')}: {listed(groups)}"
            )
        group = file[options.use if options.use in groups else groups[0]]
        options = replace(options, use=None) if options.use in groups else options
        require(16 * group["data"].size, "Reading this matrix", "Save fewer cells.")

        def texts(*keys: str) -> list[str]:
            return next((group[key].asstr("utf-8")[()].tolist() for key in keys if key in group), [])

        n_features, n_cells = group["shape"][()]
        # Compressed columns of cells are compressed rows of the transpose.
        index_type = np.int32 if group["data"].size < 2**31 else np.int64
        parts = (("data", np.float32), ("indices", index_type), ("indptr", index_type))
        values = scipy.sparse.csr_array(
            tuple(group[key].astype(kind)[()] for key, kind in parts), (n_cells, n_features)
        )
        values.check_format()
        values.sort_indices()
        ids, symbols = texts("features/id", "genes"), texts("features/name", "gene_names")
        features = FeatureList(ids or symbols, symbols or ids, texts("features/feature_type") or None)
        columns = side_columns([("barcode", texts("barcodes"))], "barcodes")
    return counts_table(values, columns, features, options)


def counts_table(
    values: Any, columns: dict[str, Column], features: FeatureList | None, options: ReadOptions
) -> Table:
    """One type of feature is the matrix. The others, such as antibodies, are there to colour by."""
    types = np.array((features and features.types) or [_GENES] * values.shape[1])
    present = list(dict.fromkeys(types.tolist()))
    known = {kind.casefold(): kind for kind in present}
    if options.use is not None and options.use.casefold() not in known:
        raise ValueError(
            f"{option('use', options.use)}: no such type of feature. There are: {listed(present)}"
        )
    key = known.get((options.use or _GENES).casefold(), present[0])
    is_mapped = types == key
    notes = []
    if len(present) > 1 and options.use is None:
        others = listed(kind for kind in present if kind != key)
        notes.append(f"Reading {key}. ({option('use')} chooses another type of feature: {others}.)")

    if not options.plain:
        is_cell = _cells_among(values @ (types == (_GENES if _GENES in present else key)).astype(np.float32))
        if not is_cell.all():
            notes.append(
                f"The matrix is unfiltered: skipped {np.sum(~is_cell):,} barcodes with the few counts of "
                f"empty droplets. ({option('plain', True)} keeps them.)"
            )
            values = values[np.flatnonzero(is_cell)]
            columns = side_columns(
                ((name, c.entries.filter(is_cell)) for name, c in columns.items()), "barcodes"
            )

    mapped = values if is_mapped.all() else values[:, np.flatnonzero(is_mapped)]
    matrix = StoredMatrix(key, mapped, None, "counts" if holds_counts(mapped) else "expression")
    genes = None
    if features:
        names = unique_names(np.array(features.symbols)[is_mapped].tolist())
        ids = unique_names(np.array(features.ids)[is_mapped].tolist())
        matrix = replace(matrix, names=names, ids=None if ids == names else ids)
        genes = None if is_mapped.all() else _unmapped(values, features, types, is_mapped, set(names))
    return Table(values.shape[0], columns, matrix, notes=tuple(notes), genes=genes)


def _cells_among(totals: np.ndarray) -> np.ndarray:
    full = np.sort(totals)[-_RANK_OF_FULL_CELL:][0]
    is_unfiltered = np.median(totals) < min(_EMPTY_TOTAL, _EMPTY_SHARE * full)
    return totals >= (_SHARE_OF_FULL_CELL * full if is_unfiltered else -np.inf)


def _unmapped(
    values: Any, features: FeatureList, types: np.ndarray, is_mapped: np.ndarray, taken: set[str]
) -> Genes:
    """An antibody that is named like its gene becomes CD4_Antibody."""
    places = np.flatnonzero(~is_mapped)
    values = values[:, places]
    pairs = ((features.symbols[i], types[i].split()[0]) for i in places)
    names = unique_names(f"{name}_{kind}" if name in taken else name for name, kind in pairs)

    def read(wanted: list[str]) -> dict[str, Column]:
        found = values[:, [names.index(name) for name in wanted]].toarray()
        return side_columns(zip(wanted, found.T, strict=True), "features that are not mapped")

    return Genes(names, read, lambda: values.sum(axis=1, dtype=np.float64) if holds_counts(values) else None)
