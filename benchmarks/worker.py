"""Times one tool, in its own process: `python worker.py JOB`, where JOB is a JSON file.

It runs in the peers' environment too, so it imports nothing from the project.
"""

import json
import os
import sys
import time
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from scipy import sparse

# Each tool's estimator, and what it needs beyond its defaults to use all cores and its fastest method.
TOOLS = {
    "tsnekit": ("tsnekit.TSNE", {"random_state": 0}),
    "umap-learn": ("umap.UMAP", {"compatibility_layout": False}),  # a seed would keep it to one thread
    "pacmap": ("pacmap.PaCMAP", {}),
    "tsne-h2pack": ("tsne_h2pack.TSNE", {"random_state": 0, "n_jobs": os.cpu_count()}),
    "scikit-learn-intelex": ("sklearnex.manifold.TSNE", {"random_state": 0}),
    "manifolds-rs": ("manifolds_rs.TSNE", {"seed": 0, "approx": "fft_3k"}),
    "openTSNE": ("openTSNE.sklearn.TSNE", {"random_state": 0, "n_jobs": -1}),
    "scikit-learn": ("sklearn.manifold.TSNE", {"random_state": 0, "n_jobs": -1}),
}
GPU_TOOLS = {
    "tsnekit-cuda": ("tsnekit.TSNE", {"random_state": 0, "device": "cuda"}),
    "cuml-cu12": ("cuml.manifold.TSNE", {}),
}

# These compile kernels on first use, some of them only for large inputs. The others need only waking.
WARM_UP_ROWS = {"tsnekit": 20_000, "umap-learn": 13_000, "tsne-h2pack": 13_000, "tsnekit-cuda": 70_000}


def load(path):
    return sparse.load_npz(path) if str(path).endswith(".npz") else np.load(path)


def save(name, X):
    path = f"{name}.npz" if sparse.issparse(X) else f"{name}.npy"
    (sparse.save_npz if sparse.issparse(X) else np.save)(path, X)
    return path


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss would start from the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    if sys.platform == "win32":
        return import_module("psutil").Process().memory_info().peak_wset / 1e6
    resource = import_module("resource")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def median_seconds(work, repeat_under):
    """And the result. Short runs are repeated, for every tool alike, or one hiccup would decide a ratio."""
    times = []
    while not times or (len(times) < 5 and sum(times) < repeat_under):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return float(np.median(times)), result


def time_run(tool, run, repeat_under, warm_up):
    name, defaults = (TOOLS | GPU_TOOLS)[tool]
    estimator, settings, X = resolve_name(name), defaults | run["settings"], load(run["input"])
    if settings.pop("place", False):  # the last fifth, into a map of the rest
        model = estimator(**settings).fit(X[: -len(X) // 5])
        seconds, Y = median_seconds(lambda: model.transform(X[-len(X) // 5 :]), repeat_under)
    else:
        if warm_up and settings.get("metric") != "precomputed":
            rows = WARM_UP_ROWS.get(tool, 0)
            estimator(**settings).fit_transform(X[: max(rows, 300, 4 * int(settings.get("perplexity", 0)))])
        seconds, Y = median_seconds(lambda: estimator(**settings).fit_transform(X), repeat_under)
    np.save(run["map"], np.asarray(Y))
    return {"seconds": seconds, "megabytes": peak_megabytes()}


def main(job):
    """The first two runs are warmed up: a small one and a large one."""
    results = []
    for number, run in enumerate(job["runs"]):
        try:
            results.append(time_run(job["tool"], run, job["repeat_under"], warm_up=number < 2))
        except (TypeError, ValueError, MemoryError) as error:
            results.append({"failure": f"{type(error).__name__}: {error}"[:80]})
        Path(job["result"]).write_text(json.dumps(results))  # each time, since a peer may crash


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
