"""The figures of docs/groups.md: `python -m benchmarks.groups --help`."""

import time
import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import tsnekit
from benchmarks import inputs, shapes


@click.group()
def main():
    warnings.simplefilter("ignore")


@main.command()
@click.argument("data", type=Path)
@click.argument("labels", type=Path)
def agreement(data, labels):
    """Of two .npy files, over five seeds; and how many of 50 flipped labels are among 150 suspects."""
    model, y = tsnekit.TSNE(random_state=0).fit(np.load(data)), np.load(labels)
    scores = [
        adjusted_rand_score(y, tsnekit.find_groups(model, random_state=seed).labels) for seed in range(5)
    ]
    print("Adjusted Rand index", np.round(scores, 3))
    classes, codes = np.unique(y, return_inverse=True)
    for seed in range(5):
        rng, wrong = np.random.default_rng(seed), codes.copy()
        flipped = rng.choice(len(y), 50, replace=False)
        wrong[flipped] = (wrong[flipped] + rng.integers(1, len(classes), 50)) % len(classes)
        print("Flipped labels found", np.isin(flipped, tsnekit.suspect_labels(model, wrong).row[:150]).sum())


def blobs(rows, rng, columns):
    kind = np.arange(rows) % 4
    return rng.normal(size=(rows, columns)) + 12 * np.c_[kind % 2, kind // 2] @ np.eye(2, columns), kind


def rare_states(rows, rng):
    """Eight groups of ten rows, drawn from all ten common types."""
    X, kind = 0.1 * rng.normal(size=(rows, 40)), np.full(rows, -1)
    X[:, :20] += 2 * rng.normal(size=(10, 20))[rng.integers(10, size=rows)] + 0.7 * rng.normal(
        size=(rows, 20)
    )
    kind[rng.choice(rows, 80, replace=False)] = np.arange(80) % 8
    X[kind >= 0, 20 + kind[kind >= 0]] += 25
    return X, kind


@main.command()
@click.option("--rows", default=3000)
def distinct(rows):
    """Of 20 seeds, in how many a continuum has no distinct group, or each planted group is one."""
    continua = {f"noise in {d}-D": lambda n, rng, d=d: rng.normal(size=(n, d)) for d in (2, 10, 50)}
    continua["sheet"] = lambda n, rng: shapes.in_columns(rng.random((n, 2)), 10, 0.002, rng)
    for name, make in (continua | {"ring": shapes.ring, "roll": shapes.roll}).items():
        found = (tsnekit.find_groups(make(rows, np.random.default_rng(seed))) for seed in range(20))
        print(name, sum(not groups.is_distinct.any() for groups in found), flush=True)
    planted = {f"blobs in {d}-D": lambda n, rng, d=d: blobs(n, rng, d) for d in (2, 10)}
    for name, make in (planted | {"rare states": rare_states}).items():
        passed = 0
        for seed in range(20):
            X, kind = make(rows, np.random.default_rng(seed))
            groups = tsnekit.find_groups(X)
            members = [kind == one for one in range(kind.max() + 1)]
            own = [groups.labels[rows][0] for rows in members]
            passed += all(
                groups.is_distinct[g] and np.array_equal(groups.labels == g, rows)
                for g, rows in zip(own, members, strict=True)
            )
        print(name, passed, flush=True)


@main.command()
@click.argument("rows", type=int, nargs=-1)
def cost(rows):
    """Seconds to fit, and to find and name the groups, in 50 named columns."""
    for count in (3000, *rows):  # the first warms up
        frame = pd.DataFrame(inputs.groups(count, 50)).add_prefix("x")
        start = time.perf_counter()
        model = tsnekit.TSNE(random_state=0).fit(frame)
        fitted = time.perf_counter()
        tsnekit.find_groups(model)
        print(f"{count:,} rows: fit {fitted - start:.2f} s, groups {time.perf_counter() - fitted:.2f} s")


@main.command()
@click.argument("cells", type=Path)
@click.argument("label")
@click.option("--seed", default=0)
def carry(cells, label, seed):
    """Predicts a fifth of an .h5ad file of counts, and again with each type left out of the map."""
    import anndata

    from tsnekit.io.table import StoredMatrix, Table

    data = anndata.read_h5ad(cells)
    X, y = tsnekit.read_table(cells, tsnekit.ReadOptions(use="X")).matrix, data.obs[label].to_numpy(str)
    is_held = np.random.default_rng(seed).random(len(y)) < 0.2

    def predicted(is_new):
        old, new = (
            Table(rows.sum(), {}, StoredMatrix("X", X.values[rows], X.names, X.kind))
            for rows in (~is_new, is_new)
        )
        prepared = tsnekit.prepare_table(old)
        model = tsnekit.TSNE(random_state=0).fit(prepared.features.values).annotate({"y": y[~is_new]})
        return model.predict_labels(prepared.recipe.apply(new).values).assign(truth=y[is_new])

    found = predicted(is_held).eval("right = y_predicted == truth")
    known = found[found.y_confidence > 0]
    print(f"Right: {found.right.mean():.3f} of all, {known.right.mean():.3f} of the {len(known)} not unknown")
    bins = known.groupby(pd.cut(known.y_confidence, [0, 0.5, 0.8, 0.95, 1]), observed=True)
    print(bins.agg(rows=("right", "size"), said=("y_confidence", "mean"), right=("right", "mean")).round(3))
    doubts = []
    for kind in np.unique(y):
        found = predicted(is_held | (y == kind))
        doubts.append((found.y_confidence < 0.5).groupby(found.truth == kind).mean())
    print(
        "Unknown or under 0.5: of other types {:.3f}, of the one left out {:.3f}".format(
            *np.mean(doubts, axis=0)
        )
    )


if __name__ == "__main__":
    main()
