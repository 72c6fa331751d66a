import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import NearestNeighbors

from tsnekit.graph import Neighbors, find_neighbors
from tsnekit.graph.codes import CodeTiles
from tsnekit.graph.index import build_index
from tsnekit.graph.metric import EUCLIDEAN
from tsnekit.graph.mutual import tell_each_other
from tsnekit.graph.scan import SQUARES, Tiles, in_order, keep_nearest
from tsnekit.runtime import parallel


def table(neighbors):
    matrix = neighbors.to_sparse()
    return matrix.indices.reshape(matrix.shape[0], -1), matrix.data.reshape(matrix.shape[0], -1)


def assert_exact(neighbors, distances):
    indices, found = table(neighbors)
    distances = distances + np.diag(np.full(len(distances), np.inf))
    np.testing.assert_allclose(found, np.take_along_axis(distances, indices, 1), rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(np.sort(found), np.sort(distances)[:, : found.shape[1]], rtol=1e-4, atol=1e-6)
    assert (np.diff(np.sort(indices)) > 0).all()


def curved(rows, width, factors, seed=0):
    rng = np.random.default_rng(seed)
    return np.tanh(rng.normal(size=(rows, factors)) @ rng.normal(size=(factors, width)) / 3)


def true_recall(X, neighbors, metric="euclidean"):
    rows = np.random.default_rng(1).choice(len(X), 1000, replace=False)
    true = (
        NearestNeighbors(n_neighbors=11, metric=metric, algorithm="brute")
        .fit(X)
        .kneighbors(X[rows])[1][:, 1:]
    )
    return (true[:, :, None] == table(neighbors)[0][rows, None]).any(axis=2).mean()


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        *(
            (name, {})
            for name in ["euclidean", "sqeuclidean", "cosine", "correlation", "l1", "chebyshev", "canberra"]
        ),
        ("minkowski", {"p": 1}),
        ("minkowski", {"p": 3}),
        ("minkowski", {"p": 2, "w": np.arange(1.0, 8)}),
        ("seuclidean", {}),
        ("mahalanobis", {}),
    ],
)
def test_small_inputs_are_exact(metric, params):
    X = np.random.default_rng(0).normal(3, 2, size=(700, 7))
    expected = pairwise_distances(X, metric=metric, **params)
    assert_exact(find_neighbors(X, 20, metric=metric, metric_params=params), expected)


@pytest.mark.parametrize("seed", range(25))
def test_any_shape_with_many_ties_is_exact(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(2, 500)
    X = rng.integers(rng.integers(2, 6), size=(rows, rng.integers(1, 9)))
    assert_exact(find_neighbors(X, rng.integers(1, rows)), cdist(X, X))


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "manhattan"])
def test_sparse_rows_are_exact(metric):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 300)) * (rng.random((400, 300)) < np.geomspace(0.5, 0.002, 300))
    X[7] = 0
    assert_exact(find_neighbors(sparse.csr_array(X), 15, metric=metric), pairwise_distances(X, metric=metric))


def test_a_dense_row_of_zeros_is_as_far_by_cosine_as_in_scikit_learn():
    X = np.random.default_rng(0).normal(size=(60, 4))
    X[3] = 0
    assert_exact(find_neighbors(X, 59, metric="cosine"), pairwise_distances(X, metric="cosine"))


def test_groups_too_far_apart_for_float32_keep_their_own_neighbours():
    X = np.random.default_rng(0).normal(size=(900, 5))
    X[::3] += 1e9
    X[1::3] -= 1e11
    assert_exact(find_neighbors(X, 20), cdist(X, X))


def test_a_callable_gets_its_parameters():
    X = np.random.default_rng(0).normal(size=(40, 3))
    neighbors = find_neighbors(
        X, 5, metric=lambda a, b, by: by * np.abs(a - b).sum(), metric_params={"by": 7}
    )
    assert_exact(neighbors, 7 * cdist(X, X, "cityblock"))


def test_a_metric_that_gives_negative_distances_is_named():
    with pytest.raises(ValueError, match=r"metric gives the distance -1"):
        find_neighbors(np.eye(5), 2, metric=lambda a, b: -1.0)


def test_precomputed_distances_dense_and_sparse():
    X = np.random.default_rng(0).normal(size=(200, 3))
    distances = cdist(X, X)
    assert_exact(find_neighbors(distances, 10, metric="precomputed"), distances)
    assert_exact(find_neighbors(sparse.csr_array(distances), 10, metric="precomputed"), distances)


def test_own_arrays_drop_self_and_missing_entries():
    neighbors = Neighbors.from_arrays(
        [[0, 1, 2], [1, 0, -1], [2, 0, 1]], [[0, 1, 2], [0, 1, np.inf], [0, 2, 3]]
    )
    np.testing.assert_array_equal(neighbors.to_sparse().toarray(), [[0, 1, 2], [1, 0, 0], [2, 3, 0]])
    with pytest.raises(ValueError, match="between 0 and 1"):
        Neighbors.from_arrays([[1], [2]], [[1.0], [1.0]])


