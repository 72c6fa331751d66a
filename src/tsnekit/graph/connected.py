"""The pieces that a list of links joins rows into."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def linked_labels(a: np.ndarray, b: np.ndarray, n: int) -> np.ndarray:
    """A label for each of n rows, shared by those that links between `a[i]` and `b[i]` join."""
    return connected_components(sparse.coo_array((np.ones(len(a), bool), (a, b)), (n, n)), directed=False)[1]
