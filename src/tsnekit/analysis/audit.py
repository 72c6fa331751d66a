"""Runs the checks on a map."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from tsnekit.analysis import content, convergence, islands, proportions, refits, shape
from tsnekit.analysis.evidence import Evidence, Run
from tsnekit.analysis.findings import Finding, NotApplicable, advice_on
from tsnekit.analysis.groups.find import groups_in, named
from tsnekit.analysis.groups.given import descriptors_given
from tsnekit.analysis.groups.held import Held
from tsnekit.analysis.groups.record import Groups
from tsnekit.analysis.report import Report
from tsnekit.graph.metric import Metric
from tsnekit.pipeline.labels import Labels
from tsnekit.pipeline.nearest import Nearest
from tsnekit.pipeline.record import Fit
from tsnekit.quality.points import MappedData
from tsnekit.runtime import parallel
from tsnekit.runtime.gpu import to_host
from tsnekit.runtime.seeds import draw_seed

# After one of these findings: why the later checks have nothing to measure, and those that still do.
_ENDS = {
    "diverged": ("The run blew up.", "not-converged"),
    "collapsed": ("The map has collapsed.", "not-converged"),
    "neighbors-lost": ("The map keeps too little.", "not-converged", "false-clusters"),
}


def audit(
    X: Any,
    model: Any,
    full: bool = False,
    *,
    metric: Any = None,
    row_names: Any = None,
    labels: Any = None,
    groups: Groups | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Report:
    """Check a map against its data, and say which of its features would mislead a reader.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n_samples, n_features)
        The data that was mapped.
    model : fitted TSNE, or array of shape (n_samples, n_components)
        Ours or scikit-learn's, or any map of X.
    full : bool, default=False
        Add six refits, from random starts and at other perplexities, and keep them in `maps`.
    metric : str or callable, optional
        For a map that is given as an array. By default Euclidean.
    row_names : sequence, optional
        What findings call the rows. By default their positions in X, from 0.
    labels : sequence, optional
        A known class for each row. Findings call a group by its class, where one fits.
    groups : Groups, optional
        From `find_groups`, for their names. A full audit says which of them held, and finds them if need be.
    random_state : int, default=0
        Seeds the samples.
    n_jobs : int, optional
        Threads. By default the model's.

    Returns
    -------
    Report

    Examples
    --------
    >>> import tsnekit
    >>> X = tsnekit.datasets.unequal_spreads().X
    >>> tsnekit.audit(X, tsnekit.TSNE(random_state=0).fit(X)).codes
    ['sizes-distorted']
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
        # `embed` has made the points for its scores, and their index serves again.
        mapped = X if isinstance(X, MappedData) else MappedData.of(X, Y, distance)
        X, n_rows = mapped.given, len(mapped.distinct.inverse)
        names = np.arange(n_rows) if row_names is None else np.asarray(row_names)
        if names.shape != (n_rows,):
            raise ValueError(f"row_names must hold one name for each of the {n_rows:,} rows.")
        seed = draw_seed(random_state)
        if groups is None and full:
            groups = _groups_of(X, mapped, seed)
        namings = [Labels.of(labels, n_rows)] if labels is not None else []
        if groups is not None:
            given = [
                name * bool(is_named) for name, is_named in zip(groups.names, groups.is_named, strict=True)
            ]
            namings.append(Labels.of(Labels.merged(groups.labels, given), n_rows))
        evidence = Evidence(X, mapped, run, seed // 2, names, namings)
        maps: dict[str, np.ndarray] = {}
        results: list[Finding] = []
        skipped: dict[str, str] = {}
        for code, check in _checks(evidence, maps if full else None).items():
            try:
                for done in results:
                    if done.fired and code not in _ENDS.get(done.code, ("", code))[1:]:
                        raise NotApplicable(_ENDS[done.code][0])
                advice = advice_on(code, run.settings if run else None, len(mapped))
                results.append(replace(check(), advice=advice))
            except NotApplicable as reason:
                skipped[code] = str(reason)
    findings, passed = ([result for result in results if result.fired == fired] for fired in (True, False))
    held = None
    if maps and groups is not None and len(groups.names) > 1:
        take = mapped.distinct.take
        held = Held.of(list(map(take, maps.values())), take(groups.labels), groups.names, seed)
    return Report(findings, passed, skipped, maps, groups, held, evidence, n_jobs)


def _groups_of(X: Any, mapped: MappedData, seed: int) -> Groups:
    nearest = replace(Nearest.of_data(mapped.data.X, mapped.data.metric), distinct=mapped.distinct)
    sources = (
        []
        if mapped.data.metric.is_precomputed
        else descriptors_given(X, None, None, None, len(mapped.distinct.inverse))
    )
    return named(groups_in(nearest, seed), sources, seed)


def _checks(evidence: Evidence, maps: dict[str, np.ndarray] | None) -> dict[str, Callable[[], Finding]]:
    """Gravest first. With `maps`, the last check refits and leaves its maps there."""
    labels = cache(lambda: islands.islands_of(evidence))
    groups = cache(lambda: proportions.real_groups(evidence, labels()))

    def unstable() -> Finding:
        if maps is None:
            raise NotApplicable("It needs the refits of a full audit.")
        starts = refits.from_random_starts(evidence)
        maps.update({"this map": evidence.whole_map, **refits.at_other_perplexities(evidence), **starts})
        return refits.unstable(evidence, starts)

    return {
        "diverged": lambda: convergence.diverged(evidence),
        "collapsed": lambda: content.collapsed(evidence),
        "neighbors-lost": lambda: content.neighbors_lost(evidence),
        "not-converged": lambda: convergence.not_converged(evidence),
        "false-clusters": lambda: islands.false_clusters(evidence, labels()),
        "torn-continuum": lambda: islands.torn_continuum(evidence, labels()),
        "outliers-hidden": lambda: shape.outliers_hidden(evidence),
        "sizes-distorted": lambda: proportions.sizes_distorted(evidence, groups()),
        "distances-distorted": lambda: proportions.distances_distorted(evidence, groups()),
        "linear-suffices": lambda: shape.linear_suffices(evidence),
        "unstable": unstable,
    }
