"""Holds BLAS to one thread while any job runs: its own threads would fight ours, and change the sums."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def native_pools() -> ThreadpoolController:
    """The BLAS libraries of numpy and SciPy. Finding them takes milliseconds."""
    import scipy.linalg  # noqa: F401  (loads both)

    return ThreadpoolController()


def set_threads(counts: list[int] | None = None) -> list[int]:
    """Set each BLAS library's threads, to one by default, and return what they were."""
    pools = native_pools().select(user_api="blas")
    before = [library.num_threads for library in pools.lib_controllers]
    # threadpoolctl reserves OpenBLAS for the thread that last set it, until that thread leaves a `with`
    # block.
    for library, count in zip(pools.lib_controllers, counts or [1] * len(before), strict=True):
        library.set_num_threads(count)
    with pools.limit(limits=None):
        return before


class _SharedLimit:
    """The limit is process-wide, so the first job to start sets it, and the last to end lifts it."""

    def __init__(self) -> None:
        self._lock, self._jobs = threading.Lock(), 0
        self._before: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._jobs:
                self._before = set_threads()
            self._jobs += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                set_threads(self._before)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """Gives BLAS its own threads for a while, to repeat a sum that was once made with them."""
        limits = set_threads(self._before) if self._jobs else None
        try:
            yield
        finally:
            if limits:
                set_threads(limits)


single_threaded = _SharedLimit()
