"""How often each check of the audit fires on its cases and on its controls, and what the audit costs.

python benchmarks/audit.py rates [CODE ...] [--sizes 300 600 2000] [--seeds 20]
python benchmarks/audit.py cost [FILE.npy ...]
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

import tsnekit
from tsnekit import datasets


@dataclass(frozen=True)
class Case:
    code: str
    name: str
    must_fire: bool
    data: Callable[..., datasets.Dataset]
    settings: dict = field(default_factory=dict)


def some_digits(n: int, random_state: int) -> datasets.Dataset:
    return datasets.Dataset(np.random.default_rng(random_state).permutation(datasets.digits().X)[:n])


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
    parser.add_argument("table", choices=["rates", "cost"])
    parser.add_argument("items", nargs="*", help="codes for rates, .npy files for cost")
    parser.add_argument("--sizes", nargs="+", type=int, default=[300, 600, 2000])
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    if arguments.table == "rates":
        print_rates(arguments.items, arguments.sizes, arguments.seeds)
    else:
        print_cost(arguments.items)
