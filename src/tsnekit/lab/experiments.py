"""Questions that take several fits to answer. Each varies one thing, and keeps the user's other settings."""

import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tsnekit import datasets, quality
from tsnekit.analysis.methods import METHODS
from tsnekit.analysis.trials import methods_named, trials
from tsnekit.graph.metric import Metric
from tsnekit.lab.controls import View
from tsnekit.lab.run import Progress, Run, quiet_fit, scores_of
from tsnekit.pipeline.place import place
from tsnekit.pipeline.record import Fit
from tsnekit.pipeline.settings import Job
from tsnekit.quality.points import Points
from tsnekit.runtime.seeds import some_of
from tsnekit.view import charts
from tsnekit.view.charts import Chart
from tsnekit.view.panels import plot_grid
from tsnekit.workflows.compare import Comparison

PERPLEXITIES = (3, 10, 30, 100)
SIZES = (150, 300, 600, 1200, 2500, 5000, 10_000, 20_000)
MOST_EXACT_ROWS = 1200
_COMPARED_ROWS, _KERNEL_ROWS, _LEAST_ROWS = 1000, 600, 25
_PAIRED_ROWS, _DRAWN_PAIRS = 1000, 1500
_SLOW_TO_START = ("UMAP", "PaCMAP")


@dataclass(frozen=True)
class Outcome:
    sentence: str
    maps: Figure | None = None
    charts: list[Chart] = field(default_factory=list)
    table: pd.DataFrame | None = None


@dataclass(frozen=True)
class Bench:
    """What an experiment starts from."""

    run: Run
    view: View
    progress: Progress

    @property
    def colors(self) -> pd.Series | None:
        return self.run.colors(self.view["color"])

    def fits(self, jobs: Sequence[tuple[Any, dict[str, Any]]]) -> Iterator[Fit]:
        """For each job, the user's settings with these changes, on this data."""
        for done, (X, changes) in enumerate(jobs):
            share = done / len(jobs)
            watch = {"callback": lambda *_, share=share: self.progress(share)}
            yield quiet_fit(X, self.run.parameters | changes | watch)

    def refits(self, name: str, values: Sequence[Any], **changes: Any) -> list[Fit]:
        return list(self.fits([(self.run.source.X, changes | {name: value}) for value in values]))


def other_methods(bench: Bench) -> Outcome:
    """Each method maps the same rows, at most 1,000, with its usual settings: t-SNE too.
    **Recall** is the share of true
    neighbours that stay neighbours. **Far** is how well long distances are kept."""
    source, everything = bench.run.source, bench.view["methods"] == "all"
    methods = methods_named([m.name for m in METHODS if everything or m.name not in _SLOW_TO_START])
    done = []
    for trial in trials(source.X, methods, source.prepared.metric, source.factors, _COMPARED_ROWS, 0):
        done.append(trial)
        bench.progress(len(done) / len(methods))
    table = Comparison(done).table.query("failure == ''").drop(columns="failure")
    sentence = (
        f"{table['recall'].idxmax()} keeps the most neighbours ({table['recall'].max():.0%}), and "
        f"{table['far'].idxmax()} keeps long distances best (correlation {table['far'].max():.2f})."
    )
    maps = {trial.name: trial.embedding for trial in done}
    failures = {trial.name: textwrap.fill(trial.failure, 40) for trial in done if trial.failure}
    return Outcome(
        sentence, plot_grid(maps, bench.colors, captions=failures, n_columns=4 + everything), table=table
    )


def perplexity_sweep(bench: Bench) -> Outcome:
    """The same data at several perplexities. A low one tears groups apart, and a high one smooths over
    detail. Believe what stays."""
    source = bench.run.source
    usable = [perplexity for perplexity in PERPLEXITIES if perplexity < len(bench.run.distinct.first)]
    fits = dict(zip(usable, bench.refits("perplexity", usable), strict=True))
    scores = pd.DataFrame({p: scores_of(source.X, fit, source.factors) for p, fit in fits.items()}).T
    maps = {f"Perplexity {p}": quality.align(m.embedding, bench.run.fit.embedding) for p, m in fits.items()}
    kept = scores["Neighbours kept"]
    captions = dict(zip(maps, kept.map("{:.0%} of neighbours kept".format), strict=True))
    return Outcome(
        f"Perplexity {kept.idxmax()} keeps the most neighbours: {kept.max():.0%} of the ten nearest.",
        plot_grid(maps, bench.colors, captions=captions),
        [charts.lines(scores, "Perplexity", "Score (1 is best)", log_x=True)],
    )


