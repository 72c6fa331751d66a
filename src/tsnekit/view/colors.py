"""Which colour each value of a column gets, in figures and on the page alike."""

import re
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd

from tsnekit.view.coded import CodedColumn, numbers_in, rounded, texts

# Six of Okabe and Ito's colours. Each later one was chosen to lie far from those before it, and from grey,
# under normal vision and simulated protanopia and deuteranopia.
PALETTE = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#661166",
    "#553311", "#8888ff", "#bbdd77", "#cc2244", "#1144aa", "#bb9955", "#22dde6",
    "#66eeaa", "#882244", "#227777", "#555500", "#99bb88", "#665588",
)  # fmt: skip
# matplotlib has this scale and tick marks too, but importing it would cost every page a tenth of a second.
_VIRIDIS = (
    "#440154", "#481a6c", "#472f7d", "#414487", "#39568c", "#31688e", "#2a788e", "#23888e",
    "#1f988b", "#22a884", "#35b779", "#54c568", "#7ad151", "#a5db36", "#d2e21b", "#fde725",
)  # fmt: skip
MISSING = "#b8b8b8"
OTHER = "#7d8ca3"
MUTED = "#e1e4e8"
BLENDED, _BLENDED_COLOR = "no distinct group", "#c2cad6"  # as the last category, it is grey and has no label
SCALE_STEPS = 64
MOST_GROUPS = 100
MOST_NUMBERED_GROUPS = 64
FEW_NUMBERS = 20


@dataclass(frozen=True)
class Coloring:
    """A shade for each value of a column. Shades index `colors` and `names`; the last means missing."""

    shades: np.ndarray  # one for each level, then one for the code -1
    colors: list[str]
    names: list[str]
    n_groups: int = 0  # the first shades, each of which stands for one value; 0 on a scale
    ticks: dict[float, str] = field(default_factory=dict)  # on a scale: place from 0 to 1 -> label


def coloring_of(column: CodedColumn) -> Coloring:
    """Colour many numbers or dates on a scale, and anything else as groups."""
    numbers = numbers_in(column.levels) if column.numbers is None else column.numbers
    if numbers is not None and _is_measurement(column, numbers):
        return scale(column, numbers)
    return _groups(column, numbers)


def _is_measurement(column: CodedColumn, numbers: np.ndarray) -> bool:
    known = numbers[np.isfinite(numbers)]
    if len(known) > MOST_GROUPS:
        return True
    if column.declared or len(known) < 2:
        return False
    if known.dtype.kind == "M":
        return len(known) > FEW_NUMBERS
    if column.levels.dtype.kind == "f" and (known % 1).any():
        return True
    numbered = known.min() in (-1, 0, 1) and (np.diff(np.sort(known)) == 1).all()
    like_clusters = numbered and len(known) <= min(MOST_NUMBERED_GROUPS, len(column.codes) / 5)
    return len(known) > FEW_NUMBERS and not like_clusters


def _groups(column: CodedColumn, numbers: np.ndarray | None) -> Coloring:
    has_blended = bool(column.declared) and texts(column.levels[-1:]) == [BLENDED]
    n_levels = len(column.levels) - has_blended
    if n_levels > MOST_GROUPS:
        counts = column.counts()[:n_levels]
        shown = np.argsort(-counts, kind="stable")[: min(len(PALETTE), np.count_nonzero(counts > 1))]
    elif column.declared:
        shown = np.arange(n_levels)
    elif numbers is not None:
        shown = np.argsort(numbers, kind="stable")
    else:
        keys = [_natural_order(text) for text in texts(column.levels)]
        shown = np.array(sorted(range(n_levels), key=keys.__getitem__), dtype=int)
    shades = np.full(len(column.levels) + 1, len(shown), dtype=np.uint8)
    shades[shown] = np.arange(len(shown))
    names = texts(column.levels[shown])
    colors = [PALETTE[place % len(PALETTE)] for place in range(len(shown))]
    if n_levels > len(shown):
        names.append(f"{n_levels - len(shown):,} {'other' if names else 'different'} values")
        colors.append(OTHER)
    if has_blended:
        shades[-2] = len(names)
        names.append(BLENDED)
        colors.append(_BLENDED_COLOR)
    shades[-1] = len(names)
    return Coloring(shades, [*colors, MISSING], [*names, "missing"], n_groups=len(shown))


def _natural_order(text: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", text.casefold())]


def scale(column: CodedColumn, numbers: np.ndarray, limits: tuple[float, float] | None = None) -> Coloring:
    """Colour by `numbers`, one for each level, from dark blue to yellow."""
    known, dates = np.isfinite(numbers), numbers.dtype.kind == "M"
    values = (numbers.astype("datetime64[ms]") if dates else numbers)[known].astype(np.float64)
    low, high = limits or _limits(values, column.counts()[known])
    shades = np.full(len(numbers) + 1, SCALE_STEPS, dtype=np.uint8)
    shades[:-1][known] = np.rint(np.clip((values - low) / (high - low), 0, 1) * (SCALE_STEPS - 1))

    def written(marks: np.ndarray) -> list[str]:
        if not dates:
            return texts(pd.Index(rounded(marks, high - low)))
        unit = "D" if high - low > 5 * 86_400_000 else "s"
        return texts(pd.Index(marks.astype("datetime64[ms]").astype(f"datetime64[{unit}]")))

    names = written(np.linspace(low, high, SCALE_STEPS))
    marks = np.linspace(low, high, 4) if dates else _round_marks(low, high)
    ticks = dict(zip(((marks - low) / (high - low)).tolist(), written(marks), strict=True))
    for end, sign, clipped in ((0, "≤", (values < low).any()), (-1, "≥", (values > high).any())):
        if clipped:
            names[end] = f"{sign} {names[end]}"
            ticks = {place: text for place, text in ticks.items() if abs(place + end) > 0.08}
            ticks[float(-end)] = names[end]
    return Coloring(shades, [*_viridis(), MISSING], [*names, "missing"], ticks=dict(sorted(ticks.items())))


def _limits(values: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The range of the values, without far tails: those would leave the bulk in one colour."""
    if not len(values):
        return 0, 1
    least, most = values.min(), values.max()
    low, high = np.quantile(values, [0.01, 0.99], weights=counts, method="inverted_cdf")
    if low == high:
        return least, most if most > least else least + (abs(least) or 1)
    reach = (high - low) / 2
    return least if low - least < reach else low, most if most - high < reach else high


def _round_marks(low: float, high: float) -> np.ndarray:
    steps = 10 ** np.floor(np.log10(high - low) - 1) * np.array([2, 5, 10, 20])
    step = steps[(high - low) / steps <= 6][0]
    return np.arange(np.ceil(low / step), np.floor(high / step + 1e-9) + 1) * step


@cache
def _viridis() -> list[str]:
    stops = np.array([list(bytes.fromhex(color[1:])) for color in _VIRIDIS])
    places = np.linspace(0, len(stops) - 1, SCALE_STEPS)
    channels = [np.interp(places, range(len(stops)), channel) for channel in stops.T]
    return [f"#{color.tobytes().hex()}" for color in np.rint(np.column_stack(channels)).astype(np.uint8)]
