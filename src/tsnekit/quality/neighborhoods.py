"""Whether the map keeps who is whose neighbour."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from tsnekit.graph.metric import Metric
from tsnekit.quality.estimate import ALL_ROWS_UP_TO, SampleSize, Score, sample_rows
from tsnekit.quality.points import MappedData, Points
from tsnekit.runtime import parallel
from tsnekit.runtime.seeds import some_of

_RANKED_ROWS = 2000  # they give trustworthiness to about a thousandth
_SEARCH_WORK = 7e9  # multiplications that an automatic sample may spend on exact neighbours


def _score(name: str, of_rows: Callable[..., np.ndarray], default_k: int, summary: str) -> Callable[..., Any]:
    def score(
        X: Any,
        Y: Any,
        *,
        n_neighbors: int = default_k,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        per_point: bool = False,
        sample_size: SampleSize = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> Any:
        with parallel.threads(n_jobs):
            mapped, rng = (
                MappedData.of(X, Y, Metric.of(metric, metric_params)),
                np.random.default_rng(random_state),
            )
            n = len(mapped)
            _check_count(n_neighbors, n, ranks=of_rows is not _recall)
            automatic = _RANKED_ROWS if of_rows is _trust else searchable_rows(mapped.data)
            rows = sample_rows(n, sample_size, automatic, rng)
            exact = len(rows) == n
            if per_point:
                return of_rows(mapped, np.arange(n), n_neighbors, exact, rng)[mapped.distinct.inverse]
            return Score.mean(of_rows(mapped, rows, n_neighbors, exact, rng), n)

    score.__name__ = score.__qualname__ = name
    score.__doc__ = f"""{summary}

    X is the data, or its distances with `metric="precomputed"`, and Y is the map. Equal rows count once.
    Above 5,000 rows the result is estimated from a seeded sample, and its `error` is the standard error;
    `sample_size=None` uses every row. `per_point` gives an array with a value for each row of X instead.
    """
    return score


def searchable_rows(data: Points) -> int:
    return int(np.clip(_SEARCH_WORK / data.query_cost, 500, ALL_ROWS_UP_TO))


def shared_share(true: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """For each row, the share of `true` that is also in `seen`. An entry of −1 stands for none."""
    both = np.sort(np.hstack([true, seen]), axis=1)
    shared = ((both[:, 1:] == both[:, :-1]) & (both[:, 1:] >= 0)).sum(axis=1)
    return shared / np.maximum((true >= 0).sum(axis=1), 1)


def _check_count(k: int, n: int, ranks: bool) -> None:
    most = (n - 1) // 2 if ranks else n - 1
    if most < 1:
        raise ValueError(f"There are too few distinct rows for this score: {n}.")
    if not (isinstance(k, Integral) and 1 <= k <= most):
        raise ValueError(f"n_neighbors ({k}) must be a whole number from 1 to {most} for {n} distinct rows.")


def _true_neighbors(mapped: MappedData, rows: np.ndarray, k: int, exact: bool) -> np.ndarray:
    """A sample's neighbours are always exact. Those of all rows may come from the approximate search."""
    return mapped.data.nearest(rows, k, exact or len(rows) < len(mapped))


def _recall(mapped: MappedData, rows: np.ndarray, k: int, exact: bool, _: Any) -> np.ndarray:
    return shared_share(_true_neighbors(mapped, rows, k, exact), mapped.map.nearest(rows, k))


def _trust(mapped: MappedData, rows: np.ndarray, k: int, exact: bool, rng: Any) -> np.ndarray:
    return _rank_score(mapped.data, rows, mapped.map.nearest(rows, k), exact, rng)


def _continuity(mapped: MappedData, rows: np.ndarray, k: int, exact: bool, rng: Any) -> np.ndarray:
    true = _true_neighbors(mapped, rows, k, exact)
    return _rank_score(mapped.map, rows, np.where(true < 0, rows[:, None], true), exact, rng)


def _rank_score(
    judge: Points, rows: np.ndarray, partners: np.ndarray, exact: bool, rng: np.random.Generator
) -> np.ndarray:
    """Scores each row by the ranks of its partners in the judge's space.

    A rank is a count of nearer rows, so a sample of the rows estimates it at the same cost for any n.
    """
    n = len(judge)
    rivals = np.arange(n) if exact else some_of(n, ALL_ROWS_UP_TO, rng)
    distances_to_rivals = judge.distances_to(rivals)

    def ranks(piece: slice) -> np.ndarray:
        own, named = rows[piece], partners[piece]
        distances = distances_to_rivals(own)
        if len(rivals) == n:
            limits = np.take_along_axis(distances, named, axis=1)
        else:
            limits = judge.distances_to(named.ravel())(own).reshape(len(own), *named.shape)
            limits = limits[range(len(own)), range(len(own))] * (1 - 1e-9)  # a partner is not its own rival
        distances[rivals == own[:, None]] = np.inf
        ranked = np.sort(distances, axis=1)
        nearer, not_farther = (
            np.array([row.searchsorted(limit, side) for row, limit in zip(ranked, limits, strict=True)])
            for side in ("left", "right")
        )
        if len(rivals) < n:
            return nearer * (n / len(rivals)) + 1
        tied = (not_farther > nearer + 1).any(axis=1)  # scikit-learn leaves ties to argsort
        nearer[tied] = np.take_along_axis(
            distances[tied].argsort(axis=1).argsort(axis=1), named[tied], axis=1
        )
        return np.where(named == own[:, None], 0, nearer + 1)

    # scikit-learn's checks swap the warning filters, and on several threads they can leave them swapped.
    with warnings.catch_warnings():
        found = parallel.each(ranks, parallel.pieces(len(rows), np.clip(2**18 / len(rivals), 8, 64)))
    return from_ranks(np.concatenate(found), n)


def from_ranks(ranks: np.ndarray, n: int) -> np.ndarray:
    """Venna and Kaski's score: 1, less how far beyond k each row's k partners rank among n rows."""
    k = ranks.shape[1]
    return 1 - 2 * np.maximum(ranks - k, 0).mean(axis=1) / (2 * n - 3 * k - 1)


trustworthiness = _score(
    "trustworthiness",
    _trust,
    5,
    "How near in the data a point's neighbours in the map are: 1 if none is false.",
)
continuity = _score(
    "continuity", _continuity, 5, "How near in the map a row's true neighbours are: 1 if none is torn away."
)
neighbor_recall = _score(
    "neighbor_recall", _recall, 10, "The share of a row's true neighbours that are its neighbours in the map."
)
