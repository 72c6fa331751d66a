"""One fit with its frames, and what is worked out from it when someone asks."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tsnekit import quality
from tsnekit.analysis.audit import audit
from tsnekit.analysis.report import Report
from tsnekit.graph import Affinities, Neighbors
from tsnekit.graph.checks import checked_for_metric
from tsnekit.graph.distinct import DistinctRows, distinct_rows
from tsnekit.graph.symmetry import symmetrize
from tsnekit.lab.controls import SETTINGS, View, changed
from tsnekit.lab.sources import Source
from tsnekit.layout.divergence import Divergence
from tsnekit.layout.schedule import Step
from tsnekit.pipeline.fit import fit
from tsnekit.pipeline.record import Fit
from tsnekit.pipeline.settings import FitSettings, from_keywords
from tsnekit.runtime import parallel
from tsnekit.workflows.pictures import result_color
from tsnekit.workflows.result import Result

# Told how much of a job is done, from 0 to 1. It may raise, to abandon a job that nobody waits for any more.
Progress = Callable[[float], None]

_POINTS_IN_ALL_FRAMES, _LEAST_FRAMES, _MOST_FRAMES = 300_000, 8, 60
_SCORED_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Run:
    source: Source
    parameters: dict[str, Any]  # of TSNE, where they are not its defaults
    fit: Fit
    distinct: DistinctRows
    schedule: list[Step]
    frames: dict[int, np.ndarray]  # by step; the last is the map

    @property
    def graph(self) -> tuple[Neighbors, Affinities]:
        """Of the distinct rows."""
        assert self.fit.neighbors and self.fit.affinities
        return self.fit.neighbors, self.fit.affinities

    @cached_property
    def curve(self) -> dict[int, float]:
        """KL at each frame, without exaggeration."""
        with parallel.threads(), np.errstate(all="ignore"):
            affinities = self.graph[1]
            divergence = Divergence(affinities, symmetrize(affinities).entropy, self.fit.settings.similarity)
            values = parallel.each(divergence, [self.distinct.take(Y) for Y in self.frames.values()])
        return dict(zip(self.frames, values, strict=True))

    @cached_property
    def report(self) -> Report:
        return audit(self.source.X, self.fit, row_names=self.source.row_numbers)

    @cached_property
    def scores(self) -> dict[str, float]:
        return scores_of(self.source.X, self.fit, self.source.factors)

    def result(self, color: str = "") -> Result:
        """As the command's outputs take it, but without the audit, which a picture need not wait for."""
        prepared = replace(self.source.prepared, color=[color]) if color else self.source.prepared
        return Result(self.source.title, prepared, self.fit, self.fit.embedding, None, {}, {})

    def colors(self, color: str) -> pd.Series | None:
        """A value for each row of X, from the named column or else from the likeliest."""
        values = result_color(self.result(color))
        return None if values is None else values[self.source.prepared.features.has_values]


def run_of(source: Source, view: View, progress: Progress) -> Run:
    parameters = changed(view, SETTINGS) | {"random_state": view["random_state"]}
    if source.prepared.metric != "euclidean":
        parameters["metric"] = source.prepared.metric
    settings = FitSettings(**parameters)
    distinct = distinct_rows(checked_for_metric(source.X, settings.distance), settings.distance)
    if len(distinct.first) == 1:
        raise ValueError("All rows are equal, so there is nothing to map.")
    schedule = settings.schedule(len(distinct.first))
    n_frames = np.clip(_POINTS_IN_ALL_FRAMES // source.X.shape[0], _LEAST_FRAMES, _MOST_FRAMES)
    wanted = set(np.rint(1 + (len(schedule) - 1) * np.linspace(0, 1, n_frames) ** 1.6))  # most happens early
    frames = {}

    def record(step: int, Y: np.ndarray) -> None:
        progress(step / len(schedule))
        if step in wanted:
            frames[step] = Y

    mapped = quiet_fit(source.X, parameters | {"callback": record}, keep_graph=True)
    frames[mapped.steps] = mapped.embedding
    return Run(source, parameters, mapped, distinct, schedule, frames)


def quiet_fit(X: Any, parameters: dict[str, Any], keep_graph: bool = False) -> Fit:
    with warnings.catch_warnings(action="ignore"):  # the page reads the same news from the fit
        return fit(X, *from_keywords(parameters), keep_graph=keep_graph)


def scores_of(X: Any, mapped: Fit, factors: np.ndarray | None) -> dict[str, float]:
    Y, same = (
        mapped.embedding,
        {"metric": mapped.settings.metric, "n_neighbors": 10, "sample_size": _SCORED_ROWS},
    )
    scores = {}
    with suppress(ValueError):  # a handful of rows has no such scores
        scores["Neighbours kept"] = quality.neighbor_recall(X, Y, **same)
        scores["Trustworthiness"] = quality.trustworthiness(X, Y, **same)
    if factors is not None:
        scores["Factors' R²"] = quality.factor_r2(factors, Y)
    return scores
