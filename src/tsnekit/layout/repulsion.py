"""Chooses how to find the repulsion: at each step, whichever way is cheapest for the map as it stands."""

import math
from dataclasses import dataclass

import numpy as np

from tsnekit.layout.extent import Extent
from tsnekit.layout.grid import Grid, repel_by_grid
from tsnekit.layout.pairs import repel_exactly, repel_gaussian
from tsnekit.layout.similarity import Similarity
from tsnekit.layout.tree import repel_by_tree

METHODS = ("auto", "exact", "barnes_hut", "fft")

# Measured costs in nanoseconds. They are constants, so that the choice and the map are the same on every run.
_PAIR = 0.3
_GENERAL_POWER = 6  # how much longer a pair takes when w is not u or u^1.5
_GRID_SETUP, _GRID_NODE, _GRID_POINT = 300_000, 7.0, 12.0
_TREE_SETUP, _TREE_POINT = 60_000, {1: 60.0, 2: 100.0, 3: 300.0}

# The grid's Z includes each point's w = 1 for itself, less one. In a sparser map, that error swamps the rest.
LEAST_GRID_TOTAL = 2
LEAST_TOTAL = 1e-30  # stands in for a Z that has underflowed
_LEAST_PLAIN_TOTAL = 1e-10  # below it, Gaussian terms may have underflowed, and are summed in logs


@dataclass(frozen=True)
class Repulsion:
    similarity: Similarity
    method: str = "auto"
    angle: float = 0.5

    def method_for(self, n: int, extent: Extent) -> str:
        dimensions = len(extent.sides)
        slowness = 1 if self.similarity.dof in (1, 2) else _GENERAL_POWER
        costs = {"exact": slowness * _PAIR * n * n * dimensions / 2}
        if dimensions <= 3:
            costs["barnes_hut"] = _TREE_SETUP + slowness * _TREE_POINT[dimensions] * n
        if dimensions <= 2:
            nodes = math.prod(side + 28 for side in Grid.over(extent, self.similarity).shape)
            # The cap on the grid: a few runaway points would otherwise take all memory.
            if nodes <= max(2**20, 16 * n):
                costs["fft"] = _GRID_SETUP + _GRID_NODE * nodes + _GRID_POINT * n
        return self.method if self.method in costs else min(costs, key=costs.__getitem__)


def repel(Y: np.ndarray, repulsion: Repulsion, extent: Extent, push: np.ndarray) -> float:
    """Fill `push` with Σⱼ w u (yᵢ − yⱼ), and return Z = Σᵢⱼ w."""
    similarity = repulsion.similarity
    if similarity.name == "gaussian" and (total := repel_exactly(Y, similarity, push)) > _LEAST_PLAIN_TOTAL:
        return total
    if not similarity.is_student:
        return repel_gaussian(Y, similarity.name == "sne", push)
    method = repulsion.method_for(len(Y), extent)
    if method == "exact":
        return repel_exactly(Y, similarity, push)
    if method == "fft" and (total := repel_by_grid(Y, extent, similarity, push)) >= LEAST_GRID_TOTAL * len(Y):
        return total
    return repel_by_tree(Y, extent, similarity, repulsion.angle, push)
