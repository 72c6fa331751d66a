"""Springs from each point to its place in the run's own exaggerated map, which keep that map's shape."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma

from tsnekit.layout.extent import Extent
from tsnekit.layout.forces import Field
from tsnekit.layout.start import tether_layout
from tsnekit.runtime.gpu import library_of, to_host
from tsnekit.runtime.jit import Array

# On a continuum. Firmer anchors gain nothing, and slacker ones let a curve buckle.
FIRMEST_GRIP = 0.03
# The squared radius of the map for each point, over the squared length of a point's edges, at which its grip
# is half of the firmest. Curves measure 0.5 or more, sheets 0.15, and groups mostly under 0.05.
_HALF_GRIP_DETAIL = 0.2

# `clumping` against the share of the full grip. Noise measures under 0.6, and has no shape to keep. Cells and
# handwritten digits measure 1.3 to 2.5. Far beyond, groups have shrunk to dots, and have room already.
_CLUMPINGS, _GRIP_SHARES = (0.8, 1.2, 3, 6), (0, 1, 1, 0.1)
_SAMPLE, _NEIGHBOR = 1000, 10  # `clumping` is then good to 0.05


@dataclass(frozen=True)
class Anchoring:
    """How the anchors are set, when the first anchored step comes."""

    grip: float  # the springs' strength
    continuum_grip: float = 0.0  # their strength where the map is thin, if the graph has a continuum

    def anchors_for(self, Y: Array, extent: Extent, field: Field) -> tuple[Array, Array]:
        """The anchors, centred and with a radius of one, and the strength of each point's spring."""
        library, points = library_of(Y), to_host(Y).astype(np.float64)
        anchors = tether_layout(points, held=bool(self.continuum_grip))
        if self.continuum_grip:
            coarseness = field.squared_lengths(Y) * (
                _HALF_GRIP_DETAIL * len(Y) / max(extent.radius**2, 1e-12)
            )
            grips = library.maximum(self.continuum_grip / (1 + coarseness**2), min(self.grip, FIRMEST_GRIP))
        else:
            grips = library.full(len(Y), self.grip * grip_share(points))
        return library.asarray(anchors, np.float32), grips.astype(np.float32)


def grip_share(Y: np.ndarray) -> float:
    """From 0 to 1: how much an exaggerated map has to give that plain t-SNE would lose."""
    return float(np.interp(clumping(Y), _CLUMPINGS, _GRIP_SHARES))


def clumping(Y: np.ndarray) -> float:
    """The negentropy: the log of how much more room a Gaussian of the same covariance would fill.

    It is 0 for a Gaussian cloud and 0.3 for a disc. The entropy is Kozachenko and Leonenko's estimate.
    """
    sample = Y[np.random.default_rng(0).permutation(len(Y))[:_SAMPLE]].astype(np.float64)
    sample = tether_layout(sample, held=False)
    (n, dimensions), lengths = sample.shape, np.square(sample).sum(axis=1)
    k = min(_NEIGHBOR, n - 1)
    squared = np.partition(lengths[:, None] + lengths - 2 * sample @ sample.T, k, axis=1)[:, k]
    log_ball = dimensions / 2 * (math.log(math.pi) + np.log(np.maximum(squared, 1e-14)).mean())
    entropy = math.log(n) - digamma(k) + log_ball - math.lgamma(dimensions / 2 + 1)
    variances = np.maximum(np.linalg.eigvalsh(sample.T @ sample / n), 1e-14)
    return float(np.log(2 * math.pi * math.e * variances).sum() / 2 - entropy)
