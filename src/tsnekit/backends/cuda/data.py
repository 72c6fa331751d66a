"""Brings a user's rows onto the GPU, and finds the equal ones there."""

from typing import Any

import cupy
import numpy as np

from tsnekit.backends.cuda.launch import gpu_kernel, items, require_memory
from tsnekit.graph.checks import checked, require_shape
from tsnekit.graph.distinct import column_salts, entry_hash
from tsnekit.runtime.gpu import gpu_type, is_on_gpu, is_tensor, to_gpu
from tsnekit.runtime.jit import Array


def checked_copy(X: Any, min_rows: int) -> Array:
    """X on the GPU, dense and finite. Rows that are there already never pass through the host."""
    if not is_on_gpu(X):
        X = checked(X, min_rows=min_rows)
        _require_room_for(X)
        return to_gpu(X)
    if X.__dlpack_device__()[1] != (current := cupy.cuda.Device().id):
        raise ValueError(
            f"X is on GPU {X.__dlpack_device__()[1]}, but GPU {current} is the current one. "
            "Choose with `with cupy.cuda.Device(number):`."
        )
    if is_tensor(X):  # DLPack takes no tensor with a gradient, and CuPy computes in no bfloat16
        X = X.detach().float() if str(X.dtype) == "torch.bfloat16" else X.detach()
    X = cupy.from_dlpack(X)
    require_shape(X.shape, min_rows)
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not {X.dtype}.")
    _require_room_for(X)
    X = X.astype(gpu_type(X), order="C")
    for row in cupy.flatnonzero(~cupy.isfinite(X).all(axis=1))[:1].tolist():
        checked(X[row : row + 1].get(), min_rows=1, first_row=row)  # names the place
    return X


def _require_room_for(X: Any) -> None:
    require_memory(X.size * np.dtype(gpu_type(X)).itemsize, "a copy of X")


def row_hashes(X: Array) -> np.ndarray:
    hashes = cupy.empty(len(X), np.uint64)
    _hash(len(X), X, cupy.asarray(column_salts(X.shape[1])), hashes)
    return hashes.get()


@gpu_kernel
def _hash(count: int, X: Array, salts: Array, hashes: Array) -> None:
    for row in items(count):
        total = np.uint64(0)
        for column in range(len(salts)):
            if X[row, column]:  # −0.0 is 0.0, which adds nothing
                total += entry_hash(np.float64(X[row, column]).view(np.uint64), salts[column])
        hashes[row] = total
