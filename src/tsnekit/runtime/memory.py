"""Refuses a job that cannot fit, before it starts."""

from collections.abc import Iterator

import psutil

from tsnekit.runtime import cgroups

_ALWAYS_FITS = 2**26  # bytes: less than the libraries take, so small jobs need not ask the system


class TooLarge(MemoryError, ValueError):
    """The job needs more memory than is free. Callers may treat it as either kind of error."""


def available() -> int:
    """The bytes that this process can still take, under the tightest of the machine's and its own limits."""
    return max(0, min([psutil.virtual_memory().available, *cgroups.headrooms(), *_ulimit_headrooms()]))


def _ulimit_headrooms() -> Iterator[int]:
    """Under `ulimit -v` and `ulimit -d`, which count memory that is reserved, whether it is used or not."""
    if hasattr(psutil, "RLIMIT_AS"):  # Linux and FreeBSD
        process = psutil.Process()
        held = process.memory_info()
        for kind, used in (psutil.RLIMIT_AS, held.vms), (psutil.RLIMIT_DATA, held.data):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - used


def require(n_bytes: float, what: str, advice: str, free: int | None = None) -> None:
    if n_bytes <= _ALWAYS_FITS:
        return
    free = available() if free is None else free
    if n_bytes > free:
        raise TooLarge(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            f"{advice}"
        )
