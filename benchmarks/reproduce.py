"""Published t-SNE figures, beside ours with the classic optimiser and with the defaults.

    python benchmarks/reproduce.py [ROUTES_FOLDER] [--tables NAME ...]

The routes tables are those of Sebastian Hanisch's "t-SNE verständlich erklärt". ROUTES_FOLDER may hold that
demo's own data, as default.npz, special5.npz and so on, each with the figures X and the factors F. Any other
setting comes from `tsnekit.datasets.routes`, which follows the same model with other constants.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsRegressor

import tsnekit
from tsnekit import datasets, quality
from tsnekit.datasets import Dataset

CLASSIC = {"optimizer": "classic", "method": "exact", "max_iter": 750}  # the explainer's settings
ROUTES = {
    "default": {},
    "curvature0": {"curvature": 0},
    "noise08": {"noise": 0.8},
    **{f"factors{m}": {"n_factors": m} for m in (3, 4)},
    **{f"special{percent}": {"special": percent / 100} for percent in (1, 2, 5, 10)},
}
# A row is its label, the published figures, and ours: one text, or a function from a style of fit to a text.
Row = tuple[str, str, Callable[[dict], str] | str]
folder: Path | None = None


@cache
def routes(name: str = "default") -> Dataset:
    if not (folder and (folder / f"{name}.npz").exists()):
        return datasets.routes(random_state=7, **ROUTES[name])
    stored = np.load(folder / f"{name}.npz")
    X = stored["X"]
    return Dataset((X - X.mean(axis=0)) / X.std(axis=0, ddof=1), factors=stored["F"])


def fit(X: np.ndarray, style: dict, **settings: object) -> tsnekit.TSNE:
    with warnings.catch_warnings(action="ignore"):  # some published runs blow up, and so do ours
        return tsnekit.TSNE(**{"random_state": 0, **style, **settings}).fit(X)


def measure(name: str, data: Dataset, Y: np.ndarray, kl: float = np.nan) -> float:
    return {
        "R²": lambda: quality.factor_r2(data.factors, Y),
        "far": lambda: quality.distance_fidelity(data.factors, Y).far,
        "trust": lambda: quality.trustworthiness(data.X, Y, n_neighbors=10),
        "KL": lambda: kl,
    }[name]()


def listed(values: object, digits: int = 2) -> str:
    return ", ".join(f"{value:.{digits}f}" for value in np.ravel(values))


def span(values: list[float]) -> str:
    return f"{min(values):.2f} to {max(values):.2f}"


def tsne(sets: Dataset | list[Dataset], names: str, **settings: object) -> Callable[[dict], str]:
    """The named measures of a fit; their means, for several sets of data."""

    def cell(style: dict) -> str:
        if "learning_rate" in settings and not style:
            return "has no such rate"
        values = []
        for data in sets if isinstance(sets, list) else [sets]:
            model = fit(data.X, style, **settings)
            if model.outcome_ == "diverged":
                return f"diverges at step {model.n_iter_ + 2}"
            values.append(
                [measure(name, data, model.embedding_, model.kl_divergence_) for name in names.split()]
            )
        return listed(np.mean(values, axis=0))

    return cell


def other(method: str, data: Dataset, names: str) -> str:
    Y = tsnekit.compare(data.X, methods=method).maps[method]
    return listed([measure(name, data, Y) for name in names.split()])


def methods() -> Iterator[Row]:
    """Methods on routes: factor R², fidelity of far pairs"""
    yield "t-SNE", "0.93, 0.69", tsne(routes(), "R² far")
    for method, published in {"Isomap": "0.98, 0.91", "LLE": "0.96, 0.74", "PCA": "0.50, 0.38"}.items():
        yield method, published, other(method, routes(), "R² far")
    yield "t-SNE, no curvature: R²", "0.94", tsne(routes("curvature0"), "R²")
    yield "PCA, no curvature: R²", "0.98", other("PCA", routes("curvature0"), "R²")


def special() -> Iterator[Row]:
    """Special trips: factor R²"""
    for percent, (own, others) in {
        1: ("0.61", "0.67, 0.69, 0.81"),
        2: ("0.45", "0.65, 0.65, 0.25"),
        5: ("0.12", "0.76, 0.75, 0.49"),
        10: ("0.16", "0.75, 0.78, 0.41"),
    }.items():
        data = routes(f"special{percent}")
        yield f"{percent} %, t-SNE", own, tsne(data, "R²")
        ours = ", ".join(other(method, data, "R²") for method in ("PCA", "Isomap", "LLE"))
        yield f"{percent} %, PCA, Isomap, LLE", others, ours
    data = routes("special5")
    for perplexity, published in {5: "0.12", 100: "0.09"}.items():
        yield f"5 %, perplexity {perplexity}", published, tsne(data, "R²", perplexity=perplexity)
    yield "5 %, t-SNE: far pairs, trustworthiness", "0.14, 0.98 to 0.99", tsne(data, "far trust")
    yield "5 %, PCA: far pairs, trustworthiness", "0.95, 0.82 to 0.88", other("PCA", data, "far trust")


def perplexities() -> Iterator[Row]:
    """Perplexity, mean of three generated sets of 200 routes: factor R², fidelity of far pairs"""
    sets = [datasets.routes(200, random_state=seed) for seed in range(3)]
    for perplexity, published in {
        3: "0.58, 0.00",
        5: "0.75, 0.26",
        10: "0.92, 0.65",
        20: "0.86, 0.61",
        30: "0.90, 0.59",
        50: "0.93, 0.73",
        80: "0.88, 0.65",
    }.items():
        yield str(perplexity), published, tsne(sets, "R² far", perplexity=perplexity, max_iter=500)


def settings() -> Iterator[Row]:
    """Steps, learning rate and early exaggeration"""
    data = routes()
    yield "750 steps: R², KL", "0.93, 0.31", tsne(data, "R² KL")
    yield "50 steps: R², KL", "0.64, 0.49", tsne(data, "R² KL", max_iter=50)
    for steps, published in {100: "0.85", 500: "0.93"}.items():
        yield f"{steps} steps: R²", published, tsne(data, "R²", max_iter=steps)
    for rate, published in {2: "0.93 to 0.94", 10: "0.93 to 0.94", 200: "0.90", 1000: "0.26"}.items():
        yield f"rate {rate}: R²", published, tsne(data, "R²", learning_rate=rate)
    yield (
        "rate 2000: R², trustworthiness, KL",
        "0.20, 0.85, 1.7",
        tsne(data, "R² trust KL", learning_rate=2000),
    )
    sets = [datasets.routes(random_state=seed) for seed in range(7, 11)]
    yield "rate 1000, mean of four generated sets: R²", "0.48", tsne(sets, "R²", learning_rate=1000)
    published = "0.18 to 0.51, 0.85 to 0.91, 1.2 to 1.7"
    yield (
        "rate 2000, the same: R², trustworthiness, KL",
        published,
        tsne(sets, "R² trust KL", learning_rate=2000),
    )
    yield "early exaggeration 1: R², far pairs", "0.86, 0.33", tsne(data, "R² far", early_exaggeration=1)


def kernels() -> Iterator[Row]:
    """Kernels: factor R², trustworthiness, KL"""
    for name, count, student, gaussian in [
        ("default", 2, "0.93, 0.99, 0.31", "0.95, 0.98, 0.36"),
        ("factors3", 3, "0.48, 0.97, 0.51", "0.48, 0.90, 0.82"),
        ("factors4", 4, "0.21, 0.91, 0.80", "diverges at step 96"),
    ]:
        yield f"{count} factors, Student", student, tsne(routes(name), "R² trust KL")
        yield f"{count} factors, Gaussian", gaussian, tsne(routes(name), "R² trust KL", kernel="gaussian")
    four = partial(tsne, routes("factors4"), "KL", kernel="gaussian")
    yield "4 factors, Gaussian, rate 10: KL", "1.03", four(learning_rate=10)
    yield "4 factors, Gaussian, early exaggeration 4: KL", "1.03", four(early_exaggeration=4)


def starts() -> Iterator[Row]:
    """Four random starts: factor R²; Procrustes distance to the first"""

    def cell(data: Dataset, style: dict) -> str:
        maps = [fit(data.X, style, init="random", random_state=seed).embedding_ for seed in range(4)]
        distances = [quality.procrustes(maps[0], Y) for Y in maps[1:]]
        return f"{span([measure('R²', data, Y) for Y in maps])}; {span(distances)}"

    yield "2 factors", "not given; 0.00", partial(cell, routes())
    yield "3 factors", "0.36 to 0.56; 0.46 to 0.81", partial(cell, routes("factors3"))
    yield "2 factors, noise 0.8", "0.73 to 0.79; 0.21 to 0.51", partial(cell, routes("noise08"))


def new_routes() -> Iterator[Row]:
    """The last 60 of 300 routes held back, in six generated sets"""
    sets = [datasets.routes(random_state=seed) for seed in range(6)]

    def placed(place: Callable[[tsnekit.TSNE, np.ndarray], np.ndarray], style: dict) -> str:
        return span([quality.factor_r2(d.factors[240:], place(fit(d.X[:240], style), d.X)) for d in sets])

    def weighted_mean(model: tsnekit.TSNE, X: np.ndarray) -> np.ndarray:
        return KNeighborsRegressor(10, weights="distance").fit(X[:240], model.embedding_).predict(X[240:])

    def shift(style: dict) -> str:
        maps = [(fit(d.X[:240], style).embedding_, fit(d.X, style).embedding_[:240]) for d in sets]
        return span([quality.procrustes(*pair) for pair in maps])

    yield "at the weighted mean of ten neighbours: R²", "0.65 to 0.95", partial(placed, weighted_mean)
    yield "by `transform`: R²", "not given", partial(placed, lambda model, X: model.transform(X[240:]))
    yield "refit with all: Procrustes shift of the old", "0.01 to 0.47", shift


def times() -> Iterator[Row]:
    """Seconds for 500 steps; the published times are from another machine"""

    def seconds(X: np.ndarray, style: dict) -> str:
        fit(X, style, max_iter=10)
        start = time.perf_counter()
        fit(X, style, max_iter=500)
        return f"{time.perf_counter() - start:.3f}"

    for n, own, others in [
        (100, "0.09", "0.003, 0.005"),
        (400, "3.1", "0.19, 0.05"),
        (600, "7", "0.6, 0.12"),
    ]:
        X = datasets.routes(n).X
        yield f"{n} routes, t-SNE", own, partial(seconds, X)
        yield (
            f"{n} routes, Isomap, LLE",
            others,
            listed(tsnekit.compare(X, methods=["Isomap", "LLE"]).table.seconds, 3),
        )


def as_scikit_learn(style: dict) -> dict:
    return {"optimizer": "classic"} if style else {}


def digits() -> Iterator[Row]:
    """Digits in 50 principal components, published for scikit-learn 1.7: KL, trustworthiness"""
    X = datasets.digits().X
    reduced = PCA(50, random_state=0).fit_transform(X)

    def cell(perplexity: int, style: dict) -> str:
        model = fit(reduced, as_scikit_learn(style), perplexity=perplexity)
        return listed([model.kl_divergence_, quality.trustworthiness(X, model.embedding_, n_neighbors=10)], 3)

    for perplexity, published in {5: "0.945, 0.992", 30: "0.753, 0.993", 50: "0.678, 0.992"}.items():
        yield f"perplexity {perplexity}", published, partial(cell, perplexity)


def blobs() -> Iterator[Row]:
    """Three blobs of 100 points at (0, 0, 0), (5, 0, 0) and (2.5, 4, 0), with a spread of 0.5"""
    data = datasets.blobs(centers=[[0, 0, 0], [5, 0, 0], [2.5, 4, 0]], spreads=0.5, n_features=3)

    def apart(style: dict) -> str:
        Y = fit(data.X, as_scikit_learn(style)).embedding_
        nearest = np.linalg.norm(Y[:, None] - centers(Y), axis=2).argmin(axis=1)
        return f"{np.mean(nearest == data.labels):.0%}"

    def centers(Y: np.ndarray) -> np.ndarray:
        return Y.reshape(3, 100, -1).mean(axis=1)

    def ratio(style: dict) -> str:
        ab, ac, _ = pdist(centers(fit(data.X, as_scikit_learn(style)).embedding_))
        return f"{ab / ac:.2f}"

    yield "points nearest to their own blob's centre", "three distinct blobs", apart
    yield "distance A to B over A to C, 1.06 in the data", "may be distorted", ratio


TABLES = {
    table.__name__: table
    for table in (methods, special, perplexities, settings, kernels, starts, new_routes, times, digits, blobs)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, metavar="ROUTES_FOLDER")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments = parser.parse_args()
    folder = arguments.folder
    if folder and not any((folder / f"{name}.npz").exists() for name in ROUTES):
        parser.error(f"{folder} holds none of {', '.join(f'{name}.npz' for name in ROUTES)}.")
    for name in arguments.tables:
        print(f"\n### {TABLES[name].__doc__}\n\n| | Published | Classic | Default |\n|---|---|---|---|")
        for label, published, ours in TABLES[name]():
            cells = (ours, "the same") if isinstance(ours, str) else (ours(CLASSIC), ours({}))
            print(f"| {label} | {published} | {cells[0]} | {cells[1]} |", flush=True)
