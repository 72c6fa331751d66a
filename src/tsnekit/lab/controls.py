"""Everything that a user can set, and how a view of the lab is written in its URL."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

View = dict[str, Any]  # a value for each name in CONTROLS


@dataclass(frozen=True)
class Choice:
    label: str
    options: Mapping[str, str]  # value -> its label; the first is the default
    help: str | None = None

    @property
    def default(self) -> str:
        return next(iter(self.options))

    def written(self, value: str) -> str:
        return self.options[value]

    def parse(self, text: str) -> str:
        if text.lower() not in self.options:
            raise ValueError(f"one of {', '.join(self.options)}")
        return text.lower()


@dataclass(frozen=True)
class Number:
    """A slider rests on its stops, and a URL may give any value between them. Two stops make an input box."""

    label: str
    default: float | str
    stops: tuple[float, ...]
    help: str | None = None
    whole: bool = False
    percent: bool = False

    def written(self, value: float | str) -> str:
        if isinstance(value, str):
            return value
        return f"{100 * value:.12g}%" if self.percent else f"{value:,}"

    def parse(self, text: str) -> float | str:
        if text == self.default:
            return text
        low, high = self.stops[0], self.stops[-1]
        try:
            value = float(text)
        except ValueError:
            value = float("nan")
        if not low <= value <= high or (self.whole and value % 1):
            raise ValueError(f"a {'whole ' * self.whole}number from {low:,} to {high:,}")
        return value if value % 1 else int(value)


@dataclass(frozen=True)
class Text:
    label: str
    help: str | None = None
    default: str = ""

    def parse(self, text: str) -> str:
        return text


Control = Choice | Number | Text

MOST_ROWS = 200_000
MOST_UPLOAD_MB = 200
_SEEDS = (0, 2**32 - 1)
_WEIGHTS = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)

DATA: dict[str, Control] = {
    "data": Choice(
        "Data",
        {
            "routes": "Delivery routes",
            "unequal_spreads": "Groups of unequal spread",
            "unequal_distances": "Groups at unequal distances",
            "gaussian_noise": "Pure noise",
            "sheet": "A flat sheet",
            "digits": "Handwritten digits",
            "file": "Your file",
        },
    ),
    "n": Number(
        "Points", 600, (50, 100, 200, 300, 600, 1000, 2000, 5000, 10_000, 20_000, 50_000), whole=True
    ),
    "n_factors": Number(
        "Hidden factors", 2, (1, 2, 3, 4), "The causes behind a route's twelve figures.", whole=True
    ),
    "curvature": Number(
        "Curvature", 1, (0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3), "At 0, the figures are linear in the factors."
    ),
    "noise": Number("Noise", 0.25, (0, 0.1, 0.25, 0.4, 0.6, 0.8, 1, 1.5, 2)),
    "special": Number(
        "Special trips",
        0,
        (0, 0.01, 0.02, 0.05, 0.1, 0.2),
        "The share of routes with ten times the time pressure.",
        percent=True,
    ),
    "seed": Number("Seed of the data", 0, _SEEDS, whole=True),
    "exclude": Text("Leave out", "Columns to keep out of the map: a,b,c. A star matches any text."),
    "na": Text("Code for missing", "A word or number, such as -999, that stands for a missing value."),
    "scale": Choice(
        "Scaling",
        {"auto": "Automatic", "none": "None", "zscore": "z-scores", "rank": "Ranks", "counts": "Raw counts"},
    ),
    "metric": Choice("Distance", {"auto": "Automatic", "euclidean": "Euclidean", "cosine": "Cosine"}),
}

# Named as the parameters of TSNE.
SETTINGS: dict[str, Control] = {
    "perplexity": Number(
        "Perplexity",
        30,
        (1, 2, 3, 5, 7, 10, 15, 20, 30, 40, 50, 75, 100, 150, 200, 300, 500),
        "Roughly how many neighbours each point attends to.",
    ),
    "max_iter": Number(
        "Steps, at most",
        1000,
        (1, 10, 25, 50, 100, 150, 250, 500, 750, 1000, 2000, 5000),
        "The adaptive optimiser needs a few hundred at most, and stops there.",
        whole=True,
    ),
    "optimizer": Choice(
        "Optimiser",
        {"auto": "Adaptive", "classic": "Classic"},
        "Adaptive gives each point its own step size. Classic is the published schedule.",
    ),
    "learning_rate": Number(
        "Learning rate",
        "auto",
        (1, 10, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 100_000),
        "The size of a step. A number selects the classic optimiser.",
    ),
    "early_exaggeration": Number(
        "Early exaggeration",
        12,
        (1, 2, 4, 8, 12, 16, 24, 32, 50, 100),
        "How much harder neighbours pull in the first steps, while the groups sort themselves.",
    ),
    "init": Choice("Start", {"pca": "PCA", "spectral": "Spectral", "random": "Random"}),
    "kernel": Choice(
        "Kernel",
        {"student": "Student", "gaussian": "Gaussian", "sne": "SNE"},
        "How similarity falls with distance in the map. Gaussian is symmetric SNE, and SNE the original. "
        "Both compare all pairs at every step, which is slow beyond a few thousand points.",
    ),
    "separation": Number(
        "Separation", "auto", _WEIGHTS, "Space between the groups. At 0, the last steps are plain t-SNE."
    ),
    "global_weight": Number(
        "Global weight", 0, _WEIGHTS, "A repair: holds the map to the data's large-scale layout."
    ),
    "density_weight": Number(
        "Density weight", 0, _WEIGHTS, "A repair: lets a group's size in the map follow its spread."
    ),
    "random_state": Number("Seed of the map", 0, _SEEDS, whole=True),
}

CONTROLS: dict[str, Control] = {
    **DATA,
    **SETTINGS,
    "color": Text("Colour by"),
    "tab": Choice("View", {"map": "Watch it", "steps": "Step by step", "experiments": "Experiments"}),
    "row": Number("Row", 1, (1, 2**31), whole=True),
    "experiment": Choice(
        "Experiment",
        {
            "none": "None",
            "methods": "Other methods",
            "perplexity": "Perplexity sweep",
            "starts": "Four starts",
            "distances": "Distances",
            "kernels": "Student or Gaussian",
            "placing": "New points",
            "time": "Time",
        },
    ),
    "methods": Choice("Methods", {"quick": "Without UMAP and PaCMAP", "all": "With them (slow to start)"}),
}
DEFAULTS: View = {name: control.default for name, control in CONTROLS.items()}


def label_of(name: str, value: str) -> str:
    control = CONTROLS[name]
    return control.written(value) if isinstance(control, Choice) else value


def from_query(query: Mapping[str, str]) -> tuple[View, list[str]]:
    """The view that a URL describes, and a sentence on each part of it that makes no sense."""
    view, complaints = dict(DEFAULTS), []
    for name, text in query.items():
        if name not in CONTROLS:
            complaints.append(f"The link names {name[:40]!r}, which is no setting of the lab.")
            continue
        try:
            view[name] = CONTROLS[name].parse(text)
        except ValueError as allowed:
            complaints.append(
                f"The link sets {name} to {text[:40]!r}, but it must be {allowed}, so the default applies."
            )
    return view, complaints


def to_query(view: View) -> dict[str, str]:
    """The data is always named, because a lab that was given a file opens with that."""
    return {name: str(value) for name, value in ({"data": view["data"]} | changed(view, CONTROLS)).items()}


def changed(view: View, controls: Mapping[str, Control]) -> dict[str, Any]:
    return {name: view[name] for name, control in controls.items() if view[name] != control.default}
