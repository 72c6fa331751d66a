import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits

from tsnekit.graph import calibrate, find_neighbors
from tsnekit.graph.coarsening import coarsen
from tsnekit.graph.continuum import has_continuum, intrinsic_dimensions
from tsnekit.layout.anchors import clumping


def picks_of(X):
    return calibrate(find_neighbors(X, random_state=0)).conditional


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_clumping_is_the_negentropy(dimensions):
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(5000, dimensions))
    assert clumping(cloud * np.arange(1, dimensions + 1) + 7) == pytest.approx(0, abs=0.15)
    cloud[::2, 0] += 20  # twice the room, in a Gaussian that is √101 times as wide
    assert clumping(cloud) == pytest.approx(np.log(101**0.5 / 2), abs=0.25)


@pytest.mark.parametrize(("dimensions", "noise"), [(1, 0), (1, 0.003), (2, 0)])
def test_the_dimension_of_a_curve_or_sheet(dimensions, noise):
    rng = np.random.default_rng(0)
    X = rng.normal(0, noise, (5000, 10))
    X[:, :dimensions] += rng.random((5000, dimensions))
    assert np.median(intrinsic_dimensions(picks_of(X), np.arange(20))) == pytest.approx(dimensions, abs=0.35)


def test_groups_and_clouds_are_no_continuum():
    rng = np.random.default_rng(0)
    row_of_groups = rng.normal(size=(4000, 10))
    row_of_groups[:, 0] += 8 * (np.arange(4000) % 5)
    for X in load_digits().data, rng.normal(size=(4000, 5)), row_of_groups:
        assert not has_continuum(picks_of(X))


@pytest.mark.parametrize("size", [2, 5, 14])
def test_a_coarse_graph_sums_the_picks_between_bundles(size):
    picks = picks_of(np.random.default_rng(size).normal(size=(500, 3)))
    coarse = coarsen(picks, size, seed=0)
    assert np.array_equal(coarse.bundle_of[coarse.leaders], np.arange(len(coarse.leaders)))
    assert 500 / size / 2 < len(coarse.leaders) < 2 * 500 / size
    members = sparse.csr_array((np.ones(500), coarse.bundle_of, np.arange(501)))
    expected = (members.T @ picks.to_csr() @ members).toarray()
    np.fill_diagonal(expected, 0)
    assert np.allclose(coarse.conditional.to_csr().toarray(), expected / expected.sum(1)[:, None], atol=1e-5)
