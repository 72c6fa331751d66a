"""The settings of a layout. They mean what the parameters of `TSNE` with the same names mean."""

from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

import numpy as np

from tsnekit.layout.repulsion import METHODS
from tsnekit.layout.schedule import (
    FAITHFUL_ROWS,
    Step,
    adaptive_schedule,
    classic_schedule,
    for_gaussian_kernels,
)
from tsnekit.layout.similarity import KERNELS, Similarity
from tsnekit.runtime import rules
from tsnekit.runtime.rules import AUTO, COUNT, POSITIVE, SHARE, Rule, at_least, one_of
from tsnekit.runtime.wording import option

_MOST_DIMENSIONS = {"fft": 2, "barnes_hut": 3}

# "auto" rises between these sizes. A small map has room already, and more would cost it neighbours. In a
# large one, 0.5 gives MNIST's digits more space than UMAP does, at plain t-SNE's recall.
GENTLE_SEPARATION, _FULL_SEPARATION = 0.05, 0.5
_ROOMY_ROWS, _CROWDED_ROWS = 10_000, 40_000
# Over the root of the rows: a spring that shapes a map about as much as its own forces do.
_EVEN_SPRING = 0.17
_FULL_GRIP = 1.05  # likewise, at a separation of 1; firmer anchors would cost MNIST recall at "auto"

# From where `global_weight` bends a map, where it does so in full, and where its spring has all but gone. In
# a small map, only the spring can pull single outliers out of their group.
_BENT_ROWS = 6000, 20_000, 50_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    n_components: int = 2
    early_exaggeration: float = 12.0
    learning_rate: float | str = "auto"
    max_iter: int = 1000
    n_iter_without_progress: int = 300
    min_grad_norm: float = 1e-7
    method: str = "auto"
    angle: float = 0.5
    optimizer: str = "auto"
    kernel: str = "student"
    dof: float | str = "auto"
    exaggeration: float = 1.0
    separation: float | str = "auto"
    global_weight: float = 0.0
    density_weight: float = 0.0

    RULES: ClassVar[dict[str, Rule]] = {
        "n_components": COUNT,
        "early_exaggeration": at_least(1),
        "learning_rate": AUTO | POSITIVE,
        "max_iter": COUNT,
        "n_iter_without_progress": at_least(-1, Integral),
        "min_grad_norm": at_least(0),
        "method": one_of(*METHODS),
        "angle": SHARE,
        "optimizer": one_of("auto", "classic"),
        "kernel": one_of(*KERNELS),
        "dof": AUTO | POSITIVE,
        "exaggeration": POSITIVE,
        "separation": AUTO | SHARE,
        "global_weight": SHARE,
        "density_weight": SHARE,
    }

    def __post_init__(self) -> None:
        rules.check(self.RULES, vars(self))
        method, automatic = option("method", self.method), option("method", "auto")
        if self.n_components > (most := _MOST_DIMENSIONS.get(self.method, self.n_components)):
            raise ValueError(
                f"'n_components' should be inferior to {most + 1} for {method}. Use {automatic}."
            )
        if self.kernel != "student" and self.method in _MOST_DIMENSIONS:
            raise ValueError(f"{option('kernel', self.kernel)} has exact forces only. Use {automatic}.")

    @property
    def is_classic(self) -> bool:
        return self.optimizer == "classic" or self.learning_rate != "auto"

    @property
    def needs_exact_forces(self) -> bool:
        return self.method == "exact" or self.kernel != "student" or self.n_components > 3

    @property
    def is_published_method(self) -> bool:
        """These settings ask for a method as it was published: no sketch, and by default no separation."""
        return self.is_classic or self.method == "exact" or self.kernel != "student"

    def separation_for(self, rows: int, has_given_start: bool = False) -> float:
        if self.separation != "auto":
            return float(self.separation)
        if self.is_published_method or has_given_start:
            return 0.0
        sizes = np.log([_ROOMY_ROWS, _CROWDED_ROWS])
        return float(np.interp(np.log(rows), sizes, [GENTLE_SEPARATION, _FULL_SEPARATION]))

    def grip(self, rows: int, separation: float) -> float:
        """The strength of the anchors' springs."""
        return _FULL_GRIP / rows**0.5 * separation**2

    @property
    def similarity(self) -> Similarity:
        return Similarity(
            self.kernel, max(self.n_components - 1, 1) if self.dof == "auto" else float(self.dof)
        )

    @property
    def start_size(self) -> float:
        """The standard deviation of a start along its first axis."""
        return 1e-4 if self.is_classic else 0.5

    def step_size(self, rows: int) -> float:
        """The adaptive step, over a point's stiffness. Lighter tails curve more than the stiffness tells."""
        if self.kernel != "student":  # the more so among few points, where each partner's own step counts
            return min(0.02 * rows, 2)
        return 2 / min(max(float(self.similarity.power), 1), 4)

    def held_strength(self, rows: int, will_be_bent: bool) -> float:
        """A map's radius grows as the root of its rows, and with it the stretch of the same spring.

        In a large map the spring would cut groups in two, so it leaves most of the work to the bending.
        """
        weight = self.global_weight
        share = weight ** np.interp(np.log(rows), np.log(_BENT_ROWS), [0, 2, 6]) if will_be_bent else 1
        return min(float(share) * _EVEN_SPRING / rows**0.5 * weight / max(1 - weight, 1e-9), 1.0)

    def bending(self, rows: int) -> float:
        """1 for a large map at a weight of 0.5. Toward a weight of 1, the spring takes over again."""
        share = np.interp(np.log(rows), np.log(_BENT_ROWS[:2]), [0, 1])
        return float(share) * 16 / 3 * self.global_weight**2 * (1 - self.global_weight**2)

    def kept_mass(self, rows: int) -> float:
        """The share of P whose edges the attraction walks. Small inputs have no time to gain."""
        light_tails = self.kernel != "student" or self.similarity.dof > 2  # a dropped edge would cost much
        if self.method == "exact" or light_tails or (self.is_classic and rows <= FAITHFUL_ROWS):
            return 1.0
        return float(np.interp(np.log10(rows), np.log10([500, 2000, 8000]), [1, 0.94, 0.9]))

    def schedule(self, rows: int, separation: float | None = None) -> list[Step]:
        """The steps of a run without a sketch. One with a sketch takes no more."""
        separation = self.separation_for(rows) if separation is None else separation
        make = classic_schedule if self.is_classic else adaptive_schedule
        steps = make(rows, self.max_iter, self.early_exaggeration, self.exaggeration, separation)
        return steps if self.kernel == "student" else [for_gaussian_kernels(step) for step in steps]

    def classic_rate(self, rows: int) -> float:
        # A Gaussian spring never slackens, so scikit-learn's floor would tear a small map apart.
        automatic = max(rows / self.early_exaggeration / 4, 50.0 if self.kernel == "student" else 0)
        return automatic if self.learning_rate == "auto" else float(self.learning_rate)
