"""P to a map."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array, check_random_state

from tsnekit.graph.neighbors import draw_seed
from tsnekit.graph.records import Affinities
from tsnekit.graph.symmetry import symmetrize
from tsnekit.layout.descent import StoppingRule, descend
from tsnekit.layout.forces import Field
from tsnekit.layout.optimizers import Optimizer, State, Tether
from tsnekit.layout.divergence import divergence
from tsnekit.layout.repulsion import Repulsion
from tsnekit.layout.schedule import T, adaptive_schedule, classic_schedule
from tsnekit.layout.settings import Settings
from tsnekit.layout.start import drawn_in, in_dimensions, random_start, spectral_start
from tsnekit.runtime import parallel

# Called with the step's number, from 1, and the map. A true result stops the run.
Callback = Callable[[int, np.ndarray], Any]

_CLASSIC_START = 1e-4


@dataclass(frozen=True)
class Map:
    embedding: np.ndarray
    kl_divergence: float
    steps: int
    outcome: str  # "finished", "converged", "stopped" (by the callback) or "diverged"


def optimize(
    affinities: Affinities,
    settings: Settings | None = None,
    *,
    init: Any = "spectral",
    guide: np.ndarray | None = None,
    callback: Callback | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Map:
    """Lay out P.

    `init` is "spectral", "random", "guide" or an array, which is used as it is. `guide` is a layout of any
    scale, such as the first principal components: `init="guide"` starts from it and keeps its large-scale
    order, and `settings.global_weight` holds the map to it.
    """
    settings, n = settings or Settings(), len(affinities)
    with parallel.threads(n_jobs):
        start, tether_layout = _starting_layouts(
            affinities, settings, init, guide, check_random_state(random_state)
        )
        edges = symmetrize(
            affinities, 1.0 if settings.method == "exact" or settings.is_classic else T["keep"]
        )
        number = np.argsort(edges.order)
        repulsion = Repulsion(settings.similarity, settings.method, settings.angle)
        force_per_gradient = n / settings.similarity.gradient_constant

        def kl(Y: np.ndarray) -> float:
            return divergence(affinities, edges.entropy, Y[number], repulsion)

        def watch(state: State) -> bool:
            return bool(callback and callback(state.steps_taken, state.Y[number]))

        tether = Tether(_points(tether_layout[edges.order]), isinstance(init, str) and init != "random")
        rate = settings.classic_rate(n) / force_per_gradient if settings.is_classic else None
        schedule = classic_schedule if settings.is_classic else adaptive_schedule
        state = State.at_rest(_points(start[edges.order]))
        outcome = descend(
            state,
            schedule(settings.max_iter, settings.early_exaggeration, settings.exaggeration),
            Field(edges, repulsion, start.shape),
            Optimizer(rate, tether),
            StoppingRule(kl, settings.min_grad_norm * force_per_gradient, settings.n_iter_without_progress),
            watch,
        )
        return Map(state.Y[number], kl(state.Y), state.steps_taken, outcome)


def _starting_layouts(
    affinities: Affinities,
    settings: Settings,
    init: Any,
    guide: np.ndarray | None,
    rng: np.random.RandomState,
) -> tuple[np.ndarray, np.ndarray]:
    """The start, and the layout that the tether pulls toward."""
    shape = len(affinities), settings.n_components
    size = _CLASSIC_START if settings.is_classic else T["std"]
    if not isinstance(init, str):
        start = checked_start(init, shape)
    elif init == "random":
        start = size * random_start(*shape, rng)
    elif init == "spectral" or (init == "guide" and guide is not None):
        layout = spectral_start(affinities, shape[1], draw_seed(rng)) if init == "spectral" else guide
        start = size * in_dimensions(layout, shape[1], draw_seed(rng))
    else:
        raise ValueError(
            f'init must be "spectral", "random", an array, or "guide" with a guide, not {init!r}.'
        )
    layout = start - start.mean(axis=0)
    layout = drawn_in(layout, T["wild"] * np.quantile(np.linalg.norm(layout, axis=1), 0.9))
    layout -= layout.mean(axis=0)
    return start, layout / (math.sqrt(np.square(layout).sum() / len(layout)) or 1)


def checked_start(init: Any, shape: tuple[int, int]) -> np.ndarray:
    start = check_array(init, dtype=np.float64, input_name="init")
    if start.shape != shape:
        raise ValueError(
            f"init must have the shape {shape}, one row for each row of the data, not {start.shape}."
        )
    return start


def _points(layout: np.ndarray) -> np.ndarray:
    return np.array(layout, np.float32, order="C")
