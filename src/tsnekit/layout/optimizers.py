"""One step from forces to a new map: the adaptive rule, and scikit-learn's."""

import math
from dataclasses import dataclass

import numpy as np

from tsnekit.layout.extent import Extent
from tsnekit.layout.forces import Forces
from tsnekit.layout.schedule import Step, T
from tsnekit.layout.similarity import axes_of
from tsnekit.runtime import parallel
from tsnekit.runtime.jit import formula, kernel

_POINTS_PER_PIECE = 32_768


@dataclass
class State:
    Y: np.ndarray
    velocity: np.ndarray
    gains: np.ndarray
    steps_taken: int = 0

    @classmethod
    def at_rest(cls, Y: np.ndarray) -> "State":
        return cls(Y, np.zeros_like(Y), np.ones_like(Y))


@dataclass(frozen=True)
class Tether:
    """A spring from each point to its place in a reference layout, scaled to the size of the map."""

    layout: np.ndarray  # centred, with a root mean square radius of one
    fading: bool  # whether it follows the schedule's fading strength
    held: float = 0.0  # strength that stays to the end


@dataclass(frozen=True)
class Optimizer:
    """With a `learning_rate` for the forces, scikit-learn's gains. Without, a step size for each point."""

    learning_rate: float | None
    tether: Tether

    def move(self, state: State, extent: Extent, forces: Forces, step: Step, moved: np.ndarray) -> float:
        """Write the next map to `moved`, update the state's velocity and gains, and return the force's norm."""
        if step.restart:
            state.velocity[:], state.gains[:] = 0, 1
        spring = self.tether.held + step.tether * self.tether.fading
        growth = 0.0
        if step.growth:
            pressure = forces.push_scale * np.vdot(
                forces.push, state.Y
            ) - step.exaggeration * forces.pull_scale * np.vdot(forces.pull, state.Y)
            growth = min(max(step.growth * pressure / len(moved), 0), T["gmax"])
        numbers = np.array(
            [step.exaggeration * forces.pull_scale, forces.push_scale, spring, extent.radius, step.momentum,
             self.learning_rate or 0, step.exaggeration * T["floor"], T["rate"], T["clip"], growth, *extent.mean],
            np.float32,
        )  # fmt: skip

        def move(rows: slice) -> float:
            return _move(
                state.Y[rows], axes_of(moved), forces.pull[rows], forces.stiffness[rows], forces.push[rows],
                self.tether.layout[rows], numbers, state.velocity[rows], state.gains[rows], moved[rows],
            )  # fmt: skip

        return math.sqrt(sum(parallel.each(move, parallel.pieces(len(moved), _POINTS_PER_PIECE))))


@formula
def next_gain(gain, velocity, force):
    """Grows while a coordinate keeps going downhill, and shrinks when it overshoots."""
    gain = gain + np.float32(0.2) if velocity * force < 0 else gain * np.float32(0.8)
    return gain if gain > np.float32(0.01) else np.float32(0.01)


@kernel
def _move(Y, axes, pull, stiffness, push, layout, numbers, velocity, gains, moved):
    pull_scale, push_scale, spring, radius = numbers[0], numbers[1], numbers[2], numbers[3]
    momentum, learning_rate, floor, step_size, longest = (
        numbers[4],
        numbers[5],
        numbers[6],
        numbers[7],
        numbers[8],
    )
    norm = 0.0
    for i in range(len(Y)):
        rate = step_size / (pull_scale * stiffness[i] + floor + spring)
        speed = squared = np.float32(0)
        for axis in range(len(axes)):
            stretch = Y[i, axis] - numbers[10 + axis] - radius * layout[i, axis]
            force = pull_scale * pull[i, axis] - push_scale * push[i, axis] + spring * stretch
            if learning_rate:
                gains[i, axis] = next_gain(gains[i, axis], velocity[i, axis], force)
                force, rate = force * gains[i, axis], learning_rate
            velocity[i, axis] = v = momentum * velocity[i, axis] - rate * force
            speed, squared = speed + v * v, squared + force * force
        if not learning_rate and speed > longest * longest:
            for axis in range(len(axes)):
                velocity[i, axis] *= longest / math.sqrt(speed)
        for axis in range(len(axes)):
            moved[i, axis] = Y[i, axis] + velocity[i, axis] + numbers[9] * (Y[i, axis] - numbers[10 + axis])
        norm += squared
    return norm
