"""Against real scanpy."""

import inspect
import warnings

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
    defaults = TSNE().get_params() | {name: parameter.default for name, parameter in ours.items()}
    assert {name for name in theirs if defaults[name] != theirs[name].default} == {"learning_rate"}


@pytest.mark.parametrize("key", [None, "mine"])
def test_it_writes_what_scanpy_writes(adata, key):
    arguments = {"use_rep": "X_pca", "perplexity": 10, "learning_rate": 100, "n_jobs": 1, "key_added": key}
    ours, theirs = (function(adata, 5, copy=True, **arguments) for function in (tl.tsne, sc.tl.tsne))
    assert (list(adata.obsm), list(ours.obsm)) == (["X_pca"], list(theirs.obsm))
    assert ours.uns.keys() == theirs.uns.keys()
    assert ours.uns[key or "tsne"]["params"].items() <= theirs.uns[key or "tsne"]["params"].items()
    assert separates(ours.obsm[key or "X_tsne"])


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning", "ignore::DeprecationWarning")
def test_scanpy_draws_it_and_anndata_stores_it(adata, tmp_path):
    assert tl.tsne(adata, callback=lambda *_: None, dof=0.8) is None
    axes = sc.pl.tsne(adata, color="kind", ax=Figure().subplots(), show=False)
    assert np.array_equal(np.sort(axes.collections[0].get_offsets(), 0), np.sort(adata.obsm["X_tsne"], 0))
    adata.write_h5ad(tmp_path / "cells.h5ad")
    assert sc.read_h5ad(tmp_path / "cells.h5ad").uns["tsne"]["params"]["dof"] == 0.8


def test_it_maps_the_matrix_that_scanpy_would(adata):
    adata.obsm["other"] = pd.DataFrame(DATA.X[:, :4], adata.obs_names)
    narrow = sc.AnnData(sparse.csr_matrix(adata.X[:, :9]))
    for given, arguments, X in (
        (adata, {}, adata.obsm["X_pca"]),
        (adata, {"n_pcs": 3}, adata.obsm["X_pca"][:, :3]),
        (adata, {"n_pcs": 0}, adata.X),
        (adata, {"use_rep": "X"}, adata.X),
        (adata, {"use_rep": "other", "n_pcs": 3}, DATA.X[:, :3]),
        (narrow, {}, narrow.X),
    ):
        tl.tsne(given, **arguments)
        assert np.array_equal(given.obsm["X_tsne"], TSNE(random_state=0).fit_transform(X))
    del adata.obsm["X_pca"]
    with pytest.warns(UserWarning, match="no X_pca"):
        tl.tsne(adata, 7)
    assert adata.obsm["X_pca"].shape == (150, 7)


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
    ],
)
def test_errors(adata, arguments, message):
    with pytest.raises(ValueError, match=message):
        tl.tsne(adata, **arguments)
    assert "X_tsne" not in adata.obsm
