"""NumPy's .npy and .npz files, and SciPy's sparse .npz."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from tsnekit.io.columns import build_table, side_columns
from tsnekit.io.table import ReadOptions, Source, StoredMatrix, Table, listed, unique_names
from tsnekit.runtime.memory import require
from tsnekit.runtime.wording import option

_SPARSE_KEYS = {
    "format",
    "shape",
    "data",
    "indices",
    "indptr",
    "row",
    "col",
    "coords",
    "offsets",
    "_is_array",
}


def read_npy(source: Source, options: ReadOptions) -> Table:
    array = np.load(source, mmap_mode="r" if isinstance(source, Path) else None)
    if array.dtype.names:
        return build_table(((name, array[name]) for name in array.dtype.names), len(array), options)
    values = as_matrix(array, "The array")
    return Table(len(values), {}, StoredMatrix("the array", values))


def read_npz(source: Source, options: ReadOptions) -> Table:
    arrays, notes = _load_npz(source)
    blocks = [
        key for key, array in arrays.items() if math.prod(array.shape[1:]) > 1 and array.dtype.kind in "biuf"
    ]
    key = options.use or (
        blocks[0] if len(blocks) == 1 else next((k for k in blocks if k in ("X", "x")), None)
    )
    if key is None or key not in arrays:
        shapes = listed((f"{name} {array.shape}" for name, array in arrays.items()), 20)
        problem = f"has no array {key!r}" if key else f"has {len(blocks) or 'no'} 2-D arrays of numbers"
        raise ValueError(
            " ".join([f"The file {problem}. Choose the features with {option('use')}: {shapes}.", *notes])
        )
    if options.use is None and len(blocks) > 1:
        notes.append(f"Of the 2-D arrays {listed(blocks)}, reading {key}. ({option('use')} chooses another.)")
    values = as_matrix(arrays.pop(key), f"Array {key!r}")
    n_rows, n_columns = values.shape
    flat = {
        name: array.ravel() for name, array in arrays.items() if array.shape[1:] in ((), (1,)) and array.ndim
    }
    carried = {name: array for name, array in flat.items() if len(array) == n_rows}
    for name, codes in list(carried.items()):
        meanings = flat.get(f"{name}_names")
        if meanings is not None and codes.dtype.kind in "iu" and np.isin(codes, range(len(meanings))).all():
            carried[f"{name}_name"] = flat.pop(f"{name}_names")[codes]
    texts = [
        a for name, a in flat.items() if name not in carried and a.dtype.kind in "US" and len(a) == n_columns
    ]
    names = unique_names(texts[0].astype(str).tolist()) if len(texts) == 1 else None
    columns = side_columns(carried.items(), "arrays of matching length")
    return Table(n_rows, columns, StoredMatrix(key, values, names), notes=tuple(notes))


def as_matrix(array: Any, what: str) -> Any:
    """One row for each item along the first axis, so that a stack of images becomes rows of pixels."""
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise ValueError(
            f"{what} must hold rows of real numbers, but is {array.dtype} of shape {array.shape}."
        )
    return array if array.ndim == 2 else array.reshape(len(array), math.prod(array.shape[1:]))


def dense(values: Any) -> np.ndarray:
    return values.toarray() if hasattr(values, "toarray") else np.asarray(values)


def holds_counts(values: Any) -> bool:
    """Whether a dense or sparse matrix has only whole numbers, and none below zero."""
    stored = values if isinstance(values, np.ndarray) else values.data
    parts = np.array_split(stored, stored.size // (1 << 20) + 1)  # so that the test needs little memory
    return all(part.min(initial=0) >= 0 and (part == np.rint(part)).all() for part in parts)


def _load_npz(source: Source) -> tuple[dict[str, Any], list[str]]:
    arrays: dict[str, Any] = {}
    notes = []
    with np.load(source) as archive:
        size = sum(member.file_size for member in archive.zip.infolist())
        require(size, "Reading this file", "Save the features as .npy, which is read in blocks.")
        is_sparse = {"format", "shape", "data"} <= set(archive)
        for key in archive:
            try:
                if not (is_sparse and key in _SPARSE_KEYS):
                    arrays[key] = np.asarray(archive[key])
            except ValueError:
                notes.append(f"Skipped {key!r}: loading pickled objects could run code. Save it as str.")
    if is_sparse:
        import scipy.sparse

        if not isinstance(source, Path):
            source.seek(0)
        matrix = scipy.sparse.csr_array(scipy.sparse.load_npz(source))
        matrix.check_format()
        arrays["X"] = matrix
    return arrays, notes
