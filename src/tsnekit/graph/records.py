"""What the stages between data and P hand to each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.graph.rows import Matrix, SparseRows

LARGEST_VALUE = 1e15  # its square, summed over many columns, still fits float32


@dataclass(frozen=True)
class Spotcheck:
    """Some rows of an approximate graph, found again exactly."""

    rows: np.ndarray
    graph: SparseRows


@dataclass(frozen=True)
class Neighbors:
    """Each row's nearest other rows, in no order, with their unsquared distances."""

    graph: SparseRows
    unit: float = 1.0  # distances are stored as multiples of this, so that any scale fits float32
    recall: float = 1.0  # the share of the ten nearest that the search found, on `spotcheck`'s rows
    order: np.ndarray | None = None  # a numbering of the rows that keeps neighbours close in memory
    spotcheck: Spotcheck | None = None

    @classmethod
    def from_arrays(cls, indices: Any, distances: Any) -> "Neighbors":
        """From another library's search: two arrays of shape (rows, k).

        A row's entry for itself is dropped, and so is the index -1, which stands for "none found".
        """
        indices, distances = np.asarray(indices), np.asarray(distances)
        if indices.ndim != 2 or indices.shape != distances.shape or indices.dtype.kind not in "iu":
            raise ValueError("indices (integers) and distances must both have the shape (rows, neighbours).")
        if indices.size and not -1 <= indices.min() <= indices.max() < len(indices):
            raise ValueError(f"Neighbour indices must lie between 0 and {len(indices) - 1}.")
        found = indices >= 0
        indptr = np.r_[0, np.cumsum(found.sum(axis=1))]
        return cls.from_sparse(
            sparse.csr_array((distances[found], indices[found], indptr), (len(indices),) * 2)
        )

    @classmethod
    def from_sparse(cls, distances: Matrix) -> "Neighbors":
        """From a square sparse matrix. Each stored entry off the diagonal is a neighbour, zeros included."""
        graph = _off_diagonal(distances, "distances")
        unit = typical_size(graph.data)
        graph.data = to_units(graph.data, unit)
        return cls(SparseRows.from_csr(graph), unit)

    def to_sparse(self) -> sparse.csr_array:
        """The distances in the data's own units."""
        matrix = self.graph.to_csr()
        matrix.data = matrix.data.astype(np.float64) * self.unit
        return matrix


@dataclass(frozen=True)
class Affinities:
    """The conditional probabilities p(j|i). P is these plus their transpose, scaled to sum to one."""

    conditional: SparseRows
    order: np.ndarray | None = None
    spotcheck: Spotcheck | None = None
    log_radii: np.ndarray | None = None  # the log of each row's mean squared distance, weighted by p(j|i)
    recall: float = 1.0  # of the search that found the neighbours

    @classmethod
    def from_matrix(cls, weights: Matrix) -> "Affinities":
        """From a square matrix of non-negative weights, dense or sparse, of any scale, symmetric or not."""
        graph = _off_diagonal(weights, "affinities")
        if not graph.data.any():
            raise ValueError("All affinities are zero, so no row has a neighbour.")
        graph.data = graph.data / graph.data.sum() * graph.shape[0]
        return cls(SparseRows.from_csr(graph))

    def __len__(self) -> int:
        return len(self.conditional)

    def joint(self) -> sparse.csr_array:
        """P: symmetric, and summing to one."""
        weights = self.conditional.to_csr().astype(np.float64)
        return (weights + weights.T) / (2 * weights.sum())


def typical_size(values: np.ndarray) -> float:
    """A power of two near the median size of the values that are not zero: dividing by it rounds nothing."""
    sizes = np.abs(values.ravel()[:: values.size // 100_000 + 1].astype(np.float64))
    if not sizes.any():
        sizes = np.abs([values.max(initial=0), values.min(initial=0)], dtype=np.float64)
    exponent = np.frexp(np.median(sizes[sizes > 0]))[1] if sizes.any() else 1
    return float(np.ldexp(0.5, max(exponent, -1020)))  # its inverse must be finite too


def to_units(values: np.ndarray, unit: float, out: np.ndarray | None = None) -> np.ndarray:
    """As float32 multiples of `unit`, held within `LARGEST_VALUE`."""
    out = np.empty(values.shape, np.float32) if out is None else out
    with np.errstate(over="ignore"):
        np.multiply(values, 1 / unit, out=out, dtype=np.float64, casting="same_kind")
    return np.clip(out, -LARGEST_VALUE, LARGEST_VALUE, out=out)


def _off_diagonal(matrix: Matrix, name: str) -> sparse.csr_array:
    entries = sparse.coo_array(matrix, dtype=np.float64)
    if entries.ndim != 2 or entries.shape[0] != entries.shape[1] or entries.shape[0] < 2:
        raise ValueError(
            f"The {name} must be a square matrix of two rows or more, not of shape {entries.shape}."
        )
    bad = np.flatnonzero(~np.isfinite(entries.data) | (entries.data < 0))
    if len(bad):
        row, column, value = entries.row[bad[0]], entries.col[bad[0]], entries.data[bad[0]]
        raise ValueError(
            f"The {name} must be finite and not negative, but row {row}, column {column} is {value}."
        )
    keep = entries.row != entries.col
    return sparse.csr_array((entries.data[keep], (entries.row[keep], entries.col[keep])), entries.shape)
