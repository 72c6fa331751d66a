import numpy as np
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist, squareform
from sklearn.manifold._t_sne import _joint_probabilities

from tsnekit.graph import Affinities, Neighbors, calibrate, find_neighbors
from tsnekit.graph.distinct import distinct_rows, row_hashes
from tsnekit.graph.metric import EUCLIDEAN
from tsnekit.graph.symmetry import symmetrize

X = np.random.default_rng(0).normal(size=(300, 6))


def as_matrix(edges):
    n = len(edges.order)
    matrix = np.zeros((n, n))
    for block in edges.blocks:
        rows = np.repeat(np.arange(n)[block.points], np.diff(block.graph.indptr))
        np.add.at(matrix, (edges.order[rows], edges.order[block.graph.indices]), block.graph.values)
    return matrix * edges.weight_scale / n


@pytest.mark.parametrize("perplexity", [1.5, 5, 30, 88])
@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
def test_each_row_has_the_perplexity(perplexity, scale):
    p = calibrate(find_neighbors(X * scale, 90), perplexity).conditional.values.reshape(len(X), -1)
    np.testing.assert_allclose(p.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(np.exp(stats.entropy(p, axis=1)), perplexity, rtol=1e-3)


def test_full_p_is_scikit_learns():
    expected = squareform(_joint_probabilities(cdist(X, X, "sqeuclidean"), 30, 0))
    P = calibrate(find_neighbors(X, len(X) - 1), 30).joint().toarray()
    np.testing.assert_allclose(P, expected, rtol=5e-3, atol=1e-9)


def test_several_perplexities_give_the_mean():
    neighbors = find_neighbors(X, 90)
    mean = (calibrate(neighbors, 5).joint() + calibrate(neighbors, 30).joint()) / 2
    np.testing.assert_allclose(
        calibrate(neighbors, [5, 30]).joint().toarray(), mean.toarray(), rtol=1e-4, atol=1e-12
    )


def test_ties_short_rows_and_empty_rows():
    distances = sparse.csr_array(([2.0, 2, 2, 0, 0, 9, 5], [1, 2, 3, 0, 2, 3, 0], [0, 3, 6, 7, 7]), (4, 4))
    p = calibrate(Neighbors.from_sparse(distances), 1.5).conditional.to_csr().toarray()
    np.testing.assert_allclose(
        p, [[0, 1 / 3, 1 / 3, 1 / 3], [0.5, 0, 0.5, 0], [1, 0, 0, 0], [0, 0, 0, 0]], atol=1e-6
    )


@pytest.mark.parametrize("seed", range(5))
def test_edges_are_the_joint_p(seed):
    rng = np.random.default_rng(seed)
    weights = sparse.random_array((200, 200), density=rng.uniform(0.005, 0.5), rng=rng)
    affinities = Affinities(Affinities.from_matrix(weights).conditional, order=rng.permutation(200))
    edges, P = symmetrize(affinities), affinities.joint()
    np.testing.assert_allclose(as_matrix(edges), P.toarray(), rtol=1e-5)
    assert edges.entropy == pytest.approx(stats.entropy(P.data), rel=1e-5)


def test_thinning_keeps_the_heaviest_edges_and_the_whole_entropy():
    affinities = calibrate(find_neighbors(X, 90), 30)
    edges, P = symmetrize(affinities, 0.9), affinities.joint().toarray()
    kept = as_matrix(edges) > 0
    assert P[kept].sum() == pytest.approx(0.9, abs=0.005)
    assert P[kept].min() >= P[~kept].max() * 0.999
    assert edges.entropy == pytest.approx(stats.entropy(P.ravel()), rel=1e-5)


def test_a_point_with_only_light_edges_keeps_them():
    weights = np.ones((20, 20))
    weights[0] = weights[:, 0] = 1e-4
    assert as_matrix(symmetrize(Affinities.from_matrix(weights), 0.9))[0].any()


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array])
def test_distinct_rows_match_numpy(form):
    values = np.random.default_rng(0).choice([0.0, -0.0, 1.0, 1 + 1e-12], size=(2000, 4))
    found = distinct_rows(form(values), EUCLIDEAN)
    np.testing.assert_array_equal(found.first, np.sort(np.unique(values, axis=0, return_index=True)[1]))
    np.testing.assert_array_equal(values[found.first][found.inverse], values)
    np.testing.assert_array_equal(row_hashes(form(values)), row_hashes(values))


def test_a_hash_collision_does_not_merge_rows(monkeypatch):
    monkeypatch.setattr("tsnekit.graph.distinct.row_hashes", lambda X: np.zeros(len(X), np.uint64))
    assert distinct_rows(np.array([[1], [2], [1]]), EUCLIDEAN).inverse.tolist() == [0, 1, 0]
