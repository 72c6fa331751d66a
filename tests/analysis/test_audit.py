import warnings

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import manifold
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import kneighbors_graph

from tsnekit import TSNE, audit, datasets, plot_grid, quality
from tsnekit.analysis.findings import WORDING, advice_on
from tsnekit.pipeline.settings import FitSettings
from tsnekit.quality.points import Points

ROUTES, BLOBS, DIGITS = datasets.routes().X, datasets.blobs().X, datasets.digits().X
FAR_GROUP = datasets.unequal_distances().X
ANGLES = np.random.default_rng(0).uniform(0, 2 * np.pi, 2000)
RING = np.c_[np.cos(ANGLES), np.sin(ANGLES), np.cos(2 * ANGLES)]


def audited(X, full=False, **settings):
    with warnings.catch_warnings(action="ignore"):
        model = TSNE(random_state=0, **settings).fit(X)
    return audit(X, model, full)


@pytest.mark.parametrize(
    ("code", "X", "settings"),
    [
        ("not-converged", ROUTES, {"optimizer": "classic", "max_iter": 50}),
        ("not-converged", ROUTES, {"learning_rate": 2000}),
        ("diverged", ROUTES, {"kernel": "gaussian", "learning_rate": 2000}),
        ("diverged", ROUTES, {"learning_rate": 1e7}),
        ("false-clusters", datasets.gaussian_noise().X, {"perplexity": 2}),
        ("false-clusters", datasets.sheet(1000).X, {"perplexity": 3}),
        ("torn-continuum", RING, {"perplexity": 5, "separation": 0}),
        ("collapsed", datasets.gaussian_noise().X, {"exaggeration": 30}),
        ("neighbors-lost", DIGITS, {"init": "random", "max_iter": 1}),
        ("sizes-distorted", datasets.unequal_spreads().X, {}),
        ("distances-distorted", FAR_GROUP, {}),
        ("outliers-hidden", datasets.routes(special=0.05).X, {}),
        ("outliers-hidden", np.vstack([DIGITS[:400], 1e6 * DIGITS[400]]), {}),
        ("linear-suffices", datasets.sheet().X, {}),
    ],
)
def test_each_check_fires_on_its_case(code, X, settings):
    report = audited(X, **settings)
    finding = report.findings[report.codes.index(code)]
    assert any(character.isdigit() for character in finding.measurement)
    assert all(text in " ".join(str(report).split()) for text in (code, finding.message, finding.advice))


@pytest.mark.parametrize("X", [ROUTES, BLOBS, datasets.unequal_spreads(ratio=1).X])
@pytest.mark.parametrize("settings", [{}, {"optimizer": "classic"}, {"n_components": 3}, {"pca": 8}])
def test_a_good_map_has_no_findings(X, settings):
    report = audited(X, **settings)
    assert report.codes == []
    assert {finding.code for finding in report.passed} | set(report.skipped) == set(WORDING)


def test_digits_are_settled_real_and_not_flat():
    passed = {finding.code for finding in audited(DIGITS[:1000]).passed}
    assert passed >= {"diverged", "not-converged", "false-clusters", "linear-suffices", "outliers-hidden"}


def test_many_small_real_groups_are_not_false():
    report = audited(datasets.blobs(400, centers=50, distance=50).X, perplexity=5)
    assert "false-clusters" in [finding.code for finding in report.passed]


@pytest.mark.parametrize(
    ("code", "X", "repair"),
    [
        ("sizes-distorted", datasets.unequal_spreads(600).X, {"density_weight": 1}),
        ("distances-distorted", FAR_GROUP, {"global_weight": 0.5}),
    ],
)
def test_the_advised_repair_clears_the_finding(code, X, repair):
    assert not {code, "diverged", "not-converged"} & set(audited(X, **repair).codes)


