"""Into how many pieces a map tears continuous data: `python -m benchmarks.shapes`.

A piece has 20 points or more, and a gap of 1.5 % of the map's width around it. Each shape is one piece.
"""

import time
from importlib.util import find_spec

import click
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from tsnekit import TSNE, quality


def in_columns(points, columns, noise, rng):
    axes = np.linalg.qr(rng.normal(size=(columns, points.shape[1])))[0]
    return points @ axes.T + rng.normal(0, noise, (len(points), columns))


def ring(rows, rng):
    angle = rng.uniform(0, 2 * np.pi, rows)
    return in_columns(np.c_[np.cos(angle), np.sin(angle)], 10, 0.002, rng)


def tree(rows, rng, branches=15):
    """Each branch leaves an earlier one at a random place, along an axis of its own."""
    roots = np.zeros((branches, branches))
    for branch in range(1, branches):
        parent = rng.integers(branch)
        roots[branch] = roots[parent]
        roots[branch, parent] += rng.uniform(0.2, 1)
    branch = np.arange(rows) % branches
    return in_columns(roots[branch] + np.eye(branches)[branch] * rng.random((rows, 1)), 30, 0.005, rng)


def roll(rows, rng):
    """A sheet, wound one and a half times."""
    angle = rng.uniform(1.5 * np.pi, 4.5 * np.pi, rows)
    return in_columns(
        np.c_[angle * np.cos(angle), angle * np.sin(angle), rng.uniform(0, 20, rows)], 3, 0.1, rng
    )


def pieces(Y):
    # One point for each small square of the map stands for all in it, or a large map would have too many
    # pairs.
    Y = Y / np.ptp(Y, axis=0).max()
    _, first, counts = np.unique(np.floor(Y * 2000), axis=0, return_index=True, return_counts=True)
    pairs = KDTree(Y[first]).query_pairs(0.015, output_type="ndarray")
    links = sparse.coo_array((np.ones(len(pairs), bool), pairs.T), (len(first),) * 2)
    return int((np.bincount(connected_components(links, directed=False)[1], counts) >= 20).sum())


def tools():
    yield "tsnekit", lambda X, seed: TSNE(random_state=seed).fit_transform(X)
    yield "separation=0", lambda X, seed: TSNE(random_state=seed, separation=0).fit_transform(X)
    if find_spec("openTSNE"):
        import openTSNE

        yield "openTSNE", lambda X, seed: np.array(openTSNE.TSNE(random_state=seed, n_jobs=-1).fit(X))


@click.command(help=__doc__)
@click.option("--rows", type=int, multiple=True, default=[2000, 6000, 50_000], show_default=True)
@click.option("--seeds", default=3, show_default=True, help="Draws of each shape.")
def main(rows, seeds):
    TSNE().fit(ring(500, np.random.default_rng(0)))
    for shape in ring, tree, roll:
        for size in rows:
            for name, embed in tools():
                counts, kl, seconds = [], [], []
                for seed in range(seeds):
                    X, began = shape(size, np.random.default_rng(seed)), time.perf_counter()
                    Y = embed(X, seed)
                    seconds.append(time.perf_counter() - began)
                    counts.append(pieces(Y))
                    kl.append(float(quality.kl_divergence(X, Y)))
                click.echo(
                    f"{shape.__name__} {size:>7,} {name:<13} pieces {counts}, KL {np.mean(kl):.2f}, "
                    f"{np.median(seconds):.2f} s"
                )


if __name__ == "__main__":
    main()
