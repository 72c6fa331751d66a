"""The ways in which large inputs are handled, at sizes that are quick."""

import sys
import tempfile
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from tsnekit import TSNE, graph, layout
from tsnekit.graph import perplexity, symmetry
from tsnekit.graph.rows import SparseRows
from tsnekit.layout import attraction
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


@pytest.fixture
def moved_far(tmp_path):
    """Moves a graph's entries to straddle offset 2³¹ of sparse files, so that they take no room."""

    def moved(near):
        start = 2**31 - len(near.values) // 2
        arrays = []
        for entries in near.indices, near.values:
            with tempfile.TemporaryFile(dir=tmp_path) as file:
                arrays.append(np.asarray(np.memmap(file, entries.dtype, "w+", shape=start + len(entries))))
            arrays[-1][start:] = entries
        return SparseRows(near.indptr + start, *arrays)

    return moved


@pytest.mark.skipif(sys.platform == "win32", reason="a new file takes its whole size there")
def test_offsets_pass_two_to_the_31(moved_far):
    """The kernels that walk a whole graph give the same results there as at offset 0."""
    n, similarity = 200, layout.Settings().similarity
    rows, Y = np.arange(n, dtype=np.int32), curved(n, 2, 2)
    distances = graph.find_neighbors(curved(n, 5, 5), 16).graph
    P = perplexity.conditional_probabilities(distances, 5)

    def results(moved):
        source, p, incoming = moved(distances), moved(replace(P, values=0 * P.values)), moved(P)
        scratch = np.empty((2, 32), np.float32)
        perplexity._calibrate(source.indptr, source.values, np.log(5), 1.0, *scratch, p.values)
        yield p.part(slice(0, n)).values

        incoming.indptr[1:] = p.indptr[0] + np.cumsum(np.bincount(P.indices, minlength=n))
        cursors = incoming.indptr[:-1].copy()
        symmetry._scatter(0, n, rows, rows, *arrays_of(p), True, cursors, incoming.indices, incoming.values)
        joint = SparseRows(*symmetry._room(n, 2 * len(P.values)))
        seen_at = np.zeros(n, np.int32)
        symmetry._merge(rows, rows, rows, *arrays_of(p), *arrays_of(incoming), seen_at, *arrays_of(joint))
        yield joint.part(slice(0, n)).to_csr().toarray()

        pull, stiffness = np.empty_like(Y), np.empty(n, np.float32)
        attraction.attract(Y, symmetry.EdgeBlock(slice(0, n), p), similarity, pull, stiffness)
        yield pull
        yield p.take(rows[::-1]).indices
        yield np.float32(attraction.mean_stretch(p, rows, Y, similarity))

    near, far = list(results(lambda entries: entries.take(rows))), list(results(moved_far))
    np.testing.assert_allclose(near[1], (P.to_csr() + P.to_csr().T).toarray(), rtol=1e-6)
    for expected, found in zip(near[:-1], far[:-1], strict=True):
        np.testing.assert_array_equal(found, expected)
    assert far[-1] == pytest.approx(near[-1], rel=1e-5)


def arrays_of(rows):
    return rows.indptr, rows.indices, rows.values