def four_starts(bench: Bench) -> Outcome:
    """Four random starts, turned and mirrored to lie over the first. What still differs is chance.
    A **Procrustes distance** of 0 is the same map, and 1 an unrelated one."""
    seeds = [(bench.view["random_state"] + start) % 2**32 for start in range(4)]
    fits = bench.refits("random_state", seeds, init="random")
    first = fits[0].embedding
    maps = {f"Seed {m.settings.random_state}": quality.align(m.embedding, first) for m in fits}
    apart = [quality.procrustes(fit.embedding, first) for fit in fits]
    captions = [f"KL {m.kl_divergence:.3g}, distance {d:.2f}" for m, d in zip(fits, apart, strict=True)]
    return Outcome(
        f"The other three maps lie {min(apart[1:]):.2f} to {max(apart):.2f} from the first.",
        plot_grid(maps, bench.colors, captions=dict(zip(maps, captions, strict=True))),
    )


def map_against_true_distance(bench: Bench) -> Outcome:
    """Each dot is a pair of points. If the map kept distances, the dots would lie on a line. The figures are
    the correlations in the nearer and the farther half of the pairs."""
    source, own = bench.run.source, bench.run.fit
    [other] = bench.refits("global_weight", [0 if own.settings.global_weight else 0.5])
    cases = [
        ("This map", own, "in the data", source.X),
        (f"Global weight {other.settings.global_weight}", other, "in the data", source.X),
    ]
    if source.factors is not None:
        cases.append(("This map", own, "between hidden factors", source.factors))
    rng = np.random.default_rng(0)
    rows = some_of(source.X.shape[0], _PAIRED_ROWS, rng)
    first, second = np.triu_indices(len(rows), 1)
    chosen = some_of(len(first), _DRAWN_PAIRS, rng)

    def lengths(points: Points) -> np.ndarray:
        found = points.lengths(points.among(rows))[first[chosen], second[chosen]]
        return found / (found.mean() or 1)

    drawn, far = [], []
    for name, fit, where, truth in cases:
        Y = fit.embedding
        fidelity = quality.distance_fidelity(truth, Y, metric=own.settings.metric, sample_size=_PAIRED_ROWS)
        title = f"{name}: near {fidelity.near:.2f}, far {fidelity.far:.2f}"
        drawn.append(
            charts.distance_pairs(
                lengths(Points(truth, Metric.of(own.settings.metric))), lengths(Points(Y)), where, title
            )
        )
        far.append(fidelity.far)
    sentence = (
        f"For far pairs, distances in the data and in this map correlate by {far[0]:.2f}, and by "
        f"{far[1]:.2f} with global weight {other.settings.global_weight}. "
        "All are drawn as multiples of their mean."
    )
    return Outcome(sentence, charts=drawn)


def student_against_gaussian(bench: Bench) -> Outcome:
    """Delivery routes from one to four hidden factors, whatever data is chosen. Beyond two, a plane has too
    little room, and the Student kernel's heavy tail makes some: it lets middling distances stretch."""
    view, kernels = bench.view, ("student", "gaussian")
    shape = {"curvature": view["curvature"], "noise": view["noise"], "random_state": view["seed"]}
    routes = {m: datasets.routes(min(view["n"], _KERNEL_ROWS), n_factors=m, **shape) for m in (1, 2, 3, 4)}
    cases = [(kernel, m) for kernel in kernels for m in routes]
    fits = bench.fits([(routes[m].X, {"kernel": kernel, "metric": "euclidean"}) for kernel, m in cases])
    maps, captions, kept = {}, {}, pd.DataFrame(index=list(routes))
    for (kernel, m), fit in zip(cases, fits, strict=True):
        name = f"{kernel.title()}, {m} factor{'s' * (m > 1)}"
        kept.loc[m, kernel.title()] = share = scores_of(routes[m].X, fit, None)["Neighbours kept"]
        maps[name] = fit.embedding
        captions[name] = "diverged" if fit.outcome == "diverged" else f"{share:.0%} of neighbours kept"
    sentence = " ".join(
        f"With {m} factors, Student keeps {kept.Student[m]:.0%} of the neighbours and Gaussian "
        f"{kept.Gaussian[m]:.0%}."
        for m in (2, 4)
    )
    colors = pd.Series(routes[1].color, name="hidden factor 1")  # one seed draws the same first factor
    return Outcome(
        sentence,
        plot_grid(maps, colors, captions=captions, n_columns=4),
        [charts.lines(kept, "Hidden factors", "Neighbours kept")],
    )


