"""Against real scanpy."""

import inspect
import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier

from tsnekit import TSNE, datasets, tl

with warnings.catch_warnings(action="ignore"):  # scanpy's own imports warn
    import scanpy as sc

DATA = datasets.blobs(150, n_features=60)
HAS_ACCESSORS = "use" in inspect.signature(sc.tl.tsne).parameters

needs_accessors = pytest.mark.skipif(not HAS_ACCESSORS, reason="needs scanpy 1.13, and so Python 3.13")
# scanpy 1.13 still takes the older arguments, with a warning.
older_arguments = pytest.mark.filterwarnings("ignore:.*(use_rep|key_added|copy).*deprecated")


@pytest.fixture
def adata():
    cells = pd.Index([f"cell{i}" for i in range(150)], object)
    adata = sc.AnnData(DATA.X.astype(np.float32), pd.DataFrame({"kind": pd.Categorical(DATA.labels)}, cells))
    sc.pp.pca(adata, n_comps=20)
    return adata


def separates(Y, labels=DATA.labels):
    return KNeighborsClassifier().fit(Y[::2], labels[::2]).score(Y[1::2], labels[1::2]) == 1


def test_the_arguments_are_scanpys():
    ours, theirs = (inspect.signature(function).parameters for function in (tl.tsne, sc.tl.tsne))
    differing = {name for name in theirs if ours[name].default != theirs[name].default}
    assert differing - {"rng", "random_state"} == {"learning_rate"}  # the seeds have a test of their own


def test_seeds_mean_what_they_mean_to_scanpy(adata):
    def start(**seed):
        return tl.tsne(adata, init="random", max_iter=1, out=True, **seed).tobytes()

    assert start() == start(rng=0) == start(random_state=0) != start(rng=1) == start(random_state=1)
    assert start(rng=None) != start(rng=None)
    for seed in 2**70, [1, 2], np.random.SeedSequence(5):
        assert start(rng=seed) == start(rng=np.random.default_rng(seed)) == start(rng=np.random.PCG64(seed))


def test_use_and_out_as_text(adata):
    from tsnekit.tl import tsne

    adata.layers["turned"] = adata.X[::-1]
    Y = tsne(adata, use="layers.turned", out=True)
    assert np.array_equal(Y, TSNE(random_state=0).fit_transform(adata.X[::-1]))
    assert (list(adata.obsm), list(adata.uns)) == (["X_pca"], ["pca"])
    assert tsne(adata, use="layers.turned", out="obsm.mine") is None
    assert np.array_equal(adata.obsm["mine"], Y) and adata.uns["mine"]["params"]["layer"] == "turned"


@needs_accessors
def test_accessors_store_what_scanpy_stores(adata):
    from anndata.acc import A

    adata.layers["turned"] = adata.X[::-1]
    for use, out, X in (
        (A.X, False, adata.X),
        (A.layers["turned"], "obsm.mine", adata.X[::-1]),
        (A.obsm["X_pca"], A.obsm["mine"], adata.obsm["X_pca"][:, :5]),
        ("obsm.X_pca", False, adata.obsm["X_pca"][:, :5]),
    ):
        ours, theirs = adata.copy(), adata.copy()
        for function, cells in (tl.tsne, ours), (sc.tl.tsne, theirs):
            function(cells, 5, use=use, out=out, rng=1, learning_rate=100, n_jobs=1)
        key = "mine" if out else "tsne"
        assert list(ours.obsm) == list(theirs.obsm) and ours.uns[key] == theirs.uns[key]
        expected = TSNE(random_state=1, learning_rate=100).fit_transform(X)
        assert np.array_equal(ours.obsm["mine" if out else "X_tsne"], expected)
    for wrong in A.varm["PCs"], A.obsp["connectivities"], A.obs["kind"]:
        with pytest.raises(ValueError, match="use must be"):
            tl.tsne(adata, use=wrong)


@needs_accessors
def test_the_keys_follow_scanpys_preset(adata, monkeypatch):
    # Setting it the usual way asks for packages that the keys do not need.
    monkeypatch.setitem(vars(sc.settings), "preset", sc.Preset.ScanpyV2Preview)
    del adata.obsm["X_pca"]
    with pytest.warns(UserWarning, match="no X_pca"):
        tl.tsne(adata)
    assert list(adata.obsm) == ["pca", "tsne"] and separates(adata.obsm["tsne"])


