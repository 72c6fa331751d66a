"""One step from forces to a new map: the adaptive rule, and scikit-learn's."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tsnekit.layout import moves
from tsnekit.layout.extent import Extent
from tsnekit.layout.forces import Forces
from tsnekit.layout.loops import CPU_LOOPS, Loops
from tsnekit.layout.schedule import Step

_LEAST_STIFFNESS = 0.05  # bounds the step of a point that is far from all its neighbours
_MOST_ANCHOR_RADIUS = (
    1.5  # over the map's; beyond, the map has lost the anchors' shape, and would be flung out
)
_GROWTH_PER_PRESSURE = 0.2  # more makes the map's size oscillate
# The rise of the force that counts as heating. In a large map, it also rises while the map unfolds.
_HEATING, _HEATING_IF_LARGE, _LARGE_MAP = 1.3, 2.2, 20_000
_COOLING, _LEAST_SHARE = 0.7, 0.2  # two or three coolings calm a map, and shorter steps would not finish it


@dataclass
class State:
    Y: np.ndarray
    velocity: np.ndarray
    gains: np.ndarray
    steps_taken: int = 0
    best_kl: float = math.inf  # the lowest that the stopping rule has seen, and when
    best_step: int = 0
    least_force: float = math.inf  # since the exaggeration ended, or the steps were last shortened
    step_share: float = 1.0
    anchors: np.ndarray | None = None  # from the first anchored step on: centred, with a radius of one
    grips: np.ndarray | None = None  # the strength of each point's spring to its anchor

    @classmethod
    def at_rest(cls, Y: np.ndarray) -> "State":
        return cls(Y, np.zeros_like(Y), np.ones_like(Y))


@dataclass(frozen=True)
class Tether:
    """A spring from each point to its place in a reference layout, scaled to the size of the map."""

    layout: np.ndarray  # centred, with a root mean square radius of one
    fades: bool  # whether it has the schedule's fading strength
    held: float = 0.0  # strength that stays to the end


class Optimizer(Protocol):
    def step(self, state: State, extent: Extent, forces: Forces, step: Step, moved: np.ndarray) -> float:
        """Write the next map to `moved`, update the rest of the state, and return the force's norm."""


@dataclass(frozen=True)
class Adaptive:
    """A step size for each point."""

    step_size: float
    tether: Tether
    loops: Loops = CPU_LOOPS

    def step(self, state: State, extent: Extent, forces: Forces, step: Step, moved: np.ndarray) -> float:
        numbers = numbers_of(state, extent, forces, step, self.tether, self.loops)
        numbers[moves.RATE] = self.step_size * state.step_share
        numbers[moves.FLOOR] = step.exaggeration * _LEAST_STIFFNESS
        arrays = _arrays(moved, state, forces, self.tether)
        force = math.sqrt(self.loops.move_adaptively(*arrays, forces.stiffness, numbers))
        if not step.early:
            # Around hubs, full steps can feed an oscillation that spreads until it has scrambled the map.
            if force > (_HEATING if len(moved) <= _LARGE_MAP else _HEATING_IF_LARGE) * state.least_force:
                state.step_share, state.least_force = max(state.step_share * _COOLING, _LEAST_SHARE), force
            state.least_force = min(state.least_force, force)
        return force


@dataclass(frozen=True)
class Classic:
    """scikit-learn's gains."""

    learning_rate: float  # for the forces, not the gradient
    tether: Tether
    loops: Loops

    def step(self, state: State, extent: Extent, forces: Forces, step: Step, moved: np.ndarray) -> float:
        if step.restart:
            state.velocity[:], state.gains[:] = 0, 1
        numbers = numbers_of(state, extent, forces, step, self.tether, self.loops)
        numbers[moves.RATE] = self.learning_rate
        arrays = _arrays(moved, state, forces, self.tether)
        return math.sqrt(self.loops.move_classically(*arrays, state.gains, numbers))


def _arrays(moved: np.ndarray, state: State, forces: Forces, tether: Tether) -> tuple[np.ndarray | None, ...]:
    """Until there are anchors, `ANCHORED` is zero, and any arrays of the same shapes can stand in."""
    anchors = (tether.layout, forces.stiffness) if state.anchors is None else (state.anchors, state.grips)
    return moved, state.Y, forces.pull, forces.push, tether.layout, *anchors, state.velocity


def numbers_of(
    state: State, extent: Extent, forces: Forces, step: Step, tether: Tether, loops: Loops
) -> np.ndarray:
    """Those that both rules use."""
    Y = state.Y
    numbers = np.zeros(moves.MEAN + Y.shape[1], np.float32)
    numbers[moves.PULL_SCALE] = step.exaggeration * forces.pull_scale
    numbers[moves.PUSH_SCALE], numbers[moves.MOMENTUM] = forces.push_scale, step.momentum
    numbers[moves.SPRING] = tether.held + step.tether * tether.fades
    numbers[moves.RADIUS], numbers[moves.MEAN :] = extent.radius, extent.mean
    if 0 < extent.radius < step.least_radius:
        numbers[moves.GROWTH] = min(step.least_radius / extent.radius - 1, 1)
    else:
        numbers[moves.GROWTH] = _growth(Y, extent, forces, step, tether) if step.growth else step.stretch
    if state.anchors is not None:
        # The anchors are scaled so that they neither squeeze nor spread the map, but for taking up the slack.
        itself, anchor, pulled = loops.anchor_sums(Y, forces.pull, state.anchors, state.grips, numbers)
        radius = (itself - step.slack * numbers[moves.PULL_SCALE] * pulled) / max(anchor, 1e-30)
        numbers[moves.ANCHOR_RADIUS] = min(max(radius, 0), _MOST_ANCHOR_RADIUS * extent.radius)
        numbers[moves.ANCHORED], numbers[moves.SLACK] = 1, step.slack
    return numbers


def _growth(Y: np.ndarray, extent: Extent, forces: Forces, step: Step, tether: Tether) -> float:
    """A gradient step in the log of the map's size, the direction in which single points move slowest."""
    outward = forces.push_scale * float(np.vdot(forces.push, Y))
    inward = step.exaggeration * forces.pull_scale * float(np.vdot(forces.pull, Y))
    pressure = (outward - inward) / len(Y)
    if tether.held:
        overlap = float(np.vdot(tether.layout, Y)) / len(Y)
        pressure -= tether.held * extent.radius * (extent.radius - overlap)
    return min(max(_GROWTH_PER_PRESSURE * pressure, -step.growth), step.growth)
