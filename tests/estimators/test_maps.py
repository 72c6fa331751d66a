"""The maps themselves, for each member of the family."""

import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold._t_sne import _joint_probabilities_nn
from sklearn.neighbors import kneighbors_graph

from tsnekit import TSNE, graph, layout


def fit(X, **settings):
    return TSNE(**{"random_state": 0} | settings).fit(X)


def reference_kl(X, Y):
    distances = kneighbors_graph(X, 90, mode="distance")
    distances.data **= 2
    P, Y = _joint_probabilities_nn(distances, 30, 0).tocoo(), Y.astype(float)
    total = sum((1 / (1 + cdist(block, Y, "sqeuclidean"))).sum() for block in np.array_split(Y, 100)) - len(Y)
    p = np.maximum(P.data, 1e-300)
    return p @ (np.log(p) + np.log1p(((Y[P.row] - Y[P.col]) ** 2).sum(axis=1))) + np.log(total)


def test_digits_map_better_than_in_scikit_learn(digits, recall):
    """scikit-learn 1.9 reaches a KL of 0.760, a recall of 0.585 and a rank correlation of 0.52."""
    model = fit(digits)
    assert reference_kl(digits, model.embedding_) < 0.745
    assert recall(digits, model.embedding_) > 0.58
    assert spearmanr(pdist(digits), pdist(model.embedding_))[0] > 0.5


@pytest.mark.parametrize("shape", [(1500, 10), (30_000, 60)])
def test_reported_kl_is_against_the_true_neighbours(shape):
    X = np.random.default_rng(0).normal(size=shape)
    model = fit(X)
    assert model.kl_divergence_ == pytest.approx(reference_kl(X, model.embedding_), rel=0.01)


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        ({"method": "exact"}, 0.58),
        ({"method": "fft"}, 0.58),
        ({"method": "barnes_hut"}, 0.58),
        ({"optimizer": "classic"}, 0.575),
        ({"n_components": 1, "method": "fft"}, 0.4),
        ({"n_components": 1, "method": "barnes_hut"}, 0.4),
        ({"n_components": 3}, 0.63),
        ({"n_components": 5}, 0.66),
        ({"kernel": "gaussian"}, 0.3),
        ({"kernel": "sne"}, 0.3),
        ({"dof": 0.5}, 0.55),
        ({"init": "random"}, 0.57),
        ({"init": "spectral"}, 0.575),
        ({"perplexity": [10, 100]}, 0.56),
        ({"pca": 30}, 0.56),
        ({"max_iter": 100}, 0.55),
    ],
)
def test_each_variant_keeps_the_neighbours_of_digits(digits, recall, settings, least):
    assert recall(digits, fit(digits, **settings).embedding_) > least


def test_lasting_exaggeration_tightens_the_groups():
    X, group = make_blobs(600, 10, centers=4, random_state=0)

    def tightness(Y):
        return Y[group == 0].std(axis=0).mean() / Y.std(axis=0).mean()

    assert tightness(fit(X, exaggeration=4).embedding_) < tightness(fit(X).embedding_) / 1.5


def test_neighbours_are_those_of_the_full_space_unless_pca_is_asked_for(recall):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 6)) * [3, 3, 2, 2, 2, 2]
    flat = PCA(2).fit_transform(X)
    whole, reduced = fit(X).embedding_, fit(X, pca=2).embedding_
    assert recall(flat, reduced) > 0.75 > recall(flat, whole)
    assert recall(X, whole) > 2 * recall(X, reduced)


def test_random_starts_differ_and_are_not_drawn_to_pca(digits):
    first, second = (fit(digits[:600], init="random", random_state=seed).embedding_ for seed in (0, 1))
    assert procrustes(first, second)[2] > 0.05


@pytest.mark.parametrize("optimizer", ["auto", "classic"])
@pytest.mark.parametrize("max_iter", [1, 2, 7, 100])
def test_max_iter_bounds_the_steps(digits, optimizer, max_iter):
    steps = []
    model = fit(
        digits[:200], max_iter=max_iter, optimizer=optimizer, callback=lambda step, Y: steps.append(step)
    )
    assert steps == list(range(1, max_iter + 1))
    assert model.n_iter_ == max_iter - 1


def test_callback_sees_each_map_in_the_rows_order_and_can_stop(digits):
    X, seen = digits[np.r_[:400, :50]], []
    model = fit(X, callback=lambda step, Y: seen.append(Y) or step == 20)
    assert (len(seen), model.n_iter_, model.outcome_) == (20, 19, "stopped")
    np.testing.assert_array_equal(seen[-1], model.embedding_)
    assert not np.array_equal(seen[-3], seen[-1])


@pytest.mark.parametrize(
    ("settings", "steps"), [({"min_grad_norm": 1e9}, 300), ({"n_iter_without_progress": -1}, 300)]
)
def test_stopping_rules_wait_for_the_end_of_exaggeration(digits, settings, steps):
    model = fit(digits[:200], optimizer="classic", **settings)
    assert (model.n_iter_ + 1, model.outcome_) == (steps, "converged")


def test_a_tiny_start_is_not_taken_for_convergence(digits, recall):
    X = digits[:500]
    init = 1e-12 * np.random.default_rng(0).normal(size=(500, 2))
    for optimizer in "auto", "classic":
        assert recall(X, fit(X, init=init, optimizer=optimizer).embedding_) > 0.65


def test_a_run_that_blows_up_gives_its_last_finite_map(digits):
    with pytest.warns(ConvergenceWarning, match="blew up at step"):
        model = fit(digits[:300], kernel="gaussian", learning_rate=1e4)
    assert model.outcome_ == "diverged"
    assert np.isfinite(model.embedding_).all()
    assert np.isfinite(model.kl_divergence_)


@pytest.mark.parametrize("method", ["fft", "barnes_hut"])
def test_an_absurd_learning_rate_stays_finite(digits, method):
    assert np.isfinite(fit(digits, learning_rate=1e8, method=method, max_iter=60).embedding_).all()


def test_own_neighbours_and_own_p_enter_through_the_stages(digits, recall):
    distances = cdist(digits, digits)
    indices = distances.argsort()[:, :91]
    affinities = graph.calibrate(
        graph.Neighbors.from_arrays(indices, np.take_along_axis(distances, indices, 1))
    )
    for given in affinities, graph.Affinities.from_matrix(1e6 * affinities.joint()):
        result = layout.optimize(given, random_state=0)
        assert recall(digits, result.embedding) > 0.575
        assert result.kl_divergence == pytest.approx(reference_kl(digits, result.embedding), rel=0.01)
