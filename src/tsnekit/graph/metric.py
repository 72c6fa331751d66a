"""How far apart two rows are, and all that follows from it for the other stages."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from tsnekit.graph.rows import Matrix
from tsnekit.graph.scan import ABSOLUTES, LARGEST, SQUARES
from tsnekit.runtime import parallel

_NORMS = {
    **dict.fromkeys(["euclidean", "sqeuclidean", "cosine", "correlation"], SQUARES),
    "manhattan": ABSOLUTES,
    "chebyshev": LARGEST,
}
_SYNONYMS = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "tanimoto": "jaccard",
}
_MINKOWSKI = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
_FOR_BITS = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalmichener", "sokalsneath", "yule")


@dataclass(frozen=True)
class Metric:
    """A metric under its usual name, and whether the rows that it measures are sparse."""

    name: Any = "euclidean"  # or a function
    params: Mapping[str, Any] = field(default_factory=dict)
    is_sparse: bool = False

    @classmethod
    def of(cls, metric: Any, params: Mapping[str, Any] | None = None) -> "Metric":
        params = params or {}
        if metric == "minkowski" and set(params) <= {"p"} and params.get("p", 2) in _MINKOWSKI:
            return cls(_MINKOWSKI[params.get("p", 2)])
        return cls(_SYNONYMS.get(metric, metric) if isinstance(metric, str) else metric, params)

    def stored_as(self, X: Matrix) -> "Metric":
        return replace(self, is_sparse=sparse.issparse(X))

    def on(self, X: Matrix) -> "Metric":
        """`stored_as`, with the scales that SciPy would take from each block of rows taken from all."""
        params, is_sparse = self.params, sparse.issparse(X)
        if self.name == "seuclidean" and "V" not in params and not is_sparse:
            variances = X.var(axis=0, ddof=1, dtype=np.float64)
            params = {"V": np.where(variances > 0, variances, 1)}
        if self.name == "mahalanobis" and not params and not is_sparse:
            params = {"VI": np.linalg.pinv(np.atleast_2d(np.cov(X, rowvar=False)))}
        return replace(self, params=params, is_sparse=is_sparse)

    def most_neighbors(self, X: Matrix) -> int | None:
        """In a graph, the most others to which a row stores its distance."""
        if not self.stored_as(X).is_graph:
            return None
        entries = X.tocoo()
        return int(np.bincount(entries.row[entries.row != entries.col], minlength=1).max())

    @property
    def norm(self) -> int | None:
        """The scan's norm that ranks neighbours as this metric does, if there is one."""
        return _NORMS.get(self.name) if isinstance(self.name, str) and not self.params else None

    @property
    def can_scan(self) -> bool:
        return self.norm is not None and not self.is_sparse

    @property
    def uses_sparse_products(self) -> bool:
        return self.is_sparse and self.name in ("cosine", "euclidean") and not self.params

    @property
    def counts_bits(self) -> bool:
        """Whether, between rows of bits, it follows from how many are set and how many shared."""
        return self.name in ("jaccard", "dice", "hamming") and not self.params

    def sees_bits_in(self, X: Matrix) -> bool:
        """To Jaccard and Dice, any value but zero is a set bit. To Hamming, it is a category of its own."""
        return self.counts_bits and (self.is_for_bits or bool(binary_rows(X).all()))

    @property
    def is_precomputed(self) -> bool:
        return self.name == "precomputed"

    @property
    def is_graph(self) -> bool:
        """Whether only the distances between neighbours are known."""
        return self.is_precomputed and self.is_sparse

    @property
    def by_angle(self) -> bool:
        return self.name in ("cosine", "correlation")

    @property
    def is_squared(self) -> bool:
        """Whether it grows as the square of a length."""
        return self.by_angle or self.name == "sqeuclidean"

    @property
    def is_for_bits(self) -> bool:
        return self.name in _FOR_BITS

    @property
    def allows_nan(self) -> bool:
        return self.name == "nan_euclidean"

    @property
    def allows_pca(self) -> bool:
        """Whether it still means something between principal components."""
        is_special = self.is_precomputed or self.allows_nan or self.is_for_bits
        return not (is_special or self.name in ("hamming", "haversine"))


def binary_rows(X: Matrix) -> np.ndarray:
    """Which rows hold only zeros and ones."""
    if X.dtype == bool:
        return np.ones(X.shape[0], bool)
    if sparse.issparse(X):
        odd = np.flatnonzero((X.data != 0) & (X.data != 1))
        return np.diff(odd.searchsorted(X.indptr)) == 0
    pieces = parallel.pieces(len(X), 2**18 / X.shape[1])
    return np.concatenate(parallel.each(lambda rows: ((X[rows] == 0) | (X[rows] == 1)).all(axis=1), pieces))


EUCLIDEAN, COSINE = Metric(), Metric("cosine")
