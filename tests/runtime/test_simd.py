import math

import numba
import numpy as np
import pytest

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
