"""The cofactor of arcsinh(x / cofactor), below which a marker's scale is linear and above which it is log."""

import math
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np

from tsnekit.io.table import Channel, listed
from tsnekit.runtime.wording import option

Cofactors = float | str | Sequence[str | float] | Mapping[str, float]

# The customary values for ion counts, and for BD's 18-bit scale (Bendall et al. 2011).
MASS_COFACTOR = 5.0
_FLOW_COFACTOR, _FLOW_RANGE = 150.0, 2**18
# A wider range, as the Accuri's, is head room and says nothing of the noise. The faintest marker then does.
_WIDEST_RANGE = 2**22
# With this many standard deviations in the linear part, unstained cells stay one peak. It gives about the
# customary values on both BD's and Cytek's instruments.
_SPREADS = 2.5
_MEDIAN_OF_HALF_NORMAL = 0.6745
# Fewer negative events than these are outliers, and not the lower half of the unstained cells.
_FEWEST_NEGATIVES, _LEAST_NEGATIVE_SHARE = 20, 0.02
_FEWEST_STEPS = 5.0  # Below this many steps of a converter, the log scale would pull single steps apart.
_TOP_OF_TRANSFORMED = 15  # arcsinh of 2 ** 22 with the smallest usual cofactor


def are_faint(values: np.ndarray) -> np.ndarray:
    """Which columns stay within the range of a log-like scale."""
    return np.fmax.reduce(abs(values), axis=0) < _TOP_OF_TRANSFORMED


def look_transformed(values: np.ndarray) -> bool:
    """Whether markers are already on a log-like scale. A few faint channels among raw ones are not."""
    faint = are_faint(values)
    return bool(faint.mean() >= 0.8 and (values[:, faint] % 1 > 0).any())


def flow_cofactors(values: np.ndarray, channels: list[Channel], top: float) -> list[float]:
    """For compensated `values` from an instrument whose scale ends at `top`."""
    fitted = [_by_negatives(column) for column in values.T]
    if 0.9 * _FLOW_RANGE < top <= _FLOW_RANGE:
        usual = _FLOW_COFACTOR
    elif any(fitted):
        usual = _rounded(float(np.median([value for value in fitted if value])))
    elif top > _WIDEST_RANGE:
        faintest = float(np.nanmedian(values, axis=0).min())
        usual = _rounded(max(_FLOW_COFACTOR, min(_SPREADS * faintest, _FLOW_COFACTOR * top / _FLOW_RANGE)))
    else:
        usual = _rounded(_FLOW_COFACTOR * top / _FLOW_RANGE)
        usual = usual if (values % 1 > 0).any() else max(usual, _FEWEST_STEPS)
    # Markers share one cofactor, except those whose unstained cells spread far beyond it.
    shared = [channel.log_floor or usual for channel in channels]
    return [_rounded(own) if own > 2 * value else value for own, value in zip(fitted, shared, strict=True)]


def given_cofactors(given: Cofactors, spellings: Mapping[str, Sequence[str]]) -> dict[str, float]:
    """The user's cofactor for each marker that has one. `spellings` has the names that each answers to."""
    if isinstance(given, Mapping):
        pairs = [(name, str(value)) for name, value in given.items()]
    else:
        texts = map(str, [given] if isinstance(given, str | float | int) else given)
        pairs = [part.rpartition("=")[::2] for text in texts for part in text.split(",") if part.strip()]
    if sum(not name for name, _ in pairs) > 1:
        raise ValueError(f"{option('cofactor')} takes one number for all markers, or pairs such as CD3=500.")
    chosen: dict[str, float] = {}
    for name, text in sorted(pairs, key=lambda pair: bool(pair[0])):
        pattern = (name.strip() or "*").casefold().replace("[", "[[]")
        found = [
            m for m, names in spellings.items() if any(fnmatchcase(n.casefold(), pattern) for n in names)
        ]
        if not found:
            raise ValueError(
                f"{option('cofactor')}: no marker is named {name.strip()!r}. "
                f"There are: {listed(spellings, 25)}"
            )
        chosen |= dict.fromkeys(found, _positive(text))
    return chosen


def _positive(text: str) -> float:
    try:
        if 0 < (value := float(text)) < math.inf:
            return value
    except ValueError:
        pass
    raise ValueError(
        f"{option('cofactor')} must be a positive number, or pairs such as CD3=500, not {text!r}."
    )


def _by_negatives(values: np.ndarray) -> float:
    """Values below zero are pure noise, so they show how wide the unstained cells spread. 0 if too few."""
    negatives = values[values < 0]
    if len(negatives) < max(_FEWEST_NEGATIVES, _LEAST_NEGATIVE_SHARE * len(values)):
        return 0.0
    return _SPREADS * -float(np.median(negatives)) / _MEDIAN_OF_HALF_NORMAL


def _rounded(value: float) -> float:
    """To two digits, so that what is printed can be typed again."""
    return float(f"{value:.2g}")
