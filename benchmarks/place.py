"""Time and score the placing of new points, beside openTSNE.

DATA is a .npy file, and LABELS one with a label for each row. The last seventh of the rows is held back.
"""

import pickle
import subprocess
import time
from pathlib import Path

import click
import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from benchmarks.peers import HERE, python_for
from tsnekit import TSNE, ParametricTSNE, datasets, quality

PARTS = ("batch", "single", "routes", "parametric")
FILE = click.Path(exists=True, dir_okay=False)


@click.command(help=__doc__)
@click.argument("data", type=FILE)
@click.argument("labels", type=FILE)
@click.option("--only", "parts", multiple=True, type=click.Choice(PARTS), default=PARTS, help="Repeatable.")
@click.option("--output", default=HERE / "results" / "place", type=click.Path(path_type=Path))
def main(data, labels, parts, output):
    X, y = np.load(data), np.load(labels)
    cut = len(X) * 6 // 7
    fitted, new = X[:cut], X[cut:]

    def accuracy(old, placed):
        return KNeighborsClassifier(10).fit(old, y[:cut]).score(placed, y[cut:])

    if {"batch", "single"} & set(parts):
        model = TSNE(random_state=0).fit(fitted)
        model.transform(new[:100])
    if "batch" in parts:
        batch(model, fitted, new, accuracy, output)
    if "single" in parts:
        milliseconds = 1000 * np.median([seconds(model.transform, row[None]) for row in new[:200]])
        report("One point", f"{milliseconds:.2f} ms", "under 5", milliseconds < 5)
    if "routes" in parts:
        routes()
    if "parametric" in parts:
        network = ParametricTSNE(random_state=0)
        click.echo(f"ParametricTSNE fits in {seconds(network.fit, fitted):.1f} s")
        score = accuracy(network.embedding_, network.transform(new))
        rate = len(new) / np.median([seconds(network.transform, new) for _ in range(5)])
        report("ParametricTSNE accuracy", f"{score:.4f}", "0.94", score >= 0.94)
        report("ParametricTSNE rows a second", f"{rate:,.0f}", "300,000", rate >= 300_000)


def batch(model, fitted, new, accuracy, folder):
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "fitted.npy", fitted)
    np.save(folder / "new.npy", new)
    subprocess.run([python_for("openTSNE"), "-P", HERE / "place_peer.py", folder], check=True)
    peer = np.load(folder / "openTSNE.npz")
    click.echo(f"openTSNE places {len(new):,} rows in {peer['seconds']:.2f} s")

    # A copy has not yet built its search, which openTSNE does during its fit.
    copies = [pickle.loads(pickle.dumps(model)) for _ in range(5)]
    for name in ("First call", "Later calls"):
        ours = np.median([seconds(copy.transform, new) for copy in copies])
        report(name, f"{ours:.3f} s, {peer['seconds'] / ours:.1f}×", "10×", peer["seconds"] >= 10 * ours)
    score, theirs = accuracy(model.embedding_, model.transform(new)), accuracy(peer["old"], peer["placed"])
    report("Accuracy", f"{score:.4f}", f"openTSNE's {theirs:.4f}", score >= theirs)


def routes(draws=20):
    scores = []
    for seed in range(draws):
        data = datasets.routes(random_state=seed)
        cut = len(data.X) * 4 // 5
        model = TSNE(random_state=0).fit(data.X[:cut])
        mean = KNeighborsRegressor(10, weights="distance").fit(data.X[:cut], model.embedding_).predict
        scores.append(
            [quality.factor_r2(data.factors[cut:], way(data.X[cut:])) for way in (model.transform, mean)]
        )
    ours, theirs = np.array(scores).T
    result = f"{ours.mean():.3f}, ahead in {np.sum(ours >= theirs)} of {draws}"
    report(
        "Routes, mean factor R²",
        result,
        f"the weighted mean's {theirs.mean():.3f}",
        ours.mean() >= theirs.mean(),
    )


def seconds(function, argument):
    began = time.perf_counter()
    function(argument)
    return time.perf_counter() - began


def report(name, result, target, met):
    click.echo(f"{name:<30}{result:<28}{'meets' if met else 'MISSES'} {target}")


if __name__ == "__main__":
    main()
