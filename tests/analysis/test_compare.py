import io
import os
import sys

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from tsnekit import compare, datasets, quality

ROUTES = datasets.routes(150)
BUILT_IN = ["t-SNE", "PCA", "Kernel PCA", "MDS", "Isomap", "LLE", "Autoencoder"]


@pytest.fixture
def without_extras(monkeypatch):
    for module in ("umap", "pacmap"):
        monkeypatch.setitem(sys.modules, module, None)


def test_every_method_is_scored_or_reported(without_extras):
    result = compare(ROUTES.X, factors=ROUTES.factors)
    table = result.table
    assert list(result.maps) == BUILT_IN
    assert (table.loc[BUILT_IN, "trustworthiness"] > 0.75).all()
    assert table.loc["Isomap", "factor_r2"] > table.loc["PCA", "factor_r2"]
    assert table.loc["MDS", "recall"] == pytest.approx(quality.neighbor_recall(ROUTES.X, result.maps["MDS"]))
    assert "pip install umap-learn" in table.loc["UMAP", "failure"]
    assert "PaCMAP failed" in str(result)
    figure = result.figure(ROUTES.color, title="$5 or $6")
    figure.savefig(io.BytesIO())
    assert [ax.get_title() for ax in figure.axes[:9]] == list(table.index)


@pytest.mark.skipif(not os.environ.get("CI"), reason="UMAP and PaCMAP compile for about a minute")
def test_umap_and_pacmap():
    table = compare(ROUTES.X, methods=["umap", "pacmap"]).table
    if table.failure.str.contains("pip install").all():
        pytest.skip("the compare extra is not installed")
    assert (table.trustworthiness > 0.9).all()


def test_a_sample_is_stated_and_equal_rows_share_a_place():
    X = ROUTES.X[np.r_[:150, :150]]
    result = compare(X, methods=["pca", "TSNE"], max_rows=60)
    assert list(result.table.rows) == [60, 60]
    for Y in result.maps.values():
        assert np.isfinite(Y).all(axis=1).sum() == 120
        assert np.array_equal(Y[:150], Y[150:], equal_nan=True)
    assert "sample of 60" in result.figure(np.arange(300) % 3).axes[0].get_xlabel()


def test_a_slow_method_takes_a_sample_by_itself():
    result = compare(datasets.routes(3100).X, methods=["pca", "kernel-pca"])
    assert list(result.table.rows) == [3100, 3000]
    assert "sample" in str(result)


@pytest.mark.parametrize("change", [sparse.csr_array, lambda X: X * 1e20])
def test_form_and_scale_do_not_matter(change):
    methods = ["pca", "kernel pca", "mds", "isomap", "lle"]
    expected = compare(ROUTES.X, methods=methods).table.recall
    assert np.allclose(compare(change(ROUTES.X), methods=methods).table.recall, expected, atol=0.02)


def test_distances_serve_the_methods_that_take_them():
    result = compare(cdist(ROUTES.X, ROUTES.X), metric="precomputed", methods=["tsne", "pca", "mds"])
    assert list(result.maps) == ["t-SNE", "MDS"]
    assert "coordinates" in result.table.failure["PCA"]


@pytest.mark.parametrize(
    ("X", "settings", "cause"),
    [
        (ROUTES.X, {"methods": ["pca", "som"]}, "no method 'som'"),
        (ROUTES.X, {"max_rows": 3}, "max_rows is 3"),
        (ROUTES.X[:10], {}, "there are 10"),
        (np.where(np.arange(12) == 4, np.nan, ROUTES.X), {}, "NaN in row 0, column 4"),
    ],
)
def test_bad_input_is_refused_before_any_method_runs(X, settings, cause):
    with pytest.raises(ValueError, match=cause):
        compare(X, **settings)
