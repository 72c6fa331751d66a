"""Time tsnekit beside its peers, and score every map.

INPUTS are .npy files, sparse .npz files, or "digits". If X.labels.npy lies beside X.npy, the silhouette of
those labels is scored too. Maps, results.csv and time.png go to the output folder.
"""

import ast
from pathlib import Path

import click
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr
from sklearn.datasets import load_digits
from sklearn.metrics import pairwise_distances, silhouette_score

from benchmarks.peers import HERE, time_runs
from benchmarks.worker import GPU_TOOLS, TOOLS, load, save
from tsnekit import quality

SILHOUETTE_ROWS = 3000  # it compares all pairs of them
MEASURES = ["seconds", "megabytes", "kl", "recall", "silhouette", "global"]


def parse_settings(context, option, pairs):
    def value(text):
        return ast.literal_eval(text) if text[:1].isdigit() or text[:1] in "-[" else text

    return {name: value(text) for name, _, text in (pair.partition("=") for pair in pairs)}


@click.command(help=__doc__)
@click.argument("inputs", nargs=-1)
@click.option(
    "--tool", "tools", multiple=True, type=click.Choice([*TOOLS, *GPU_TOOLS]), help="Only these. Repeatable."
)
@click.option("--set", "settings", multiple=True, callback=parse_settings, help="NAME=VALUE for every tool.")
@click.option(
    "--size", "sizes", multiple=True, type=int, help="Run on a sample of this many rows. Repeatable."
)
@click.option("--timeout", default=900.0, show_default=True, help="Seconds for one tool on one input.")
@click.option(
    "--repeat-under",
    default=6.0,
    show_default=True,
    help="Take the median of up to five runs within these seconds.",
)
@click.option("--output", default=HERE / "results", type=click.Path(path_type=Path))
def main(inputs, tools, settings, sizes, timeout, repeat_under, output):
    output.mkdir(parents=True, exist_ok=True)
    rows = []
    for name, path, labels in prepared(inputs or ["digits"], sizes, output):
        X = load(path)
        for tool in tools or TOOLS:
            map_path = output / f"{name}.{tool}.npy"
            (row,) = time_runs(
                tool, [{"input": path, "map": map_path, "settings": settings}], timeout, repeat_under
            )
            if "failure" not in row:
                row |= scores(X, np.load(map_path), labels, settings)
            rows.append({"input": name, "rows": X.shape[0], "tool": tool, **row})
            click.echo(f"{name}: {tool} done", err=True)
    table = pd.DataFrame(rows, columns=["input", "rows", "tool", *MEASURES, "failure"])
    ours = table[table.tool == "tsnekit"].set_index("input").seconds
    table.insert(4, "times ours", table.seconds / table.input.map(ours))
    table.to_csv(output / "results.csv", index=False)
    click.echo(
        table.dropna(axis=1, how="all").to_string(index=False, na_rep="", float_format="{:.4g}".format)
    )
    draw(table.dropna(subset="seconds"), output / "time.png")


def prepared(inputs, sizes, folder):
    """The name, file and labels (or None) of each input, or of each of its samples."""
    for source in inputs:
        path = Path(source)
        if source == "digits":
            np.save(path := folder / "digits.npy", load_digits().data.astype(np.float32))
            np.save(folder / "digits.labels.npy", load_digits().target)
        labels_path = path.with_suffix(".labels.npy")
        labels = np.load(labels_path) if labels_path.exists() else None
        if not sizes:
            yield path.stem, path, labels
            continue
        X = load(path)
        for size in sorted({min(size, X.shape[0]) for size in sizes}):
            name, rows = f"{path.stem}-{size}", sample_of(X.shape[0], size)
            yield name, save(folder / name, X[rows]), None if labels is None else labels[rows]


def sample_of(total, size):
    return np.random.default_rng(0).choice(total, min(total, size), replace=False)


def scores(X, Y, labels, settings):
    metric = settings.get("metric", "euclidean")
    some, labelled = sample_of(len(Y), 1000), sample_of(len(Y), SILHOUETTE_ROWS)
    in_data = squareform(pairwise_distances(X[some], metric=metric), checks=False)
    return {
        "kl": float(quality.kl_divergence(X, Y, metric=metric, perplexity=settings.get("perplexity", 30))),
        "recall": float(quality.neighbor_recall(X, Y, metric=metric)),
        "silhouette": np.nan if labels is None else silhouette_score(Y[labelled], labels[labelled]),
        "global": spearmanr(in_data, pdist(Y[some]))[0],
    }


def draw(table, path):
    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    for tool, runs in table.sort_values("rows").groupby("tool", sort=False):
        axes.plot(runs.rows, runs.seconds, marker="o", linewidth=3 if tool == "tsnekit" else 1.2, label=tool)
    axes.set(xscale="log", yscale="log", xlabel="rows", ylabel="seconds")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    main()