@older_arguments
@pytest.mark.parametrize("key", [None, "mine"])
def test_it_writes_what_scanpy_writes(adata, key):
    arguments = {"use_rep": "X_pca", "perplexity": 10, "learning_rate": 100, "n_jobs": 1, "key_added": key}
    ours, theirs = (function(adata, 5, copy=True, **arguments) for function in (tl.tsne, sc.tl.tsne))
    assert (list(adata.obsm), list(ours.obsm)) == (["X_pca"], list(theirs.obsm))
    assert ours.uns.keys() == theirs.uns.keys()
    params = [{"n_components": 2} | cells.uns[key or "tsne"]["params"] for cells in (ours, theirs)]
    assert params[0].items() <= params[1].items()
    assert separates(ours.obsm[key or "X_tsne"])


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore::DeprecationWarning")
def test_scanpy_draws_it_and_anndata_stores_it(adata, tmp_path):
    assert tl.tsne(adata, callback=lambda *_: None, dof=0.8) is None
    axes = sc.pl.tsne(adata, color="kind", ax=Figure().subplots(), show=False)
    assert np.array_equal(np.sort(axes.collections[0].get_offsets(), 0), np.sort(adata.obsm["X_tsne"], 0))
    adata.write_h5ad(tmp_path / "cells.h5ad")
    assert anndata.read_h5ad(tmp_path / "cells.h5ad").uns["tsne"]["params"]["dof"] == 0.8


def test_it_maps_the_matrix_that_scanpy_would(adata):
    adata.obsm["other"] = pd.DataFrame(DATA.X[:, :4], adata.obs_names)
    narrow = sc.AnnData(sparse.csr_matrix(adata.X[:, :9]))
    newer = sc.AnnData(adata.X, obsm={"pca": DATA.X[:, :4]})
    for given, arguments, X in (
        (adata, {}, adata.obsm["X_pca"]),
        (adata, {"n_pcs": 3}, adata.obsm["X_pca"][:, :3]),
        (adata, {"n_pcs": 0}, adata.X),
        (adata, {"use_rep": "X"}, adata.X),
        (adata, {"use_rep": "other", "n_pcs": 3}, DATA.X[:, :3]),
        (adata, {"use": "obsm.other", "n_pcs": 3}, DATA.X[:, :3]),
        (adata, {"use": "X", "n_pcs": 3}, adata.X),
        (narrow, {}, narrow.X),
        (newer, {}, DATA.X[:, :4]),
    ):
        tl.tsne(given, **arguments)
        assert np.array_equal(given.obsm["X_tsne"], TSNE(random_state=0).fit_transform(X))
    del adata.obsm["X_pca"]
    with pytest.warns(UserWarning, match="no X_pca"):
        tl.tsne(adata, 7)
    assert adata.obsm["X_pca"].shape == (150, 7)


@older_arguments
@pytest.mark.filterwarnings("ignore::ImportWarning")
def test_the_neighbour_graph_serves_as_p(adata):
    """The graph comes from other groups than X_pca has, and the map follows the graph."""
    order = np.random.default_rng(0).permutation(150)
    adata.obsm["other"] = DATA.X[order]
    sc.pp.neighbors(adata, use_rep="other", method="gauss", key_added="mine")
    before = adata.obsp["mine_connectivities"].copy()
    tl.tsne(adata, neighbors_key="mine")
    assert separates(adata.obsm["X_tsne"], DATA.labels[order])
    assert (adata.obsp["mine_connectivities"] != before).nnz == 0
    assert adata.uns["tsne"]["params"]["neighbors_key"] == "mine"

    adata.obsp["connectivities"] = before * 1000  # as another tool would leave it, with nothing in uns
    tl.tsne(adata, use_graph=True, n_components=3)
    assert adata.obsm["X_tsne"].shape == (150, 3) and separates(adata.obsm["X_tsne"], DATA.labels[order])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_pcs": 21}, "X_pca has 20 columns"),
        ({"use_rep": "X_umap"}, "no 'X_umap' in obsm"),
        ({"use_graph": True}, "Run scanpy.pp.neighbors"),
        ({"use": "layers.counts"}, "no 'counts' in layers"),
        ({"use": "X_pca"}, "use must be .*obsm.KEY"),
        ({"out": True, "copy": True}, "cannot go with"),
    ],
)
def test_errors(adata, arguments, message):
    with pytest.raises(ValueError, match=message):
        tl.tsne(adata, **arguments)
    assert "X_tsne" not in adata.obsm


@pytest.mark.parametrize(
    "arguments",
    [
        {"use": "X", "use_rep": "X"},
        {"rng": 0, "random_state": 0},
        {"out": "obsm.a", "key_added": "a"},
        {"out": "layers.a"},
    ],
)
def test_arguments_that_scanpy_refuses(adata, arguments):
    with pytest.raises(TypeError, match=r"not both|out must be"):
        tl.tsne(adata, **arguments)
