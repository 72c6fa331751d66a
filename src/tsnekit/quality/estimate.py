"""Scores that rest on a sample of the rows."""

import math
from numbers import Integral
from typing import Any, Self

import numpy as np

from tsnekit.runtime.seeds import some_of

# "auto", a number of rows, or None for all of them.
SampleSize = int | str | None

ALL_ROWS_UP_TO = 5000  # rows, whose exact scores take about a second


class Score(float):
    """A float with its standard `error`, which is 0 when every row was used."""

    error: float

    def __new__(cls, value: Any, error: float = 0.0) -> Self:
        score = super().__new__(cls, value)
        score.error = float(error)
        return score

    @classmethod
    def mean(cls, values: np.ndarray, population: int) -> Self:
        """The mean over a population, from a sample drawn without replacement."""
        unseen = 1 - len(values) / population
        return cls(values.mean(), values.std(ddof=1) * math.sqrt(unseen / len(values)) if unseen else 0)


def sample_rows(n: int, size: SampleSize, automatic: float, rng: np.random.Generator) -> np.ndarray:
    """Rising row numbers. "auto" takes all rows of a small input, and `automatic` rows of a larger one."""
    if size == "auto":
        size = n if n <= ALL_ROWS_UP_TO else int(automatic)
    elif size is not None and not (isinstance(size, Integral) and int(size) >= 10):
        raise ValueError(f"sample_size must be 'auto', None or a whole number of at least 10, not {size!r}.")
    return np.arange(n) if size is None else some_of(n, int(size), rng)
