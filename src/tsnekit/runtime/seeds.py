"""A user's `random_state`, read as scikit-learn reads it, as one number that every stage can use."""

from numbers import Integral
from typing import Any

import numpy as np

_SEEDS = 2**31 - 1


def draw_seed(random_state: Any) -> int:
    """A whole number always gives the same seed. A generator, or for None numpy's own, moves on."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEEDS))
    if isinstance(random_state, Integral):
        random_state = np.random.RandomState(int(random_state))
    if random_state is None or random_state is np.random:
        return int(np.random.randint(_SEEDS))  # noqa: NPY002  (so that numpy.random.seed has its usual effect)
    if not isinstance(random_state, np.random.RandomState):
        raise ValueError(f"random_state must be a whole number, a generator or None, not {random_state!r}.")
    return int(random_state.randint(_SEEDS))


def some_of(n: int, most: int, seed: int | np.random.Generator) -> np.ndarray:
    """Rising row numbers: all n, or a sample of `most`."""
    return np.arange(n) if n <= most else np.sort(np.random.default_rng(seed).choice(n, most, replace=False))
