"""Continuous data stays in one piece, and `separation` puts space between groups and nowhere else."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial import KDTree
from scipy.stats import spearmanr
from sklearn.datasets import make_swiss_roll
from sklearn.metrics import silhouette_score

from tsnekit import TSNE, graph, layout
from tsnekit.layout import strategy
from tsnekit.pipeline import checkpoint


def embed(X, **settings):
    return TSNE(**{"random_state": 0} | settings).fit_transform(X)


def pieces(Y):
    """Parts of 20 points or more, with a gap of 1.5 % of the map's width around them."""
    parts = fcluster(linkage(Y, "single"), 0.015 * np.ptp(Y, axis=0).max(), "distance")
    return (np.bincount(parts) >= 20).sum()


def ring(rows, seed=0):
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, 2 * np.pi, rows)
    return np.c_[np.cos(angle), np.sin(angle)] @ rng.normal(size=(2, 8)) + rng.normal(0, 0.005, (rows, 8))


def touching_groups(rows, seed=0):
    rng = np.random.default_rng(seed)
    group = np.arange(rows) % 6
    return 4 * np.eye(6, 8)[group] + rng.normal(size=(rows, 8)), group


@pytest.fixture(params=["sketched", "in full"])
def either_way(request, monkeypatch):
    """Lets a small input take the way of a large one."""
    if request.param == "sketched":
        monkeypatch.setattr(strategy, "_SKETCHED_ROWS", 0)


@pytest.mark.parametrize("settings", [{}, {"init": "random"}, {"init": "spectral"}, {"n_components": 3}])
def test_a_ring_stays_whole(settings):
    assert pieces(embed(ring(4000), **settings)) == 1


def test_plain_t_sne_tears_the_ring_and_reaches_no_lower_kl():
    plain, default = (TSNE(random_state=0, separation=s).fit(ring(4000, seed=1)) for s in (0, "auto"))
    assert pieces(plain.embedding_) > 5 * pieces(default.embedding_)
    assert default.kl_divergence_ < plain.kl_divergence_


def test_a_roll_is_unrolled():
    X, along = make_swiss_roll(4000, noise=0.1, random_state=0)
    Y = embed(X)
    assert pieces(Y) < pieces(embed(X, separation=0)) / 2
    lengthwise = np.linalg.svd(Y - Y.mean(axis=0), full_matrices=False)[0][:, 0]
    assert abs(spearmanr(along, lengthwise)[0]) > 0.98


def test_a_ring_beside_groups_stays_whole_and_they_stay_apart():
    rng, group = np.random.default_rng(0), np.arange(2000) % 4
    Y = embed(np.r_[ring(2000), 30 * np.eye(4, 8)[group] + rng.normal(size=(2000, 8))])
    assert pieces(Y) == 5


@pytest.mark.parametrize("dimensions", [2, 3])
def test_separation_parts_groups_and_keeps_the_neighbours(either_way, recall, dimensions):
    X, group = touching_groups(4000)
    plain, parted = (embed(X, separation=s, n_components=dimensions) for s in (0, 0.5))
    assert silhouette_score(parted, group) > silhouette_score(plain, group) + 0.05
    assert recall(X, parted) > 0.92 * recall(X, plain)


@pytest.mark.parametrize("settings", [{"optimizer": "classic"}, {"init": "array"}, {"density_weight": 0.5}])
def test_separation_can_be_asked_of_any_run(settings):
    X, group = touching_groups(1200)
    settings = {"init": X[:, :2] / 2} if "init" in settings else settings
    plain, parted = (silhouette_score(embed(X, separation=s, **settings), group) for s in (0, 0.7))
    assert parted > plain + 0.05


@pytest.mark.parametrize("columns", [4, 10, 50])
def test_noise_is_let_go(either_way, recall, columns):
    X = np.random.default_rng(0).normal(size=(3000, columns))
    assert recall(X, embed(X, separation=0.5)) > recall(X, embed(X, separation=0)) - 0.01


@pytest.mark.parametrize(
    "settings", [{"optimizer": "classic"}, {"method": "exact"}, {"kernel": "gaussian"}, {"init": "array"}]
)
def test_auto_leaves_published_methods_and_given_starts_alone(settings):
    X = ring(300)
    settings = ({"init": X[:, :2]} if "init" in settings else settings) | {"max_iter": 100}
    assert np.array_equal(embed(X, **settings), embed(X, separation=0, **settings))


def test_rare_groups_stay_together(either_way):
    X, members = touching_groups(4000)[0], np.arange(40).reshape(8, 5)
    X = np.c_[X, np.zeros((4000, 8))]
    X[members, 8 + np.arange(8)[:, None]] = 20
    Y = embed(X, separation=0.5)
    assert np.array_equal(np.sort(KDTree(Y).query(Y[members[:, 0]], 5)[1]), members)


@pytest.mark.parametrize("settings", [{}, {"density_weight": 1}])
def test_new_points_land_in_their_groups(either_way, settings):
    X = touching_groups(4500)[0]
    model = TSNE(random_state=0, separation=0.5, **settings).fit(X[:4000])
    Y, placed = model.embedding_, model.transform(X[4000:])
    index, neighbors = KDTree(Y), KDTree(X[:4000]).query(X[4000:], 10)[1]
    assert np.median(index.query(placed)[0]) < 2 * np.median(index.query(Y, 2)[0][:, 1])
    to_neighbors = np.linalg.norm(Y[neighbors] - placed[:, None], axis=2).min(axis=1)
    assert np.quantile(to_neighbors, 0.95) < 0.02 * np.ptp(Y)


@pytest.mark.parametrize("last", [10, 95])
@pytest.mark.parametrize("X", [ring(1500), touching_groups(3000)[0]], ids=["continuum", "groups"])
def test_the_bits_depend_on_neither_threads_nor_a_resume(monkeypatch, tmp_path, X, last):
    monkeypatch.setattr(strategy, "_SKETCHED_ROWS", 0)
    monkeypatch.setattr(checkpoint, "_LEAST_PAUSE", 0)
    monkeypatch.setattr(checkpoint, "_PAUSE_PER_WRITE", 0)
    settings, steps = {"separation": 0.5, "density_weight": 0.5, "checkpoint": tmp_path / "run"}, []
    embed(X, **settings, callback=lambda step, Y: step == last)
    monkeypatch.setattr(checkpoint, "_LEAST_PAUSE", 1000)
    resumed = embed(X, **settings, n_jobs=3, callback=lambda step, Y: steps.append(step))
    assert steps[0] == last
    assert np.array_equal(resumed, embed(X, **settings | {"checkpoint": None}, n_jobs=1))


def test_a_path_with_lone_points_and_pairs_is_laid_out():
    links = np.eye(400, k=1)
    links[300:340:2], links[340:] = 0, 0
    Y = layout.optimize(graph.Affinities.from_matrix(links + links.T), random_state=0).embedding
    assert np.isfinite(Y).all()
    assert np.linalg.norm(np.diff(Y[:300], axis=0), axis=1).max() < 0.05 * np.ptp(Y[:300])
