"""Turns dense rows and a metric into float32 points on which a plain norm ranks neighbours the same way."""

from dataclasses import dataclass

import numpy as np

from tsnekit.graph.metric import Metric
from tsnekit.graph.records import LARGEST_VALUE, to_units, typical_size
from tsnekit.graph.rows import Matrix
from tsnekit.graph.scan import Reader
from tsnekit.runtime import parallel
from tsnekit.runtime.gpu import is_on_gpu, library_of, to_host

_ORDINARY = 1e9  # lengths whose ratios and squares are safe in float32
_RESOLUTION = 1e-5  # neighbours nearer than this share of a point's length are blurred by float32


@dataclass(frozen=True)
class Space:
    metric: Metric
    center: np.ndarray
    scale: float

    @classmethod
    def fit(cls, X: np.ndarray, metric: Metric) -> "Space":
        # Medians, so that one outlier sets neither the centre nor the scale.
        sample = _directions(to_host(X[:: len(X) // 256 + 1]), metric).astype(np.float64)
        center = np.median(sample, axis=0)
        spread = np.abs(sample - center).max(axis=1)
        scale = typical_size(spread if spread.any() else _directions(to_host(X[:]), metric) - center)
        # Data that float32 holds well as it stands is left so, and then need not be copied.
        if np.abs(center).max() < 16 * scale:
            center = np.zeros_like(center)
        return cls(metric, center, 1.0 if 2**-16 < scale < 2**16 else scale)

    @property
    def norm(self) -> int:
        assert self.metric.norm is not None
        return self.metric.norm

    @property
    def unit(self) -> float:
        """The metric's value for a `distances` of one."""
        if not self.metric.is_squared:
            return self.scale
        return self.scale * self.scale / (2 if self.metric.by_angle else 1)

    def distances(self, raw: np.ndarray) -> np.ndarray:
        return np.sqrt(raw) if self.metric.name == "euclidean" else raw

    def is_blurred(self, points: np.ndarray, farthest: np.ndarray) -> np.ndarray:
        """Which points have their farthest neighbour too near for float32 to tell their neighbours apart."""
        blur = _RESOLUTION * np.sqrt(np.einsum("ij,ij->i", points, points))
        return farthest <= (blur * blur if self.metric.is_squared else blur)

    def points(self, X: Matrix, dtype: type = np.float32) -> np.ndarray:
        """X itself, where it is already in the right form."""
        library = library_of(X)
        is_plain = isinstance(X, library.ndarray) and X.dtype == dtype and X.flags.c_contiguous
        if is_plain and self._changes_nothing:
            sizes = parallel.each(lambda rows: max(X[rows].max(), -X[rows].min()), _blocks(X))
            if max(sizes) <= LARGEST_VALUE:
                return library.asarray(X)
        points = library.empty((len(X), len(self.center)), dtype)
        parallel.each(lambda rows: self._convert(X[rows], points[rows]), _blocks(X))
        return points

    def reader(self, X: Matrix) -> Reader:
        """Where a factor is all that makes a row a point, float32 rows are read in place."""
        factors = self._factors(X)
        if (
            factors is not None
            and isinstance(X, np.ndarray)
            and X.dtype == np.float32
            and X.flags.c_contiguous
        ):
            return lambda rows: (np.asarray(X), rows, factors)

        def copy(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            some, places = np.unique(rows, return_inverse=True)
            block = self.points(X[some]) if factors is None else np.ascontiguousarray(X[some], np.float32)
            ones = np.ones(len(some), np.float32)
            return (
                block,
                places.astype(np.int32).reshape(rows.shape),
                ones if factors is None else factors[some],
            )

        return copy

    def _factors(self, X: Matrix) -> np.ndarray | None:
        if self.metric.name == "correlation" or self.scale != 1 or self.center.any():
            return None

        def lengths_of(rows: slice) -> np.ndarray:
            with np.errstate(over="ignore"):
                block = np.ascontiguousarray(X[rows], np.float32)
                return np.sqrt(np.vecdot(block, block))

        lengths = np.concatenate(parallel.each(lengths_of, _blocks(X)))
        if lengths.max() > _ORDINARY or (self.metric.by_angle and lengths.min() < 1 / _ORDINARY):
            return None
        return 1 / lengths if self.metric.by_angle else np.ones_like(lengths)

    @property
    def _changes_nothing(self) -> bool:
        return not self.metric.by_angle and self.scale == 1 and not self.center.any()

    def project(self, X: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """`points(X) @ axes` on the host, without holding all the points."""
        library = library_of(X)
        axes = library.asarray(axes, np.float32)
        out = library.empty((len(X), axes.shape[1]), np.float32)
        parallel.each(lambda rows: library.matmul(self.points(X[rows]), axes, out=out[rows]), _blocks(X))
        return to_host(out)

    def _convert(self, block: np.ndarray, out: np.ndarray) -> None:
        if self.center.any():
            center = library_of(block).asarray(self.center)
            to_units(np.subtract(_directions(block, self.metric), center, dtype=np.float64), self.scale, out)
        elif self.metric.by_angle and self.scale == 1:
            _directions(block, self.metric, out)
        else:
            to_units(_directions(block, self.metric), self.scale, out)


def _blocks(X: np.ndarray) -> list[slice]:
    return parallel.pieces(len(X), (2**25 if is_on_gpu(X) else 2**17) / X.shape[1])


def _directions(block: np.ndarray, metric: Metric, out: np.ndarray | None = None) -> np.ndarray:
    """The rows as they are; for the metrics of angles, at unit length."""
    if not metric.by_angle:
        return block
    if block.dtype.kind == "f" and block.dtype.itemsize > 4:  # its squares could overflow
        block = np.ldexp(block, -np.frexp(np.abs(block).max(axis=1, keepdims=True))[1])
    library = library_of(block)
    block = library.array(block, np.float64, order="C")
    if metric.name == "correlation":
        block -= block.mean(axis=1, keepdims=True)
    length = np.sqrt(block[:, None] @ block[:, :, None])[:, 0]
    block *= 1 / np.where(length > 0, length, 1)
    out = library.empty((len(block), block.shape[1] + 1)) if out is None else out
    # A row without a direction gets an axis of its own, at right angles to every other row.
    out[:, :-1], out[:, -1:] = block, length == 0
    return out