def test_advice_names_no_setting_that_is_in_force():
    def advice(code, rows=1000, **settings):
        return advice_on(code, FitSettings(**{"perplexity": 30.0} | settings), rows)

    assert "density_weight=1" in advice("sizes-distorted", density_weight=0.4)
    assert "density_weight" not in advice("sizes-distorted", density_weight=1)
    assert "global_weight" not in advice("distances-distorted", global_weight=0.7)
    assert "perplexity" in advice("false-clusters", perplexity=[2, 5])
    assert "perplexity" not in advice("false-clusters") + advice("false-clusters", rows=60, perplexity=2)
    assert advice("not-converged", max_iter=20).endswith("Fit again with max_iter at its default.")
    assert all("Fit again" not in advice(code) for code in WORDING)


@pytest.mark.parametrize(("crack", "is_tear"), [(0.014, False), (0.05, True)])
def test_the_grain_of_a_cloud_is_no_tear(crack, is_tear):
    X = np.random.default_rng(0).uniform(size=(60_000, 2))
    assert ("torn-continuum" in audit(X, X + crack * np.floor(3 * X)).codes) == is_tear


def test_a_ring_is_torn_only_where_it_is_drawn_in_pieces():
    pieces = RING[:, :2] + np.c_[np.cos(at := np.floor(ANGLES * 8 / np.pi) * np.pi / 8), np.sin(at)]
    assert "torn-continuum" in audit(RING, pieces).codes
    assert "torn-continuum" in [check.code for check in audit(RING, RING[:, :2]).passed]
    assert "torn-continuum" in [check.code for check in audit(pieces, pieces).passed]


@pytest.mark.parametrize(
    ("code", "spoil"),
    [
        ("collapsed", lambda Y: 0 * Y),
        ("collapsed", lambda Y: np.r_[Y[:-1], [[1e5, 1e5]]]),
        ("collapsed", lambda Y: Y[:, [0, 0]]),
        ("collapsed", np.sign),
        ("neighbors-lost", lambda Y: np.random.default_rng(0).permutation(Y)),
    ],
)
def test_a_map_that_shows_nothing_is_called_so(code, spoil):
    Y = TSNE(random_state=0).fit_transform(DIGITS[:600])
    assert audit(DIGITS[:600], spoil(Y)).codes[0] == code
    assert code not in audit(DIGITS[:600], Y * 1e-6).codes


def test_the_grain_of_a_large_map_is_not_islands():
    rng = np.random.default_rng(0)
    clumps = np.stack(np.meshgrid(range(50), range(50)), -1).reshape(-1, 2).repeat(12, axis=0)
    X = rng.normal(size=(len(clumps), 3)) + np.c_[clumps, 0 * clumps[:, 0]]
    # The same clumps, in a map that is wide enough for their gaps to be too small to see.
    Y = np.r_[clumps + rng.normal(0, 0.02, clumps.shape), [[200, 200]]]
    assert "false-clusters" in audit(X, Y[:-1]).codes
    assert "false-clusters" not in audit(np.r_[X, [[200, 200, 0]]], Y).codes


def test_checks_that_could_not_run_are_told_apart_from_those_that_passed():
    report = audit(DIGITS[:10], DIGITS[:10, 20:22])
    assert report.headline == "Audit: no check could run." and "Not checked: collapsed" in str(report)
    assert audited(BLOBS).headline == "Audit: no findings from the 10 checks that ran; 1 could not."


def test_the_fits_neighbours_serve_only_for_its_own_data(monkeypatch):
    model, other = TSNE(random_state=0).fit(ROUTES), ROUTES * np.arange(12)
    assert np.array_equal(audit(other, model).neighbors, audit(other, model.embedding_).neighbors)
    expected, report = audit(ROUTES, model.embedding_).neighbors, audit(ROUTES, model)
    monkeypatch.setattr(Points, "neighbors", None)
    assert np.array_equal(report.neighbors, expected)


def test_the_measurement_is_the_planted_ratio():
    assert audited(datasets.unequal_spreads(1000).X).findings[0].value == pytest.approx(10, rel=0.25)


