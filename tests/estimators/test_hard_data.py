"""Inputs that have broken other t-SNE libraries."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph

from tsnekit import TSNE


def embed(X, **settings):
    return TSNE(random_state=0, **settings).fit_transform(X)


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def digits_recall(digits, recall):
    return recall(digits, embed(digits))


def test_repeated_rows_count_once(rng):
    distinct = rng.normal(size=(2000, 8))
    rows = np.r_[np.arange(2000), np.full(100_000, 7)]
    alone, repeated = TSNE(random_state=0).fit(distinct), TSNE(random_state=0).fit(distinct[rows])
    np.testing.assert_array_equal(repeated.embedding_, alone.embedding_[rows])
    assert repeated.kl_divergence_ == alone.kl_divergence_


def test_init_takes_the_first_copys_row(rng):
    X, init = rng.normal(size=(50, 3)), rng.normal(size=(60, 2))
    np.testing.assert_array_equal(embed(np.r_[X, X[:10]], init=init)[:50], embed(X, init=init[:50]))


def test_few_distinct_rows_lower_the_perplexity(rng):
    with pytest.warns(UserWarning, match="Only 16 of the 1000 rows are distinct.*lowered from 30 to 5"):
        Y = embed(rng.integers(2, size=(1000, 4)), perplexity=30)
    assert len(np.unique(Y, axis=0)) == 16


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_near_repeats_stay_together(rng, dtype):
    others = rng.normal(size=(2000, 10))
    Y = embed(np.r_[others[0] + rng.normal(0, 1e-7, (500, 10)), others].astype(dtype))
    nearest = cdist(Y[:500], Y).argsort()[:, :10]
    assert np.mean(nearest < 500) > 0.97
    assert np.median(pdist(Y[:500])) < np.median(pdist(Y))


@pytest.mark.parametrize("X", [np.ones((50, 4)), np.zeros((50, 4)), sparse.csr_array((50, 4))])
def test_nothing_varies(X):
    with pytest.warns(UserWarning, match="All rows are equal"):
        np.testing.assert_array_equal(embed(X), np.zeros((50, 2)))


@pytest.mark.parametrize("rows", [2, 3, 5, 20])
@pytest.mark.parametrize("columns", [1, 4])
@pytest.mark.parametrize(
    "settings", [{}, {"init": "spectral"}, {"method": "fft"}, {"method": "barnes_hut", "n_components": 3}]
)
def test_tiny_shapes(rng, rows, columns, settings):
    model = TSNE(random_state=0, **settings).fit(rng.normal(size=(rows, columns)))
    assert np.isfinite(model.embedding_).all()
    assert len(np.unique(model.embedding_, axis=0)) == rows
    assert -1e-4 < model.kl_divergence_ < 1


@pytest.mark.parametrize("rows", [0, 1])
def test_too_few_rows(rows):
    with pytest.raises(ValueError, match=f"{rows} sample"):
        embed(np.ones((rows, 3)))


def test_perplexity_too_large(rng):
    X = rng.normal(size=(20, 3))
    with pytest.raises(ValueError, match="largest usable value is 19"):
        embed(X, perplexity=30)
    assert np.isfinite(embed(X, perplexity=19)).all()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("optimizer", ["auto", "classic"])
def test_small_noise_spreads_in_both_directions(seed, optimizer):
    Y = embed(np.random.default_rng(seed).normal(size=(100, 10)), optimizer=optimizer)
    wide, narrow = np.linalg.svd(Y - Y.mean(axis=0), compute_uv=False) / 10
    assert narrow > max(0.5, wide / 3)


@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csc_array, pd.DataFrame])
def test_a_bad_value_is_named(rng, value, name, form):
    X = rng.normal(size=(40, 5))
    X[17, 3] = value
    with pytest.raises(ValueError, match=f"{name} in row 17, column 3"):
        embed(form(X))


def test_a_column_of_text_is_named():
    with pytest.raises(ValueError, match="'species'"):
        embed(pd.DataFrame({"length": [1.0, 2, 3], "species": ["a", "b", "c"]}))


@pytest.mark.parametrize(("times", "plus"), [(1e-20, 0), (1e20, 0), (1, 1e9), (1e-200, 0), (1e200, 0)])
def test_extreme_scale(digits, recall, digits_recall, times, plus):
    assert recall(digits, embed(digits * times + plus)) > digits_recall - 0.01


@pytest.mark.parametrize("times", [1e6, 1e40])
def test_one_outlier(digits, recall, digits_recall, times):
    X = digits.copy()
    X[0] *= times
    Y = embed(X)
    assert recall(digits[1:], Y[1:]) > digits_recall - 0.01
    assert np.ptp(Y) < 2 * np.ptp(embed(digits))


def test_stray_islands_keep_the_usual_memory(rng):
    main = rng.normal(size=(20_000, 6))
    islands = rng.normal(0, 1e4, (40, 1, 6)) + rng.normal(size=(40, 100, 6))
    _, usual = peak_bytes(lambda: embed(rng.normal(size=(24_000, 6))))
    Y, peak = peak_bytes(lambda: embed(np.r_[main, islands.reshape(-1, 6)]))
    assert peak < 1.5 * usual
    group = np.r_[np.full(20_000, -1), np.repeat(np.arange(40), 100)]
    assert np.mean(group[kneighbors_graph(Y, 1).indices][20_000:] == group[20_000:]) > 0.99


@pytest.mark.parametrize("form", [sparse.csr_array, lambda X: X.toarray()])
def test_cosine_with_empty_rows(rng, form):
    X = sparse.vstack([sparse.random_array((300, 200), density=0.05, rng=rng), sparse.csr_array((20, 200))])
    Y = embed(form(X), metric="cosine")
    assert np.isfinite(Y).all()
    assert (Y[300:] == Y[300]).all()


@pytest.mark.parametrize(
    "form", ["csr_array", "csc_array", "coo_array", "csr_matrix", "csc_matrix", "coo_matrix"]
)
def test_sparse_forms_map_as_well_as_dense(digits, recall, digits_recall, form):
    assert recall(digits, embed(getattr(sparse, form)(digits))) > digits_recall - 0.01


@pytest.mark.parametrize("settings", [{}, {"metric": "cosine"}, {"pca": 5}])
def test_sparse_data_is_never_made_dense(rng, settings):
    X = sparse.random_array((2000, 200_000), density=1e-4, rng=rng)
    _, peak = peak_bytes(lambda: embed(X, max_iter=10, **settings))
    assert peak < 2000 * 200_000 * 4 / 5


def test_own_distances_are_taken_unsquared(digits, recall, digits_recall):
    from_data, from_distances = TSNE(random_state=0), TSNE(metric="precomputed", random_state=0)
    assert recall(digits, from_distances.fit_transform(cdist(digits, digits))) > digits_recall - 0.01
    assert from_distances.kl_divergence_ == pytest.approx(from_data.fit(digits).kl_divergence_, rel=0.04)


def test_a_sparse_graph_with_rows_of_unequal_length(rng, digits, recall):
    graph = kneighbors_graph(digits, 60, mode="distance").tocoo()
    keep = np.arange(graph.nnz) % 60 < rng.integers(15, 60, len(digits))[graph.row]
    graph = sparse.coo_array((graph.data[keep], (graph.row[keep], graph.col[keep])), graph.shape)
    assert recall(digits, embed(graph, metric="precomputed", perplexity=10)) > 0.55


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X.tolist(),
        pd.DataFrame,
        lambda X: pd.DataFrame(X).astype("Int64"),
        pl.DataFrame,
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        *(
            lambda X, dtype=dtype: X.astype(dtype)
            for dtype in [bool, np.uint8, int, np.float16, np.float32, ">f8", object]
        ),
    ],
)
def test_containers_give_the_same_map(rng, form):
    X = rng.integers(2, size=(150, 30)).astype(float)
    np.testing.assert_array_equal(embed(form(X)), embed(X))


def test_memory_mapped_input_gives_the_same_map(digits, tmp_path):
    np.save(tmp_path / "X.npy", digits)
    np.testing.assert_array_equal(embed(np.load(tmp_path / "X.npy", mmap_mode="r")), embed(digits))


@pytest.mark.parametrize(
    "settings", [{}, {"metric": "cosine"}, {"method": "exact", "optimizer": "classic"}, {"pca": 2}]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_callers_arrays_never_change(rng, settings, dtype):
    X, init = make_blobs(80, 4, random_state=0)[0].astype(dtype), rng.normal(size=(80, 2)).astype(dtype)
    distances = cdist(X, X).astype(dtype)
    graph, unsorted = sparse.csr_matrix(distances), sparse.csr_matrix(X)[:, ::-1]
    arrays = [X, init, distances, graph.data, graph.indices, unsorted.data, unsorted.indices]
    before = [array.copy() for array in arrays]
    for data in X, unsorted:
        embed(data, init=init, **settings)
    for data in distances, graph:
        embed(data, init=init, metric="precomputed", method=settings.get("method", "auto"))
    for array, copy in zip(arrays, before, strict=True):
        np.testing.assert_array_equal(array, copy)


def test_jobs_that_cannot_fit_are_refused_at_once(monkeypatch, rng):
    monkeypatch.setattr("tsnekit.runtime.memory.available", lambda: 10**9)
    X = rng.normal(size=(150_000, 2))
    with pytest.raises(
        MemoryError, match=r"method='exact' on 50,000 rows needs about 60\.0 GB.*method='auto'"
    ):
        embed(X[:50_000], method="exact")
    with pytest.raises(ValueError, match="Lower the perplexity"):
        embed(X, perplexity=1000)
    with pytest.raises(ValueError, match="limited to 100,000 rows"):
        embed(X, kernel="gaussian")
