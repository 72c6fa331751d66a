"""On a machine's first run, a second process compiles the layout's kernels while the first finds neighbours.

numba compiles on one core. So that process lays out a small graph, which leaves the kernels in numba's cache.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar

import numpy as np

from tsnekit.graph.records import Affinities
from tsnekit.graph.rows import SparseRows
from tsnekit.layout.fitting import optimize
from tsnekit.layout.moves import adaptive_move
from tsnekit.layout.settings import Settings
from tsnekit.runtime.jit import awaits_compiling

_running: ContextVar[subprocess.Popen[bytes] | None] = ContextVar("running", default=None)


@contextmanager
def beside(dimensions: int) -> Iterator[None]:
    """Rehearses in another process, if the cache lacks the kernels. If that fails, they compile here."""
    with ExitStack() as stack:
        if awaits_compiling(adaptive_move):
            with suppress(OSError):
                process = stack.enter_context(_start(dimensions))
                stack.callback(process.kill)
                stack.callback(_running.reset, _running.set(process))
        yield


def wait() -> None:
    """Call it before the layout: numba's cache is not safe to read while another process writes to it."""
    if process := _running.get():
        process.wait()


def rehearse(dimensions: int) -> None:
    """Lays out separate groups, with each way to find the repulsion that a default run chooses between."""
    groups, size, k, rng = 4, 50, 10, np.random.default_rng(0)
    rows = np.arange(groups * size)[:, None]
    steps = 1 + rng.random((len(rows), size - 1)).argsort(axis=1)[:, :k]
    neighbors = (rows - rows % size + (rows + steps) % size).astype(np.int32)
    affinities = Affinities(SparseRows.from_table(neighbors, np.full(neighbors.shape, 1 / k, np.float32)))
    guide = rng.normal(size=(groups, dimensions)).repeat(size, axis=0) + rng.random((len(rows), dimensions))
    for method in "fft", "barnes_hut":
        settings = Settings(n_components=dimensions, method=method)
        optimize(affinities, settings, init="guide", guide=guide, random_state=0, n_jobs=1)


def _start(dimensions: int) -> subprocess.Popen[bytes]:
    # -P keeps the scripts in the user's folder from standing in for libraries.
    command, nothing = [sys.executable, "-P", "-m", __name__, str(dimensions)], subprocess.DEVNULL
    return subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing)


if __name__ == "__main__":
    import gc

    gc.disable()  # the process is short, and sweeping the compiler's objects would take a tenth of it
    rehearse(int(sys.argv[1]))
    gc.freeze()
