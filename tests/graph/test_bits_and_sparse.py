"""The search of bits and of sparse rows, against scikit-learn's distances."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import pairwise_distances
from sklearn.utils.extmath import safe_sparse_dot

from tsnekit import TSNE, audit, prepare_table, quality
from tsnekit.graph import find_neighbors, overlap_index
from tsnekit.graph.index import build_index
from tsnekit.graph.metric import Metric
from tsnekit.graph.scan import in_order
from tsnekit.io.columns import table_from_frame
from tsnekit.quality.points import Points

pytestmark = pytest.mark.filterwarnings("error")


def bits(rows, width=300, threshold=1.0):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, 9)) @ rng.normal(size=(9, width)) / 3 > threshold


def documents(rows, width=30_000):
    """Common words that follow a few factors, and rare ones that four documents share."""
    rng = np.random.default_rng(0)
    common = bits(rows, 200, 1.5) * rng.uniform(0.5, 1.5, (rows, 200))
    own = rng.integers(width, size=(rows // 4, 5))[rng.permutation(rows) % (rows // 4)]
    rare = sparse.csr_array((np.full(own.size, 2.0), (np.repeat(np.arange(rows), 5), own.ravel())))
    return sparse.hstack([sparse.csr_array(common), rare], "csr")


def true_distances(rows, X, metric):
    if metric in ("cosine", "euclidean"):
        return pairwise_distances(rows, X, metric)
    a, b = ((side != 0).astype(np.float64) for side in (rows, X))
    shared, sizes = safe_sparse_dot(a, b.T, dense_output=True), a.sum(axis=1)[:, None] + b.sum(axis=1)
    whole = {"jaccard": sizes - shared, "dice": sizes, "hamming": X.shape[1]}[metric]
    return (sizes - 2 * shared) / np.maximum(whole, 1)


def checked_recall(graph, unit, true):
    """The share of the ten nearest that were found. Each must come once, with its true distance."""
    indices, found = graph.table()
    assert (np.diff(np.sort(indices)) > 0).all()
    np.testing.assert_allclose(found * unit, np.take_along_axis(true, indices, 1), rtol=1e-4, atol=1e-6)
    return np.mean(np.sort(found * unit)[:, :10] <= np.sort(true)[:, 9:10] * (1 + 1e-4) + 1e-6)


@pytest.mark.parametrize("metric", ["jaccard", "dice", "hamming"])
@pytest.mark.parametrize("form", [np.asarray, np.uint8, np.float64, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("width", "threshold"), [(5, 0), (167, 0.5), (700, 3)])
def test_small_inputs_are_exact_as_in_scikit_learn(metric, form, width, threshold):
    X = bits(130, width, threshold)
    X[[3, 7]] = False
    true = np.nan_to_num(pairwise_distances(X, metric=metric))  # Dice of two empty rows
    np.testing.assert_allclose(true_distances(X, X, metric), true)
    np.testing.assert_allclose(Points(form(X), Metric(metric)).among(np.arange(130)), true)
    neighbors = find_neighbors(form(X), 20, metric=metric)
    assert checked_recall(neighbors.graph, neighbors.unit, true + np.diag(np.full(130, np.inf))) == 1


@pytest.mark.parametrize("metric", ["jaccard", "dice", "hamming", "yule"])
def test_other_values_mean_what_they_do_in_scikit_learn(metric):
    X = np.random.default_rng(0).integers(-1, 3, size=(100, 40))
    true = pairwise_distances(X if metric == "hamming" else X != 0, metric=metric)
    np.testing.assert_allclose(Points(X, Metric(metric)).among(np.arange(100)), true)
    neighbors = find_neighbors(X, 20, metric=metric)
    assert checked_recall(neighbors.graph, neighbors.unit, true + np.diag(np.full(100, np.inf))) == 1


def test_a_new_category_differs_from_both_bits():
    X = bits(100, 40, 0).astype(float)
    new = X[:9].copy()
    new[::2, :5] = 2
    index = build_index(X, Metric("hamming"))
    assert checked_recall(index.query(new, 10), index.unit, pairwise_distances(new, X, "hamming")) == 1
    with pytest.raises(ValueError, match="zeros and ones"):
        build_index(sparse.csr_array(X), Metric("hamming")).query(sparse.csr_array(new), 10)


def test_stored_zeros_are_not_set():
    X = documents(200)
    X.data[::3] = 0
    neighbors = find_neighbors(X, 10, metric="tanimoto")
    assert checked_recall(neighbors.graph, 1, true_distances(X, X, "jaccard") + 9 * np.eye(200)) == 1


@pytest.mark.parametrize(
    ("make", "metric"),
    [
        (bits, "jaccard"),
        (bits, "hamming"),
        (documents, "dice"),
        (documents, "cosine"),
        (documents, "euclidean"),
    ],
)
def test_the_approximate_search_holds_its_recall_in_any_batch_on_any_threads(make, metric):
    both = make(24_300)
    X, new = both[:24_000], both[24_000:]
    neighbors = find_neighbors(X, 60, metric=metric, random_state=0, n_jobs=3)
    rows = np.arange(0, 24_000, 80)
    true = true_distances(X[rows], X, metric)
    true[range(len(rows)), rows] = np.inf
    recall = checked_recall(neighbors.graph.take(rows), neighbors.unit, true)
    assert neighbors.spotcheck and recall >= 0.95
    assert neighbors.recall == pytest.approx(recall, abs=0.02)
    if metric in ("jaccard", "cosine"):
        alone = find_neighbors(X, 60, metric=metric, random_state=0, n_jobs=1)
        assert np.array_equal(alone.graph.table(), neighbors.graph.table())

    index = build_index(X, Metric(metric))
    together = index.query(new, 30)
    assert checked_recall(together, index.unit, true_distances(new, X, metric)) >= 0.94
    for some in ([5], [299, 5, 17], range(70)):
        some = np.array(some)
        assert np.array_equal(index.query(new[some], 30).table(), together.take(some).table())


def with_rare_groups(rows):
    """Rows of all common types, of which a few also have sixty bits of their group's own."""
    X, sizes = np.c_[bits(rows, 200), np.zeros((rows, 240), bool)], (5, 10, 30, 200)
    groups = np.split(np.arange(sum(sizes)) * 90, np.cumsum(sizes)[:-1])
    for number, members in enumerate(groups):
        X[members, 200 + 60 * number : 260 + 60 * number] = True
    return X, groups


