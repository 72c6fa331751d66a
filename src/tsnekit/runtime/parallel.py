"""The threads of one job.

Work is cut into pieces whose bounds do not depend on the number of threads, and results come back in order,
so a sum has the same bits however many threads made it. Pieces are short, so that Ctrl-C acts at once.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from joblib import cpu_count
from numba.core.event import install_listener
from threadpoolctl import ThreadpoolController

from tsnekit.runtime.jit import CompileNotice

Item = TypeVar("Item")
Result = TypeVar("Result")

_team: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("team", default=None)


@cache
def native_pools() -> ThreadpoolController:
    """The BLAS and OpenMP libraries of numpy, SciPy and scikit-learn. Finding them takes milliseconds."""
    import sklearn.utils.extmath  # noqa: F401  (loads all three)

    return ThreadpoolController()


class _ProcessSettings:
    """What is process-wide: the first job to start sets it, and the last to end restores it."""

    def __init__(self) -> None:
        self._lock, self._jobs, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._jobs:
                self._undo.enter_context(native_pools().select(user_api="blas").limit(limits=1))
                self._undo.enter_context(install_listener("numba:compile", CompileNotice()))
            self._jobs += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                self._undo.close()


_process_settings = _ProcessSettings()


@contextmanager
def threads(n_jobs: int | None = None) -> Iterator[None]:
    """Give `run` and `each` this many threads: None for all cores, -2 for all but one.

    Inside another such block, the outer one's threads serve.
    """
    if n_jobs == 0:
        raise ValueError("n_jobs=0 has no meaning: give a number of threads, or None for all cores.")
    if _team.get():
        yield
        return
    n_jobs = -1 if n_jobs is None else n_jobs
    count = n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)
    with _process_settings, ThreadPoolExecutor(max(1, count - 1), "tsnekit") as pool:
        token = _team.set((pool, count))
        try:
            yield
        finally:
            _team.reset(token)


def thread_count() -> int:
    team = _team.get()
    return team[1] if team else 1


def each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[function(item) for item in items]` on the job's threads. The function may itself call `each`."""
    team = _team.get()
    if team is None or len(items) < 2:
        return [function(item) for item in items]
    pool, count = team
    results: list[Any] = [None] * len(items)
    pending = deque(range(len(items)))

    def drain() -> None:
        while True:
            try:
                index = pending.popleft()
            except IndexError:
                return
            try:
                results[index] = function(items[index])
            except BaseException:
                pending.clear()
                raise

    helpers = [pool.submit(copy_context().run, drain) for _ in range(min(count, len(items)) - 1)]
    try:
        drain()
    finally:
        pending.clear()
        # A helper that has not started is dropped, so a nested call never waits for a busy thread.
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


def run(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    return each(lambda task: task(), tasks)


def pieces(total: int, size: float) -> list[slice]:
    """Cut `range(total)` into even slices of at most `size`, and at least one item."""
    count = -(-total // max(1, int(size)))
    return [slice(total * piece // count, total * (piece + 1) // count) for piece in range(count)]
