"""The settings of a layout. They mean what the parameters of `TSNE` with the same names mean."""

from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

import numpy as np

from tsnekit.layout.repulsion import METHODS
from tsnekit.layout.schedule import (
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


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How P is laid out.

    Parameters
    ----------
    n_components, early_exaggeration, learning_rate, max_iter, n_iter_without_progress, min_grad_norm
        As in `TSNE`, and in scikit-learn.
    method, angle, optimizer, kernel, dof, exaggeration, separation, global_weight, density_weight
        As in `TSNE`.

    Examples
    --------
    >>> from tsnekit import layout
    >>> layout.Settings(learning_rate=200).is_classic
    True
    """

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
        """Whether the optimiser is scikit-learn's, which a learning rate also asks for."""
        return self.optimizer == "classic" or self.learning_rate != "auto"

    @property
    def needs_exact_forces(self) -> bool:
        """Whether each step compares all pairs of points."""
        return self.method == "exact" or self.kernel != "student" or self.n_components > 3

    @property
    def is_published_method(self) -> bool:
        """These settings ask for a method as it was published: no sketch, and by default no separation."""
        return self.is_classic or self.method == "exact" or self.kernel != "student"

    def separation_for(self, rows: int, has_given_start: bool = False) -> float:
        """`separation` as a number.

        Parameters
        ----------
        rows : int
            The number of distinct rows.
        has_given_start : bool, default=False
            Whether `init` is an array.

        Returns
        -------
        float
            From 0 to 1.

        Examples
        --------
        >>> from tsnekit import layout
        >>> layout.Settings().separation_for(70_000), layout.Settings(method="exact").separation_for(500)
        (0.5, 0.0)
        """
        if self.separation != "auto":
            return float(self.separation)
        # Light tails leave no gaps to keep, and their curves buckle under anchors.
        if self.is_published_method or has_given_start or self.similarity.dof > 2:
            return 0.0
        sizes = np.log([_ROOMY_ROWS, _CROWDED_ROWS])
        return float(np.interp(np.log(rows), sizes, [GENTLE_SEPARATION, _FULL_SEPARATION]))

    @property
    def similarity(self) -> Similarity:
        """The kernel, with its degrees of freedom worked out."""
        return Similarity(
            self.kernel, max(self.n_components - 1, 1) if self.dof == "auto" else float(self.dof)
        )

    @property
    def start_size(self) -> float:
        """The standard deviation of a start's first axis: scikit-learn's, or about the kernel's width."""
        return 1e-4 if self.is_classic else 0.5

    def schedule(self, rows: int, separation: float | None = None) -> list[Step]:
        """The steps of a run without a sketch. One with a sketch takes no more.

        Parameters
        ----------
        rows : int
            The number of distinct rows.
        separation : float, optional
            In place of `separation_for(rows)`.

        Returns
        -------
        list of Step
            Each step's exaggeration, momentum and springs.

        Examples
        --------
        >>> from tsnekit import layout
        >>> len(layout.Settings(max_iter=100).schedule(5000))
        100
        """
        separation = self.separation_for(rows) if separation is None else separation
        make = classic_schedule if self.is_classic else adaptive_schedule
        steps = make(rows, self.max_iter, self.early_exaggeration, self.exaggeration, separation)
        return steps if self.kernel == "student" else [for_gaussian_kernels(step) for step in steps]

    def classic_rate(self, rows: int) -> float:
        """The classic optimiser's learning rate.

        Parameters
        ----------
        rows : int
            The number of distinct rows.

        Returns
        -------
        float
            `learning_rate`, or what scikit-learn makes of "auto".

        Examples
        --------
        >>> from tsnekit import layout
        >>> layout.Settings().classic_rate(4800)
        100.0
        """
        # A Gaussian spring never slackens, so scikit-learn's floor would tear a small map apart.
        automatic = max(rows / self.early_exaggeration / 4, 50.0 if self.kernel == "student" else 0)
        return automatic if self.learning_rate == "auto" else float(self.learning_rate)
