"""What each check says when it fires, and what it advises."""

from dataclasses import dataclass, field

from tsnekit.pipeline.settings import FitSettings
from tsnekit.runtime.wording import option


@dataclass(frozen=True)
class Wording:
    message: str
    caution: str  # how to read the map as it is
    suspects: tuple[str, ...] = ()  # settings that cause this, where they are not at their defaults
    remedies: dict[str, float] = field(default_factory=dict)  # settings that help, at this value or more
    gain: str = ""


_STEPS = ("max_iter", "learning_rate", "optimizer", "early_exaggeration")
_AIMS = ("exaggeration", "separation", "global_weight", "kernel")

# `python benchmarks/audit.py advice` shows what each remedy does on real data.
WORDING = {
    "diverged": Wording(
        "The run blew up, so this map says nothing about the data.",
        "Do not use this map.",
        ("learning_rate", "early_exaggeration", "kernel"),
    ),
    "collapsed": Wording(
        "The map has collapsed, so it shows almost nothing of how the rows differ.",
        "Do not conclude that the rows are alike.",
        (*_STEPS, *_AIMS),
    ),
    "neighbors-lost": Wording(
        "Points that are close in this map are hardly closer in the data than any others.",
        "Do not read closeness in it as likeness.",
        (*_STEPS, *_AIMS),
    ),
    "not-converged": Wording(
        "The map has not settled, so its shapes may be left over from the start or from steps that overshot.",
        "Do not read its shapes.",
        _STEPS,
    ),
    "false-clusters": Wording(
        "The map shows islands that the data does not have: their gaps run between true neighbours.",
        "Do not read the islands as groups.",
        remedies={"perplexity": 30},
        gain="closes such gaps",
    ),
    "torn-continuum": Wording(
        "The map tears continuous data apart: the data goes on across some of its gaps.",
        "Do not read those islands as separate kinds.",
    ),
    "outliers-hidden": Wording(
        "Some rows lie far from the rest in the data, and the map draws them close by.",
        "Look at those rows.",
    ),
    "sizes-distorted": Wording(
        "The size of a group in the map does not show how varied it is.",
        "Do not compare the groups' sizes.",
        remedies={"density_weight": 1},
        gain="lets size follow spread more closely",
    ),
    "distances-distorted": Wording(
        "The distances between groups in the map do not show how different they are.",
        "Do not compare the gaps.",
        remedies={"global_weight": 0.5},
        gain="keeps more of the large-scale layout",
    ),
    "linear-suffices": Wording(
        "The data is flat enough for a linear projection, which keeps neighbours about as well as this map.",
        "Use PCA: its axes, sizes and distances can be read.",
    ),
    "unstable": Wording(
        "Refits give other maps, so part of this arrangement is chance.",
        "Believe only what all the refits share.",
    ),
}


@dataclass(frozen=True)
class Finding:
    code: str
    measurement: str
    value: float  # the figure that the measurement leads with
    fired: bool
    advice: str = ""

    @classmethod
    def of(cls, code: str, measurement: str, value: float, fired: bool) -> "Finding":
        return cls(code, measurement, float(value), bool(fired))

    @property
    def message(self) -> str:
        return WORDING[self.code].message


class NotApplicable(Exception):
    """A check has nothing to measure. The text says why."""


def advice_on(code: str, settings: FitSettings | None, distinct_rows: int) -> str:
    """Names only settings that the run did not have, and could have. A bare map's are not known."""
    wording, usual = WORDING[code], FitSettings()
    if settings is None:
        return wording.caution
    sentences = [wording.caution]
    if odd := [option(name) for name in wording.suspects if getattr(settings, name) != getattr(usual, name)]:
        names = (
            f"{', '.join(odd[:-1])} and {odd[-1]} at their defaults"
            if odd[1:]
            else f"{odd[0]} at its default"
        )
        sentences.append(f"Fit again with {names}.")
    for name, value in wording.remedies.items():
        is_perplexity = name == "perplexity"
        now = settings.scales.max() if is_perplexity else getattr(settings, name)
        if now < value and not (is_perplexity and 3 * value >= distinct_rows):
            sentences.append(f"A fit with {option(name, value)} {wording.gain}.")
    return " ".join(sentences)
