"""Chooses, from the graph, the way that a run takes to its map."""

from dataclasses import dataclass

import numpy as np

from tsnekit.graph.continuum import has_continuum
from tsnekit.graph.records import Affinities
from tsnekit.layout import tuning
from tsnekit.layout.anchors import FIRMEST_GRIP, Anchoring
from tsnekit.layout.schedule import Step, continuum_schedule, groups_schedule
from tsnekit.layout.settings import GENTLE_SEPARATION, Settings
from tsnekit.layout.sketch import Sketcher

_FULL_GRIP = 1.05  # over the root of the rows, at a separation of 1; firmer anchors cost neighbours at "auto"
# Below, a sketch saves little time, and the full graph's steps keep about 0.01 more of the neighbours.
_SKETCHED_ROWS = 15_000
_MOST_SKETCHED_WEIGHT = 0.6  # beyond it, the tether to the guide would undo the sketch
_CONTINUUM_KEPT_MASS = 0.97  # a thin structure hangs on its light edges
_GROUPS_KEPT_MASS = 0.86  # anchors do the work of the light edges, and without those more neighbours are kept


@dataclass(frozen=True)
class Strategy:
    start: np.ndarray
    schedule: list[Step]
    kept_mass: float
    anchoring: Anchoring


def choose_strategy(
    affinities: Affinities, settings: Settings, start: np.ndarray, kind: str, seed: int
) -> Strategy:
    """`kind` is that of the start, as in `optimize`. The same arguments give the same strategy."""
    n = len(affinities)
    separation, kept_mass = settings.separation_for(n, kind == "array"), tuning.kept_mass(settings, n)
    anchoring = Anchoring(_FULL_GRIP / n**0.5 * separation**2)
    if separation and kind != "array" and not settings.is_published_method:
        conditional, sketcher = affinities.conditional.on_host(), Sketcher(settings, seed, kind != "random")
        if not settings.global_weight and has_continuum(conditional):  # which would fold it up again
            return Strategy(
                sketcher.continuum(conditional, start),
                continuum_schedule(n, settings.max_iter, settings.exaggeration),
                max(kept_mass, _CONTINUUM_KEPT_MASS),
                Anchoring(anchoring.grip, FIRMEST_GRIP * min(separation / GENTLE_SEPARATION, 1)),
            )
        if n >= _SKETCHED_ROWS and settings.global_weight <= _MOST_SKETCHED_WEIGHT:
            if (sketch := sketcher.groups(conditional, start)) is not None:
                steps = groups_schedule(n, settings.max_iter, settings.exaggeration, separation)
                return Strategy(sketch, steps, _GROUPS_KEPT_MASS if kept_mass < 1 else 1, anchoring)
            separation = 0  # there are no groups to keep apart
    return Strategy(start, settings.schedule(n, separation), kept_mass, anchoring)
