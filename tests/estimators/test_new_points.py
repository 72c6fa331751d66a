import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise_distances, roc_auc_score
from sklearn.metrics.pairwise import _VALID_METRICS, PAIRWISE_BOOLEAN_FUNCTIONS
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

from tsnekit import TSNE, datasets, load, quality
from tsnekit.graph.index import build_index
from tsnekit.graph.metric import EUCLIDEAN

GROUP = np.arange(240) % 2


def two_groups(width=12):
    """Small counts, so that many distances tie and any difference in rounding changes the neighbours."""
    rates = np.where(np.arange(width) % 2 == GROUP[:, None], 4, 0.3)
    return np.random.default_rng(0).poisson(rates) / 3


def check_placement(model, old, new, tmp_path):
    """All that `transform` promises, for 200 fitted rows and 40 new ones."""
    Y = model.fit_transform(old).copy()
    placed, novelty = model.transform(new), model.novelty(new)
    assert placed.dtype == np.float32 and np.isfinite(placed).all() and not np.isnan(novelty).any()
    assert KNeighborsClassifier(5).fit(Y, GROUP[:200]).score(placed, GROUP[200:]) > 0.9
    assert np.array_equal(model.embedding_, Y) and np.array_equal(model.transform(old), Y)
    for rows in ([0], [17], [39], [5, 4, 5], list(range(39, 2, -1))):
        assert np.array_equal(model.transform(new[rows]), placed[rows])
    assert np.array_equal(model.novelty(new[[7]]), novelty[[7]])
    if not callable(model.metric):
        model.save(tmp_path / "map.tsne")
        for twin in (load(tmp_path / "map.tsne"), pickle.loads(pickle.dumps(model))):
            assert np.array_equal(twin.transform(new), placed)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize("metric", sorted(set(_VALID_METRICS) - {"wminkowski", "matching", "precomputed"}))
def test_every_metric(metric, tmp_path):
    X = two_groups(2) / 4 if metric == "haversine" else two_groups(40)
    if metric == "mahalanobis":  # whitening hides groups among many columns
        X = two_groups(2) + 9 * GROUP[:, None]
    if metric in (*PAIRWISE_BOOLEAN_FUNCTIONS, "hamming"):
        X = X > 0.5
    if metric == "nan_euclidean":
        X[::7, 3] = np.nan
    check_placement(TSNE(metric=metric, perplexity=8, random_state=0), X[:200], X[200:], tmp_path)


@pytest.mark.parametrize(
    ("form", "settings"),
    [
        (sparse.csr_array, {}),
        (sparse.csr_matrix, {"metric": "cosine"}),
        (sparse.csc_array, {"metric": "manhattan"}),
        (sparse.csr_array, {"pca": 5}),
        (np.asfortranarray, {"pca": 5}),
        (np.float32, {"pca": 5, "metric": "cosine"}),
        (np.asarray, {"n_components": 1}),
        (np.asarray, {"n_components": 3}),
        (np.asarray, {"kernel": "sne"}),
        (np.asarray, {"perplexity": [5, 20], "dof": 0.7, "exaggeration": 2}),
        (np.asarray, {"method": "exact", "global_weight": 0.5}),
        (np.asarray, {"metric": "minkowski", "metric_params": {"p": np.inf}}),
        (np.asarray, {"metric": "minkowski", "metric_params": {"p": 3, "w": np.arange(1.0, 41)}}),
        (np.asarray, {"metric": lambda a, b: np.abs(a - b).sum()}),
        (lambda X: X * 1e-25, {}),
    ],
)
def test_forms_and_settings(form, settings, tmp_path):
    X = form(two_groups(40))
    check_placement(TSNE(random_state=0, **settings), X[:200], X[200:], tmp_path)


@pytest.mark.parametrize("graph", [False, True])
def test_precomputed_distances(graph, tmp_path):
    X = two_groups(40)
    if graph:  # rows of unequal length, some longer than the neighbours that are used
        index = NearestNeighbors(radius=np.quantile(pairwise_distances(X), 0.45)).fit(X[:200])
        old, new = (index.radius_neighbors_graph(rows, mode="distance") for rows in (None, X[200:]))
    else:
        X[2] = X[0]
        old, new = np.split(pairwise_distances(X, X[:200], "cityblock"), [200])
    model = TSNE(metric="precomputed", random_state=0)
    check_placement(model, old, new, tmp_path)
    with pytest.raises(ValueError, match="distances from each new row to all fitted rows"):
        model.transform(new[:, :40])
    with pytest.raises(ValueError, match="Row 0 stores no distance"):
        model.transform(sparse.csr_array((1, 200)))


def test_a_fitted_row_is_known_by_its_values_in_any_form():
    X = np.round(two_groups() * 3)
    X[5] = X[1]
    for fitted in (X, sparse.csr_array(X)):
        model = TSNE(random_state=0).fit(fitted)
        for rows in (X.astype(np.int8), X.tolist(), sparse.coo_array(X), np.asfortranarray(X, np.float16)):
            assert np.array_equal(model.transform(rows), model.embedding_)
        assert np.array_equal(model.transform(X + 1), model.transform(sparse.csr_array(X + 1)))


def test_a_large_map_is_probed_with_the_same_bits_in_any_batch(tmp_path):
    X = datasets.blobs(12_600, centers=6, n_features=8).X[np.random.default_rng(0).permutation(12_600)]
    old, new = X[:12_000], X[12_000:]
    index = build_index(old, EUCLIDEAN)
    true, found = (index.query(new, 10, exact=exact).table()[0] for exact in (True, False))
    assert (true[:, :, None] == found[:, None]).any(axis=2).mean() > 0.95

    model = TSNE(max_iter=60, random_state=0).fit(old)
    placed = model.transform(new)
    model.save(tmp_path / "map.tsne")
    twin = load(tmp_path / "map.tsne").set_params(n_jobs=1)
    for rows in ([3], slice(None, None, -1), slice(100, 133)):
        assert np.array_equal(twin.transform(new[rows]), placed[rows])


