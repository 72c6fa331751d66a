"""The exaggerated steps, taken cheaply on a coarse graph. Their map is smooth, so little is lost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from tsnekit.graph.coarsening import Coarse, coarsen
from tsnekit.graph.records import Affinities
from tsnekit.graph.rows import SparseRows
from tsnekit.graph.symmetry import symmetrize
from tsnekit.layout import schedule, tuning
from tsnekit.layout.anchors import grip_share
from tsnekit.layout.descent import descend
from tsnekit.layout.forces import Field
from tsnekit.layout.optimizers import Adaptive, State, Tether
from tsnekit.layout.repulsion import Repulsion
from tsnekit.layout.schedule import Step
from tsnekit.layout.settings import Settings
from tsnekit.layout.start import tether_layout

_GROUPS_BUNDLE = 14  # leaves a tenth of the rows; with a twentieth, groups begin to form in the wrong places
_GROUPS_KEPT_MASS = 0.9
_CONTINUUM_BUNDLE = 5  # with larger jumps between levels, branches cross
_FEWEST_POINTS = 30  # so few find their way round each other from any start
_LEAST_REDUCTION = 0.8  # a graph that shrinks less has fallen into lone points
_JITTER = 1e-3  # parts the rows of a bundle, which would otherwise feel the same forces
_LEVEL_GROWTH = 1.5  # a finer level needs more room, and buckles if it has to push for all of it


@dataclass(frozen=True)
class Sketcher:
    settings: Settings
    seed: int
    is_tethered: bool  # to the start

    def groups(self, conditional: SparseRows, start: np.ndarray) -> np.ndarray | None:
        """A start with the groups in their places, or None if the exaggeration brings out none."""
        coarse = coarsen(conditional, _GROUPS_BUNDLE, self.seed)
        if not _is_usable(coarse.conditional, conditional):
            return None
        phases = schedule.groups_sketch(self.settings.early_exaggeration)
        maps = self._maps(coarse.conditional, _GROUPS_KEPT_MASS, start[coarse.leaders], phases)
        return self._spread(next(maps), coarse.bundle_of) if grip_share(next(maps)) else None

    def continuum(self, conditional: SparseRows, start: np.ndarray) -> np.ndarray:
        """A start that is unfolded: each of ever coarser graphs is laid out from the map of the next."""
        levels: list[Coarse] = []
        graph, layout = conditional, start
        while len(graph) > _FEWEST_POINTS:
            coarse = coarsen(graph, _CONTINUUM_BUNDLE, self.seed + len(levels))
            if not _is_usable(coarse.conditional, graph):
                break
            levels.append(coarse)
            graph, layout = coarse.conditional, layout[coarse.leaders]
        for coarse in reversed(levels):
            steps = schedule.continuum_sketch(
                self.settings.early_exaggeration, is_coarsest=coarse is levels[-1]
            )
            layout = self._spread(next(self._maps(coarse.conditional, 1, layout, [steps])), coarse.bundle_of)
            layout *= 1 if coarse is levels[0] else _LEVEL_GROWTH
        return layout

    def _maps(
        self, conditional: SparseRows, kept_mass: float, start: np.ndarray, phases: Sequence[list[Step]]
    ) -> Iterator[np.ndarray]:
        """A coarse graph's map after each phase."""
        edges, settings = symmetrize(Affinities(conditional), kept_mass, title=None), self.settings
        points = start[edges.order].astype(np.float32)
        tether = Tether(tether_layout(points, held=False).astype(np.float32), self.is_tethered)
        field = Field(edges, Repulsion(settings.similarity), points.shape)
        state, optimizer = State.at_rest(points), Adaptive(tuning.step_size(settings, len(points)), tether)
        for steps in accumulate(phases):
            descend(state, steps, field, optimizer, title=None)
            yield state.Y[np.argsort(edges.order)]

    def _spread(self, Y: np.ndarray, bundle_of: np.ndarray) -> np.ndarray:
        jitter = np.random.default_rng(self.seed).standard_normal((len(bundle_of), Y.shape[1]), np.float32)
        return Y.take(bundle_of, axis=0) + _JITTER * jitter


def _is_usable(coarse: SparseRows, fine: SparseRows) -> bool:
    return len(coarse) < _LEAST_REDUCTION * len(fine) and bool(coarse.values.sum() > 1)
