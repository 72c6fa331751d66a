"""Runs the checks on a map."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from tsnekit.analysis import convergence, islands, refits, shape
from tsnekit.analysis.evidence import Evidence, Run
from tsnekit.analysis.findings import Finding, NotApplicable
from tsnekit.analysis.report import Report
from tsnekit.graph.metric import Metric
from tsnekit.pipeline.record import Fit
from tsnekit.quality.points import MappedData
from tsnekit.runtime import parallel
from tsnekit.runtime.gpu import to_host
from tsnekit.runtime.seeds import draw_seed


def audit(
    X: Any,
    model: Any,
    full: bool = False,
    *,
    metric: Any = None,
    row_names: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Report:
    """Check a map against its data, and say which of its features would mislead a reader.

    `model` is a `TSNE` fitted to X, ours or scikit-learn's, or any map of X as an array, with its `metric`.
    `full` adds six refits, from random starts and at other perplexities, and keeps them in `maps`.
    Findings name rows by `row_names`, or else by their position in X, from 0.
    """
    Y, distance, run = model, Metric.of(metric or "euclidean"), None
    if isinstance(model, Fit):
        Y, distance, run = model.embedding, model.settings.distance, Run.of_fit(model)
    elif hasattr(model, "fit"):
        from sklearn.utils.validation import check_is_fitted

        if not hasattr(model, "metric"):
            raise ValueError(
                f"audit takes a fitted TSNE, or a map as an array, not a {type(model).__name__}."
            )
        check_is_fitted(model, "embedding_")
        if metric not in (None, model.metric):
            raise ValueError(f"The model was fitted with metric={model.metric!r}, not {metric!r}.")
        Y, run = to_host(model.embedding_), Run.of_estimator(model)
        distance = run.settings.distance if run else Metric.of(model.metric)
        n_jobs = getattr(model, "n_jobs", None) if n_jobs is None else n_jobs
    with parallel.threads(n_jobs):
        mapped = MappedData.of(X, Y, distance)
        n_rows = len(mapped.distinct.inverse)
        names = np.arange(n_rows) if row_names is None else np.asarray(row_names)
        if names.shape != (n_rows,):
            raise ValueError(f"row_names must hold one name for each of the {n_rows:,} rows.")
        evidence = Evidence(X, mapped, run, draw_seed(random_state) // 2, names)
        maps: dict[str, np.ndarray] = {}
        results: list[Finding] = []
        skipped: dict[str, str] = {}
        for code, check in _checks(evidence, maps if full else None).items():
            try:
                if code != "not-converged" and any(done.fired for done in results if done.code == "diverged"):
                    raise NotApplicable("The run blew up.")
                results.append(check())
            except NotApplicable as reason:
                skipped[code] = str(reason)
    findings, passed = ([result for result in results if result.fired == fired] for fired in (True, False))
    return Report(findings, passed, skipped, maps, mapped, n_jobs)


def _checks(evidence: Evidence, maps: dict[str, np.ndarray] | None) -> dict[str, Callable[[], Finding]]:
    """Gravest first. With `maps`, the last check refits and leaves its maps there."""
    groups = cache(lambda: islands.real_groups(evidence))

    def unstable() -> Finding:
        if maps is None:
            raise NotApplicable("It needs the refits of a full audit.")
        starts = refits.from_random_starts(evidence)
        maps.update({"this map": evidence.whole_map, **refits.at_other_perplexities(evidence), **starts})
        return refits.unstable(evidence, starts)

    return {
        "diverged": lambda: convergence.diverged(evidence),
        "not-converged": lambda: convergence.not_converged(evidence),
        "false-clusters": lambda: islands.false_clusters(evidence),
        "outliers-hidden": lambda: shape.outliers_hidden(evidence),
        "sizes-distorted": lambda: islands.sizes_distorted(evidence, groups()),
        "distances-distorted": lambda: islands.distances_distorted(evidence, groups()),
        "linear-suffices": lambda: shape.linear_suffices(evidence),
        "unstable": unstable,
    }
