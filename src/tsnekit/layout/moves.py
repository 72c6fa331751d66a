"""How one point moves in one step, by each optimiser's rule, and the CPU's loops over all points."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tsnekit.layout.similarity import axes_of
from tsnekit.runtime import parallel
from tsnekit.runtime.jit import Array, Axes, formula, kernel

_POINTS_PER_PIECE = 32_768  # fewer take less time than handing them to a thread
_LONGEST_STEP = np.float32(5)  # a point then cannot jump over its own group
_UPHILL_MOMENTUM = np.float32(0.9)  # at full momentum, overshooting points would heat the whole map

# The places of one step's numbers in the array that kernels get. The map's mean follows them.
PULL_SCALE, PUSH_SCALE, SPRING, RADIUS, MOMENTUM, RATE, FLOOR, GROWTH = range(8)
ANCHORED, ANCHOR_RADIUS, SLACK, MEAN = range(8, 12)

# Called as (moved, Y, pull, push, tether's layout, anchors, grips, velocity, the rule's own array, numbers).
# It fills `moved` and returns the sum of the squared forces.
Move = Callable[..., float]


@formula
def force_on(
    i: int, axis: int, Y: Array, pull: Array, push: Array, layout: Array, anchors: Array, grip: float,
    numbers: Array,
) -> Any:  # fmt: skip
    centered = Y[i, axis] - numbers[MEAN + axis]
    pull_scale = numbers[PULL_SCALE] * (np.float32(1) - numbers[SLACK] * grip)
    return (
        pull_scale * pull[i, axis]
        - numbers[PUSH_SCALE] * push[i, axis]
        + numbers[SPRING] * (centered - numbers[RADIUS] * layout[i, axis])
        + grip * (centered - numbers[ANCHOR_RADIUS] * anchors[i, axis])
    )


@formula
def anchor_terms(
    i: int, axes: Axes, Y: Array, pull: Array, anchors: Array, grips: Array, numbers: Array
) -> Any:
    """The point's place times itself, its anchor and its pull, each weighted by its grip."""
    itself = anchor = pulled = np.float32(0)
    for axis in range(len(axes)):
        centered = Y[i, axis] - numbers[MEAN + axis]
        itself += centered * centered
        anchor += centered * anchors[i, axis]
        pulled += centered * pull[i, axis]
    return grips[i] * itself, grips[i] * anchor, grips[i] * pulled


@formula
def _next_place(i: int, axis: int, Y: Array, velocity: Array, numbers: Array) -> Any:
    return Y[i, axis] + velocity[i, axis] + numbers[GROWTH] * (Y[i, axis] - numbers[MEAN + axis])


@formula
def adaptive_move(
    i: int, axes: Axes, moved: Array, Y: Array, pull: Array, push: Array, layout: Array, anchors: Array,
    grips: Array, velocity: Array, stiffness: Array, numbers: Array,
) -> Any:  # fmt: skip
    """A step in proportion to the force over the curvature of the pull. Returns the squared force."""
    squared = climb = speed = np.float32(0)
    grip = numbers[ANCHORED] * grips[i]
    for axis in range(len(axes)):
        moved[i, axis] = force = force_on(i, axis, Y, pull, push, layout, anchors, grip, numbers)
        squared, climb = squared + force * force, climb + force * velocity[i, axis]

    rate = numbers[RATE] / (numbers[PULL_SCALE] * stiffness[i] + numbers[FLOOR] + numbers[SPRING] + grip)
    momentum, brake = numbers[MOMENTUM], np.float32(1)
    momentum = _UPHILL_MOMENTUM if (climb > 0) & (momentum > _UPHILL_MOMENTUM) else momentum
    for axis in range(len(axes)):
        velocity[i, axis] = v = momentum * velocity[i, axis] - rate * moved[i, axis]
        speed += v * v
    if speed > _LONGEST_STEP * _LONGEST_STEP:
        brake = _LONGEST_STEP / math.sqrt(speed)
    for axis in range(len(axes)):
        velocity[i, axis] *= brake
        moved[i, axis] = _next_place(i, axis, Y, velocity, numbers)
    return squared


@formula
def classic_move(
    i: int, axes: Axes, moved: Array, Y: Array, pull: Array, push: Array, layout: Array, anchors: Array,
    grips: Array, velocity: Array, gains: Array, numbers: Array,
) -> Any:  # fmt: skip
    """scikit-learn's step, with its constants. Returns the squared force."""
    squared, grip = np.float32(0), numbers[ANCHORED] * grips[i]
    for axis in range(len(axes)):
        # A gain grows while its coordinate keeps going downhill, and shrinks when it overshoots.
        gain, force = gains[i, axis], force_on(i, axis, Y, pull, push, layout, anchors, grip, numbers)
        gain = gain + np.float32(0.2) if velocity[i, axis] * force < 0 else gain * np.float32(0.8)
        gains[i, axis] = gain = gain if gain > np.float32(0.01) else np.float32(0.01)
        rate = numbers[RATE] * gain
        rate /= np.float32(1) + rate * (numbers[SPRING] + grip)  # a full step would overshoot a stiff spring
        velocity[i, axis] = numbers[MOMENTUM] * velocity[i, axis] - rate * force
        moved[i, axis] = _next_place(i, axis, Y, velocity, numbers)
        squared += force * force
    return squared


@kernel
def _adaptive(axes: Axes, *arrays: Array) -> float:
    total = 0.0
    for i in range(np.uint64(len(arrays[0]))):
        total += adaptive_move(i, axes, *arrays)
    return total


@kernel
def _classic(axes: Axes, *arrays: Array) -> float:
    total = 0.0
    for i in range(np.uint64(len(arrays[0]))):
        total += classic_move(i, axes, *arrays)
    return total


def _in_pieces(loop: Callable[..., float], *arrays: np.ndarray) -> float:
    *of_points, numbers = arrays

    def move(rows: slice) -> float:
        return loop(axes_of(arrays[0]), *(array[rows] for array in of_points), numbers)

    return sum(parallel.each(move, parallel.pieces(len(arrays[0]), _POINTS_PER_PIECE)))


move_adaptively, move_classically = partial(_in_pieces, _adaptive), partial(_in_pieces, _classic)


def anchor_sums(Y: np.ndarray, *arrays: np.ndarray) -> np.ndarray:
    """`anchor_terms`, summed over the points."""
    return np.array(_anchor_sums(axes_of(Y), Y, *arrays))


@kernel
def _anchor_sums(axes: Axes, *arrays: Array) -> tuple[float, float, float]:
    itself = anchor = pulled = 0.0
    for i in range(np.uint64(len(arrays[0]))):
        terms = anchor_terms(i, axes, *arrays)
        itself, anchor, pulled = itself + terms[0], anchor + terms[1], pulled + terms[2]
    return itself, anchor, pulled
