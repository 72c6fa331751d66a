"""The compile options of every kernel, in one place."""

import inspect
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

# Fused multiply-add is the only liberty taken with floats: infinities and NaN keep their meaning,
# and sums keep their order.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy"}
_njit = partial(numba.njit, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)


# Inside a kernel, numba and not numpy gives an array its meaning.
Array = Any
# Zeros, one for each dimension of the map: a tuple's length is known when a kernel compiles.
Axes = tuple[int, ...]


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, release the GIL while running, and cache on disk where there is a place."""
    return cached_where_possible(_njit, function)


def cached_where_possible(jit: Callable[..., Any], function: Callable[..., Any]) -> Any:
    try:
        return jit(cache=True)(function)
    except RuntimeError:  # numba found no writable folder: compile in each process instead
        return jit()(function)


def awaits_compiling(function: Callable[..., Any]) -> bool:
    """Whether the cache has a place for the kernels in this function's file, but none as new as the file."""
    source = Path(inspect.getfile(function))
    if numba.config.DISABLE_JIT or not (folder := cached_where_possible(_njit, function).stats.cache_path):
        return False
    changed = source.stat().st_mtime
    return not any(index.stat().st_mtime >= changed for index in Path(folder).glob(f"{source.stem}.*.nbi"))


def formula(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call a function, which stays an ordinary one for Python."""
    # A formula allocates nothing, and counting references to its arrays would cost more than its work.
    return register_jitable(_nrt=False, forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


class CompileNotice(event.Listener):
    """Explains the pause, once in a process, when a kernel is not in the cache."""

    given = False

    def on_start(self, event: event.Event) -> None:
        if not CompileNotice.given and event.data["dispatcher"].py_func.__module__.startswith("tsnekit."):
            CompileNotice.given = True
            logging.getLogger("tsnekit").warning(
                "tsnekit is compiling its kernels for this machine. Later runs load them from the cache."
            )

    def on_end(self, event: event.Event) -> None:
        pass
