"""Where a fit runs: on the CPU, on a GPU, or on Dask's workers. Each library loads on first use."""

from typing import Any

from scipy import sparse

from tsnekit.backends.cpu import Cpu
from tsnekit.backends.protocol import Backend
from tsnekit.graph.checks import is_dask
from tsnekit.runtime.wording import option

DEVICES = ("cpu", "cuda")


def backend_for(device: str, cpu_only: list[str], X: Any) -> Backend:
    """`cpu_only` names what the job asks for that the GPU does not cover."""
    if device == "cuda":
        if cpu_only := cpu_only + ["Dask input"] * is_dask(X) + ["sparse data"] * sparse.issparse(X):
            gpu, cpu = option("device", "cuda"), option("device", "cpu")
            raise ValueError(f"{gpu} does not cover {', '.join(cpu_only)}. Use {cpu}.")
        from tsnekit.backends.cuda.backend import Gpu

        return Gpu()
    if is_dask(X):
        from tsnekit.backends.dask.backend import Dask

        return Dask()
    return Cpu()
