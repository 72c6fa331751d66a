import numpy as np
import pytest
from scipy.spatial import KDTree, procrustes
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score

from tsnekit import TSNE, datasets, graph, layout, quality
from tsnekit.layout import warp


def embed(X, **settings):
    return TSNE(random_state=0, **settings).fit_transform(X)


def log_radii(points):
    return np.log(KDTree(points).query(points, 16)[0].mean(axis=1))


@pytest.mark.parametrize("share", [0.05, 0.1])
@pytest.mark.parametrize("form", ["data", "distances", "random start", "classic"])
def test_global_weight_shows_the_special_trips_as_pca_does_and_keeps_the_neighbours(share, form):
    routes = datasets.routes(special=share, random_state=0)
    X = (routes.X - routes.X.mean(axis=0)) / routes.X.std(axis=0)
    settings = {
        "data": {},
        "distances": {"metric": "precomputed"},
        "random start": {"init": "random"},
        "classic": {"optimizer": "classic"},
    }[form]
    Y = embed(cdist(X, X) if form == "distances" else X, global_weight=0.5, **settings)
    linear = quality.factor_r2(routes.factors, PCA(2).fit_transform(X))
    assert quality.factor_r2(routes.factors, embed(X)) < linear - 0.2
    assert quality.factor_r2(routes.factors, Y) > linear - 0.03
    assert quality.trustworthiness(X, Y, n_neighbors=10) > 0.965


@pytest.mark.parametrize("rows", [400, 8000])
def test_global_weight_leads_from_t_sne_to_pca_at_any_size(rows):
    X = make_blobs(rows, 20, centers=10, cluster_std=4, random_state=0)[0]
    linear = PCA(2).fit_transform(X)
    apart = [procrustes(linear, embed(X, global_weight=weight))[2] for weight in (0, 0.5, 1)]
    assert apart[0] > 1.5 * apart[1] > 3 * apart[2]


def test_density_weight_on_digits(digits, recall):
    plain, Y = embed(digits), embed(digits, density_weight=0.5)
    assert np.corrcoef(log_radii(digits), log_radii(plain))[0, 1] < 0.7
    assert np.corrcoef(log_radii(digits), log_radii(Y))[0, 1] > 0.75
    assert recall(digits, Y) > 0.97 * recall(digits, plain)


@pytest.mark.parametrize("rows", [300, 3000])
@pytest.mark.parametrize(("weight", "least", "most"), [(0, 0.8, 1.25), (0.5, 2.3, 4.5), (1, 5, 15)])
def test_a_group_of_ten_times_the_spread_grows_by_ten_to_the_weight(rows, weight, least, most):
    rng = np.random.default_rng(0)
    Y = embed(np.r_[rng.normal(size=(rows, 10)), rng.normal(100, 10, (rows, 10))], density_weight=weight)
    assert least < Y[rows:].std(axis=0).mean() / Y[:rows].std(axis=0).mean() < most


@pytest.mark.parametrize("weight", [0.2, 0.4, 1])
def test_density_weight_keeps_groups_apart_and_neighbours_together(weight, recall):
    rng, group = np.random.default_rng(0), np.arange(2400) % 6
    X = 100 * np.eye(6, 10)[group] + np.geomspace(1, 10, 6)[group, None] * rng.normal(size=(2400, 10))
    plain, Y = embed(X), embed(X, density_weight=weight)
    assert (group[KDTree(Y).query(Y, 30)[1]] == group[:, None]).all()
    assert silhouette_score(Y, group) > 0.85 * silhouette_score(plain, group)
    assert recall(X, Y) > 0.95 * recall(X, plain)


def test_bending_brings_the_distances_into_order_and_keeps_the_neighbours(digits, recall):
    plain = embed(digits)
    bent = warp.bend_toward_distances(plain, digits, strength=1, seed=0)
    before, after = (spearmanr(pdist(digits[::3]), pdist(Y[::3]))[0] for Y in (plain, bent))
    assert after > before + 0.08
    assert recall(digits, bent) > 0.92 * recall(digits, plain)


@pytest.mark.parametrize("shape", [(2, 1), (3, 2), (50, 3), (1500, 2)])
def test_a_sheet_that_nothing_pulls_keeps_its_shape(shape):
    Y = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    Y[len(Y) // 2 :] = Y[-1]  # points on each other
    for bent in warp.resize_by_density(Y, Y[:, 0], 0, 0), warp.bend_toward_distances(Y, Y**2, 0, 0):
        assert np.allclose(pdist(bent), pdist(Y), atol=0.01)


def test_density_weight_needs_distances():
    with pytest.raises(ValueError, match="needs distances"):
        layout.optimize(graph.Affinities.from_matrix(np.ones((5, 5))), layout.Settings(density_weight=1))
