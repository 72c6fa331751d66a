"""Arrays that may be on a GPU. Importing this module loads no GPU library."""

from importlib import import_module
from typing import Any

import numpy as np

from tsnekit.runtime import parallel

_CUDA, _CUDA_MANAGED = 2, 13  # DLPack's numbers for these kinds of memory


def is_on_gpu(array: Any) -> bool:
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in (_CUDA, _CUDA_MANAGED)


def is_tensor(array: Any) -> bool:
    return hasattr(array, "requires_grad")


def library_of(array: Any) -> Any:
    """numpy or CuPy: the one that makes arrays beside this one."""
    return import_module("cupy") if is_on_gpu(array) else np


def to_host(array: Any) -> Any:
    return array.get() if is_on_gpu(array) else array


def gpu_type(X: Any) -> type:
    """Data on the GPU has one of two types, so that its kernels compile twice at most."""
    return np.float32 if np.can_cast(X.dtype, np.float32) else np.float64


def to_gpu(X: np.ndarray) -> Any:
    """A block at a time, since X may be a memory map, and CuPy would first copy it whole to pinned memory."""
    copy = import_module("cupy").empty(X.shape, gpu_type(X))
    for rows in parallel.pieces(len(X), 2**24 / X.shape[1]):
        copy[rows].set(np.ascontiguousarray(X[rows], copy.dtype))
    return copy
