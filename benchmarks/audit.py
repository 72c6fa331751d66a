"""How often each check of the audit fires on its cases and on its controls, and what the audit costs.

python benchmarks/audit.py rates [CODE ...] [--sizes 300 600 2000] [--seeds 20]
python benchmarks/audit.py cost [FILE.npy ...]
python benchmarks/audit.py real FILE.npy ... [--seeds 20]
python benchmarks/audit.py advice FILE.npy ...
"""

import argparse
import time
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

import tsnekit
from tsnekit import datasets
from tsnekit.analysis.findings import WORDING


@dataclass(frozen=True)
class Case:
    code: str
    name: str
    must_fire: bool
    data: Callable[..., datasets.Dataset]
    settings: dict = field(default_factory=dict)


def some_digits(n: int, random_state: int) -> datasets.Dataset:
    return datasets.Dataset(np.random.default_rng(random_state).permutation(datasets.digits().X)[:n])


def ring(n: int, random_state: int) -> datasets.Dataset:
    rng = np.random.default_rng(random_state)
    angles = rng.uniform(0, 2 * np.pi, n)
    return datasets.Dataset(np.c_[np.cos(angles), np.sin(angles)] + rng.normal(size=(n, 2)) / n)


routes, noise, sheet, blobs = datasets.routes, datasets.gaussian_noise, datasets.sheet, datasets.blobs
CASES = [
    Case("not-converged", "routes, 50 classic steps", True, routes, {"optimizer": "classic", "max_iter": 50}),
    Case("not-converged", "routes, learning rate 2000", True, routes, {"learning_rate": 2000}),
    Case("not-converged", "routes", False, routes),
    Case("not-converged", "digits", False, some_digits),
    Case("diverged", "routes, Gaussian kernel, learning rate 2000", True, routes,
         {"kernel": "gaussian", "learning_rate": 2000}),
    Case("diverged", "routes", False, routes),
    Case("false-clusters", "noise, perplexity 2", True, noise, {"perplexity": 2}),
    Case("false-clusters", "noise, perplexity 3", True, noise, {"perplexity": 3}),
    Case("false-clusters", "sheet, perplexity 2", True, sheet, {"perplexity": 2}),
    Case("false-clusters", "sheet, perplexity 3", True, sheet, {"perplexity": 3}),
    Case("false-clusters", "separate blobs", False, blobs),
    Case("false-clusters", "digits", False, some_digits),
    Case("false-clusters", "noise", False, noise),
    Case("torn-continuum", "ring, perplexity 5, no separation", True, ring,
         {"perplexity": 5, "separation": 0}),
    Case("torn-continuum", "ring", False, ring),
    Case("torn-continuum", "separate blobs", False, blobs),
    Case("collapsed", "noise, exaggeration 30", True, noise, {"exaggeration": 30}),
    Case("collapsed", "separate blobs", False, blobs),
    Case("neighbors-lost", "blobs, one step from a random start", True, blobs,
         {"init": "random", "max_iter": 1}),
    Case("neighbors-lost", "noise", False, noise),
    Case("unstable", "routes, three factors", True, partial(routes, n_factors=3)),
    Case("unstable", "routes, two factors", False, routes),
    Case("sizes-distorted", "spreads 1 and 10", True, datasets.unequal_spreads),
    Case("sizes-distorted", "equal spreads", False, partial(datasets.unequal_spreads, ratio=1)),
    Case("distances-distorted", "one of three groups ten times farther", True, datasets.unequal_distances),
    Case("distances-distorted", "three equidistant groups", False, blobs),
    Case("outliers-hidden", "routes, 5 % special trips", True, partial(routes, special=0.05)),
    Case("outliers-hidden", "routes, 10 % special trips", True, partial(routes, special=0.1)),
    Case("outliers-hidden", "routes", False, routes),
    Case("linear-suffices", "flat sheet in 20 dimensions", True, sheet),
    Case("linear-suffices", "curved routes", False, routes),
    Case("linear-suffices", "digits", False, some_digits),
]  # fmt: skip


