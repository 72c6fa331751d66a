import pickle

import numpy as np
import pytest
from scipy import sparse, spatial
from scipy.spatial.distance import cdist, pdist
from sklearn import manifold
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.neighbors import NearestNeighbors, kneighbors_graph
from sklearn.preprocessing import PolynomialFeatures

from tsnekit import TSNE, datasets, quality

NEIGHBOR_SCORES = [quality.trustworthiness, quality.continuity, quality.neighbor_recall]
SCORES = [*NEIGHBOR_SCORES, quality.kl_divergence, quality.distance_fidelity]


def shadow(n, seed=0):
    """Data, and a fair but imperfect map of it."""
    X = np.random.default_rng(seed).normal(size=(n, 6)) * [5, 4, 1, 1, 1, 1]
    return X, X[:, :2].copy()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "manhattan", "canberra"])
@pytest.mark.parametrize("k", [1, 5, 40])
def test_trustworthiness_is_scikit_learns(metric, k):
    X, Y = shadow(200)
    expected = manifold.trustworthiness(X, Y, n_neighbors=k, metric=metric)
    assert quality.trustworthiness(X, Y, n_neighbors=k, metric=metric) == pytest.approx(expected, abs=1e-12)


def test_ties_rank_as_in_scikit_learn():
    X = datasets.digits().X[:500]
    Y = X @ np.random.default_rng(0).normal(size=(64, 2))
    assert quality.trustworthiness(X, Y) == pytest.approx(manifold.trustworthiness(X, Y), abs=1e-12)


def test_continuity_is_trustworthiness_the_other_way_round():
    X, Y = shadow(200)
    assert quality.continuity(X, Y) == pytest.approx(manifold.trustworthiness(Y, X), abs=1e-12)


def test_recall_counts_shared_neighbours():
    X, Y = shadow(200)
    true, seen = (NearestNeighbors(n_neighbors=10).fit(points).kneighbors()[1] for points in (X, Y))
    expected = [len(set(a) & set(b)) / 10 for a, b in zip(true, seen, strict=True)]
    assert quality.neighbor_recall(X, Y, per_point=True) == pytest.approx(expected)


def test_kl_is_the_sum_over_all_pairs():
    X, Y = shadow(61)  # so that 3 × perplexity neighbours are all the rows
    squared = (cdist(X, X) ** 2).astype(np.float32)
    p = manifold._t_sne._joint_probabilities(squared, 20, 0)
    w = 1 / (1 + pdist(Y) ** 2)
    expected = 2 * p @ np.log(p / (w / (2 * w.sum())))
    assert quality.kl_divergence(X, Y, perplexity=20) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_kl_is_what_a_fit_reports(dimensions):
    X = datasets.routes().X
    model = TSNE(dimensions, random_state=0).fit(X)
    assert quality.kl_divergence(X, model.embedding_) == pytest.approx(model.kl_divergence_, rel=1e-3)


def test_fidelity_correlates_each_half_of_the_pairs():
    X, Y = shadow(200)
    true, seen = pdist(X), pdist(Y)
    near = true <= np.median(true)
    expected = [np.corrcoef(true[half], seen[half])[0, 1] for half in (near, ~near)]
    assert quality.distance_fidelity(X, Y) == pytest.approx(expected)


def test_factor_r2_is_a_quadratic_regression_weighted_by_variance():
    X, Y = shadow(200)
    factors = np.c_[Y[:, 0] * Y[:, 1] + 9 * X[:, 2], X[:, 3]]
    terms = PolynomialFeatures(2).fit_transform(Y)
    fitted = LinearRegression().fit(terms, factors).predict(terms)
    expected = r2_score(factors, fitted, multioutput="variance_weighted")
    assert quality.factor_r2(factors, Y * 1e9 + 1e12) == pytest.approx(expected)


def test_procrustes_and_align():
    X, A = shadow(100)
    assert quality.procrustes(A, X[:, 1:3]) == pytest.approx(spatial.procrustes(A, X[:, 1:3])[2])
    moved = 7 * A @ [[0.6, 0.8], [0.8, -0.6]] + 3
    assert quality.procrustes(A, moved) == pytest.approx(0, abs=1e-12)
    assert np.allclose(quality.align(moved, A), A)


@pytest.mark.parametrize("score", [*SCORES[:-1], lambda *a, **k: quality.distance_fidelity(*a, **k).far])
def test_the_stated_error_is_the_real_one(score):
    X, Y = shadow(1000)
    exact = score(X, Y)
    estimates = [score(X, Y, sample_size=150, random_state=seed) for seed in range(25)]
    misses = np.array([(estimate - exact) / estimate.error for estimate in estimates])
    assert exact.error == 0
    assert 0.55 < np.sqrt(np.mean(misses**2)) < 1.6


@pytest.mark.parametrize("score", NEIGHBOR_SCORES)
def test_large_inputs_are_sampled_and_come_per_point(score):
    X, Y = shadow(6000)
    exact, estimate = score(X, Y, sample_size=None), score(X, Y)
    assert abs(estimate - exact) < 4 * estimate.error
    assert estimate == score(X, Y, n_jobs=1)
    assert score(X, Y, per_point=True).mean() == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    "change", [sparse.coo_matrix, np.asfortranarray, lambda X: X * 1e-20, lambda X: X * 1e20]
)
def test_form_and_scale_do_not_matter(score, metric, change):
    X, Y = shadow(120)
    assert score(change(X), Y, metric=metric) == pytest.approx(score(X, Y, metric=metric), rel=1e-3)


@pytest.mark.parametrize("score", SCORES)
def test_offsets_repeats_and_own_distances_do_not_matter(score):
    X, Y = shadow(120)
    expected, rows = pytest.approx(score(X, Y), rel=1e-3), np.r_[:120, [7] * 300]
    assert score(X + 1e9, Y) == expected
    assert score(X[rows], Y[rows]) == expected
    assert score(cdist(X[rows], X[rows]), Y[rows], metric="precomputed") == expected


def test_a_sparse_graph_serves_the_scores_that_need_only_neighbours():
    X, Y = shadow(200)
    graph = kneighbors_graph(X, 90, mode="distance")
    for score in (quality.neighbor_recall, quality.continuity, quality.kl_divergence):
        assert score(graph, Y, metric="precomputed") == pytest.approx(score(X, Y), rel=1e-4)
    with pytest.raises(ValueError, match="all distances"):
        quality.trustworthiness(graph, Y, metric="precomputed")


@pytest.mark.parametrize("score", SCORES)
def test_bad_input_is_refused_with_its_place(score):
    X, Y = shadow(50)
    with pytest.raises(ValueError, match="49 rows where 50"):
        score(X, Y[1:])
    with pytest.raises(ValueError, match="sample_size"):
        score(X, Y, sample_size=0.5)
    Y[4, 1] = np.inf
    with pytest.raises(ValueError, match="map contains infinity in row 4, column 1"):
        score(X, Y)
    X[3, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in row 3, column 2"):
        score(X, Y)


def test_too_many_neighbours_are_refused():
    with pytest.raises(ValueError, match="from 1 to 9"):
        quality.trustworthiness(*shadow(20), n_neighbors=10)


def test_a_collapsed_map_scores_as_chance():
    X, Y = shadow(300)
    assert quality.trustworthiness(X, 0 * Y) == pytest.approx(0.5, abs=0.15)
    assert quality.distance_fidelity(X, 0 * Y) == (0, 0)


def test_a_score_survives_pickling():
    score = pickle.loads(pickle.dumps(quality.Score(0.5, 0.1)))
    assert (score, score.error) == (0.5, 0.1)
