"""Times one tool on one input, in its own process: `python worker.py JOB`, where JOB is JSON.

It runs in the peers' environment too, so it imports nothing from the project.
"""

import json
import os
import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy import sparse

# Each tool's module, and what it needs beyond its defaults to use all cores and its fastest method.
TOOLS = {
    "tsnekit": ("tsnekit", {"random_state": 0}),
    "tsne-h2pack": ("tsne_h2pack", {"random_state": 0, "n_jobs": os.cpu_count()}),
    "scikit-learn-intelex": ("sklearnex.manifold", {"random_state": 0}),
    "manifolds-rs": ("manifolds_rs", {"seed": 0, "approx": "fft_3k"}),
    "openTSNE": ("openTSNE.sklearn", {"random_state": 0, "n_jobs": -1}),
    "scikit-learn": ("sklearn.manifold", {"random_state": 0, "n_jobs": -1}),
}

# Two tools compile kernels on first use, some of them only above 12,000 rows. The others need only waking.
WARM_UP_ROWS = {"tsnekit": 13_000, "tsne-h2pack": 13_000}


def load(path):
    return sparse.load_npz(path) if str(path).endswith(".npz") else np.load(path)


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss would start from the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    if sys.platform == "win32":
        return import_module("psutil").Process().memory_info().peak_wset / 1e6
    resource = import_module("resource")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main(job):
    module, defaults = TOOLS[job["tool"]]
    estimator, settings, X = import_module(module).TSNE, defaults | job["settings"], load(job["input"])
    rows = WARM_UP_ROWS.get(job["tool"], 0)
    estimator(**settings).fit_transform(X[: rows if X.shape[0] > 4000 and rows else 300])
    times = []
    # Short runs are repeated, for every tool alike, because one hiccup would decide their ratio.
    while not times or (len(times) < 5 and sum(times) < job["repeat_under"]):
        began = time.perf_counter()
        Y = estimator(**settings).fit_transform(X)
        times.append(time.perf_counter() - began)
    np.save(job["map"], np.asarray(Y))
    Path(job["result"]).write_text(json.dumps({"seconds": np.median(times), "megabytes": peak_megabytes()}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
