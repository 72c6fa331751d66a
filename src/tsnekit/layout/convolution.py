"""From charges on a grid to their potential, by FFT.

A kernel that reaches across the whole grid needs it padded to four times the area. So the kernel is split: a
short part on this grid with a thin margin, and a smooth remainder on a much coarser one.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import fft, sparse

from tsnekit.layout.similarity import Similarity, damping
from tsnekit.runtime import parallel

_LONGEST_UNSPLIT = 64  # nodes; a smaller grid is quicker to pad than to split
_COARSENING = 8  # the coarse grid then costs next to nothing
_REACH = 28  # of the short part, in nodes: three and a half coarse ones, over which the remainder is smooth
_NODES_PER_PIECE = 2**17  # what fits in the cache of one core


def potential_of(
    charges: np.ndarray, spacing: float, similarity: Similarity, baseline: float, core: float = 0.0
) -> np.ndarray:
    """Spline coefficients of the charges' potential under w − `baseline`, with w flattened within `core`."""
    rows, columns = charges.shape
    if max(rows, columns) <= _LONGEST_UNSPLIT:
        # The margin keeps the seam of the periodic kernel away from distances that occur.
        padded = _fast_length(2 * rows + 6), _fast_length(2 * columns + 6)
        return _convolve(charges, _spectrum(padded, spacing, similarity, baseline, core, None), padded)

    reach = _REACH * spacing
    padded = _fast_length(rows + _REACH), _fast_length(columns + _REACH)
    (down, undo_down), (across, undo_across) = _coarsening(padded[0], rows), _coarsening(padded[1], columns)
    coarse = (across @ (down @ charges).T).T
    far = potential_of(coarse, spacing * _COARSENING, similarity, baseline, reach)
    potential = _convolve(charges, _spectrum(padded, spacing, similarity, 0.0, core, reach), padded)
    potential += undo_down @ (undo_across @ far.T).T
    return potential


def _convolve(charges: np.ndarray, spectrum: np.ndarray, padded: tuple[int, int]) -> np.ndarray:
    """One axis at a time, which skips the rows that are only padding."""
    rows, columns = charges.shape
    waves, potential = np.zeros_like(spectrum, np.complex64), np.empty_like(charges)

    def forward(some: slice) -> None:
        waves[some] = fft.rfft(charges[some], padded[1], axis=1)

    def apply_kernel(some: slice) -> None:
        part = fft.fft(waves[:, some], axis=0, overwrite_x=True)
        part *= spectrum[:, some]
        waves[:, some] = fft.ifft(part, axis=0, overwrite_x=True)

    def backward(some: slice) -> None:
        potential[some] = fft.irfft(waves[some], padded[1], axis=1)[:, :columns]

    bands = parallel.pieces(rows, _NODES_PER_PIECE / padded[1])
    parallel.each(forward, bands)
    parallel.each(apply_kernel, parallel.pieces(waves.shape[1], _NODES_PER_PIECE / 2 / padded[0]))
    parallel.each(backward, bands)
    return potential


def _fast_length(least: int) -> int:
    return fft.next_fast_len(-(-least // 8) * 8, real=True)


def kernel_spectrum(
    padded: tuple[int, int],
    spacing: float,
    similarity: Similarity,
    baseline: float,
    core: float,
    reach: float | None,
    library: Any = np,
) -> np.ndarray:
    """The kernel's spectrum, divided by the spline's once for spreading and once for reading."""

    def cosines(length: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        steps = library.arange(length // 2 + 1 if reach is None else min(length // 2, _REACH) + 1)
        frequencies = library.fft.fftfreq(length)[:count, None]
        sides = np.where((steps == 0) | (2 * steps == length), 1, 2)
        return steps * spacing, sides * np.cos(2 * np.pi * frequencies * steps) / np.sinc(frequencies) ** 8

    (x, down), (y, across) = cosines(padded[0], padded[0]), cosines(padded[1], padded[1] // 2 + 1)
    squared = x[:, None] ** 2 + y**2
    values = _flattened(squared, similarity, core) - (
        baseline if reach is None else _flattened(squared, similarity, reach)
    )
    return (down @ values @ across.T).astype(np.float32)


_spectrum = lru_cache(maxsize=8)(kernel_spectrum)


def _flattened(squared: np.ndarray, similarity: Similarity, core: float) -> np.ndarray:
    """w outside the core; inside, its Taylor polynomial in d² about the core's edge."""
    scale, power = float(similarity.scale), float(similarity.power)
    u = damping(np.maximum(squared, core**2), scale)
    t = scale * u * np.maximum(core**2 - squared, 0)
    return u**power * (1 + power * t * (1 + (power + 1) / 2 * t * (1 + (power + 2) / 3 * t)))


@lru_cache(maxsize=16)
def _coarsening(padded: int, length: int) -> tuple[sparse.csr_array, sparse.csc_array]:
    """A wide B-spline is exactly a sum of narrow ones. Each coarse node's sum, and the transpose."""
    taps = np.ones(1)
    for _ in range(4):
        taps = np.convolve(taps, np.ones(_COARSENING))
    coarse = np.arange((length - 4) // _COARSENING + 4)
    fine = (coarse[:, None] - 1) * _COARSENING + 1 + np.arange(len(taps)) - len(taps) // 2
    inside = (fine >= 0) & (fine < length)
    weights = np.broadcast_to(taps / _COARSENING**3, fine.shape)[inside].astype(np.float32)
    matrix = sparse.csr_array(
        (weights, fine[inside], np.r_[0, np.cumsum(inside.sum(axis=1))]), (len(coarse), length)
    )
    return matrix, matrix.T
