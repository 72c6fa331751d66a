"""TSNE on Dask input. Dask runs these tasks in the test's own process."""

import pickle
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import tsnekit
from tsnekit import TSNE, datasets, quality

X = datasets.digits().X
rng = np.random.default_rng(0)


def chunked(X, chunks=(400, -1)):
    return da.from_array(X, chunks=chunks)


def fit(X, **parameters):
    return TSNE(**{"random_state": 0, "perplexity": 10} | parameters).fit(X)


@pytest.fixture(scope="module")
def model():
    with dask.config.set({"array.chunk-size": "512KiB"}):
        return fit(chunked(X))


def test_the_map_does_not_depend_on_the_chunks(model):
    padded = chunked(np.vstack([X[:900], -np.ones((500, 64)), X[900:]]), (250, 30))
    unknown = padded[padded[:, 0] >= 0]
    assert np.array_equal(fit(unknown).embedding_, model.embedding_)
    assert np.isnan(unknown.shape[0])


def test_equal_rows_in_other_chunks_are_fitted_once(model):
    copies = np.r_[np.arange(len(X)), np.full(3000, 7), rng.integers(len(X), size=500)]
    assert np.array_equal(fit(chunked(X[copies])).embedding_, model.embedding_[copies])


@pytest.mark.parametrize(
    "data", [X * 1e-20, X * 1e20, X + 1e9, X.astype(np.uint8), np.vstack([X, X[:1] * 1e6])]
)
def test_scale_type_and_a_wild_row_leave_the_quality(model, data):
    recall = quality.neighbor_recall(X, fit(chunked(data)).embedding_[: len(X)])
    assert recall == pytest.approx(quality.neighbor_recall(X, model.embedding_), rel=0.03)


@pytest.mark.parametrize(
    "parameters",
    [
        {"pca": 15, "metric": "cosine"},
        {"init": "spectral", "perplexity": [5, 15]},
        {"n_components": 3, "density_weight": 0.5, "global_weight": 0.1},
    ],
)
def test_options_give_the_map_of_one_machine(parameters):
    ours, theirs = fit(chunked(X), **parameters), fit(X, **parameters)
    assert ours.kl_divergence_ == pytest.approx(theirs.kl_divergence_, rel=0.04)


@pytest.mark.parametrize("shape", [(2, 3), (5, 1), (20, 100)])
def test_tiny_shapes(shape):
    Y = TSNE(pca=4).fit_transform(chunked(rng.normal(size=shape), 2))
    assert np.isfinite(Y).all() and len(np.unique(Y, axis=0)) == shape[0]


def test_nothing_varies():
    with pytest.warns(UserWarning, match="All rows are equal"):
        assert not TSNE().fit_transform(da.ones((50, 4), chunks=7)).any()


def test_bad_cells_are_named_by_their_place_in_the_whole(model):
    bad = X.copy()
    bad[1234, 5] = np.nan
    for call in (fit, lambda X: model.transform(X).compute()):
        with pytest.raises(ValueError, match="NaN in row 1234, column 5"):
            call(chunked(bad))


@pytest.mark.parametrize(
    ("data", "parameters", "message"),
    [
        (chunked(X), {"metric": "precomputed"}, "only with euclidean"),
        (chunked(X), {"metric": "canberra"}, "only with euclidean"),
        (chunked(X).map_blocks(sparse.csr_matrix), {}, "dense arrays of numbers"),
        (chunked(X).astype(str), {}, "dense arrays of numbers"),
        (chunked(X)[:, 0], {}, "rows, and a known number of columns"),
        (chunked(X)[:1], {}, "at least 2 rows"),
    ],
)
def test_refusals(data, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(data, **parameters)


def test_what_needs_all_rows_on_one_machine_says_so(model, tmp_path):
    with pytest.raises(ValueError, match="cannot be saved"):
        model.save(tmp_path / "map.tsne")
    with pytest.raises(ValueError, match=r"X\.compute\(\)"):
        tsnekit.audit(chunked(X), model)
    assert tsnekit.audit(X, model).passed


@pytest.mark.parametrize("fitted_on", [np.asarray, chunked])
def test_transform_is_lazy_and_agrees_with_the_eager_one(fitted_on):
    model, new = fit(fitted_on(X[:1000])), chunked(X[900:], (200, 20))
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("transform computed something")):
        lazy = [model.transform(new), model.transform(new[new[:, 0] >= 0]), model.novelty(new)]
    eager = [model.transform(X[900:]), model.transform(X[900:]), model.novelty(X[900:])]
    model.fit(X[:100])  # a lazy result stays with the fit that it came from
    for ours, theirs in zip(lazy, eager, strict=True):
        assert np.array_equal(ours.compute(), theirs) and ours.dtype == theirs.dtype
    with pytest.raises(ValueError, match="expecting 64 features"):
        model.transform(new[:, :5])


def test_rows_beyond_the_kept_sample_still_get_their_fitted_places():
    data = datasets.blobs(13_000, centers=5, n_features=4)
    source = data.X[:12_000].copy()
    model = fit(da.from_delayed(dask.delayed(lambda: source)(), source.shape, source.dtype), perplexity=5)
    copy = pickle.loads(pickle.dumps(fit(chunked(source), perplexity=5)))
    assert len(model.reference_.data.sampled_rows) < 12_000

    Y = copy.transform(data.X)
    assert np.array_equal(Y[:12_000], model.embedding_)
    closest = np.linalg.norm(Y[12_000:12_200, None] - Y[:12_000], axis=2).argmin(axis=1)
    assert np.array_equal(data.labels[closest], data.labels[12_000:12_200])

    source += 1
    with pytest.raises(ValueError, match="has changed"):
        model.transform(data.X[12_000:])


def test_a_dask_frame_keeps_its_names(model):
    frame = dd.from_pandas(pd.DataFrame(X).add_prefix("pixel"), npartitions=3)
    named = fit(frame)
    assert np.array_equal(named.transform(frame).compute(), model.embedding_)
    with pytest.raises(ValueError, match="same order"):
        named.transform(frame[list(frame.columns[::-1])])


def test_a_checkpoint_resumes_and_knows_its_data(model, tmp_path):
    path = tmp_path / "run"
    assert fit(chunked(X), checkpoint=path, callback=lambda step, _: step > 20).outcome_ == "stopped"
    assert np.array_equal(fit(chunked(X), checkpoint=path).embedding_, model.embedding_)
    with pytest.raises(ValueError, match="other data"):
        fit(chunked(X + 1), checkpoint=path)


def test_ordinary_input_imports_no_dask():
    code = "import sys, numpy, tsnekit; X = numpy.eye(9); tsnekit.TSNE().fit(X).transform(X)"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'dask' not in sys.modules"], check=True)
