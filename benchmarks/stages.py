"""Each stage's time on one thread and on several, and the share of it that is serial by Amdahl's law."""

import time
from collections import Counter

import click
import numpy as np
import pandas as pd

from benchmarks.worker import WARM_UP_ROWS
from tsnekit import TSNE
from tsnekit.backends import cpu
from tsnekit.graph.dense import DenseIndex
from tsnekit.layout import fitting
from tsnekit.layout.divergence import Divergence
from tsnekit.layout.loops import CPU_LOOPS
from tsnekit.layout.sketch import Sketcher

# Where each stage's work is called. The start from PCA runs beside the search, so it has no time of its own.
STAGES = {
    "search": [(DenseIndex, "knn_graph")],
    "perplexities": [(cpu, "calibrate")],
    "sketch": [(Sketcher, "groups"), (Sketcher, "continuum")],
    "symmetrisation": [(CPU_LOOPS, "symmetrize")],
    "descent": [(fitting, "descend")],
    "KL": [(Divergence, "__call__")],
}


class Stopwatch:
    """Times the stages. One that runs inside another counts toward the outer."""

    def __init__(self):
        self.seconds, self.is_running = Counter(), False
        for stage, places in STAGES.items():
            for owner, name in places:
                assign = object.__setattr__ if owner is CPU_LOOPS else setattr  # it is frozen
                assign(owner, name, self.timed(stage, getattr(owner, name)))

    def timed(self, stage, function):
        def call(*arguments, **options):
            if self.is_running:
                return function(*arguments, **options)
            self.is_running, began = True, time.perf_counter()
            result = function(*arguments, **options)
            self.is_running = False
            self.seconds[stage] += time.perf_counter() - began
            return result

        return call

    def fit(self, X, threads):
        """The seconds of each stage, and the map."""
        self.seconds.clear()
        began = time.perf_counter()
        Y = TSNE(random_state=0, n_jobs=threads).fit_transform(X)
        whole = time.perf_counter() - began
        return {**self.seconds, "the rest": whole - self.seconds.total(), "whole fit": whole}, Y


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, dir_okay=False))
@click.option("--threads", default=2, show_default=True, type=click.IntRange(2), help="To compare with one.")
@click.option("--repeats", default=5, show_default=True, help="The median of this many fits is shown.")
def main(data, threads, repeats):
    X, stopwatch = np.load(data), Stopwatch()
    stopwatch.fit(X[: WARM_UP_ROWS["tsnekit"]], threads)
    runs, maps = {1: [], threads: []}, {}
    for _ in range(repeats):  # in turns, so that a busy moment of the machine strikes both alike
        for count, its_runs in runs.items():
            seconds, maps[count] = stopwatch.fit(X, count)
            its_runs.append(seconds)
    one, several = (pd.DataFrame(its_runs).median() for its_runs in runs.values())
    table = pd.DataFrame({"1 thread": one, f"{threads} threads": several, "speed-up": one / several})
    table["serial share"] = (threads * several / one - 1) / (threads - 1)
    click.echo(table.to_string(float_format="{:.3f}".format))
    click.echo(f"The maps have {'the same' if np.array_equal(*maps.values()) else 'different'} bits.")


if __name__ == "__main__":
    main()
