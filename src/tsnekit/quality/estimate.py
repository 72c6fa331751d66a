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
    """A float that knows its standard error.

    Parameters
    ----------
    value : float
        The score.
    error : float, default=0
        Its standard error, kept as the attribute `error`. It is 0 when every row was used.

    Examples
    --------
    >>> from tsnekit.quality import Score
    >>> score = Score(0.5, error=0.01)
    >>> 2 * score, score.error
    (1.0, 0.01)
    """

    error: float

    def __new__(cls, value: Any, error: float = 0.0) -> Self:
        score = super().__new__(cls, value)
        score.error = float(error)
        return score

    @classmethod
    def mean(cls, values: np.ndarray, population: int) -> Self:
        """Estimate a mean from a sample.

        Parameters
        ----------
        values : array
            The sample, drawn without replacement.
        population : int
            How many values there are in all.

        Returns
        -------
        Score
            The mean, with its standard error.

        Examples
        --------
        >>> import numpy as np
        >>> from tsnekit.quality import Score
        >>> score = Score.mean(np.array([1.0, 3.0]), population=1000)
        >>> score, round(score.error, 2)
        (2.0, 1.0)
        """
        unseen = 1 - len(values) / population
        return cls(values.mean(), values.std(ddof=1) * math.sqrt(unseen / len(values)) if unseen else 0)


def sample_rows(n: int, size: SampleSize, automatic: float, rng: np.random.Generator) -> np.ndarray:
    """Rising row numbers. "auto" takes all rows of a small input, and `automatic` rows of a larger one."""
    if size == "auto":
        size = n if n <= ALL_ROWS_UP_TO else int(automatic)
    elif size is not None and not (isinstance(size, Integral) and int(size) >= 10):
        raise ValueError(f"sample_size must be 'auto', None or a whole number of at least 10, not {size!r}.")
    return np.arange(n) if size is None else some_of(n, int(size), rng)
