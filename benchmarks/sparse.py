"""Whole fits of bits and of sparse documents.

    python -m benchmarks.sparse bits [BITS.npy]
    python -m benchmarks.sparse documents [WEIGHTS.npz] [--metric euclidean]

Without a file, the input is generated. Documents are fitted at a tenth of their rows and at all of them.
Beside the recall that a fit reports stands one measured by SciPy or scikit-learn, on other rows.
"""

import argparse
import time

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances

from benchmarks import inputs
from tsnekit.graph.distinct import distinct_rows
from tsnekit.graph.metric import Metric
from tsnekit.pipeline.fit import fit
from tsnekit.pipeline.settings import FitSettings, Job

CHECKED_ROWS = 500
WARM_UP_ROWS = 20_000  # enough to compile the approximate search


def true_recall(X, metric, nearest):
    rows = np.random.default_rng(1).choice(X.shape[0], CHECKED_ROWS, replace=False)
    true = pairwise_distances(X[rows], X, metric)
    true[range(len(rows)), rows] = np.inf
    found = np.take_along_axis(true, nearest.graph.table()[0][rows, :10], axis=1)
    return np.mean(found <= np.partition(true, 9)[:, 9:10] * (1 + 1e-4))


def timed(X, metric):
    start = time.perf_counter()
    result = fit(X, FitSettings(metric=metric, random_state=0), Job())
    return time.perf_counter() - start, result


def report(X, metric):
    timed(X[:WARM_UP_ROWS], metric)
    seconds, result = timed(X, metric)
    distinct = X[distinct_rows(X, Metric(metric)).first]
    recalls = (
        f"{result.neighbor_recall:.3f} reported, {true_recall(distinct, metric, result.nearest):.3f} measured"
    )
    print(f"{X.shape[0]:,} × {X.shape[1]:,}, {metric}: {seconds:.2f} s; recall {recalls}", flush=True)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["bits", "documents"])
    parser.add_argument("file", nargs="?")
    parser.add_argument("--metric", default="cosine", help="for documents")
    options = parser.parse_args()
    if options.kind == "bits":
        X = np.load(options.file) != 0 if options.file else inputs.groups(50_000, 1024) > 0
        for metric in ("euclidean", "jaccard", "dice", "hamming"):
            report(X, metric)
    else:
        X = sparse.csr_array(sparse.load_npz(options.file)) if options.file else inputs.words(200_000, 50_000)
        tenth, whole = (report(rows, options.metric) for rows in (X[: X.shape[0] // 10], X))
        print(f"Ten times the rows take {whole / tenth:.1f} times as long.")


if __name__ == "__main__":
    main()
