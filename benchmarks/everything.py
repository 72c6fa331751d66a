"""Time each feature through each interface, beside the fastest peer or a stated baseline.

Each runs on a small input and on one of ten times the rows. Growth is the time at ten times more rows again,
over the large one's. NAMES keeps only the features whose names hold one of them.
"""

import contextlib
import logging
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks import features, inputs
from benchmarks.peers import HERE, time_runs
from benchmarks.worker import median_seconds, save
from tsnekit import quality

FASTEST = ("tsne-h2pack", "scikit-learn-intelex")
FLEXIBLE = ("scikit-learn-intelex",)  # it hands to scikit-learn what it cannot do itself


@dataclass(frozen=True)
class Case:
    name: str
    settings: dict = field(default_factory=dict)  # for both sides
    own_settings: dict = field(default_factory=dict)  # for what no peer has, and so runs without
    data: Callable = inputs.groups
    width: int = 30
    ours: Callable = features.fit
    beside: tuple[str, ...] | Callable = FASTEST
    quadratic: bool = False  # its job grows as the square of the rows, so it gets a tenth of them


CASES = [
    *(Case(f"{width} columns", width=width) for width in (3, 30, 300, 1500)),
    *(Case(f"noise, {width} columns", data=inputs.noise, width=width) for width in (10, 100)),
    *(Case(f"perplexity {value}", {"perplexity": value}) for value in (5, 100, 500)),
    Case("cosine", {"metric": "cosine"}, width=384, beside=("manifolds-rs",)),
    *(Case(metric, {"metric": metric}, beside=FLEXIBLE) for metric in ("manhattan", "correlation")),
    Case("canberra", {"metric": "canberra"}, beside=FLEXIBLE, quadratic=True),
    Case(
        "sparse cosine",
        {"metric": "cosine", "init": "random"},
        data=inputs.words,
        width=20_000,
        beside=FLEXIBLE,
    ),
    Case("sparse distances", {"metric": "precomputed", "init": "random"}, data=inputs.distances),
    Case("1-D", {"n_components": 1}, beside=("scikit-learn", "openTSNE")),
    Case("3-D", {"n_components": 3}),
    Case("classic", {"learning_rate": 200.0}),
    Case("barnes_hut", own_settings={"method": "barnes_hut"}),
    Case("exact", own_settings={"method": "exact"}, quadratic=True),
    Case("Gaussian kernel", own_settings={"kernel": "gaussian"}, quadratic=True),
    Case("dof 0.5", own_settings={"dof": 0.5}),
    Case("spectral start", own_settings={"init": "spectral"}),
    Case("pca 50", own_settings={"pca": 50}, width=1500),
    Case("both repairs", own_settings={"global_weight": 0.5, "density_weight": 0.5}),
    Case("ParametricTSNE", ours=features.network, beside=features.regressor),
    Case("transform", {"place": True}, ours=features.transform, beside=("openTSNE",)),
    Case("stages", ours=features.stages),
    Case("find_neighbors", ours=features.neighbors, beside=features.exact_neighbors),
    Case("tl.tsne", ours=features.in_anndata),
    Case("lab", ours=features.in_the_lab),
    Case("tsnekit embed", ours=features.embed_command, beside=features.peers_script),
    Case("audit", ours=features.audit, beside=features.half_a_fit),
    Case("trustworthiness", ours=features.trustworthiness, beside=features.scikit_learns_trustworthiness),
    Case("save and load", ours=features.save_and_load, beside=features.compressed_npz),
    Case("plot", ours=features.figure, beside=features.scatter),
    Case("page", ours=features.page, beside=features.plotly_page),
]


@click.command(help=__doc__)
@click.argument("names", nargs=-1)
@click.option("--rows", default=1000, show_default=True, help="Of the small input.")
@click.option("--alone", is_flag=True, help="Leave out the peers.")
@click.option("--output", default=HERE / "results", type=click.Path(path_type=Path, resolve_path=True))
def main(names, rows, alone, output):
    logging.disable(logging.WARNING)
    output.mkdir(parents=True, exist_ok=True)
    cases = [case for case in CASES if not names or any(name in case.name for name in names)]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        peers = {} if alone else time_peers(cases, rows)
        table = pd.DataFrame([row for case in cases for row in time_case(case, rows, peers)])
    if "theirs" in table:
        table.insert(5, "ratio", table.theirs / table.ours)
    table.to_csv(output / "everything.csv", index=False)
    click.echo(table.to_string(index=False, na_rep="", float_format="{:.3g}".format))


def sizes_of(case, rows):
    return [rows * factor // (10 if case.quadratic else 1) for factor in (1, 10, 100)]


def key_of(case, n):
    return f"{case.data.__name__}-{n}-{case.width}", str(case.settings)


def time_peers(cases, rows):
    """Each peer gets one process for all its runs, since some compile for longer than they run."""
    runs, results = defaultdict(dict), defaultdict(list)
    for case in cases:
        for n in sizes_of(case, rows)[:2]:
            if not callable(case.beside) and n > 2 * case.settings.get("perplexity", 0):
                path = save(key_of(case, n)[0], case.data(n, case.width))
                # On small inputs, tsne-h2pack is tens of times slower than the other, or crashes.
                for tool in case.beside[case.beside == FASTEST and n < 4000 :]:
                    run = {"input": path, "settings": case.settings, "map": f"{tool}{len(runs[tool])}.npy"}
                    runs[tool].setdefault(key_of(case, n), run)
    for tool, its_runs in runs.items():
        timed = time_runs(tool, list(its_runs.values()), timeout=3600, repeat_under=1)
        for (key, run), result in zip(its_runs.items(), timed, strict=True):
            click.echo(f"{tool} {key}: {result}", err=True)
            if "seconds" in result:
                results[key].append((result["seconds"], tool, run["map"]))
    return results


def time_case(case, rows, peers):
    *sizes, largest = sizes_of(case, rows)
    settings = case.settings | case.own_settings if case.ours is features.fit else {}
    for n in sizes:
        X = case.data(n, case.width)
        seconds, Y = warm_seconds(case.ours(X, **settings))
        row = {"feature": case.name, "rows": n, "ours": seconds}
        if callable(case.beside):
            row |= {"beside": case.beside.__name__, "theirs": warm_seconds(case.beside(X))[0]}
        elif peers.get(key_of(case, n)):
            theirs, tool, path = min(peers[key_of(case, n)])
            row |= {"beside": tool, "theirs": theirs}
            if isinstance(Y, np.ndarray) and len(Y) == n:
                metric = settings.get("metric", "euclidean")
                for name, found in {"recall": Y, "their recall": np.load(path)}.items():
                    row[name] = float(quality.neighbor_recall(X, found, metric=metric))
        if n == sizes[-1]:
            row["growth"] = (
                median_seconds(case.ours(case.data(largest, case.width), **settings), 0)[0] / seconds
            )
        click.echo(row, err=True)
        yield row


def warm_seconds(work):
    seconds, result = median_seconds(work, 0)
    return median_seconds(work, 1) if seconds < 20 else (seconds, result)


if __name__ == "__main__":
    main()
