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
    """Each row's nearest other rows, in no order, with their unsquared distances.

    Attributes
    ----------
    graph : SparseRows
        The neighbours and their distances, as CSR arrays.
    unit : float
        Distances are stored as multiples of this, so that any scale fits float32.
    recall : float
        The share of the ten nearest that the search found, on a sample. If it found less of the nearest
        few of the remotest rows, where rare groups are, then that share.
    order : array or None
        A numbering of the rows that keeps neighbours close in memory.
    spotcheck : Spotcheck or None
        After an approximate search, the true neighbours of that sample.

    Examples
    --------
    >>> from tsnekit import datasets, graph
    >>> graph.find_neighbors(datasets.blobs(100).X, 5).recall
    1.0
    """

    graph: SparseRows
    unit: float = 1.0
    recall: float = 1.0
    order: np.ndarray | None = None
    spotcheck: Spotcheck | None = None

    @classmethod
    def from_arrays(cls, indices: Any, distances: Any) -> "Neighbors":
        """Take the result of another library's search.

        Parameters
        ----------
        indices, distances : arrays of shape (n_samples, k)
            A row's entry for itself is dropped, and so is the index -1, which stands for "none found".

        Returns
        -------
        Neighbors

        Examples
        --------
        >>> from tsnekit.graph import Neighbors
        >>> Neighbors.from_arrays([[0, 1], [1, 0]], [[0, 2.5], [0, 2.5]]).to_sparse().nnz
        2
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
        """Take a graph of distances.

        Parameters
        ----------
        distances : sparse matrix of shape (n_samples, n_samples)
            Each stored entry off the diagonal is a neighbour, zeros included.

        Returns
        -------
        Neighbors

        Examples
        --------
        >>> from scipy import sparse
        >>> from tsnekit.graph import Neighbors
        >>> len(Neighbors.from_sparse(sparse.csr_array([[0, 2.5], [2.5, 0]])).graph)
        2
        """
        graph = _off_diagonal(distances, "distances")
        unit = typical_size(graph.data)
        graph.data = to_units(graph.data, unit)
        return cls(SparseRows.from_csr(graph), unit)

    def to_sparse(self) -> sparse.csr_array:
        """Give the distances in the data's own units.

        Returns
        -------
        sparse array of shape (n_samples, n_samples)

        Examples
        --------
        >>> from tsnekit import graph
        >>> graph.find_neighbors([[0.0], [3.0]], 1).to_sparse().data
        array([3., 3.])
        """
        matrix = self.graph.to_csr()
        matrix.data = matrix.data.astype(np.float64) * self.unit
        return matrix


@dataclass(frozen=True)
class Affinities:
    """The conditional probabilities p(j|i). P is these plus their transpose, scaled to sum to one.

    Attributes
    ----------
    conditional : SparseRows
        p(j|i), as CSR arrays.
    order, spotcheck, recall
        As in the `Neighbors` that these were made of. The spot check holds probabilities.
    log_radii : array or None
        The log of each row's mean squared distance to its neighbours, weighted by p(j|i).

    Examples
    --------
    >>> from tsnekit import datasets, graph
    >>> len(graph.calibrate(graph.find_neighbors(datasets.blobs(100).X)))
    100
    """

    conditional: SparseRows
    order: np.ndarray | None = None
    spotcheck: Spotcheck | None = None
    log_radii: np.ndarray | None = None
    recall: float = 1.0

    @classmethod
    def from_matrix(cls, weights: Matrix) -> "Affinities":
        """Take a P that was made elsewhere.

        Parameters
        ----------
        weights : array or sparse matrix of shape (n_samples, n_samples)
            Not negative, of any scale, symmetric or not. The diagonal is ignored.

        Returns
        -------
        Affinities

        Examples
        --------
        >>> from tsnekit.graph import Affinities
        >>> len(Affinities.from_matrix([[0, 3], [1, 0]]))
        2
        """
        graph = _off_diagonal(weights, "affinities")
        if not graph.data.any():
            raise ValueError("All affinities are zero, so no row has a neighbour.")
        graph.data = graph.data / graph.data.sum() * graph.shape[0]
        return cls(SparseRows.from_csr(graph))

    def __len__(self) -> int:
        return len(self.conditional)

    def joint(self) -> sparse.csr_array:
        """Give P itself.

        Returns
        -------
        sparse array of shape (n_samples, n_samples)
            Symmetric, and summing to one.

        Examples
        --------
        >>> from tsnekit.graph import Affinities
        >>> Affinities.from_matrix([[0, 3], [1, 0]]).joint().data
        array([0.5, 0.5])
        """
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