def fires(case: Case, n: int, seed: int) -> bool:
    X = case.data(n, random_state=seed).X
    with warnings.catch_warnings(action="ignore"):  # some cases are meant to blow up
        model = tsnekit.TSNE(random_state=seed, **case.settings).fit(X)
    return case.code in tsnekit.audit(X, model, full=case.code == "unstable", random_state=seed).codes


def print_rates(codes: list[str], sizes: list[int], seeds: int) -> None:
    print("| Code | Data | Should |", *(f"{n:,} rows |" for n in sizes))
    print("|---|---|---|" + "--:|" * len(sizes))
    for case in CASES:
        if case.code in codes or not codes:
            counts = (sum(fires(case, n, seed) for seed in range(seeds)) for n in sizes)
            should = "fire" if case.must_fire else "be silent"
            print(f"| `{case.code}` | {case.name} | {should} |", *(f"{c} |" for c in counts), flush=True)


def print_real_rates(files: list[str], seeds: int) -> None:
    print("| Data | Rows | Runs in which each check fired |\n|---|--:|---|")
    for file in files:
        X, counts = np.load(file), Counter()
        for seed in range(seeds):
            counts.update(tsnekit.audit(X, tsnekit.TSNE(random_state=seed).fit(X), random_state=seed).codes)
        fired = ", ".join(f"`{code}` {count}" for code, count in counts.most_common())
        print(f"| {Path(file).stem} | {len(X):,} | {fired or 'none'} |", flush=True)


def print_advice(files: list[str]) -> None:
    """What each check measures before and after its remedy."""

    def findings(X: np.ndarray, **settings: float) -> dict:
        report = tsnekit.audit(X, tsnekit.TSNE(random_state=0, **settings).fit(X))
        return {finding.code: finding for finding in report.findings + report.passed}

    print("| Code | Data | Remedy | Before | After |\n|---|---|---|--:|--:|")
    for file in files:
        X = np.load(file)
        usual = findings(X)
        # Default maps have no false clusters.
        usual["false-clusters"] = findings(X, perplexity=3)["false-clusters"]
        for code, before in usual.items():
            for name, value in WORDING[code].remedies.items():
                after = findings(X, **{name: value}).get(code)
                figures = f"{before.value:.3g} | {f'{after.value:.3g}' if after else 'not checked'}"
                print(f"| `{code}` | {Path(file).stem} | `{name}={value}` | {figures} |", flush=True)


def print_cost(files: list[str]) -> None:
    inputs = {Path(file).stem: np.load(file) for file in files} or {
        "routes": routes(300).X,
        "digits": datasets.digits().X,
        "blobs": blobs(3000).X,
        "more routes": routes(50_000).X,
    }
    print("| Data | Rows | Fit | Audit | Share | Findings |\n|---|--:|--:|--:|--:|---|")
    for name, X in inputs.items():
        times = []
        for _ in range(5 if len(X) < 20_000 else 2):
            start = time.perf_counter()
            model = tsnekit.TSNE(random_state=0).fit(X)
            fitted = time.perf_counter()
            codes = tsnekit.audit(X, model).codes
            times.append((fitted - start, time.perf_counter() - fitted))
        fit, audit = np.min(times, axis=0)
        print(
            f"| {name} | {len(X):,} | {fit:.3f} s | {audit:.3f} s | {audit / fit:.0%} | {', '.join(codes)} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=["rates", "cost", "real", "advice"])
    parser.add_argument("items", nargs="*", help="codes for rates, .npy files otherwise")
    parser.add_argument("--sizes", nargs="+", type=int, default=[300, 600, 2000])
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    if arguments.table == "rates":
        print_rates(arguments.items, arguments.sizes, arguments.seeds)
    elif arguments.table == "real":
        print_real_rates(arguments.items, arguments.seeds)
    elif arguments.table == "advice":
        print_advice(arguments.items)
    else:
        print_cost(arguments.items)
