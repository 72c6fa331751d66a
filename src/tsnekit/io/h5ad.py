"""AnnData files. Only the parts that are used are read."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from tsnekit.io.arrays import as_matrix, dense, holds_counts
from tsnekit.io.columns import frame_columns, side_columns
from tsnekit.io.table import Column, Genes, ReadOptions, Source, StoredMatrix, Table, listed, unique_names
from tsnekit.runtime.extras import import_extra
from tsnekit.runtime.memory import require
from tsnekit.runtime.wording import option

_COMPONENTS = ("x_pca", "pca")  # scanpy's key before 1.13, and since
_SYMBOLS = ("feature_name", "gene_symbols", "gene_symbol", "symbol", "gene_name", "gene_names")
_IDS = ("gene_ids", "gene_id", "ensembl_id")
_MAP_DIMENSIONS = 3  # An entry of obsm this narrow is an earlier map, or places on a slide.
_BLOCK_VALUES = 1 << 22  # Some 30 MB at a time, when a pass over the whole matrix keeps little of it.


def read_h5ad(source: Source, options: ReadOptions) -> Table:
    source = in_current_format(source)
    with opened(source) as file:
        places = _matrices(file)
        key, notes = (options.use, []) if options.use else _usual_matrix(file, places)
        if key not in places:
            raise ValueError(
                f"The file has no {key!r}. Choose the features with {option('use')}: {listed(places, 20)}"
            )
        obs = read_element(file["obs"])
        matrix = _read_matrix(file, key, places[key])
        # As in scanpy's plots, those of raw if there is one, since X is often scaled and cut down.
        place = places.get("raw") or places.get("X")
        genes = None
        if place:
            names, ids = gene_names(file, place)
            read, totals = partial(_read_genes, source, place, names), partial(_totals, source, place)
            genes = Genes(names, read, totals, ids, partial(_read_cells, source, place))
    return Table(len(obs), side_columns(frame_columns(obs), "obs"), matrix, notes=tuple(notes), genes=genes)


@contextmanager
def opened(source: Source, mode: str = "r") -> Iterator[Any]:
    import_extra("anndata", "Reading .h5ad")
    import h5py

    with warnings.catch_warnings(), h5py.File(source, mode) as file:
        warnings.simplefilter("ignore")  # Old encodings and repeated names do not matter here.
        yield file


def read_element(element: Any) -> Any:
    import anndata

    return anndata.io.read_elem(element)


def write_element(group: Any, key: str, value: Any) -> None:
    import anndata

    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.io.write_elem(group, key, value)


def in_current_format(source: Source) -> Source:
    """Files from before anndata 0.7 cannot be read in parts, so they are converted in memory."""
    with opened(source) as file:
        if "obs" not in file:
            raise ValueError("The file has no obs, so it is not AnnData.")
        if not hasattr(file["obs"], "dtype"):
            return source
    import anndata

    with opened(converted := io.BytesIO(), "w") as file:
        write_element(file, "/", anndata.read_h5ad(source))
    return converted


def gene_names(file: Any, place: str) -> tuple[list[str], list[str] | None]:
    """The symbols of the genes of the matrix at `place`, and their identifiers if the file has both."""
    var = read_element(file["raw/var" if place == "raw/X" else "var"]).rename(columns=str.lower)
    index = unique_names(map(str, var.index))

    def column(keys: tuple[str, ...]) -> list[str] | None:
        if (key := next((key for key in keys if key in var), None)) is None:
            return None
        given = zip(var[[key]].iloc[:, 0], index, strict=True)
        return unique_names(name if isinstance(name, str) and name else own for name, own in given)

    symbols = column(_SYMBOLS)
    return (symbols, index) if symbols and symbols != index else (index, column(_IDS))


def _matrices(file: Any) -> dict[str, str]:
    """Where each matrix lies, by the key that chooses it."""
    places = {"X": "X"}
    for group in ("obsm", "layers"):
        places |= {key: f"{group}/{key}" for key in file.get(group, ()) if key not in places}
    places.setdefault("raw", "raw/X")
    return {key: place for key, place in places.items() if _shape(file, place)}


def _shape(file: Any, place: str) -> tuple[int, ...]:
    """Empty for what is absent or no matrix."""
    try:
        element = file[place]
    except (KeyError, ValueError):
        return ()
    if "column-order" in element.attrs:
        return len(element[element.attrs["_index"]]), len(element.attrs["column-order"])
    shape = element.attrs.get("shape", element.attrs.get("h5sparse_shape", getattr(element, "shape", None)))
    return () if shape is None or len(shape) < 2 else tuple(map(int, shape))


def _usual_matrix(file: Any, places: dict[str, str]) -> tuple[str, list[str]]:
    """What the owner's own neighbours were found in, else the principal components, else X."""
    obsm = [key for key, place in places.items() if place.startswith("obsm/")]
    wide = [key for key in obsm if _shape(file, places[key])[1] > _MAP_DIMENSIONS]
    stated = file.get("uns/neighbors/params/use_rep")
    used = None if stated is None else str(np.ravel(read_element(stated))[0])
    components = [key for name in _COMPONENTS for key in obsm if key.lower() == name]
    lone = wide if len(wide) == 1 and "X" not in places else []
    key = used if used in wide else [*components, *lone, "X"][0]
    why = ", in which the file's own neighbours were found" * (key == used)
    others = [other for other in places if other != key and (other in wide or other not in obsm)]
    return key, [f"Reading {key}{why}. ({option('use')} chooses another: {listed(others, 12)}.)"] * bool(
        others
    )


