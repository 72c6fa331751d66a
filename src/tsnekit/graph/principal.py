"""Principal axes, for the start of a map, for `pca=` and to narrow the search in wide data."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from tsnekit.graph.records import typical_size
from tsnekit.graph.rows import Matrix
from tsnekit.runtime import parallel

_WIDEST_COVARIANCE = 1024  # columns, beyond which a randomised SVD is quicker
_MOST_WIDE_ROWS = 20_000  # wider data gets its axes from a sample, which is held whole


@dataclass(frozen=True)
class Projection:
    center: np.ndarray
    axes: np.ndarray  # (columns, components)

    @classmethod
    def fit(cls, X: Matrix, components: int, seed: int, rough: bool = False) -> "Projection":
        """PCA of dense rows; truncated SVD of sparse ones, which centring would make dense.

        `rough` axes span nearly the same space, for much less work.
        """
        components = min(components, *X.shape)
        if sparse.issparse(X):
            used, scaled = used_columns(X)
            scaled.data = scaled.data / np.float64(typical_size(scaled.data))
            axes = np.zeros((X.shape[1], min(components, len(used))))
            axes[used] = _signed(leading_axes(scaled, axes.shape[1], seed)[0])
            return cls(np.zeros(0), axes)
        blocks = parallel.pieces(len(X), max(2**20 / X.shape[1], 1024))
        center = np.sum(parallel.each(lambda rows: _floats(X[rows]).sum(axis=0), blocks), axis=0) / len(X)
        unit = float(np.abs(_floats(X[:: len(X) // 512 + 1]) - center).max()) or 1.0

        def centered(rows: slice) -> np.ndarray:
            return (_floats(X[rows]) - center) / unit

        if rough:
            axes = leading_axes(centered(slice(None)).astype(np.float32), components, seed, rounds=2)[0]
            return cls(center, _signed(axes))
        if X.shape[1] > min(_WIDEST_COVARIANCE, 2 * len(X)):
            sample = slice(None, None, len(X) // _MOST_WIDE_ROWS + 1)
            return cls(center, _signed(leading_axes(centered(sample), components, seed)[0]))
        covariance = np.zeros((X.shape[1],) * 2)
        for some in parallel.pieces(len(blocks), 16):
            covariance += sum(parallel.each(lambda rows: (block := centered(rows)).T @ block, blocks[some]))
        axes = linalg.eigh(covariance, subset_by_index=(X.shape[1] - components, X.shape[1] - 1))[1]
        return cls(center, _signed(axes[:, ::-1]))

    def __call__(self, X: Matrix) -> np.ndarray:
        if sparse.issparse(X):
            return X @ self.axes - (self.center @ self.axes if len(self.center) else 0)
        center = self.center if len(self.center) else 0.0
        blocks = parallel.pieces(len(X), 2**18 / X.shape[1])
        return np.concatenate(parallel.each(lambda rows: (_floats(X[rows]) - center) @ self.axes, blocks))

    def row_by_row(self, X: Matrix) -> np.ndarray:
        """With the same bits in any batch: the rounding of a dense matrix product depends on its size."""
        if sparse.issparse(X):
            return self(X)
        return (np.subtract(X, self.center, dtype=np.float64, order="C")[:, None] @ self.axes)[:, 0]


def leading_axes(X: Matrix, count: int, seed: int, rounds: int = 7) -> tuple[np.ndarray, np.ndarray]:
    """The first right singular vectors, as columns, and their singular values, by randomised SVD."""
    # Each round shrinks an axis's error by its ratio to the first axis left out, so ten spare ones are kept.
    basis = np.random.default_rng(seed).standard_normal((X.shape[1], count + 10)).astype(X.dtype)
    for _ in range(rounds):
        for matrix in (X, X.T):
            basis = linalg.lu(matrix @ basis, permute_l=True, check_finite=False)[0]
    basis = linalg.qr(X @ basis, mode="economic", check_finite=False)[0]
    axes, values, _ = linalg.svd(X.T @ basis, full_matrices=False, check_finite=False)
    return axes[:, :count], values[:count]


def used_columns(X: Matrix) -> tuple[np.ndarray, Matrix]:
    """The columns of a CSR matrix that store something, and X without the rest, which may be millions."""
    is_used = np.zeros(X.shape[1], bool)
    is_used[X.indices] = is_used[0] = True
    places = (np.cumsum(is_used) - 1).astype(X.indices.dtype)
    return np.flatnonzero(is_used), sparse.csr_array(
        (X.data, places[X.indices], X.indptr), (X.shape[0], places[-1] + 1)
    )


def _floats(block: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(block, np.float64)


def _signed(axes: np.ndarray) -> np.ndarray:
    """Fix each axis's sign as scikit-learn does, so that maps face the same way as its maps."""
    return np.ascontiguousarray(axes * np.sign(axes[np.abs(axes).argmax(axis=0), range(axes.shape[1])]))
