"""Rows to neighbours to P to a map, wherever the rows are."""

import logging
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from tsnekit.backends.protocol import Backend, Data
from tsnekit.graph.distinct import DistinctRows, distinct_rows
from tsnekit.graph.effort import recall_goal
from tsnekit.graph.neighbors import nearest_of
from tsnekit.graph.perplexity import kept_neighbors, neighbor_count, usable_perplexity
from tsnekit.graph.records import Affinities
from tsnekit.graph.rows import Matrix
from tsnekit.layout import rehearsal
from tsnekit.layout.fitting import Map, checked_start, optimize
from tsnekit.pipeline.checkpoint import Checkpoint
from tsnekit.pipeline.record import Fit
from tsnekit.pipeline.settings import FitSettings, Job
from tsnekit.runtime import parallel
from tsnekit.runtime.seeds import draw_seed
from tsnekit.runtime.wording import option

KEPT_NEAREST = 15  # for each row: enough for the audit, the page and finding groups


def fit(X: Any, asked: FitSettings, job: Job, *, copy: bool = False, keep_graph: bool = False) -> Fit:
    """Map the rows of X.

    The result refers to X, unless it is to hold a `copy`. With `keep_graph` it has all neighbours, and P.
    """
    with job.running(X, asked.cpu_only() + [option("checkpoint")] * bool(job.checkpoint)) as backend:
        metric = asked.distance
        data = backend.load(X, metric, copy, asked.pca)
        hashes = backend.hashes(data.keys)
        distinct = distinct_rows(data.keys, metric, hashes)
        n = len(distinct.first)
        rows, stored = len(distinct.inverse), metric.most_neighbors(data.keys)
        settings = replace(asked, perplexity=usable_perplexity(asked.perplexity, rows, n, stored))
        if not isinstance(settings.init, str):
            checked_start(settings.init, (rows, settings.n_components))
        if n == 1:
            warnings.warn("All rows are equal, so all points lie at the origin.", stacklevel=3)
            result, recall = Map(np.zeros((1, settings.n_components), np.float32), 0.0, 0, "finished"), 1.0
            found: dict[str, Any] = {}
        else:
            k = n - 1 if settings.method == "exact" else neighbor_count(settings.scales, n)
            backend.require_room(data, metric, n, k, kept_neighbors(n, k, settings.scales), settings)
            checkpoint = Checkpoint(job.checkpoint, data.keys, hashes, asked, draw_seed(asked.random_state))
            asked, settings = checkpoint.applied_to(asked), checkpoint.applied_to(settings)
            result, found = _map(backend, data, distinct, k, settings, job, checkpoint, keep_graph)
            recall = checkpoint.recall
        return Fit(
            asked=asked,
            settings=settings,
            embedding=result.embedding[distinct.inverse],
            kl_divergence=result.kl_divergence,
            steps=result.steps,
            outcome=result.outcome,
            neighbor_recall=recall,
            learning_rate=settings.classic_rate(n),
            data=backend.keep(data, distinct, copy),  # last, when the graph's memory is free again
            **found,
        )


def fit_affinities(affinities: Affinities, X: Any, settings: FitSettings, job: Job) -> Map:
    """Enter with a P that was made elsewhere. X, if it is known, holds the rows that P was made of."""
    if settings.pca or job.checkpoint or job.device != "cpu":
        raise ValueError("pca, checkpoint and device have no part in a map of a given graph. Leave them out.")
    with job.running(X, []) as backend:
        seed = draw_seed(settings.random_state)
        if X is not None:
            X = _guide(backend, backend.load(X, settings.distance, False, None).values, settings, seed)
        return _lay_out(backend, affinities, X, settings, seed, callback=job.callback)


def _map(
    backend: Backend,
    data: Data,
    distinct: DistinctRows,
    k: int,
    settings: FitSettings,
    job: Job,
    checkpoint: Checkpoint,
    keep_graph: bool,
) -> tuple[Map, dict[str, Any]]:
    """The map of the distinct rows, and the fields of `Fit` that were found on the way."""
    seed, projection = checkpoint.seed, None
    X = backend.without_repeats(data.values, distinct, settings.distance)
    if settings.pca and settings.pca < X.shape[1]:
        projection, X = backend.project(X, settings.pca, seed)
    if checkpoint.result:
        return checkpoint.result, {"projection": projection}

    found: dict[str, Any] = {"projection": projection}

    def graph() -> Affinities:
        if affinities := checkpoint.affinities():
            return affinities
        neighbors, affinities = backend.graph(X, settings.distance, k, settings.scales, seed)
        if affinities.recall < recall_goal(len(affinities)):
            logging.getLogger("tsnekit").warning(
                "The search found %.0f%% of the nearest neighbours. In this data, finding more would take "
                "much longer.",
                100 * affinities.recall,
            )
        affinities = checkpoint.keep_affinities(affinities)
        if neighbors and not settings.distance.stored_as(X).is_graph:
            found["nearest"] = nearest_of(neighbors, KEPT_NEAREST)
        if keep_graph:
            found.update(neighbors=neighbors, affinities=affinities)
        return affinities

    stages: list[Any] = [graph, lambda: _guide(backend, X, settings, seed)]
    affinities, guide = parallel.run(stages) if backend.overlaps_stages else [s() for s in stages]
    if not isinstance(settings.init, str):
        settings = replace(settings, init=distinct.take(np.asarray(settings.init)))
    watch = job.callback
    result = _lay_out(
        backend, affinities, guide, settings, seed, resume=checkpoint.state, keep=checkpoint.keep_state,
        callback=None if watch is None else lambda step, Y: watch(step, Y[distinct.inverse]),
    )  # fmt: skip
    checkpoint.keep_result(result)
    return result, found


def _guide(backend: Backend, X: Matrix, settings: FitSettings, seed: int) -> np.ndarray | None:
    held = settings.global_weight > 0
    if not (held or settings.starts_from("pca")):
        return None
    return backend.guide(X, settings.distance, settings.n_components, seed, held)


def _lay_out(
    backend: Backend,
    affinities: Affinities,
    guide: np.ndarray | None,
    settings: FitSettings,
    seed: int,
    **hooks: Any,
) -> Map:
    rehearsal.wait()
    init = ("spectral" if guide is None else "guide") if settings.starts_from("pca") else settings.init
    return optimize(
        affinities, settings, init=init, guide=guide, random_state=seed, loops=backend.loops, **hooks
    )
