"""KL(P‖Q) of any map."""

from typing import Any, Literal

import numpy as np

from tsnekit.graph.metric import Metric
from tsnekit.graph.perplexity import (
    PERPLEXITY,
    Perplexity,
    as_perplexities,
    conditional_probabilities,
    neighbor_count,
    usable_perplexity,
)
from tsnekit.graph.records import Affinities
from tsnekit.graph.rows import SparseRows
from tsnekit.graph.symmetry import symmetrize
from tsnekit.layout.divergence import Divergence, log_normalizer
from tsnekit.layout.settings import Settings
from tsnekit.layout.similarity import Similarity
from tsnekit.quality.estimate import SampleSize, Score, sample_rows
from tsnekit.quality.points import MappedData, Points
from tsnekit.runtime import parallel, rules

_SEARCH_WORK = 3e11  # multiplications that an automatic sample may spend on exact neighbours
_MOST_ROWS, _LEAST_ROWS = 100_000, 2000  # the fewest give KL to about half a percent


def kl_divergence(
    X: Any,
    Y: Any,
    *,
    perplexity: Perplexity | Literal["auto"] = "auto",
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    dof: float | str = "auto",
    sample_size: SampleSize = "auto",
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Score:
    """What t-SNE minimises, against the P of each distinct row's exact 3 × perplexity neighbours.

    The value depends on the map's scale, so it compares only t-SNE maps, at one perplexity.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (rows, features)
        The data, or its distances with `metric="precomputed"`. Equal rows count once.
    Y : array of shape (rows, dimensions)
        The map.
    perplexity, dof, metric, metric_params, n_jobs
        As in `TSNE`.
    sample_size : int, "auto" or None, default="auto"
        How many rows to score. "auto" uses all unless the input is large. None uses all.
    random_state : int, Generator or None, default=0
        Draws the sample.

    Returns
    -------
    Score
        KL(P‖Q); lower is better. Its `error` is the standard error.

    Examples
    --------
    >>> from tsnekit import TSNE, datasets, quality
    >>> X = datasets.blobs(100).X
    >>> quality.kl_divergence(X, TSNE(random_state=0).fit_transform(X)) < quality.kl_divergence(X, X[:, :2])
    True
    """
    with parallel.threads(n_jobs):
        mapped, rng = (
            MappedData.of(X, Y, Metric.of(metric, metric_params)),
            np.random.default_rng(random_state),
        )
        n, data = len(mapped), mapped.data
        if n == 1:
            return Score(0)
        rules.check({"perplexity": PERPLEXITY}, {"perplexity": perplexity})
        scales = as_perplexities(
            usable_perplexity(perplexity, len(mapped.distinct.inverse), n, data.metric.most_neighbors(data.X))
        )
        layout = np.ascontiguousarray(mapped.map.X - np.median(mapped.map.X, axis=0), np.float32)
        similarity = Settings(n_components=layout.shape[1], dof=dof).similarity
        affordable = min(_SEARCH_WORK / data.query_cost, _MOST_ROWS)
        rows = sample_rows(n, sample_size, n if affordable >= n else max(affordable / 2, _LEAST_ROWS), rng)
        if len(rows) < n and not data.metric.is_graph:
            terms = _row_terms(data, layout, rows, scales, similarity, rng)
            return Score.mean(terms + log_normalizer(layout, similarity), n)
        affinities = Affinities(_conditional(data, np.arange(n), scales))
        return Score(Divergence(affinities, symmetrize(affinities).entropy, similarity)(layout))


def _conditional(data: Points, rows: np.ndarray, perplexity: np.ndarray) -> SparseRows:
    return conditional_probabilities(data.neighbors(rows, neighbor_count(perplexity, len(data))), perplexity)


def _row_terms(
    data: Points,
    Y: np.ndarray,
    rows: np.ndarray,
    perplexity: np.ndarray,
    similarity: Similarity,
    rng: np.random.Generator,
) -> np.ndarray:
    """For each row i, an unbiased estimate of Σⱼ p(j|i) log(pᵢⱼ / wᵢⱼ).

    Only pᵢⱼ needs the partner's neighbours as well. It is close to p(j|i), so one partner is drawn.
    """

    def table(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        partners, p = _conditional(data, some, perplexity).table()
        return partners, p.astype(np.float64)

    def terms(some: np.ndarray) -> np.ndarray:
        partners, p = table(some)
        stretch = similarity.minus_log(np.square(Y[partners] - Y[some, None]).sum(axis=2))
        log_p = np.log(np.maximum(p, 1e-300))
        drawn = range(len(some)), (log_p + rng.gumbel(size=p.shape)).argmax(axis=1)
        theirs, their_p = table(partners[drawn])
        returned = (their_p * (theirs == some[:, None])).sum(axis=1)
        return (p * (log_p + stretch)).sum(axis=1) + np.log((1 + returned / p[drawn]) / (2 * len(Y)))

    return np.concatenate([terms(rows[piece]) for piece in parallel.pieces(len(rows), 2000)])
