"""Time `tsnekit embed` on a CSV against the bare fit of the same numbers, and `tsnekit --help`."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import pyarrow as pa
import pyarrow.csv
from sklearn.datasets import make_blobs

from tsnekit import TSNE


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*arguments):
    subprocess.run([sys.executable, "-m", "tsnekit", *arguments], check=True, capture_output=True)


@click.command(help=__doc__)
@click.option("--rows", default=70_000, show_default=True)
@click.option("--repeats", default=3, show_default=True, help="The median of this many runs is shown.")
def main(rows, repeats):
    X, labels = make_blobs(rows, 50, centers=10, cluster_std=4, random_state=0)
    columns = {f"PC{i + 1}": values for i, values in enumerate(X.T.astype("float32"))}
    TSNE().fit(X)  # Compiles the kernels, or loads them.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cells.csv"
        pyarrow.csv.write_csv(
            pa.table({"cell": [f"c{i}" for i in range(rows)], **columns, "label": labels}), path
        )
        jobs = {
            "fit": lambda: TSNE(random_state=0).fit(X),
            "embed --audit off": lambda: command("embed", str(path), "--audit", "off"),
            "tsnekit embed": lambda: command("embed", str(path)),
            "tsnekit --help": lambda: command("--help"),
        }
        jobs["tsnekit embed"]()  # Warms the caches.
        medians = {
            name: statistics.median(seconds(job) for _ in range(repeats)) for name, job in jobs.items()
        }
        page_bytes = path.with_suffix(".tsne.html").stat().st_size
    medians["beyond fit and audit"] = medians["embed --audit off"] - medians["fit"]
    for name, value in medians.items():
        click.echo(f"{name:<22}{value:6.2f} s")
    click.echo(f"{'page':<22}{page_bytes / 1e6:6.1f} MB")


if __name__ == "__main__":
    main()
