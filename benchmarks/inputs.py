"""Seeded inputs of any size, on which nothing was tuned."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import kneighbors_graph


def groups(rows, width):
    """Forty groups of unequal size and spread, each bent from a space of at most twelve factors."""
    rng = np.random.default_rng(11)
    factors = min(width, 12)
    centers, spreads = 2 * rng.normal(size=(40, factors)), rng.uniform(0.3, 1.2, (40, factors))
    mixing, shares = rng.normal(size=(factors, width)) / factors**0.5, rng.dirichlet(np.ones(40))
    group = rng.choice(40, rows, p=shares)
    hidden = centers[group] + spreads[group] * rng.normal(size=(rows, factors))
    return np.float32(np.tanh(hidden @ mixing / 3) + 0.02 * rng.standard_normal((rows, width), np.float32))


def noise(rows, width):
    return np.random.default_rng(12).standard_normal((rows, width), np.float32)


def words(rows, width):
    """Sparse counts of sixty words a row, each weighted by its rarity. Half come from the row's topic."""
    rng = np.random.default_rng(13)
    drawn = (width ** rng.uniform(0.35, 1, (rows, 60))).astype(int) - 1
    drawn[:, :30] = (drawn[:, :30] + 397 * rng.integers(1, 25, (rows, 1))) % width
    places = np.repeat(np.arange(rows, dtype=np.int32), 60), drawn.ravel().astype(np.int32)
    counts = sparse.csr_array((np.ones(drawn.size, np.float32), places), (rows, width))
    counts.data *= np.log(rows / np.bincount(counts.indices)[counts.indices]).astype(np.float32)
    return counts


def distances(rows, width):
    """A sparse graph of the groups' nearest neighbours."""
    return kneighbors_graph(groups(rows, width), 100, mode="distance", n_jobs=-1).sorted_indices()
