"""One step from forces to a new map: the adaptive rule, and scikit-learn's."""

import math
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from tsnekit.layout.extent import Extent
from tsnekit.layout.forces import Forces
from tsnekit.layout.schedule import Step
from tsnekit.layout.similarity import axes_of
from tsnekit.runtime import parallel
from tsnekit.runtime.jit import Array, Axes, formula, kernel

_POINTS_PER_PIECE = 32_768

_LONGEST_STEP = np.float32(5)
_UPHILL_MOMENTUM = np.float32(0.9)  # at full momentum, overshooting points would heat the whole map
_GROWTH_PER_PRESSURE = 0.2
# The rise of the force that counts as heating. In a large map, it also rises while the map unfolds.
_HEATING, _HEATING_IF_LARGE, _LARGE_MAP = 1.3, 2.2, 20_000
_COOLING, _LEAST_SHARE = 0.7, 0.2

# The places of one step's numbers in the array that kernels get. The map's mean follows them.
PULL_SCALE, PUSH_SCALE, SPRING, RADIUS, MOMENTUM, LEARNING_RATE, STEP_SIZE, FLOOR, GROWTH, MEAN = range(10)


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

    @classmethod
    def at_rest(cls, Y: np.ndarray) -> "State":
        return cls(Y, np.zeros_like(Y), np.ones_like(Y))


@dataclass(frozen=True)
class Tether:
    """A spring from each point to its place in a reference layout, scaled to the size of the map."""

    layout: np.ndarray  # centred, with a root mean square radius of one
    fading: float  # its share of the schedule's fading strength
    held: float = 0.0  # strength that stays to the end


@dataclass(frozen=True)
class Optimizer:
    """With a `learning_rate` for the forces, scikit-learn's gains. Without, a step size for each point."""

    learning_rate: float | None
    step_size: float
    least_stiffness: float
    tether: Tether

    def move(self, state: State, extent: Extent, forces: Forces, step: Step, moved: np.ndarray) -> float:
        """Write the next map to `moved`, update the velocity and gains, and return the force's norm."""
        if step.restart:
            state.velocity[:], state.gains[:] = 0, 1
        numbers = np.empty(MEAN + moved.shape[1], np.float32)
        numbers[PULL_SCALE], numbers[PUSH_SCALE] = step.exaggeration * forces.pull_scale, forces.push_scale
        numbers[SPRING] = self.tether.held + step.tether * self.tether.fading
        numbers[MOMENTUM], numbers[LEARNING_RATE] = step.momentum, self.learning_rate or 0
        numbers[STEP_SIZE], numbers[FLOOR] = (
            self.step_size * state.step_share,
            step.exaggeration * self.least_stiffness,
        )
        numbers[GROWTH] = self._growth(state.Y, extent, forces, step) if step.growth else 0
        if 0 < extent.radius < step.least_radius:
            numbers[GROWTH] = min(step.least_radius / extent.radius - 1, 1)
        numbers[RADIUS], numbers[MEAN:] = extent.radius, extent.mean
        force = math.sqrt(move_points(moved, state, forces, self.tether.layout, numbers))
        if not step.early:
            # Around hubs, full steps can feed an oscillation that spreads until it has scrambled the map.
            if force > (_HEATING if len(moved) <= _LARGE_MAP else _HEATING_IF_LARGE) * state.least_force:
                state.step_share, state.least_force = max(state.step_share * _COOLING, _LEAST_SHARE), force
            state.least_force = min(state.least_force, force)
        return force

    def _growth(self, Y: np.ndarray, extent: Extent, forces: Forces, step: Step) -> float:
        """A gradient step in the log of the map's size, the direction in which single points move slowest."""
        outward = forces.push_scale * float(np.vdot(forces.push, Y))
        inward = step.exaggeration * forces.pull_scale * float(np.vdot(forces.pull, Y))
        pressure = (outward - inward) / len(Y)
        if self.tether.held:
            overlap = float(np.vdot(self.tether.layout, Y)) / len(Y)
            pressure -= self.tether.held * extent.radius * (extent.radius - overlap)
        return min(max(_GROWTH_PER_PRESSURE * pressure, -step.growth), step.growth)


@singledispatch
def move_points(
    moved: np.ndarray, state: State, forces: Forces, layout: np.ndarray, numbers: np.ndarray
) -> float:
    """`move_point` for every point, summed."""

    def move(rows: slice) -> float:
        return _move(
            state.Y[rows], axes_of(moved), forces.pull[rows], forces.stiffness[rows], forces.push[rows],
            layout[rows], numbers, state.velocity[rows], state.gains[rows], moved[rows],
        )  # fmt: skip

    return sum(parallel.each(move, parallel.pieces(len(moved), _POINTS_PER_PIECE)))


@formula
def force_on(i: int, axis: int, Y: Array, pull: Array, push: Array, layout: Array, numbers: Array) -> Any:
    stretch = Y[i, axis] - numbers[MEAN + axis] - numbers[RADIUS] * layout[i, axis]
    return (
        numbers[PULL_SCALE] * pull[i, axis] - numbers[PUSH_SCALE] * push[i, axis] + numbers[SPRING] * stretch
    )


@formula
def move_point(
    i: int, Y: Array, axes: Axes, pull: Array, stiffness: Array, push: Array, layout: Array, numbers: Array,
    velocity: Array, gains: Array, moved: Array,
) -> Any:  # fmt: skip
    """Move point i, and return its squared force."""
    squared = climb = speed = np.float32(0)
    for axis in range(len(axes)):
        moved[i, axis] = force = force_on(i, axis, Y, pull, push, layout, numbers)
        squared, climb = squared + force * force, climb + force * velocity[i, axis]

    momentum, brake = numbers[MOMENTUM], np.float32(1)
    if numbers[LEARNING_RATE]:
        for axis in range(len(axes)):
            # A gain grows while its coordinate keeps going downhill, and shrinks when it overshoots.
            gain, force = gains[i, axis], moved[i, axis]
            gain = gain + np.float32(0.2) if velocity[i, axis] * force < 0 else gain * np.float32(0.8)
            gains[i, axis] = gain = gain if gain > np.float32(0.01) else np.float32(0.01)
            rate = numbers[LEARNING_RATE] * gain
            rate /= np.float32(1) + rate * numbers[SPRING]  # a full step would overshoot a stiff tether
            velocity[i, axis] = momentum * velocity[i, axis] - rate * force
    else:
        rate = numbers[STEP_SIZE] / (numbers[PULL_SCALE] * stiffness[i] + numbers[FLOOR] + numbers[SPRING])
        momentum = _UPHILL_MOMENTUM if (climb > 0) & (momentum > _UPHILL_MOMENTUM) else momentum
        for axis in range(len(axes)):
            velocity[i, axis] = v = momentum * velocity[i, axis] - rate * moved[i, axis]
            speed += v * v
        if speed > _LONGEST_STEP * _LONGEST_STEP:
            brake = _LONGEST_STEP / math.sqrt(speed)
    for axis in range(len(axes)):
        velocity[i, axis] *= brake
        moved[i, axis] = (
            Y[i, axis] + velocity[i, axis] + numbers[GROWTH] * (Y[i, axis] - numbers[MEAN + axis])
        )
    return squared


@kernel
def _move(
    Y: Array, axes: Axes, pull: Array, stiffness: Array, push: Array, layout: Array, numbers: Array,
    velocity: Array, gains: Array, moved: Array,
) -> float:  # fmt: skip
    total = 0.0
    for i in range(np.uint64(len(Y))):
        total += move_point(i, Y, axes, pull, stiffness, push, layout, numbers, velocity, gains, moved)
    return total
