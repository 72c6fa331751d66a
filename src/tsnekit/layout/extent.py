"""Where a map lies and how large it is."""

from dataclasses import dataclass

import numpy as np

from tsnekit.layout.similarity import axes_of
from tsnekit.runtime import simd
from tsnekit.runtime.jit import Array, Axes, kernel
from tsnekit.runtime.simd import WIDTH

_LARGEST_SPAN = 1e12  # beyond it, float32 distances are about to overflow


@dataclass(frozen=True)
class Extent:
    low: np.ndarray
    sides: tuple[float, ...]
    mean: np.ndarray
    radius: float  # root mean square distance from the mean

    @classmethod
    def of(cls, Y: np.ndarray) -> "Extent":
        moments = np.empty((4, Y.shape[1]))
        _moments(Y, axes_of(Y), np.empty((4, Y.shape[1] * WIDTH), np.float32), moments)
        return cls.from_moments(*moments)

    @classmethod
    def from_moments(
        cls, low: np.ndarray, sides: np.ndarray, mean: np.ndarray, variance: np.ndarray
    ) -> "Extent":
        return cls(low, tuple(sides.tolist()), mean, max(sum(variance.tolist()), 0.0) ** 0.5)

    @property
    def span(self) -> float:
        return max(self.sides)

    @property
    def is_finite(self) -> bool:
        return self.span < _LARGEST_SPAN and self.radius < _LARGEST_SPAN


@kernel
def _moments(Y: Array, axes: Axes, partial: Array, moments: Array) -> None:
    """Reads the map as flat memory, WIDTH points at a time, so that each lane always meets the same axis."""
    n, dimensions = len(Y), len(axes)
    whole = n - n % WIDTH
    total = squares = simd.zeros(axes, WIDTH)
    low, high = total + np.inf, total - np.inf
    for i in range(0, whole, WIDTH):
        values = simd.load_rows(Y, i * dimensions, WIDTH, axes, WIDTH)
        low, high = simd.lesser(low, values), simd.greater(high, values)
        total, squares = total + values, squares + values * values
    for row, values in enumerate((low, high, total, squares)):
        simd.store(partial, row * dimensions * WIDTH, values)

    for axis in range(dimensions):
        least, most, first, second = np.inf, -np.inf, 0.0, 0.0
        for lane in range(axis, dimensions * WIDTH, dimensions):
            least = partial[0, lane] if partial[0, lane] < least else least
            most = partial[1, lane] if partial[1, lane] > most else most
            first, second = first + partial[2, lane], second + partial[3, lane]
        for i in range(whole, n):
            y = np.float64(Y[i, axis])
            least, most = y if y < least else least, y if y > most else most
            first, second = first + y, second + y * y
        moments[0, axis], moments[1, axis] = least, most - least
        moments[2, axis], moments[3, axis] = first / n, second / n - (first / n) * (first / n)
