"""What each step of a run is set to."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Step:
    exaggeration: float
    momentum: float
    tether: float = 0.0  # strength of the fading pull toward the start
    early: bool = False  # a run never stops of itself in these steps
    growth: float = 0.0
    restart: bool = False  # the optimiser forgets its velocity and gains first


T = dict(
    early=60,
    easing=30,
    late=100,
    me=0.8,
    ma=0.9,
    ml=0.93,
    m0=0.99,
    tether=2.5e-3,
    fade=35,
    cool=0,
    mc=0.8,
    rate=2.0,
    floor=0.05,
    clip=5.0,
    std=0.5,
    keep=0.9,
    grow=0.15,
    gfrom=0,
    gto=0,
    gmax=0.015,
    wild=2,
)


def adaptive_schedule(max_iter: int, early_exaggeration: float, exaggeration: float) -> list[Step]:
    """Hold the exaggeration, ease it off, then let the map expand at high momentum."""
    lengths = np.array([T["early"], T["easing"], T["fade"], T["late"] - T["fade"]])
    ends = np.cumsum(lengths) * min(max_iter, lengths.sum()) // lengths.sum()
    early, easing, fading, free = np.diff(ends, prepend=0)
    tether = T["tether"]
    steps = [
        *[Step(early_exaggeration, T["me"], tether, early=True)] * early,
        *(
            Step(e, T["ma"], tether, early=True)
            for e in np.geomspace(early_exaggeration, exaggeration, easing)
        ),
        *(Step(exaggeration, T["ml"], tether * fade, early=True) for fade in np.geomspace(1, 0.03, fading)),
        *[Step(exaggeration, T["ml"])] * free,
    ]
    if T["cool"]:
        steps[-T["cool"] :] = [Step(exaggeration, T["mc"])] * T["cool"]
    from dataclasses import replace

    for i in range(early + easing + T["gfrom"], len(steps) - T["gto"]):
        steps[i] = replace(steps[i], growth=T["grow"])
    if T["m0"]:
        for i, m in zip(
            range(early + easing, len(steps)), 1 - np.geomspace(1 - T["m0"], 1 - T["ml"], fading + free)
        ):
            steps[i] = replace(steps[i], momentum=m)
    return steps


def classic_schedule(max_iter: int, early_exaggeration: float, exaggeration: float) -> list[Step]:
    """scikit-learn's, which starts the descent afresh after the exaggeration."""
    early = 250 if max_iter >= 250 else max_iter // 4
    late = [Step(exaggeration, 0.8, restart=True)] + [Step(exaggeration, 0.8)] * (max_iter - early - 1)
    return ([Step(early_exaggeration, 0.5, early=True)] * early + late)[:max_iter]