def held_back_points(bench: Bench) -> Outcome:
    """A fifth of the points is held back, and then placed in the finished map, which does not move.
    Fitting all points afresh moves the old ones too."""
    X, whole = bench.run.source.X, bench.run.fit.embedding
    new = np.random.default_rng(0).permutation(X.shape[0]) < X.shape[0] // 5
    [fit] = bench.fits([(X[~new], {})])
    Y = np.empty_like(whole)
    Y[~new], Y[new] = fit.embedding, place(fit, X[new], Job())
    kept = quality.neighbor_recall(X, Y, metric=fit.settings.metric, per_point=True)
    moved = quality.procrustes(Y[~new], whole[~new])
    panels = {
        "Fitted": (np.where(new[:, None], np.nan, Y), f"{(~new).sum():,} points"),
        "Held back, then placed": (np.where(new[:, None], Y, np.nan), f"{new.sum():,} points"),
        "Both together": (Y, ""),
        "All fitted afresh": (quality.align(whole, Y), "turned to match"),
    }
    sentence = (
        f"Placed points keep {kept[new].mean():.0%} of their neighbours, and fitted ones "
        f"{kept[~new].mean():.0%}. Fitting afresh moves the old ones by a Procrustes distance of {moved:.2f}."
    )
    maps, captions = {n: Y for n, (Y, _) in panels.items()}, {n: text for n, (_, text) in panels.items()}
    return Outcome(sentence, plot_grid(maps, bench.colors, captions=captions))


def time_against_size(bench: Bench) -> Outcome:
    """Delivery routes of growing number, timed now on this computer. The textbook method compares all pairs
    in each of 1,000 steps, so twice the points take about four times as long."""
    ways: dict[str, dict[str, Any]] = {"Default": {}, "Textbook": {"method": "exact", "optimizer": "classic"}}
    cases = [(way, n) for n in SIZES for way in ways if way == "Default" or n <= MOST_EXACT_ROWS]
    for method in ("exact", "barnes_hut", "fft"):  # the first use of each loads its kernels
        quiet_fit(datasets.routes(SIZES[0]).X, {"method": method, "max_iter": 5})
    seconds = pd.DataFrame(index=SIZES)
    for done, (way, n) in enumerate(cases):
        bench.progress(done / len(cases))
        X, start = datasets.routes(n).X, time.perf_counter()
        quiet_fit(X, {"random_state": 0} | ways[way])
        seconds.loc[n, way] = time.perf_counter() - start
    sentence = (
        f"{MOST_EXACT_ROWS:,} points take {seconds.Textbook[MOST_EXACT_ROWS]:.2f} s by the textbook and "
        f"{seconds.Default[MOST_EXACT_ROWS]:.2f} s by default, which maps {SIZES[-1]:,} in "
        f"{seconds.Default[SIZES[-1]]:.2f} s."
    )
    return Outcome(sentence, charts=[charts.lines(seconds, "Points", "Seconds", log_x=True, log_y=True)])


# By the values of the control "experiment". The page shows each one's docstring.
EXPERIMENTS: dict[str, Callable[[Bench], Outcome]] = {
    "methods": other_methods,
    "perplexity": perplexity_sweep,
    "starts": four_starts,
    "distances": map_against_true_distance,
    "kernels": student_against_gaussian,
    "placing": held_back_points,
    "time": time_against_size,
}


def conduct(name: str, bench: Bench) -> Outcome:
    if name not in ("kernels", "time") and (rows := len(bench.run.distinct.first)) < _LEAST_ROWS:
        raise ValueError(f"This experiment needs {_LEAST_ROWS} distinct rows, and there are {rows}.")
    return EXPERIMENTS[name](bench)
