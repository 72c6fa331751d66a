"""The one loop that drives every optimiser, and when it stops."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tsnekit.layout.anchors import Anchoring
from tsnekit.layout.extent import Extent
from tsnekit.layout.forces import Field
from tsnekit.layout.optimizers import Optimizer, State
from tsnekit.layout.schedule import Step
from tsnekit.runtime import progress
from tsnekit.runtime.wording import option

_CHECK_EVERY = 50
_TINY_SPAN = 1.0  # in a smaller map the forces are weak because it has not unfolded yet


@dataclass(frozen=True)
class StoppingRule:
    """scikit-learn's: every fifty steps, stop if the force is negligible or KL has long ceased to fall."""

    divergence: Callable[[np.ndarray], float]
    least_force: float
    patience: int

    def is_met(self, state: State, extent: Extent, force: float, steps_left: int) -> bool:
        if state.steps_taken % _CHECK_EVERY or extent.span < _TINY_SPAN:
            return False
        if force <= self.least_force:
            return True
        if state.best_kl == math.inf and steps_left <= self.patience:
            return False  # patience cannot run out, so KL need not be found
        if (value := self.divergence(state.Y)) < state.best_kl:
            state.best_kl, state.best_step = value, state.steps_taken
        return state.steps_taken - state.best_step > self.patience


def descend(
    state: State,
    schedule: list[Step],
    field: Field,
    optimizer: Optimizer,
    *,
    anchoring: Anchoring | None = None,
    rule: StoppingRule | None = None,
    watch: Callable[[State], bool] | None = None,
    keep: Callable[[State], None] | None = None,
    title: str | None = "Layout",
) -> str:
    """Advance the state, and say why the run ended: "finished", "converged", "stopped" or "diverged"."""
    advance = progress.bar(title, len(schedule) - state.steps_taken)
    extent, moved = field.loops.extent(state.Y), np.empty_like(state.Y)
    for step in schedule[state.steps_taken :]:
        if step.anchored and anchoring and state.anchors is None:
            state.anchors, state.grips = anchoring.anchors_for(state.Y, extent, field)
        force = optimizer.step(state, extent, field(state.Y, extent, step.reach), step, moved)
        extent = field.loops.extent(moved)
        if not (extent.is_finite and math.isfinite(force)):
            from sklearn.exceptions import ConvergenceWarning  # the kind that callers' filters name

            warnings.warn(
                f"The map blew up at step {state.steps_taken + 1}, so this is the last finite one. "
                f"Lower {option('learning_rate')} or {option('early_exaggeration')}.",
                ConvergenceWarning,
                stacklevel=2,
            )
            return "diverged"
        state.Y, moved = moved, state.Y
        state.steps_taken += 1
        advance()
        if watch and watch(state):
            return "stopped"
        if rule and not step.early and rule.is_met(state, extent, force, len(schedule) - state.steps_taken):
            advance(len(schedule) - state.steps_taken)
            return "converged"
        if keep:
            keep(state)
    return "finished"
