"""What each check says when it fires."""

from ast import literal_eval
from dataclasses import dataclass

from tsnekit.runtime.wording import option

# code -> (message, advice). The advice names parameters in braces, for each interface to spell.
WORDING = {
    "diverged": (
        "The run blew up, so this map says nothing about the data.",
        "Lower {learning_rate} or {early_exaggeration}, or leave both at their defaults.",
    ),
    "not-converged": (
        "The map has not settled, so its shapes may be left over from the start or from steps that overshot.",
        "Leave {max_iter}, {learning_rate} and {optimizer} at their defaults, or take more, smaller steps.",
    ),
    "false-clusters": (
        "The map shows islands that the data does not have: their gaps run between true neighbours.",
        "Raise the perplexity, and believe only the groups that stay.",
    ),
    "outliers-hidden": (
        "Some rows lie far from the rest in the data, and the map draws them close by.",
        "Use {global_weight:0.5} to hold the map to the data's large-scale layout, and look at those rows.",
    ),
    "sizes-distorted": (
        "The size of a group in the map does not show how varied it is.",
        "Do not compare the groups' sizes, or use {density_weight:1} to make size follow spread.",
    ),
    "distances-distorted": (
        "The distances between groups in the map do not show how different they are.",
        "Do not compare the gaps, or use {global_weight:0.5} to keep more of the large-scale layout.",
    ),
    "linear-suffices": (
        "The data is flat enough for a linear projection, which keeps neighbours about as well as this map.",
        "Use PCA: its axes, sizes and distances can be read.",
    ),
    "unstable": (
        "Refits give other maps, so part of this arrangement is chance.",
        "Believe only what all the refits share.",
    ),
}


@dataclass(frozen=True)
class _Option:
    name: str

    def __format__(self, value: str) -> str:
        return option(self.name, literal_eval(value) if value else None)


class _Options(dict[str, _Option]):
    def __missing__(self, name: str) -> _Option:
        return _Option(name)


@dataclass(frozen=True)
class Finding:
    code: str
    measurement: str
    value: float  # the figure that the measurement leads with
    fired: bool
    advice: str

    @classmethod
    def of(cls, code: str, measurement: str, value: float, fired: bool) -> "Finding":
        return cls(code, measurement, float(value), bool(fired), WORDING[code][1].format_map(_Options()))

    @property
    def message(self) -> str:
        return WORDING[self.code][0]


class NotApplicable(Exception):
    """A check has nothing to measure. The text says why."""
