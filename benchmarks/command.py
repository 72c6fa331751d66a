"""Time what a user of the command waits for, each beside its baseline.

Jobs that are compared take turns, so that a busy moment of the machine strikes them alike.
"""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import click
import pyarrow as pa
import pyarrow.csv
from sklearn.datasets import make_blobs

import tsnekit

SMALL = 3500
PARTS = ("small", "first", "large", "vectors")


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def command(*arguments, **environment):
    python("-m", "tsnekit", *arguments, **environment)


def first_run(path, **environment):
    with tempfile.TemporaryDirectory() as empty:
        command("embed", path, NUMBA_CACHE_DIR=empty, **environment)


def write_cells(path, rows, labelled=True):
    X, labels = make_blobs(rows, 50, centers=10, cluster_std=4, random_state=0)
    columns = {f"PC{i + 1}": values for i, values in enumerate(X.T.astype("float32"))}
    columns = {"cell": [f"c{i}" for i in range(rows)], **columns, **({"label": labels} if labelled else {})}
    pyarrow.csv.write_csv(pa.table(columns), path)
    return path


def bare_fit(path):
    prepared = tsnekit.prepare_table(tsnekit.read_table(path))
    return partial(tsnekit.TSNE(metric=prepared.metric, random_state=0).fit, prepared.features.values)


def compare(title, jobs, repeats, warm=True):
    """The first job is the baseline."""
    times = {name: [] for name in jobs}
    for _ in range(warm + repeats):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(seconds[warm:]) for name, seconds in times.items()}
    baseline = next(iter(medians.values()))
    click.echo(title)
    for name, value in medians.items():
        click.echo(f"  {name:<26}{value:6.2f} s{value / baseline:6.2f}×{value - baseline:+7.2f} s")


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--rows", default=70_000, show_default=True, help="Of the large CSV.")
@click.option("--vectors", type=click.Path(exists=True), help="A file of sentence vectors with their texts.")
@click.option("--earlier", type=click.Path(exists=True), help="The src folder of a release to compare with.")
@click.option("--repeats", default=5, show_default=True, help="The median of this many runs is shown.")
def main(parts, rows, vectors, earlier, repeats):
    compileall.compile_dir(Path(tsnekit.__file__).parent, quiet=1)  # as an installer does
    parts = parts or PARTS
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = write_cells(folder / "small.csv", SMALL)
        if "small" in parts:
            unlabelled, model = write_cells(folder / "plain.csv", SMALL, labelled=False), folder / "map.tsne"
            command("embed", small, "--model", model)
            jobs = {
                "import sklearn.manifold": partial(python, "-c", "import sklearn.manifold"),
                "tsnekit embed": partial(command, "embed", small),
                "the same without labels": partial(command, "embed", unlabelled),
                "tsnekit place": partial(command, "place", model, write_cells(folder / "new.csv", 1000)),
                "tsnekit --help": partial(command, "--help"),
            }
            compare(f"{SMALL:,} rows", jobs, repeats)
        if "first" in parts:
            jobs = {"the earlier release": partial(first_run, small, PYTHONPATH=earlier)} if earlier else {}
            jobs["tsnekit embed"] = partial(first_run, small)
            compare(f"{SMALL:,} rows, first run ever", jobs, repeats, warm=False)
        if "large" in parts:
            large = write_cells(folder / "large.csv", rows)
            jobs = {"the fit": bare_fit(large), "tsnekit embed": partial(command, "embed", large)}
            compare(f"{rows:,} rows", jobs, repeats)
        if "vectors" in parts and vectors:
            embed = partial(command, "embed", vectors, "-o", folder / "v.csv", "--html", folder / "v.html")
            compare("Sentence vectors", {"the fit": bare_fit(vectors), "tsnekit embed": embed}, repeats)


if __name__ == "__main__":
    main()
