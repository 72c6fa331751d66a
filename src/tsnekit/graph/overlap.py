"""Distances that follow from the product of two rows and their sizes, which are their squared lengths.

Of bits, a size counts the set ones, and a product the shared ones.
"""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from tsnekit.graph.approximate import Found
from tsnekit.graph.rows import Matrix
from tsnekit.graph.scan import places_of
from tsnekit.graph.shortlist import TILE
from tsnekit.runtime import simd
from tsnekit.runtime.jit import Array, formula

BATCH = 4  # queries that `shortlist.offer` takes at once
_TINY = np.float32(1e-30)  # in every divisor, so that two empty rows are at distance zero

# The squared gap between two rows is divided by a constant, plus shares of their sizes and of the gap.
Divisor = tuple[np.float32, np.float32, np.float32]


def divisor_of(name: str, width: int) -> Divisor:
    """For "euclidean", it gives the squared distance. For "cosine", the rows must have unit length."""
    constant, of_sizes, of_gap = np.array(
        {
            "euclidean": (1, 0, 0),
            "cosine": (2, 0, 0),
            "hamming": (width, 0, 0),
            "dice": (_TINY, 1, 0),
            "jaccard": (_TINY, 0.5, 0.5),
        }[name],
        np.float32,
    )
    return constant, of_sizes, of_gap


@formula
def distance(products: Any, sizes: Any, divisor: Divisor) -> Any:
    """`sizes` is the sum of both rows'. For numbers, arrays and SIMD vectors alike."""
    gap = sizes - (products + products)
    return gap / (sizes * divisor[1] + gap * divisor[2] + divisor[0])


@formula
def tile_distances(products: Any, own: Array, batch: Any, theirs: Array, tile: int, divisor: Divisor) -> Any:
    """From a batch of queries to a tile. Its empty places come as NaN, which is under no limit."""
    ours = own[batch[0]], own[batch[1]], own[batch[2]], own[batch[3]]
    return simd.greater(0, distance(products, simd.load(theirs, tile * TILE, TILE) + ours, divisor))


class Rows(ABC):
    """Rows in a form whose products are quick."""

    sizes: np.ndarray
    divisor: Divisor

    def __len__(self) -> int:
        return len(self.sizes)

    @abstractmethod
    def __getitem__(self, rows: slice | np.ndarray) -> Self: ...

    @property
    @abstractmethod
    def work(self) -> float:
        """About the processor cycles that a scan spends on a pair of rows."""

    @abstractmethod
    def leading(self) -> Matrix:
        """As float32, the columns that a projection takes in."""

    @abstractmethod
    def scan(self, lists: list[np.ndarray]) -> "Scan": ...


class Scan(ABC):
    """Rows grouped by list, sixteen to a tile."""

    def __init__(self, rows: Rows, lists: list[np.ndarray]) -> None:
        self.places, self.first = places_of(lists)
        self.sizes = np.where(self.places < 0, np.nan, rows.sizes[self.places]).astype(np.float32)

    @abstractmethod
    def nearest(self, queries: Any, k: int, skip: np.ndarray, lists: np.ndarray, visits: np.ndarray) -> Found:
        """As `scan.Tiles.nearest`."""

    def everywhere(self, queries: Rows, k: int, skip: np.ndarray) -> Found:
        lists = np.arange(len(self.first) - 1)
        return self.nearest(queries, k, skip, lists, np.ones((len(lists), len(queries)), bool))
