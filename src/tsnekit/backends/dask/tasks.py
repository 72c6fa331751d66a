"""How work reaches the workers, and its results come back.

Every task is a pure function of its inputs, and no size depends on the workers. So Dask may run a task again
when a worker dies, and one seed gives the same bits on any number of workers.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

import dask
from dask.delayed import Delayed, delayed
from dask.utils import funcname, parse_bytes
from distributed import Client, KilledWorker, LocalCluster, as_completed, get_client

from tsnekit.runtime import parallel, progress, wording

_FAN_IN = 8  # results that one task combines, and so must hold


def chunk_bytes() -> int:
    return parse_bytes(dask.config.get("array.chunk-size"))


def task(function: Callable[..., Any], *arguments: Any) -> Delayed:
    """`function(*arguments)`, to be run on a worker."""
    key = f"{funcname(function).strip('_')}-{uuid4().hex}"
    return delayed(partial(_on_one_thread, function, wording.current()))(*arguments, dask_key_name=key)


def _on_one_thread(function: Callable[..., Any], words: wording.Wording, *arguments: Any) -> Any:
    with parallel.threads(1), wording.using(**vars(words)):  # Dask runs a task for each core
        return function(*arguments)


def combined(function: Callable[[list[Any]], Any], tasks: Sequence[Delayed]) -> Delayed:
    """Reduce the results a few at a time, in a fixed order."""
    while len(tasks) > 1:
        tasks = [task(function, list(tasks[some])) for some in parallel.pieces(len(tasks), _FAN_IN)]
    return tasks[0]


def kept(*tasks: Delayed) -> tuple[Delayed, ...]:
    """Start the tasks, and keep their results on the workers for as long as these handles live."""
    return dask.persist(*tasks)


def dask_client() -> Client | None:
    """None if Dask would run its tasks in this process."""
    try:
        return get_client()
    except ValueError:
        return None


def as_finished(title: str, tasks: Sequence[Delayed]) -> Iterator[tuple[int, Any]]:
    """Each task's number and result. They come one by one, or a worker would load all that it had spilt."""
    advance, client = progress.bar(title, len(tasks)), dask_client()
    if client is None:
        yield from enumerate(dask.compute(*tasks))
        advance(len(tasks))
        return
    numbers = {future: number for number, future in enumerate(client.compute(list(tasks)))}
    try:
        for future in as_completed(numbers):
            yield numbers.pop(future), future.result()
            future.release()
            advance()
    finally:
        client.cancel(list(numbers))


def results(title: str, tasks: Sequence[Delayed]) -> list[Any]:
    finished = dict(as_finished(title, tasks))
    return [finished[number] for number in range(len(tasks))]


@contextmanager
def connected(address: str, n_jobs: int | None = None) -> Iterator[Client]:
    """A client of the scheduler at `address`. "local" starts a worker for each core, and ends them after."""
    with ExitStack() as stack:
        # A fitted map travels inside the task graph, where the death of a worker cannot lose it.
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}))
        if address == "local":
            with parallel.threads(n_jobs):
                workers = parallel.thread_count()
            address = stack.enter_context(local_cluster(workers))
        try:
            yield stack.enter_context(Client(address))
        except KilledWorker as error:
            raise MemoryError(
                "Several workers died on one task, most likely for lack of memory. Give each more, or make "
                "the tasks smaller with DASK_ARRAY__CHUNK_SIZE=32MiB."
            ) from error


def local_cluster(workers: int, **options: Any) -> LocalCluster:
    """Worker processes that only this machine can reach."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Without a dashboard, the scheduler still serves its status, by default to all interfaces.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
        **options,
    )
