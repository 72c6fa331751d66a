"""P to a map."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsnekit.graph.checks import checked
from tsnekit.graph.records import Affinities
from tsnekit.graph.symmetry import Edges
from tsnekit.layout import tuning
from tsnekit.layout.descent import StoppingRule, descend
from tsnekit.layout.divergence import Divergence
from tsnekit.layout.forces import Field
from tsnekit.layout.loops import CPU_LOOPS, Loops
from tsnekit.layout.optimizers import Adaptive, Classic, Optimizer, State, Tether
from tsnekit.layout.repulsion import Repulsion
from tsnekit.layout.settings import Settings
from tsnekit.layout.start import in_dimensions, spectral_start, tether_layout, usable_start
from tsnekit.layout.strategy import choose_strategy
from tsnekit.runtime import parallel
from tsnekit.runtime.gpu import library_of, to_host
from tsnekit.runtime.seeds import draw_seed

# Called with the step's number, from 1, and the map. A true result stops the run.
Callback = Callable[[int, np.ndarray], Any]


@dataclass(frozen=True)
class Map:
    """What `optimize` returns.

    Attributes
    ----------
    embedding : ndarray of shape (rows, n_components)
    kl_divergence : float
        Plain t-SNE's objective, whatever else shaped the map.
    steps : int
        Those taken on the whole graph.
    outcome : str
        "finished", "converged", "stopped" (by the callback) or "diverged".

    Examples
    --------
    >>> from tsnekit import datasets, graph, layout
    >>> affinities = graph.calibrate(graph.find_neighbors(datasets.blobs(200).X))
    >>> result = layout.optimize(affinities, layout.Settings(max_iter=20))
    >>> result.steps, result.outcome
    (20, 'finished')
    """

    embedding: np.ndarray
    kl_divergence: float
    steps: int
    outcome: str


def optimize(
    affinities: Affinities,
    settings: Settings | None = None,
    *,
    init: Any = "spectral",
    guide: np.ndarray | None = None,
    callback: Callback | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    resume: State | None = None,
    keep: Callable[[State], None] | None = None,
    loops: Loops = CPU_LOOPS,
) -> Map:
    """Lay out P.

    Parameters
    ----------
    affinities : Affinities
        From `graph.calibrate` or `Affinities.from_matrix`.
    settings : Settings, optional
        The defaults are those of `TSNE`.
    init : "spectral", "random", "guide" or array, default="spectral"
        The start. An array is used as it is. "guide" starts from `guide`, and keeps its large-scale order.
    guide : array of shape (rows, columns), optional
        A layout of any scale, such as the first principal components. `settings.global_weight` holds the map
        to its first columns (or, without it, to the spectral layout), and to its distances if it has more.
    callback : callable, optional
        Called as `callback(step, embedding)` after each step, from 1. A true result stops the run.
    random_state : int, Generator or RandomState, optional
        One seed gives one map, for any `n_jobs`.
    n_jobs : int, optional
        The number of threads; all cores by default.
    resume : State, optional
        A copy of what `keep` saw in a call with the same arguments. The run goes on from there.
    keep : callable, optional
        Sees the optimiser's state after each step.
    loops : Loops
        The device's loops; the CPU's by default.

    Returns
    -------
    Map
        The embedding, its KL divergence, and how the run ended.

    Examples
    --------
    >>> from tsnekit import datasets, graph, layout
    >>> affinities = graph.calibrate(graph.find_neighbors(datasets.blobs(200).X))
    >>> layout.optimize(affinities, layout.Settings(separation=0.5), random_state=0).embedding.shape
    (200, 2)
    """
    settings, n = settings or Settings(), len(affinities)
    if settings.density_weight and affinities.log_radii is None:
        raise ValueError("density_weight needs distances, which affinities from a matrix do not have.")
    if guide is not None and len(guide := checked(guide, name="guide")) != n:
        raise ValueError(f"guide must have {n} rows, as P has, not {len(guide)}.")
    has_distances = guide is not None and guide.shape[1] > settings.n_components
    with parallel.threads(n_jobs):
        seed, kind = draw_seed(random_state), init if isinstance(init, str) else "array"
        start, reference = _layouts(affinities, settings, init, guide, seed)
        strategy = choose_strategy(affinities, settings, start, kind, seed)
        edges = loops.symmetrize(affinities, strategy.kept_mass)
        number = np.empty_like(edges.order)
        number[edges.order] = loops.library.arange(n)
        repulsion = Repulsion(settings.similarity, settings.method, settings.angle)
        force_per_gradient = n / settings.similarity.gradient_constant
        divergence = Divergence(affinities, edges.entropy, settings.similarity, loops)

        def kl(Y: np.ndarray) -> float:
            return divergence(Y[number])

        def watch(state: State) -> bool:
            return callback is not None and bool(callback(state.steps_taken, to_host(state.Y[number])))

        held = tuning.held_strength(settings, n, has_distances)
        tether = Tether(_points(reference, edges), kind in ("guide", "spectral"), held)
        optimizer: Optimizer = (
            Classic(settings.classic_rate(n) / force_per_gradient, tether, loops)
            if settings.is_classic
            else Adaptive(tuning.step_size(settings, n), tether, loops)
        )
        state = resume or State.at_rest(_points(strategy.start, edges))
        schedule, anchoring = strategy.schedule, strategy.anchoring
        del start, reference, strategy
        outcome = descend(
            state,
            schedule,
            Field(edges, repulsion, state.Y.shape, loops),
            optimizer,
            anchoring=anchoring,
            rule=StoppingRule(
                kl, settings.min_grad_norm * force_per_gradient, settings.n_iter_without_progress
            ),
            watch=watch,
            keep=keep,
        )
        Y = state.Y[number]
        embedding = to_host(Y)
        if outcome in ("finished", "converged") and (settings.global_weight or settings.density_weight):
            embedding = _repaired(embedding, affinities, settings, guide if has_distances else None, seed)
            Y = loops.library.asarray(embedding)
        return Map(embedding, divergence(Y), state.steps_taken, outcome)


def _repaired(
    Y: np.ndarray, affinities: Affinities, settings: Settings, guide: np.ndarray | None, seed: int
) -> np.ndarray:
    from tsnekit.layout import warp  # which alone needs scipy.spatial

    if guide is not None and (strength := tuning.bending(settings, len(Y))):
        Y = warp.bend_toward_distances(Y, guide, strength, seed)
    if settings.density_weight and affinities.log_radii is not None:
        Y = warp.resize_by_density(Y, affinities.log_radii, settings.density_weight, seed)
    return Y


def _layouts(
    affinities: Affinities, settings: Settings, init: Any, guide: Any, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The start, and the layout that the tether pulls toward."""
    _, dimensions = shape = len(affinities), settings.n_components
    kind = init if isinstance(init, str) else "array"
    if kind not in ("array", "random", "spectral", "guide") or (kind == "guide" and guide is None):
        raise ValueError(
            f'init must be "spectral", "random", an array, or "guide" with a guide, not {init!r}.'
        )
    if guide is not None:
        guide = in_dimensions(guide, dimensions, seed)
    spectral: Any = None
    if kind == "spectral" or (settings.global_weight and guide is None):
        spectral = in_dimensions(spectral_start(affinities, dimensions, seed), dimensions, seed)

    if kind == "array":
        # The default optimiser takes too few and too short steps to cross a huge start.
        start = usable_start(
            checked_start(init, shape), None if settings.is_classic else settings.start_size, seed
        )
    else:
        layout = guide if kind == "guide" else spectral
        if kind == "random":
            layout = np.random.default_rng(seed).standard_normal(shape)
        start = settings.start_size * layout
    if settings.global_weight:
        return start, tether_layout(spectral if guide is None else guide, held=True)
    return start, tether_layout(start, held=False)


def checked_start(init: Any, shape: tuple[int, int]) -> np.ndarray:
    start = checked(init, min_rows=1, name="init").astype(np.float64)
    if start.shape != shape:
        raise ValueError(
            f"init must have the shape {shape}, one row for each row of the data, not {start.shape}."
        )
    if np.abs(start).max() > 1e9:
        raise ValueError("init must lie within ±1e9. Scale it to a standard deviation of about 1, or less.")
    return start


def _points(layout: np.ndarray, edges: Edges) -> np.ndarray:
    return library_of(edges.order).asarray(layout, np.float32).take(edges.order, axis=0)