@pytest.mark.parametrize(
    ("width", "factors", "metric"),
    [
        (40, 6, "euclidean"),
        (40, 14, "euclidean"),
        (40, 10, "manhattan"),
        (320, 10, "cosine"),
        (1000, 8, "cosine"),
    ],
)
def test_approximate_search_holds_its_recall_and_reports_it(width, factors, metric):
    X = curved(15_000, width, factors)
    neighbors = find_neighbors(X, 45, metric=metric, random_state=0)
    recall = true_recall(X, neighbors, metric)
    assert neighbors.spotcheck is not None
    assert recall >= 0.95
    assert neighbors.recall == pytest.approx(recall, abs=0.015)
    indices, distances = table(neighbors)
    np.testing.assert_allclose(
        distances[0], pairwise_distances(X[:1], X[indices[0]], metric=metric)[0], rtol=1e-3
    )


@pytest.mark.parametrize("width", [16, 37, 400])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-4, 30), (1e4, 0)])
def test_distances_in_bytes_are_close_to_the_exact_ones(width, scale, offset):
    X = (offset + scale * 100 * curved(330, width, 10)).astype(np.float32)
    lists = np.array_split(np.arange(300), [7, 160])
    tiles = CodeTiles.pack(X[:300], lists, np.array([X[rows].mean(axis=0) for rows in lists]))
    found, squared = tiles.nearest(X[290:], 299, np.arange(290, 330), np.arange(3), np.ones((3, 40), bool))
    assert (found != np.arange(290, 330)[:, None]).all() and (np.diff(np.sort(found)) > 0).all()
    true = np.take_along_axis(cdist(X[290:], X, "sqeuclidean"), found, axis=1)
    np.testing.assert_allclose(squared, true, rtol=0.08)
    assert np.median(np.abs(squared / true - 1)) < 0.005


def test_tight_groups_that_share_a_list_with_far_rows_keep_their_neighbours():
    rng = np.random.default_rng(0)
    X = (
        (1000 * rng.normal(size=(200, 1, 20)) + rng.normal(size=(200, 70, 20)))
        .reshape(-1, 20)
        .astype(np.float32)
    )
    neighbors = find_neighbors(X, 10, random_state=0)
    assert neighbors.spotcheck and true_recall(X.astype(np.float64), neighbors) > 0.97


@pytest.mark.parametrize("seed", range(20))
def test_the_nearest_are_kept_among_many_ties(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 70)
    distances, k = (
        rng.integers(rng.integers(1, 30), size=(9, size)).astype(np.float32),
        rng.integers(size) + 1,
    )
    found, least = keep_nearest(np.tile(np.arange(size), (9, 1)), distances, k)
    assert np.array_equal(np.sort(least), np.sort(distances)[:, :k]) and (np.diff(np.sort(found)) > 0).all()
    assert np.array_equal(least, np.take_along_axis(distances, found, axis=1))


def test_near_rows_tell_each_other_the_same_on_any_number_of_threads():
    X, rng = curved(600, 8, 8), np.random.default_rng(0)
    distances = cdist(X, X).astype(np.float32) + np.diag(np.full(600, np.inf, np.float32))
    true = distances.argsort(axis=1)
    lacking = np.take_along_axis(true, rng.random((600, 60)).argsort(axis=1)[:, :42], axis=1).astype(np.int32)
    results = []
    for n_jobs in 1, 3:
        found, gaps = lacking.copy(), np.take_along_axis(distances, lacking, axis=1)
        with parallel.threads(n_jobs):
            tell_each_other(found, gaps, np.arange(600))
        assert np.array_equal(gaps, np.take_along_axis(distances, found, axis=1))
        assert (np.diff(np.sort(found)) > 0).all()
        results.append(found)
    before, after = ((true[:, :10, None] == some[:, None]).any(axis=2).mean() for some in (lacking, found))
    assert before < 0.72 and after > 0.87 and np.array_equal(*results)


def test_distances_that_are_not_measured_again_are_within_a_few_percent():
    X = curved(15_000, 40, 10).astype(np.float32)
    indices, distances = in_order(*build_index(X, EUCLIDEAN, measured=16).knn_graph(60).graph.table())
    errors = np.abs(distances[:500] / np.linalg.norm(X[indices[:500]] - X[:500, None], axis=2) - 1)
    assert errors[:, :10].max() < 1e-5 and 1e-4 < errors.mean() < 0.005 and errors.max() < 0.03


def test_effort_on_noise_is_capped_and_the_recall_is_told():
    X = np.random.default_rng(0).standard_normal((50_000, 48), np.float32)
    neighbors = find_neighbors(X, 15, random_state=0)
    assert neighbors.recall < 0.95
    assert neighbors.recall == pytest.approx(true_recall(X, neighbors), abs=0.03)


def test_queries_from_outside_are_exact():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(3000, 20)), rng.normal(size=(37, 20))
    found = build_index(X, EUCLIDEAN).query(new, 5).indices.reshape(37, 5)
    np.testing.assert_array_equal(np.sort(found), np.sort(cdist(new, X).argsort()[:, :5]))


def test_places_that_no_list_fills_are_infinite():
    X = np.arange(10, dtype=np.float32)[:, None]
    tiles = Tiles.pack(X, [np.arange(3), np.arange(3, 10)])
    _, raw = tiles.nearest(X[:1], 5, SQUARES, lists=np.array([0]))
    assert sorted(raw[0]) == [0, 1, 4, np.inf, np.inf]
