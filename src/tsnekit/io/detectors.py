"""The names that cytometers and their software give to detectors, such as "Comp-FITC-A" or "FL1 INT LOG"."""

import re
from typing import Literal, NamedTuple

Pulse = Literal["", "area", "height", "width", "peak time"]

# FlowJo's prefixes, flowCore's brackets, the Influx's star, and the suffixes of Sony and Summit.
_COMPENSATED = re.compile(r"^(?:fj)?comp[-_. ]|^<(?=.*>$)|(?<=.)>$|^\*|[-_ ]comp(?:ensated)?$", re.I)
_AMPLIFIER = re.compile(r"(?:[-_ ]|(?<=[-_][AH]))(?:lin|log)(?=$|[-_ ])", re.I)
# After a space only whole words count, or Granzyme A and Granzyme H would be one detector.
_PULSE = re.compile(r"(?:[-_.]([AHWT])|[-_. ](area|height|width|int|peak|tof))$", re.I)
_PULSES: dict[str, Pulse] = {
    **dict.fromkeys(("a", "area", "int"), "area"),
    **dict.fromkeys(("h", "height", "peak"), "height"),
    **dict.fromkeys(("w", "width", "tof"), "width"),
    "t": "peak time",
}


class Detector(NamedTuple):
    base: str
    """What all the channels of one detector share: lower-case words with single spaces."""
    pulse: Pulse
    compensated: bool


def parse_detector(name: str) -> Detector:
    plain = _COMPENSATED.sub("", name.strip())
    compensated = plain != name.strip()
    plain = _AMPLIFIER.sub("", plain)
    suffix = _PULSE.search(plain)
    base = plain[: suffix.start()] if suffix else plain
    pulse = _PULSES[(suffix[1] or suffix[2]).lower()] if suffix else ""
    return Detector(" ".join(re.findall(r"[^\W_]+", base.casefold())), pulse, compensated)
