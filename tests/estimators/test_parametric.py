import numpy as np
import pytest
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPRegressor
from sklearn.utils import gen_batches
from sklearn.utils.estimator_checks import parametrize_with_checks

from tsnekit import TSNE, ParametricTSNE, datasets, quality
from tsnekit.estimators import parametric

SMALL = {"hidden_layer_sizes": (50, 30), "random_state": 0}


@parametrize_with_checks([ParametricTSNE(hidden_layer_sizes=(8,), max_iter=2)])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def routes():
    data = datasets.routes(400)
    return data, ParametricTSNE(**SMALL).fit(data.X[:300])


def test_the_output_has_nearly_the_kl_of_a_free_map(routes):
    data, model = routes
    assert model.kl_divergence_ == pytest.approx(
        quality.kl_divergence(data.X[:300], model.embedding_), rel=0.01
    )
    assert model.kl_divergence_ < 1.4 * TSNE(random_state=0).fit(data.X[:300]).kl_divergence_
    assert quality.factor_r2(data.factors[300:], model.transform(data.X[300:])) > 0.85


def test_following_the_gradient_lowers_kl(routes, monkeypatch):
    data, model = routes
    monkeypatch.setattr(parametric, "_STEP", 0)
    assert model.kl_divergence_ < 0.9 * ParametricTSNE(**SMALL).fit(data.X[:300]).kl_divergence_


def test_it_is_the_plain_function_that_its_attributes_describe(routes):
    data, model = routes
    values = (data.X - model.scaling_.center) / model.scaling_.scale
    for weights, bias in zip(model.coefs_[:-1], model.intercepts_, strict=False):
        values = np.maximum(values @ weights + bias, 0)
    placed = model.transform(data.X)
    assert np.allclose(placed, values @ model.coefs_[-1] + model.intercepts_[-1], atol=1e-4)
    assert np.array_equal(placed[:300], model.embedding_)
    assert np.array_equal(placed[::7], np.vstack([model.transform(row[None]) for row in data.X[::7]]))


@pytest.mark.parametrize(
    ("form", "dimensions"), [(sparse.csr_array, 2), (np.asfortranarray, 1), (lambda X: X * 1e-20, 3)]
)
def test_forms_and_dimensions(form, dimensions):
    data = datasets.blobs(300)
    X = form(data.X)
    model = ParametricTSNE(dimensions, max_iter=60, **SMALL).fit(X[::2])
    classifier = KNeighborsClassifier().fit(model.embedding_, data.labels[::2])
    assert classifier.score(model.transform(X[1::2]), data.labels[1::2]) > 0.98


def test_one_seed_gives_the_same_bits_on_any_threads():
    X = datasets.blobs(200).X
    one, two = (ParametricTSNE(max_iter=5, n_jobs=n_jobs, **SMALL).fit_transform(X) for n_jobs in (1, 2))
    assert np.array_equal(one, two)


@pytest.mark.filterwarnings("ignore:Training interrupted")
def test_ctrl_c_stops_the_training(monkeypatch):
    def interrupted(*arguments):
        yield next(gen_batches(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(f"{MLPRegressor.__module__}.gen_batches", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ParametricTSNE(**SMALL).fit(datasets.blobs(50).X)
