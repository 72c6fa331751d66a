"""Repulsion as a plain sum over pairs.

Every way to find the repulsion fills `push` with Σⱼ w u (yᵢ − yⱼ) and returns Z = Σᵢⱼ w.
"""

import math
from typing import Any

import numpy as np

from tsnekit.layout.similarity import Similarity, axes_of, damping, similarity_of
from tsnekit.runtime import parallel, simd
from tsnekit.runtime.jit import Array, Axes, formula, kernel
from tsnekit.runtime.simd import WIDTH

_PAIRS_PER_PIECE = 1e6  # about 0.3 ms, which is worth handing to a thread
_NOWHERE = 1e15  # pads the Gaussian sums to whole vectors


def repel_exactly(Y: np.ndarray, similarity: Similarity, push: np.ndarray) -> float:
    n, sources = len(Y), _columns(Y, 0)

    def repel(points: slice) -> float:
        masses = np.zeros(sources.shape[1], np.float32)
        masses[:n] = 1
        return sum_sources(
            sources, masses, n, points.start, points.stop, axes_of(Y), similarity.scale, similarity.power,
            push,
        )  # fmt: skip

    return sum(parallel.each(repel, _pieces(n)))


@kernel
def sum_sources(
    sources: Array, masses: Array, count: int, first: int, last: int, axes: Axes, scale: float,
    power: float, push: Array,
) -> float:  # fmt: skip
    """The push on sources `first` to `last`, which are single points, from all the others."""
    stride, total = sources.shape[1], 0.0
    for i in range(first, last):
        here = simd.minima(simd.load_rows(sources, i, stride, axes, 1))
        force, similarities = simd.zeros(axes, WIDTH), simd.zeros(1, WIDTH)
        masses[i] = 0  # subtracting its own w = 1 afterwards would cancel the small terms
        for at in range(0, count, WIDTH):
            offset = here - simd.load_rows(sources, at, stride, axes, WIDTH)
            squared = simd.fold(offset * offset)
            w = similarity_of(squared, scale, power) * simd.load(masses, at, WIDTH)
            force += w * damping(squared, scale) * offset
            similarities += w
        masses[i] = 1
        simd.set_point(push, i, simd.sums(force))
        total += simd.sums(similarities)[0]
    return total


def gaussian_log_sums(Y: np.ndarray, by_row: bool) -> np.ndarray:
    """For each point, the L for which n·q = exp(−d² − L). Logs keep it finite where every w underflows."""
    sources = _columns(Y, _NOWHERE)
    logs = np.zeros(sources.shape[1], np.float32)
    parallel.each(
        lambda rows: _log_sums(sources.copy(), Y, rows.start, rows.stop, axes_of(Y), logs), _pieces(len(Y))
    )
    if not by_row:
        logs[:] = np.logaddexp.reduce(logs[: len(Y)], dtype=np.float64) - math.log(len(Y))
    return logs


def repel_gaussian(Y: np.ndarray, by_row: bool, push: np.ndarray) -> float:
    """Fills `push` with Σⱼ n·q (yᵢ − yⱼ), already normalised, and so returns n for Z."""
    sources, logs = _columns(Y, _NOWHERE), gaussian_log_sums(Y, by_row)
    parallel.each(
        lambda rows: _gaussian_push(sources, Y, logs, rows.start, rows.stop, axes_of(Y), push),
        _pieces(len(Y)),
    )
    return float(len(Y))


@formula
def _offsets(here: Any, sources: Array, at: int, axes: Axes) -> Any:
    return here - simd.load_rows(sources, at, sources.shape[1], axes, WIDTH)


@kernel
def _log_sums(sources: Array, Y: Array, first: int, last: int, axes: Axes, logs: Array) -> None:
    for i in range(first, last):
        here = simd.point(Y, i, axes)
        sources[0, i] = _NOWHERE
        least, total = simd.zeros(1, WIDTH) + np.inf, simd.zeros(1, WIDTH)
        for at in range(0, len(Y), WIDTH):
            offset = _offsets(here, sources, at, axes)
            least = simd.lesser(least, simd.fold(offset * offset))
        nearest = simd.minima(least)[0]
        for at in range(0, len(Y), WIDTH):
            offset = _offsets(here, sources, at, axes)
            total += math.exp(simd.lesser(nearest - simd.fold(offset * offset), 0))
        sources[0, i] = here[0]
        logs[i] = math.log(simd.sums(total)[0]) - nearest


@kernel
def _gaussian_push(
    sources: Array, Y: Array, logs: Array, first: int, last: int, axes: Axes, push: Array,
) -> None:  # fmt: skip
    for i in range(first, last):
        here, force = simd.point(Y, i, axes), simd.zeros(axes, WIDTH)
        for at in range(0, len(Y), WIDTH):
            offset = _offsets(here, sources, at, axes)
            energy = 0 - simd.fold(offset * offset)
            # Only a point's term for itself, which has no offset, can reach the bound.
            own = math.exp(simd.lesser(energy - logs[i], 40))
            theirs = math.exp(simd.lesser(energy - simd.load(logs, at, WIDTH), 40))
            force += 0.5 * (own + theirs) * offset
        simd.set_point(push, i, simd.sums(force))


def _columns(Y: np.ndarray, padding: float) -> np.ndarray:
    columns = np.full((Y.shape[1], len(Y) + WIDTH), padding, np.float32)
    columns[:, : len(Y)] = Y.T
    return columns


def _pieces(n: int) -> list[slice]:
    return parallel.pieces(n, max(_PAIRS_PER_PIECE / n, 64))
