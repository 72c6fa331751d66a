"""What a program written for scikit-learn's TSNE relies on."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import procrustes
from sklearn import manifold
from sklearn.base import clone
from sklearn.metrics.pairwise import _VALID_METRICS, PAIRWISE_BOOLEAN_FUNCTIONS
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tsnekit import TSNE


def sheet(rows=300):
    rng = np.random.default_rng(0)
    f = rng.normal(size=(rows, 2))
    return np.c_[f, np.sin(f), f[:, 0] * f[:, 1] / 2] @ rng.normal(size=(5, 12)) + rng.normal(
        0, 0.1, (rows, 12)
    )


@parametrize_with_checks([TSNE(max_iter=50)])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_parameters_and_defaults_are_scikit_learns():
    ours, theirs = TSNE().get_params(), manifold.TSNE().get_params()
    assert {name for name in theirs if ours[name] != theirs[name]} == {"perplexity", "method"}


def test_pipeline_clone_and_set_output():
    X = pd.DataFrame(sheet(100), index=range(100, 200)).add_prefix("x")
    pipeline = make_pipeline(StandardScaler(), TSNE(random_state=0)).set_output(transform="pandas")
    Y = pipeline.fit_transform(X)
    assert list(Y.columns) == list(pipeline.get_feature_names_out()) == ["tsne0", "tsne1"]
    assert Y.index.equals(X.index)
    assert set(Y.dtypes) == {np.dtype(np.float32)}
    pd.testing.assert_frame_equal(clone(pipeline).fit_transform(X), Y)


def test_exact_classic_run_agrees_with_scikit_learn():
    X = sheet()
    theirs = manifold.TSNE(method="exact", random_state=0).fit(X)
    ours = TSNE(method="exact", optimizer="classic", random_state=0).fit(X)
    assert ours.kl_divergence_ == pytest.approx(theirs.kl_divergence_, abs=0.02)
    assert procrustes(ours.embedding_, theirs.embedding_)[2] < 0.05
    assert (ours.n_iter_, ours.learning_rate_) == (theirs.n_iter_, theirs.learning_rate_)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_a_numeric_learning_rate_takes_scikit_learns_steps(dimensions):
    """The rate is so small that both phases stay smooth, and the two runs can be compared point by point."""
    X, init = sheet(60), np.random.default_rng(0).normal(size=(60, dimensions)).astype(np.float32)
    settings = {
        "method": "exact",
        "learning_rate": 1e-4,
        "max_iter": 270,
        "perplexity": 10,
        "early_exaggeration": 4,
    }
    theirs = manifold.TSNE(dimensions, init=init.copy(), **settings).fit(X)
    ours = TSNE(dimensions, init=init, **settings).fit(X)
    if dimensions < 3:  # in 3-D, scikit-learn's gradient is not that of its loss
        assert np.linalg.norm(ours.embedding_ - theirs.embedding_) < 0.01 * np.linalg.norm(
            theirs.embedding_ - init
        )
    assert ours.kl_divergence_ == pytest.approx(theirs.kl_divergence_, rel=0.02)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize("metric", sorted(set(_VALID_METRICS) - {"wminkowski", "matching", "precomputed"}))
def test_every_metric_of_scikit_learn_separates_two_groups(metric):
    rng, group = np.random.default_rng(0), np.arange(80) % 2
    X = (
        np.abs(rng.normal(0, 0.03, (80, 2 if metric == "haversine" else 4)))
        + np.eye(4)[group, : 2 if metric == "haversine" else 4]
    )
    if metric in (*PAIRWISE_BOOLEAN_FUNCTIONS, "hamming"):
        X = rng.random((80, 60)) < np.where(np.arange(60) % 2 == group[:, None], 0.8, 0.1)
    if metric == "nan_euclidean":
        X[::7, 3] = np.nan
    Y = TSNE(metric=metric, perplexity=10, random_state=0).fit_transform(X)
    nearest = np.linalg.norm(Y[:, None] - Y, axis=2).argsort()[:, 1]
    assert np.mean(group[nearest] == group) > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 4, "method": "barnes_hut"}, "inferior to 4"),
        ({"n_components": 3, "method": "fft"}, "inferior to 3"),
        ({"kernel": "sne", "method": "fft"}, "exact forces only"),
        ({"metric": "precomputed"}, "square distance matrix"),
        ({"metric": "nearness"}, "'metric' parameter"),
        ({"init": np.zeros((5, 2))}, r"shape \(40, 2\)"),
        ({"init": np.full((40, 2), np.nan)}, "init contains NaN"),
        ({"perplexity": []}, "positive number or a list"),
        ({"perplexity": [5, -1]}, "positive number or a list"),
        ({"perplexity": 0}, "'perplexity' parameter"),
        ({"max_iter": 0}, "'max_iter' parameter"),
        ({"n_jobs": 0}, "n_jobs=0"),
        ({"pca": 2, "metric": "precomputed"}, "pca needs"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        TSNE(**settings).fit(np.abs(sheet(40)))
