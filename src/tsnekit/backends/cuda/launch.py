"""The GPU itself: whether there is one, its memory, and how kernels start."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import cupy
from numba import cuda

from tsnekit.runtime import memory, parallel
from tsnekit.runtime.jit import Array, cached_where_possible

_THREADS_PER_BLOCK = 128
_LEAST_BLOCKS = 128  # numba warns of fewer

ADVICE = "Free some, fit a sample and place the rest with transform, or use device='cpu'."


class NoGpu(RuntimeError, ValueError):
    """There is no usable GPU. Callers may treat it as either kind of error."""


@contextmanager
def session() -> Iterator[None]:
    """Work on CuPy's current GPU. Kernels go to its default stream, so CuPy's own work must too."""
    try:
        cupy.cuda.Device().synchronize()  # the caller's arrays may still be being written on other streams
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise NoGpu(f"device='cuda' needs an NVIDIA GPU and its driver. CUDA says: {error}") from error
    try:
        with cupy.cuda.Stream.null, parallel.alone():  # the current GPU and stream belong to this thread
            yield
        cupy.cuda.Device().synchronize()
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise memory.TooLarge(f"The GPU's memory ran out ({error}). {ADVICE}") from error


def require_memory(n_bytes: float, what: str) -> None:
    free = cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
    memory.require(n_bytes, f"On the GPU, {what}", ADVICE, free)


def gpu_kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Make a kernel callable as a function. Its first argument is the count that it gives to `items`."""
    compiled = cached_where_possible(cuda.jit, function)

    @wraps(function)
    def launch(count: int, *arguments: Any) -> None:
        if count:
            blocks = max(-(-count // _THREADS_PER_BLOCK), _LEAST_BLOCKS)
            compiled[blocks, _THREADS_PER_BLOCK](count, *arguments)

    return launch


@cuda.jit(device=True)
def items(count: int) -> range:
    """This thread's share of `range(count)`. No kernel's threads wait for each other."""
    return range(cuda.grid(1), count, cuda.gridsize(1))


@cuda.jit(device=True)
def add_at(sums: Array, place: Any, amount: int) -> None:
    """Of integers, whose sum does not depend on the order in which threads arrive."""
    cuda.atomic.add(sums, place, amount)
