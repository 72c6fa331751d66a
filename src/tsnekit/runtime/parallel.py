"""The threads of one job.

Work is cut into pieces whose bounds do not depend on the number of threads, and results come back in order,
so a sum has the same bits however many threads made it. Pieces are short, so that Ctrl-C acts at once.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any, TypeVar

from numba.core.event import install_listener

from tsnekit.runtime import blas, cgroups
from tsnekit.runtime.jit import CompileNotice

# A step on this many points takes less time than handing part of it to another thread.
TOO_FEW_POINTS = 2500

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class _Team:
    pool: ThreadPoolExecutor
    size: int
    interrupted: bool = False


_team: ContextVar[_Team | None] = ContextVar("team", default=None)


def cores() -> int:
    """That this process may use. joblib would tell too, but takes as long to import as a small search."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *cgroups.core_quotas()])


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
    count = n_jobs if n_jobs > 0 else max(1, cores() + 1 + n_jobs)
    with (
        blas.single_threaded,
        install_listener("numba:compile", CompileNotice()),
        # Some BLAS libraries keep their limit for each thread.
        ThreadPoolExecutor(max(1, count - 1), "tsnekit", blas.set_threads) as pool,
    ):
        token = _team.set(team := _Team(pool, count))
        try:
            yield
        finally:
            team.interrupted = True
            _team.reset(token)


@contextmanager
def alone() -> Iterator[None]:
    """Keep all work on the calling thread, even inside a job that has more."""
    token = _team.set(None)
    try:
        with threads(1):
            yield
    finally:
        _team.reset(token)


def thread_count() -> int:
    team = _team.get()
    return team.size if team else 1


def each(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[function(item) for item in items]` on the job's threads. The function may itself call `each`."""
    team = _team.get()
    if team is None or len(items) < 2:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    pending = deque(range(1, len(items)))

    def take() -> int | None:
        try:
            return pending.popleft()
        except IndexError:
            return None

    def drain(index: int | None) -> None:
        try:
            while index is not None:
                if team.interrupted:
                    raise CancelledError
                results[index] = function(items[index])
                index = take()
        except BaseException as error:
            team.interrupted |= isinstance(error, KeyboardInterrupt)
            pending.clear()
            raise

    count = min(team.size, len(items)) - 1
    job = [lambda: drain(take())]
    helpers = [team.pool.submit(copy_context().run, lambda: job[0]()) for _ in range(count)]
    try:
        drain(0)
    finally:
        # A helper that has not started is dropped, so a nested call never waits for a busy thread.
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
        job.clear()  # dropped helpers stay in the pool's queue, and must not keep the work's arrays alive
    for error in filter(None, errors):
        raise error
    return results


def run(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    return each(lambda task: task(), tasks)


def pieces(total: int, size: float) -> list[slice]:
    """Cut `range(total)` into even slices of at most `size`, and at least one item."""
    count = -(-total // max(1, int(size)))
    return [slice(total * piece // count, total * (piece + 1) // count) for piece in range(count)]
