"""How similarity falls with distance in the map.

With u = 1 / (1 + d² / dof), the Student kernel is w = u^((dof + 1) / 2). The Gaussian kernels are
w = exp(−d²) with u = 1. For all of them, the gradient of KL at point i is a constant times
Σⱼ (pᵢⱼ − qᵢⱼ) uᵢⱼ (yᵢ − yⱼ).
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsnekit.runtime.jit import Axes, formula

KERNELS = ("student", "gaussian", "sne")

_ONE = np.float32(1)  # with a plain 1, numba would work in float64


@formula
def damping(squared: Any, scale: Any) -> Any:
    """u, from the squared distance."""
    return _ONE / (_ONE + scale * squared)


@formula
def similarity_of(squared: Any, scale: float, power: float) -> Any:
    """w, from the squared distance. A scale of zero stands for the Gaussian kernel."""
    return damping(squared, scale) ** power if scale else math.exp(0 - squared)


@formula
def stretch_of(squared: Any, scale: float, power: float) -> Any:
    """−log w"""
    return power * math.log(_ONE + scale * squared) if scale else squared


@dataclass(frozen=True)
class Similarity:
    name: str = "student"
    dof: float = 1.0

    @property
    def is_student(self) -> bool:
        return self.name == "student"

    @property
    def scale(self) -> np.float32:
        return np.float32(1 / self.dof if self.is_student else 0)

    @property
    def power(self) -> np.float32:
        return np.float32((self.dof + 1) / 2)

    @property
    def gradient_constant(self) -> float:
        return 2 * (self.dof + 1) / self.dof if self.is_student else 4.0

    def opening(self, angle: float) -> tuple[np.float32, np.float32]:
        """(a, b), such that a tree's node acts as one mass if its width² < a × (distance² + b)."""
        # The kernel is flat near zero, so a node that is small against its width is far enough at any
        # distance. Light tails fall so steeply that a node must look smaller, to err as little.
        return np.float32(angle**2 / np.clip(self.dof / 2, 1, 4)), np.float32(0.25 * min(self.dof, 2))

    def minus_log(self, squared: np.ndarray) -> np.ndarray:
        """−log w"""
        return self.power * np.log(1 + self.scale * squared) if self.is_student else squared


def axes_of(Y: np.ndarray) -> Axes:
    return (0,) * Y.shape[1]
