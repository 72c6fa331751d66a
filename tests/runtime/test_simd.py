import math
import os
from contextlib import nullcontext

import numba
import numpy as np
import pytest

from tsnekit.graph.rows import SparseRows
from tsnekit.graph.symmetry import EdgeBlock
from tsnekit.layout import Settings
from tsnekit.layout.attraction import attract
from tsnekit.runtime import simd


@numba.njit
def exp_and_power(x, exponent, exps, powers):
    for at in range(0, len(x), 8):
        values = simd.load(x, at, 8)
        simd.store(exps, at, math.exp(0 - values))
        simd.store(powers, at, values**exponent)


@numba.njit
def gathered(points, indices, axes, out):
    simd.store(out, 0, simd.gather(points, indices, 0, axes))


@pytest.mark.parametrize("exponent", [1.0, 1.5, 0.6, 3.0])
def test_exp_and_power_match_numpy(exponent):
    x = np.geomspace(1e-6, 79, 4000).astype(np.float32)
    exps, powers = np.empty_like(x), np.empty_like(x)
    exp_and_power(x, exponent, exps, powers)
    np.testing.assert_allclose(exps, np.exp(-x.astype(float)), rtol=1e-5)
    np.testing.assert_allclose(powers, x.astype(float) ** exponent, rtol=1e-5)


def test_exp_underflows_to_zero():
    x = np.array([81, 100, 1e3, 1e6, 1e12, 1e30, 3e38, np.inf], np.float32)
    exps = np.ones_like(x)
    exp_and_power(x, 1.0, exps, np.empty_like(x))
    assert not exps.any()


@pytest.mark.parametrize("dimensions", [1, 2, 3, 4])
def test_gather_transposes_the_chosen_rows(dimensions):
    rng = np.random.default_rng(0)
    points, indices = rng.random((50, dimensions), np.float32), rng.integers(50, size=8, dtype=np.int32)
    out = np.empty((dimensions, 8), np.float32)
    gathered(points, indices, (0,) * dimensions, out)
    np.testing.assert_array_equal(out, points[indices].T)


def loads(array, at):
    return simd.sums(simd.load(array, at, 8))


def loads_rows(array, at):
    return simd.sums(simd.load_rows(array, at, 10, (0, 0), 4))


def stores(array, at):
    simd.store(array, at, simd.zeros(2, 4))


def stores_rows(array, at):
    simd.store_rows(array, at, 10, simd.zeros(2, 4))


def reads_a_point(array, row):
    return simd.point(array, row, (0, 0, 0))


def sets_a_point(array, row):
    simd.set_point(array, row, (array[0], array[0]))


def gathers_a_row(array, row):
    return simd.sums(simd.gather(array, np.full(8, row, np.int32), 0, (0, 0)))


def gathers_by_indices(array, at):
    return simd.sums(simd.gather(array, np.zeros(10, np.int32), at, (0,)))


@pytest.mark.parametrize(
    ("function", "last"),
    [
        (loads, 17),
        (loads_rows, 11),
        (stores, 17),
        (stores_rows, 11),
        (reads_a_point, 7),
        (sets_a_point, 11),
        (gathers_a_row, 11),
        (gathers_by_indices, 2),
    ],
)
def test_bounds_checking_covers_every_entry_of_an_access(function, last):
    checked, array = numba.njit(boundscheck=True)(function), np.zeros(25, np.float32)
    checked(array, 0)
    checked(array, last)
    for outside in -1, last + 1:
        with pytest.raises(IndexError):
            checked(array, outside)


def test_the_products_kernels_are_checked_exactly_when_that_is_asked_for():
    """It shows that `make bounds` can fail. The weights are one short, but the memory after them is ours."""
    indptr, Y = np.array([0, 8]), np.zeros((2, 2), np.float32)
    edges = SparseRows(indptr, np.ones(8, np.int32), np.ones(8, np.float32)[:7])
    pull, stiffness = np.empty_like(Y), np.empty(2, np.float32)
    with pytest.raises(IndexError) if os.environ.get("NUMBA_BOUNDSCHECK") == "1" else nullcontext():
        attract(Y, EdgeBlock(slice(0, 1), edges), Settings().similarity, pull, stiffness)
        assert stiffness[0] == 8
