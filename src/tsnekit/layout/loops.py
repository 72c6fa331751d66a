"""The loops around the formulas: all that a device must supply to lay out a map, or to add points to one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsnekit.graph.perplexity import Perplexity, conditional_probabilities
from tsnekit.graph.records import Affinities
from tsnekit.graph.rows import SparseRows
from tsnekit.graph.symmetry import EdgeBlock, Edges, symmetrize
from tsnekit.layout.attraction import attract, mean_stretch
from tsnekit.layout.extent import Extent
from tsnekit.layout.moves import Move, anchor_sums, move_adaptively, move_classically
from tsnekit.layout.placement import fixed_map, place
from tsnekit.layout.repulsion import Repulsion, repel
from tsnekit.layout.similarity import Similarity
from tsnekit.runtime.jit import Array


@dataclass(frozen=True)
class Loops:
    """The CPU's function of each name says what it must do."""

    library: Any  # that makes the device's arrays
    conditional_probabilities: Callable[[SparseRows, Perplexity], SparseRows]
    symmetrize: Callable[[Affinities, float], Edges]
    extent: Callable[[Array], Extent]
    attract: Callable[[Array, EdgeBlock, Similarity, Array, Array], None]
    repel: Callable[[Array, Repulsion, Extent, Array], float]
    move_adaptively: Move
    move_classically: Move
    anchor_sums: Callable[..., np.ndarray]
    mean_stretch: Callable[[SparseRows, Array, Array, Similarity], float]
    fixed_map: Callable[[Array, Similarity], Any]
    place: Callable[[SparseRows, Any, float], np.ndarray]


CPU_LOOPS = Loops(
    np, conditional_probabilities, symmetrize, Extent.of, attract, repel, move_adaptively, move_classically,
    anchor_sums, mean_stretch, fixed_map, place,
)  # fmt: skip
