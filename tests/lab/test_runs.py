import io

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from tsnekit import datasets
from tsnekit.io.table import ReadOptions
from tsnekit.lab import downloads, sources
from tsnekit.lab.controls import CONTROLS, DEFAULTS, Choice, Number, from_query, to_query
from tsnekit.lab.point import point_of
from tsnekit.lab.presets import PRESETS, preset_of
from tsnekit.lab.sources import EXAMPLES, UserFile
from tsnekit.prepare.selection import Choices


def map_from_lines(run):
    names = {}
    exec(downloads.python_lines(run), names)
    return names["Y"]


def test_any_view_survives_its_url():
    rng = np.random.default_rng(0)
    for _ in range(100):
        view = {}
        for name, control in CONTROLS.items():
            values = ["", "a,b & c"]
            if isinstance(control, Choice | Number):
                values = [
                    *(control.options if isinstance(control, Choice) else control.stops),
                    control.default,
                ]
            view[name] = values[rng.integers(len(values))]
        assert from_query(to_query(view)) == (view, [])


@pytest.mark.parametrize(
    "query",
    [{"perplexity": text} for text in ("", "abc", "nan", "inf", "-3", "1e999", "auto")]
    + [{"n": "100.5"}, {"n": "1e9"}, {"kernel": "cauchy"}, {"tab": ""}, {"perplexty": "5"}],
)
def test_a_garbled_value_is_named_and_the_rest_holds(query):
    view, [complaint] = from_query(query | {"noise": "0.3"})
    assert view == DEFAULTS | {"noise": 0.3}
    assert next(iter(query)) in complaint


@pytest.mark.parametrize(
    "changes",
    [{"data": name, "max_iter": 60} for name in EXAMPLES]
    + [
        {"n_factors": 3, "curvature": 0.5, "noise": 0.8, "special": 0.02, "seed": 4, "perplexity": 12.5},
        {"learning_rate": 100, "early_exaggeration": 4, "init": "random", "random_state": 3, "max_iter": 300},
        {"kernel": "sne", "init": "spectral"},
        {"global_weight": 0.5, "density_weight": 0.3},
    ],
    ids=str,
)
def test_the_python_lines_make_the_same_map_and_the_curve_ends_at_its_kl(make_run, changes):
    run = make_run(**changes)
    np.testing.assert_array_equal(map_from_lines(run), run.fit.embedding)
    assert list(run.curve) == sorted(run.frames)
    assert run.curve[run.fit.steps] == pytest.approx(run.fit.kl_divergence, rel=1e-4)


def test_a_file_keeps_its_rows_and_its_text(make_run, tmp_path):
    frame = pd.DataFrame(datasets.routes(120).X[:, :4], columns=["größe", "b", "c", "it's\"); 1/0 #"])
    frame.iloc[3], frame.iloc[7] = np.nan, frame.iloc[6]
    frame.iloc[9, 1] = -999
    frame["kind"] = ["=1+1", "</script>"] * 60
    frame.to_csv(path := tmp_path / "it's {1}.csv", index=False, encoding="latin-1")
    file = UserFile.read(path, ReadOptions(encoding="latin-1"), Choices())
    run = make_run(file, exclude=frame.columns[3], na="-999", scale="zscore", metric="cosine")

    assert run.source.X.shape == (119, 3) and run.source.prepared.features.n_imputed[9] == 1
    np.testing.assert_array_equal(map_from_lines(run), run.fit.embedding)
    table = pd.read_csv(io.BytesIO(downloads.coordinates(run)))
    np.testing.assert_allclose(table[["tsne0", "tsne1"]].drop(3), run.fit.embedding, rtol=1e-6)
    assert table.kind[0] == "'=1+1"
    assert b'data-kind="float32"' in downloads.page(run, "kind")
    assert list(run.colors("")[2:4]) == ["=1+1", "=1+1"]
    assert run.source.row_numbers[point_of(run, 8).index] == 8


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MOST_ROWS", 10)
    np.save(path := tmp_path / "large.npy", np.eye(11))
    with pytest.raises(ValueError, match="11 rows, and the lab takes 10"):
        UserFile.read(path, ReadOptions(), Choices())


@pytest.mark.parametrize("kernel", ["student", "gaussian", "sne"])
def test_a_points_p_and_q_are_those_of_the_formulas(make_run, kernel):
    run = make_run(kernel=kernel, perplexity=10)
    point, Y = point_of(run, 5), run.fit.embedding
    squared = cdist(Y, Y, "sqeuclidean") + np.diag(np.full(len(Y), np.inf))
    w = 1 / (1 + squared) if kernel == "student" else np.exp(-squared)
    Q = w / w.sum(axis=1 if kernel == "sne" else None, keepdims=True)
    P = run.fit.affinities.conditional.to_csr() if kernel == "sne" else run.fit.affinities.joint()

    np.testing.assert_allclose(point.p, P.toarray()[4, point.neighbors], rtol=1e-4)
    np.testing.assert_allclose(point.q, Q[4, point.neighbors], rtol=1e-2)
    np.testing.assert_allclose(
        point.distances, np.sort(cdist(run.source.X[[4]], run.source.X)[0])[1:31], 1e-3
    )
    assert np.exp(-point.conditional @ np.log(point.conditional)) == pytest.approx(10, rel=1e-2)


def test_each_preset_shows_what_its_sentence_says(make_run):
    runs = {name: make_run(**preset.values) for name, preset in PRESETS.items()}
    assert [preset_of(DEFAULTS | preset.values) for preset in PRESETS.values()] == list(PRESETS)
    assert runs["Default"].report.codes == []
    assert runs["Default"].scores["Factors' R²"] > 0.8
    assert "outliers-hidden" in runs["Special trips"].report.codes
    assert "false-clusters" in runs["Perplexity 3"].report.codes
    assert "not-converged" in runs["50 steps"].report.codes
    assert "not-converged" in runs["Learning rate 2000"].report.codes
    assert "false-clusters" in runs["Noise that looks like clusters"].report.codes
    student = make_run(**PRESETS["Gaussian kernel"].values | {"kernel": "student"})
    assert runs["Gaussian kernel"].scores["Neighbours kept"] < student.scores["Neighbours kept"] - 0.1
