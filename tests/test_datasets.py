import numpy as np
import pytest
from scipy.spatial.distance import pdist

from tsnekit import datasets, quality

GENERATORS = [
    datasets.routes,
    datasets.blobs,
    datasets.unequal_spreads,
    datasets.unequal_distances,
    datasets.gaussian_noise,
    datasets.sheet,
]


def centers_of(data):
    return np.array([data.X[data.labels == label].mean(axis=0) for label in np.unique(data.labels)])


@pytest.mark.parametrize("generate", GENERATORS)
def test_a_seed_fixes_the_data(generate):
    X = generate(101, random_state=1).X
    assert len(X) == 101
    assert np.array_equal(X, generate(101, random_state=1).X)
    assert not np.array_equal(X, generate(101, random_state=2).X)
    with pytest.raises(ValueError, match="n must be"):
        generate(1)


@pytest.mark.parametrize("n_factors", [1, 2, 3, 4])
def test_routes_without_curvature_or_noise_are_flat(n_factors):
    X = datasets.routes(n_factors=n_factors, curvature=0, noise=0).X
    assert X.shape == (300, len(datasets.ROUTE_COLUMNS))
    assert np.linalg.matrix_rank(X, tol=1e-8) == n_factors
    assert np.allclose(X.std(axis=0, ddof=1), 1)


def test_curvature_hides_the_factors_from_pca():
    def r2(data):
        return quality.factor_r2(data.factors, np.linalg.svd(data.X, full_matrices=False)[0][:, :2])

    assert r2(datasets.routes(curvature=0)) > 0.95
    assert r2(datasets.routes()) < 0.7


def test_special_trips_stretch_the_second_factor_and_nothing_else():
    plain, special = datasets.routes(), datasets.routes(special=0.05)
    assert special.labels.sum() == 15
    assert np.allclose(abs(special.factors / plain.factors), np.where(special.labels[:, None], [1, 10], 1))
    assert special.color is special.labels
    assert np.array_equal(plain.color, plain.factors[:, 0])


def test_the_planted_ratios_are_in_the_data():
    assert np.allclose(pdist(centers_of(datasets.blobs(3000, centers=4))), 20, rtol=0.02)
    assert np.allclose(pdist(centers_of(datasets.unequal_distances(3000))), [20, 200, 200], rtol=0.02)
    data = datasets.unequal_spreads(3000)
    assert [data.X[data.labels == g].std(axis=0).mean() for g in (0, 1)] == pytest.approx([1, 10], rel=0.05)


def test_the_sheet_keeps_its_distances():
    data = datasets.sheet(noise=0)
    assert np.allclose(pdist(data.X), pdist(data.factors))


@pytest.mark.parametrize("wrong", [{"n_factors": 5}, {"special": 2}, {"noise": -1}, {"curvature": np.nan}])
def test_impossible_routes_are_refused(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        datasets.routes(**wrong)
