"""What each step of a run is set to."""

from dataclasses import dataclass, replace

import numpy as np

_EXAGGERATED, _EASING, _FADING = 50, 30, 35
_TETHER, _FIRM_TETHER = 0.0025, 0.1
_GROWTH, _CLASSIC_GROWTH = 0.015, 0.0007

# Up to here the classic optimiser takes scikit-learn's very steps. Beyond, those end far from the minimum.
FAITHFUL_ROWS = 10_000


@dataclass(frozen=True)
class Step:
    exaggeration: float
    momentum: float
    tether: float = 0.0  # strength of the fading pull toward the start
    early: bool = False  # while the exaggeration lasts, a run does not stop of itself
    growth: float = 0.0  # the most by which the whole map may be scaled, to relieve its pressure
    least_radius: float = 0.0  # a map that has shrunk below this is scaled back up
    restart: bool = False  # the optimiser first forgets its velocity and gains


def adaptive_schedule(rows: int, max_iter: int, early_exaggeration: float, exaggeration: float) -> list[Step]:
    """Hold the exaggeration, ease it off, then let the map expand at high momentum as the tether fades.

    Small maps get more steps at the end: theirs are cheap, and reach the minimum itself.
    """
    free = round(np.interp(np.log10(rows), np.log10([500, 2000, 10_000, 50_000]), [215, 105, 65, 45]))
    ends = np.cumsum([_EXAGGERATED, _EASING, _FADING, free])
    exaggerated, easing, fading, free = np.diff(ends * min(max_iter, ends[-1]) // ends[-1], prepend=0)
    # In a larger map, chance would otherwise decide on which side groups pass each other as they form.
    firmness = (_FIRM_TETHER / _TETHER) ** np.interp(rows, [2500, 6000], [0, 1])
    tethers = _TETHER * firmness ** np.linspace(1, 0, easing, endpoint=False) ** 1.5
    eased = zip(np.geomspace(early_exaggeration, exaggeration, easing), tethers, strict=True)
    return [
        *[Step(early_exaggeration, 0.8, _TETHER * firmness, early=True)] * exaggerated,
        *(Step(e, 0.9, tether, early=True) for e, tether in eased),
        *(Step(exaggeration, 0.99, _TETHER * fade, growth=_GROWTH) for fade in np.geomspace(1, 0.03, fading)),
        *[Step(exaggeration, 0.99, growth=_GROWTH)] * free,
    ]


def for_gaussian_kernels(step: Step) -> Step:
    """Exaggeration shrinks their maps to a dot that never unfolds, and they have no need to grow."""
    return replace(step, growth=0.0, least_radius=1e-4 * step.early)


def classic_schedule(rows: int, max_iter: int, early_exaggeration: float, exaggeration: float) -> list[Step]:
    """scikit-learn's, which starts the descent afresh after the exaggeration."""
    early = 250 if max_iter >= 250 else max_iter // 4
    step = Step(exaggeration, 0.8, growth=_CLASSIC_GROWTH * (rows > FAITHFUL_ROWS))
    late = [replace(step, restart=True)] + [step] * (max_iter - early - 1)
    return ([Step(early_exaggeration, 0.5, early=True)] * early + late)[:max_iter]