@pytest.mark.parametrize("rows", [900, 15_000])
def test_groups_too_far_apart_for_float32_take_their_new_points(rows):
    data = datasets.blobs(rows + 300, centers=6, n_features=8)
    order = np.random.default_rng(0).permutation(rows + 300)
    X, labels = (data.X + 1e9 * (data.labels % 3)[:, None])[order], data.labels[order]
    model = TSNE(max_iter=100, random_state=0).fit(X[:rows])
    placed = model.transform(X[rows:])
    assert KNeighborsClassifier(5).fit(model.embedding_, labels[:rows]).score(placed, labels[rows:]) > 0.99
    assert np.array_equal(model.transform(X[[rows + 7]]), placed[[7]])
    for some in X[:300], X[rows:]:
        assert np.quantile(model.novelty(some), [0.02, 0.98]) == pytest.approx(1.1, abs=0.4)


def test_new_points_mix_with_the_old_and_form_no_ring():
    data = datasets.blobs(1800, centers=3)
    model = TSNE(random_state=0).fit(data.X[::2])
    placed, ratios = model.transform(data.X[1::2]), []
    for group in range(3):
        old, new = model.embedding_[data.labels[::2] == group], placed[data.labels[1::2] == group]
        radii = [np.linalg.norm(points - old.mean(axis=0), axis=1) for points in (old, new)]
        assert np.mean(radii[1] > np.quantile(radii[0], 0.95)) < 0.12
        ratios.append(np.median(radii[1]) / np.median(radii[0]))
    assert np.mean(ratios) > 0.7 and max(ratios) < 1.1  # one group's ratio varies by 0.1 with the rounding


def test_routes_are_placed_as_well_as_by_a_mean_of_neighbours():
    gains = []
    for seed in range(8):
        data = datasets.routes(random_state=seed)
        model = TSNE(random_state=0).fit(data.X[:240])
        mean = KNeighborsRegressor(10, weights="distance").fit(data.X[:240], model.embedding_).predict
        ours, theirs = (
            quality.factor_r2(data.factors[240:], way(data.X[240:])) for way in (model.transform, mean)
        )
        gains.append(ours - theirs)
    assert np.mean(gains) > 0


def test_novelty_tells_strangers_from_members_of_tight_and_wide_groups():
    data = datasets.unequal_spreads(800)
    model, members = TSNE(random_state=0).fit(data.X[::2]), data.X[1::2]
    for rows in (members[:200], members[200:], data.X[::2]):
        assert np.median(model.novelty(rows)) == pytest.approx(1, abs=0.15)
        assert model.novelty(rows).max() < 2.5
    # Nearer to the tight group than members of the wide one are to each other.
    assert model.novelty(members[:200] + 4).min() > 2.5
    assert np.isfinite(model.transform(members[:1] * 1e30)).all() and model.novelty(members[:1] * 1e30) > 1e6


def test_novelty_finds_a_digit_that_was_left_out():
    data = datasets.digits()
    model = TSNE(max_iter=50, random_state=0).fit(data.X[::2][data.labels[::2] != 4])
    assert roc_auc_score(data.labels[1::2] == 4, model.novelty(data.X[1::2])) > 0.9


def test_later_changes_by_the_caller_do_not_reach_the_model():
    for form in (np.array, sparse.csr_array, pd.DataFrame):
        X, weights = form(two_groups()[:200]), np.ones(12)
        settings = {} if sparse.issparse(X) else {"metric": "minkowski", "metric_params": {"w": weights}}
        expected = TSNE(random_state=0, **settings).fit(X).transform(two_groups())
        model = TSNE(random_state=0, **settings)
        model.fit_transform(X)[:] = 0
        (X.data if sparse.issparse(X) else X)[:] = 7
        weights[:6] = 0
        assert np.array_equal(model.set_params(metric="cosine").transform(two_groups()), expected)


@pytest.mark.parametrize(("mode", "shared"), [("r", True), ("r+", False), ("c", False)])
def test_only_a_read_only_memory_map_is_kept_without_a_copy(mode, shared, tmp_path):
    np.save(tmp_path / "X.npy", two_groups())
    X = np.load(tmp_path / "X.npy", mmap_mode=mode)
    model = TSNE(max_iter=20).fit(X)
    assert np.shares_memory(model.reference_.data.values, X) == shared
    assert np.array_equal(model.transform(X), model.embedding_)


@pytest.mark.filterwarnings("ignore:All rows are equal")
@pytest.mark.parametrize("X", [np.ones((5, 2)), np.eye(2), np.eye(3)[:, :2]])
def test_tiny_maps(X):
    model = TSNE(random_state=0).fit(X)
    assert np.isfinite(model.transform([[0.3, 0.2]])).all()
    assert model.novelty([[30, 20]]) > 10 * model.novelty(X).max()


def test_bad_input_is_named():
    X = pd.DataFrame(two_groups()).add_prefix("x")
    with pytest.raises(NotFittedError):
        TSNE().transform(X)
    model = TSNE(max_iter=20).fit(X)
    with pytest.raises(ValueError, match="same order"):
        model.transform(X.iloc[:, ::-1])
    with pytest.raises(ValueError, match=r"NaN in row 0, column 3 \('x3'\)"):
        model.novelty(X.assign(x3=np.nan))
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.full((9, 3), np.nan))
    with pytest.raises(NotFittedError):
        model.transform(X)
