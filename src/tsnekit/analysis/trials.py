"""Runs and scores each method on the same data."""

import re
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tsnekit import quality
from tsnekit.analysis.methods import METHODS, Method
from tsnekit.graph.distinct import DistinctRows
from tsnekit.graph.metric import Metric
from tsnekit.quality.points import Points, checked_map, distinct_points
from tsnekit.runtime.seeds import draw_seed

LEAST_ROWS = 25
_WARM_UP_ROWS = 100


@dataclass(frozen=True)
class Trial:
    name: str
    n_rows: int  # distinct rows that it was given
    sampled: bool
    embedding: np.ndarray | None = None  # a position for each row of the data; NaN outside the sample
    seconds: float = np.nan
    scores: dict[str, quality.Score] = field(default_factory=dict)
    failure: str | None = None


def methods_named(names: Sequence[str] | str | None) -> list[Method]:
    """Letter case, spaces and hyphens do not matter."""

    def plain(name: str) -> str:
        return re.sub(r"[\W_]", "", str(name).lower())

    known = {plain(method.name): method for method in METHODS}
    names = list(known) if names is None else [names] if isinstance(names, str) else names
    if unknown := [name for name in names if plain(name) not in known] if len(names) else [""]:
        choices = ", ".join(method.name for method in METHODS)
        raise ValueError(f"There is no method {unknown[0]!r}. Choose among {choices}.")
    return [known[name] for name in dict.fromkeys(map(plain, names))]


def trials(
    X: Any, methods: Sequence[Method], metric: Any, factors: Any, max_rows: int | None, random_state: Any
) -> Iterator[Trial]:
    data, distinct = distinct_points(X, Metric.of(metric))
    if data.metric.is_graph:
        raise ValueError("A comparison needs coordinates or all distances, not a sparse graph of neighbours.")
    if min(len(data), len(data) if max_rows is None else max_rows) < LEAST_ROWS:
        limit = f"there are {len(data)}" if len(data) < LEAST_ROWS else f"max_rows is {max_rows}"
        raise ValueError(f"A comparison needs {LEAST_ROWS} distinct rows, and {limit}.")
    if factors is not None:
        factors = distinct.take(checked_map(factors, len(distinct.inverse), "The table of factors"))
    seed = draw_seed(random_state)
    order = np.random.default_rng(seed).permutation(len(data))[
        :max_rows
    ]  # each sample holds the smaller ones
    for method in methods:
        yield _trial(method, data, distinct, np.sort(order[: method.most_rows]), factors, seed)


def _trial(
    method: Method, data: Points, distinct: DistinctRows, rows: np.ndarray, factors: Any, seed: int
) -> Trial:
    sampled = len(rows) < len(data)
    given = data.take(rows) if sampled else data
    try:
        with warnings.catch_warnings(action="ignore"):  # other libraries' remarks on settings that we chose
            if method.compiles:
                with suppress(Exception):
                    method.fit(data.take(rows[:_WARM_UP_ROWS]), seed)
            start = time.perf_counter()
            Y = checked_map(method.fit(given, seed), len(rows), "Its map")
            seconds = time.perf_counter() - start
    except Exception as error:  # whatever another library raises, the other methods go on
        return Trial(method.name, len(rows), sampled, failure=str(error) or type(error).__name__)
    embedding = np.full((len(data), 2), np.nan, np.float32)
    embedding[rows] = Y
    scores = _scores(given, Y, None if factors is None else factors[rows])
    return Trial(method.name, len(rows), sampled, embedding[distinct.inverse], seconds, scores)


def _scores(data: Points, Y: np.ndarray, factors: np.ndarray | None) -> dict[str, quality.Score]:
    same: dict[str, Any] = {"metric": data.metric.name, "metric_params": data.metric.params}
    fidelity = quality.distance_fidelity(data.X, Y, sample_size=1500, **same)
    scores = {
        "trustworthiness": quality.trustworthiness(data.X, Y, n_neighbors=10, **same),
        "continuity": quality.continuity(data.X, Y, n_neighbors=10, **same),
        "recall": quality.neighbor_recall(data.X, Y, **same),
        "near": fidelity.near,
        "far": fidelity.far,
    }
    return scores if factors is None else scores | {"factor_r2": quality.factor_r2(factors, Y)}
