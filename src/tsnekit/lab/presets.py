"""Views that each teach one thing."""

from dataclasses import dataclass

from tsnekit.lab.controls import DATA, DEFAULTS, SETTINGS, View


@dataclass(frozen=True)
class Preset:
    changes: View
    notice: str

    @property
    def values(self) -> View:
        return {name: DEFAULTS[name] for name in DATA | SETTINGS} | self.changes


PRESETS = {
    "Default": Preset(
        {},
        "The routes lie on a curved sheet in twelve dimensions, and the map unrolls it: the colour, a hidden "
        "factor that t-SNE never saw, runs smoothly across.",
    ),
    "Special trips": Preset(
        {"special": 0.05},
        "One route in twenty is extreme, and most of those lie far from the rest. The map parks them at its "
        "rim. Raise the global weight to see how far out they belong.",
    ),
    "Perplexity 3": Preset(
        {"perplexity": 3},
        "Each route attends to only three others, so one unbroken sheet crumbles into islands. The data has "
        "no such groups.",
    ),
    "50 steps": Preset(
        {"max_iter": 50, "optimizer": "classic"},
        "The classic optimiser is stopped while the KL curve is still falling. The sheet is still "
        "folded and torn: this is the shape of an unfinished run.",
    ),
    "Learning rate 2000": Preset(
        {"learning_rate": 2000, "n": 200},
        "For 200 routes these steps are far too long. Press play: the points overshoot, and never find "
        "their neighbours again.",
    ),
    "Gaussian kernel": Preset(
        {"kernel": "gaussian", "n_factors": 3},
        "Three factors do not fit in a plane. Without the Student kernel's heavy tail, the routes crowd "
        "together and mix. Switch the kernel back, and compare the neighbours kept.",
    ),
    "Noise that looks like clusters": Preset(
        {"data": "gaussian_noise", "perplexity": 2},
        "This is one cloud of random numbers. Every clump is the work of the low perplexity: raise it, and "
        "they melt.",
    ),
}


def preset_of(view: View) -> str | None:
    return next((name for name, preset in PRESETS.items() if preset.values.items() <= view.items()), None)