def test_a_full_audit_refits_and_aligns():
    assert "unstable" in audited(datasets.routes(n_factors=3).X, full=True).codes
    report = audited(ROUTES, full=True)
    assert report.codes == []
    assert list(report.maps)[:4] == ["this map", "perplexity 10", "perplexity 90", "random start 1"]
    own = report.maps["this map"]
    moved = report.maps["random start 1"] - own
    assert np.isnan(moved).any(axis=1).sum() == 75
    assert np.nanstd(moved) < 0.3 * own.std()
    assert [ax.get_title() for ax in plot_grid(report.maps).axes] == list(report.maps)


@pytest.mark.parametrize(
    ("X", "metric"),
    [
        (FAR_GROUP * 1e-20, "euclidean"),
        (FAR_GROUP * 1e20, "sqeuclidean"),
        (FAR_GROUP + 1e9, "manhattan"),
        (FAR_GROUP + 300, "cosine"),
        (sparse.csc_matrix(FAR_GROUP), "euclidean"),
        (cdist(FAR_GROUP, FAR_GROUP), "precomputed"),
        (FAR_GROUP[np.r_[:300, [5] * 3000]], "euclidean"),
    ],
)
def test_any_form_of_the_data_gives_the_same_finding(X, metric):
    assert audited(X, metric=metric).codes == ["distances-distorted"]


def test_a_sparse_graph_gets_the_checks_that_need_only_neighbours():
    report = audited(
        kneighbors_graph(datasets.sheet().X, 15, mode="distance"), metric="precomputed", perplexity=2
    )
    assert report.codes == ["false-clusters"]
    assert "sparse graph" in report.skipped["linear-suffices"]


@pytest.mark.parametrize("X", [DIGITS[:2], DIGITS[:5], np.ones((50, 4)), np.eye(25), DIGITS[:60, 20:21]])
def test_tiny_and_flat_inputs_get_a_report(X):
    report = audited(X, full=True)
    assert "diverged" not in report.codes
    assert len(report.reliability) == len(report.neighbors) == len(X)


@pytest.mark.parametrize(
    ("X", "settings"),
    [
        (ROUTES[:40], {"perplexity": 35}),
        (ROUTES[:99], {"perplexity": [5, 20], "n_components": 3, "init": "random"}),
        (ROUTES[np.r_[:99, :50]], {"init": ROUTES[np.r_[:99, :50], :2], "exaggeration": 0.8}),
        (kneighbors_graph(ROUTES[:99], 30, mode="distance"), {"metric": "precomputed", "perplexity": 10}),
    ],
)
def test_any_model_can_be_refitted(X, settings):
    report = audited(X, full=True, **settings)
    assert {len(Y) for Y in report.maps.values()} == {X.shape[0]}


def test_other_peoples_maps_can_be_audited():
    model = manifold.TSNE(max_iter=400, method="exact", random_state=0).fit(FAR_GROUP[::3])
    assert "distances-distorted" in audit(FAR_GROUP[::3], model).codes
    bare = audit(FAR_GROUP, FAR_GROUP[:, :2])
    assert "distances-distorted" in [finding.code for finding in bare.passed]
    assert "model" in bare.skipped["not-converged"]


def test_reliability_and_neighbours_follow_the_rows():
    X = ROUTES[np.r_[0, :300]]
    model = TSNE(random_state=0).fit(X)
    report = audit(X, model)
    assert np.array_equal(report.reliability, quality.neighbor_recall(X, model.embedding_, per_point=True))
    assert np.array_equal(report.neighbors[0], np.argsort(cdist(X[:1], X)[0])[2:12])
    assert np.array_equal(report.neighbors[0], report.neighbors[1])


def test_the_audit_leaves_the_model_alone():
    steps = []
    model = TSNE(random_state=0, callback=lambda step, _: steps.append(step)).fit(ROUTES)
    before, count = model.embedding_.copy(), len(steps)
    assert str(audit(ROUTES, model)) == str(audit(ROUTES, model))
    assert np.array_equal(model.embedding_, before) and len(steps) == count


def test_a_model_of_other_data_is_refused():
    with pytest.raises(NotFittedError):
        audit(ROUTES, TSNE())
    with pytest.raises(ValueError, match="300 rows where 200"):
        audit(ROUTES[:200], TSNE().fit(ROUTES))
