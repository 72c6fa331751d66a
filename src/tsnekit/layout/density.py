"""Makes a group's size in the map follow its spread in the data.

t-SNE gives every row the same share of P, and at the minimum a point's share of Q, its local density, matches
that: so all groups come out equally dense. Giving row i a share of 1 / radiusᵢ² instead gives it room in
proportion to its radius in the data, at no cost per step. The radius is that of Narayan, Berger and Cho's
den-SNE.
"""

from dataclasses import replace

import numpy as np

from tsnekit.graph.symmetry import EdgeBlock, Edges
from tsnekit.runtime import parallel

_WIDEST = np.log(100)  # between the logs of squared radii: sizes differ tenfold at most


def weigh_by_density(edges: Edges, log_radii: np.ndarray, weight: float) -> Edges:
    # Near-repeats and outliers must set neither the middle nor the range.
    relative = np.clip(log_radii[edges.order] - np.median(log_radii), -_WIDEST, _WIDEST)
    relative = np.clip(relative - relative.mean(), -_WIDEST / 2, _WIDEST / 2)
    factor = np.exp(-weight * relative / 2).astype(np.float32)

    def weigh(block: EdgeBlock) -> EdgeBlock:
        graph = block.graph
        values = graph.values * factor[graph.indices] * np.repeat(factor[block.points], np.diff(graph.indptr))
        return replace(block, graph=replace(graph, values=values))

    blocks = parallel.each(weigh, edges.blocks)
    total = sum(float(block.graph.values.sum()) for block in blocks)
    lightest = float(np.quantile(factor, 0.1) ** 2 / np.square(factor).mean())
    return replace(edges, blocks=blocks, weight_scale=len(factor) / total, lightest=lightest)