def _read_matrix(file: Any, key: str, place: str) -> StoredMatrix:
    element = file[place]
    arrays = [element] if hasattr(element, "dtype") else element.values()
    size = sum(getattr(array, "nbytes", 0) for array in arrays)
    require(size, f"Reading {key}", f"Choose a smaller matrix with {option('use')}.")
    stored = read_element(element)
    if scipy.sparse.issparse(stored):
        values = scipy.sparse.csr_array(stored)
        values.check_format()
    else:
        values = as_matrix(np.asarray(stored), key)
    if not place.startswith("obsm/"):
        names, ids = gene_names(file, place)
        return StoredMatrix(key, values, names, "expression", ids)
    if key.lower() in _COMPONENTS and not hasattr(stored, "columns"):
        return StoredMatrix(key, values, [f"PC{i + 1}" for i in range(values.shape[1])])
    return StoredMatrix(key, values, unique_names(map(str, getattr(stored, "columns", ()))) or None)


def _blocks(file: Any, place: str) -> Iterator[tuple[slice, slice, Any]]:
    """The matrix in pieces, cut along the axis in which it is stored, each with its rows and columns."""
    import anndata

    element, shape = file[place], _shape(file, place)
    is_dense = hasattr(element, "dtype")
    stored = element if is_dense else anndata.io.sparse_dataset(element)
    by_rows = is_dense or stored.format == "csr"
    length = shape[0 if by_rows else 1]
    step = max(1, length * _BLOCK_VALUES // max(1, (element if is_dense else element["data"]).size))
    for start in range(0, length, step):
        piece, whole = slice(start, min(start + step, length)), slice(0, shape[1 if by_rows else 0])
        rows, columns = (piece, whole) if by_rows else (whole, piece)
        yield rows, columns, stored[rows] if by_rows else stored[:, columns]


def _read_genes(source: Source, place: str, known: list[str], names: list[str]) -> dict[str, Column]:
    wanted = np.array([known.index(name) for name in names], np.intp)
    with opened(source) as file:
        values = np.zeros((_shape(file, place)[0], len(names)), np.float32)
        for rows, columns, block in _blocks(file, place):
            inside = np.flatnonzero((wanted >= columns.start) & (wanted < columns.stop))
            values[rows, inside] = dense(block[:, wanted[inside] - columns.start])
    return side_columns(zip(names, values.T, strict=True), f"genes of {place.partition('/')[0]}")


def _read_cells(source: Source, place: str, cells: np.ndarray) -> Any:
    with opened(source) as file:
        parts, by_rows = [], True
        for rows, columns, block in _blocks(file, place):
            by_rows &= columns.start == 0
            chosen = cells[(cells >= rows.start) & (cells < rows.stop)] - rows.start
            parts.append(scipy.sparse.csr_array(block[chosen].astype(np.float32)))
    return (scipy.sparse.vstack if by_rows else scipy.sparse.hstack)(parts, format="csr")


def _totals(source: Source, place: str) -> np.ndarray | None:
    with opened(source) as file:
        totals = np.zeros(_shape(file, place)[0])
        for rows, _, block in _blocks(file, place):
            if not holds_counts(block):
                return None
            totals[rows] += np.asarray(block.sum(axis=1, dtype=np.float64)).ravel()
    return totals
