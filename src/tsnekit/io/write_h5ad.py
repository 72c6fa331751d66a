"""A map as an AnnData file.

HDF5 crashes the process if a write fails while it closes a file. So it writes only to memory, or to room on
the disk that has been claimed beforehand.
"""

import io
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tsnekit.io.columns import as_text, frame_columns
from tsnekit.io.h5ad import gene_names, in_current_format, opened, read_element, write_element
from tsnekit.io.table import ROW_NAME, Source, unique_names
from tsnekit.runtime.extras import import_extra

_SPARE_BYTES = 1 << 18  # for HDF5's own tables, which grow in steps of up to 64 kB


def write_h5ad(
    path: Path,
    obsm: Mapping[str, np.ndarray],
    carried: Mapping[str, pa.Array],
    added: Mapping[str, pa.Array],
    original: Path | None,
) -> None:
    """The arrays in obsm and the columns in obs, in a copy of `original` if there is one.

    `obsm` must have "X_tsne", which is the only array of the original that is ever replaced.
    """
    anndata = import_extra("anndata", "Writing .h5ad")
    if original is not None:
        return _write_into_copy(path, in_current_format(original), obsm, carried, added)
    obs = pd.DataFrame(index=_row_names(carried, len(obsm["X_tsne"])))
    _add_columns(obs, {**carried, **added})
    with opened(image := io.BytesIO(), "w") as file:
        write_element(file, "/", anndata.AnnData(obs=obs, obsm=dict(obsm)))
    path.write_bytes(image.getbuffer())


def _write_into_copy(
    path: Path,
    original: Source,
    obsm: Mapping[str, np.ndarray],
    carried: Mapping[str, pa.Array],
    added: Mapping[str, pa.Array],
) -> None:
    """The original's matrices are copied as bytes, and never loaded."""
    with opened(original) as file:
        obs = read_element(file["obs"])
        own = set(unique_names(name for name, _ in frame_columns(obs)))
        for place in ("X", "raw/X") if "raw/var" in file else ("X",):
            own.update(*filter(None, gene_names(file, place)))
        others = [key for key in file.get("obsm", ()) if key != "X_tsne"]
    _add_columns(obs, {name: entries for name, entries in carried.items() if name not in own} | dict(added))
    arrays = dict(zip(unique_names([*others, *obsm])[len(others) :], obsm.values(), strict=True))

    def add_to(file: Any) -> None:
        write_element(file, "obs", obs)
        if "obsm" not in file:
            write_element(file, "obsm", {})
        for key, array in arrays.items():
            write_element(file["obsm"], key, array)

    with opened(trial := io.BytesIO(), "w") as file:
        add_to(file)
    with path.open("wb") as copy, original.open("rb") if isinstance(original, Path) else original as source:
        source.seek(0)
        shutil.copyfileobj(source, copy, 1 << 20)
        copy.write(bytes(trial.getbuffer().nbytes + _SPARE_BYTES))
    with opened(path, "r+") as file:
        add_to(file)


def _row_names(carried: Mapping[str, pa.Array], n_rows: int) -> pd.Index:
    """The barcodes or other row names, by which the owner will join the map to the rest of the study."""
    for key in (ROW_NAME, "barcode"):
        names = as_text(carried[key]).to_pylist() if key in carried else []
        if len(set(names) - {None}) == n_rows:
            return pd.Index(names, dtype=object)
    return pd.Index(map(str, range(n_rows)), dtype=object)


def _add_columns(obs: pd.DataFrame, columns: Mapping[str, pa.Array]) -> None:
    for name, entries in columns.items():
        key = name.replace("/", "_")  # HDF5 reads a slash as a folder.
        if pa.types.is_integer(entries.type) or pa.types.is_floating(entries.type):
            obs[key] = entries.to_numpy(zero_copy_only=False)
        else:
            codes, levels = pd.factorize(as_text(entries).to_numpy(zero_copy_only=False), sort=True)
            obs[key] = pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object))
