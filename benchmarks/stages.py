"""Each stage's share of a fit, and how near its hot loops come to what one core of this machine can do."""

import time
from collections import Counter

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.worker import median_seconds
from tsnekit import TSNE
from tsnekit.backends import cpu
from tsnekit.graph import dense, scan
from tsnekit.layout import divergence, fitting, grid
from tsnekit.layout.loops import CPU_LOOPS

STAGES = {
    "search": (dense.DenseIndex, "knn_graph"),
    "perplexities": (cpu, "calibrate"),
    "symmetrisation": (CPU_LOOPS, "symmetrize"),
    "descent": (fitting, "descend"),
    "KL": (divergence.Divergence, "__call__"),
}
LOOPS = {
    "scan": (scan, "_scan"),
    "attraction": (CPU_LOOPS, "attract"),
    "repulsion": (CPU_LOOPS, "repel"),
    "convolution": (grid, "potential_of"),
}
seconds, work = Counter(), Counter()


def watch(name, module, function):
    original = getattr(module, function)

    def timed(*arguments, **options):
        began = time.perf_counter()
        result = original(*arguments, **options)
        seconds[name] += time.perf_counter() - began
        if name == "scan":
            queries, _, _, _, starts, stops, visits = arguments[:7]
            work[name] += visits.sum(axis=1) @ (stops - starts) * scan.TILE * queries.shape[1]
        elif name == "attraction":
            work[name] += len(arguments[1].graph.values)
        return result

    (object.__setattr__ if module is CPU_LOOPS else setattr)(module, function, timed)  # it is frozen


def fit(X, n_jobs):
    seconds.clear()
    work.clear()
    return median_seconds(lambda: TSNE(random_state=0, n_jobs=n_jobs).fit(X), 0)[0]


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, dir_okay=False))
def main(data):
    X = np.load(data)
    TSNE().fit(X[:13_000])
    for name, place in STAGES.items():
        watch(name, *place)
    whole = fit(X, None)
    click.echo(f"{whole:.2f} s: " + ", ".join(f"{name} {seconds[name] / whole:.0%}" for name in STAGES))

    for name, place in LOOPS.items():
        watch(name, *place)
    whole = fit(X, 1)
    click.echo(
        f"One core, {whole:.2f} s: " + ", ".join(f"{name} {seconds[name] / whole:.0%}" for name in LOOPS)
    )
    square, long = np.ones((2000, 2000), np.float32), np.ones(2**27, np.float32)
    with threadpool_limits(1):
        products = 2000**3 / median_seconds(lambda: square @ square, 2)[0]
    bandwidth = long.nbytes / median_seconds(long.max, 2)[0]
    click.echo(f"Scan: {work['scan'] / seconds['scan']:.3g} terms a second. BLAS: {products:.3g}")
    rate = 8 * work["attraction"] / seconds["attraction"]
    click.echo(f"Attraction: {rate:.3g} bytes of edges a second. Reading memory: {bandwidth:.3g}")


if __name__ == "__main__":
    main()
