"""From prepared features to a map, with its scores and clusters."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from tsnekit.graph.distinct import distinct_rows
from tsnekit.graph.metric import Metric
from tsnekit.pipeline.fit import fit
from tsnekit.pipeline.record import Fit
from tsnekit.pipeline.settings import Job, from_keywords
from tsnekit.prepare.missing import row_blocks
from tsnekit.prepare.prepared import Prepared
from tsnekit.quality.neighborhoods import trust_and_recall
from tsnekit.quality.points import MappedData
from tsnekit.runtime import parallel
from tsnekit.runtime.wording import option
from tsnekit.workflows.findings import audit_of
from tsnekit.workflows.groups import Naming
from tsnekit.workflows.result import Result

MOST_ROWS_FOR_CENTRES = 100_000


def embed(
    prepared: Prepared,
    *,
    title: str = "t-SNE map",
    clusters: int | str | None = None,
    groups: bool | None = None,
    labels: Sequence[str] = (),
    page_columns: Sequence[str] | None = None,
    audit: str = "quick",
    **parameters: Any,
) -> Result:
    """Map a prepared table, score the map and audit it, as `tsnekit embed` does.

    Parameters
    ----------
    prepared : Prepared
        From `prepare`.
    title : str
        The heading of the page and the figure.
    clusters : "auto" or int, optional
        Put the groups of `find_groups` in the table, or else this many k-means clusters of the features.
    groups : bool, optional
        Find and name the groups, also without `clusters`. By default, only if nothing else colours the map.
    labels : sequence of str
        Carried columns that the fit keeps, to predict them for new rows. The names that it keeps of its
        groups hold no words from other carried columns, unless "cluster_name" is among these.
    page_columns : sequence of str, optional
        The only columns that the page, and the names of groups, may show.
    audit : {"quick", "full", "off"}, default "quick"
        "full" adds refits.
    **parameters
        Those of `TSNE`. The seed is 0, and the metric that of `prepared`, unless they give another.

    Returns
    -------
    Result
        `coordinates()` has a position for each row of the table, and `table()` puts the carried columns
        beside them. `scores` and `report` say how far to trust the map, and `groups` what is in it.

    Examples
    --------
    >>> import pandas as pd
    >>> import tsnekit
    >>> from tsnekit.io.columns import table_from_frame
    >>> from tsnekit.prepare.plan import prepare
    >>> frame = pd.DataFrame(tsnekit.datasets.sheet(n=60).X).assign(site=["north", "south"] * 30)
    >>> result = embed(prepare(table_from_frame(frame)), clusters=2, perplexity=10)
    >>> result.table().column_names
    ['site', 'tsne0', 'tsne1', 'cluster']
    """
    if audit not in ("quick", "full", "off"):
        raise ValueError(f"{option('audit', audit)} is none of quick, full, off.")
    if not (clusters in (None, "auto") or isinstance(clusters, Integral)):
        raise ValueError(f"{option('clusters', clusters)} is neither a whole number nor 'auto'.")
    naming = Naming.of(prepared, [labels] if isinstance(labels, str) else labels, page_columns)
    if groups is None:
        groups = not (prepared.color or naming.label(naming.carried))
    parameters = {"metric": prepared.metric, "random_state": 0, **parameters}
    X, (settings, job) = prepared.features.values, from_keywords(parameters)
    with parallel.threads(job.n_jobs):
        means = (
            None
            if clusters in (None, "auto")
            else k_means(X, int(clusters), settings.distance, settings.random_state)
        )
        mapped = replace(fit(X, settings, job), recipe=prepared.recipe)
        points = MappedData.of(X, mapped.embedding, mapped.settings.distance)
        needs_groups = groups or clusters or audit == "full"
        scores, found = parallel.run(
            [lambda: _scores(points, mapped), lambda: naming.groups(mapped, means) if needs_groups else None]
        )
        mapped = naming.annotated(mapped, found)
        report = (
            None
            if audit == "off"
            else audit_of(prepared, points, mapped, audit == "full", naming.shown_labels(), found)
        )
        described = describe_settings(prepared, mapped, parameters)
        Y = mapped.embedding
        n_distinct = len(distinct_rows(Y, Metric("euclidean")).first)  # only equal rows share a place
    numbers = found.labels if found and clusters == "auto" else means
    return Result(
        title, prepared, mapped, Y, numbers, described, scores, report,
        n_distinct=n_distinct, groups=found, naming=naming, has_names=clusters == "auto",
    )  # fmt: skip


def describe_settings(prepared: Prepared, mapped: Fit, parameters: dict[str, Any]) -> dict[str, str]:
    settings = {
        "Rows": f"{len(mapped.embedding):,}",
        "Features": f"{len(prepared.recipe.columns):,}",
        "Scaling": prepared.scaling,
        "Perplexity": ", ".join(f"{scale:g}" for scale in mapped.settings.scales),
        "Steps": f"{mapped.steps:,}",
    }
    for name, value in parameters.items():
        if name not in ("perplexity", "n_components", *Job.RULES):
            settings["Seed" if name == "random_state" else name.replace("_", " ").capitalize()] = str(value)
    return settings


def k_means(X: Any, n_clusters: int, metric: Metric, seed: int | None) -> np.ndarray:
    """Clusters of the features, numbered from the largest. Under cosine, only a row's direction counts."""
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize
    from threadpoolctl import threadpool_limits

    if metric.is_precomputed:
        raise ValueError(f"{option('clusters')} needs features, which precomputed distances are not.")
    if n_clusters > X.shape[0]:
        raise ValueError(
            f"{option('clusters', n_clusters)} asks for more clusters than the {X.shape[0]:,} rows."
        )

    def points(rows: Any) -> Any:
        block = X[rows].astype(np.result_type(X.dtype, np.float32))
        return normalize(block) if metric.name == "cosine" else block

    sample = np.sort(np.random.default_rng(seed).permutation(X.shape[0])[:MOST_ROWS_FOR_CENTRES])
    model = KMeans(n_clusters, n_init=10 if len(sample) <= 10_000 else 3, random_state=seed)
    with threadpool_limits(parallel.thread_count(), "openmp"):
        model.fit(points(sample))
        labels = np.concatenate([model.predict(points(rows)) for rows in row_blocks(X)])
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def _scores(points: MappedData, mapped: Fit) -> dict[str, str]:
    scores = {"KL divergence": mapped.kl_divergence}
    with suppress(ValueError):  # a handful of distinct rows has no such scores, but still gets its map
        scores["Trustworthiness"], scores["Neighbour recall"] = trust_and_recall(points)
    return {name: f"{score:.3f}" for name, score in scores.items()}
