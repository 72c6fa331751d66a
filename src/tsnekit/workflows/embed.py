"""From prepared features to a map, with its scores and clusters."""

from contextlib import suppress
from typing import Any

import numpy as np

from tsnekit.estimators.parameters import OF_THE_RUN
from tsnekit.estimators.tsne import TSNE
from tsnekit.prepare.missing import row_blocks
from tsnekit.prepare.plan import Prepared
from tsnekit.quality import neighbor_recall, trustworthiness
from tsnekit.runtime import parallel, progress
from tsnekit.workflows.findings import audit_of
from tsnekit.workflows.result import Result

MOST_ROWS_FOR_CENTRES = 100_000


def embed(
    prepared: Prepared, *, title: str, clusters: int | None = None, audit: str = "quick", **parameters: Any
) -> Result:
    """Fit a map. `parameters` go to TSNE; the seed is 0 unless they give one.

    `audit` is "quick", "full" (with refits) or "off".
    """
    parameters = {"metric": prepared.metric, "random_state": 0, **parameters}
    X, metric = prepared.features.values, parameters["metric"]
    labels = None if clusters is None else k_means(X, clusters, metric, parameters["random_state"])
    # The bars alone: the estimator's closing line would repeat the scores.
    with progress.shown(bool(parameters.pop("verbose", False))):
        model = TSNE(**parameters).fit(X)
    settings = describe_settings(prepared, model, parameters)
    report = None if audit == "off" else audit_of(prepared, model, audit == "full")
    model.recipe_ = prepared.recipe
    return Result(
        title, prepared, model, model.embedding_, labels, settings, _scores(X, model, metric), report
    )


def describe_settings(prepared: Prepared, model: TSNE, parameters: dict[str, Any]) -> dict[str, str]:
    settings = {
        "Rows": f"{len(model.embedding_):,}",
        "Features": f"{len(prepared.recipe.columns):,}",
        "Scaling": prepared.scaling,
        "Perplexity": f"{model.perplexity_:g}",
        "Steps": f"{model.n_iter_ + 1:,}",
    }
    for name, value in parameters.items():
        if name not in ("perplexity", "n_components", *OF_THE_RUN):
            settings["Seed" if name == "random_state" else name.replace("_", " ").capitalize()] = str(value)
    return settings


def k_means(X: Any, n_clusters: int, metric: str, seed: int | None) -> np.ndarray:
    """Clusters of the features, numbered from the largest. Under cosine, only a row's direction counts."""
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize

    if metric == "precomputed":
        raise ValueError("--clusters needs features, which precomputed distances are not.")
    if n_clusters > X.shape[0]:
        raise ValueError(f"--clusters {n_clusters} asks for more clusters than the {X.shape[0]:,} rows.")

    def points(rows: Any) -> Any:
        block = X[rows].astype(np.result_type(X.dtype, np.float32))
        return normalize(block) if metric == "cosine" else block

    sample = np.sort(np.random.default_rng(seed).permutation(X.shape[0])[:MOST_ROWS_FOR_CENTRES])
    model = KMeans(n_clusters, n_init=10 if len(sample) <= 10_000 else 3, random_state=seed).fit(
        points(sample)
    )
    labels = np.concatenate([model.predict(points(rows)) for rows in row_blocks(X)])
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def _scores(X: Any, model: TSNE, metric: str) -> dict[str, str]:
    scores = {"KL divergence": model.kl_divergence_}
    # A handful of distinct rows has no such scores, but still gets its map.
    with suppress(ValueError), parallel.threads(model.n_jobs):
        scores["Trustworthiness"], scores["Neighbour recall"] = parallel.each(
            lambda score: score(X, model.embedding_, metric=metric), [trustworthiness, neighbor_recall]
        )
    return {name: f"{score:.3f}" for name, score in scores.items()}
