"""Runs the stages from the distinct rows to their map, wherever the data lives."""

import logging
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tsnekit.estimators.local import LocalFit
from tsnekit.estimators.parameters import shaping_parameters
from tsnekit.graph import Affinities
from tsnekit.graph.distinct import DistinctRows
from tsnekit.graph.neighbors import draw_seed
from tsnekit.graph.perplexity import neighbor_count
from tsnekit.graph.plan import recall_goal
from tsnekit.graph.principal import Projection
from tsnekit.layout import Map, Settings, optimize
from tsnekit.layout.fitting import checked_start
from tsnekit.runtime import parallel

if TYPE_CHECKING:
    from tsnekit.estimators.checkpoint import Checkpoint
    from tsnekit.estimators.cluster import ClusterFit


@dataclass(frozen=True)
class Mapped:
    map: Map
    recall: float
    projection: Projection | None  # what `pca` did to the rows


def map_distinct_rows(
    model: Any, stages: "LocalFit | ClusterFit", distinct: DistinctRows, settings: Settings
) -> Mapped:
    init, n = model.init, len(distinct.first)
    if not isinstance(init, str):
        init = distinct.take(checked_start(init, (len(distinct.inverse), settings.n_components)))
    if n == 1:
        warnings.warn("All rows are equal, so all points lie at the origin.", stacklevel=3)
        return Mapped(Map(np.zeros((1, settings.n_components), np.float32), 0.0, 0, "finished"), 1.0, None)

    k = n - 1 if settings.method == "exact" else neighbor_count(model.perplexity_, n)
    stages.require_room(n, k, settings)
    seed = draw_seed(model.random_state)
    checkpoint = None
    if model.checkpoint:
        from tsnekit.estimators.checkpoint import Checkpoint

        checkpoint = Checkpoint(model.checkpoint, stages.rows, shaping_parameters(model), seed)
        seed = checkpoint.seed
    projection = stages.reduce(distinct, seed)
    if checkpoint and checkpoint.result:
        return Mapped(checkpoint.result, checkpoint.recall, projection)

    wants_pca, held = isinstance(init, str) and init == "pca", settings.global_weight > 0
    tasks: list[Any] = [
        lambda: _affinities(stages, k, seed, checkpoint),
        lambda: stages.guide(seed, held) if wants_pca or held else None,
    ]
    (affinities, recall), guide = (
        parallel.run(tasks) if stages.stages_may_overlap else [task() for task in tasks]
    )
    if wants_pca:
        init = "spectral" if guide is None else "guide"
    result = optimize(
        affinities,
        settings,
        init=init,
        guide=guide,
        callback=None
        if model.callback is None
        else lambda step, Y: model.callback(step, Y[distinct.inverse]),
        random_state=seed,
        resume=checkpoint.state if checkpoint else None,
        keep=checkpoint.keep_state if checkpoint else None,
    )
    if checkpoint:
        checkpoint.keep_result(result)
    return Mapped(result, recall, projection)


def _affinities(
    stages: "LocalFit | ClusterFit", k: int, seed: int, checkpoint: "Checkpoint | None"
) -> tuple[Affinities, float]:
    if checkpoint and (kept := checkpoint.affinities()):
        return kept, checkpoint.recall
    affinities, recall = stages.affinities(k, seed)
    if recall < recall_goal(len(affinities)):
        logging.getLogger("tsnekit").warning(
            "The search found %.0f%% of the ten nearest neighbours. In this data, finding more would take "
            "much longer.",
            100 * recall,
        )
    if checkpoint:
        checkpoint.keep_affinities(affinities, recall)
    return affinities, recall
