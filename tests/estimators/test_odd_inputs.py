"""Inputs and settings that are rare, and that could give a wrong map without a word."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.neighbors import kneighbors_graph

from tsnekit import TSNE, quality

X = load_digits().data[:400]


def recall(data, **settings):
    return float(quality.neighbor_recall(X, TSNE(random_state=0, **settings).fit_transform(data)))


USUAL = 0.68


def manhattan(a, b):
    return np.abs(a - b).sum()


def test_a_function_never_sees_integers_that_wrap():
    small, wide = (
        TSNE(metric=manhattan, random_state=0).fit(15 * X[:60].astype(kind)) for kind in ("u1", "f8")
    )
    assert np.array_equal(small.embedding_, wide.embedding_)


def test_a_checkpoint_tells_two_lambdas_apart(tmp_path):
    TSNE(metric=lambda a, b: np.abs(a - b).sum(), checkpoint=tmp_path / "fit").fit(X[:40])
    with pytest.raises(ValueError, match=r"other settings \(metric\)"):
        TSNE(metric=lambda a, b: np.abs(a - b).max(), checkpoint=tmp_path / "fit").fit(X[:40])


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (
            pl.DataFrame({"a": [1.0, 2, 3], "day": np.arange(3).astype("M8[D]")}),
            {},
            "'day' holds text or dates",
        ),
        (pl.DataFrame({"a": [True, False], "name": ["x", "y"]}), {}, "'name' holds text or dates"),
        (np.ma.masked_equal([[1, 2], [3, -9]], -9), {}, "NaN in row 1, column 1"),
        (np.triu(np.ones((9, 9)), 1), {"metric": "precomputed"}, "one triangle"),
        (X > 8, {"metric": "jaccard", "pca": 10}, "pca needs"),
    ],
)
def test_refusals(data, settings, message):
    with pytest.raises(ValueError, match=message):
        TSNE(**settings).fit(data)


@pytest.mark.parametrize(
    ("data", "metric"),
    [(sparse.csr_array(X + 1e9), "euclidean"), (X + 1e9, "nan_euclidean"), (X * 1e-310, "euclidean"),
     (sparse.csr_array(np.c_[X, np.full(400, 1e5)]), "cosine")],
)  # fmt: skip
def test_far_from_the_origin_or_close_to_it(data, metric):
    assert recall(data, metric=metric) > USUAL


@pytest.mark.parametrize("scales", [(0, 0), (1, 0), (1e4, 1e4)])
def test_a_flat_or_huge_start_still_unfolds(scales):
    assert recall(X, init=np.random.default_rng(0).normal(size=(400, 2)) * scales) > USUAL - 0.02


@pytest.mark.parametrize("optimizer", ["auto", "classic"])
@pytest.mark.parametrize("kernel", ["gaussian", "sne"])
@pytest.mark.parametrize("rows", [3, 10, 30, 100])
def test_gaussian_kernels_settle_on_few_rows(rows, kernel, optimizer):
    assert (
        0
        <= TSNE(kernel=kernel, optimizer=optimizer, random_state=0).fit(X[:rows]).kl_divergence_ + 1e-4
        < 0.7
    )


@pytest.mark.parametrize("rows", [10, 400])
def test_a_stiff_tether_survives_a_large_learning_rate(rows):
    assert TSNE(global_weight=1, learning_rate=1000, random_state=0).fit(X[:rows]).outcome_ != "diverged"


def test_rows_of_a_graph_are_told_apart_by_their_stored_zeros():
    graph = kneighbors_graph(np.r_[X[:100], X[[0] * 30], X[[1] * 30]], 20, mode="distance")
    model = TSNE(metric="precomputed", perplexity=6, random_state=0).fit(graph)
    gaps = np.linalg.norm(model.transform(graph)[130:, None] - model.embedding_[[0, 1]], axis=2)
    assert (gaps[:, 1] < gaps[:, 0]).all()


def test_empty_columns_cost_little():
    hashed = sparse.csr_array((X[X > 0], (np.nonzero(X)[0], np.nonzero(X)[1] * 16_000)), (400, 2**20))
    TSNE(metric="cosine").fit(hashed[:20])  # compiles
    tracemalloc.start()
    assert recall(hashed, metric="cosine") > USUAL - 0.05
    assert tracemalloc.get_traced_memory()[1] < 80e6
    tracemalloc.stop()


def test_new_points_stay_near_a_small_map():
    noise = np.random.default_rng(0).normal(size=(350, 10))
    model = TSNE(random_state=0).fit(noise[:50])
    assert np.abs(model.transform(noise[50:])).max() < 1.1 * np.abs(model.embedding_).max() + 1


@pytest.mark.parametrize("init", ["pca", "random"])
def test_hubs_do_not_heat_the_map(init):
    noise = np.random.default_rng(12).normal(size=(600, 1000))
    ours, classic = (
        TSNE(perplexity=5, init=init, optimizer=optimizer, random_state=0).fit(noise).kl_divergence_
        for optimizer in ("auto", "classic")
    )
    assert ours < 1.05 * classic
