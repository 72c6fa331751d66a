"""Brings a user's rows onto the card, and finds the equal ones there."""

from typing import Any

import cupy
import numpy as np

from tsnekit.cuda.launch import card_kernel, items, require_memory
from tsnekit.graph.checks import MAX_ROWS, checked
from tsnekit.graph.distinct import cell_hash, column_salts, row_hashes
from tsnekit.runtime.card import card_type, is_on_card, is_tensor, to_card
from tsnekit.runtime.jit import Array


def checked_copy(X: Any, min_rows: int = 2) -> Array:
    """X on the card, dense and finite. Rows that are there already never pass through the host."""
    if not is_on_card(X):
        X = checked(X, min_rows=min_rows)
        _require_room_for(X)
        return to_card(X)
    if X.__dlpack_device__()[1] != (current := cupy.cuda.Device().id):
        raise ValueError(
            f"X is on card {X.__dlpack_device__()[1]}, but card {current} is the current one. "
            "Choose with `with cupy.cuda.Device(number):`."
        )
    if is_tensor(X):  # DLPack takes no tensor with a gradient, and CuPy computes in no bfloat16
        X = X.detach().float() if str(X.dtype) == "torch.bfloat16" else X.detach()
    X = cupy.from_dlpack(X)
    if X.ndim != 2 or X.dtype.kind not in "biuf" or not (min_rows <= len(X) <= MAX_ROWS and X.size):
        raise ValueError(
            f"X must be a 2-D array of real numbers with {min_rows} to {MAX_ROWS:,} rows, "
            f"not {X.dtype} of shape {X.shape}."
        )
    _require_room_for(X)
    X = X.astype(card_type(X), order="C")
    for row in cupy.flatnonzero(~cupy.isfinite(X).all(axis=1))[:1].tolist():
        checked(X[row : row + 1].get(), min_rows=1, first_row=row)  # names the cell
    return X


def _require_room_for(X: Any) -> None:
    require_memory(X.size * np.dtype(card_type(X)).itemsize, "a copy of X")


@row_hashes.register(cupy.ndarray)
def _row_hashes(X: Array) -> np.ndarray:
    hashes = cupy.empty(len(X), np.uint64)
    _hash(len(X), X, cupy.asarray(column_salts(X.shape[1])), hashes)
    return hashes.get()


@card_kernel
def _hash(count: int, X: Array, salts: Array, hashes: Array) -> None:
    for row in items(count):
        total = np.uint64(0)
        for column in range(len(salts)):
            if X[row, column]:  # −0.0 is 0.0, which adds nothing
                total += cell_hash(np.float64(X[row, column]).view(np.uint64), salts[column])
        hashes[row] = total
