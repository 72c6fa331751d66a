"""What each step of a run is set to."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tsnekit.layout.anchors import FIRMEST_GRIP

# With fewer steps, MNIST's digits stay in pieces (the first two) or its large-scale order is lost (the
# third).
_EXAGGERATED, _EASING, _FADING = 50, 30, 35
# The weak tether keeps the start's order at no cost in KL. The firm one makes seeds agree.
_TETHER, _FIRM_TETHER = 0.0025, 0.1
_LATE_TETHER = (
    0.06  # over the root of the rows: wins back the order that a sketch loses, at no cost in recall
)
# Faster growth leaves points behind their neighbours. Anchors bring them along, so those maps may grow
# faster.
_GROWTH, _CLASSIC_GROWTH, _ANCHORED_GROWTH, _CONTINUUM_GROWTH = 0.015, 0.0007, 0.02, 0.03
_SKETCH_GROWTH = 0.05  # a sketch has no fine detail to lose

# Up to here the classic optimiser takes scikit-learn's very steps. Beyond, those end far from the minimum.
FAITHFUL_ROWS = 10_000

# While the map is stretched, each group shrinks back under this exaggeration, and the gaps stay. At 2,
# MNIST's digits still touch; above 4, the anchors hold too little of what is inside a group.
_PARTING_EXAGGERATION = 3.0
# The stretch of one step, and the steps for each unit of separation, up to a most. A faster or longer stretch
# tears MNIST's digits.
_STRETCH, _STRETCHING, _MOST_STRETCHING = 0.055, 60, 40
_JOINING = 30  # steps in which the rows that were bundled with another group find their own

# A Student spring weakens as it stretches, so a trunk snaps under the push of its branches. While a continuum
# unfolds, springs weaken only at this many times the usual squared length.
_UNFOLDING_REACH = 4.0
# On a curve, pull and push across a gap both fall as one over its width, so gaps open by chance. With the
# pull this much weaker, and the anchors holding the size, points fill them. More would cost KL.
_CONTINUUM_SLACK = 0.2 / FIRMEST_GRIP


@dataclass(frozen=True)
class Step:
    exaggeration: float
    momentum: float
    tether: float = 0.0  # strength of the fading pull toward the start
    early: bool = False  # while the exaggeration lasts, a run does not stop of itself
    growth: float = 0.0  # the most by which the whole map may be scaled, to relieve its pressure
    least_radius: float = 0.0  # a map that has shrunk below this is scaled back up
    restart: bool = False  # the optimiser first forgets its velocity and gains
    stretch: float = 0.0  # the whole map is scaled by this much, whatever its pressure
    anchored: bool = False  # the first such step sets the anchors
    slack: float = 0.0  # times a point's grip, the share by which its pull is weakened
    reach: float = 1.0  # the pull's degrees of freedom, over the kernel's


def adaptive_schedule(
    rows: int, max_iter: int, early_exaggeration: float, exaggeration: float, separation: float
) -> list[Step]:
    """Hold the exaggeration, ease it off, then let the map expand at high momentum as the tether fades.

    With `separation`, the easing pauses while the map is stretched, and what follows is anchored.
    """
    phases = [_EXAGGERATED, _EASING, _stretching(separation), _FADING, _free_steps(rows)]
    exaggerated, easing, stretching, fading, free = _within(max_iter, phases)
    # In a larger map, chance would otherwise decide on which side groups pass each other as they form.
    firmness = (_FIRM_TETHER / _TETHER) ** np.interp(rows, [2500, 6000], [0, 1])
    tethers = _TETHER * firmness ** np.linspace(1, 0, easing, endpoint=False) ** 1.5
    eased = zip(np.geomspace(early_exaggeration, exaggeration, easing), tethers, strict=True)
    steps = [
        *[Step(early_exaggeration, 0.8, _TETHER * firmness, early=True)] * exaggerated,
        *(Step(e, 0.9, tether, early=True) for e, tether in eased),
        *(Step(exaggeration, 0.99, _TETHER * fade, growth=_GROWTH) for fade in np.geomspace(1, 0.03, fading)),
        *[Step(exaggeration, 0.99, growth=_GROWTH)] * free,
    ]
    if not separation:
        return steps
    parting = max(_PARTING_EXAGGERATION, exaggeration)
    pause = exaggerated + sum(step.exaggeration > parting for step in steps[exaggerated:])
    stretched = [Step(parting, 0.9, early=True, stretch=_STRETCH)] * stretching
    return steps[:pause] + stretched + [replace(step, anchored=True) for step in steps[pause:]]


def groups_sketch(early_exaggeration: float) -> tuple[list[Step], list[Step]]:
    """On the coarse graph: the steps in which groups form, and those in which they move apart.

    Bundling adds chance, so the tether starts firmer still. With these strengths MNIST's digits lie in the
    same order for most seeds, and still have time to part.
    """
    last = min(early_exaggeration, 3.5)
    exaggerations = np.r_[[early_exaggeration] * 35, np.geomspace(early_exaggeration, last, 50)]
    tethers = np.r_[np.geomspace(1, 0.3, 35), np.geomspace(0.3, 0.025, 50)]
    momenta = [0.8] * 35 + [0.9] * 50
    return (
        [Step(*step, early=True) for step in zip(exaggerations, momenta, tethers, strict=True)],
        [Step(last, 0.95, tether, early=True, growth=_GROWTH) for tether in np.geomspace(0.025, 0.002, 25)],
    )


def groups_schedule(rows: int, max_iter: int, exaggeration: float, separation: float) -> list[Step]:
    """After `groups_sketch`: stretch the map while each point finds its group, then expand it, anchored."""
    stretching, free = _within(max_iter, [max(_JOINING, _stretching(separation)), _free_steps(rows) + 25])
    parting, stretch = max(_PARTING_EXAGGERATION, exaggeration), _stretch_over(stretching, separation)
    # Groups without inner structure shrink to almost nothing, and would spend the run growing back.
    least_radius = min(0.1 * rows**0.5, 40) / max(exaggeration, 1) ** 2
    late = Step(exaggeration, 0.99, growth=_ANCHORED_GROWTH, anchored=True)
    tethers = np.linspace(_LATE_TETHER / rows**0.5, 0, free)
    return [
        *(Step(e, 0.9, early=True, stretch=stretch) for e in np.geomspace(parting + 1, parting, stretching)),
        *(replace(late, tether=t, least_radius=least_radius * (i < 5)) for i, t in enumerate(tethers)),
    ]


def continuum_sketch(early_exaggeration: float, is_coarsest: bool) -> list[Step]:
    """For one coarse graph. The coarsest unfolds; each finer one is smoothed, and grows to its own size."""
    step = Step(early_exaggeration, 0.9, early=True, reach=_UNFOLDING_REACH)
    if is_coarsest:  # the tether keeps parts that nothing joins in the start's order
        first, growth = [replace(step, tether=4 * _TETHER)] * 60, 0.0
    else:
        first, growth = [replace(step, exaggeration=4, momentum=0.5)] * 10, _SKETCH_GROWTH
    eased = np.geomspace(first[0].exaggeration, 2, 50)
    return first + [replace(step, exaggeration=e, momentum=0.95, growth=growth) for e in eased]


def continuum_schedule(rows: int, max_iter: int, exaggeration: float) -> list[Step]:
    """After `continuum_sketch`: smooth the map, ease the exaggeration off, and expand under firm anchors."""
    easing = round(np.interp(rows, [10_000, 30_000], [_EXAGGERATED + _EASING - 8, 25]))
    smoothing, easing, free = _within(max_iter, [8, easing, min(_free_steps(rows) + 10, 90)])
    step = Step(max(5, exaggeration), 0.5, early=True, reach=_UNFOLDING_REACH)
    eased = np.geomspace(step.exaggeration, 1.3 * exaggeration, easing)
    return [
        *[step] * smoothing,
        *(replace(step, exaggeration=e, momentum=0.9, growth=_SKETCH_GROWTH) for e in eased),
        *[Step(exaggeration, 0.99, growth=_CONTINUUM_GROWTH, anchored=True, slack=_CONTINUUM_SLACK)] * free,
    ]


def for_gaussian_kernels(step: Step) -> Step:
    """Exaggeration shrinks their maps to a dot that never unfolds, and they have no need to grow."""
    return replace(step, growth=0.0, least_radius=1e-4 * step.early)


def classic_schedule(
    rows: int, max_iter: int, early_exaggeration: float, exaggeration: float, separation: float
) -> list[Step]:
    """scikit-learn's, which starts the descent afresh after the exaggeration.

    With `separation`, the first fifth of the later steps stretches the map, and the rest are anchored.
    """
    early = 250 if max_iter >= 250 else max_iter // 4
    stretching = (max_iter - early) // 5 if separation else 0
    parting, stretch = max(_PARTING_EXAGGERATION, exaggeration), _stretch_over(stretching, separation)
    step = Step(exaggeration, 0.8, growth=_CLASSIC_GROWTH * (rows > FAITHFUL_ROWS), anchored=separation > 0)
    return [
        *[Step(early_exaggeration, 0.5, early=True)] * early,
        *[Step(parting, 0.8, early=True, stretch=stretch)] * stretching,
        replace(step, restart=True),
        *[step] * (max_iter - early - stretching - 1),
    ][:max_iter]


def _stretching(separation: float) -> int:
    return min(math.ceil(_STRETCHING * separation), _MOST_STRETCHING)


def _stretch_over(steps: int, separation: float) -> float:
    return _STRETCH * min(_stretching(separation) / max(steps, 1), 1)


def _free_steps(rows: int) -> int:
    """Small maps get more steps at the end: theirs are cheap, and reach the minimum itself."""
    return round(np.interp(np.log10(rows), np.log10([500, 2000, 10_000, 50_000]), [215, 105, 65, 45]))


def _within(max_iter: int, phases: list[int]) -> list[int]:
    """The phases' steps, shrunk alike if they are too many."""
    ends = np.cumsum(phases)
    return np.diff(ends * min(max_iter, ends[-1]) // ends[-1], prepend=0).tolist()
