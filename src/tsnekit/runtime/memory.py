"""Refuses a job that cannot fit, before it starts."""

from pathlib import Path

import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ALWAYS_FITS = 2**26


class TooLarge(MemoryError, ValueError):
    """The job needs more memory than is free. Callers may treat it as either kind of error."""


def available() -> int:
    free = psutil.virtual_memory().available
    # In a container, psutil reports the host's memory.
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


def require(n_bytes: float, what: str, advice: str, free: int | None = None) -> None:
    if n_bytes <= _ALWAYS_FITS:
        return
    free = available() if free is None else free
    if n_bytes > free:
        raise TooLarge(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            f"{advice}"
        )