@pytest.mark.parametrize(
    ("form", "metric"), [(np.asarray, "jaccard"), (np.asarray, "hamming"), (sparse.csr_array, "cosine")]
)
def test_rare_groups_are_found(form, metric):
    X, groups = with_rare_groups(24_000)
    neighbors = find_neighbors(form(X), 30, metric=metric, random_state=0)
    assert neighbors.spotcheck and neighbors.recall >= 0.95
    nearest = in_order(*neighbors.graph.table())[0]
    assert min(np.isin(nearest[rows, : min(len(rows) - 1, 9)], rows).mean() for rows in groups) > 0.97


def test_the_effort_is_capped_and_the_recall_is_told(monkeypatch):
    monkeypatch.setattr(overlap_index._Search, "most_compared", 2000)
    X = np.random.default_rng(0).random((24_000, 256)) < 0.3
    neighbors, rows = find_neighbors(X, 15, metric="dice", random_state=0), np.arange(0, 24_000, 60)
    true = true_distances(X[rows], X, "dice")
    true[range(len(rows)), rows] = np.inf
    assert neighbors.recall < 0.9
    assert neighbors.recall == pytest.approx(checked_recall(neighbors.graph.take(rows), 1, true), abs=0.04)


def test_sparse_rows_far_from_the_origin_keep_their_neighbours():
    X = documents(400, 100).toarray()
    X[:300, 0] = 3e4
    neighbors = find_neighbors(sparse.csr_array(X), 10)
    true = pairwise_distances(X, metric="minkowski") + np.diag(np.full(400, np.inf))
    assert checked_recall(neighbors.graph, neighbors.unit, true) == 1


@pytest.mark.parametrize("form", [np.float32, sparse.csr_array])
def test_fingerprints_go_from_fit_to_scores_without_a_warning(form):
    X = bits(700)
    X[:3] = False
    X, new = form(X[:600]), form(X[600:])
    model = TSNE(metric="tanimoto", random_state=0).fit(X)
    assert quality.trustworthiness(X, model.embedding_, metric="tanimoto") > 0.8
    assert audit(X, model).neighbors is not None
    assert np.array_equal(model.transform(new)[7:9], model.transform(new[7:9]))


@pytest.mark.parametrize("metric", ["tanimoto", "dice", "hamming"])
def test_a_table_of_bits_is_not_scaled(metric):
    X = bits(200, 4) * np.array([1, 1, 40, 900])
    table = table_from_frame(pd.DataFrame(X, columns=["amide", "ester", "ring", "halogen"]))
    assert np.array_equal(prepare_table(table, metric=metric).features.values, X)
