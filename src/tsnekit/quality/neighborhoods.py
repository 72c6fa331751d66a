"""Whether the map keeps who is whose neighbour."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np

from tsnekit.graph.metric import Metric
from tsnekit.quality.estimate import ALL_ROWS_UP_TO, SampleSize, Score, sample_rows
from tsnekit.quality.points import MappedData, Points
from tsnekit.runtime import parallel
from tsnekit.runtime.seeds import some_of

_RANKED_ROWS = 2000  # they give trustworthiness to about a thousandth
_SEARCH_WORK = 7e9  # multiplications that an automatic sample may spend on exact neighbours


class _Options(TypedDict, total=False):
    """What the overloads below have in common: only `per_point` decides the type of the result."""

    n_neighbors: int
    metric: Any
    metric_params: dict[str, Any] | None
    sample_size: SampleSize
    random_state: Any
    n_jobs: int | None


@overload
def trustworthiness(
    X: Any, Y: Any, *, per_point: Literal[False] = False, **options: Unpack[_Options]
) -> Score: ...
@overload
def trustworthiness(
    X: Any, Y: Any, *, per_point: Literal[True], **options: Unpack[_Options]
) -> np.ndarray: ...
@overload
def trustworthiness(
    X: Any, Y: Any, *, per_point: bool, **options: Unpack[_Options]
) -> Score | np.ndarray: ...
def trustworthiness(
    X: Any,
    Y: Any,
    *,
    n_neighbors: int = 5,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    per_point: bool = False,
    sample_size: SampleSize = "auto",
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Score | np.ndarray:
    """How near in the data a point's neighbours in the map are: 1 if none is false.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (rows, features)
        The data, or its distances with `metric="precomputed"`. Equal rows count once.
    Y : array of shape (rows, dimensions)
        The map.
    n_neighbors : int, default=5
        How many of each row's nearest count as its neighbours.
    metric, metric_params, n_jobs
        As in `TSNE`.
    per_point : bool, default=False
        Give a value for each row of X instead of their mean.
    sample_size : int, "auto" or None, default="auto"
        How many rows to score. "auto" uses all up to 5,000, and above that a sample. None uses all.
    random_state : int, Generator or None, default=0
        Draws the sample.

    Returns
    -------
    Score or array
        A float from 0 to 1, whose `error` is its standard error. With `per_point`, an array.

    Examples
    --------
    >>> from tsnekit import datasets, quality
    >>> sheet = datasets.sheet(noise=0)
    >>> quality.trustworthiness(sheet.X, sheet.factors)
    1.0
    >>> quality.trustworthiness(sheet.X, sheet.factors[:, 0]) < 0.9  # one axis is lost
    True
    """
    with parallel.threads(n_jobs):
        mapped = MappedData.of(X, Y, Metric.of(metric, metric_params))
        return _score(
            _trust, mapped, n_neighbors, per_point, sample_size, np.random.default_rng(random_state)
        )


@overload
def continuity(
    X: Any, Y: Any, *, per_point: Literal[False] = False, **options: Unpack[_Options]
) -> Score: ...
@overload
def continuity(X: Any, Y: Any, *, per_point: Literal[True], **options: Unpack[_Options]) -> np.ndarray: ...
@overload
def continuity(X: Any, Y: Any, *, per_point: bool, **options: Unpack[_Options]) -> Score | np.ndarray: ...
def continuity(
    X: Any,
    Y: Any,
    *,
    n_neighbors: int = 5,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    per_point: bool = False,
    sample_size: SampleSize = "auto",
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Score | np.ndarray:
    """How near in the map a row's true neighbours are: 1 if none is torn away.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (rows, features)
        The data, or its distances with `metric="precomputed"`. Equal rows count once.
    Y : array of shape (rows, dimensions)
        The map.
    n_neighbors : int, default=5
        How many of each row's nearest count as its neighbours.
    metric, metric_params, n_jobs
        As in `TSNE`.
    per_point : bool, default=False
        Give a value for each row of X instead of their mean.
    sample_size : int, "auto" or None, default="auto"
        How many rows to score. "auto" uses all up to 5,000, and above that a sample. None uses all.
    random_state : int, Generator or None, default=0
        Draws the sample.

    Returns
    -------
    Score or array
        A float from 0 to 1, whose `error` is its standard error. With `per_point`, an array.

    Examples
    --------
    >>> from tsnekit import datasets, quality
    >>> sheet = datasets.sheet(noise=0)
    >>> quality.continuity(sheet.X, sheet.factors)
    1.0
    """
    with parallel.threads(n_jobs):
        mapped = MappedData.of(X, Y, Metric.of(metric, metric_params))
        return _score(
            _continuity, mapped, n_neighbors, per_point, sample_size, np.random.default_rng(random_state)
        )


@overload
def neighbor_recall(
    X: Any, Y: Any, *, per_point: Literal[False] = False, **options: Unpack[_Options]
) -> Score: ...
@overload
def neighbor_recall(
    X: Any, Y: Any, *, per_point: Literal[True], **options: Unpack[_Options]
) -> np.ndarray: ...
@overload
def neighbor_recall(
    X: Any, Y: Any, *, per_point: bool, **options: Unpack[_Options]
) -> Score | np.ndarray: ...
def neighbor_recall(
    X: Any,
    Y: Any,
    *,
    n_neighbors: int = 10,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    per_point: bool = False,
    sample_size: SampleSize = "auto",
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Score | np.ndarray:
    """The share of a row's true neighbours that are its neighbours in the map.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (rows, features)
        The data, or its distances with `metric="precomputed"`. Equal rows count once.
    Y : array of shape (rows, dimensions)
        The map.
    n_neighbors : int, default=10
        How many of each row's nearest count as its neighbours.
    metric, metric_params, n_jobs
        As in `TSNE`.
    per_point : bool, default=False
        Give a value for each row of X instead of their mean.
    sample_size : int, "auto" or None, default="auto"
        How many rows to score. "auto" uses all up to 5,000, and above that a sample. None uses all.
    random_state : int, Generator or None, default=0
        Draws the sample.

    Returns
    -------
    Score or array
        A float from 0 to 1, whose `error` is its standard error. With `per_point`, an array.

    Examples
    --------
    >>> from tsnekit import datasets, quality
    >>> sheet = datasets.sheet(noise=0)
    >>> quality.neighbor_recall(sheet.X, sheet.factors)
    1.0
    >>> quality.neighbor_recall(sheet.X, sheet.factors[:, 0], per_point=True).shape
    (300,)
    """
    with parallel.threads(n_jobs):
        mapped = MappedData.of(X, Y, Metric.of(metric, metric_params))
        return _score(
            _recall, mapped, n_neighbors, per_point, sample_size, np.random.default_rng(random_state)
        )


def trust_and_recall(mapped: MappedData) -> list[Score]:
    """`trustworthiness` and `neighbor_recall` at their defaults, for one who has the points already."""

    def score(of_rows: Callable[..., np.ndarray], k: int) -> Any:
        return _score(of_rows, mapped, k, False, "auto", np.random.default_rng(0))

    return parallel.run([lambda: score(_trust, 5), lambda: score(_recall, 10)])


def _score(
    of_rows: Callable[..., np.ndarray],
    mapped: MappedData,
    k: int,
    per_point: bool,
    sample_size: SampleSize,
    rng: np.random.Generator,
) -> Score | np.ndarray:
    n = len(mapped)
    _check_count(k, n, ranks=of_rows is not _recall)
    automatic = _RANKED_ROWS if of_rows is _trust else searchable_rows(mapped.data)
    rows = sample_rows(n, sample_size, automatic, rng)
    exact = len(rows) == n
    if per_point:
        return of_rows(mapped, np.arange(n), k, exact, rng)[mapped.distinct.inverse]
    return Score.mean(of_rows(mapped, rows, k, exact, rng), n)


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
        places = np.minimum(rivals.searchsorted(own), len(rivals) - 1)
        is_rival = rivals[places] == own
        distances[is_rival, places[is_rival]] = np.inf
        # In a fair map few rivals are nearer than a partner, and only those need sorting.
        reaches = limits.max(axis=1)
        ranked = [np.sort(row[row <= reach]) for row, reach in zip(distances, reaches, strict=True)]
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
