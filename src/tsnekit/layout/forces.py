"""All the forces on a map."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tsnekit.graph.symmetry import EdgeBlock, Edges
from tsnekit.layout.extent import Extent
from tsnekit.layout.loops import CPU_LOOPS, Loops
from tsnekit.layout.repulsion import LEAST_TOTAL, Repulsion
from tsnekit.layout.similarity import Similarity
from tsnekit.runtime import parallel


@dataclass
class Forces:
    """With P summing to n, the force at exaggeration e is e × pull_scale × pull − push_scale × push.

    That is n / `gradient_constant` times the gradient of KL. `stiffness` is the curvature of the pull.
    """

    pull: np.ndarray
    stiffness: np.ndarray
    push: np.ndarray
    pull_scale: float
    push_scale: float = 0.0


class Field:
    """Finds the forces on one map after another, into the same arrays."""

    def __init__(
        self, edges: Edges, repulsion: Repulsion, shape: tuple[int, ...], loops: Loops = CPU_LOOPS
    ) -> None:
        self.edges, self.repulsion, self.loops = edges, repulsion, loops
        empty = partial(loops.library.empty, dtype=np.float32)
        self._forces = Forces(empty(shape), empty(shape[0]), empty(shape), edges.weight_scale)

    def __call__(self, Y: np.ndarray, extent: Extent, reach: float = 1.0) -> Forces:
        """The pull is that of a kernel with `reach` times the degrees of freedom."""
        forces, similarity = self._forces, self.repulsion.similarity
        similarity = similarity if reach == 1 else replace(similarity, dof=reach * similarity.dof)
        # The repulsion has serial parts, so it goes first while the other threads take the attraction.
        tasks: list[Callable[[], Any]] = [partial(self.loops.repel, Y, self.repulsion, extent, forces.push)]
        tasks += [
            partial(self.loops.attract, Y, block, similarity, forces.pull, forces.stiffness)
            for block in self.edges.blocks
        ]
        alone = len(Y) <= parallel.TOO_FEW_POINTS and len(self.edges.blocks) == 1
        total = ([task() for task in tasks] if alone else parallel.run(tasks))[0]
        forces.push_scale = len(Y) / max(total, LEAST_TOTAL)
        return forces

    def squared_lengths(self, Y: np.ndarray) -> np.ndarray:
        """Of each point's edges: the one that would be as stiff as all of them are."""
        kernel, pull = Similarity(dof=self.repulsion.similarity.dof), np.empty_like(Y)
        stiffness, weight = np.empty_like(self._forces.stiffness), np.empty_like(self._forces.stiffness)

        def measure(block: EdgeBlock) -> None:
            self.loops.attract(Y, block, kernel, pull, stiffness)
            self.loops.attract(Y, block, Similarity("gaussian"), pull, weight)  # whose springs never weaken

        parallel.each(measure, self.edges.blocks)
        return kernel.dof * ((weight + 1e-6) / (stiffness + 1e-12) - 1)
