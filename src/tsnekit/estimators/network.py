"""The function that `ParametricTSNE` learns: scaling, then layers with ReLU between them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tsnekit.graph.records import to_units, typical_size
from tsnekit.graph.rows import Matrix
from tsnekit.runtime import parallel, simd
from tsnekit.runtime.jit import kernel

LARGEST_INPUT = 100  # scaled inputs are held within this, so that an outlier cannot wreck the training
_TILE = 16  # units at a time: for four rows, they fill the vector registers
_ROWS_PER_PIECE = 1024  # whose outputs stay in the cache


@dataclass(frozen=True)
class Scaling:
    center: np.ndarray
    scale: float

    @classmethod
    def fit(cls, X: Matrix) -> "Scaling":
        """By medians, so that one outlier sets neither. Sparse rows stay uncentred."""
        sample = X[:: X.shape[0] // 1000 + 1].astype(np.float64)
        center = np.zeros(X.shape[1]) if sparse.issparse(X) else np.median(sample, axis=0)
        offsets = sample if sparse.issparse(X) else sample - center
        unit = typical_size(offsets.data if sparse.issparse(X) else offsets)
        squares = ((offsets / unit) ** 2).sum(axis=1) / max(1, offsets.size / sample.shape[0])
        return cls(center, unit * float(np.median(squares) or squares.max() or 1) ** 0.5)

    def __call__(self, X: Matrix) -> Matrix:
        if sparse.issparse(X) and not self.center.any():
            values = to_units(X.data, self.scale).clip(-LARGEST_INPUT, LARGEST_INPUT)
            return sparse.csr_array((values, X.indices, X.indptr), X.shape)
        return to_units(X - self.center, self.scale).clip(-LARGEST_INPUT, LARGEST_INPUT)


def forward(X: Matrix, scaling: Scaling, coefs: list[np.ndarray], intercepts: list[np.ndarray]) -> np.ndarray:
    """The products are a kernel's: BLAS would round a row by its place in the batch."""
    layers = [
        (np.pad(weights, [(0, 0), (0, -len(bias) % _TILE)]), np.pad(bias, (0, -len(bias) % _TILE)))
        for weights, bias in zip(coefs, intercepts, strict=True)
    ]

    def outputs(rows: slice) -> np.ndarray:
        values, count = scaling(X[rows]), rows.stop - rows.start
        for depth, (weights, bias) in enumerate(layers, 1):
            floor = np.float32(0 if depth < len(layers) else -np.inf)
            if sparse.issparse(values):
                values = np.maximum(values @ weights + bias, floor)
            else:
                inputs, values = values[:count], np.empty((count + 3, len(bias)), np.float32)
                _layer(inputs, weights, bias, floor, values)
        return values[:count, : len(intercepts[-1])].copy()

    return np.concatenate(parallel.each(outputs, parallel.pieces(X.shape[0], _ROWS_PER_PIECE)))


@kernel
def _layer(
    inputs: np.ndarray, weights: np.ndarray, bias: np.ndarray, floor: float, outputs: np.ndarray
) -> None:
    """Four rows by sixteen units at a time. A short batch repeats its last row, into three spare outputs."""
    count, units = len(inputs), len(bias)
    for first in range(0, count, 4):
        a, b = inputs[first], inputs[min(first + 1, count - 1)]
        c, d = inputs[min(first + 2, count - 1)], inputs[min(first + 3, count - 1)]
        for unit in range(0, units, _TILE):
            total = simd.zeros(4, _TILE) + simd.load(bias, unit, _TILE)
            for i in range(len(weights)):
                total += simd.load(weights, i * units + unit, _TILE) * (a[i], b[i], c[i], d[i])
            simd.store_rows(outputs, first * units + unit, units, simd.greater(total, floor))
