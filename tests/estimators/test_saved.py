from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from tsnekit import TSNE, datasets, load
from tsnekit.io.archive import read_archive, write_archive
from tsnekit.pipeline.saved import KIND, VERSION
from tsnekit.prepare.recipe import Recipe

X = datasets.blobs(60).X
FRAME = pd.DataFrame(X).add_prefix("x")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "map.tsne"


def rewrite(path, change):
    contents = read_archive(path, KIND, VERSION)
    change(contents)
    write_archive(path, KIND, VERSION, contents)


def test_a_loaded_model_is_the_fitted_one(path):
    model = TSNE(perplexity=7, pca=4, init=X[:, :2], random_state=3).fit(FRAME)
    model.save(str(path))
    saved, loaded = path.read_bytes(), load(str(path))
    np.testing.assert_equal(loaded.get_params(), model.get_params())
    assert vars(loaded).keys() == vars(model).keys()
    for name in vars(model).keys() - {"reference_"}:
        np.testing.assert_equal(getattr(loaded, name), getattr(model, name))
    assert np.array_equal(loaded.novelty(FRAME + 1), model.novelty(FRAME + 1))
    loaded.save(path)
    assert path.read_bytes() == saved
    assert np.array_equal(loaded.fit_transform(FRAME), model.embedding_)


def test_what_cannot_be_stored(path):
    with pytest.raises(NotFittedError):
        TSNE().save(path)
    with pytest.raises(ValueError, match="metric is a function"):
        TSNE(metric=lambda a, b: abs(a - b).sum(), max_iter=5).fit(X).save(path)
    assert not path.exists()
    model = TSNE(callback=lambda *_: None, random_state=np.random.RandomState(0), n_jobs=1, max_iter=5).fit(X)
    with pytest.raises(ValueError, match="no folder"):
        model.save(path / "inner.tsne")
    model.save(path)
    assert load(path).get_params() == TSNE(max_iter=5).get_params()


def test_parameters_that_a_file_lacks_take_their_defaults(path):
    model = TSNE(random_state=0).fit(X)
    model.save(path)
    rewrite(path, lambda contents: contents["parameters"].clear())
    assert np.array_equal(load(path).transform(X + 1), model.transform(X + 1))


def test_a_file_cannot_set_what_belongs_to_a_session(path):
    TSNE(max_iter=5).fit(X).save(path)
    rewrite(path, lambda contents: contents["parameters"].update(checkpoint="elsewhere", n_jobs=999))
    assert load(path).get_params() == TSNE(max_iter=5).get_params()


@pytest.mark.parametrize(
    ("place", "change", "message"),
    [
        ("embedding", lambda Y: Y[1:], "embedding has the shape"),
        ("embedding", lambda Y: Y * np.nan, "embedding is not finite"),
        ("embedding", lambda Y: Y * 1e30, "too wide"),
        ("perplexity", lambda _: 1e9, "perplexity"),
        ("results", lambda _: {}, "lacks 'kl_divergence'"),
        ("feature_names", lambda _: ["a"], "feature names"),
        ("parameters", lambda given: given | {"warp": 9}, "warp, which may come from a newer"),
        ("parameters/n_components", lambda _: 3, "embedding has the shape"),
        ("parameters/metric", lambda _: "precomputed", "pca needs"),
        ("parameters/dof", lambda _: -1, "'dof' parameter"),
        ("data", lambda _: "text", "not a valid"),
        ("data/indices", lambda indices: indices + 1, "indices must be"),
        ("data/indices", lambda indices: indices - 1, "indices must be"),
        ("data/indptr", lambda offsets: np.r_[0, 10**6, offsets[2:]], "offsets must rise"),
        ("data/values", lambda values: values[1:], "same size"),
        ("data/values", lambda values: values * np.inf, "infinity"),
        ("projection/axes", lambda axes: axes[1:], "projection has the shape"),
        ("recipe/columns", lambda names: names[1:], "columns do not match"),
        ("recipe/medians", lambda medians: medians[1:], "medians has the shape"),
        ("recipe/scaling", lambda _: {"kind": "zscore", "center": None, "spread": np.ones(10)}, "incomplete"),
    ],
)
def test_a_file_whose_parts_do_not_fit_is_refused(place, change, message, path):
    def spoil(contents):
        *parents, name = place.split("/")
        for parent in parents:
            contents = contents[parent]
        contents[name] = change(contents[name])

    model = TSNE(pca=4, max_iter=5).fit(sparse.csr_array(X))
    model.reference_ = replace(model.reference_, recipe=Recipe(list(FRAME), medians=np.zeros(10)))
    model.save(path)
    load(path)
    rewrite(path, spoil)
    with pytest.raises(ValueError, match=message):
        load(path)
