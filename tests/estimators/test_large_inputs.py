"""The ways in which large inputs are handled, at sizes that are quick."""

import tracemalloc

import numpy as np
import pytest

from tsnekit import TSNE, graph
from tsnekit.graph import perplexity
from tsnekit.graph.rows import SparseRows
from tsnekit.quality import kl_divergence


def curved(rows, width, factors):
    rng = np.random.default_rng(0)
    return np.tanh(
        rng.standard_normal((rows, factors), np.float32)
        @ rng.standard_normal((factors, width), np.float32)
        / 3
    )


@pytest.mark.parametrize("settings", [{}, {"metric": "cosine"}, {"pca": 20}])
def test_memory_mapped_input_is_never_copied_whole(tmp_path, settings):
    X = curved(60_000, 1000, 3)
    X[1] = X[0]
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    try:
        TSNE(perplexity=5, max_iter=2, n_jobs=2, **settings).fit(mapped)
        assert tracemalloc.get_traced_memory()[1] < 0.7 * X.nbytes
    finally:
        tracemalloc.stop()


def test_keeping_only_the_likeliest_neighbours_costs_little_and_kl_stays_true(monkeypatch, recall):
    X = curved(20_000, 30, 8)
    whole = TSNE(random_state=0).fit(X)
    monkeypatch.setattr(perplexity, "_WHOLE_ROWS", 1000)
    monkeypatch.setattr(perplexity, "_MANY_ROWS", 1000)
    assert len(graph.calibrate(graph.find_neighbors(X)).conditional.values) == 39 * len(X)
    trimmed = TSNE(random_state=0).fit(X)
    assert trimmed.kl_divergence_ == pytest.approx(kl_divergence(X, trimmed.embedding_), rel=0.01)
    assert trimmed.kl_divergence_ < 1.03 * whole.kl_divergence_
    assert recall(X, trimmed.embedding_) > 0.98 * recall(X, whole.embedding_)


def test_offsets_pass_two_to_the_31():
    """A view with no stride stands in for 3 billion entries."""
    rows, k = 3_000_000, 1000
    indptr = SparseRows.from_table(np.zeros((2, k), np.int32), np.zeros((2, k), np.float32)).indptr[
        1
    ] * np.arange(rows + 1)
    whole = SparseRows(
        indptr, np.broadcast_to(np.int32(7), rows * k), np.broadcast_to(np.float32(1), rows * k)
    )
    last = whole.pieces(100_000)[-1]
    assert last.stop == rows
    assert len(whole.part(last).values) == k * (last.stop - last.start)
    assert whole.take(np.array([rows - 1], np.int32)).indices.tolist() == [7] * k
