"""AnnData files."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

from tsnekit.io.arrays import as_matrix
from tsnekit.io.columns import as_text, frame_columns, side_columns
from tsnekit.io.table import Column, Genes, ReadOptions, Source, StoredMatrix, Table, listed, unique_names
from tsnekit.runtime.extras import import_extra
from tsnekit.runtime.memory import require
from tsnekit.runtime.wording import option


def read_h5ad(source: Source, options: ReadOptions) -> Table:
    with _opened(source) as data:
        matrix = _matrix(data, options.use or ("X_pca" if "X_pca" in data.obsm else "X"))
        genes = Genes(_gene_names(data), partial(_read_genes, source))
    return Table(data.n_obs, side_columns(frame_columns(data.obs), "obs"), matrix, genes=genes)


def write_h5ad(
    path: Path,
    obsm: Mapping[str, np.ndarray],
    carried: Mapping[str, pa.Array],
    added: Mapping[str, pa.Array],
    original: Path | None,
) -> None:
    """The map as obsm["X_tsne"] and the columns in obs, in a copy of `original` if there is one."""
    anndata = import_extra("anndata", "Writing .h5ad")
    if original is None:
        data = anndata.AnnData(
            obs=pd.DataFrame(index=pd.Index(map(str, range(len(obsm["X_tsne"]))), dtype=object))
        )
    else:
        data = _open(original, backed=False)
        own = {
            *unique_names(name for name, _ in frame_columns(data.obs)),
            *data.var_names,
            *_gene_names(data),
        }
        carried = {name: entries for name, entries in carried.items() if name not in own}
    for name, entries in {**carried, **added}.items():
        key = name.replace("/", "_")  # HDF5 reads a slash as a folder.
        if pa.types.is_integer(entries.type) or pa.types.is_floating(entries.type):
            data.obs[key] = entries.to_numpy(zero_copy_only=False)
        else:
            codes, levels = pd.factorize(as_text(entries).to_numpy(zero_copy_only=False), sort=True)
            data.obs[key] = pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object))
    others = [key for key in data.obsm if key != "X_tsne"]
    data.obsm.update(zip(unique_names([*others, *obsm])[len(others) :], obsm.values(), strict=True))
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(path)


def _open(source: Source, backed: bool) -> Any:
    anndata = import_extra("anndata", "Reading .h5ad")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Old files and repeated names do not matter here.
        return anndata.read_h5ad(source, backed="r" if backed else None)


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    data = _open(source, backed=isinstance(source, Path))
    try:
        yield data
    finally:
        data.file.close()


def _has_x(data: Any) -> bool:
    return "X" in data.file if data.isbacked else data.X is not None


def _gene_names(data: Any) -> list[str]:
    """As in scanpy's plots, those of `raw` if there is one, since X is often scaled and cut down."""
    if data.raw is not None:
        return unique_names(map(str, data.raw.var_names))
    return unique_names(map(str, data.var_names)) if _has_x(data) else []


def _read_genes(source: Source, names: list[str]) -> dict[str, Column]:
    with _opened(source) as data:
        places = {name: i for i, name in enumerate(_gene_names(data)) if name in names}
        key, stored = ("X", data.X) if data.raw is None else ("raw", data.raw.X)
        values = _load(stored[:, list(places.values())])
    values = values.toarray() if scipy.sparse.issparse(values) else values
    return side_columns(zip(places, values.T, strict=True), f"genes of {key}")


def _matrix(data: Any, key: str) -> StoredMatrix:
    layers = filter(None, data.layers)  # newer anndata lists X among them, under None
    keys = [*["X"] * _has_x(data), *data.obsm, *layers, *["raw"] * (data.raw is not None)]
    if key not in keys:
        raise ValueError(
            f"The file has no {key!r}. Choose the features with {option('use')}: {listed(keys, 20)}"
        )
    if key in data.obsm:
        stored = data.obsm[key]
        names = [f"PC{i + 1}" for i in range(stored.shape[1])] if key == "X_pca" else None
        return StoredMatrix(
            key, _load(stored), unique_names(map(str, getattr(stored, "columns", ()))) or names
        )
    holder = data.raw if key == "raw" else data
    values = _load(holder.X if key in ("X", "raw") else data.layers[key])
    return StoredMatrix(key, values, unique_names(map(str, holder.var_names)), "expression")


def _load(stored: Any) -> Any:
    if hasattr(stored, "to_memory"):
        stored = stored.to_memory()
    if scipy.sparse.issparse(stored):
        return scipy.sparse.csr_array(stored)
    require(
        4 * stored.shape[0] * stored.shape[1],
        "Reading this matrix",
        f"Choose a smaller one with {option('use')}.",
    )
    return as_matrix(np.asarray(stored), "The matrix")
