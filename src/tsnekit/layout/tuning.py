"""The numbers that follow from the settings and the size of the map."""

import numpy as np

from tsnekit.layout.schedule import FAITHFUL_ROWS
from tsnekit.layout.settings import Settings

# Over the root of the rows: a spring that shapes a map about as much as its own forces do.
_EVEN_SPRING = 0.17

# From where `global_weight` bends a map, where it does so in full, and where its spring has all but gone. In
# a small map, only the spring can pull single outliers out of their group.
_BENT_ROWS = 6000, 20_000, 50_000


def step_size(settings: Settings, rows: int) -> float:
    """The adaptive step, over a point's stiffness. Lighter tails curve more than the stiffness tells.

    Beyond 2, points overshoot and neighbours are lost.
    """
    if settings.kernel != "student":  # the more so among few points, where each partner's own step counts
        return min(0.02 * rows, 2)
    return 2 / min(max(float(settings.similarity.power), 1), 4)


def kept_mass(settings: Settings, rows: int) -> float:
    """The share of P whose edges the attraction walks. Small inputs have no time to gain.

    The lightest tenth is spread over many edges, and the nearest neighbours are kept as well without it.
    """
    light_tails = (
        settings.kernel != "student" or settings.similarity.dof > 2
    )  # a dropped edge would cost much
    if settings.method == "exact" or light_tails or (settings.is_classic and rows <= FAITHFUL_ROWS):
        return 1.0
    return float(np.interp(np.log10(rows), np.log10([500, 2000, 8000]), [1, 0.94, 0.9]))


def held_strength(settings: Settings, rows: int, will_be_bent: bool) -> float:
    """A map's radius grows as the root of its rows, and with it the stretch of the same spring.

    In a large map the spring would cut groups in two, so it leaves most of the work to the bending.
    """
    weight = settings.global_weight
    share = weight ** np.interp(np.log(rows), np.log(_BENT_ROWS), [0, 2, 6]) if will_be_bent else 1
    return min(float(share) * _EVEN_SPRING / rows**0.5 * weight / max(1 - weight, 1e-9), 1.0)


def bending(settings: Settings, rows: int) -> float:
    """1 for a large map at a weight of 0.5. Toward a weight of 1, the spring takes over again."""
    share = np.interp(np.log(rows), np.log(_BENT_ROWS[:2]), [0, 1])
    return float(share) * 16 / 3 * settings.global_weight**2 * (1 - settings.global_weight**2)
